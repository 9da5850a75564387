"""`collect` through a real sshd on loopback, and `diagnose` on its bundles. The nodes' tools are stand-ins."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import tarfile
import tempfile
import time
import unittest
from datetime import datetime
from pathlib import Path

import slurm
from collect_tools import SECRET, write_login_tools, write_node_tools, write_tool
from harness import PROGRAM, ROOT, eventually, output_of

MANIFEST = "gputriage-bundle.json"
NODES = "gpu01 gpu02 old stuck bare lost closed flaky".split()
NODE_PARTS = {"gpus.xml", "sample.csv", "nvlink-state.txt", "nvlink-errors.txt", "kernel.log", "ibstat.txt",
              "port-counters.prom"}


def collect(out, *flags, tools, **environment):
    return subprocess.run([PROGRAM, "collect", "--out", out, *flags], env={"PATH": str(tools), **environment},
                          capture_output=True, text=True, timeout=100, umask=0)


def diagnose(*arguments):
    done = subprocess.run([PROGRAM, "diagnose", *arguments, "--json"], capture_output=True, text=True)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def members_of(archive):
    with tarfile.open(archive) as opened:
        return {member.name: opened.extractfile(member).read().decode() for member in opened}


def start_sshd(case, folder, tools):
    """Returns a client's configuration. A node's name chooses its key, and the key tells the stand-ins the name."""
    daemon = shutil.which("sshd")
    if daemon is None:
        raise RuntimeError("sshd is absent: run this test through ./dev integration")
    port, closed_port, *_ = slurm.free_ports()
    for name in ["host", *NODES]:
        output_of("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / f"key-{name}")
    (folder / "authorized").write_text("".join(
        f'environment="NODE={name}" {(folder / f"key-{name}.pub").read_text()}' for name in NODES))
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'key-host.pub').read_text()}")
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/key-host\nAuthorizedKeysFile {folder}/authorized\n"
        "PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        "PermitUserEnvironment NODE\nPermitUserRC no\nMaxStartups 50\n"
        f"SetEnv TZ=Asia/Tokyo HOME={folder} TMPDIR={folder}/remote-tmp\n"
        f'ForceCommand printf Welcome; PATH={tools} exec sh -c "$SSH_ORIGINAL_COMMAND"\n')
    (folder / "remote-tmp").mkdir()
    (folder / "ssh_config").write_text(
        f"Host away\nPort {closed_port}\nHost stranger\nIdentityFile {folder}/key-host\n"
        f"Host *\nHostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\nIdentityFile {folder}/key-%n\n"
        f"IdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {folder}/known\n")
    # Run by root, sshd wants an account and an empty folder to confine itself to. The accounts here are its alone.
    if os.geteuid() == 0 and not Path("/run/sshd").exists():
        Path("/run/sshd").mkdir(0o755)
        case.addClassCleanup(Path("/run/sshd").rmdir)
    (folder / "passwd").write_text(f"{getpass.getuser()}:*:{os.getuid()}:{os.getgid()}::{folder}:/bin/sh\n"
                                   "sshd:*:65534:65534::/run/sshd:/bin/false\n")
    accounts = {"LD_PRELOAD": "libnss_wrapper.so", "NSS_WRAPPER_PASSWD": str(folder / "passwd"),
                "NSS_WRAPPER_GROUP": "/etc/group"}
    log = case.enterClassContext((folder / "daemons.log").open("w"))
    command = [daemon, "-De", "-f", folder / "sshd_config"]
    server = case.enterClassContext(subprocess.Popen(command, env=accounts, stderr=log))
    case.addClassCleanup(server.terminate)
    slurm.wait_until(lambda: slurm.listens(port), "sshd", folder, 10)
    return folder / "ssh_config"


class SshTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.tools, cls.login = write_node_tools(folder / "node"), write_login_tools(folder / "login")
        write_tool(cls.login, "ssh", f'exec {shutil.which("ssh")} -F {start_sshd(cls, folder, cls.tools)} "$@"')
        cls.bundle, cls.started_s = folder / "site.tar.gz", time.time()
        nodes = ",".join(["gpu[01-02]", *NODES[2:], "away", "stranger"])
        cls.done = collect(cls.bundle, "--nodes", nodes, "--timeout", "4s", tools=cls.login)
        assert cls.done.returncode == 0, cls.done.stderr
        assert (cls.tools / "survivor").exists(), cls.done.stdout + (folder / "daemons.log").read_text()
        cls.addClassCleanup(os.kill, int((cls.tools / "survivor").read_text()), signal.SIGKILL)
        cls.members = members_of(cls.bundle)
        _, cls.result = diagnose(cls.bundle, "--timezone", "America/Denver")

    def parts_of(self, node):
        return {Path(name).name for name in self.members if Path(name).parent.name == node}

    def test_each_node_gives_what_it_can(self):
        self.assertEqual(self.parts_of("gpu01"), NODE_PARTS)
        self.assertEqual(self.parts_of("old"), NODE_PARTS - {"nvlink-state.txt", "nvlink-errors.txt"})
        self.assertEqual(self.parts_of("closed"), NODE_PARTS - {"kernel.log"})
        self.assertEqual(self.parts_of("stuck"), {"kernel.log", "ibstat.txt", "port-counters.prom"})
        self.assertEqual(self.parts_of(socket.gethostname()), set())
        self.assertEqual(len(self.members["nodes/old/sample.csv"].splitlines()), 6)
        self.assertEqual(json.loads(self.members[MANIFEST])["gputriage_bundle"], 1)
        self.assertEqual(list((self.folder / "remote-tmp").iterdir()), [])

    def test_a_stuck_driver_is_asked_once(self):
        self.assertEqual((self.tools / "calls-stuck").read_text(), "-q -x\n")

    def test_every_member_is_read(self):
        read = {entry["path"] for entry in self.result["inputs"] if entry["records"]}
        self.assertEqual(read, {f"{self.bundle}/{name}" for name in self.members})
        self.assertEqual([line for line in self.result["warnings"] if not line.startswith("Not collected")], [])

    def test_the_planted_faults_are_found_on_their_hosts_and_in_the_right_zone(self):
        findings = [finding for finding in self.result["findings"] if finding["severity"] != "info"]
        self.assertEqual({(finding["host"], finding["kind"]) for finding in findings},
                         {("gpu02", "gpu_fault"), ("stuck", "driver_not_answering"), ("bare", "driver_fault"),
                          ("lost", "gpu_fault"), ("flaky", "network_fault")})
        for moment in (self.result["ledger"]["since"], *(f["last_seen"] for f in findings if f["last_seen"])):
            self.assertAlmostEqual(datetime.fromisoformat(moment).timestamp(), self.started_s, delta=900)

    def test_what_was_not_collected_is_named(self):
        for gap in (r"away \(not reached.*refused", r"stranger \(not reached.*Permission denied",
                    r"kernel.log of closed \(dmesg failed.*not permitted", r"gpus.xml of stuck \(.*no answer in 4 s"):
            self.assertRegex(self.done.stdout, gap)
            self.assertRegex("\n".join(self.result["unexamined"]), gap)

    def test_an_all_clear_needs_every_node_and_every_file(self):
        bundle = self.folder / "healthy"
        collect(bundle, "--nodes", "gpu01,away", tools=self.login)
        self.assertEqual(diagnose(bundle, "--fail-on", "critical")[0], 4)
        collect(bundle, "--nodes", "gpu01", tools=self.login)
        self.assertEqual(diagnose(bundle, "--fail-on", "critical")[0], 0)
        (bundle / "nodes/gpu01/kernel.log").unlink()
        self.assertEqual(diagnose(bundle, "--fail-on", "critical")[0], 4)
        collect(bundle, "--nodes", "away", tools=self.login)
        done = subprocess.run([PROGRAM, "diagnose", bundle, "--fail-on", "critical"], capture_output=True, text=True)
        self.assertEqual(done.returncode, 4)
        self.assertRegex(done.stderr, "holds no evidence.*\n.*away")

    def test_it_is_private_and_holds_no_secret(self):
        self.assertEqual(self.bundle.stat().st_mode & 0o777, 0o600)
        self.assertNotIn(SECRET, "".join(self.members.values()))


class LocalTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.tools = write_node_tools(self.folder / "tools")
        write_tool(self.tools, "sleep", f'[ "$1" = 1 ] || exec {shutil.which("sleep")} "$1"')

    def collect(self, name, *flags, node="gpu02"):
        return collect(self.folder / name, *flags, tools=self.tools, NODE=node)

    def test_each_kind_of_bundle_is_read_and_replaces_its_like(self):
        for name in ("b.tar.zst", "b.tar.gz", "b.tar", "b"):
            with self.subTest(name):
                self.collect(name, "--nodes", "bare")
                (self.folder / name).chmod(0o755)
                self.assertIn(f"gpus.xml            from {socket.gethostname()}\n", self.collect(name).stdout)
                found = {(f["host"], f["kind"]) for f in diagnose(self.folder / name)[1]["findings"]}
                self.assertEqual(found, {(socket.gethostname(), "gpu_fault")})
                for path in [self.folder / name, *(self.folder / name).glob("**/*")]:
                    self.assertEqual(path.stat().st_mode & 0o777, 0o700 if path.is_dir() else 0o600, path)

    def test_nothing_else_is_replaced(self):
        self.collect("annotated")
        for name in ("annotated/nodes/notes.txt", "text.tar.gz", "plain", "full/data.csv"):
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text("mine")
        output_of("tar", "-czf", self.folder / "repacked.tar.gz", "-C", self.folder / "annotated", MANIFEST, "nodes")
        before = {path: path.read_bytes() for path in self.folder.glob("**/*") if path.is_file()}
        for name in ("annotated", "text.tar.gz", "plain", "full", "repacked.tar.gz"):
            done = self.collect(name)
            self.assertEqual(done.returncode, 2, name)
            self.assertIn("not an earlier bundle", done.stderr)
        self.assertEqual({path: path.read_bytes() for path in self.folder.glob("**/*") if path.is_file()}, before)

    def test_a_wrong_request_runs_nothing(self):
        for nodes in ("-V", "a,-V", "a b", "a;b", "..", "a/b", "me@a", "gpu[1-", ""):
            self.assertEqual(self.collect("b", f"--nodes={nodes}").returncode, 2, nodes)
        for request in (["b.zip"], ["absent/b"], ["absent/b.tar"], ["b", "--since", "2200-01-01"]):
            self.assertEqual(self.collect(*request).returncode, 2, request)
        self.assertEqual([*self.folder.iterdir(), *self.tools.glob("calls-*")], [self.tools])

    def test_a_missing_or_failing_tool_is_a_gap_and_a_missing_scheduler_is_not(self):
        (self.tools / "nvidia-smi").unlink()
        write_tool(self.tools, "sacct", "echo 'sacct: error: Problem talking to the database' >&2; exit 1")
        write_tool(self.tools, "kubectl", f"""echo '{{"items": [{{"env": "{SECRET}'""")
        self.collect("b.tar", node="gpu01")
        status, result = diagnose(self.folder / "b.tar", "--fail-on", "critical")
        self.assertEqual((status, [gap.split()[0] for gap in result["unexamined"]]),
                         (4, ["sacct.txt", "kubernetes.json", "gpus.xml"]))
        self.assertNotIn(SECRET, "".join(members_of(self.folder / "b.tar").values()))

    def test_a_broken_connection_keeps_what_came_before(self):
        write_tool(self.tools, "ssh", "sh -s 2>/dev/null | sed '/ begin ibstat/q'; exit 255")
        self.assertIn("the rest of gpu07 (not reached)", self.collect("b", "--nodes", "gpu07").stdout)
        self.assertTrue((self.folder / "b/nodes/gpu07/kernel.log").exists())
        self.assertFalse((self.folder / "b/nodes/gpu07/ibstat.txt").exists())

    def test_nodes_are_visited_at_once(self):
        write_tool(self.tools, "ssh", 'echo >> "$TOOLS/came"\n'
                   'until [ "$(grep -c "" "$TOOLS/came")" = 5 ]; do sleep 0.1; done; exec sh -s')
        self.assertNotIn("Not collected", self.collect("b", "--nodes", "n[1-5]").stdout)

    def test_an_interrupted_run_leaves_the_earlier_bundle(self):
        self.collect("b.tar.zst")
        earlier = (self.folder / "b.tar.zst").read_bytes()
        with subprocess.Popen([PROGRAM, "collect", "--out", self.folder / "b.tar.zst"], start_new_session=True,
                              env={"PATH": str(self.tools), "NODE": "stuck"}) as process:
            eventually((self.tools / "survivor").exists)
            os.killpg(process.pid, signal.SIGTERM)
            process.wait()
            os.kill(int(eventually((self.tools / "survivor").read_text)), signal.SIGKILL)
        self.assertEqual((self.folder / "b.tar.zst").read_bytes(), earlier)

    def test_a_daily_run_ends_a_finding_only_on_that_nodes_own_evidence(self):
        def changes(day, nodes, *more):
            self.collect(day, "--nodes", nodes, node="gpu03")
            findings = diagnose(self.folder / day, *more, "--history", self.folder / "history.db")[1]["findings"]
            return {found["host"]: found["change"] for found in findings if found["severity"] != "info"}

        self.assertEqual(changes("first", "gpu01,bare,lost,flaky"), dict.fromkeys(["bare", "lost", "flaky"], "new"))
        jobs = self.folder / "sacct.txt"
        jobs.write_text("JobID|State|Start|End|NodeList\n" + "1|COMPLETED|{}|{}|flaky\n".format(
            *(time.strftime("%FT%T", time.gmtime(time.time() + offset_s)) for offset_s in (-600, 60))))
        driver = self.tools / "nvidia-smi"
        driver.write_text(driver.read_text().replace("case $NODE in\n", "case mended in\n", 1))
        self.assertEqual(changes("second", "gpu01,bare,lost", jobs),
                         {"bare": "ended", "lost": "ended", "flaky": "continuing"})

    def test_a_stored_manifest_opens_and_later_readings_resolve_its_hang(self):
        stored = (ROOT / "tests/fuzz/seeds/bundle-manifest/1").read_text()
        (self.folder / "old").mkdir()
        (self.folder / "old" / MANIFEST).write_text(stored)
        self.collect("new", "--nodes", "gpu01", node="old")
        for names, state in ((["old"], "active"), (["old", "new"], "resolved")):
            findings = diagnose(*(self.folder / name for name in names))[1]["findings"]
            self.assertEqual([(f["host"], f["state"]) for f in findings if f["kind"] == "driver_not_answering"],
                             [("gpu01", state)])
        (self.folder / "old" / MANIFEST).write_text(stored.replace('bundle": 1', 'bundle": 2'))
        done = subprocess.run([PROGRAM, "diagnose", self.folder / "old"], capture_output=True, text=True)
        self.assertEqual(done.returncode, 2)
        self.assertIn("newer gputriage", done.stderr)
