"""The real `control --apply` process closes the loop on the simulator, and saves what `simulate` predicts."""

import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from collections import namedtuple
from pathlib import Path

from control_mocks import SUPPLY, RedfishCdu, haproxy, modbus_device
from control_rig import HOST, Cluster, EngineMetrics, MetricsServer, NvmlFile
from harness import FAKES, PROGRAM

TIME_SCALE = 50  # at most: the rig moves on by one period for each scrape, so a busy machine only takes longer
PERIOD_S = 0.2
DURATION_S = 480
BURST_S = (200, 320)
RESTART_S = (100, 112)  # the second engine is down, and comes back with its counters at zero
WARM_S = (400, 403)  # GPU 0 reads WARM_C, a degree below slowdown
WARM_C = 84
FULL_S = (440, 442)  # the second engine reports a full KV cache
SUPPLY_C = 22  # colder than the coolant needs to be, and usual for air
FLOW_REGISTER = 7  # in percent; 0 leaves the flow to the plant's own control
ENGINES = {"engine-0": [0, 1, 2, 3], "engine-1": [4, 5, 6, 7]}
SITE = f'[plant]\nsupply_c = {SUPPLY_C}\n[current]\ninstances = 2\ngpus_per_instance = 4\n'

Moment = namedtuple("Moment", "time_s cooling clocks_mhz weights maxconns")


def write_trace(path):
    """Synthetic: 8 requests a second, and twice that in a burst."""
    generator = random.Random(1)
    rows = ["arrival_s,prompt_tokens,output_tokens"]
    time_s = 0.0
    while (time_s := time_s + generator.expovariate(16 if during(BURST_S, time_s) else 8)) < DURATION_S:
        rows.append(f"{time_s:.3f},{generator.randint(200, 1800)},{generator.randint(50, 350)}")
    path.write_text("\n".join(rows) + "\n")


def during(span_s, time_s):
    return span_s[0] <= time_s < span_s[1]


class Rig:
    """Moves the cluster on, with whatever the equipment is set to, each time the first engine is scraped."""

    def __init__(self, folder, cdu, modbus, proxy):
        self.cdu, self.modbus, self.proxy = cdu, modbus, proxy
        self.cluster = Cluster(folder / "site.toml", folder / "trace.csv", len(ENGINES), SUPPLY_C)
        self.nvml = NvmlFile(folder / "nvml")
        self.course = []
        self.lock = threading.Lock()
        self.done = threading.Event()

    def settings(self):
        self.nvml.read_locks()
        clocks_mhz = [min(self.nvml.locked_mhz.get(gpu, 0) for gpu in gpus) for gpus in ENGINES.values()]
        routing = self.proxy.routing()
        weights, maxconns = zip(*(routing[name] for name in ENGINES), strict=True)
        cooling = (self.cdu.get(SUPPLY), self.modbus.get(FLOW_REGISTER) / 100)
        return Moment(self.cluster.state["time_s"], cooling, clocks_mhz, weights, maxconns)

    def step(self, step_s, now):
        self.course.append(now)
        down = during(RESTART_S, now.time_s)
        weights = (now.weights[0], 0 if down else now.weights[1])
        instances = list(zip(now.clocks_mhz, weights, now.maxconns, strict=True))
        self.cluster.advance(now.time_s + step_s, now.cooling, instances)
        state = self.cluster.state
        if down:
            self.cluster.engines[1] = EngineMetrics(state["engines"][1])
        if during(FULL_S, now.time_s):
            state["engines"][1]["kv_share"] = 0.97
        if state["done"]:
            self.done.set()

    def follow_scrape(self):
        self.step(PERIOD_S, self.settings())
        state = self.cluster.state
        temps_c = state["temps_c"]
        self.nvml.publish([WARM_C, *temps_c[1:]] if during(WARM_S, state["time_s"]) else temps_c, state["powers_w"])

    def page(self, path):
        with self.lock:
            if path == "/agent/metrics":
                return list(self.cluster.agent_lines())
            if path == "/engine-1/metrics":
                down = during(RESTART_S, self.cluster.state["time_s"])
                return None if down else list(self.cluster.engines[1].lines())
            if not self.done.is_set():
                self.follow_scrape()
            return list(self.cluster.engines[0].lines())

    def run_alone(self):
        untouched = self.settings()
        while not self.done.is_set():
            self.step(1, untouched._replace(time_s=self.cluster.state["time_s"]))
        return self.cluster.finish()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.nvml.close()
        with self.cluster.process:
            self.cluster.process.kill()


def control_toml(folder, rig, url):
    instances = "".join(
        f'[[instance]]\nname = "{name}"\nmetrics_url = "{url}/{name}/metrics"\ngpus = {gpus}\n'
        f'haproxy_backend = "engines"\nhaproxy_server = "{name}"\n'
        for name, gpus in ENGINES.items()
    )
    return f"""site = "site.toml"
time_scale = {TIME_SCALE}
state_dir = "{folder / "state"}"
{instances}
[loop]
racks = ["rack-1"]
dew_point_c = 12
[[node]]
name = "{HOST}"
rack = "rack-1"
gpu_count = 8
agent_url = "{url}/agent/metrics"
[clocks]
min_mhz = 780
max_mhz = 1830
[haproxy]
address = "{rig.proxy.address}"
[cooling]
watchdog = "none"
[[point]]
name = "supply"
role = "supply_c"
redfish = "{rig.cdu.url}"
property = "{SUPPLY}/SetPoint"
min = 18
max = 40
max_change_per_minute = 9
[[point]]
name = "flow"
role = "flow"
modbus = "{rig.modbus.address}"
unit = 1
register = {FLOW_REGISTER}
type = "uint16"
min = 0
max = 100
max_change_per_minute = 100
"""


