#!/usr/bin/env bash
# Diagnoses an archive of logs with a Slurm job array and a job that merges its shards. See docs/shards.md.
# Choose the partition, account and limits with Slurm's own SBATCH_PARTITION, SBATCH_ACCOUNT and SBATCH_TIMELIMIT.
set -euo pipefail

if (($# < 3)) || [[ ! $1 =~ ^[1-9][0-9]*$ ]]; then
  echo "Usage: $0 SHARDS ARCHIVE NEW_FOLDER [INPUT FLAGS...]" >&2
  exit 2
fi
count=$1
archive=$(realpath -e -- "$2")
results=$(realpath -m -- "$3")
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
shift 3

if [[ $results/ == "$archive"/* ]]; then
  echo "$0: the results must lie outside the archive." >&2
  exit 2
fi
# A folder that exists may hold an earlier run's shards or report.
mkdir -- "$results" "$results/shards"

array=$(sbatch --parsable --array="1-$count" --output="$results/shard-%a.log" \
  "$here/shard.sh" "$count" "$archive" "$results" "$@")
# After any outcome, so that the merge names a missing shard instead of waiting for ever.
sbatch --parsable --dependency="afterany:${array%%;*}" --output="$results/merge.log" \
  "$here/merge.sh" "$count" "$archive" "$results" "$@"
