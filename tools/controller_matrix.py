"""Runs `simulate` over public traces, days, scales, seeds, sites and targets, and prints the manual's tables.

Usage: controller_matrix.py DATA [PART...], where DATA holds the public files that docs/controller.md lists, and PART is
`hours`, `edges`, `days`, `limits` or `grids`. Each load's own line goes to standard error.
"""

import csv
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROGRAM = Path(__file__).resolve().parent.parent / "build" / "gputriage"
DAY_S = 86_400
CONVERSATION = "traces/AzureLLMInferenceTrace_conv.csv"
CODE = "traces/AzureLLMInferenceTrace_code.csv"
SERVEGEN_MORNING = "traces/servegen_msmall_08h.csv"
SERVEGEN_EVENING = "more/traces/servegen_msmall_19h.csv"
DALLAS = "weather/USA_TX_Dallas-Fort.Worth.epw"
SAN_JOSE = "weather/USA_CA_San.Jose-Mineta.epw"
TIGHT = ("--ttft-p99", "1s", "--tpot-p99", "50ms")
LIQUID = ("--cooling", "liquid")
# Each series with a scale at which its peaks need a few instances, and the days that were seen while tuning.
SERIES = {
    "demand/servegen_m-large_rate.csv": (0.04, {2, 9}),
    "demand/servegen_m-mid_rate.csv": (0.005, {0, 3, 13}),
    "more/demand/servegen_m-small_rate.csv": (0.005, {1, 2, 13}),
}
SCALES_SEEN = {CONVERSATION: {1, 4}, CODE: {1, 2, 3, 4, 6, 8}, SERVEGEN_MORNING: {1, 2, 4, 6, 8}}

Policies = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Load:
    group: str
    arguments: tuple[str | Path, ...]


def simulate(policies: str, *arguments: str | Path) -> Policies:
    command = [str(PROGRAM), "simulate", *map(str, arguments), "--policy", policies, "--json"]
    answer = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return {policy["name"]: policy for policy in answer["policies"]}


def hours(data: Path) -> Iterator[Load]:
    for trace in (CONVERSATION, CODE, SERVEGEN_MORNING, SERVEGEN_EVENING):
        for seed, scale in enumerate((1, 2, 3, 4, 5, 6, 8), start=1):
            use = "seen while tuning" if scale in SCALES_SEEN.get(trace, ()) else "held out"
            for flags in ((), TIGHT):
                site = LIQUID if seed % 3 == 0 else ()
                yield Load(f"Traces, {use}", (data / trace, "--scale", str(scale), "--seed", str(seed), *flags, *site))


def edges(data: Path) -> Iterator[Load]:
    """Loads on which static has under a tenth of a target to spare, which are the hardest to control."""
    for trace in (CONVERSATION, SERVEGEN_MORNING, SERVEGEN_EVENING):
        for seed in range(1, 31):
            for flags, ttft_s, tpot_s in (((), 2, 0.1), (TIGHT, 1, 0.05)):
                scaled = (data / trace, "--scale", f"{0.35 + 0.2 * seed:.2f}", "--seed", str(seed))
                load = Load("Traces at the edge, held out", (*scaled, *flags))
                static = simulate("static", *load.arguments)["static"]
                if max(static["ttft_p99_s"] / ttft_s, static["tpot_p99_s"] / tpot_s) > 0.9:
                    yield load


def write_day(series: Path, day: int, folder: Path) -> Path:
    with series.open() as file:
        rows = [(float(time_s) - day * DAY_S, rate) for time_s, rate in list(csv.reader(file))[1:]]
    path = folder / f"{series.stem}-day{day}.csv"
    path.write_text("t_s,rps\n" + "".join(f"{time_s},{rate}\n" for time_s, rate in rows if 0 <= time_s <= DAY_S))
    return path


def days(data: Path, folder: Path) -> Iterator[Load]:
    for series, (scale, seen) in SERIES.items():
        for day in range(14):
            lengths = SERVEGEN_EVENING if day % 4 == 3 else CONVERSATION
            flags = (*(TIGHT if day % 4 == 2 else ()), *(LIQUID if day % 3 == 1 else ()))
            traffic = (write_day(data / series, day, folder), data / lengths, "--scale", str(scale))
            use = "seen while tuning" if day in seen else "held out"
            yield Load(f"Days, {use}", (*traffic, "--seed", str(day + 1), *flags))


def saving_row(group: str, policy: str, results: list[Policies]) -> str:
    savings = [result[policy]["saving_pct"] for result in results]
    leads = [result[policy]["saving_pct"] - result["best_fixed"]["saving_pct"] for result in results]
    misses = sum(not result[policy]["slo_met"] for result in results)
    return (
        f"| {group} | `{policy}` | {len(results)} | {statistics.median(savings):.1f}% | {min(savings):.1f}% | {misses} "
        f"| {sum(lead < -1 for lead in leads)} | {min(leads):+.1f} |"
    )


