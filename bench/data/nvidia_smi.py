"""A synthetic nvidia-smi log of one 8-GPU node at 1 Hz, with units in the cells."""

import random
import time
from collections.abc import Iterator
from typing import BinaryIO

GPU_COUNT = 8
START_S = 1_767_225_600
# Formatting every row would take minutes, so the readings repeat after this many rounds, while time goes on. That is
# 16 MB of text, far more than a branch predictor can learn.
CYCLE_ROUNDS = 16_001
HEADER = (
    b"timestamp, index, name, temperature.gpu, power.draw [W], utilization.gpu [%], utilization.memory [%], "
    b"memory.used [MiB], clocks.current.sm [MHz], clocks_event_reasons.active\n"
)
SECOND = "@"


def gpu_rows(index: int) -> Iterator[str]:
    """Rows of one GPU through jobs and idle spells, with SECOND where the time goes."""
    jobs = random.Random(0)  # the same on every GPU
    noise = random.Random(1 + index)
    temp_c = 35.0
    while True:
        load = jobs.choice([0, 0.45, 0.7, 0.9, 1.05, 1.05])
        memory_mib = jobs.randrange(20_000, 79_000) if load else 1
        for _ in range(jobs.randrange(120, 1500)):
            wanted_w = 72 + 630 * load * noise.gauss(1, 0.05) + noise.gauss(0, 0.5)
            power_w = min(wanted_w, noise.gauss(697, 2))
            temp_c += (24 + index + 0.06 * power_w - temp_c) / 20
            util_pct = min(100, round(110 * load * noise.gauss(1, 0.04)))
            clock_mhz = 1980 - 15 * round((wanted_w - power_w) / 12) if load else 345
            reasons = 0x4 if wanted_w > power_w else 0 if load else 0x1
            yield (
                f"{SECOND}.{4 * index + noise.randrange(4):03}, {index}, NVIDIA H100 80GB HBM3, "
                f"{noise.gauss(temp_c, 0.4):.0f}, {power_w:.2f} W, {util_pct} %, "
                f"{util_pct * noise.uniform(0.4, 0.7):.0f} %, {memory_mib} MiB, {clock_mhz} MHz, 0x{reasons:016X}\n"
            )


def write(file: BinaryIO, size_bytes: int) -> None:
    gpus = [gpu_rows(index) for index in range(GPU_COUNT)]
    cycle = ["".join(next(gpu) for gpu in gpus) for _ in range(CYCLE_ROUNDS)]
    written = file.write(HEADER)
    elapsed_s = 0
    while written < size_bytes:
        second = time.strftime("%Y/%m/%d %H:%M:%S", time.gmtime(START_S + elapsed_s))
        written += file.write(cycle[elapsed_s % CYCLE_ROUNDS].replace(SECOND, second).encode())
        elapsed_s += 1
