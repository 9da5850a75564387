#!/usr/bin/env bash
#SBATCH --job-name=gputriage-shard
#SBATCH --cpus-per-task=2
# One task of the array that submit.sh starts: shard.sh SHARDS ARCHIVE RESULTS [INPUT FLAGS...]
set -euo pipefail

exec "${GPUTRIAGE:-gputriage}" diagnose "$2" "${@:4}" --threads "${SLURM_CPUS_PER_TASK:-1}" \
  --shard "$SLURM_ARRAY_TASK_ID/$1" --out "$3/shards/$SLURM_ARRAY_TASK_ID.shard"
