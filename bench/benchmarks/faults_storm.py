"""`faults` joining 10 million Xid lines with a million jobs, beside ripgrep counting the lines."""

import json
from collections.abc import Iterator

from bench.data import syslog
from bench.harness import Context, Result, require_agreement

MILLION_LINES = 10
MILLION_JOBS = 1
MOST_S = 15


def run(context: Context) -> Iterator[Result]:
    log = context.generated("storm.log", MILLION_LINES * syslog.STORM_LINE_BYTES, syslog.write_storm)
    jobs = context.generated("sacct.psv", MILLION_JOBS * syslog.JOB_ROW_BYTES, syslog.write_jobs)
    ours, peer = context.measure(context.gputriage("faults", log, jobs, "--json"), ["rg", "-cF", "NVRM: Xid", str(log)])
    answer = json.loads(ours.output)
    job_count = jobs.read_bytes().count(b"\n") - 1
    require_agreement("the message count", answer["xid_messages"], int(peer.output))
    require_agreement("the job count", answer["jobs"]["count"], job_count)

    what = f"gputriage on {int(peer.output):,} lines and {job_count:,} jobs"
    yield Result(what, str(ours), f"under {MOST_S} s", ours.median_s < MOST_S)
    yield Result("rg -cF on the lines", str(peer))
