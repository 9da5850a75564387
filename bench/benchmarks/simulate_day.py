"""`simulate` for a day of synthetic traffic on 1,024 GPUs, under one policy."""

import json
import math
from collections.abc import Iterator
from typing import BinaryIO

from bench.harness import Context, Result, require_agreement

DAY_S = 86_400
MEAN_REQUESTS_PER_S = 400
MOST_S = 120


def write_rates(out: BinaryIO, _size_bytes: int) -> None:
    out.write(b"time_s,requests_per_s\n")
    for time_s in range(0, DAY_S, 600):
        rate = MEAN_REQUESTS_PER_S * (1 + 0.5 * math.sin(2 * math.pi * time_s / DAY_S))
        out.write(f"{time_s},{rate:.1f}\n".encode())


def run(context: Context) -> Iterator[Result]:
    rates = context.generated("day-rates.csv", 1, write_rates)
    (ours,) = context.measure(context.gputriage("simulate", rates, "--policy", "static", "--servers", "128", "--json"))
    answer = json.loads(ours.output)
    require_agreement("requests", answer["requests"], MEAN_REQUESTS_PER_S * DAY_S, tolerance=0.02)
    yield Result("input", f"{answer['requests']:,} requests on {answer['policies'][0]['peak_gpus']:,} GPUs")
    figure = f"median {ours.median_s:.0f} s, {ours.peak_mb:.0f} MB"
    yield Result("time", figure, f"under {MOST_S} s", ours.median_s < MOST_S)
