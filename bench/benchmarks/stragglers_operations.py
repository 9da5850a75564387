"""The whole `stragglers` command on a compressed operation trace, beside merely decompressing it.

The trace is AR of Lin et al. where the reference data is present, and otherwise a synthetic one of the same size.
"""

import gzip
import json
import os
from collections.abc import Iterator
from pathlib import Path

from bench.data import operations
from bench.harness import Context, Result, require_agreement

SIZE_MB = 6.5
MOST_RATIO = 2.5
PUBLISHED_SLOWDOWN = 1.973045


def run(context: Context) -> Iterator[Result]:
    reference = Path(os.environ.get("GPUTRIAGE_REFERENCE_DIR", Path(__file__).parents[3] / "shared"))
    trace = reference / "stragglers/data/whatif/trace-AR.csv.gz"
    published = trace.exists()
    if not published:
        plain = context.generated("operations.csv", SIZE_MB, operations.write_16_workers)
        trace = plain.with_name("operations.csv.gz")
        trace.write_bytes(gzip.compress(plain.read_bytes()))
    # -t decompresses as -dc does, without the cost of a pipe to this program.
    ours, peer = context.measure(context.gputriage("stragglers", trace, "--json"), ["gzip", "-t", str(trace)])
    answer = json.loads(ours.output)
    slowest = max(answer["workers"], key=lambda worker: float(worker["slowdown"]))
    require_agreement("the slowest rank", slowest["rank"], 0 if published else operations.SLOW_RANK)
    if published:
        require_agreement("slowdown", answer["slowdown"], PUBLISHED_SLOWDOWN, tolerance=1e-3)
    ratio = ours.median_s / peer.median_s
    yield Result("input", trace.name if published else "synthetic")
    yield Result("gputriage", f"median {1000 * ours.median_s:.0f} ms, {ours.peak_mb:.0f} MB")
    yield Result("gzip", f"median {1000 * peer.median_s:.0f} ms")
    yield Result("ratio of medians", f"{ratio:.2f} times", f"at most {MOST_RATIO}", ratio <= MOST_RATIO)
