"""`thermal` on 16,384 GPUs for a day at one sample a minute, beside a regression for each GPU in DuckDB."""

import json
from collections.abc import Iterator

from bench.data import fleet_day
from bench.harness import MB, BenchmarkError, Context, Result, require_agreement, side_by_side
from bench.peers import duckdb, queries

NODES = 2048
MOST_S = 15
MOST_MB = 1000


def run(context: Context) -> Iterator[Result]:
    peer_title = duckdb.title()
    context.require_memory(MOST_MB)
    log = context.generated("fleet.csv", NODES * fleet_day.NODE_BYTES / MB, fleet_day.write_fleet)
    peer, ours = context.measure(
        duckdb.command(queries.STEEPEST_GPU, log, context.threads), context.gputriage("thermal", log, "--json")
    )
    answer, (steepest,) = json.loads(ours.output), json.loads(peer.output)
    planted = f"slowdown/{fleet_day.HOT_HOST}/{fleet_day.HOT_GPU}"
    found = [finding["id"] for finding in answer["findings"]]
    if found != [planted]:
        raise BenchmarkError(f"the planted GPU should be the only finding, not {found[:5]}")
    if f"slowdown/{steepest['host']}/{steepest['gpu']}" != planted:
        raise BenchmarkError(f"the peer should find the planted GPU, not {steepest}")
    require_agreement("the row count", answer["inputs"][0]["records"], steepest["all_rows"])
    yield Result("input", f"{len(answer['gpus']):,} GPUs, {steepest['all_rows']:,} rows")
    yield from side_by_side(ours, {peer_title: peer})
    yield from context.limits(ours, MOST_S, MOST_MB)
