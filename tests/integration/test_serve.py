"""`serve` on the fake driver, with a real Prometheus and a real browser, all on loopback."""

import json
import os
import re
import socket
import ssl
import subprocess
import tempfile
import time
import unittest
import urllib.error
import urllib.request
from datetime import datetime
from pathlib import Path

from browser import start_chromium
from fake_bmcs import PASSWORD, USER, make_certificate, redfish_bmc
from harness import FAKES, PROGRAM, ROOT, eventually, run_gputriage, running
from test_deploy import SCONTROL, SINFO

HOST = 'n"1\\x'
TEMP = "gputriage_gpu_temperature_celsius"


def append(path, text):
    with path.open("a") as file:
        file.write(text + "\n")


def xid(gpu, code, text="pid=1, name=x, Fault"):
    return f"Dec 25 10:00:00 n1 kernel: NVRM: Xid (PCI:0000:1{gpu}:00): {code}, {text}"


def kmsg(gpu, code, uptime_s):
    """A record as /dev/kmsg gives it, with a line of its dictionary."""
    stamp_us = int(uptime_s * 1e6)
    return f"4,812,{stamp_us},-;NVRM: Xid (PCI:0000:1{gpu}:00): {code}, pid=1, name=x, Fault\n SUBSYSTEM=pci"


class ServeTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.settings, self.log = self.folder / "nvml", self.folder / "kern.log"
        self.log.write_text(xid(7, 79) + "\n")  # from before the start
        self.tls = None

    def launch(self, *flags, settings="", host="n1"):
        self.settings.write_text(settings + "\n")
        fakes = {"LD_LIBRARY_PATH": str(FAKES), "FAKE_NVML_FILE": str(self.settings)}
        environment = {**os.environ, **fakes, "GPUTRIAGE_BMC_USER": USER, "GPUTRIAGE_BMC_PASSWORD": PASSWORD}
        command = [PROGRAM, "serve", "--interval", "200ms", "--kernel-log", self.log, "--host", host, *flags]
        process = self.enterContext(subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True))
        self.addCleanup(process.kill)
        return process

    def start(self, *flags, healthy=True, **options):
        self.process = self.launch("--listen", "127.0.0.1:0", *flags, **options)
        self.address = self.process.stderr.readline().split()[-1]
        self.port = int(self.address.rsplit(":", 1)[1])
        if healthy:
            eventually(lambda: self.get("/healthz")[0] == 200)

    def get(self, path, headers=None, method="GET"):
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self.tls)
        request = urllib.request.Request(self.address + path, headers=headers or {}, method=method)
        try:
            reply = urllib.request.build_opener(*handlers).open(request, timeout=8)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return reply.status, reply.read().decode()

    def values(self, name, *labels):
        lines = [line for line in self.get("/metrics")[1].splitlines() if line.startswith(name + "{")]
        return [float(line.split()[-1]) for line in lines if all(label in line for label in labels)]

    def findings(self):
        return json.loads(self.get("/findings")[1])["findings"]

    def test_metrics_are_the_readings_and_pass_promtool(self):
        self.start(settings="gpus=4 2.temp=71 util=50", host=HOST)
        self.assertEqual(self.values(TEMP), [60, 60, 71, 60])
        self.assertEqual(self.values("gputriage_gpu_power_watts"), [400] * 4)
        self.assertEqual(self.values("gputriage_gpu_utilization_ratio"), [0.5] * 4)
        self.assertEqual(self.values("gputriage_gpu_sm_clock_hertz"), [1.98e9] * 4)
        self.assertEqual(self.values("gputriage_node_spread_celsius", r'host="n\"1\\x"'), [11])
        self.assertEqual(self.values("gputriage_node_power_watts"), [])
        append(self.log, "NVRM: Xid (PCI:0000:11:00): 79, GPU has fallen off the bus.")
        eventually(lambda: self.values("gputriage_incidents_total") and self.values("gputriage_findings"))
        subprocess.run(["promtool", "check", "metrics"], input=self.get("/metrics")[1], text=True, check=True)
        self.assertEqual([self.get("/nothing")[0], self.get("/metrics", method="DELETE")[0]], [404, 405])

    def test_prometheus_scrapes_it_and_diagnose_reads_that_back(self):
        self.start(settings="gpus=4 2.temp=88 2.reasons=32 2.clock=1200")
        config = self.folder / "prometheus.yml"
        job = {"job_name": "n", "scrape_interval": "500ms", "static_configs": [{"targets": [f"127.0.0.1:{self.port}"]}]}
        config.write_text(json.dumps({"scrape_configs": [job]}))
        command = ["prometheus", f"--config.file={config}", f"--storage.tsdb.path={self.folder}/data"]
        with running(command, "--web.listen-address", "/-/ready") as (server, _):
            flags = ["--prometheus", server, "--prometheus-step", "1s", "--since", "2m", "--json"]

            def throttled():
                output = subprocess.run([PROGRAM, "diagnose", *flags], capture_output=True).stdout
                return [f for f in json.loads(output or "{}").get("findings", []) if f["kind"] == "thermal_throttle"]

            (finding,) = eventually(throttled, 60)
            self.assertIn("n1 GPU 2", finding["message"])
            self.assertIn(finding["id"], [own["id"] for own in self.findings()])
            self.assertEqual(json.loads(run_gputriage("summary", *flags))["runs"][0]["gpu_count"], 4)

    def test_errors_are_counted_once_through_rotation_and_leave_the_window(self):
        self.start("--window", "15s")
        append(self.log, "\n".join([xid(1, 79)] * 500 + [xid(5, 79).replace(" n1 ", " n2 ")]))
        self.log.rename(self.folder / "kern.log.1")
        append(self.log, xid(2, 13, "pid=1, name=x, Graphics Exception on a long line"))
        eventually(lambda: self.values("gputriage_incidents_total", 'code="79"'))
        self.assertEqual(self.values("gputriage_findings", 'severity="critical"', 'gpu="1"'), [1])
        self.assertEqual(self.values("gputriage_findings", 'severity="critical"'), [1])
        self.log.write_text(xid(3, 48) + "\n")
        eventually(lambda: self.values("gputriage_incidents_total", 'code="48"'))
        eventually(lambda: not self.values("gputriage_findings", 'severity="critical"'))
        self.assertEqual(self.values("gputriage_incidents_total", 'origin="hardware"'), [1, 1])

    def faulty_gpus(self):
        return sorted(f["gpu"] for f in self.findings() if f["kind"] == "gpu_fault")

    def test_kernel_records_of_the_backlog_are_found_but_only_new_ones_are_counted(self):
        self.log.unlink()
        os.mkfifo(self.log)
        writer = self.enterContext(open(self.log, "r+b", buffering=0))
        records = [kmsg(1, 79, time.monotonic() - 50), kmsg(2, 48, time.monotonic() - 1)]
        append(self.log, "\n".join(records))
        self.start("--window", "40s")
        self.assertEqual(self.faulty_gpus(), [2])
        records.append(kmsg(3, 119, time.monotonic() + 600))  # the kernel's clock has drifted
        append(self.log, records[-1])
        eventually(lambda: self.values("gputriage_incidents_total"))
        self.assertEqual(self.values("gputriage_incidents_total", 'code="119"', 'gpu="3"'), [1])
        before = [finding["last_seen"] for finding in self.findings() if finding["gpu"] == 3]

        writer.write(b"4,813,")
        writer.close()
        eventually(lambda: self.values("gputriage_kernel_log_followed") == [0])
        self.enterContext(open(self.log, "r+b", buffering=0))  # a new writer, which starts from the oldest record
        append(self.log, "\n".join([*records, kmsg(4, 95, time.monotonic() + 600)]))
        eventually(lambda: self.values("gputriage_incidents_total", 'code="95"'))
        self.assertEqual((self.faulty_gpus(), self.values("gputriage_incidents_total")), ([2, 3, 4], [1, 1]))
        self.assertEqual([finding["last_seen"] for finding in self.findings() if finding["gpu"] == 3], before)

    def test_the_drivers_xids_stand_in_for_a_log_that_is_silent_or_gone(self):
        self.start()
        append(self.log, xid(1, 48))
        append(self.settings, "1.xid=48 2.xid=119")
        eventually(lambda: self.values("gputriage_incidents_total", 'code="119"'))
        self.log.unlink()
        eventually(lambda: self.values("gputriage_kernel_log_followed") == [0])
        self.assertIn("cannot be read", json.loads(self.get("/findings")[1])["warnings"][0])
        append(self.settings, "5.xid=79")
        eventually(lambda: self.values("gputriage_incidents_total", 'code="79"', 'gpu="5"'))
        self.assertEqual((self.faulty_gpus(), self.values("gputriage_incidents_total")), ([1, 2, 5], [1, 1, 1]))

    def health_check_drains(self):
        """Runs the shipped script against this agent, in a new cluster of one node."""
        home = Path(tempfile.mkdtemp(dir=self.folder))
        (home / "nodes").mkdir()
        (home / "nodes/n1").write_text("none")
        for name, script in {"sinfo": SINFO, "scontrol": SCONTROL, "logger": ""}.items():
            (home / name).write_text(f"#!/bin/bash\n{script}\n")
            (home / name).chmod(0o755)
        ours = {"AGENT": self.address, "SPREAD_S": "0", "STATE_DIR": home / "state", "SETTINGS": home / "settings"}
        ours["PATH"] = f"{home}:{os.environ['PATH']}"
        environment = {"HOME": home, "SLURMD_NODENAME": "n1"} | {f"GPUTRIAGE_{key}": ours[key] for key in ours}
        done = subprocess.run([ROOT / "deploy/slurm/health-check.sh"], env=environment, capture_output=True, text=True)
        self.assertNotIn("not checked", done.stderr)
        return (home / "nodes/n1").read_text() != "none"

    def assert_critical_alerts(self, *names):
        """Those of the shipped rules that fire when the agent's metrics stay as they are for an hour."""
        lines = [line.rsplit(" ", 1) for line in self.get("/metrics")[1].splitlines() if not line.startswith("#")]
        firing = {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing", severity="critical"})',
            "eval_time": "1h",
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in names],
        }
        series = [{"series": name, "values": f"{float(value):f}x60"} for name, value in lines]
        case = {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}
        file = self.folder / "alerts_test.yml"
        file.write_text(json.dumps({"rule_files": [str(ROOT / "deploy/prometheus/alerts.yml")], "tests": [case]}))
        done = subprocess.run(["promtool", "test", "rules", file], capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def test_a_silenced_finding_neither_drains_nor_pages_until_its_entry_is_removed(self):
        silences = self.folder / "silence.toml"
        silences.write_text('[[silence]]\nhost = "n1"\nkind = "gpu_fault"\nreason = "A new card is on its way."\n')
        self.start("--silence", silences)
        append(self.log, xid(1, 48))
        eventually(self.faulty_gpus)
        (fault,) = [finding for finding in self.findings() if finding["kind"] == "gpu_fault"]
        standing = [fault[key] for key in ("state", "severity", "silence_reason")]
        self.assertEqual(standing, ["silenced", "info", "A new card is on its way."])
        self.assertFalse(self.health_check_drains())
        self.assert_critical_alerts()

        silences.write_text("")
        eventually(lambda: self.values("gputriage_findings", 'severity="critical"'))
        self.assertTrue(self.health_check_drains())
        self.assert_critical_alerts("GputriageCriticalFinding")

    def test_the_only_gpu_lost_from_the_start_has_a_finding(self):
        self.start(settings="gpus=1 lost=1")
        self.assertEqual(self.values("gputriage_findings", 'kind="missing_gpu"', 'severity="critical"'), [1])

    def test_a_lost_gpu_has_a_finding_and_no_readings(self):
        self.start()
        self.assertEqual([f for f in self.findings() if f["severity"] != "info"], [])
        append(self.settings, "3.lost=1")
        eventually(lambda: self.values("gputriage_findings", 'kind="missing_gpu"', 'gpu="3"'))
        self.assertEqual((len(self.values(TEMP)), self.values(TEMP, 'gpu="3"')), (7, []))

    def test_a_hung_driver_withholds_readings_and_does_not_stop_it(self):
        self.start()
        append(self.settings, "hang=1")
        eventually(lambda: self.values("gputriage_findings", 'kind="driver_not_answering"'))
        self.assertEqual((self.values(TEMP), self.get("/healthz")[0]), ([], 503))
        self.assertGreater(self.values("gputriage_sample_age_seconds")[0], 3)
        append(self.settings, "hang=0 temp=61")
        eventually(lambda: self.values(TEMP) == [61] * 8)

    def test_sigterm_gives_status_0_with_a_driver_that_never_answered(self):
        self.start(settings="hang=1", healthy=False)
        self.enterContext(socket.create_connection(("127.0.0.1", self.port)))
        self.assertEqual([self.get("/healthz")[0], self.get("/findings")[0]], [503, 503])
        self.process.terminate()
        self.assertEqual(self.process.wait(8), 0)

    def test_slow_clients_hold_up_nobody(self):
        self.start()
        for _ in range(200):
            self.enterContext(socket.create_connection(("127.0.0.1", self.port))).sendall(b"GET /metr")
        self.assertEqual(self.values(TEMP), [60] * 8)

    def test_token_and_tls(self):
        certificate, key = make_certificate(self.folder)
        (self.folder / "token").write_text("s3cret\r\n")
        self.tls = ssl.create_default_context(cafile=certificate)
        self.start("--token-file", self.folder / "token", "--tls-cert-file", certificate, "--tls-key-file", key)
        self.assertTrue(self.address.startswith("https://"))
        self.enterContext(socket.create_connection(("127.0.0.1", self.port)))  # never shakes hands
        for path in ("/", "/metrics", "/findings"):
            self.assertEqual(self.get(path)[0], 401)
            for token, status in {"": 401, "s3cre": 401, "s3creT": 401, "s3crets3cret": 401, "s3cret": 200}.items():
                self.assertEqual(self.get(path, {"Authorization": f"Bearer {token}"})[0], status)

    def test_node_power_comes_from_the_bmc_and_goes_with_it(self):
        certificate = make_certificate(self.folder)
        chassis = "/redfish/v1/Chassis/1"
        resources = {
            chassis: {"Power": {"@odata.id": chassis + "/Power"}},
            chassis + "/Power": {"PowerControl": [{"PowerConsumedWatts": 5200}]},
        }
        with redfish_bmc(certificate, resources) as bmc:
            self.start("--bmc", bmc + chassis, "--bmc-ca-file", certificate[0])
            self.assertEqual(eventually(lambda: self.values("gputriage_node_power_watts")), [5200])
            resources.clear()
            eventually(lambda: not self.values("gputriage_node_power_watts"))

    def test_what_cannot_work_is_refused(self):
        self.start()
        anywhere = ["--listen", "127.0.0.1:0"]
        for flags, settings, status, words in (
            (["--listen", f"127.0.0.1:{self.port}"], "", 3, "in use"),
            (["--listen", "9477"], "", 2, "HOST:PORT"),
            ([*anywhere, "--tls-cert-file", self.log], "", 2, "both"),
            ([*anywhere, "--tls-cert-file", self.log, "--tls-key-file", self.log], "", 2, "PEM"),
            ([*anywhere, "--token-file", self.folder / "none"], "", 2, "first line"),
            ([*anywhere, "--window", "1s"], "", 2, "--window"),
            (anywhere, "init_status=9", 3, "driver"),
        ):
            process = self.launch(*flags, settings=settings)
            self.assertEqual(process.wait(8), status)
            self.assertIn(words, process.stderr.read())

    def test_the_page_shows_a_finding_as_text(self):
        self.start()
        append(self.log, xid(1, 79, "<marquee>gone</marquee>"))
        eventually(lambda: self.values("gputriage_findings", 'gpu="1"'))
        browser = start_chromium()
        self.addCleanup(browser.quit)
        browser.get(self.address)
        self.assertTrue(re.search("n1 GPU 1.*Xid 79", browser.execute_script("return document.body.innerText")))
        shown = re.search(r"as of (\S+Z)", browser.execute_script("return document.body.innerText"))[1]
        self.assertAlmostEqual(datetime.fromisoformat(shown).timestamp(), time.time(), delta=300)
        self.assertEqual(browser.execute_script("return document.querySelectorAll('marquee').length"), 0)
        self.assertEqual(browser.get_log("browser"), [])
