"""`stragglers` on a synthetic trace of ten million operations on 4,096 workers, one of them slow."""

import json
from collections.abc import Iterator

from bench.data import operations
from bench.harness import Context, Result, require_agreement

SIZE_MB = 580
MOST_S = 30
MOST_MB = 2000


def run(context: Context) -> Iterator[Result]:
    trace = context.generated("operations.csv", SIZE_MB, operations.write_4096_workers)
    (ours,) = context.measure(context.gputriage("stragglers", trace, "--json"))
    answer = json.loads(ours.output)
    slowest = max(answer["workers"], key=lambda worker: float(worker["slowdown"]))
    require_agreement("the number of workers", len(answer["workers"]), 4096)
    require_agreement("the slowest rank", slowest["rank"], operations.SLOW_RANK)
    yield Result("input", f"{answer['inputs'][0]['records']:,} operations")
    yield Result("time", f"median {ours.median_s:.1f} s", f"under {MOST_S} s", ours.median_s < MOST_S)
    yield Result("peak", f"{ours.peak_mb:.0f} MB", f"under {MOST_MB} MB", ours.peak_mb < MOST_MB)
