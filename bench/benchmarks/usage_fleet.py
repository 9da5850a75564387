"""`usage` on 16,384 GPUs for a day, beside DuckDB's group-by of the same files: nvidia-smi's, then narrow ones."""

import json
from collections.abc import Iterator
from pathlib import Path

from bench.data import fleet_files
from bench.harness import Context, Result, memory_limit, require_agreement, side_by_side
from bench.peers import duckdb, queries

NODES = 2048
MOST_MB = 300


def compare(context: Context, what: str, folder: Path, query: str, least_speed_up: float) -> Iterator[Result]:
    ours, peer = context.measure(
        context.gputriage("usage", folder, "--json"), duckdb.command(query, folder / "*.csv", context.threads)
    )
    ledger, (counted,) = json.loads(ours.output)["ledger"], json.loads(peer.output)
    # The peer also counts each GPU's last reading, which stands for no time.
    require_agreement("the idle hours", ledger["gpu_hours"]["idle"] + ledger["gpu_hours"]["unallocated"],
                      counted["idle_gpu_hours"], tolerance=0.005)
    require_agreement("the energy", ledger["kwh"]["total"], counted["kwh"], tolerance=0.005)
    speed_up = peer.wall_s / ours.wall_s
    yield Result("input", what)
    yield from side_by_side(ours, {duckdb.title(): peer})
    yield Result("speed-up", f"{speed_up:.2f}", f"at least {least_speed_up}", speed_up >= least_speed_up)
    yield memory_limit(ours.peak_mb, MOST_MB * max(1, context.scale))


def run(context: Context) -> Iterator[Result]:
    wide = context.generated_folder("nvidia-smi", NODES, fleet_files.write_nvidia_smi)
    yield from compare(context, "nvidia-smi's CSV, a file a node", wide, queries.NVIDIA_SMI_USAGE, 3)
    narrow = context.generated_folder("narrow", NODES // 2, fleet_files.write_narrow)
    yield from compare(context, "whole numbers and epoch times", narrow, queries.NARROW_USAGE, 1)
