"""Runs clang-tidy, skipping each file that has already passed with the same inputs.

The inputs are clang-tidy's version and configuration, the compiler flags, the file and the project headers that it
reaches. System headers are left out: they change only with the distribution.

Most of clang-tidy's time goes on the standard headers, so files are checked in the batches in which they are compiled.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
QUOTED_INCLUDE = re.compile(rb'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)
# Warnings are GCC's job, and some of its warning options are unknown to Clang.
CLANG_TIDY = ["clang-tidy", "--quiet", "--extra-arg=-w"]


@dataclass(frozen=True)
class Unit:
    """One source file and how it is compiled."""

    path: Path
    flags: tuple[str, ...]
    batch: Path

    @property
    def name(self) -> str:
        return str(self.path.relative_to(ROOT))


def load_units() -> dict[Path, Unit]:
    units = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        batch = Path(entry["file"]).resolve()
        arguments = shlex.split(entry["command"])
        flags = tuple(arguments[1:arguments.index("-o")])
        members = QUOTED_INCLUDE.findall(read(batch)) if batch.parent.name == "Unity" else [bytes(batch)]
        for path in (Path(member.decode()).resolve() for member in members):
            if path.is_relative_to(ROOT) and not path.is_relative_to(BUILD):
                units[path] = Unit(path, flags, batch)
    return units


@functools.cache
def read(path: Path) -> bytes:
    return path.read_bytes()


def reached_files(unit: Unit) -> set[Path]:
    folders = [Path(argument[2:]) for argument in unit.flags if argument.startswith("-I")]
    reached = {unit.path}
    pending = [unit.path]
    while pending:
        path = pending.pop()
        for name in QUOTED_INCLUDE.findall(read(path)):
            candidates = (folder / name.decode() for folder in [path.parent, *folders])
            header = next((candidate.resolve() for candidate in candidates if candidate.is_file()), None)
            if header is not None and header not in reached:
                reached.add(header)
                pending.append(header)
    return reached


def fingerprint(unit: Unit, version: str) -> str:
    configs = {folder / ".clang-tidy" for folder in unit.path.parents if folder.is_relative_to(ROOT)}
    files = sorted(reached_files(unit) | {config for config in configs if config.is_file()})
    parts = [version, *CLANG_TIDY, *unit.flags]
    parts += [f"{path} {hashlib.sha256(read(path)).hexdigest()}" for path in files]
    return hashlib.sha256("\n".join(parts).replace(str(ROOT), ".").encode()).hexdigest()


def form_batches(units: list[Unit]) -> list[list[Unit]]:
    batches: dict[Path, list[Unit]] = {}
    for unit in units:
        batches.setdefault(unit.batch, []).append(unit)
    return list(batches.values())


def count_failures(batch: list[Unit], marks: dict[Unit, Path]) -> int:
    started = time.monotonic()
    *others, last = batch
    command = [*CLANG_TIDY, str(last.path), "--", *last.flags, *(f"-include{unit.path}" for unit in others)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    names = " ".join(unit.name for unit in batch)
    if result.returncode != 0:
        output = (result.stdout or result.stderr).replace(f"{BUILD}/modules/", "")
        print(f"FAILED      {names}\n{output}", flush=True)
        return len(batch)
    for unit in batch:
        marks[unit].touch()
    print(f"ok {time.monotonic() - started:5.1f} s  {names}", flush=True)
    return 0


def select(units: dict[Path, Unit], paths: list[Path]) -> list[Unit]:
    """The source files at or under `paths`."""
    chosen = {}
    for path in paths:
        under = {source: unit for source, unit in units.items() if source.is_relative_to(path.resolve())}
        if not under:
            sys.exit(f"{path} is not a .cpp file of the build, nor a folder that holds one")
        chosen.update(under)
    return list(chosen.values())


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev tidy", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="source files or folders (default: all)")
    parser.add_argument("--jobs", type=int, default=2, help="files to check at once")
    options = parser.parse_args()

    cache = Path(os.environ["GPUTRIAGE_CACHE_DIR"]) / "tidy"
    cache.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output(["clang-tidy", "--version"], text=True).splitlines()[0]
    marks = {unit: cache / fingerprint(unit, version) for unit in select(load_units(), options.paths)}
    due = [unit for unit, mark in marks.items() if not mark.exists()]
    with ThreadPoolExecutor(options.jobs) as pool:
        failed = sum(pool.map(lambda batch: count_failures(batch, marks), form_batches(due)))
    print(f"{len(marks)} files: {len(due) - failed} passed, {failed} failed, {len(marks) - len(due)} unchanged")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
