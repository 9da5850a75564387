"""The tarball works for an ordinary user on a machine that has nothing but glibc 2.28.

That machine is a bubblewrap sandbox. It holds conda-forge's copy of Rocky 8's C library, the user's home with the
unpacked tarball, and whatever a test puts in /etc.
"""

import json
import os
import platform
import re
import shutil
import signal
import ssl
import subprocess
import tarfile
import tempfile
import unittest
from pathlib import Path
from urllib.request import HTTPSHandler, ProxyHandler, build_opener

from fake_bmcs import make_certificate
from harness import FAKES, PROGRAM, ROOT, MockServer, QuietHandler, eventually, output_of

NOBODY = 65534
AS_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
HOME = Path("/home/some one")


class Refusing(QuietHandler):
    """To be refused, a client must have found this server and trusted it."""

    def do_GET(self):
        self.answer(401)


def findings(printed):
    return [(each["id"], each["severity"], each["first_seen"]) for each in json.loads(printed)["findings"]]


@unittest.skipUnless(platform.machine() == "x86_64" and shutil.which("micromamba"), "needs x86-64 and micromamba")
class TarballTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.tarball = Path(subprocess.check_output([ROOT / "dev", "package", "tarball"], text=True).strip())
        cache = (ROOT / "build-portable/CMakeCache.txt").read_text()
        cls.toolchain = Path(re.search(r"^CMAKE_ADDR2LINE:FILEPATH=(.+)/bin/", cache, re.MULTILINE)[1])
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.folder.chmod(0o755)
        cls.home = cls.folder / "home"
        cls.home.mkdir()
        cls.home.chmod(0o777)
        output_of("tar", "-xf", cls.tarball, cwd=cls.home)
        cls.root = cls.home / cls.tarball.name.removesuffix(".tar.gz")
        cls.program = cls.root / "bin/gputriage"
        shutil.copytree(cls.toolchain / "x86_64-conda-linux-gnu/sysroot/lib64", cls.folder / "lib64", symlinks=True)
        driver = ["-shared", "-fPIC", "-std=c++20", f"-I{ROOT}/src", ROOT / "tests/fakes/nvml.cpp"]
        cls.compile(*driver, "-o", cls.folder / "lib64/libnvidia-ml.so.1")
        output_of(PROGRAM, "demo", "--out", cls.home / "cluster")
        output_of("chmod", "-R", "a+rX", cls.folder)
        cls.expected_findings = findings(output_of(PROGRAM, "diagnose", "cluster", "--json", cwd=cls.home))

    @classmethod
    def compile(cls, *arguments, **options):
        output_of(cls.toolchain / "bin/x86_64-conda-linux-gnu-g++", *arguments, **options)

    def setUp(self):
        self.etc = Path(tempfile.mkdtemp(dir=self.folder))
        self.etc.chmod(0o755)
        self.write_etc("nsswitch.conf", "hosts: files\n")

    def write_etc(self, name, text):
        (self.etc / name).parent.mkdir(parents=True, exist_ok=True)
        (self.etc / name).write_text(text)
        output_of("chmod", "-R", "a+rX", self.etc)

    def sandboxed(self, *command):
        mounts = ["--ro-bind", self.folder / "lib64", "/lib64", "--ro-bind", self.etc, "/etc", "--tmpfs", "/tmp"]
        mounts += ["--bind", self.home, HOME, "--chdir", HOME, "--dev", "/dev", "--ro-bind", "/proc", "/proc"]
        return [shutil.which("bwrap"), "--die-with-parent", *mounts, *command]

    def old_machine(self, *arguments):
        return self.sandboxed(HOME / self.program.relative_to(self.home), *arguments)

    def run_there(self, *arguments, status=0, **environment):
        done = subprocess.run(self.old_machine(*arguments), capture_output=True, text=True, timeout=300,
                              env=environment, **AS_USER)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout if status == 0 else done.stderr

    def test_the_sandbox_has_glibc_2_28_and_cannot_run_the_ordinary_build(self):
        self.assertIn("version 2.28.", output_of(*self.sandboxed("/lib64/libc.so.6"), **AS_USER))
        shutil.copy(PROGRAM, self.home / "ordinary")
        done = subprocess.run(self.sandboxed("./ordinary", "--version"), capture_output=True, text=True, **AS_USER)
        self.assertIn("error while loading shared libraries", done.stderr)

    def test_a_user_gets_from_the_demo_to_the_ordinary_builds_findings_and_a_report(self):
        self.run_there("demo", "--out", "own")
        result = self.run_there("diagnose", "own", "--json", "--html", "report.html", "--history", "history.db")
        self.assertIn("slow_worker", [finding["kind"] for finding in json.loads(result)["findings"]])
        self.assertEqual(findings(result), self.expected_findings)
        self.assertIn("Dygraph", (self.home / "report.html").read_text())
        self.assertEqual((self.home / "report.html").stat().st_uid, AS_USER.get("user", os.geteuid()))

    def test_it_reads_archives_and_utf_16(self):
        (self.home / "wide.csv").write_text("timestamp,index,power.draw [W]\n2025/01/15 12:00:00,0,321 W\n", "utf-16")
        for packing in ("gzip", "bzip2", "xz", "zstd"):
            with self.subTest(packing):
                output_of("tar", f"--{packing}", "--mode=a+r", "-cf", packing, "wide.csv", cwd=self.home)
                (self.home / packing).chmod(0o644)
                self.assertIn(",321", self.run_there("convert", packing))

    def test_it_knows_summer_time_on_a_machine_without_tzdata(self):
        rows = "".join(f"2026/{month}/15 12:00:00,0,300 W\n" for month in ("01", "07"))
        (self.home / "local.csv").write_text("timestamp,index,power.draw [W]\n" + rows)
        (self.home / "local.csv").chmod(0o644)
        for zone, hours_utc in {"Europe/Oslo": ["11", "10"], "US/Pacific": ["20", "19"]}.items():
            with self.subTest(zone):
                table = self.run_there("convert", "local.csv", "--timezone", zone)
                self.assertEqual(re.findall(r"2026-0[17]-15T(\d\d):00", table), hours_utc)

    def test_it_resolves_a_name_and_trusts_only_the_machines_certificates(self):
        certificate = make_certificate(self.etc, "DNS:metrics.test")
        with MockServer(Refusing, certificate) as server:
            def complaint(host="metrics.test"):
                url = f"https://{host}:{server.server_port}"
                return self.run_there("summary", "--prometheus", url, "--since", "1h", status=3)

            self.write_etc("hosts", "127.0.0.1 metrics.test other.test\n")
            self.assertIn("not trusted", complaint())
            for bundle in ("ssl/certs/ca-certificates.crt", "pki/tls/certs/ca-bundle.crt"):
                with self.subTest(bundle):
                    self.write_etc(bundle, certificate[0].read_text())
                    self.assertIn("access is refused", complaint())
                    self.assertIn("not for this name", complaint("other.test"))
                    (self.etc / bundle).unlink()

    def test_it_loads_the_machines_nvml_and_serves_its_readings_over_tls(self):
        certificate, key = make_certificate(self.etc)
        self.write_etc("kernel.log", "")
        flags = ["--tls-cert-file", f"/etc/{certificate.name}", "--tls-key-file", f"/etc/{key.name}"]
        command = self.old_machine("serve", "--listen", "127.0.0.1:0", "--kernel-log", "/etc/kernel.log", *flags)
        agent = self.enterContext(subprocess.Popen(command, env={"FAKE_NVML": "gpus=1 temp=71"}, text=True,
                                                   stderr=subprocess.PIPE, **AS_USER))
        self.addCleanup(agent.kill)
        address = next(found[0] for line in agent.stderr if (found := re.search(r"https://127.0.0.1:\d+", line)))
        opener = build_opener(ProxyHandler({}), HTTPSHandler(context=ssl.create_default_context(cafile=certificate)))

        def has_reading():
            with opener.open(f"{address}/metrics", timeout=20) as reply:
                return re.search(r"(?m)^gputriage_gpu_temp\w*\{.*\} 71$", reply.read().decode())

        eventually(has_reading)

    def test_a_program_that_it_starts_gets_none_of_its_libraries(self):
        environment = {"PATH": os.defpath, "LD_LIBRARY_PATH": str(FAKES)}
        child = "import os, ssl; print(open('/proc/self/maps').read(), os.environ)"
        printed = output_of(self.program, "record", "--out", self.folder / "run", "--", "/usr/bin/python3", "-c", child,
                            env=environment)
        self.assertIn("/libssl.so", printed)
        self.assertIn(f"'LD_LIBRARY_PATH': '{FAKES}'", printed)
        self.assertNotIn(self.root.name, printed)

    def test_a_link_to_it_works_and_a_modules_libraries_do_not_replace_its_own(self):
        module = self.folder / "module"
        module.mkdir()
        for library in (self.root / "lib").iterdir():
            (module / library.name).write_text("not a library")
        (module / "gputriage").symlink_to(self.program)
        printed = output_of(module / "gputriage", "--version", env={"LD_LIBRARY_PATH": str(module)})
        self.assertEqual(self.tarball.name, f"gputriage-{printed.split()[-1]}-linux-x86_64.tar.gz")

    def test_it_runs_on_a_processor_without_avx(self):
        nehalem = ["qemu-x86_64", "-cpu", "Nehalem"]
        self.compile("-xc", "-", "-o", self.folder / "avx2", input='int main() { __asm__("vpxor %ymm0,%ymm0,%ymm0"); }')
        refused = subprocess.run(["prlimit", "--core=0", *nehalem, self.folder / "avx2"], capture_output=True)
        self.assertEqual(refused.returncode, -signal.SIGILL)
        output_of("tar", "-czf", "cluster.tar.gz", "cluster", cwd=self.home)
        result = output_of(*nehalem, self.program, "diagnose", "cluster.tar.gz", "--json", cwd=self.home)
        self.assertEqual(findings(result), self.expected_findings)

    def test_it_carries_the_licences_of_linked_and_header_only_libraries(self):
        phrases = {
            "libcurl": "Daniel Stenberg", "openssl": "Apache License", "icu": "Unicode", "libmodbus5": "LGPL",
            "libiconv": "LESSER GENERAL PUBLIC", "libstdcxx": "RUNTIME LIBRARY EXCEPTION", "cpp-httplib": "yhirose",
            "libeigen3-dev": "MPL", "libcli11-dev": "Cincinnati", "tzdata": "public domain",
            "common-licenses": "Version 3, 29 June 2007",
        }
        for package, phrase in phrases.items():
            with self.subTest(package):
                texts = (self.root / "share/doc/gputriage/licenses" / package).iterdir()
                self.assertTrue(any(phrase in text.read_text() for text in texts))
        self.assertIn("dygraphs", (self.root / "share/doc/gputriage/copyright").read_text())

    def test_it_is_one_folder_that_nobody_else_may_write_and_names_no_folder_of_the_builders(self):
        with tarfile.open(self.tarball) as archive:
            for member in archive:
                self.assertEqual(Path(member.name).parts[0], self.root.name)
                self.assertTrue(member.issym() or (member.uid, member.mode & 0o026) == (0, 0o004), member.name)
        for file in (self.program, *(self.root / "lib").iterdir()):
            for folder in (ROOT / "src", ROOT / "build", self.toolchain):
                self.assertFalse(bytes(folder) in file.read_bytes(), f"{file.name} names {folder}")
