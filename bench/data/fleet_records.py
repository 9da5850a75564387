"""The synthetic syslog and job records of the day in fleet_day. One GPU falls off the bus and kills a job."""

import random
import time
from typing import BinaryIO

from bench.data.fleet_day import START_S
from bench.data.syslog import chatter

DAY_S = 86400
SYSLOG_NODE_BYTES = 250_000
JOBS_PER_NODE = 50_000 / 2048
JOBS_NODE_BYTES = 3000
FAILED_HOST = "gpu0011"
FAILED_AT_S = 40_000


def stamp(offset_s: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(START_S + offset_s))


def write_syslog(file: BinaryIO, size_bytes: int) -> None:
    rng = random.Random(1)
    nodes = round(size_bytes / SYSLOG_NODE_BYTES)
    lines = [f"gpu{line % nodes:04} {chatter(rng)}\n" for line in range(50_000)]
    for second in range(DAY_S):
        start = f"{stamp(second)}+00:00 "
        while file.tell() < size_bytes * (second + 1) / DAY_S:
            file.write((start + start.join(rng.choices(lines, k=10))).encode())
        if second == FAILED_AT_S:
            fault = "NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus."
            file.write(f"{start}{FAILED_HOST} kernel: {fault}\n".encode())


def write_jobs(file: BinaryIO, size_bytes: int) -> None:
    """The jobs on a node follow each other."""
    nodes = round(size_bytes / JOBS_NODE_BYTES)
    turn_s = DAY_S // 25
    file.write(b"JobID|State|ExitCode|Start|End|ElapsedRaw|NodeList|AllocTRES|JobName\n")
    for job in range(round(nodes * JOBS_PER_NODE)):
        host = f"gpu{job % nodes:04}"
        start_s = job // nodes * turn_s
        end_s, outcome = start_s + turn_s - 30, "COMPLETED|0:0"
        if host == FAILED_HOST and start_s < FAILED_AT_S < end_s:
            end_s, outcome = FAILED_AT_S + 5, "NODE_FAIL|1:0"
        times = f"{stamp(start_s)}|{stamp(end_s)}|{end_s - start_s}"
        file.write(f"{job + 1}|{outcome}|{times}|{host}|cpu=64,gres/gpu=8,mem=512G,node=1|train\n".encode())
