#!/bin/bash
# Slurm's Prolog: notes which GPUs the job holds, and starts recording this node's.
# A prolog that fails drains the node, so this never does.
trap 'exit 0' EXIT

settings=${GPUTRIAGE_SETTINGS:-/etc/default/gputriage-slurm}
# shellcheck source=/dev/null
[[ -r $settings ]] && source "$settings"
export PATH=${GPUTRIAGE_PATH:-/usr/local/bin:/usr/bin:/bin} # Slurm gives none
[[ ${SLURM_JOB_ID:-} =~ ^[0-9]+$ ]] || exit

GPUTRIAGE_JOBS_DIR=${GPUTRIAGE_JOBS_DIR:-} timeout --kill-after 1 6 "$(dirname "$(readlink -f "$0")")/job-line.sh" start
[[ ${GPUTRIAGE_RECORD:-yes} == no ]] && exit

# A requeued job keeps its id, so the time tells its runs apart.
out=${GPUTRIAGE_JOBS_DIR:-/var/lib/gputriage-jobs}/$SLURM_JOB_ID/${SLURMD_NODENAME:-$HOSTNAME}-$(date -u +%Y%m%dT%H%M%SZ)
# Slurm kills what a prolog leaves running, so systemd holds the recorder. The duration ends one that no epilog stops.
timeout --kill-after 1 5 systemd-run --quiet --no-block --collect --unit "gputriage-job-$SLURM_JOB_ID" \
  --property TimeoutStopSec=10 -- \
  "${GPUTRIAGE:-/usr/bin/gputriage}" record --out "$out" --label "job=$SLURM_JOB_ID" \
  --interval "${GPUTRIAGE_INTERVAL:-10s}" --duration "${GPUTRIAGE_MAX_DURATION:-30d}" ||
  logger -t gputriage-prolog "job $SLURM_JOB_ID is not recorded"
