"""What DuckDB is asked. It is always told the columns, which spares it guessing them."""

# It leaves the time as text, and computes no percentile, energy, spread or throttled time. Of the ways to drop the
# units, `replace` ties with slicing and beats `split_part` and `rtrim`.
NVIDIA_SMI_SUMMARY = """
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

# The GPU that heats most for each watt, against its slot. It knows nothing of lag, throttling or chance.
STEEPEST_GPU = """
SELECT host, gpu, regr_slope(temp_c, power_w) AS c_per_w, sum(count(*)) OVER ()::BIGINT AS all_rows,
       c_per_w / avg(c_per_w) OVER (PARTITION BY gpu) AS over_slot
FROM read_csv(FILE, auto_detect = false, header = true, delim = ',', quote = '', escape = '', columns = {
  'timestamp': 'BIGINT', 'host': 'VARCHAR', 'gpu': 'INTEGER', 'power_w': 'DOUBLE', 'temp_c': 'DOUBLE',
  'sm_clock_mhz': 'INTEGER', 'util_pct': 'INTEGER'})
GROUP BY host, gpu ORDER BY over_slot DESC LIMIT 1
"""

# The worker that computes longest. It replays nothing, so it cannot say what that costs the job.
BUSIEST_WORKER = """
SELECT rank, sum(duration) FILTER (optype LIKE '%compute') AS compute_s, sum(count(*)) OVER ()::BIGINT AS all_rows
FROM read_csv(FILE, auto_detect = false, header = true, delim = ',', quote = '', escape = '', columns = {
  'dp_rank': 'INTEGER', 'stage': 'INTEGER', 'rank': 'INTEGER', 'step': 'INTEGER', 'optype': 'VARCHAR',
  'start_ts': 'DOUBLE', 'duration': 'DOUBLE', 'seq_id': 'INTEGER', 'mc': 'INTEGER', 'mb_id': 'INTEGER',
  'gmc': 'INTEGER'})
GROUP BY rank ORDER BY compute_s DESC LIMIT 1
"""

# Idle time and energy by GPU, from readings a minute apart. It leaves the time unread, so it would miss a gap.
USAGE = """
SELECT sum(idle_gpu_hours) AS idle_gpu_hours, sum(kwh) AS kwh
FROM (SELECT host, gpu, count(*) FILTER (util_pct < 5) / 60 AS idle_gpu_hours, sum(power_w) / 60000 AS kwh
      FROM (READINGS) GROUP BY host, gpu)
"""

NVIDIA_SMI_USAGE = USAGE.replace("READINGS", """
SELECT filename AS host, gpu, replace(power, ' W', '')::DOUBLE AS power_w, replace(util, ' %', '')::INTEGER AS util_pct
FROM read_csv(FILE, filename = true, auto_detect = false, header = true, delim = ',', quote = '', escape = '',
  columns = {
    'time': 'VARCHAR', 'gpu': 'INTEGER', 'name': 'VARCHAR', 'temp': 'INTEGER', 'power': 'VARCHAR', 'util': 'VARCHAR',
    'memory_util': 'VARCHAR', 'memory': 'VARCHAR', 'clock': 'VARCHAR', 'reasons': 'VARCHAR'})
""")

NARROW_USAGE = USAGE.replace("READINGS", """
SELECT * FROM read_csv(FILE, auto_detect = false, header = true, delim = ',', quote = '', escape = '', columns = {
  'timestamp': 'BIGINT', 'host': 'VARCHAR', 'gpu': 'INTEGER', 'power_w': 'INTEGER', 'temp_c': 'INTEGER',
  'util_pct': 'INTEGER'})
""")
