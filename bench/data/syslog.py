"""Synthetic logs of a fleet over 28 days: a central syslog with sparse errors, an Xid storm, and the jobs that ran."""

import random
import time
from typing import BinaryIO

HOSTS = 512
START_S = 1_767_225_600
SPAN_S = 28 * 86400
ERROR_SHARE = 1 / 5000  # of the sparse log's lines
STORM_LINE_BYTES = 130
JOB_ROW_BYTES = 125
BURST_LINES = 100
CODES = (13, 31, 43, 48, 63, 74, 79, 94)
BUSES = ("19", "3b", "4c", "5d", "9b", "bb", "cb", "db")
CHATTER = (
    "systemd[1]: Started session-{n}.scope - Session {n} of User svc{m}.",
    "sshd[{n}]: Accepted publickey for svc{m} from 10.0.{m}.7 port {n} ssh2: ED25519 SHA256:{key}",
    "slurmd[{n}]: launch task StepId={n}.0 request from UID:{m} GID:{m} HOST:10.0.{m}.1 PORT:{n}",
    "CRON[{n}]: (root) CMD (command -v debian-sa1 > /dev/null && debian-sa1 1 1)",
    "kernel: mlx5_core 0000:{m}:00.0 ib0: Link up, rate {n}",
    "kernel: audit: type=1400 audit({n}.{m}:{n}): apparmor=STATUS operation=profile_load pid={n}",
    "chronyd[{n}]: Selected source 10.0.{m}.123",
    "containerd[{n}]: level=info msg=shim-disconnected id={n}{n}{n} namespace=k8s.io",
)


def stamp(offset_s: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(START_S + offset_s))


def xid(rng: random.Random) -> str:
    where = f"PCI:0000:{rng.choice(BUSES)}:00"
    process = f"pid={rng.randrange(10000, 99999)}, name=python3"
    return f"kernel: NVRM: Xid ({where}): {rng.choice(CODES)}, {process}, Ch 00000008"


def chatter(rng: random.Random) -> str:
    key = "".join(rng.choices("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", k=43))
    return rng.choice(CHATTER).format(n=rng.randrange(1000, 65000), m=rng.randrange(10, 99), key=key)


def write_sparse(file: BinaryIO, size_bytes: int) -> None:
    rng = random.Random(1)
    lines = [f"gpu{rng.randrange(HOSTS):03} {chatter(rng)}\n" for _ in range(100_000)]
    while file.tell() < size_bytes:
        start = f"{stamp(SPAN_S * file.tell() / size_bytes)}.{rng.randrange(10**6):06}+00:00 "
        batch = rng.choices(lines, k=50)
        if rng.random() < len(batch) * ERROR_SHARE:
            batch[0] = f"gpu{rng.randrange(HOSTS):03} {xid(rng)}\n"
        file.write((start + start.join(batch)).encode())


def write_storm(file: BinaryIO, size_bytes: int) -> None:
    """One line for each STORM_LINE_BYTES, in bursts from one GPU at a time."""
    rng = random.Random(2)
    bursts = size_bytes // STORM_LINE_BYTES // BURST_LINES
    fractions = [f".{1 + 997 * line:06}" for line in range(BURST_LINES)]
    for burst in range(bursts):
        start = stamp(SPAN_S * burst / bursts)
        end = f"+00:00 gpu{rng.randrange(HOSTS):03} {xid(rng)}\n"
        file.write((start + (end + start).join(fractions) + end).encode())


def write_jobs(file: BinaryIO, size_bytes: int) -> None:
    """One job for each JOB_ROW_BYTES; those on one node follow each other."""
    rng = random.Random(3)
    jobs = size_bytes // JOB_ROW_BYTES
    turn_s = SPAN_S * HOSTS // max(jobs, HOSTS)
    file.write(b"JobID|State|ExitCode|Start|End|ElapsedRaw|NodeList|AllocTRES|JobName\n")
    for job in range(jobs):
        start_s = job // HOSTS * turn_s
        elapsed_s = rng.randint(turn_s // 2, turn_s)
        outcome = "FAILED|1:0" if rng.random() < 0.1 else "COMPLETED|0:0"
        times = f"{stamp(start_s)}|{stamp(start_s + elapsed_s)}|{elapsed_s}"
        held = f"gpu{job % HOSTS:03}|cpu=64,gres/gpu=8,mem=512G,node=1"
        file.write(f"{job + 1}|{outcome}|{times}|{held}|train\n".encode())
