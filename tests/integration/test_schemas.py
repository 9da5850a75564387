"""Every command's JSON, from rich input and from sparse, against its schema."""

import copy
import csv
import io
import json
import os
import re
import subprocess
import tempfile
import unittest
import urllib.error
import urllib.request
from pathlib import Path

from jsonschema import Draft202012Validator, FormatChecker, RefResolver

import schema_inputs as inputs
from harness import FAKES, PROGRAM, eventually
from strict_schema import FOLDER, members, parts, published, strict

NAMES = sorted(path.name.removesuffix(".schema.json") for path in FOLDER.glob("*.schema.json"))
FORMATS = FormatChecker(formats=())
FORMATS.checks("date-time")(lambda text: text is None or re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]{8,}Z", str(text)))

FILES = {
    "stepped.csv": inputs.stepped_load(),
    "runs.csv": inputs.run_table(),
    "operations.csv": inputs.operation_trace(),
    **{f"hung/rank{rank}.json": inputs.flight_dump(8 if rank == 2 else 9) for rank in range(3)},
    "sweep.csv": inputs.clock_sweep([600, 900, 1200, 1500]),
    "check.csv": inputs.clock_sweep([1050]),
    "lifetimes.csv": inputs.lifetimes(),
    "requests.csv": inputs.requests(),
    "site.toml": "[current]\ninstances = 2\ngpus_per_instance = 4\nmetered_kwh = 0.1\n",
    "switch.log": "2026-03-01T10:00:00Z node01 kernel: nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal\n",
    "silence.toml": '[[silence]]\nkind = "gpu_fault"\nreason = "known"\n',
    "killer.log": "2026-03-01T10:00:00Z n1 kernel: NVRM: Xid (PCI:0000:18:00): 79, GPU has fallen off the bus.\n"
                  "2026-03-01T11:00:00Z n1 kernel: Linux version 6.8.0\n",
    "killed.txt": "JobID|State|Start|End|NodeList|AllocTRES\n"
                  "7|FAILED|2026-03-01T09:00:00|2026-03-01T10:00:05|n1|gres/gpu=1\n",
    "killer.csv": "time,host,gpu,uuid,serial,name,pci.bus_id,temp_c,remapped_rows.failure\n"
                  "2026-03-01T09:00:00Z,n1,0,GPU-1a2b3c4d-0000-4000-8000-000000000001,1650001,H100,0000:18:00.0,50,0\n",
    # These have no dates, no identities, one reading or one row.
    "power.csv": "gpu,power_w\n0,100\n",
    "temperature.csv": "gpu,temp_c\n0,50\n1,60\n",
    "dmesg.txt": "[ 12.5] NVRM: Xid (PCI:0000:18:00): 999, pid=1, name=x, Unheard of\n",
    "timeless.txt": "NVRM: Xid (PCI:0000:18:00): 79, pid=1, name=x, GPU has fallen off the bus.\n"
                    "NVRM: GPU 0000:2a:00.0: GPU has fallen off the bus.\n",
    "jobs.txt": "JobID|State|Elapsed\n7|FAILED|00:10:00\n",
    "outage.csv": "host,start,end\nn1,2026-03-01T00:00:00Z,\n",
    "cells.csv": "cooling,mean_spread_c\nair,10\nair,10\nliquid,4\n",
    "times.csv": "clock_mhz,batch_tokens,time_ms\n" + "".join(f"900,{n},{10 + n / 10}\n" for n in range(1, 500, 40)),
}
COMPARE = "compare --runs runs.csv --by cooling --baseline air --pair workload --price-per-kwh 0.1 --co2-kg-per-kwh 0.3"
RICH = [
    "demo --out cluster",
    "diagnose cluster --price-per-gpu-hour 2 --price-per-kwh 0.1",
    "diagnose cluster --history history.db",
    "diagnose cluster --history history.db --silence silence.toml",
    "usage cluster --history history.db",
    "usage --history history.db --price-per-gpu-hour 2",
    "diagnose killer.log killed.txt killer.csv --gpu n1:0",
    "diagnose cluster --job 4103",
    "diagnose cluster --job 3075",
    "usage cluster --price-per-gpu-hour H100=2 --price-per-kwh 0.1",
    "summary cluster stepped.csv recorded burnt",
    "thermal cluster stepped.csv",
    "thermal --runs runs.csv --factors cooling,workload",
    COMPARE,
    "stragglers cluster/traces --fix rank=5",
    "stragglers operations.csv",
    "stragglers hung",
    "faults cluster switch.log --by rack --gpu-memory-gb 80",
    "faults lifetimes.csv --by batch",
    "spares cluster/slurm/events.txt --fleet-nodes 22",
    "calibrate sweep.csv --check check.csv",
    "simulate requests.csv --config site.toml --policy static,best_clock,autoscale,joint,current",
    "simulate requests.csv --policy static,autoscale --sensitivity",
]
SPARSE = [
    "diagnose power.csv",
    "diagnose dmesg.txt --host-pattern (dmesg) --gpu dmesg:0000:18:00",
    "diagnose timeless.txt jobs.txt --job 7",
    "usage power.csv",
    "usage cluster/slurm --by day",
    "summary power.csv temperature.csv",
    "thermal temperature.csv",
    "thermal --runs cells.csv --factors cooling",
    "compare power.csv temperature.csv",
    "stragglers hung/rank0.json",
    "faults dmesg.txt",
    "faults timeless.txt jobs.txt",
    "faults outage.csv",
    "faults lifetimes.csv",
    "spares --job-nodes 1 --node-mtbf 10m --repair-time 1m",
    "calibrate times.csv",
    "simulate requests.csv --policy autoscale --scenario heat_wave",
]


