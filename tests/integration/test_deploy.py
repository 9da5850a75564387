"""The files under deploy/: scripts against stand-ins for Slurm and systemd, and the rest through their own checkers."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime, timezone
from pathlib import Path

import slurm
import yaml
from collect_tools import write_node_tools
from harness import FAKES, PROGRAM, ROOT, MockServer, QuietHandler

DEPLOY = ROOT / "deploy"
SLOWDOWN, THERMAL, POWER_BRAKE = 0x8, 0x60, 0x80  # NVML's reasons

# The cluster is a folder with a file for each node, which holds its reason. Each node is in two partitions.
SINFO = 'cd "$HOME/nodes"; for node in * *; do echo "$node|$(<"$node")"; done'
SCONTROL = """
[[ $3 == State=DRAIN ]] && reason=${4#Reason=} || reason=none
echo "$reason" > "$HOME/$$" && mv "$HOME/$$" "$HOME/nodes/${2#NodeName=}"
"""
SYSTEMD_RUN = """
while [[ $1 != -- ]]; do [[ $1 == --unit ]] && unit=$2; shift; done
"${@:2}" > "$HOME/record.log" 2>&1 &
echo $! > "$HOME/$unit.service"
"""
SYSTEMCTL = '[[ $1 == stop ]] && kill "$(<"$HOME/$2")"'


def finding(kind="gpu_fault", severity="critical", cause="hardware", gpu=3, age_s=10, message="GPU 3: Xid 79."):
    seen = datetime.fromtimestamp(time.time() - age_s, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return dict(id=kind, kind=kind, severity=severity, cause=cause, gpu=gpu, last_seen=seen, message=message)


def diagnosis_of(folder, reasons):
    """The findings for a synthetic 20 minutes, up to now, of a node whose GPUs give these reasons for their clocks."""
    rows = ["timestamp, index, temperature.gpu, utilization.gpu [%], clocks_throttle_reasons.active"]
    for age_s in range(1200, -1, -10):
        stamp = time.strftime("%Y/%m/%d %H:%M:%S.000", time.gmtime(time.time() - age_s))
        for gpu, bits in enumerate(reasons):
            rows.append(f"{stamp}, {gpu}, {(90 if bits & THERMAL else 60) + age_s // 10 % 3}, 100 %, {bits:#018x}")
    (folder / "n0.csv").write_text("\n".join(rows) + "\n")
    done = subprocess.run([PROGRAM, "diagnose", folder / "n0.csv", "--json"], capture_output=True, check=True)
    return json.loads(done.stdout)["findings"]


class ScriptTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.settings = {"HOME": self.folder, "GPUTRIAGE_SETTINGS": self.folder / "settings"}
        self.settings["GPUTRIAGE_PATH"] = f"{self.folder}:{os.environ['PATH']}"
        self.stand_in("logger", "true")

    def stand_in(self, name, script):
        (self.folder / name).write_text(f"#!/bin/bash\n{script}\n")
        (self.folder / name).chmod(0o755)

    def run_script(self, name, **settings):
        """Whatever happens, Slurm must see success."""
        environment = self.settings | settings
        done = subprocess.run([DEPLOY / "slurm" / name], env=environment, capture_output=True, text=True, timeout=30)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stderr


class HealthCheckTest(ScriptTest):
    def setUp(self):
        super().setUp()
        self.findings, self.status, self.tokens = [finding()], 200, []
        test = self

        class Agent(QuietHandler):
            def do_GET(self):
                test.tokens.append(self.headers["Authorization"])
                body = json.dumps({"findings": test.findings}).encode()
                self.answer(test.status if self.path == "/findings" else 404, body)

        server = self.enterContext(MockServer(Agent))
        self.settings |= {"GPUTRIAGE_AGENT": server.url, "GPUTRIAGE_SPREAD_S": "0"}
        self.stand_in("sinfo", SINFO)
        self.stand_in("scontrol", SCONTROL)
        (self.folder / "nodes").mkdir()
        for number in range(5):
            self.set_reason(f"n{number}", "none")

    def set_reason(self, node, reason):
        (self.folder / "nodes" / node).write_text(reason)

    def drained(self):
        reasons = {path.name: path.read_text().strip() for path in (self.folder / "nodes").iterdir()}
        return {node: reason for node, reason in reasons.items() if reason != "none"}

    def check(self, node="n0", **settings):
        state = self.folder / f"state-{node}"
        return self.run_script("health-check.sh", SLURMD_NODENAME=node, GPUTRIAGE_STATE_DIR=state, **settings)

    def test_drains_for_each_current_hardware_cause(self):
        for kind in ("gpu_fault", "repeat_offender", "hardware_throttle", "missing_gpu"):
            with self.subTest(kind):
                self.set_reason("n0", "none")
                self.findings = [finding("thermal_throttle", cause="heat", message="Hot."), finding(kind, age_s=0)]
                self.check()
                self.assertEqual(self.drained(), {"n0": "gputriage: GPU 3: Xid 79."})

    def test_drains_for_nothing_else(self):
        self.findings = [
            finding("thermal_throttle", cause="heat"),
            finding("hot_gpu", cause="heat"),
            finding(severity="warning"),
            finding(cause="unknown"),
            finding("hardware_throttle", gpu=None),
            finding("hardware_throttle", age_s=3600),
            finding("missing_gpu", age_s=3600),
            finding("missing_gpu", severity="info"),
        ]
        self.assertEqual(self.check(), "")
        self.assertEqual(self.drained(), {})

    def test_a_chiller_trip_or_a_sagging_feed_drains_nothing(self):
        hot, braked = SLOWDOWN | THERMAL, SLOWDOWN | POWER_BRAKE
        for reasons in ([hot] * 8, [hot] * 2 + [0] * 6, [hot] * 7 + [braked], [braked] * 8):
            with self.subTest(reasons):
                self.findings = diagnosis_of(self.folder, reasons)
                self.assertIn("critical", [finding["severity"] for finding in self.findings])
                self.assertEqual((self.check(), self.drained()), ("", {}))
        self.findings = diagnosis_of(self.folder, [0] * 7 + [braked])
        self.assertIn("drained n0: n0 GPU 7", self.check())

    def test_summer_time_does_not_make_an_old_fault_current(self):
        self.findings = [finding("missing_gpu", age_s=1800)]
        for zone in ("Europe/Berlin", "Australia/Sydney"):
            self.assertEqual((self.check(TZ=zone), self.drained()), ("", {}))

    def test_keeps_the_cap_when_all_nodes_fail_at_once(self):
        nodes = [f"n{number}" for number in range(5)]
        with ThreadPoolExecutor(len(nodes)) as pool:
            list(pool.map(self.check, nodes))
        self.assertLessEqual(len(self.drained()), 2)
        for node in nodes:  # those that stepped back try again
            self.check(node)
        self.assertEqual(len(self.drained()), 2)

    def test_errors_while_it_was_drained_do_not_drain_a_resumed_node(self):
        self.check()
        self.findings = [finding(age_s=0)]
        self.check()
        self.set_reason("n0", "none")
        self.assertEqual((self.check(), self.drained()), ("", {}))

    def test_reads_the_findings_that_the_program_writes(self):
        demo = subprocess.run([PROGRAM, "demo", "--json"], cwd=self.folder, capture_output=True, check=True)
        self.findings = json.loads(demo.stdout)["findings"]
        self.check()
        self.assertRegex(self.drained()["n0"], "Xid (48|79)")  # both are planted, and not yet repaired

    def test_drains_when_a_real_agent_sees_a_gpu_fall_off_the_bus(self):
        log = self.folder / "kern.log"
        log.touch()
        command = [PROGRAM, "serve", "--listen", "127.0.0.1:0", "--interval", "100ms", "--window", "15s"]
        command += ["--kernel-log", log, "--host", "n0"]
        fakes = {"LD_LIBRARY_PATH": FAKES, "FAKE_NVML": "gpus=2"}
        agent = self.enterContext(subprocess.Popen(command, env=fakes, stderr=subprocess.PIPE, text=True))
        self.addCleanup(agent.kill)
        self.settings["GPUTRIAGE_AGENT"] = agent.stderr.readline().split()[-1]
        (self.folder / "daemons.log").touch()
        slurm.wait_until(lambda: self.check() == "", "the agent's first analysis", self.folder)
        self.assertEqual(self.drained(), {})
        log.write_text("Dec 25 10:00:00 n0 kernel: NVRM: Xid (PCI:0000:11:00): 79, GPU has fallen off the bus.\n")
        slurm.wait_until(lambda: "drained n0" in self.check(), "the drain", self.folder)
        self.assertIn("Xid 79", self.drained()["n0"])

    def test_stops_at_the_cap_which_counts_only_its_own_drains(self):
        self.set_reason("n0", "new disk")
        said = [self.check(f"n{number}") for number in range(5)]
        ours = "gputriage: GPU 3: Xid 79."
        self.assertEqual(self.drained(), {"n0": "new disk", "n1": ours, "n2": ours})
        self.assertIn("cap of 2", said[3])

    def test_steps_back_when_others_drained_at_the_same_moment(self):
        self.stand_in("scontrol", SCONTROL + 'echo "gputriage: other" | tee "$HOME"/nodes/n[12]')
        self.check()
        self.assertEqual(set(self.drained()), {"n1", "n2"})

    def test_a_resumed_node_is_drained_again_only_for_a_new_fault(self):
        self.check()
        self.set_reason("n0", "none")
        self.check()
        self.assertEqual(self.drained(), {})
        self.findings = [finding(age_s=0)]
        self.check()
        self.assertIn("n0", self.drained())

    def test_drains_and_steps_back_on_a_real_slurm(self):
        environment = slurm.start(self.folder, self.enterContext(ExitStack()))
        self.settings |= environment | {"GPUTRIAGE_PATH": f"{self.folder}:{environment['PATH']}"}
        (self.folder / "scontrol").unlink()

        def state():
            command = ["sinfo", "--noheader", "--format", "%T %E"]
            listed = subprocess.run(command, env=environment, capture_output=True, text=True).stdout
            return listed.strip().replace("*", "")  # the mark of a node that has not been pinged since its return

        slurm.wait_until(lambda: state() == "idle none", "an idle node", self.folder)
        sinfo = shutil.which("sinfo", path=environment["PATH"])
        self.stand_in("sinfo", f'{sinfo} "$@" | sed "/gputriage:/ {{p; s/^/other/}}"')  # another node drains with it
        self.assertIn("back in service", self.check("localhost", GPUTRIAGE_MAX_DRAINED="1"))
        self.assertEqual(state(), "idle none")
        (self.folder / "sinfo").unlink()
        self.check("localhost")
        self.assertEqual(state(), "drained gputriage: GPU 3: Xid 79.")

    def test_drains_nothing_in_doubt(self):
        self.assertIn("whole numbers", self.check(GPUTRIAGE_MAX_DRAINED="5%"))
        self.stand_in("sinfo", "exit 1")
        self.assertIn("sinfo failed", self.check())
        self.findings = None
        self.assertIn("not a list of findings", self.check())
        self.status = 503
        self.assertIn("no answer", self.check())
        self.assertEqual(self.drained(), {})

    def test_sends_the_token_named_in_the_settings(self):
        (self.folder / "token").write_text("sesame\r\nonly the first line counts\n")
        (self.folder / "settings").write_text(f"GPUTRIAGE_TOKEN_FILE={self.folder}/token\n")
        self.check()
        self.assertEqual(self.tokens, ["Bearer sesame"])


class JobRecordingTest(ScriptTest):
    def setUp(self):
        super().setUp()
        self.settings |= {"SLURM_JOB_ID": "41", "GPUTRIAGE": PROGRAM, "GPUTRIAGE_JOBS_DIR": self.folder / "jobs"}

    def wait_for_run(self, condition):
        for _ in range(400):
            for path in self.folder.glob("jobs/41/*/run.json"):
                if condition(run := json.loads(path.read_text())):
                    return run
            time.sleep(0.05)
        self.fail((self.folder / "record.log").read_text())

    def test_records_from_prolog_to_epilog(self):
        self.stand_in("systemd-run", SYSTEMD_RUN)
        self.stand_in("systemctl", SYSTEMCTL)
        self.run_script("prolog.sh", LD_LIBRARY_PATH=FAKES, FAKE_NVML="gpus=2", GPUTRIAGE_MAX_DURATION="60s")
        self.assertIsNone(self.wait_for_run(bool)["ended"])
        self.run_script("epilog.sh")
        run = self.wait_for_run(lambda run: run["ended"])
        self.assertEqual((run["complete"], run["labels"], len(run["gpus"])), (True, {"job": "41"}, 2))

    def test_never_fails_the_job(self):
        for name in ("systemd-run", "systemctl", "logger"):
            self.stand_in(name, "exit 1")
        for settings in ("", "exit 3", "if ("):
            (self.folder / "settings").write_text(settings)
            self.run_script("prolog.sh")
            self.run_script("epilog.sh")


class DailyRunTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def run_twice(self, commands, **environment):
        """Gives what the last printed, with the program and the paths made the test's own."""
        for command in commands * 2:
            words = [re.sub("/etc/gputriage|/data", str(self.folder), word) for word in command]
            done = subprocess.run([PROGRAM, *words], cwd=self.folder, env=environment, capture_output=True, text=True)
            self.assertEqual(done.returncode, 0, done.stderr)
        self.assertLessEqual({"history.db", "report.html"}, {path.name for path in self.folder.iterdir()})
        return done.stdout

    def test_the_commands_of_the_timer_run(self):
        (self.folder / "silence.toml").touch()
        unit = (DEPLOY / "systemd/gputriage-daily.service").read_text().replace("\\\n", "")
        unit = re.sub(r"\$GPUTRIAGE_\w+_FLAGS", "", unit).replace("${GPUTRIAGE_SINCE}", "2d")
        commands = [line.split() for line in re.findall("ExecStart=/usr/bin/gputriage (.*)", unit)]
        self.assertIn("Xid 48", self.run_twice(commands, PATH=write_node_tools(self.folder / "tools"), NODE="gpu02"))

    def test_the_flags_of_the_cron_job_run_on_files(self):
        job, _, settings = yaml.safe_load_all((DEPLOY / "kubernetes/daily.yaml").read_text())
        (self.folder / "silence.toml").write_text(settings["data"]["silence.toml"])
        (container,) = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
        diagnosis_of(self.folder, [THERMAL])
        words = ["n0.csv" if word.startswith("--prometheus=") else word for word in container["args"]]
        self.assertIn("n0", self.run_twice([words]))


class ConfigurationTest(unittest.TestCase):
    def passes(self, *command):
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.assertEqual(done.returncode, 0, done.stdout)
        return done.stdout

    def test_alert_rules(self):
        self.passes("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
        self.passes("promtool", "test", "rules", DEPLOY / "prometheus/alerts_test.yml")

    def test_the_scrape_job_for_kubernetes_parses(self):
        # Debian builds promtool without Kubernetes's discovery.
        self.passes("victoria-metrics", "-dryRun", f"-promscrape.config={DEPLOY}/prometheus/kubernetes.yml")

    def test_the_queries_of_the_dashboard_and_the_autoscaler_parse(self):
        panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
        queries = [target["expr"] for panel in panels for target in panel["targets"]]
        scaler = yaml.safe_load((DEPLOY / "kubernetes/autoscaler.yaml").read_text())
        queries.append(scaler["spec"]["triggers"][0]["metadata"]["query"])
        rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
        with tempfile.NamedTemporaryFile("w") as file:
            json.dump({"groups": [{"name": "queries", "rules": rules}]}, file)
            file.flush()
            self.passes("promtool", "check", "rules", file.name)

    def test_every_metric_that_is_named_is_exported(self):
        named = set()
        for folder in ("prometheus", "grafana", "kubernetes"):
            for path in (DEPLOY / folder).iterdir():
                named |= set(re.findall(r"gputriage_\w+", path.read_text()))
        source = "".join(path.read_text() for path in (ROOT / "src/live").rglob("*_metrics.cpp"))
        # The controller puts its prefix before each name.
        missing = {name for name in named if f'"{name.removeprefix("gputriage_control_")}"' not in source}
        self.assertIn("gputriage_control_desired_replicas", named)
        self.assertIn('"gputriage_control_"', source)
        self.assertEqual(missing, set())

    def test_the_daemon_set_selects_its_pods_and_listens_on_its_port(self):
        spec = yaml.safe_load((DEPLOY / "kubernetes/daemonset.yaml").read_text())["spec"]
        self.assertEqual(spec["selector"]["matchLabels"], spec["template"]["metadata"]["labels"])
        (agent,) = spec["template"]["spec"]["containers"]
        self.assertIn(f"0.0.0.0:{agent['ports'][0]['containerPort']}", agent["args"])

    @unittest.skipUnless(shutil.which("systemd-analyze"), "systemd is not installed")
    def test_systemd_accepts_the_units(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for unit in DEPLOY.glob("systemd/*"):
            (folder / unit.name).write_text(unit.read_text().replace("/usr/bin/gputriage", str(PROGRAM)))
        # A misspelt key is only a warning.
        self.assertNotIn("gputriage", self.passes("systemd-analyze", "verify", "--man=no", *folder.iterdir()))