def print_savings(loads: Iterator[Load], policies: tuple[str, ...]) -> None:
    groups: dict[str, list[Policies]] = {}
    for load in loads:
        result = simulate(",".join(("static", *policies)), *load.arguments)
        figures = [f"{name} {r['saving_pct']:.1f}{'' if r['slo_met'] else ' MISSED'}" for name, r in result.items()]
        words = [word.name if isinstance(word, Path) else word for word in load.arguments]
        print(*words, "|", result["static"]["setting"], "|", ", ".join(figures), file=sys.stderr, flush=True)
        # Where no fleet meets the targets, there is no saving at equal service.
        if result["static"]["slo_met"]:
            groups.setdefault(load.group, []).append(result)
    print("| Loads | Policy | Count | Median saving | Worst | Misses | Over a point behind `best_fixed` | Worst lead |")
    print("|---|---|---|---|---|---|---|---|")
    for group, results in sorted(groups.items()):
        for policy in policies:
            print(saving_row(group, policy, results), flush=True)


def print_limits(data: Path, folder: Path) -> None:
    """Two hours of an afternoon in Dallas. A limit is 70% of what static draws without one."""
    traffic = folder / "steady.csv"
    traffic.write_text("t_s,rps\n0,24\n3600,24\n")  # the last row lasts as long as the one before
    site = folder / "site.toml"

    def run(policies: str, date: str, plant: str) -> Policies:
        weather = json.dumps(str(data / DALLAS))
        site.write_text(f'start = "{date}T14:00:00-06:00"\n[weather]\nfile = {weather}\n[plant]\n{plant}\n')
        return simulate(policies, traffic, data / CONVERSATION, "--config", site)

    july, march = "2022-07-20", "2022-03-20"
    free_kw = run("static", july, "")["static"]["facility_kwh"] / 2
    limit_kw = 0.7 * free_kw
    falling_kw = [limit_kw if 15 <= hour < 19 else 2 * free_kw for hour in range(24)]
    names = ("static", "uncoordinated", "joint")
    print("| Site | " + " | ".join(f"`{name}`" for name in names) + " |\n|---|---|---|---|")
    for title, date, plant in (
        ("A power limit in July", july, f"power_limit_kw = {limit_kw}"),
        ("The same limit in March", march, f"power_limit_kw = {limit_kw}"),
        ("The limit from 15:00 only, in July", july, f"power_limit_kw = {falling_kw}"),
        ("One of two chillers out, in July", july, "chiller_capacity = 0.575"),
        ("Chillers for half the design load, in July", july, "chiller_capacity = 0.5"),
    ):
        result = run(",".join(names), date, plant)
        shares = (f"{100 * result[name]['traffic_served_ratio']:.0f}%" for name in names)
        print(f"| {title} | {' | '.join(shares)} |", flush=True)


def print_grids(data: Path, folder: Path) -> None:
    """A July day. The tariff is synthetic: three times as dear from 16:00 to 21:00."""
    prices = folder / "prices.csv"
    tariff = [0.24 if 16 <= hour < 21 else 0.08 for hour in range(24)]
    rows = (f"2022-07-{day}T{hour:02}:00:00-06:00,{tariff[hour]}\n" for day in (20, 21) for hour in range(24))
    prices.write_text("timestamp,price_per_kwh\n" + "".join(rows))
    traffic = write_day(data / "demand/servegen_m-large_rate.csv", 4, folder)
    site = folder / "site.toml"
    print("| Site | Energy | Carbon | Cost |\n|---|---|---|---|")
    for title, weather, grid in (("Dallas, ERCOT", DALLAS, "ERCO"), ("San Jose, CAISO", SAN_JOSE, "CISO")):
        site.write_text(
            f'start = "2022-07-20T00:00:00-06:00"\n[weather]\nfile = {json.dumps(str(data / weather))}\n[grid]\n'
            f'co2_file = {json.dumps(str(data / f"carbon/{grid}_2022.csv"))}\nprice_file = "prices.csv"\n'
        )
        result = simulate("static,joint", traffic, data / CONVERSATION, "--scale", "0.04", "--config", site)
        savings = (1 - result["joint"][key] / result["static"][key] for key in ("facility_kwh", "co2_kg", "cost"))
        print(f"| {title} | {' | '.join(f'{100 * saving:.1f}%' for saving in savings)} |", flush=True)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    data = Path(sys.argv[1]).resolve()
    parts = sys.argv[2:] or ["hours", "edges", "days", "limits", "grids"]
    with tempfile.TemporaryDirectory() as folder:
        if "hours" in parts:
            print_savings(hours(data), ("best_fixed", "joint", "joint_unpaced"))
        if "edges" in parts:
            print_savings(edges(data), ("best_fixed", "joint", "joint_unpaced"))
        if "days" in parts:
            print_savings(days(data, Path(folder)), ("best_fixed", "joint", "joint_unpaced", "joint_power_off"))
        if "limits" in parts:
            print_limits(data, Path(folder))
        if "grids" in parts:
            print_grids(data, Path(folder))


if __name__ == "__main__":
    main()