def run_controlled(folder, rig):
    environment = {
        **os.environ,
        "LD_LIBRARY_PATH": str(FAKES),
        "FAKE_NVML_FILE": str(rig.nvml.path),
        "GPUTRIAGE_LOCK_DIR": str(folder / "locks"),
    }
    with MetricsServer(rig.page) as server, (folder / "log").open("w") as log:
        (folder / "control.toml").write_text(control_toml(folder, rig, server.url))
        command = [PROGRAM, "control", "--config", folder / "control.toml", "--apply"]
        with subprocess.Popen(command, env=environment, stdout=log, stderr=log) as control:
            deadline_s = time.monotonic() + 600
            try:
                while not rig.done.wait(0.2) and control.poll() is None and time.monotonic() < deadline_s:
                    pass
            finally:
                control.terminate()
    if control.returncode != 0 or not rig.done.is_set():
        raise AssertionError(f"control ended with {control.returncode}:\n{(folder / 'log').read_text()}")
    return rig.cluster.finish()


def predict(folder):
    command = [PROGRAM, "simulate", folder / "trace.csv", "--config", folder / "site.toml", "--servers", "1"]
    command += ["--policy", "static,joint_unpaced", "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["policies"]


class ClosedLoopTests:
    """What holds on any site."""

    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        (folder / "site.toml").write_text(f'cooling = "{cls.cooling}"\n{SITE}')
        write_trace(folder / "trace.csv")
        cls.static, cls.joint = predict(folder)
        # HAProxy only holds the settings: it gets no request and checks no server. The rig routes by them.
        with (
            RedfishCdu(SUPPLY_C) as cdu,
            modbus_device() as modbus,
            haproxy(folder, dict.fromkeys(ENGINES, cdu.server_port)) as proxy,
        ):
            with Rig(folder, cdu, modbus, proxy) as rig:
                cls.alone = rig.run_alone()
            with Rig(folder, cdu, modbus, proxy) as rig:
                cls.before = rig.settings()
                cls.controlled = run_controlled(folder, rig)
                cls.course = rig.course
                cls.after = rig.settings()
                cls.locked_after_mhz = rig.nvml.locked_mhz

    def moments(self, from_s, until_s):
        moments = [moment for moment in self.course if during((from_s, until_s), moment.time_s)]
        self.assertTrue(moments)
        return moments

    def test_the_rig_alone_is_the_fleet_that_simulate_compares_with(self):
        self.assertEqual(self.static["setting"], "2 x 4 GPUs at 1830 MHz")
        self.assertAlmostEqual(self.alone["facility_kwh"] / self.static["facility_kwh"], 1, delta=0.01)

    def test_the_saving_is_within_3_points_of_the_prediction(self):
        saving_pct = 100 * (1 - self.controlled["facility_kwh"] / self.alone["facility_kwh"])
        figures = {"saving_pct": saving_pct, "predicted_pct": self.joint["saving_pct"], **self.controlled}
        print(self.cooling, json.dumps(figures), file=sys.stderr)
        self.assertGreater(self.joint["saving_pct"], 10)
        self.assertAlmostEqual(saving_pct, self.joint["saving_pct"], delta=3)

    def test_every_request_is_served_inside_the_targets(self):
        self.assertEqual(self.controlled["completed"], self.static["completed"])
        self.assertLessEqual(self.controlled["ttft_p99_s"], 2)
        self.assertLessEqual(self.controlled["tpot_p99_s"], 0.1)

    def test_a_full_engine_is_limited_in_haproxy(self):
        self.assertTrue(any(moment.maxconns[0] == 0 < moment.maxconns[1] for moment in self.moments(*FULL_S)))
        self.assertEqual(self.course[-1].maxconns, (0, 0))

    def test_a_warm_instance_loses_weight_in_haproxy(self):
        own_weight = self.before.weights[0]
        self.assertLessEqual(min(moment.weights[0] for moment in self.moments(*WARM_S)), own_weight / 2)
        self.assertIn(own_weight, {moment.weights[0] for moment in self.moments(WARM_S[1] + 1, DURATION_S)})

    def test_the_spare_is_parked_once_the_traffic_ends_and_not_in_the_burst(self):
        self.assertEqual(self.course[-1].weights, (self.before.weights[0], 1))
        self.assertNotIn(1, {moment.weights[1] for moment in self.moments(BURST_S[0] + 10, BURST_S[1])})

    def test_a_restarting_engine_is_handed_back_and_taken_up_again(self):
        self.assertTrue(any(moment.clocks_mhz[1] == 0 < moment.clocks_mhz[0] for moment in self.moments(*RESTART_S)))
        self.assertTrue(any(0 < moment.clocks_mhz[1] < 1500 for moment in self.moments(RESTART_S[1] + 10, BURST_S[0])))

    def test_everything_is_restored_at_the_end(self):
        self.assertEqual(self.after._replace(time_s=0), self.before)
        self.assertEqual(self.locked_after_mhz, dict.fromkeys(range(8), 0))


class LiquidSiteTest(ClosedLoopTests, unittest.TestCase):
    cooling = "liquid"

    def test_the_supply_and_the_flow_are_set(self):
        self.assertGreater(len({moment.cooling[0] for moment in self.course}), 1)
        self.assertGreater(len({moment.cooling[1] for moment in self.course}), 1)


class AirSiteTest(ClosedLoopTests, unittest.TestCase):
    cooling = "air"
