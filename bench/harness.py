"""What every benchmark shares: generated inputs, timing, and the shape of a result."""

import hashlib
import inspect
import math
import os
import re
import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

MB = 1_000_000
LARGEST_KEPT_MB = 2000
LONGEST_WARM_UP_S = 5  # a longer first round counts: starting cold is lost in it
LONGEST_MEASUREMENT_S = 60  # no further round starts after this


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
    """Several runs of one command. Processor time is user and system time, summed over the threads."""

    walls_s: list[float]
    cpus_s: list[float]
    peak_mb: float
    output: str

    @property
    def wall_s(self) -> float:
        return statistics.median(self.walls_s)

    @property
    def cpu_s(self) -> float:
        return statistics.median(self.cpus_s)

    def __str__(self) -> str:
        runs = f"median of {len(self.walls_s)}, best {min(self.walls_s):.3g} s" if self.walls_s[1:] else "one run"
        return f"{self.wall_s:.3g} s ({runs}), processor {self.cpu_s:.3g} s, {self.peak_mb:.0f} MB"


@dataclass(frozen=True)
class Context:
    program: Path
    cache: Path
    threads: int
    runs: int
    scale: float
    inputs: list[Path] = field(default_factory=list)

    def gputriage(self, *arguments: str | Path) -> list[str]:
        return [str(self.program), *map(str, arguments), "--threads", str(self.threads)]

    def generated(self, name: str, size_mb: float, write: Callable[[BinaryIO, int], None]) -> Path:
        """A file of `size_mb` times the scale, made by `write(file, size_bytes)` and kept until its module changes."""
        size_bytes = round(size_mb * self.scale * MB)
        version = hashlib.sha256(Path(inspect.getfile(write)).read_bytes()).hexdigest()[:12]
        path = self.cache / f"{size_bytes}-{version}" / name
        self.inputs.append(path)
        if path.exists():
            read_into_page_cache(path)
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(path.parent).free < 1.2 * size_bytes:
            raise BenchmarkError(f"there is no room for {size_bytes // MB} MB in {self.cache}")
        print(f"generating {path}", file=sys.stderr)
        partial = path.with_name(f"{name}.partial")
        try:
            with partial.open("wb") as file:
                write(file, size_bytes)
                file.flush()
                os.fsync(file.fileno())  # lest the writing back slow the first runs
            return partial.rename(path)
        finally:
            partial.unlink(missing_ok=True)

    def generated_folder(self, name: str, files: int, write: Callable[[Path, int], None]) -> Path:
        """A folder of `files` times the scale, made by `write(folder, files)` for this run."""
        folder = self.cache / "folders" / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        self.inputs.append(folder)
        write(folder, round(files * self.scale))
        os.sync()  # lest the writing back slow the first runs
        return folder

    def delete_large_inputs(self) -> None:
        for path in self.inputs:
            if path.is_dir():
                shutil.rmtree(path)
            elif path.exists() and path.stat().st_size > LARGEST_KEPT_MB * MB:
                path.unlink()

    def require_memory(self, usual_mb: float) -> None:
        """For a benchmark whose memory grows with the scale, so that it does not get other programs killed."""
        free_mb = int(re.findall(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())[0]) * 1024 / MB
        if free_mb < usual_mb * self.scale:
            raise BenchmarkError(f"it needs about {usual_mb * self.scale:.0f} MB of memory, and {free_mb:.0f} are free")

    def measure(self, *commands: list[str]) -> list[Measurement]:
        """Runs the commands in turns, so that a busy spell slows them alike."""
        started = time.monotonic()
        rounds = [[run_once(command) for command in commands]]
        if time.monotonic() - started < LONGEST_WARM_UP_S:
            rounds.clear()
        while len(rounds) < self.runs and time.monotonic() - started < LONGEST_MEASUREMENT_S:
            rounds.append([run_once(command) for command in commands])
        return [
            Measurement(
                [run.wall_s for run in runs],
                [run.cpu_s for run in runs],
                max(run.peak_mb for run in runs),
                runs[-1].output,
            )
            for runs in zip(*rounds)
        ]

    def limits(self, ours: Measurement, most_s: float, most_mb: float | None = None) -> Iterator[Result]:
        """Limits that are set for the usual size, and grow in proportion to the input."""
        most_s *= self.scale
        yield Result("time", f"{ours.wall_s:.3g} s", f"under {most_s:g} s", ours.wall_s < most_s)
        if most_mb is not None:
            yield memory_limit(ours.peak_mb, most_mb * self.scale)


def memory_limit(peak_mb: float, most_mb: float) -> Result:
    return Result("peak memory", f"{peak_mb:.0f} MB", f"under {most_mb:.0f} MB", peak_mb < most_mb)


def side_by_side(ours: Measurement, peers: dict[str, Measurement]) -> Iterator[Result]:
    """Several peers each do a part of the job, so their times add up."""
    yield Result("gputriage", str(ours))
    for title, peer in peers.items():
        yield Result(title, str(peer))
    wall = ours.wall_s / sum(peer.wall_s for peer in peers.values())
    cpu = ours.cpu_s / sum(peer.cpu_s for peer in peers.values())
    yield Result("gputriage over that", f"{wall:.2f} of the time, {cpu:.2f} of the processor time")


def read_into_page_cache(path: Path) -> None:
    buffer = bytearray(1 << 20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_once(command: list[str]) -> Measurement:
    # GNU time reports the peak, because a child's own count would start from this interpreter's size. The output goes
    # to a file, because reading a pipe would take a core from the command.
    with tempfile.NamedTemporaryFile("r") as usage, tempfile.TemporaryFile("w+") as output:
        started, before_s = time.perf_counter(), children_cpu_s()
        process = subprocess.run(
            ["/usr/bin/time", "--format=%M", f"--output={usage.name}", *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            text=True,
        )
        wall_s, cpu_s = time.perf_counter() - started, children_cpu_s() - before_s
        if process.returncode != 0:
            raise BenchmarkError(f"{shlex.join(command)} ended with status {process.returncode}:\n{process.stderr}")
        output.seek(0)
        return Measurement([wall_s], [cpu_s], int(usage.read()) * 1024 / MB, output.read())


def require_agreement(what: str, ours: float | None, expected: float, tolerance: float = 0) -> None:
    """Speed counts only when the answer is right. `tolerance` is relative."""
    if ours is None or not math.isclose(ours, expected, rel_tol=tolerance):
        raise BenchmarkError(f"{what} is {ours}, but should be {expected}")


def reference_file(name: str) -> Path:
    """A place among other people's public data, which may be absent."""
    return Path(os.environ.get("GPUTRIAGE_REFERENCE_DIR", Path(__file__).resolve().parents[2] / "shared"), name)


def fake_driver(context: Context, gpus: int) -> list[str]:
    """The start of a command that is to find the tests' NVML."""
    return ["env", f"LD_LIBRARY_PATH={context.program.parent / 'tests' / 'fakes'}", f"FAKE_NVML=gpus={gpus}"]
