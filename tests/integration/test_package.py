"""The installed program and the Debian package work away from the checkout."""

import json
import re
import tempfile
import unittest
from pathlib import Path

from harness import ROOT, output_of


class PackageTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.package = output_of(ROOT / "dev", "package", "deb").strip()
        output_of("dpkg-deb", "--extract", cls.package, cls.folder / "unpacked")
        cls.program = cls.folder / "unpacked/usr/bin/gputriage"

    def run_alone(self, program, *arguments):
        return output_of(program, *arguments, cwd=self.folder, env={})

    def test_the_unpacked_program_diagnoses_its_demo_and_draws_the_report(self):
        self.run_alone(self.program, "demo", "--out", "cluster")
        result = json.loads(self.run_alone(self.program, "diagnose", "cluster", "--json", "--html", "report.html"))
        self.assertIn("slow_worker", [finding["kind"] for finding in result["findings"]])
        self.assertIn("Dygraph", (self.folder / "report.html").read_text())

    def test_the_program_holds_no_path_into_the_checkout(self):
        for folder in ("src", "build"):
            self.assertFalse(bytes(ROOT / folder) in self.program.read_bytes(), folder)

    def test_it_depends_on_time_zones_and_on_every_library_that_it_links(self):
        depends = {entry.split()[0] for entry in output_of("dpkg-deb", "--field", self.package, "Depends").split(",")}
        self.assertIn("tzdata", depends)
        libraries = re.findall(r"NEEDED\s+(\S+)", output_of("objdump", "-p", self.program))
        self.assertIn("libc.so.6", libraries)
        for library in libraries:
            owners = {line.split(":")[0] for line in output_of("dpkg-query", "--search", f"*/{library}").splitlines()}
            self.assertTrue(owners & depends, f"{library} comes from {owners}, but the package needs only {depends}")

    def test_the_copyright_file_covers_the_embedded_chart_library(self):
        text = (self.folder / "unpacked/usr/share/doc/gputriage/copyright").read_text()
        for phrase in ("Apache License", "dygraphs", "Permission is hereby granted"):
            self.assertIn(phrase, text)

    def test_help_and_examples_lie_where_debian_looks_for_them(self):
        root = self.folder / "unpacked"
        zsh_folders = output_of("zsh", "-fc", "print -l $fpath", env={}).split()
        self.assertTrue(any((root / folder[1:] / "_gputriage").is_file() for folder in zsh_folders))
        for path in ("man/man1/gputriage.1.gz", "man/man1/gputriage-burn.1.gz", "bash-completion/completions/gputriage",
                     "gputriage/schemas/common.schema.json", "doc/gputriage/schemas/common.schema.json",
                     "doc/gputriage/examples/site.toml", "doc/gputriage/deploy/systemd/gputriage-serve.service"):
            self.assertTrue((root / "usr/share" / path).is_file(), path)
        self.assertEqual((root / "usr/share/doc/gputriage/deploy/slurm/prolog.sh").stat().st_mode & 0o777, 0o755)

    def test_cmake_installs_the_same_version(self):
        prefix = self.folder / "prefix"
        output_of("cmake", "--install", ROOT / "build", "--prefix", prefix)
        version = output_of("dpkg-deb", "--field", self.package, "Version").strip()
        self.assertIn(version, self.run_alone(prefix / "bin/gputriage", "--version"))
