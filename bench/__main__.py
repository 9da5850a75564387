"""Measures speed and memory against targets. Exits with 1 if one is missed, and 2 if a benchmark fails."""

import argparse
import importlib
import os
import pkgutil
import sys
from pathlib import Path

from bench import benchmarks
from bench.harness import BenchmarkError, Context, Result

STATUS = {True: "met", False: "MISSED", None: ""}


def parse_options(known: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)} (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of the inputs")
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each command")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for both sides")
    options = parser.parse_args()
    if unknown := sorted(set(options.names) - set(known)):
        parser.error(f"there is no benchmark named {unknown[0]!r}. Choose from: {', '.join(known)}")
    if min(options.scale, options.runs, options.threads) <= 0:
        parser.error("--scale, --runs and --threads must be above zero")
    return options


def print_table(results: list[Result]) -> None:
    rows = [("", "measured", "target", ""), *((r.what, r.measured, r.target, STATUS[r.met]) for r in results)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        print("  " + "   ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip())


def main() -> int:
    known = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    options = parse_options(known)
    context = Context(
        program=Path(__file__).resolve().parent.parent / "build" / "gputriage",
        cache=Path(os.environ["GPUTRIAGE_CACHE_DIR"]) / "bench",
        threads=options.threads,
        runs=options.runs,
        scale=options.scale,
    )
    print(f"threads: {context.threads}, timed runs: {context.runs}, scale: {context.scale:g}")
    outcomes: list[bool | None] = []
    failed = 0
    for name in options.names or known:
        module = importlib.import_module(f"{benchmarks.__name__}.{name}")
        print(f"\n{name}: {str(module.__doc__).splitlines()[0]}", flush=True)
        try:
            results = list(module.run(context))
        except BenchmarkError as error:
            print(f"  FAILED: {error}")
            failed += 1
            continue
        print_table(results)
        outcomes += [result.met for result in results]
    met, missed = outcomes.count(True), outcomes.count(False)
    print(f"\n{met + missed} targets: {met} met, {missed} missed; {failed} benchmarks failed")
    return 2 if failed else 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
