"""Processor time of `record` for 8 GPUs at 10 Hz, on the tests' fake driver, whose own time is included."""

import json
import resource
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.harness import BenchmarkError, Context, Result, require_agreement, run_once

GPUS = 8
RATE_HZ = 10
DURATION_S = 20
MOST_PCT = 1


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(context: Context) -> Iterator[Result]:
    build = context.program.parent
    if subprocess.run(["ninja", "-C", build, "fake_nvml"], capture_output=True).returncode != 0:
        raise BenchmarkError("the fake driver is built with the tests. Run ./dev test first")
    duration_s = DURATION_S * context.scale
    with tempfile.TemporaryDirectory() as folder:
        driver = ["env", f"LD_LIBRARY_PATH={build / 'tests' / 'fakes'}", f"FAKE_NVML=gpus={GPUS}"]
        options = ["--out", folder, "--interval", f"{1 / RATE_HZ}s", "--duration", f"{duration_s}s"]
        before_s = children_cpu_s()
        recording = run_once([*driver, str(context.program), "record", *options])
        share_pct = 100 * (children_cpu_s() - before_s) / duration_s
        rows = len(Path(folder, "samples.csv").read_text().splitlines()) - 1
        require_agreement("the number of rows", rows, GPUS * (RATE_HZ * duration_s + 2), tolerance=0.05)
        summary = json.loads(run_once(context.gputriage("summary", folder, "--json")).output)
        require_agreement("the number of GPUs", summary["runs"][0]["gpu_count"], GPUS)
    yield Result("share of one core", f"{share_pct:.2f}%", f"under {MOST_PCT}%", share_pct < MOST_PCT)
    yield Result("peak memory", f"{recording.peak_mb:.0f} MB")
