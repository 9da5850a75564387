"""`thermal` on 16,384 GPUs for a day at one sample a minute."""

import json
from collections.abc import Iterator

from bench.data import fleet_day
from bench.harness import MB, BenchmarkError, Context, Result

NODES = 2048
MOST_S = 15
MOST_MB = 1000


def run(context: Context) -> Iterator[Result]:
    log = context.generated("fleet.csv", NODES * fleet_day.NODE_BYTES / MB, fleet_day.write_fleet)
    (ours,) = context.measure(context.gputriage("thermal", log, "--json"))
    answer = json.loads(ours.output)
    found = [finding["id"] for finding in answer["findings"]]
    if found != [f"hot_gpu/{fleet_day.HOT_HOST}/{fleet_day.HOT_GPU}"]:
        raise BenchmarkError(f"the planted GPU should be the only finding, not {found[:5]}")
    most_s, most_mb = MOST_S * context.scale, MOST_MB * context.scale
    yield Result("input", f"{len(answer['gpus']):,} GPUs, {answer['inputs'][0]['records']:,} rows")
    yield Result("time", f"median {ours.median_s:.1f} s", f"under {most_s:g} s", ours.median_s < most_s)
    yield Result("peak", f"{ours.peak_mb:.0f} MB", f"under {most_mb:g} MB", ours.peak_mb < most_mb)
