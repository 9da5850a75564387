"""A synthetic fleet's telemetry, a sample a minute, with one badly cooled GPU."""

import random
from typing import BinaryIO

HOT_HOST = "gpu0007"
HOT_GPU = 5
MINUTES = 1440
NODE_BYTES = MINUTES * 8 * 38
SLOTS_C_PER_W = (0.070, 0.050, 0.052, 0.067, 0.070, 0.050, 0.069, 0.051)
START_S = 1772323200
KINDS = 32


def node_rows(seed: int, hot: bool) -> bytes:
    """A node's day, with @@@@@@@ for its name."""
    rng = random.Random(seed)
    resistances = [slot * rng.gauss(1, 0.015) for slot in SLOTS_C_PER_W]
    if hot:
        resistances[HOT_GPU] *= 1.3
    inlet_c = rng.gauss(24, 0.7)
    rows = []
    load_w = 0.0
    for minute in range(MINUTES):
        if minute % 90 == 0:
            load_w = rng.choice((110, 450, 600, 660))
        for gpu, resistance in enumerate(resistances):
            power_w = load_w + rng.uniform(-8, 8)
            temp_c = inlet_c + resistance * power_w + rng.uniform(-0.5, 0.5)
            util_pct = 99 if load_w > 110 else 0
            rows.append(f"{START_S + 60 * minute},@@@@@@@,{gpu},{power_w:.2f},{temp_c:.0f},1980,{util_pct}\n")
    return "".join(rows).encode()


def write_fleet(file: BinaryIO, size_bytes: int) -> None:
    """Nodes take turns at being one of a few kinds, which keeps the writing quick."""
    kinds = [node_rows(seed, hot=False) for seed in range(KINDS)]
    file.write(b"timestamp,host,gpu,power_w,temp_c,sm_clock_mhz,util_pct\n")
    for node in range(round(size_bytes / NODE_BYTES)):
        host = f"gpu{node:04}"
        rows = node_rows(node, hot=True) if host == HOT_HOST else kinds[node % KINDS]
        file.write(rows.replace(b"@@@@@@@", host.encode()))
