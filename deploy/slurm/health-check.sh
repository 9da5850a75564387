#!/bin/bash
# Slurm's HealthCheckProgram: drains this node when its agent reports a current fault of the node's own hardware.
# Heat never drains, since a chiller trip heats every node at once. In any doubt it drains nothing. See docs/deploy.md.
set -uo pipefail
trap 'exit 0' EXIT # some versions of slurmd do not register until this succeeds

settings=${GPUTRIAGE_SETTINGS:-/etc/default/gputriage-slurm}
# shellcheck source=/dev/null
[[ -r $settings ]] && source "$settings"
export PATH=${GPUTRIAGE_PATH:-/usr/local/bin:/usr/bin:/bin} # Slurm gives none
readonly AGENT=${GPUTRIAGE_AGENT:-http://127.0.0.1:9477}
readonly MAX_DRAINED=${GPUTRIAGE_MAX_DRAINED:-2}
readonly SPREAD_S=${GPUTRIAGE_SPREAD_S:-15}
readonly HANDLED=${GPUTRIAGE_STATE_DIR:-/run/gputriage-slurm}/handled
readonly NODE=${SLURMD_NODENAME:-${HOSTNAME%%.*}}
readonly MARK='gputriage:'

# A fault is critical only while it still needs action. A power brake on a whole node may be the building's doing.
# shellcheck disable=SC2016
readonly CAUSES='
  def recent: .last_seen != null and now - (.last_seen | sub("\\.[0-9]+"; "") | fromdate) < 300;
  .findings[]
  | select(
      ((.kind == "gpu_fault" or .kind == "repeat_offender") and .severity == "critical" and .cause == "hardware")
      or (.kind == "hardware_throttle" and .severity == "critical" and .gpu != null and recent)
      or (.kind == "missing_gpu" and .severity != "info" and recent))
  | "\(.id)@\(.last_seen)" as $key
  | select($handled | split("\n") | index([$key]) | not)
  | [$key, (.message | gsub("[^-A-Za-z0-9 .,:()%]"; " ") | .[:150])]
  | @tsv'

finish() {
  echo "gputriage health check: $*" >&2
  logger -t gputriage-health-check -- "$*" 2>/dev/null
  exit 0
}

ask_agent() {
  # On standard input, so that the token is in no process listing.
  { [[ -z ${GPUTRIAGE_TOKEN_FILE:-} ]] || echo "Authorization: Bearer $(<"$GPUTRIAGE_TOKEN_FILE")"; } |
    curl --silent --show-error --fail --noproxy '*' --max-time 5 --header @- "$AGENT/findings"
}

# One "NODE|REASON" line for each node, however many partitions hold it.
list_nodes() { timeout 5 sinfo --all --noheader --Node --format '%N|%E' | sort -u; }
count_ours() { grep -c "^[^|]*|$MARK" <<<"$1"; }
own_reason() { awk -F '|' -v node="$NODE" '$1 == node { print $2; exit }' <<<"$1"; }
update() { timeout 5 scontrol update "NodeName=$NODE" "$@"; }

[[ $MAX_DRAINED =~ ^(0|[1-9][0-9]*)$ && $SPREAD_S =~ ^(0|[1-9][0-9]*)$ ]] ||
  finish "GPUTRIAGE_MAX_DRAINED and GPUTRIAGE_SPREAD_S must be whole numbers"
findings=$(ask_agent) || finish "no answer from $AGENT, so $NODE was not checked"
causes=$(jq -r --arg handled "$(cat "$HANDLED" 2>/dev/null)" "$CAUSES" <<<"$findings") ||
  finish "the answer of $AGENT is not a list of findings, so $NODE was not checked"
[[ -n $causes ]] || exit 0
IFS=$'\t' read -r _ message <<<"$causes"

sleep $((RANDOM % (SPREAD_S + 1))) # Slurm starts the check on all nodes at once
nodes=$(list_nodes) || finish "sinfo failed, so $NODE stays in service: $message"
case $(own_reason "$nodes") in
  none) ;;
  '') finish "sinfo does not list $NODE: $message" ;;
  *) exit 0 ;; # already out of service, and the reason may be someone else's
esac
(($(count_ours "$nodes") < MAX_DRAINED)) ||
  finish "the cap of $MAX_DRAINED drained nodes is reached, so $NODE stays in service: $message"
update State=DRAIN "Reason=$MARK $message" || finish "scontrol could not drain $NODE: $message"

# Slurm has no test-and-set. Of nodes that drain together the last sees all the others, so counting again keeps the cap.
if ! nodes=$(list_nodes) || (($(count_ours "$nodes") > MAX_DRAINED)); then
  update State=UNDRAIN || finish "$NODE is drained, perhaps beyond the cap, and scontrol could not undo it"
  finish "the cap of $MAX_DRAINED drained nodes may be exceeded, so $NODE is back in service: $message"
fi
# A GPU's reset leaves no line in the kernel log. Without this, a repaired node would be drained again for the old fault.
mkdir -p "${HANDLED%/*}" && cut -f1 <<<"$causes" >>"$HANDLED"
finish "drained $NODE: $message"
