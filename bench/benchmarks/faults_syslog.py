"""`faults` on a central syslog with sparse errors, beside ripgrep counting its Xid lines."""

import json
from collections.abc import Iterator

from bench.data import syslog
from bench.harness import MB, Context, Result, require_agreement

SIZE_MB = 500
MOST_RATIO = 1.5
MOST_MB = 200


def run(context: Context) -> Iterator[Result]:
    log = context.generated("syslog", SIZE_MB, syslog.write_sparse)
    ours, peer = context.measure(context.gputriage("faults", log, "--json"), ["rg", "-cF", "NVRM: Xid", str(log)])
    require_agreement("the message count", json.loads(ours.output)["xid_messages"], int(peer.output))

    ratio = ours.median_s / peer.median_s
    yield Result(f"gputriage on {log.stat().st_size / MB:.0f} MB", str(ours))
    yield Result("rg -cF", str(peer))
    yield Result("time over ripgrep's", f"{ratio:.2f}", f"{MOST_RATIO} or less", ratio <= MOST_RATIO)
    yield Result("peak memory", f"{ours.peak_mb:.0f} MB", f"under {MOST_MB} MB", ours.peak_mb < MOST_MB)
