"""deploy/slurm's job array, prolog and epilog on a real Slurm, and the records that it prints."""

import getpass
import json
import os
import re
import shutil
import tempfile
import time
import unittest
from contextlib import ExitStack
from pathlib import Path

import slurm
from collect_tools import SECRET, write_node_tools
from harness import PROGRAM, ROOT, output_of


class JobArrayTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory())).resolve()
        cls.environment = slurm.start(cls.folder, cls.enterClassContext(ExitStack()))
        cls.archive = cls.folder / "the archive"
        output_of(PROGRAM, "demo", "--out", cls.archive)

    def run_array(self, name, program):
        results = self.folder / name
        environment = self.environment | {"GPUTRIAGE": str(program)}
        output_of(ROOT / "deploy/slurm/submit.sh", "3", self.archive, results, env=environment, cwd=self.folder)
        slurm.wait_until(lambda: not output_of("squeue", "--noheader", env=environment), "the jobs", self.folder)
        return results

    def test_merging_equals_a_single_pass(self):
        results = self.run_array("whole", PROGRAM)
        self.assertTrue((results / "result.json").exists(), (results / "merge.log").read_text())
        merged = json.loads((results / "result.json").read_text())
        single = json.loads(output_of(PROGRAM, "diagnose", self.archive, "--json"))
        self.assertIn("slow_worker", [finding["kind"] for finding in merged["findings"]])
        for result in (merged, single):
            result["inputs"] = {entry["path"]: entry for entry in result["inputs"]}
        self.assertEqual(merged, single)

    def test_a_failed_task_leaves_no_result_and_is_named(self):
        failing = self.folder / "fails-in-task-2"
        failing.write_text(f'#!/bin/sh\n[ "$SLURM_ARRAY_TASK_ID" != 2 ] && exec "{PROGRAM}" "$@"\n')
        failing.chmod(0o755)
        results = self.run_array("broken", failing)
        self.assertIn("2.shard", (results / "merge.log").read_text())
        self.assertFalse((results / "result.json").exists())


# Device files 0 to 3 in the reverse of nvidia-smi's order, as some servers have them.
NVIDIA_SMI = """#!/bin/sh
for minor in 3 2 1 0; do
  printf '    GPU UUID : GPU-aaaaaaaa-0000-0000-0000-00000000000%s\\n    Minor Number : %s\\n' $minor $minor
done
"""


