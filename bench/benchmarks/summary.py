"""`summary` of a large nvidia-smi CSV, beside DuckDB's group-by of the same file.

DuckDB gets the easier job. It is told the columns, leaves the time as text, and computes no percentile, energy, spread
or throttled time. Of the ways to drop the units, `replace` ties with slicing and beats `split_part` and `rtrim`.
"""

import json
import statistics
from collections.abc import Iterator

from bench import duckdb
from bench.data import nvidia_smi
from bench.harness import MB, Context, Result, require_agreement

SIZE_MB = 500
LEAST_SPEED_UP = 3

QUERY = """
SELECT gpu, count(*) AS samples, min(time) AS first, max(time) AS last,
       avg(temp) AS mean_temp, max(temp) AS max_temp, avg(power_w) AS mean_power, max(power_w) AS max_power,
       avg(util_pct) AS mean_util, avg(memory_mib) AS mean_memory, avg(clock_mhz) AS mean_clock
FROM (
  SELECT time, gpu, temp,
         replace(power, ' W', '')::DOUBLE AS power_w,
         replace(util, ' %', '')::INTEGER AS util_pct,
         replace(memory, ' MiB', '')::INTEGER AS memory_mib,
         replace(clock, ' MHz', '')::INTEGER AS clock_mhz
  FROM read_csv(FILE, auto_detect = false, header = true, delim = ',', quote = '', escape = '', columns = {
    'time': 'VARCHAR', 'gpu': 'INTEGER', 'name': 'VARCHAR', 'temp': 'INTEGER', 'power': 'VARCHAR', 'util': 'VARCHAR',
    'memory_util': 'VARCHAR', 'memory': 'VARCHAR', 'clock': 'VARCHAR', 'reasons': 'VARCHAR'}))
GROUP BY gpu
"""


def check_answers(our_output: str, peer_output: str) -> None:
    ours, gpus = json.loads(our_output), json.loads(peer_output)
    whole = ours["runs"][0]
    require_agreement("the row count", ours["inputs"][0]["records"], sum(gpu["samples"] for gpu in gpus))
    require_agreement("gpu_count", whole["gpu_count"], len(gpus))
    require_agreement("max_gpu_temp_c", whole["max_gpu_temp_c"], max(gpu["max_temp"] for gpu in gpus))
    # The samples are evenly spaced, so weighting by time changes next to nothing.
    means = {"mean_gpu_temp_c": "mean_temp", "mean_gpu_power_w": "mean_power", "mean_gpu_util_pct": "mean_util"}
    for key, column in means.items():
        require_agreement(key, whole[key], statistics.mean(gpu[column] for gpu in gpus), tolerance=1e-3)


def run(context: Context) -> Iterator[Result]:
    peer_title = duckdb.title()
    log = context.generated("node01.csv", SIZE_MB, nvidia_smi.write)
    ours, peer = context.measure(
        context.gputriage("summary", log, "--json"),
        duckdb.command(QUERY.replace("FILE", duckdb.literal(log)), context.threads),
    )
    check_answers(ours.output, peer.output)
    speed_up = peer.median_s / ours.median_s
    yield Result("input", f"{log.stat().st_size / MB:.0f} MB")
    yield Result("gputriage", str(ours))
    yield Result(peer_title, str(peer))
    yield Result("ratio of medians", f"{speed_up:.2f} times", f"at least {LEAST_SPEED_UP}", speed_up >= LEAST_SPEED_UP)
