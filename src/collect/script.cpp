#include "collect/script.h"

#include <fmt/core.h>

namespace gputriage::collect {
namespace {

// A tool in the driver may outlive SIGKILL. So it writes to files, holds none of our streams, and is never waited for.
constexpr std::string_view kRunner = R"sh(
export TZ=UTC LC_ALL=C PATH="$PATH:/usr/sbin:/sbin"
unset SLURM_TIME_FORMAT
umask 077
dir=$(mktemp -d) || exit
number=0
long=$((limit * 10))
stop() { [ -s "$dir/$number.status" ] || kill -9 "$(cat "$dir/$number.pid")"; } 2>/dev/null
trap 'stop; rm -rf "$dir"' EXIT
trap 'exit 1' HUP INT PIPE TERM
if sleep 0.1 2>/dev/null; then tick=0.1 ticks_per_s=10; else tick=1 ticks_per_s=1; fi

discard() { rm -f "$dir/out" "$dir/err"; }

# attempt SECONDS TOOL ARGUMENT...: adds to the part's output.
attempt() {
  waited=$1 tool=$2 outcome=missing status=
  shift
  command -v "$tool" >/dev/null || return
  number=$((number + 1))
  (
    "$@" >>"$dir/out" 2>>"$dir/err" &
    echo $! >"$dir/$number.pid"
    wait $!
    echo $? >"$dir/$number.status"
  ) </dev/null >/dev/null 2>&1 &
  ticks=$((waited * ticks_per_s))
  until [ -s "$dir/$number.status" ]; do
    if [ $((ticks -= 1)) -lt 0 ]; then
      # A full disk takes no status either, and says nothing against the tool.
      if [ -s "$dir/$number.pid" ] && echo room >"$dir/$number.room"; then outcome=hung; else outcome=failed; fi
      stop
      return 1
    fi
    sleep $tick
  done
  read -r status <"$dir/$number.status"
  outcome=failed
  [ "$status" = 0 ] && outcome=collected
}

optional() { [ $outcome != missing ] || outcome=absent; }

send() {
  printf '\n%s begin %s %s %s %s\n' "$mark" "$1" "$tool" $outcome "$waited"
  [ ! -f "$dir/out" ] || cat "$dir/out" || exit
  printf '\n%s errors\n' "$mark"
  [ ! -f "$dir/err" ] || cat "$dir/err"
  printf '\n%s end\n' "$mark"
  discard
}
)sh";

constexpr std::string_view kNodeParts = R"sh(
sample() {
  fields=timestamp,index,uuid,pci.bus_id,name,temperature.gpu,power.draw,enforced.power.limit,utilization.gpu
  fields=$fields,memory.used,clocks.sm
  newer=temperature.gpu.tlimit,clocks_event_reasons.active
  if attempt $limit nvidia-smi --query-gpu=$fields,$newer --format=csv; then
    fields=$fields,$newer
  elif [ $outcome = failed ]; then
    discard
    fields=$fields,clocks_throttle_reasons.active
    attempt $limit nvidia-smi --query-gpu=$fields --format=csv
  fi
  for round in 2 3 4 5; do
    [ $outcome = collected ] || break
    sleep 1
    attempt $limit nvidia-smi --query-gpu=$fields --format=csv,noheader
  done
  send sample.csv
}

nvlink() {
  attempt $limit nvidia-smi nvlink "$1"
  [ "$status" != 3 ] || outcome=absent # not supported
  send "$2"
}

# Each further call to a stuck driver would leave one more process behind.
gpus() {
  attempt $limit nvidia-smi -q -x
  send gpus.xml
  case $outcome in missing | hung) return ;; esac
  [ "$status" != 9 ] || return # no driver is loaded
  sample
  [ $outcome = hung ] || nvlink -s nvlink-state.txt
  [ $outcome = hung ] || nvlink -e nvlink-errors.txt
}

port_counters() {
  set -- /sys/class/infiniband/*/ports/*/counters
  for folder; do
    shift
    set -- "$@" "$folder/link_downed" "$folder/link_error_recovery" "$folder/symbol_error" "$folder/port_rcv_errors"
  done
  attempt $limit grep -sH . "$@"
  [ $outcome != failed ] || outcome=collected # not every adapter has every counter
}

# To a user who may not read it, the journal shows no lines and no error.
kernel_log() {
  if attempt $limit journalctl -q --no-pager --no-hostname _TRANSPORT=kernel -n 1 && [ -s "$dir/out" ]; then
    discard
    attempt $long journalctl -q --no-pager --no-hostname _TRANSPORT=kernel -o short-iso-precise --since "@$since_s"
  else
    discard
    attempt $limit dmesg --time-format iso
    [ $outcome != collected ] || [ -s "$dir/out" ] || outcome=failed
  fi
  send kernel.log
}

parts() {
  # The counters are read before and after the rest, as only their growth tells.
  port_counters
  [ ! -f "$dir/out" ] || cat "$dir/out" >"$dir/before"
  discard
  gpus
  kernel_log
  attempt $limit ibstat
  optional
  [ $outcome != failed ] || [ -d /sys/class/infiniband ] || outcome=absent
  send ibstat.txt
  [ ! -f "$dir/before" ] || cat "$dir/before" >"$dir/out"
  port_counters
  send port-counters.prom
}
)sh";

constexpr std::string_view kSchedulerParts = R"sh(
accounting() {
  optional
  if grep -qsE 'storage is disabled|not running a supported accounting_storage' "$dir/err"; then outcome=absent; fi
  send "$1"
}

parts() {
  fields=JobID,JobIDRaw,User,Account,Partition,State,ExitCode,DerivedExitCode,Submit,Start,End,ElapsedRaw,NodeList
  attempt $long sacct -a -D -P -S "$since" -E now -o $fields,AllocTRES,JobName
  accounting sacct.txt
  attempt $long sacctmgr -P show event "Start=$since"
  accounting events.txt
  attempt $long scontrol -o show job -d
  optional
  send scontrol.txt
  # With no cluster set, kubectl would ask whatever listens on localhost:8080.
  if [ -n "${KUBERNETES_SERVICE_HOST:-}" ] || attempt $limit kubectl config current-context; then
    discard
    attempt $long kubectl get pods,nodes -A -o json --show-managed-fields
  elif grep -qs 'current-context is not set' "$dir/err"; then
    outcome=absent
  fi
  optional
  send kubernetes.json
}
)sh";

}  // namespace

std::string Script(Subject subject, std::string_view mark, TimeNs since, int limit_s) {
  const std::string utc = FormatIsoTime(since / kNsPerSecond * kNsPerSecond);
  return fmt::format("mark={} limit={} since_s={} since={}\n{}{}\n{}parts </dev/null\nprintf '\\n%s done\\n' $mark\n",
                     mark, limit_s, since / kNsPerSecond, utc.substr(0, utc.size() - 1), kRunner,
                     subject == Subject::kSchedulers ? kSchedulerParts : kNodeParts,
                     subject == Subject::kNodeIfItHasGpus ? "command -v nvidia-smi >/dev/null && " : "");
}

double LongestRunS(int limit_s) { return 45.0 * limit_s + 60; }

}  // namespace gputriage::collect
