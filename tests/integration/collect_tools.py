"""Stand-ins, with synthetic output, for the tools that `collect` runs. Each knows its node by $NODE."""

import shutil
from pathlib import Path

SECRET = "s3cret-w0rd"
BASICS = "cat date grep mktemp rm sed sh sleep".split()

NVIDIA_SMI = r"""
echo "$*" >> "$TOOLS/calls-$NODE"
case $NODE in
  stuck) trap '' TERM; sleep 300 & echo $! > "$TOOLS/survivor"; wait ;;
  bare) echo "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."; exit 9 ;;
  lost) echo 'Unable to determine the device handle for GPU0000:17:00.0: Unknown Error'; exit 255 ;;
  old) case $1 in *tlimit*) echo 'Field "temperature.gpu.tlimit" is not a valid field to query.'; exit 2 ;; esac ;;
esac
uuid=GPU-aaaaaaaa-0000-0000-0000-$(printf '%06x%06x' "'$NODE" "'${NODE#"${NODE%?}"}")
case $* in
  '-q -x') cat <<XML ;;
<?xml version="1.0" ?>
<nvidia_smi_log>
<timestamp>$(date '+%a %b %e %T %Y')</timestamp>
<attached_gpus>1</attached_gpus>
<gpu id="00000000:17:00.0">
<product_name>NVIDIA H100</product_name><uuid>$uuid</uuid>
<temperature><gpu_temp>40 C</gpu_temp></temperature>
<processes>
<process_info>
<process_name>train --token s3cret-w0rd</process_name>
</process_info>
</processes>
</gpu>
</nvidia_smi_log>
XML
  --query-gpu=*)
    fields=${1#*=}
    [ "$2" = --format=csv ] && echo "$fields" | sed 's/,/, /g'
    case $fields in *tlimit*) margin='47, ' ;; esac
    echo "$(date '+%Y/%m/%d %T.%3N'), 0, $uuid, 00000000:17:00.0, NVIDIA H100, 40, 70.00 W, 700.00 W, 0 %, 0 MiB," \
      "345 MHz, ${margin}0x0000000000000001" ;;
  nvlink*)
    [ "$NODE" = old ] && exit 3
    echo "GPU 0: NVIDIA H100 (UUID: $uuid)"
    [ "$2" = -s ] && echo '  Link 0: 26.562 GB/s' || echo '  Link 0: Replay Errors: 0' ;;
esac
"""
JOURNALCTL = r"""
case $NODE in old | closed) exit 0 ;; esac
say() { echo "$(date -d "$1" +%FT%T.000000%z) kernel: $2"; }
say '-2 hours' 'Command line: root=/dev/sda1 iscsi_password=s3cret-w0rd'
say '-1 hour' 'usb 1-1: new device'
[ "$NODE" != gpu02 ] || say '-10 min' 'NVRM: Xid (PCI:0000:17:00): 48, pid=1, An uncorrectable double bit error'
"""
DMESG = r"""
[ "$NODE" != closed ] || { echo 'dmesg: read kernel buffer failed: Operation not permitted' >&2; exit 1; }
echo "$(date -d '-1 hour' +%FT%T,000000%:z) usb 1-1: new device"
"""
IBSTAT = r"""
printf "CA 'mlx5_0'\n\tCA type: MT4129\n\tPort 1:\n\t\tState: Active\n\t\tPhysical state: LinkUp\n"
printf '\t\tRate: 400\n\t\tLink layer: InfiniBand\n'
"""
# Stands for /sys. The link of one node goes down twice between the two looks.
GREP = r"""
case $3 in /sys/*) ;; *) exec REAL "$@" ;; esac
downs=3
if [ "$NODE" = flaky ]; then [ -e "$TOOLS/looked" ] && downs=5; : > "$TOOLS/looked"; fi
echo "/sys/class/infiniband/mlx5_0/ports/1/counters/link_downed:$downs"
exit 2
"""
SSH = r"""
while [ "$1" != -- ]; do shift; done
[ "$2" != away ] || { echo 'ssh: connect to host away port 22: No route to host' >&2; exit 255; }
NODE=$2 PATH=$TOOLS exec sh -c "$3"
"""


def write_tool(folder: Path, name: str, script: str) -> None:
    (folder / name).unlink(missing_ok=True)
    (folder / name).write_text(f"#!/bin/sh\nTOOLS='{folder}'\n{script}\n")
    (folder / name).chmod(0o755)


def write_login_tools(folder: Path) -> Path:
    """A PATH without any of the tools."""
    folder.mkdir(parents=True)
    for name in BASICS:
        (folder / name).symlink_to(str(shutil.which(name)))
    return folder


def write_node_tools(folder: Path) -> Path:
    """A GPU node's PATH. Its `ssh` reaches no other machine."""
    write_login_tools(folder)
    scripts = {"nvidia-smi": NVIDIA_SMI, "journalctl": JOURNALCTL, "dmesg": DMESG, "ibstat": IBSTAT, "ssh": SSH}
    for name, script in (scripts | {"grep": GREP.replace("REAL", str(shutil.which("grep")))}).items():
        write_tool(folder, name, script)
    return folder