class RecordsTest(unittest.TestCase):
    """Four fake GPUs: a job holds two and is requeued, and an array's task holds one."""

    @classmethod
    def setUpClass(cls):
        cls.folder = folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory())).resolve()
        cls.start_slurm()
        cls.run_jobs()
        documented = re.search(r"-o (JobID,\S+)", (ROOT / "docs/collect.md").read_text())
        assert documented
        sacct = ("sacct", "-a", "-D", "-S", "now-1hours", "-E", "now+1hours")
        cls.wait(lambda: cls.ask(*sacct, "-X", "-n", "-o", "State").count("CANCELLED") == 2, "accounting")
        (folder / "sacct.txt").write_text(cls.ask(*sacct, "-P", "-o", documented[1]))
        (folder / "sacct.json").write_text(cls.ask(*sacct, "--json"))
        rows = cls.ask(*sacct, "-X", "-n", "-P", "-o", "JobIDRaw,ElapsedRaw").split()
        cls.gpu_seconds = sum({"1": 2, "2": 1}[job] * int(seconds) for job, seconds in (r.split("|") for r in rows))

    @classmethod
    def start_slurm(cls):
        folder = cls.folder
        for number in range(4):
            (folder / f"nvidia{number}").symlink_to("/dev/null")
        (folder / "gres.conf").write_text(f"Name=gpu Type=a100 File={folder}/nvidia[0-3]\n")
        (folder / "settings").write_text(
            f"GPUTRIAGE_RECORD=no GPUTRIAGE_JOBS_DIR={folder}/jobs GPUTRIAGE_PATH={folder}:{os.defpath}\n"
        )
        scripts = {"nvidia-smi": NVIDIA_SMI}
        for hook in ("prolog", "epilog"):
            scripts[hook] = f"#!/bin/sh\nGPUTRIAGE_SETTINGS={folder}/settings exec '{ROOT}/deploy/slurm/{hook}.sh'\n"
        for name, text in scripts.items():
            (folder / name).write_text(text)
            (folder / name).chmod(0o755)
        settings = f"GresTypes=gpu\nProlog={folder}/prolog\nEpilog={folder}/epilog\nPrologFlags=Alloc\n"
        stack = cls.enterClassContext(ExitStack())
        cls.environment = slurm.start(folder, stack, accounting=True, node="Gres=gpu:a100:4", settings=settings)

    @classmethod
    def run_jobs(cls):
        log = cls.folder / "jobs/localhost-jobs.log"

        def dump_after(starts):
            cls.wait(lambda: log.exists() and log.read_text().count(" start ") == starts, f"{starts} prologs")
            time.sleep(2)  # so that each run lasts some seconds
            for name, flags in (("scontrol.txt", ()), ("one-line.txt", ("-o",))):
                with (cls.folder / name).open("a") as file:
                    file.write(cls.ask("scontrol", *flags, "show", "job", "-d"))

        cls.ask("sbatch", "--gres=gpu:2", "--job-name=two cards", f"--comment={SECRET}\n{SECRET}",
                "--wrap=exec sleep 100")
        cls.ask("sbatch", "--gres=gpu:1", "--array=5", "--wrap=exec sleep 100")
        dump_after(2)
        cls.ask("scontrol", "requeue", "1")
        cls.wait(lambda: "PENDING" in cls.ask("squeue", "-h", "-j", "1", "-o", "%T"), "the requeue")
        cls.ask("scontrol", "update", "JobId=1", "StartTime=now+3")  # at once, its credential is still revoked
        dump_after(3)
        tools = write_node_tools(cls.folder / "tools")
        for name in ("sacct", "sacctmgr", "scontrol"):
            (tools / name).symlink_to(str(shutil.which(name, path=cls.environment["PATH"])))
        environment = cls.environment | {"PATH": str(tools), "NODE": "bare", "TZ": "Asia/Tokyo"}
        cls.collected = output_of(PROGRAM, "collect", "--out", cls.folder / "bundle", env=environment)
        cls.ask("scancel", "1", "2")
        cls.wait(lambda: log.read_text().count(" end ") == 3, "the epilogs")

    @classmethod
    def ask(cls, *command):
        return output_of(*command, env=cls.environment | {"TZ": "UTC"}, cwd=cls.folder)

    @classmethod
    def wait(cls, condition, what):
        slurm.wait_until(condition, what, cls.folder)

    def test_collect_takes_the_jobs_and_their_gpus_without_their_comments(self):
        self.assertNotRegex(self.collected, "s(acct|acctmgr|control) failed")
        running = (self.folder / "bundle/scontrol.txt").read_text()
        self.assertIn(SECRET, (self.folder / "one-line.txt").read_text())
        self.assertNotRegex(running, f"{SECRET}|WorkDir|Command")
        self.assertRegex(running, r"JobName=two cards .*GRES=gpu:a100:2\(IDX:")
        for path in ("bundle", "bundle/scontrol.txt"):
            result = json.loads(output_of(PROGRAM, "faults", "--strict", "--json", path, cwd=self.folder))
            self.assertEqual(result["jobs"]["by_state"]["RUNNING"], 2)
            self.assertNotIn("Skipped", " ".join(result["warnings"]))

    def jobs(self, *names):
        result = json.loads(output_of(PROGRAM, "faults", "--strict", "--json", *names, cwd=self.folder))
        self.assertTrue(all(entry["records"] for entry in result["inputs"]), result["inputs"])
        return result["jobs"]

    def test_accounting_is_read_as_text_and_json_and_the_other_records_add_no_job(self):
        everything = ("sacct.txt", "sacct.json", "scontrol.txt", "one-line.txt", "jobs")
        for names in (("sacct.txt",), ("sacct.json",), everything):
            with self.subTest(names):
                jobs = self.jobs(*names)
                self.assertEqual(jobs["by_state"], {"REQUEUED": 1, "CANCELLED": 2})
                self.assertAlmostEqual(jobs["gpu_hours"] * 3600, self.gpu_seconds, delta=0.5)

    def test_each_other_record_alone_shows_the_three_runs(self):
        for name in ("scontrol.txt", "one-line.txt", "jobs"):
            with self.subTest(name):
                jobs = self.jobs(name)
                self.assertEqual(jobs["count"], 3)
                self.assertGreater(jobs["gpu_hours"], 0)

    def test_a_drain_is_a_fault_and_a_future_node_is_none(self):
        def show_events():
            return self.ask("sacctmgr", "-P", "show", "event", "Start=now-1hours")

        for change in (("State=DRAIN", "Reason=bad fan"), ("State=RESUME",), ("State=FUTURE",)):
            self.ask("scontrol", "update", "NodeName=localhost", *change)
            time.sleep(1.5)  # Slurm keeps one event for each node and second
        self.wait(lambda: "FUT" in show_events(), "the events")
        (self.folder / "events.txt").write_text(show_events())
        result = json.loads(output_of(PROGRAM, "faults", "--json", self.folder / "events.txt"))
        self.assertEqual([(row["category"], row["faults"]) for row in result["nodes"]["by_category"]], [("DRAIN", 1)])

    def test_the_prolog_names_the_cards_that_scontrol_shows(self):
        dump = (self.folder / "one-line.txt").read_text()
        self.assertRegex(dump, r"JobId=2 .*GRES=gpu:a100:1\(IDX:2\)")
        self.assertRegex(
            (self.folder / "jobs/localhost-jobs.log").read_text(),
            rf"start .* job=2 .*user={getpass.getuser()} .* gpus=2 uuids=GPU-aaaaaaaa-0000-0000-0000-000000000002 ",
        )
