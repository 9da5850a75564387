"""`diagnose --prometheus` on a synthetic week of 1,024 GPUs, beside each server's own export of the same series."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from pathlib import Path
from urllib.parse import urlencode

from bench.harness import BenchmarkError, Context, Result, require_agreement, side_by_side

SCALES = [1]
HOSTS, GPUS_PER_HOST = 128, 8
STEP_S = 300  # with the exporter's 30 s, filling the servers would take many minutes
STEPS = 7 * 86400 // STEP_S
BLOCK_HOURS = 486  # promtool parses its input once for each block, so the week lies within one
START_S = 1012 * BLOCK_HOURS * 3600
END_S = START_S + STEPS * STEP_S
# The lowest value and how many there are.
METRICS = {"GPU_TEMP": (60, 7), "POWER_USAGE": (500, 96), "GPU_UTIL": (90, 9), "SM_CLOCK": (1950, 31)}
NAMES = [f"DCGM_FI_DEV_{metric}" for metric in METRICS]
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
CURL = ["curl", "--disable", "--noproxy", "*", "--fail", "--silent", "--show-error"]

Series = tuple[str, dict[str, str], list[int]]


def tool(name: str) -> str:
    unpacked = Path(os.environ["GPUTRIAGE_CACHE_DIR"], "metrics/usr/bin")
    if found := shutil.which(name, path=unpacked) or shutil.which(name):
        return found
    raise BenchmarkError(f"there is no {name}")


def fleet(gpus: int) -> list[Series]:
    return [
        (
            name,
            {"Hostname": f"node{gpu // GPUS_PER_HOST:04}", "gpu": str(gpu % GPUS_PER_HOST)},
            [lowest + (gpu + 5 * step) % count for step in range(STEPS)],
        )
        for name, (lowest, count) in zip(NAMES, METRICS.values())
        for gpu in range(gpus)
    ]


def fetch(url: str, body: bytes | None = None) -> bytes:
    with OPENER.open(url, body, timeout=120) as reply:
        return bytes(reply.read())


@contextmanager
def serving(command: list[str], listen_flag: str, ready_path: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with subprocess.Popen([*command, f"{listen_flag}={address}"], stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(300):
                with suppress(OSError):
                    fetch(f"http://{address}{ready_path}")
                    break
                time.sleep(0.1)
            else:
                raise BenchmarkError(f"{command[0]} did not start")
            yield f"http://{address}"
        finally:
            process.kill()


@contextmanager
def prometheus(folder: Path, series: list[Series]) -> Iterator[tuple[str, list[str]]]:
    """Its address, and the command that exports its raw samples."""
    heads = [f'{name}{{Hostname="{labels["Hostname"]}",gpu="{labels["gpu"]}"}} ' for name, labels, _ in series]
    with (folder / "week").open("w") as file:
        for step in range(STEPS):
            tail = f" {START_S + step * STEP_S}\n"
            file.write("".join(f"{head}{each[2][step]}{tail}" for head, each in zip(heads, series)))
        file.write("# EOF\n")
    backfill = ["tsdb", "create-blocks-from", f"--max-block-duration={BLOCK_HOURS}h", "openmetrics", "week", "blocks"]
    subprocess.run([tool("promtool"), *backfill], cwd=folder, check=True, capture_output=True)
    command = [tool("prometheus"), "--config.file=/dev/null", f"--storage.tsdb.path={folder}/blocks"]
    with serving(command, "--web.listen-address", "/-/ready") as url:
        queries = [urlencode({"query": f"{name}[7d]", "time": END_S - 1}) for name in NAMES]
        yield url, [*CURL, *(f"{url}/api/v1/query?{query}" for query in queries)]


@contextmanager
def victoria_metrics(folder: Path, series: list[Series]) -> Iterator[tuple[str, list[str]]]:
    times_ms = list(range(START_S * 1000, END_S * 1000, STEP_S * 1000))
    lines = (json.dumps({"metric": {"__name__": name, **labels}, "values": values, "timestamps": times_ms})
             for name, labels, values in series)
    command = [tool("victoria-metrics"), f"-storageDataPath={folder}/victoria", "-retentionPeriod=100y"]
    with serving(command, "-httpListenAddr", "/health") as url:
        fetch(f"{url}/api/v1/import", "\n".join(lines).encode())
        count = urlencode({"query": 'sum(count_over_time({gpu!=""}[8d]))', "time": END_S, "nocache": 1})
        for _ in range(60):  # the import is parsed in the background
            fetch(f"{url}/internal/force_flush")
            if f'"{len(series) * STEPS}"'.encode() in fetch(f"{url}/api/v1/query?{count}"):
                break
            time.sleep(1)
        yield url, [*CURL, f"{url}/api/v1/export?{urlencode([('match[]', name) for name in NAMES])}"]


def run(context: Context) -> Iterator[Result]:
    gpus = max(1, round(HOSTS * context.scale)) * GPUS_PER_HOST
    series = fleet(gpus)
    energy_kwh = sum(sum(values) for name, _, values in series if "POWER" in name) * STEP_S / 3.6e6
    since, until = (datetime.fromtimestamp(time_s, timezone.utc).isoformat() for time_s in (START_S, END_S))
    flags = ["--since", since, "--until", until, "--prometheus-step", f"{STEP_S}s", "--json"]
    yield Result("input", f"{gpus:,} GPUs, scraped every {STEP_S} s: {len(series) * STEPS:,} samples")
    for title, server in (("Prometheus", prometheus), ("VictoriaMetrics", victoria_metrics)):
        with tempfile.TemporaryDirectory() as folder, server(Path(folder), series) as (url, export):
            ours, peer = context.measure(context.gputriage("diagnose", "--prometheus", url, *flags), export)
        ledger = json.loads(ours.output)["ledger"]
        require_agreement("the GPU-hours", ledger["gpu_hours"]["total"], gpus * 168, 0.002)
        require_agreement("the energy", ledger["kwh"]["total"], energy_kwh, 0.002)
        require_agreement("the count of exported series", peer.output.count('"metric"'), len(series))
        yield from side_by_side(ours, {f"{title}'s export": peer})
