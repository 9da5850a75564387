"""How `diagnose` grows with ten times the days, and with ten times the hosts when every GPU has a fault."""

import json
from collections.abc import Iterator
from pathlib import Path

from bench.data import fleet_day
from bench.harness import Context, Measurement, Result, require_agreement, side_by_side
from bench.peers import duckdb, queries

SCALES = [1]
LONG_LOG_NODES = 64
DAYS = 30
FAULTY_HOSTS = 16_000
GPUS = 8
MOST_GROWTH = 11
HEADER = b"timestamp,host,gpu,power_w,temp_c,sm_clock_mhz,util_pct\n"


def write_days(folder: Path, days: int) -> None:
    first_day = [row.split(b",", 1) for row in fleet_day.node_rows(1, hot=False).splitlines(keepends=True)]
    rows = b"".join(b"%d,%s" % (int(time) + 86400 * day, rest) for day in range(days) for time, rest in first_day)
    for node in range(LONG_LOG_NODES):
        (folder / f"gpu{node:04}.csv").write_bytes(HEADER + rows.replace(b"@@@@@@@", b"gpu%04d" % node))


def write_faults(folder: Path, hosts: int) -> None:
    rows = b"".join(fleet_day.node_rows(1, hot=False).splitlines(keepends=True)[: 10 * GPUS])
    (folder / "fleet.csv").write_bytes(HEADER + b"".join(rows.replace(b"@@@@@@@", b"n%d" % n) for n in range(hosts)))
    (folder / "syslog").write_text(
        "".join(
            f"2026-03-01T00:05:00Z n{host} kernel: NVRM: Xid (PCI:0000:{0x19 + 16 * gpu:02x}:00): 48, ECC error\n"
            for host in range(hosts)
            for gpu in range(GPUS)
        )
    )


def compare(context: Context, what: str, tenth: Path, whole: Path) -> tuple[Measurement, list[Result]]:
    small, large, peer = context.measure(
        context.gputriage("diagnose", tenth, "--json"),
        context.gputriage("diagnose", whole, "--json"),
        duckdb.command(queries.STEEPEST_GPU, whole / "*.csv", context.threads),
    )
    growth = large.wall_s / small.wall_s
    return large, [
        Result("input", what),
        *side_by_side(large, {duckdb.title(): peer}),
        Result("gputriage on a tenth", str(small)),
        Result("time over a tenth's", f"{growth:.1f}", f"at most {MOST_GROWTH}", growth <= MOST_GROWTH),
    ]


def run(context: Context) -> Iterator[Result]:
    days = [context.generated_folder(f"days-{count}", count, write_days) for count in (DAYS // 10, DAYS)]
    yield from compare(context, f"{LONG_LOG_NODES} nodes for {DAYS} days", days[0], days[1])[1]
    fleets = [context.generated_folder(f"faults-{n}", n, write_faults) for n in (FAULTY_HOSTS // 10, FAULTY_HOSTS)]
    large, results = compare(context, f"a fault on every GPU of {FAULTY_HOSTS:,} hosts", fleets[0], fleets[1])
    faults = sum(finding["kind"] == "gpu_fault" for finding in json.loads(large.output)["findings"])
    if context.scale == 1 and faults != FAULTY_HOSTS:  # a host's faults may be told as one
        require_agreement("the count of faults", faults, FAULTY_HOSTS * GPUS)
    yield from results
