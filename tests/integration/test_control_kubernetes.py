"""The manifests' own commands and files, beside a real Prometheus, synthetic exporters and a fake driver."""

import json
import os
import re
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

import yaml
from control_rig import MetricsServer
from harness import FAKES, PROGRAM, ROOT, eventually, fetch, running

FIRST, SECOND = {0, 1, 2, 3}, {4, 5, 6, 7}


def uuid(gpu):
    return f"GPU-fa4e0000-0000-4000-8000-{gpu:012x}"


class Engine(MetricsServer):
    """Serves 100 requests a second."""

    def __init__(self, first_token_s):
        self.first_token_s = first_token_s
        self.start_s = time.monotonic()
        super().__init__(self.page)

    def page(self, _):
        served = int(100 * (time.monotonic() - self.start_s))
        values = {"num_requests_waiting": 0, "num_requests_running": 2, "request_success_total": served,
                  "prompt_tokens_total": 30 * served, "generation_tokens_total": 10 * served}
        for name, each_s in (("time_to_first_token", self.first_token_s), ("inter_token_latency", 0.02)):
            values |= {f'{name}_seconds_bucket{{le="{edge}"}}': served * (each_s <= float(edge))
                       for edge in ("0.05", "0.1", "1.0", "2.0", "+Inf")}
            values |= {f"{name}_seconds_sum": each_s * served, f"{name}_seconds_count": served}
        return [f"vllm:{name} {value}" for name, value in values.items()]


