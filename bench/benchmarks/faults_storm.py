"""`faults` joining 10 million Xid lines with a million jobs, beside ripgrep counting the lines."""

import json
from collections.abc import Iterator

from bench.data import syslog
from bench.harness import Context, Result, require_agreement, side_by_side
from bench.peers import ripgrep

MILLION_LINES = 10
MILLION_JOBS = 1
MOST_S = 15
MOST_MB = 400
USUAL_MB = 600


def run(context: Context) -> Iterator[Result]:
    context.require_memory(USUAL_MB)
    log = context.generated("storm.log", MILLION_LINES * syslog.STORM_LINE_BYTES, syslog.write_storm)
    jobs = context.generated("sacct.psv", MILLION_JOBS * syslog.JOB_ROW_BYTES, syslog.write_jobs)
    # The peer goes first: our memory may push the log out of the page cache.
    peer, ours = context.measure(ripgrep.count_xid_lines(log), context.gputriage("faults", log, jobs, "--json"))
    answer = json.loads(ours.output)
    with jobs.open("rb") as rows:
        job_count = sum(1 for _ in rows) - 1
    require_agreement("the message count", answer["xid_messages"], int(peer.output))
    require_agreement("the job count", answer["jobs"]["count"], job_count)

    yield Result("input", f"{int(peer.output):,} lines and {job_count:,} jobs")
    yield from side_by_side(ours, {ripgrep.TITLE: peer})
    yield from context.limits(ours, MOST_S, MOST_MB)
