"""`--prometheus` against a real Prometheus and a real VictoriaMetrics, backfilled with a synthetic cluster."""

import base64
import json
import math
import os
import pty
import random
import shutil
import subprocess
import tempfile
import threading
import time
import unittest
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from fake_bmcs import make_certificate
from harness import PROGRAM, MockServer, QuietHandler, fetch, running

SCRAPE_S, SCRAPES = 30, 360
START_S = int(time.time()) // 7200 * 7200 - 86400
END_S = START_S + SCRAPE_S * SCRAPES
PEAK_C, SECRET, ODD_RACK = 97, "s3cret-w0rd", 'a"b\\c'
HOSTS = ["old", "new", "mig", "pods", "gap", "odd+name"]


def iso(time_s):
    return datetime.fromtimestamp(time_s, timezone.utc).isoformat()


WINDOW = ["--since", iso(START_S), "--until", iso(END_S)]


def series_labels(host, gpu, scrape):
    labels = {"hostname" if host == "new" else "Hostname": host, "gpu": str(gpu)}
    labels["rack"] = ODD_RACK if host == "odd+name" else "r1"
    if host == "mig":
        return [{**labels, "GPU_I_ID": str(part)} for part in range(2)]
    return [{**labels, "pod": f"job-{scrape // 25}"} if host == "pods" else labels]


def cluster():
    """Gives the points as (name, labels, value, time) and the joules drawn. GPU 1 of "old" is throttled by heat."""
    noise, points, total_j = random.Random(1), [], 0.0
    for host, gpu in ((host, gpu) for host in HOSTS for gpu in range(4)):
        energy_j, hot = 0.0, (host, gpu) == ("old", 1)
        for scrape in range(SCRAPES):
            power_w = round(550 + 60 * math.sin(scrape / 20) + noise.uniform(-20, 20), 2)
            energy_j += power_w * SCRAPE_S if scrape else 0
            if host == "gap" and 100 <= scrape < 140:
                continue
            temp_c = PEAK_C if hot and scrape == 203 else round(power_w / 20 + (58 if hot else 35))
            readings = {
                "GPU_TEMP_CELSIUS" if host == "new" else "GPU_TEMP": temp_c,
                "BOARD_POWER_WATTS" if host == "new" else "POWER_USAGE": power_w,
                "GPU_UTIL": 98,
                "SM_CLOCK": 1400 if hot else 1980,
                "CLOCKS_EVENT_REASONS" if host == "new" else "CLOCK_THROTTLE_REASONS": 0x20 if hot else 0,
            }
            if host in ("old", "pods"):
                readings["TOTAL_ENERGY_CONSUMPTION"] = round(energy_j * 1000)
            total_j += power_w * SCRAPE_S
            for labels in series_labels(host, gpu, scrape):
                text = ",".join(f"{name}={json.dumps(value)}" for name, value in labels.items())
                points += [(f"DCGM_FI_DEV_{n}", text, v, START_S + scrape * SCRAPE_S) for n, v in readings.items()]
    return sorted(points, key=lambda point: point[3]), total_j


def own_names():
    """Ten minutes after the cluster's time."""
    readings = {"temperature_celsius": 61, "power_watts": 300, "utilization_ratio": 0.5, "sm_clock_hertz": 2.52e9}
    times = range(END_S + 60, END_S + 660, SCRAPE_S)
    return [(f"gputriage_gpu_{n}", 'host="own",gpu="0"', v, t) for t in times for n, v in readings.items()]


def under_docker():
    """Half an hour after the cluster's time. The exporter restarts, and an Xid starts a series of its own."""
    points = []
    for time_s in range(END_S + 1800, END_S + 2400, SCRAPE_S):
        container, xid = ("91b72265b1f5", 0) if time_s < END_S + 2100 else ("0123456789ab", 79)
        labels = f'Hostname="{container}",instance="boxed:9400",gpu="0",UUID="GPU-b0"'
        points.append(("DCGM_FI_DEV_GPU_TEMP", labels, 50, time_s))
        points.append(("DCGM_FI_DEV_XID_ERRORS", f'{labels},err_code="{xid}"', xid, time_s))
    return points


