"""`diagnose` on one large job output and on many small ones, beside ripgrep searching for the same signatures."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from bench.data import job_output
from bench.harness import MB, BenchmarkError, Context, Result, memory_limit, require_agreement, side_by_side

SCALES = [1]
SIZE_MB = 1000
SMALL_FILES = 50_000
MOST_RATIO = 2
MOST_MB = 100
MOST_GROWTH = 12


def ripgrep(path: Path) -> list[str]:
    """It is given the patterns of the program's own table of errors, and has no steps to follow."""
    table = (Path(__file__).resolve().parents[2] / "src/model/output_signatures.cpp").read_text()
    rows = re.findall(r'^ +\{((?:"(?:[^"\\]|\\.)*"\s*)+),', table, re.MULTILINE)
    patterns = [json.loads(re.sub(r'"\s+"', "", row)) for row in rows]
    return ["rg", "--no-config", "--no-unicode", "-c", *(f"--regexp={pattern}" for pattern in patterns), str(path)]


def run(context: Context) -> Iterator[Result]:
    output = context.generated("slurm-77.out", SIZE_MB, job_output.write_large)
    ours, peer = context.measure(context.gputriage("diagnose", output, "--json"), ripgrep(output))
    require_agreement("ripgrep's count", int(peer.output), job_output.RANKS - 1)
    if f"Rank {job_output.SILENT_RANK} did not" not in ours.output:
        raise BenchmarkError("the silent rank was not named")
    ratio = ours.wall_s / peer.wall_s
    yield Result("input", f"{output.stat().st_size / MB:.0f} MB from {job_output.RANKS:,} ranks")
    yield from side_by_side(ours, {"rg -c": peer})
    yield Result("time over ripgrep's", f"{ratio:.2f}", f"at most {MOST_RATIO}", ratio <= MOST_RATIO)
    yield memory_limit(ours.peak_mb, MOST_MB)

    tenth = context.generated_folder("few-outputs", SMALL_FILES // 10, job_output.write_small)
    whole = context.generated_folder("many-outputs", SMALL_FILES, job_output.write_small)
    few, many, peer = context.measure(
        context.gputriage("diagnose", tenth, "--json"), context.gputriage("diagnose", whole, "--json"), ripgrep(whole)
    )
    require_agreement("the count of failures", len(json.loads(many.output)["findings"]), peer.output.count("\n"))
    growth = many.wall_s / few.wall_s
    yield Result("input", f"{round(SMALL_FILES * context.scale):,} small outputs")
    yield from side_by_side(many, {"rg -c": peer})
    yield Result("time over that of a tenth", f"{growth:.1f}", f"at most {MOST_GROWTH}", growth <= MOST_GROWTH)
