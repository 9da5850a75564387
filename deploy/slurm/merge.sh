#!/usr/bin/env bash
#SBATCH --job-name=gputriage-merge
#SBATCH --cpus-per-task=2
# The job that submit.sh runs after the array: merge.sh SHARDS ARCHIVE RESULTS [INPUT FLAGS...]
set -euo pipefail

# Each shard is named, so that an array which wrote none is an error too.
shards=()
for ((number = 1; number <= $1; number++)); do shards+=("$3/shards/$number.shard"); done

# The archive is given again for its kernel logs, job records and traces. Its telemetry is not digested twice.
"${GPUTRIAGE:-gputriage}" diagnose "${shards[@]}" "$2" "${@:4}" --threads "${SLURM_CPUS_PER_TASK:-1}" \
  --html "$3/report.html" --json >"$3/result.json.partial"
mv -- "$3/result.json.partial" "$3/result.json"
