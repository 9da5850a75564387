"""A real kube-apiserver and etcd on loopback, and a real Prometheus. No kubelet runs, so statuses are synthetic."""

import json
import os
import random
import secrets
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
import unittest
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from urllib.parse import urlencode

from collect_tools import write_node_tools, write_tool
from harness import PROGRAM, ROOT, eventually, fetch, output_of, run_gputriage, running

TOOLS = Path(os.environ.get("GPUTRIAGE_CACHE_DIR", Path.home() / ".cache/gputriage-dev"), "kubernetes/bin")
START_S = int(time.time()) // 7200 * 7200 - 86400
SECRET = "s3cret-w0rd"
# Stands for KEDA's, so that the server takes the manifest. It checks no field.
SCALED_OBJECTS = {
    "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
    "metadata": {"name": "scaledobjects.keda.sh"},
    "spec": {"group": "keda.sh", "scope": "Namespaced", "names": {"kind": "ScaledObject", "plural": "scaledobjects"},
             "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": {
                 "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}}]},
}


def at(hours):
    return datetime.fromtimestamp(START_S + round(hours * 3600), timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def result_of(*arguments):
    return json.loads(run_gputriage(*arguments, "--json"))


def node(name, ready="True", since=-100):
    condition = {"type": "Ready", "status": ready, "lastTransitionTime": at(since)}
    return {"apiVersion": "v1", "kind": "Node",
            "metadata": {"name": name, "labels": {"nvidia.com/gpu.product": "H100", "nvidia.com/gpu.count": "8"}},
            "status": {"capacity": {"nvidia.com/gpu": "8"}, "conditions": [condition]}}


def pod(name, host, gpus):
    container = {"name": "main", "image": "trainer", "env": [{"name": "TOKEN", "value": SECRET}],
                 "resources": {"limits": {"nvidia.com/gpu": gpus}}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "ml"},
            "spec": {"nodeName": host, "restartPolicy": "Never", "containers": [container]}}


def ended(start, end, reason="Completed"):
    state = {"terminated": {"exitCode": int(reason != "Completed"), "reason": reason, "finishedAt": at(end)}}
    container = {"name": "main", "image": "trainer", "imageID": "", "ready": False, "restartCount": 0, "state": state}
    return {"phase": "Succeeded" if reason == "Completed" else "Failed", "startTime": at(start),
            "containerStatuses": [container]}


def free_ports(count):
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


@contextmanager
def daemon(folder, program, *flags):
    with open(folder / "log", "a") as log:
        with subprocess.Popen([TOOLS / program, *flags], cwd=folder, stdout=log, stderr=log) as process:
            try:
                yield
            finally:
                process.kill()


@unittest.skipUnless((TOOLS / "kube-apiserver").exists(), "no kube-apiserver: ./dev installs it with micromamba")
class ApiServerTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        client, peer, port = free_ports(3)
        store, peers, token = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}", secrets.token_hex()
        (folder / "tokens").write_text(f"{token},test,1,system:masters\n")
        (folder / "config").touch()
        output_of("openssl", "genrsa", "-out", folder / "key", "2048")
        cls.enterClassContext(daemon(
            folder, "etcd", "--data-dir=store", "--unsafe-no-fsync", f"--listen-client-urls={store}",
            f"--advertise-client-urls={store}", f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}"))
        cls.enterClassContext(daemon(
            folder, "kube-apiserver", f"--etcd-servers={store}", "--bind-address=127.0.0.1", f"--secure-port={port}",
            "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--cert-dir=certificates",
            "--token-auth-file=tokens", "--authorization-mode=RBAC", "--allow-privileged",
            "--service-account-key-file=key", "--service-account-signing-key-file=key",
            f"--service-account-issuer=https://127.0.0.1:{port}", "--service-cluster-ip-range=10.0.0.0/24",
            "--disable-admission-plugins=ServiceAccount"))
        cls.client = [TOOLS / "kubectl", f"--kubeconfig={folder}/config", f"--cache-dir={folder}/cache",
                      f"--server=https://127.0.0.1:{port}", f"--token={token}",
                      f"--certificate-authority={folder}/certificates/apiserver.crt"]
        eventually(lambda: subprocess.run([*cls.client, "get", "--raw=/readyz"], capture_output=True).returncode == 0,
                   patience_s=90, pause_s=1, explain=lambda: (folder / "log").read_text()[-3000:])
        statuses = {"done": ended(0, 2), "broke": ended(1, 2, "Error"), "swelled": ended(3, 4, "OOMKilled")}
        items = [SCALED_OBJECTS, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ml"}},
                 node("g1.example.org"), node("g2.example.org"), node("g3.example.org", "Unknown", 1),
                 *(pod(name, "g1.example.org", 4) for name in [*statuses, "waiting"]),
                 pod("serving", "g2.example.org", 2)]
        cls.kubectl("apply", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        for name, status in (statuses | {"serving": {"phase": "Running", "startTime": at(1)}}).items():
            cls.kubectl("patch", "pod", name, "-n", "ml", "--subresource=status", "-p", json.dumps({"status": status}))
        cls.kubectl("cordon", "g2.example.org")

    @classmethod
    def kubectl(cls, *arguments, **options):
        return output_of(*cls.client, *arguments, **options)

    def faults(self, *texts):
        (self.folder / "dump.json").write_text("".join(texts))
        result = result_of("faults", self.folder / "dump.json", "--strict", "--until", at(4))
        self.assertNotIn(SECRET, json.dumps(result))
        return result

    def test_the_server_takes_our_manifests(self):
        self.kubectl("apply", "--validate=strict", "-f", ROOT / "deploy/kubernetes")
        self.assertEqual(self.kubectl("get", "daemonsets,scaledobjects,cronjobs", "-o", "name").split(),
                         ["daemonset.apps/gputriage", "daemonset.apps/gputriage-control", "scaledobject.keda.sh/vllm",
                          "cronjob.batch/gputriage-daily"])
        self.assertEqual(self.kubectl("get", "statefulsets", "-o", "name"), "statefulset.apps/gputriage-replicas\n")
        spec = json.loads(self.kubectl("get", "daemonset/gputriage-control", "-o", "json"))["spec"]["template"]["spec"]
        (guard,), (control,) = spec["initContainers"], spec["containers"]
        self.assertEqual((guard["restartPolicy"], guard["volumeMounts"]), ("Always", control["volumeMounts"]))

    def test_pods_and_nodes_are_read_from_what_kubectl_prints(self):
        result = self.faults(self.kubectl("get", "pods,nodes", "-A", "-o", "json"))
        self.assertEqual(result["jobs"]["by_state"], {"COMPLETED": 1, "FAILED": 1, "OUT_OF_MEMORY": 1, "RUNNING": 1})
        self.assertAlmostEqual(result["jobs"]["gpu_hours"], 4 * 2 + 4 + 4 + 2 * 3)
        self.assertAlmostEqual(result["nodes"]["down_node_hours"], 3)
        self.assertRegex(" ".join(result["warnings"]), "g2.example.org.*nothing says since when")

    def test_collect_keeps_all_that_is_read_and_no_secret(self):
        tools, bundle, dump = write_node_tools(self.folder / "tools"), self.folder / "bundle", self.folder / "all.json"
        write_tool(tools, "kubectl", f'[ "$1" = config ] || exec {shlex.join(map(str, self.client))} "$@"')
        output_of(PROGRAM, "collect", "--out", bundle, env={"PATH": str(tools), "NODE": "bare"})
        dump.write_text(self.kubectl("get", "pods,nodes", "-A", "-o", "json", "--show-managed-fields"))
        self.assertIn(SECRET, dump.read_text())
        self.assertNotRegex((bundle / "kubernetes.json").read_text(), f"{SECRET}|TOKEN|trainer|annotations")
        kept, whole = (result_of("faults", path, "--until", at(48)) for path in (bundle / "kubernetes.json", dump))
        self.assertEqual((kept["jobs"]["count"], kept["nodes"]["repair"]["open"]), (4, 2))
        self.assertEqual(kept | {"inputs": []}, whole | {"inputs": []})

    def test_managed_fields_date_a_cordon(self):
        dump = self.folder / "nodes.json"
        dump.write_text(self.kubectl("get", "nodes", "-o", "json", "--show-managed-fields"))
        self.assertEqual(result_of("faults", dump, "--until", at(48))["nodes"]["repair"]["open"], 2)

    def test_single_objects_and_the_apis_own_lists_are_read(self):
        single = self.kubectl("get", "pod", "done", "-n", "ml", "-o", "json")
        self.assertEqual(self.faults(single)["jobs"]["gpu_hours"], 8)
        self.assertEqual(self.faults(single, self.kubectl("get", "--raw=/api/v1/pods"))["jobs"]["count"], 4)


def state_points():
    """Two hours. One pod holds 4 GPUs for the first 90 minutes, and g2 is cordoned from minute 30 to minute 60."""
    ours, other = ('namespace="ml",pod="train",uid="1"', 'namespace="ml",pod="web",uid="2"')
    for minute in range(121):
        phase = "Running" if minute < 90 else "Succeeded"
        lines = [f'kube_pod_container_resource_requests{{{ours},node="g1",resource="nvidia_com_gpu"}} 4',
                 f'kube_pod_container_resource_requests{{{other},node="g1",resource="cpu"}} 4',
                 f'kube_pod_resourceclaim_info{{{other},claim_name="gpu"}} 1',
                 *(f"kube_pod_start_time{{{labels}}} {START_S}" for labels in (ours, other)),
                 *(f'kube_pod_status_phase{{{ours},phase="{p}"}} {int(p == phase)}' for p in ("Running", "Succeeded")),
                 *([f"kube_pod_completion_time{{{ours}}} {START_S + 5400}"] if minute >= 90 else []),
                 f'kube_node_spec_unschedulable{{node="g2"}} {int(30 <= minute < 60)}']
        for host in ("g1", "g2"):
            load = 95 if host == "g1" and minute < 90 else 1  # percentages, under the name of a ratio
            lines.append(f'kube_node_status_capacity{{node="{host}",resource="nvidia_com_gpu"}} 4')
            lines += [f'DCGM_FI_DEV_GPU_UTIL_RATIO{{Hostname="{host}",gpu="{gpu}"}} {load}' for gpu in range(4)]
        yield from (f"{line} {START_S + minute * 60}\n" for line in lines)


@unittest.skipUnless(shutil.which("promtool"), "no Prometheus: ./dev integration unpacks it")
class StateMetricsTest(unittest.TestCase):
    def test_a_server_its_saved_reply_and_a_scrape_agree_with_the_truth(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "both.prom").write_text("".join(state_points()) + "# EOF\n")
        output_of("promtool", "tsdb", "create-blocks-from", "openmetrics", "both.prom", "blocks", cwd=folder)
        command = ["prometheus", "--config.file=/dev/null", f"--storage.tsdb.path={folder}/blocks"]
        url, _ = self.enterContext(running(command, "--web.listen-address", "/-/ready"))
        query = urlencode({"query": '{__name__=~".+"}', "start": START_S, "end": START_S + 7200, "step": 60})
        (folder / "both.json").write_bytes(fetch(f"{url}/api/v1/query_range?{query}"))
        for source in (["--prometheus", url], [folder / "both.prom"], [folder / "both.json"]):
            with self.subTest(source):
                result = result_of("diagnose", *source, "--since", at(0), "--until", at(2))
                self.assertEqual([(job["id"], job["state"], job["gpu_count"], job["end"]) for job in result["jobs"]],
                                 [("ml/train", "COMPLETED", 4, at(1.5))])
                self.assertAlmostEqual(result["job_totals"]["gpu_hours"], 6, delta=0.1)
                self.assertAlmostEqual(result["ledger"]["gpu_hours"]["working"], 6, delta=0.1)
                self.assertIn("resource claims", " ".join(result["warnings"]))
        self.assertAlmostEqual(result_of("faults", folder / "both.json")["nodes"]["down_node_hours"], 0.5)


class TwoSchedulersTest(unittest.TestCase):
    def test_slurms_local_times_move_and_the_pods_stay(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        noise, pods, jobs = random.Random(1), [], ["JobID|State|Start|End|NodeList|AllocTRES"]
        readings, truth = ["timestamp,host,gpu,util_pct"], {}
        for host in ("k1", "k2", "s1"):
            busy, start = set(), 20
            while (end := start + noise.randint(25, 80)) < 1300:
                name = f"{host}-{start}"
                if host == "s1":
                    jobs.append(f"{start}|COMPLETED|{at(start / 60 + 3)[:-1]}|{at(end / 60 + 3)[:-1]}|s1|gres/gpu=1")
                else:
                    pods.append(pod(name, host, 1) | {"status": ended(start / 60, end / 60)})
                truth[str(start) if host == "s1" else f"ml/{name}"] = start
                busy |= set(range(start, end))
                start = end + noise.randint(10, 40)
            readings += [f"{at(minute / 60)},{host},0,{95 * (minute in busy)}" for minute in range(1320)]
        (folder / "pods.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": pods}))
        (folder / "sacct.txt").write_text("\n".join(jobs) + "\n")
        (folder / "gpus.csv").write_text("\n".join(readings) + "\n")
        self.assertEqual({job["id"]: job["start"] for job in result_of("diagnose", folder)["jobs"]},
                         {name: at(start / 60) for name, start in truth.items()})
