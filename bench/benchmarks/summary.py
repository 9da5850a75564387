"""`summary` of a large nvidia-smi CSV, beside DuckDB's group-by of the same file."""

import json
import statistics
from collections.abc import Iterator

from bench.data import nvidia_smi
from bench.harness import MB, Context, Result, require_agreement, side_by_side
from bench.peers import duckdb, queries

SIZE_MB = 500
LEAST_SPEED_UP = 5


def check_answers(our_output: str, peer_output: str) -> None:
    ours, gpus = json.loads(our_output), json.loads(peer_output)
    whole = ours["runs"][0]
    require_agreement("the row count", ours["inputs"][0]["records"], sum(gpu["samples"] for gpu in gpus))
    require_agreement("gpu_count", whole["gpu_count"], len(gpus))
    require_agreement("max_gpu_temp_c", whole["max_gpu_temp_c"], max(gpu["max_temp"] for gpu in gpus))
    # The samples are evenly spaced, so weighting by time changes next to nothing.
    means = {"mean_gpu_temp_c": "mean_temp", "mean_gpu_power_w": "mean_power", "mean_gpu_util_pct": "mean_util"}
    for key, column in means.items():
        require_agreement(key, whole[key], statistics.mean(gpu[column] for gpu in gpus), tolerance=1e-3)


def run(context: Context) -> Iterator[Result]:
    peer_title = duckdb.title()
    log = context.generated("node01.csv", SIZE_MB, nvidia_smi.write)
    ours, peer = context.measure(
        context.gputriage("summary", log, "--json"), duckdb.command(queries.NVIDIA_SMI_SUMMARY, log, context.threads)
    )
    check_answers(ours.output, peer.output)
    speed_up = peer.wall_s / ours.wall_s
    yield Result("input", f"{log.stat().st_size / MB:.0f} MB")
    yield from side_by_side(ours, {peer_title: peer})
    yield Result("speed-up", f"{speed_up:.2f}", f"at least {LEAST_SPEED_UP}", speed_up >= LEAST_SPEED_UP)