class ControlOnKubernetes(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.gpus, self.log = self.folder / "gpus", self.folder / "log"
        self.gpus.touch()
        self.owners = []  # (GPU, namespace, pod, more labels)
        self.exporter = self.enterContext(MetricsServer(self.exporter_page))
        self.engines = [self.enterContext(Engine(first_token_s)) for first_token_s in (0.5, 0.25, 0.25)]

    def exporter_page(self, _):
        owners = self.owners + [(gpu, "", "", "") for gpu in range(8) if gpu not in [each[0] for each in self.owners]]
        return [f'DCGM_FI_DEV_GPU_TEMP{{gpu="{gpu}",UUID="{uuid(gpu)}",namespace="{space}",pod="{pod}"{more}}} 50'
                for gpu, space, pod, more in owners]

    def give(self, gpus, pod, space="ml", more=""):
        self.owners = [each for each in self.owners if each[0] not in gpus] + [(g, space, pod, more) for g in gpus]

    def start_prometheus(self, honor_labels=False):
        """Engines a and b may be on this machine. The third is on another, though it has a's name."""
        pods = zip(self.engines, ("ml", "ml", "other"), "aba", strict=True)
        engines = [{"targets": [each.url[7:]], "labels": {"namespace": space, "pod": pod}} for each, space, pod in pods]
        exporter = {"targets": [self.exporter.url[7:]], "labels": {"namespace": "gpu-operator", "pod": "dcgm-1"}}
        jobs = [{"job_name": "vllm", "static_configs": engines},
                {"job_name": "dcgm", "honor_labels": honor_labels, "static_configs": [exporter]}]
        config = self.folder / "prometheus.yml"
        config.write_text(json.dumps({"global": {"scrape_interval": "300ms"}, "scrape_configs": jobs}))
        command = ["prometheus", f"--config.file={config}", f"--storage.tsdb.path={self.folder}/data"]
        self.prometheus_url, self.prometheus = self.enterContext(running(command, "--web.listen-address", "/-/ready"))

    def start(self, container, *flags, manifest="control.yaml", canary=False):
        """Runs a container's command, with its files and addresses replaced by the test's."""
        files, workload = yaml.safe_load_all((ROOT / "deploy/kubernetes" / manifest).read_text())
        for name, text in files["data"].items():
            text = re.sub('"http://.*"', f'"{self.prometheus_url}"', text).replace("0.0.0.0:9401", "127.0.0.1:0")
            text = text.replace("/var/lib", str(self.folder)).replace("[[pool]]", '[[pool]]\nstale_after = "4s"')
            fresh = self.folder / "fresh.toml"
            fresh.write_text(text.replace("# canary_gpus", "canary_gpus") if canary else text)
            fresh.replace(self.folder / name)
        pod = workload["spec"]["template"]["spec"]
        (spec,) = (each for each in pod.get("initContainers", []) + pod["containers"] if each["name"] == container)
        arguments = [word.replace("/etc/gputriage", str(self.folder)) for word in spec["args"]]
        environment = {**os.environ, "LD_LIBRARY_PATH": str(FAKES), "FAKE_NVML_FILE": str(self.gpus),
                       "GPUTRIAGE_LOCK_DIR": str(self.folder / "locks")}
        log = self.enterContext(self.log.open("a"))
        process = self.enterContext(subprocess.Popen([PROGRAM, *arguments, *flags], env=environment, stderr=log))
        self.addCleanup(process.kill)
        return process

    def locked(self):
        return {int(gpu) for gpu, mhz in dict(re.findall(r"(\d+)\.locked=(\d+)", self.gpus.read_text())).items()
                if mhz != "0"}

    def wait_until(self, probe):
        return eventually(probe, 40, explain=self.log.read_text)

    def wait_for(self, words, gpus):
        self.wait_until(lambda: words in self.log.read_text() and self.locked() == gpus)

    def metrics(self):
        url = self.wait_until(lambda: re.findall(r"Metrics are at (\S+)", self.log.read_text()))[-1]
        lines = (line.rpartition(" ") for line in fetch(url).decode().splitlines() if not line.startswith("#"))
        return {name.removeprefix("gputriage_control_"): float(value) for name, _, value in lines}

    def test_pods_are_followed_as_they_come_and_go(self):
        self.give(FIRST, "a")
        self.give(SECOND, "trainer")
        self.start_prometheus()
        self.start("control", "--apply")
        self.wait_for(f"at {self.engines[0].url}, on GPU 0,1,2,3", FIRST)
        self.assertEqual([name for name in self.metrics() if "replicas" in name], [])
        self.give(SECOND, "b")
        self.wait_for("ml/b", FIRST | SECOND)
        self.give(FIRST, "trainer")  # while the engine at a's address still answers
        self.wait_for("is no longer followed", SECOND)
        self.owners = self.owners + [(5, "ml", "guest", "")]
        self.wait_for("another pod has one of its GPUs too", set())
        self.give(SECOND, "b", more=',GPU_I_ID="1"')
        self.wait_for("MIG slice", set())
        self.give(FIRST | SECOND, "a")
        self.wait_for("8 GPUs here, and gpus_per_replica is 4", set())
        self.give(FIRST, "b")
        self.wait_for("", FIRST | SECOND)
        self.prometheus.kill()
        self.wait_for("", set())
        self.wait_until(lambda: self.metrics()['stale{layer="discovery"}'] == 1)

    def test_clocks_come_back_after_a_killed_container_or_pod(self):
        self.give(SECOND, "b")
        self.start_prometheus(honor_labels=True)
        control = self.start("control", "--apply")
        self.wait_for("ml/b", SECOND)
        control.kill()
        control.wait()
        self.assertEqual(self.locked(), SECOND)
        guard = self.start("guard")  # of the next pod
        self.wait_for("Restored 4 settings", set())
        control = self.start("control", "--apply")
        self.wait_for("", SECOND)
        time.sleep(1)
        self.assertEqual((self.locked(), self.log.read_text().count("Restored")), (SECOND, 1))
        control.kill()
        control.wait()
        guard.terminate()
        self.assertEqual((guard.wait(30), self.locked()), (0, set()))

    def test_a_canary_is_controlled_alone_and_measured_beside_the_others(self):
        self.gpus.write_text(" ".join(f"{gpu}.power={300 if gpu in FIRST else 400}" for gpu in range(8)))
        self.give(FIRST, "a")
        self.give(SECOND, "b")
        self.start_prometheus()
        control = self.start("control", "--apply", canary=True)
        self.wait_for("ml/b", FIRST)
        self.assertEqual(self.metrics()['canary_comparable{pool="llama"}'], 0)
        self.wait_until(lambda: self.metrics()['canary_comparable{pool="llama"}'] == 1)
        metrics = self.metrics()
        self.assertAlmostEqual(metrics['canary_saving_ratio{pool="llama"}'], 0.25, delta=0.03)
        for group, watts, first_token_s in (("canary", 1200, 0.5), ("others", 1600, 0.25)):
            labels = f'{{pool="llama",group="{group}"}}'
            self.assertAlmostEqual(metrics["canary_joules_per_token" + labels], watts / 4000, delta=0.02)
            self.assertAlmostEqual(metrics["canary_first_token_seconds" + labels], first_token_s)
        control.terminate()
        self.assertEqual(control.wait(30), 0, self.log.read_text())
        self.assertRegex(self.log.read_text(), r"(?s)300 W a GPU.*400 W a GPU.*The canary saved 2\d")
        self.assertNotRegex(self.gpus.read_text(), r"[4-7]\.locked")

    def test_a_missed_target_unlocks_the_clocks_and_a_restart_resumes(self):
        self.give(FIRST, "a")
        self.start_prometheus()
        control = self.start("control", "--apply")
        self.wait_for("ml/a", FIRST)
        self.engines[0].first_token_s = 5
        self.engines[0].start_s = time.monotonic()
        self.wait_for("too many late requests", set())
        self.wait_until(lambda: self.metrics()['fallen_back{pool="llama"}'] == 1)
        self.assertEqual(self.metrics()['stale{layer="local",name="ml/a"}'], 0)
        control.terminate()
        self.assertEqual(control.wait(30), 0)
        self.assertIn("\nlocal\t", (self.folder / "gputriage/control/learnt").read_text())
        self.start("control", "--apply")
        self.wait_until(lambda: "resumes from what was learnt" in self.log.read_text())

    def test_the_replicas_of_the_whole_pool_are_exported(self):
        self.start_prometheus()
        self.start("control", "--apply", manifest="control-replicas.yaml")
        self.assertEqual(self.wait_until(lambda: self.metrics().get('desired_replicas{pool="llama"}')), 16)
