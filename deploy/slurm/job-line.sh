#!/bin/bash
# job-line.sh start|end: appends the line that says which of this node's GPUs a job holds. prolog.sh and epilog.sh run it.
# docs/job-records.md describes the line.
set -u
readonly NODE=${SLURMD_NODENAME:-${HOSTNAME%%.*}} FOLDER=${GPUTRIAGE_JOBS_DIR:-/var/lib/gputriage-jobs}

add() {
  local value=${2//%/%25}
  value=${value// /%20}
  [[ -z $value ]] || line+=" $1=${value//[[:cntrl:]]/?}"
}

# Slurm numbers GPUs as NVML does where it detects them, and else by their device files. The two orders can differ.
# With MIG it numbers slices, so then no card can be named.
list_uuids() {
  local conf=${SLURM_CONF:-/etc/slurm/slurm.conf} by_minor=1
  grep -qsiE '^[^#]*AutoDetect=(nvml|nvidia)' "${conf%/*}/gres.conf" && by_minor=0
  timeout --kill-after 1 4 nvidia-smi -q 2>/dev/null | awk -v wanted="$1" -v by_minor="$by_minor" '
    /^ +GPU UUID +:/ { uuid = $NF; if (!by_minor) uuids[cards++] = uuid }
    /^ +Minor Number +:/ && by_minor { uuids[$NF] = uuid }
    after_mig_mode && /Current +: Enabled/ { mig = 1 }
    { after_mig_mode = /^ +MIG Mode$/ }
    END {
      if (mig) { print "MIG"; exit }
      count = split(wanted, numbers, ",")
      for (i = 1; i <= count; i++) {
        if (!(numbers[i] in uuids)) exit
        list = list (i > 1 ? "," : "") uuids[numbers[i]]
      }
      print list
    }'
}

line="gputriage-job/1 $1"
add time "$(date -u +%Y-%m-%dT%H:%M:%SZ)"
add node "$NODE"
add job "$SLURM_JOB_ID"
add restarts "${SLURM_JOB_RESTART_COUNT:-}"
add cluster "${SLURM_CLUSTER_NAME:-}"
add user "${SLURM_JOB_USER:-}"
add account "${SLURM_JOB_ACCOUNT:-}"
add partition "${SLURM_JOB_PARTITION:-}"
add gpus "${SLURM_JOB_GPUS:-}"
[[ $1 == start && -n ${SLURM_JOB_GPUS:-} ]] && add uuids "$(list_uuids "$SLURM_JOB_GPUS")"
line+=" booted=$(awk '$1 == "btime" { print $2 }' /proc/stat)" # last, so that a line that was cut short shows

# One short write to a file of this node's own, so that lines never mix, even on a shared file system.
mkdir -p "$FOLDER" && printf '%s\n' "$line" >>"$FOLDER/$NODE-jobs.log"
