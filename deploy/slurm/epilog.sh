#!/bin/bash
# Slurm's Epilog: notes the job's end, and ends the recording that prolog.sh began.
# An epilog that fails drains the node, so this never does.
trap 'exit 0' EXIT

settings=${GPUTRIAGE_SETTINGS:-/etc/default/gputriage-slurm}
# shellcheck source=/dev/null
[[ -r $settings ]] && source "$settings"
export PATH=${GPUTRIAGE_PATH:-/usr/local/bin:/usr/bin:/bin} # Slurm gives none
[[ ${SLURM_JOB_ID:-} =~ ^[0-9]+$ ]] || exit

GPUTRIAGE_JOBS_DIR=${GPUTRIAGE_JOBS_DIR:-} timeout --kill-after 1 6 "$(dirname "$(readlink -f "$0")")/job-line.sh" end
[[ ${GPUTRIAGE_RECORD:-yes} == no ]] && exit

timeout --kill-after 1 5 systemctl stop "gputriage-job-$SLURM_JOB_ID.service"
