"""Processor time, memory and scrape rate of `serve` for 8 GPUs at 1 Hz, on the tests' fake driver."""

import http.client
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench.harness import BenchmarkError, Context, Result, require_agreement

GPUS = 8
WATCH_S = 15
SCRAPES = 2000
MOST_PCT, MOST_MB, LEAST_SCRAPES_PER_S = 1, 50, 200


def cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_mb(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def get(port: int, path: str) -> bytes:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    connection.request("GET", path)
    return connection.getresponse().read()


def measure(pid: int, port: int, watch_s: float) -> Iterator[Result]:
    before_s = cpu_s(pid)
    time.sleep(watch_s)
    share_pct = 100 * (cpu_s(pid) - before_s) / watch_s
    yield Result("share of one core", f"{share_pct:.2f}%", f"under {MOST_PCT}%", share_pct < MOST_PCT)
    started = time.monotonic()
    temperatures = sum(get(port, "/metrics").count(b"temperature_celsius{") for _ in range(SCRAPES))
    rate = SCRAPES / (time.monotonic() - started)
    require_agreement("the number of temperatures", temperatures, GPUS * SCRAPES)
    yield Result("scrapes a second", f"{rate:.0f}", f"{LEAST_SCRAPES_PER_S}", rate >= LEAST_SCRAPES_PER_S)
    get(port, "/")
    memory_mb = peak_mb(pid)
    yield Result("peak memory", f"{memory_mb:.0f} MB", f"under {MOST_MB} MB", memory_mb < MOST_MB)


def run(context: Context) -> Iterator[Result]:
    build = context.program.parent
    if subprocess.run(["ninja", "-C", build, "fake_nvml"], capture_output=True).returncode != 0:
        raise BenchmarkError("the fake driver is built with the tests. Run ./dev test first")
    environment = {**os.environ, "LD_LIBRARY_PATH": str(build / "tests" / "fakes"), "FAKE_NVML": f"gpus={GPUS}"}
    with tempfile.NamedTemporaryFile() as log:
        command = [str(context.program), "serve", "--listen", "127.0.0.1:0", "--kernel-log", log.name]
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as agent:
            try:
                ports = re.findall(r":(\d+)$", agent.stderr.readline() if agent.stderr else "")
                if not ports:
                    raise BenchmarkError("serve did not start")
                yield from measure(agent.pid, int(ports[0]), WATCH_S * context.scale)
            finally:
                agent.terminate()