def problems(schema, result):
    errors = Draft202012Validator(schema, format_checker=FORMATS).iter_errors(result)
    return sorted({re.sub(r"\[\d+\]", "[]", error.json_path) + ": " + error.message[-200:] for error in errors})


def published_validator(name):
    return Draft202012Validator(published(name), resolver=RefResolver(FOLDER.as_uri() + "/", published(name)))


class SchemaTest(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        for name, text in FILES.items():
            (cls.folder / name).parent.mkdir(exist_ok=True)
            (cls.folder / name).write_text(text)
        cls.strict = {name: strict(name) for name in NAMES}
        cls.results = []  # (schema's name, what was run, result)
        cls.add("burn --duration 1s --out burnt", "gpus=2")
        cls.add("burn --duration 600ms --baseline burnt --out failed", "gpus=3 1.mig=1 2.xid@0.2=79")
        cls.gputriage("record --out recorded --interval 50ms --label a=b --flops 1e15 --samples 9 --tokens 9"
                      " -- sleep 0.3")
        cls.gputriage("record --out old --duration 100ms", "gpus=2 1.lost=1", FAKES / "old")
        for folder in ("burnt", "failed", "recorded", "old"):
            cls.results.append(("recording", folder, json.loads((cls.folder / folder / "run.json").read_text())))
        cls.results.append(("diagnose", "serve", cls.served_findings()))
        for line in RICH + SPARSE:
            cls.add(line)

    @staticmethod
    def fake_gpus(settings, libraries=FAKES):
        return {**os.environ, "LD_LIBRARY_PATH": str(libraries), "FAKE_NVML": settings}

    @classmethod
    def gputriage(cls, line, settings="", libraries=FAKES):
        done = subprocess.run([PROGRAM, *line.split()], cwd=cls.folder, env=cls.fake_gpus(settings, libraries),
                              capture_output=True, text=True)
        assert done.returncode in (0, 1, 4), f"{line}: {done.stderr}"
        return done.stdout

    @classmethod
    def add(cls, line, settings=""):
        name = "gpu" if "--gpu" in line.split() else line.split()[0]
        cls.results.append((name, line, json.loads(cls.gputriage(line + " --json", settings))))

    @classmethod
    def served_findings(cls):
        command = [PROGRAM, "serve", "--listen", "127.0.0.1:0", "--interval", "100ms", "--kernel-log", "switch.log"]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with subprocess.Popen(command, cwd=cls.folder, env=cls.fake_gpus("1.remap_failed=1"), stderr=subprocess.PIPE,
                              text=True) as server:
            address = server.stderr.readline().split()[-1]

            def findings():
                try:
                    return json.load(opener.open(address + "/findings"))
                except urllib.error.HTTPError:
                    return None

            try:
                return eventually(findings)
            finally:
                server.kill()

    def result_of(self, line):
        return copy.deepcopy(next(result for _, run, result in self.results if run == line))

    def test_every_result_has_exactly_the_declared_keys_and_types(self):
        for name, line, result in self.results:
            with self.subTest(line):
                self.assertEqual(problems(self.strict[name], result), [])

    def test_every_declared_key_is_in_some_result(self):
        declared = {part["$comment"] for name in NAMES if name != "common"
                    for key, part in parts(self.strict[name]) if key}
        seen = {part["$comment"] for name, _, result in self.results
                for _, _, part in members(self.strict[name], result)}
        self.assertEqual(declared - seen, set())

    def test_every_command_with_json_has_a_schema(self):
        commands = re.findall(r"^  ([a-z]+)  ", self.gputriage("--help"), re.MULTILINE)
        with_json = {command for command in commands if "--json" in self.gputriage(command + " --help")}
        self.assertEqual(with_json, set(NAMES) - {"common", "gpu", "ledger", "recording"})

    def test_the_published_schemas_are_valid_and_allow_additions(self):
        for name, (line, result) in {name: (line, result) for name, line, result in self.results}.items():
            with self.subTest(line):
                Draft202012Validator.check_schema(published(name))
                result = copy.deepcopy(result)
                for holder, _, _ in list(members(self.strict[name], result)):
                    holder["added_later"] = 1
                published_validator(name).validate(result)
                self.assertNotEqual(problems(self.strict[name], result), [])

    def test_the_published_schema_refuses_any_dropped_or_retyped_key(self):
        result, validator = self.result_of("faults outage.csv"), published_validator("faults")
        for holder, key, _ in list(members(self.strict["faults"], result)):
            value = holder.pop(key)
            self.assertFalse(validator.is_valid(result), key)
            holder[key] = 0 if isinstance(value, bool) else True
            self.assertFalse(validator.is_valid(result), key)
            holder[key] = value
        self.assertTrue(validator.is_valid(result))

    def test_keys_are_described_and_follow_the_rules_for_names(self):
        for name in NAMES:
            for _, schema in parts(self.strict[name]):
                for key, part in schema.get("properties", {}).items():
                    with self.subTest(name=name, key=key):
                        self.assertRegex(key, r"^[a-z][a-z0-9]*(_[a-z0-9]+)*$")
                        self.assertRegex(part["description"], r"\.$")
                        # Recordings that earlier releases stored have no serial numbers.
                        if "is there only" not in part["description"] and (name, key) != ("recording", "gpu_serial"):
                            self.assertIn(key, schema["required"])
                        if key.endswith("_ci95"):
                            self.assertIn(key.removesuffix("_ci95"), schema["properties"])
                        if key in ("gpus", "hosts", "nodes", "runs", "jobs", "incidents"):
                            self.assertIn(part["type"], ("array", "object"), "a count is named NOUN_count")

    def test_an_interval_runs_from_low_to_high(self):
        for name, line, result in self.results:
            for holder, key, _ in members(self.strict[name], result):
                if key.endswith("_ci95") and holder[key] and None not in holder[key]:
                    self.assertLessEqual(*holder[key], f"{line}: {key}")

    def test_the_csv_holds_the_json_rows_with_an_interval_in_two_columns(self):
        for line, key in ((COMPARE, "pairs"), ("thermal temperature.csv", "gpus"), ("faults dmesg.txt", "by_code"),
                          ("summary power.csv temperature.csv", "runs"), (SPARSE[-1], "policies")):
            row = next(csv.DictReader(io.StringIO(self.gputriage(line + " --csv"))))
            expected = self.result_of(line)[key][0]
            for interval in [key for key in expected if key.endswith("_ci95")]:
                expected[interval + "_low"], expected[interval + "_high"] = expected.pop(interval) or (None, None)
            scalars = {key: value for key, value in expected.items() if not isinstance(value, (list, dict))}
            cells = {key: cell if isinstance(scalars.get(key), str) else json.loads(cell or "null")
                     for key, cell in row.items()}
            self.assertEqual(cells, scalars, line)