def shared_cards():
    """An hour after the cluster's time, for 50 minutes. On "k8s", GPU 0 is time-sliced, GPU 1 has pods that differ
    and no row of its own, GPU 2 has MIG slices, and GPU 3 is free after a pod's 10 minutes. "hpc" runs Jobstats."""
    points = []
    for scrape in range(100):
        rows = [(0, None, "", 96), (0, "a", "", 18), (0, "b", "", 0), (1, "c", "", 50), (1, "d", "", 7)]
        rows += [(2, "e", ',GPU_I_ID="1",GPU_I_PROFILE="4g.40gb"', 70)]
        rows += [(2, None, ',GPU_I_ID="9",GPU_I_PROFILE="1g.10gb"', 35), (3, "f" if scrape < 20 else None, "", 0)]
        time_s = END_S + 3600 + scrape * SCRAPE_S
        for gpu, pod, part, util_pct in rows:
            labels = f'Hostname="k8s",gpu="{gpu}",namespace="gpu-operator",pod="metrics-x7k2p"{part}'
            labels += f',exported_namespace="ml",exported_pod="{pod}"' if pod else ""
            readings = {"DEV_GPU_UTIL": util_pct, "DEV_POWER_USAGE": 200, "DEV_GPU_TEMP": 50 + scrape % 3}
            readings["PROF_SM_ACTIVE"] = util_pct / 200
            points += [(f"DCGM_FI_{name}", labels, value, time_s) for name, value in readings.items()]
        labels = 'instance="hpc:9445",minor_number="0",uuid="GPU-c0",name="NVIDIA A100",gpu="0"'
        readings = {"duty_cycle": 80, "power_usage_milliwatts": 250000, "jobId": 61234567 if scrape >= 40 else 0}
        points += [(f"nvidia_gpu_{name}", labels, value, time_s) for name, value in readings.items()]
    return points


SHARED_WINDOW = ["--since", iso(END_S + 3600), "--until", iso(END_S + 6600)]


def exposition(points, ticks_per_s):
    return "".join(f"{name}{{{labels}}} {value} {time_s * ticks_per_s}\n" for name, labels, value, time_s in points)


@contextmanager
def gateway(upstream, change, certificate=None):
    """Passes requests on. change(request, body) gives the status, the body, and how much of that is sent."""

    class Handler(QuietHandler):
        def do_GET(self):
            with suppress(OSError):
                status, body, sent = change(self, fetch(upstream + self.path))
                self.answer(status, body[:sent], {"Content-Length": len(body)})

    with MockServer(Handler, certificate) as server:
        yield server.url


def passed_on(request, body):
    return 200, body, None


def findings(result):
    return sorted((f["id"], f["severity"], f["first_seen"], f["last_seen"]) for f in result["findings"])


class PrometheusTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        points, cls.energy_j = cluster()
        cls.file = cls.folder / "cluster.prom"
        cls.file.write_text(exposition(points, 1000))
        points += own_names() + under_docker() + shared_cards()
        (cls.folder / "backfill").write_text(exposition(points, 1) + "# EOF\n")
        backfill = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "backfill", "blocks"]
        subprocess.run(backfill, cwd=cls.folder, check=True, capture_output=True)
        cls.prometheus, _ = cls.enterClassContext(cls.another_prometheus("plain"))
        victoria = ["victoria-metrics", f"-storageDataPath={cls.folder}/victoria", "-search.maxPointsPerTimeseries=100"]
        cls.victoria, _ = cls.enterClassContext(running(victoria, "-httpListenAddr", "/health"))
        fetch(f"{cls.victoria}/api/v1/import/prometheus", exposition(points, 1000).encode())
        # The import is parsed in the background.
        for _ in range(100):
            fetch(f"{cls.victoria}/internal/force_flush")
            stored = fetch(f"{cls.victoria}/api/v1/export?match[]=%7Bgpu!=%22%22%7D").splitlines()
            if sum(len(json.loads(line)["values"]) for line in stored) == len(points):
                break
            time.sleep(0.2)

    @classmethod
    def another_prometheus(cls, name, *flags):
        data = shutil.copytree(cls.folder / "blocks", cls.folder / name)
        command = ["prometheus", "--config.file=/dev/null", f"--storage.tsdb.path={data}", *flags]
        return running(command, "--web.listen-address", "/-/ready")

    def run_program(self, *arguments, status=0, window=WINDOW, **variables):
        """Gives the JSON, or else the error."""
        environment = {k: v for k, v in os.environ.items() if not k.startswith("GPUTRIAGE_PROMETHEUS")} | variables
        command = [PROGRAM, *arguments, *window, "--json"]
        done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=60)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertNotIn(SECRET, done.stdout + done.stderr)
        return json.loads(done.stdout) if done.stdout else done.stderr

    def summary(self, url, *arguments, **options):
        return self.run_program("summary", "--prometheus", url, *arguments, **options)["runs"][0]

    def test_findings_are_those_from_files(self):
        expected = self.run_program("diagnose", self.file)
        planted = {("thermal_throttle", "old"), ("log_gap", "gap")}
        self.assertLessEqual(planted, {(f["kind"], f["host"]) for f in expected["findings"]})
        cooling = self.run_program("thermal", self.file)
        with self.another_prometheus("limited", "--query.max-samples=1500") as (limited, _):
            for url in (self.prometheus, limited, self.victoria):
                with self.subTest(url):
                    self.assertEqual(findings(self.run_program("diagnose", "--prometheus", url)), findings(expected))
                    self.assertEqual(findings(self.run_program("thermal", "--prometheus", url)), findings(cooling))

    def test_energy_and_peak_survive_a_longer_step(self):
        from_file = self.run_program("summary", self.file)["runs"][0]["gpu_energy_kwh"]
        for url, step in ((url, step) for url in (self.prometheus, self.victoria) for step in ("30s", "1m")):
            with self.subTest(url=url, step=step):
                run = self.summary(url, "--prometheus-step", step)
                self.assertAlmostEqual(run["gpu_energy_kwh"] / from_file, 1, delta=0.01)
                self.assertAlmostEqual(run["gpu_energy_kwh"] * 3.6e6 / self.energy_j, 1, delta=0.01)
                self.assertEqual((run["gpu_count"], run["max_gpu_temp_c"]), (4 * len(HOSTS), PEAK_C))

    def test_own_metric_names(self):
        run = self.summary(self.prometheus, window=["--since", iso(END_S + 60), "--until", iso(END_S + 1200)])
        keys = ("max_gpu_temp_c", "mean_gpu_power_w", "mean_gpu_util_pct", "mean_sm_clock_mhz")
        self.assertEqual([round(run[key]) for key in keys], [61, 300, 50, 2520])

    def test_a_container_is_no_host(self):
        for url in (self.prometheus, self.victoria):
            run = self.summary(url, window=["--since", iso(END_S + 1800), "--until", iso(END_S + 2400)])
            self.assertEqual(([host["host"] for host in run["hosts"]], run["gpu_count"]), (["boxed"], 1))

    def test_shared_cards_and_jobstats(self):
        for url in (self.prometheus, self.victoria):
            run = self.summary(url, window=SHARED_WINDOW)
            self.assertEqual(run["gpu_count"], 5)
            self.assertAlmostEqual(run["mean_gpu_util_pct"], (96 + 57 + 45 + 0 + 80) / 5, delta=0.1)
            self.assertAlmostEqual(run["mean_gpu_power_w"], (4 * 200 + 250) / 5, delta=0.1)

    def test_only_a_workloads_label_makes_a_host_filtered(self):
        for label, expected in (("exported_namespace=ml", True), ("exported_pod!=f", True), ("Hostname=k8s", False),
                                ("namespace=gpu-operator", False)):
            with self.subTest(label):
                source = ["--prometheus", self.prometheus, "--prometheus-label", label]
                result = self.run_program("diagnose", *source, window=SHARED_WINDOW)
                self.assertEqual("Only some workloads" in " ".join(result["assumptions"]), expected)

    def test_kernel_log_beside_the_server(self):
        log = self.folder / "kern.log"
        log.write_text(f"{iso(START_S + 600)} new kernel: NVRM: Xid (PCI:0000:9a:00): 79, GPU has fallen off the bus\n")
        result = self.run_program("diagnose", log, "--prometheus", self.prometheus)
        self.assertLessEqual({"new", "old"}, {finding["host"] for finding in result["findings"]})

    def test_a_label_value_stays_text(self):
        for url in (self.prometheus, self.victoria):
            self.assertEqual(self.summary(url, "--prometheus-label", f"rack={ODD_RACK}")["gpu_count"], 4)
            label = ["--prometheus-label", 'rack=r1",gpu="0', "--fail-on", "warning"]
            self.assertIn("no GPU readings", self.run_program("diagnose", "--prometheus", url, *label, status=4))

    def test_a_server_that_dies_gives_a_partial_answer(self):
        healthy = ["diagnose", "--prometheus-label", "Hostname=~mig|pods", "--fail-on", "warning", "--prometheus"]
        self.run_program(*healthy, self.prometheus)
        with self.another_prometheus("dying") as (url, process):

            def die_in_third_hour(request, body):
                if "POWER_USAGE%7B" not in request.path or f"start={START_S + 7200}" not in request.path:
                    return 200, body, None
                process.kill()
                return 200, body, len(body) // 2

            with gateway(url, die_in_third_hour) as front:
                result = self.run_program(*healthy, front, status=4)
            self.assertIn("The answer is partial", " ".join(result["warnings"]))
            self.assertEqual((result["findings"], result["inputs"][0]["records"]), ([], 8 * 240))
            self.assertIn("cannot connect", self.run_program(*healthy, url, status=3))
        for admission in ({"warnings": ["a store is down"]}, {"isPartial": True}):

            def admit(request, body):
                return 200, json.dumps(json.loads(body) | admission).encode(), None

            with gateway(self.prometheus, admit) as front:
                self.run_program(*healthy, front, status=4)

    def test_a_window_with_a_large_empty_part_cannot_pass(self):
        healthy = ["--prometheus-label", "Hostname=~mig|pods", "--fail-on", "critical", "--prometheus", self.prometheus]
        length_s = END_S - START_S
        for since_s, until_s in ((START_S, END_S + length_s), (START_S - length_s, END_S)):
            for command in (["diagnose"], ["diagnose", "--strict"], ["thermal"]):
                with self.subTest(since=since_s - START_S, command=command):
                    window = ["--since", iso(since_s), "--until", iso(until_s)]
                    result = self.run_program(*command, *healthy, window=window, status=4)
                    self.assertEqual(len(result["unexamined"]), 1)
        nearly_full = ["--since", iso(START_S - 120), "--until", iso(END_S + 120)]
        self.assertEqual(self.run_program("diagnose", *healthy, window=nearly_full)["unexamined"], [])
        # The host "gap" is silent for 20 of these 180 minutes.
        middle = ["--prometheus-label", "Hostname=gap", "--fail-on", "critical", "--prometheus", self.prometheus]
        (stretch,) = self.run_program("thermal", *middle, status=4)["unexamined"]
        self.assertIn(iso(START_S + 100 * SCRAPE_S)[:19], stretch)

    def test_passing_failures_are_retried(self):
        statuses = [503, 429]

        def stumble(request, body):
            return (statuses.pop(), b"", 0) if statuses else (200, body, None)

        with gateway(self.prometheus, stumble) as url:
            self.assertEqual(self.summary(url)["gpu_energy_kwh"], self.summary(self.prometheus)["gpu_energy_kwh"])

    def test_metrics_are_asked_for_by_exact_name_and_resolution(self):
        paths = []

        def note(request, body):
            paths.append(request.path)
            return 200, body, None

        with gateway(self.prometheus, note) as url:
            self.run_program("diagnose", "--prometheus", url, "--prometheus-step", "5m")
        self.assertNotRegex(unquote(" ".join(paths)), "__name__[=!]")
        ranges = [parse_qs(urlsplit(path).query) for path in paths if "query_range" in path]
        self.assertEqual({("last_over_time" in each["query"][0], *each["max_source_resolution"]) for each in ranges},
                         {(True, "0s"), (False, "300s")})

    def test_retry_after_is_honoured_and_a_redirect_keeps_its_encoding(self):
        upstream, wait, times_s = self.prometheus, "2", []

        class Handler(QuietHandler):
            def do_GET(self):
                times_s.append(time.monotonic())
                if len(times_s) == 1:
                    self.answer(429, b"", {"Retry-After": wait})
                elif self.path.startswith("/moved"):
                    self.answer(200, fetch(upstream + self.path.removeprefix("/moved")))
                else:
                    self.answer(302, b"", {"Location": "/moved" + self.path})

        with MockServer(Handler) as server:
            self.assertEqual(self.summary(server.url, "--prometheus-label", "Hostname=odd+name")["gpu_count"], 4)
            self.assertGreaterEqual(times_s[1] - times_s[0], 2)
            wait = "Fri, 01 Jan 2100 00:00:00 GMT"
            times_s.clear()
            self.assertIn("Retry-After", self.run_program("summary", "--prometheus", server.url, status=3))
            self.assertEqual(len(times_s), 1)

    def test_a_silent_server_is_reported_and_a_slow_one_is_awaited(self):
        released, slow = threading.Event(), [5.5]

        def fall_silent(request, body):
            released.wait(0 if "/label" in request.path else None)
            return 200, body, None

        def ponder(request, body):
            time.sleep(slow.pop() if slow else 0)
            return 200, body, None

        with gateway(self.prometheus, fall_silent) as url:
            try:
                self.assertIn("silent for 12 s", self.run_program("summary", "--prometheus", url, status=3))
            finally:
                released.set()
        with gateway(self.prometheus, ponder) as url:
            self.assertEqual(self.summary(url)["gpu_count"], 4 * len(HOSTS))

    def test_queries_overlap_and_a_terminal_sees_progress(self):
        places, together = threading.Semaphore(4), threading.Barrier(4, timeout=20)

        def meet(request, body):
            if "query_range" in request.path and places.acquire(blocking=False):
                together.wait()
            return 200, body, None

        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        with gateway(self.prometheus, meet) as url:
            subprocess.run([PROGRAM, "summary", "--prometheus", url, *WINDOW], stdout=subprocess.DEVNULL,
                           stderr=terminal, env={"TERM": "xterm"}, check=True, timeout=60)
        self.assertFalse(together.broken)
        self.assertRegex(os.read(screen, 4096), rb"Querying .* 50%.*100%")

    def test_proxy_variables_are_ignored(self):
        with gateway(self.prometheus, lambda *_: (403, b"", None)) as proxy:
            run = self.summary(self.prometheus, http_proxy=proxy, ALL_PROXY=proxy, no_proxy="", NO_PROXY="")
        self.assertEqual(run["gpu_count"], 4 * len(HOSTS))

    def test_the_machines_certificates_are_trusted_unless_a_file_replaces_them(self):
        ours, other = (make_certificate(Path(tempfile.mkdtemp(dir=self.folder))) for _ in range(2))
        with gateway(self.prometheus, passed_on, ours) as url:
            self.summary(url, SSL_CERT_FILE=str(ours[0]))
            replaced = ["summary", "--prometheus", url, "--prometheus-ca-file", other[0]]
            self.assertIn("not trusted", self.run_program(*replaced, status=3, SSL_CERT_FILE=str(ours[0])))

    def write_shard(self, command, share, *arguments):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        done = subprocess.run([PROGRAM, command, *arguments, "--shard", share, "--out", folder / "part.shard"],
                              capture_output=True, text=True, timeout=60)
        return done, folder / "part.shard"

    def test_merged_shards_give_the_unsharded_answer(self):
        late = ["--since", iso(START_S), "--until", iso(END_S + 9000)]
        only_gap = ["--prometheus", self.prometheus, "--prometheus-label", "Hostname=gap"]
        with_peer = ["--prometheus", self.prometheus, "--prometheus-label", "Hostname=~gap|mig|pods|old"]
        cases = [(command, source, WINDOW, 3) for command in ("diagnose", "usage", "summary")
                 for source in ([self.file], ["--prometheus", self.prometheus], ["--prometheus", self.victoria])]
        cases += [("usage", ["--prometheus", self.prometheus], late, 5), ("diagnose", only_gap, WINDOW, 2),
                  ("diagnose", with_peer, WINDOW, 7), ("diagnose", only_gap, WINDOW, 1)]
        log = self.folder / "beside.log"
        log.write_text(f"{iso(START_S + 600)} new kernel: NVRM: Xid (PCI:0000:9a:00): 79, GPU has fallen off the bus\n")
        cases.append(("diagnose", [log, "--prometheus", self.prometheus], WINDOW, 2))
        for command, source, window, count in cases:
            with self.subTest(command=command, source=source, count=count):
                written = [self.write_shard(command, f"{n + 1}/{count}", *source, *window) for n in range(count)]
                self.assertEqual([done.stderr for done, _ in written], [""] * count)
                again = [] if command == "summary" else source
                merged = self.run_program(command, *(path for _, path in written), *again, window=window)
                whole = self.run_program(command, *source, window=window)
                self.maxDiff = 3000
                for key in whole:
                    self.assertEqual(merged[key], whole[key], key)
                self.assertEqual(bool(whole["unexamined"]), source is only_gap or window is late)

    def test_a_shard_asks_only_for_its_hosts_and_is_whole_or_absent(self):
        asked = []

        def note(request, body):
            asked[-1].update(host for host in ("old", "mig", "pods", "gap") if host in
                             unquote(request.path).partition("Hostname=~")[2].partition("}")[0])
            return 200, body, None

        with gateway(self.prometheus, note) as url:
            for share in ("1/2", "2/2"):
                asked.append(set())
                self.write_shard("usage", share, "--prometheus", url, *WINDOW)
        self.assertCountEqual([*asked[0], *asked[1]], ["old", "mig", "pods", "gap"])

        def fail_later(request, body):
            return (400, b"", 0) if f"start={START_S + 7200}" in request.path else (200, body, None)

        with gateway(self.prometheus, fail_later) as url:
            done, path = self.write_shard("usage", "1/1", "--prometheus", url, *WINDOW)
        self.assertEqual((done.returncode, path.exists()), (3, False))
        source = ["--prometheus", self.prometheus]
        self.assertIn("needs an --until", self.write_shard("usage", "1/2", *source, *WINDOW[:2])[0].stderr)
        unlike = [self.write_shard("usage", f"{n}/2", *source, f"--prometheus-step={n}m", *WINDOW)[1] for n in (1, 2)]
        self.assertIn("not of one set", self.run_program("usage", *unlike, status=2))

    def test_credentials_tenant_and_tls(self):
        accepted = (f"Bearer {SECRET}", "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode())

        def guard(request, body):
            if request.headers["Authorization"] not in accepted:
                return 401, b"", None
            if request.headers["X-Scope-OrgID"] != "gpus":
                return 400, json.dumps({"error": f"no tenant for {SECRET}"}).encode(), None
            return 200, body, None

        certificate = make_certificate(self.folder)
        (self.folder / "token").write_text(f"\ufeff{SECRET}\r\n")
        (self.folder / "login").write_text(f"me:{SECRET}\n")
        token = ["--prometheus-token-file", self.folder / "token"]
        with gateway(self.prometheus, guard, certificate) as url:
            untrusted = ["summary", "--prometheus", url]
            trusted = [*untrusted, "--prometheus-ca-file", certificate[0]]
            whole = [*trusted, "--prometheus-tenant", "gpus"]
            self.run_program(*whole, *token)
            self.run_program(*whole, "--prometheus-credentials-file", self.folder / "login")
            self.run_program(*whole, GPUTRIAGE_PROMETHEUS_TOKEN=SECRET)
            self.run_program(*whole, GPUTRIAGE_PROMETHEUS_USER="me", GPUTRIAGE_PROMETHEUS_PASSWORD=SECRET)
            self.assertIn("access is refused", self.run_program(*whole, status=3))
            self.assertIn("status 400", self.run_program(*trusted, *token, status=3))
            self.assertIn("not trusted", self.run_program(*untrusted, *token, status=3))
            self.run_program("summary", "--prometheus", url.replace("//", f"//me:{SECRET}@"), status=2)
            self.assertIn("needs --since", self.run_program(*whole, window=[], status=2))
