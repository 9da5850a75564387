"""`simulate` on an hour of traffic: one policy on four servers, then the whole comparison at four times the load.

The trace is Azure's conversation hour where the reference data is present, and otherwise the synthetic example.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from bench.harness import Context, Result, require_agreement

ROOT = Path(__file__).parents[2]
CASES = (
    ("one policy", ("--policy", "static", "--servers", "4"), 0.3),
    ("all policies", ("--scale", "4"), 30),
)


def run(context: Context) -> Iterator[Result]:
    reference = Path(os.environ.get("GPUTRIAGE_REFERENCE_DIR", ROOT.parent / "shared"))
    trace = reference / "control/data/traces/AzureLLMInferenceTrace_conv.csv"
    if not trace.exists():
        trace = ROOT / "examples/synthetic-requests.csv"
    yield Result("input", trace.name)
    for name, flags, most_s in CASES:
        (ours,) = context.measure(context.gputriage("simulate", trace, *flags, "--json"))
        answer = json.loads(ours.output)
        require_agreement("finished requests", answer["policies"][0]["completed"], answer["requests"])
        figure = f"median {ours.median_s:.2f} s, {ours.peak_mb:.0f} MB"
        yield Result(name, figure, f"under {most_s:g} s", ours.median_s < most_s)
