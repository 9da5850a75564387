"""Synthetic outputs of training jobs."""

from pathlib import Path
from typing import BinaryIO

RANKS = 1024
SILENT_RANK = 617
FAILING_EVERY = 50


def write_large(file: BinaryIO, size_bytes: int) -> None:
    """Every rank talks in every step, one line in four is a step line, and at the end all but one rank time out."""
    step = 0
    while file.tell() < size_bytes:
        step += 1
        for rank in range(RANKS):
            nccl = f"{rank // 8:3}: gpu{rank // 8:03}:{4000 + rank}:{5000 + rank} [{rank % 8}] NCCL INFO"
            file.write(
                f"{nccl} AllReduce: opCount {step:x} sendbuff 0x7f3a{step:08x} count 26214400 datatype 9 op 0\n"
                f"{nccl} ReduceScatter: opCount {step:x} recvbuff 0x7f3b{step:08x} count 819200 datatype 9 op 0\n"
                f"{rank // 8:3}: [rank{rank}]: memory (MB) | allocated: 61234.5 | reserved: {70000 + step % 97}\n"
                f"{rank // 8:3}: [rank{rank}]: step: {step}  loss: {9 / step:.4f}  tps: 5,{rank % 1000:03}\n".encode()
            )
    for rank in range(RANKS):
        if rank != SILENT_RANK:
            file.write(
                f"[rank{rank}]:[Rank {rank}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum={step}, "
                "OpType=ALLREDUCE, Timeout(ms)=600000) ran for 600012 milliseconds before timing out.\n".encode()
            )


def write_small(folder: Path, files: int) -> None:
    steps = "".join(f"step {step} loss {9 / step:.4f}\n" for step in range(1, 100))
    for job in range(files):
        ending = "" if job % FAILING_EVERY else "Traceback (most recent call last):\nKeyError: 'label'\n"
        (folder / f"slurm-{100000 + job}.out").write_text(steps + ending)
