#!/usr/bin/env bash
# Records the outputs in tests/diagnose/data/torchrun by running PyTorch over gloo on loopback.
# CI does not run this. Usage: tools/record_torchrun.sh PREFIX, after
#   micromamba create -p PREFIX -c conda-forge pytorch-cpu numpy
set -euo pipefail

prefix=$(readlink -f "$1")
out=$(dirname "$(readlink -f "$0")")/../tests/diagnose/data/torchrun
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

cat >train.py <<'PYTHON'
import datetime, os, signal, sys, time
import torch
import torch.distributed as dist

dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=8))
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(16, 1))
for step in range(1, 13):
    if dist.get_rank() == 2 and step == 9:
        if sys.argv[1] == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        elif sys.argv[1] == "hang":
            time.sleep(600)
        elif sys.argv[1] == "raise":
            raise ValueError("sample 4711 has no label")
    loss = model(torch.randn(4, 16)).square().mean()
    loss.backward()
    if dist.get_rank() == 0:
        print(f"step {step} loss {loss.item():.3f}")
dist.destroy_process_group()
PYTHON

for mishap in kill hang raise none; do
  # A slow monitor lets the victims speak before the launcher ends them, as they do across nodes.
  GLOO_SOCKET_IFNAME=lo "$prefix/bin/torchrun" --nproc-per-node 4 --master-addr 127.0.0.1 --monitor-interval 3 \
    train.py "$mishap" >output 2>&1 || true
  sed -E "s|$prefix|/opt/torch|g; s|$work|/home/user|g; s|(host +: ).*|\1gpu01|" output >"$out/$mishap.log"
done
