"""`diagnose` on a 2,048-node day of telemetry, syslog and 50,000 jobs, and on a tenth of that."""

import json
from collections.abc import Iterator

from bench.data import fleet_day, fleet_records
from bench.harness import MB, BenchmarkError, Context, Measurement, Result

NODES = 2048
MOST_S = 30
MOST_MB = 2000
MOST_GROWTH = 13  # tenfold, and the third by which runs differ


def command(context: Context, nodes: float) -> list[str]:
    return context.gputriage(
        "diagnose",
        context.generated("fleet.csv", nodes * fleet_day.NODE_BYTES / MB, fleet_day.write_fleet),
        context.generated("syslog", nodes * fleet_records.SYSLOG_NODE_BYTES / MB, fleet_records.write_syslog),
        context.generated("sacct.txt", nodes * fleet_records.JOBS_NODE_BYTES / MB, fleet_records.write_jobs),
        "--json",
    )


def require_planted(measurement: Measurement) -> None:
    findings = json.loads(measurement.output)["findings"]
    hosts = {finding["host"] for finding in findings if finding["severity"] != "info"}
    if hosts != {fleet_day.HOT_HOST, fleet_records.FAILED_HOST}:
        raise BenchmarkError(f"only the planted hosts should be named, not {[item['id'] for item in findings[:5]]}")


def run(context: Context) -> Iterator[Result]:
    whole, tenth = context.measure(command(context, NODES), command(context, NODES / 10))
    require_planted(whole)
    require_planted(tenth)
    most_s, most_mb = MOST_S * context.scale, MOST_MB * context.scale
    yield Result("time", f"median {whole.median_s:.1f} s", f"under {most_s:g} s", whole.median_s < most_s)
    yield Result("peak", f"{whole.peak_mb:.0f} MB", f"under {most_mb:g} MB", whole.peak_mb < most_mb)
    yield Result("a tenth", str(tenth))
    for what, growth in (("time", whole.median_s / tenth.median_s), ("peak", whole.peak_mb / tenth.peak_mb)):
        yield Result(f"{what} over a tenth's", f"{growth:.1f}", f"{MOST_GROWTH} or less", growth <= MOST_GROWTH)
