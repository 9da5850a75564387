"""`diagnose` on a 2,048-node day of telemetry, syslog and 50,000 jobs, and on a tenth of that.

Beside it, DuckDB fits a regression for each GPU and ripgrep counts the Xid lines. Nothing reads the jobs for them.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from bench.data import fleet_day, fleet_records
from bench.harness import MB, BenchmarkError, Context, Measurement, Result, memory_limit, side_by_side
from bench.peers import duckdb, queries, ripgrep

NODES = 2048
MOST_RATIO = 1
MOST_MB = 300
MOST_MB_AT_TEN_TIMES = 1500
USUAL_MB = 300
MOST_GROWTH = 11


def inputs(context: Context, nodes: float) -> tuple[Path, Path, Path]:
    return (
        context.generated("fleet.csv", nodes * fleet_day.NODE_BYTES / MB, fleet_day.write_fleet),
        context.generated("syslog", nodes * fleet_records.SYSLOG_NODE_BYTES / MB, fleet_records.write_syslog),
        context.generated("sacct.txt", nodes * fleet_records.JOBS_NODE_BYTES / MB, fleet_records.write_jobs),
    )


def require_planted(measurement: Measurement) -> None:
    # The jobs are laid over the load at random, so some of them do lie idle.
    findings = [finding for finding in json.loads(measurement.output)["findings"] if finding["cause"] != "workload"]
    hosts = {finding["host"] for finding in findings if finding["severity"] != "info"}
    if hosts != {fleet_day.HOT_HOST, fleet_records.FAILED_HOST}:
        raise BenchmarkError(f"only the planted hosts should be named, not {[item['id'] for item in findings[:5]]}")


def run(context: Context) -> Iterator[Result]:
    peer_title = duckdb.title()
    context.require_memory(USUAL_MB)
    telemetry, syslog, jobs = inputs(context, NODES)
    search, regression, whole, tenth = context.measure(
        ripgrep.count_xid_lines(syslog),
        duckdb.command(queries.STEEPEST_GPU, telemetry, context.threads),
        context.gputriage("diagnose", telemetry, syslog, jobs, "--json"),
        context.gputriage("diagnose", *inputs(context, NODES / 10), "--json"),
    )
    require_planted(whole)
    require_planted(tenth)
    yield from side_by_side(whole, {peer_title: regression, ripgrep.TITLE: search})
    ratio = whole.wall_s / (regression.wall_s + search.wall_s)
    yield Result("time over the peers'", f"{ratio:.2f}", f"at most {MOST_RATIO}", ratio <= MOST_RATIO)
    yield memory_limit(whole.peak_mb, max(MOST_MB, MOST_MB_AT_TEN_TIMES * context.scale / 10))
    yield Result("gputriage on a tenth", str(tenth))
    for what, growth in (("time", whole.wall_s / tenth.wall_s), ("peak", whole.peak_mb / tenth.peak_mb)):
        yield Result(f"{what} over a tenth's", f"{growth:.1f}", f"at most {MOST_GROWTH}", growth <= MOST_GROWTH)
