"""A synthetic fleet's day at a sample a minute, as a file for each node or pair of nodes."""

import functools
import random
import time
from pathlib import Path

from bench.data import nvidia_smi

MINUTES = 1440
KINDS = 32
NARROW_HEADER = b"timestamp,host,gpu,power_w,temp_c,util_pct\n"


def readings(kind: int) -> list[tuple[int, int, float, int, int]]:
    """A node's time, GPU, power, temperature and utilisation."""
    rng = random.Random(kind)
    rows = []
    load_w = 0
    for minute in range(MINUTES):
        if minute % 90 == 0:
            load_w = rng.choice((110, 450, 600, 660))
        for gpu in range(nvidia_smi.GPU_COUNT):
            power_w = load_w + rng.uniform(-8, 8)
            temp_c = round(24 + 0.06 * power_w + rng.uniform(-0.5, 0.5))
            rows.append((nvidia_smi.START_S + 60 * minute, gpu, power_w, temp_c, 99 if load_w > 110 else 0))
    return rows


@functools.cache
def nvidia_smi_rows(kind: int) -> bytes:
    return "".join(
        f"{time.strftime('%Y/%m/%d %H:%M:%S', time.gmtime(epoch_s))}.{4 * gpu:03}, {gpu}, NVIDIA H100 80GB HBM3, "
        f"{temp_c}, {power_w:.2f} W, {util_pct} %, {util_pct // 2} %, 64000 MiB, 1980 MHz, 0x0000000000000000\n"
        for epoch_s, gpu, power_w, temp_c, util_pct in readings(kind)
    ).encode()


@functools.cache
def narrow_rows(kind: int) -> bytes:
    """With @@@@@@@ for the node's name."""
    return "".join(
        f"{epoch_s},@@@@@@@,{gpu},{power_w:.0f},{temp_c},{util_pct}\n"
        for epoch_s, gpu, power_w, temp_c, util_pct in readings(kind)
    ).encode()


def write_nvidia_smi(folder: Path, files: int) -> None:
    for node in range(files):
        # Files of equal content would count once.
        rows = nvidia_smi_rows(node % KINDS).replace(b"64000 MiB", b"%d MiB" % (30_000 + node))
        (folder / f"gpu{node:04}.csv").write_bytes(nvidia_smi.HEADER + rows)


def write_narrow(folder: Path, files: int) -> None:
    for file in range(files):
        nodes = (narrow_rows(node % KINDS).replace(b"@@@@@@@", b"gpu%04d" % node) for node in (2 * file, 2 * file + 1))
        (folder / f"part{file:04}.csv").write_bytes(NARROW_HEADER + b"".join(nodes))
