"""`stragglers` on two PyTorch profiler traces, on one thread, beside Python's json.load of the same files.

Python gets the easier job: it loads one file at a time and counts its events. Ours includes the replays.
"""

import dataclasses
import json
import sys
from collections.abc import Iterator

from bench.data import profiler_trace
from bench.harness import MB, Context, Result, require_agreement

RANK_MB = 150
LEAST_MB_PER_S = 500
MOST_MEMORY_SHARE = 0.5  # of the files' size
PEER = "import json, sys; print(sum(len(json.load(open(path))['traceEvents']) for path in sys.argv[1:]))"


def run(context: Context) -> Iterator[Result]:
    traces = [
        context.generated("rank0.json", RANK_MB, profiler_trace.write_fast_rank),
        context.generated("rank1.json", RANK_MB, profiler_trace.write_slow_rank),
    ]
    ours, peer = context.measure(
        dataclasses.replace(context, threads=1).gputriage("stragglers", traces[0].parent, "--json"),
        [sys.executable, "-c", PEER, *map(str, traces)],
    )
    answer = json.loads(ours.output)
    require_agreement("the event count", sum(file["records"] for file in answer["inputs"]), int(peer.output))
    require_agreement("the slowest rank", max(answer["workers"], key=lambda w: float(w["slowdown"]))["rank"], 1)

    size_mb = sum(trace.stat().st_size for trace in traces) / MB
    speed = size_mb / ours.best_s
    most_mb = MOST_MEMORY_SHARE * size_mb
    yield Result(f"gputriage on {size_mb:.0f} MB", str(ours))
    yield Result("Python's json.load", str(peer))
    yield Result("speed on one thread", f"{speed:.0f} MB/s", f"{LEAST_MB_PER_S} MB/s or more", speed >= LEAST_MB_PER_S)
    yield Result("peak memory", f"{ours.peak_mb:.0f} MB", f"under {most_mb:.0f} MB", ours.peak_mb < most_mb)
