"""What every benchmark shares: generated inputs, timing, and the shape of a result."""

import hashlib
import inspect
import math
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

MB = 1_000_000


class BenchmarkError(Exception):
    """The benchmark cannot give a figure that means anything."""


@dataclass(frozen=True)
class Result:
    """A row of the table. `met` is None where there is no target."""

    what: str
    measured: str
    target: str = ""
    met: bool | None = None


@dataclass(frozen=True)
class Measurement:
    """Several runs of one command."""

    walls_s: list[float]
    peak_mb: float
    output: str

    @property
    def best_s(self) -> float:
        return min(self.walls_s)

    @property
    def median_s(self) -> float:
        return statistics.median(self.walls_s)

    def __str__(self) -> str:
        return f"best {self.best_s:.2f} s, median {self.median_s:.2f} s, {self.peak_mb:.0f} MB"


@dataclass(frozen=True)
class Context:
    program: Path
    cache: Path
    threads: int
    runs: int
    scale: float

    def gputriage(self, *arguments: str | Path) -> list[str]:
        return [str(self.program), *map(str, arguments), "--threads", str(self.threads)]

    def generated(self, name: str, size_mb: float, write: Callable[[BinaryIO, int], None]) -> Path:
        """A file of `size_mb` times the scale, made by `write(file, size_bytes)` and kept until its module changes."""
        size_bytes = round(size_mb * self.scale * MB)
        version = hashlib.sha256(Path(inspect.getfile(write)).read_bytes()).hexdigest()[:12]
        path = self.cache / f"{size_bytes}-{version}" / name
        if path.exists():
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(path.parent).free < 1.2 * size_bytes:
            raise BenchmarkError(f"there is no room for {size_bytes // MB} MB in {self.cache}")
        print(f"generating {path}", file=sys.stderr)
        partial = path.with_name(f"{name}.partial")
        with partial.open("wb") as file:
            write(file, size_bytes)
        return partial.rename(path)

    def measure(self, *commands: list[str]) -> list[Measurement]:
        """Runs the commands in turns, so that a busy spell slows them alike, after a round that warms the caches."""
        rounds = [[run_once(command) for command in commands] for _ in range(self.runs + 1)][1:]
        return [
            Measurement([run.best_s for run in runs], max(run.peak_mb for run in runs), runs[-1].output)
            for runs in zip(*rounds)
        ]


def run_once(command: list[str]) -> Measurement:
    # GNU time reports the peak, because a child's own count would start from this interpreter's size.
    with tempfile.NamedTemporaryFile("r") as usage:
        started = time.perf_counter()
        process = subprocess.run(
            ["/usr/bin/time", "--format=%M", f"--output={usage.name}", *command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        wall_s = time.perf_counter() - started
        if process.returncode != 0:
            raise BenchmarkError(f"{shlex.join(command)} ended with status {process.returncode}:\n{process.stderr}")
        return Measurement([wall_s], int(usage.read()) * 1024 / MB, process.stdout)


def require_agreement(what: str, ours: float | None, expected: float, tolerance: float = 0) -> None:
    """Speed counts only when the answer is right. `tolerance` is relative."""
    if ours is None or not math.isclose(ours, expected, rel_tol=tolerance):
        raise BenchmarkError(f"{what} is {ours}, but should be {expected}")
