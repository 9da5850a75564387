"""Packs the portable build with its libraries, the time zones and their licences, and prints the tarball's path.

The program finds lib/ through its RPATH. Unlike RUNPATH, that outranks the LD_LIBRARY_PATH that a cluster's modules
set, and unlike a wrapper script, it leaves nothing in the environment of the programs that gputriage starts.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

GLIBC = re.compile(r"lib(c|m|dl|pthread|rt|resolv)\.so\.\d")
# Debian's files list each change of the clock. conda-forge's give recent ones as a rule, which the date library
# ignores: it would know no summer time.
ZONES = Path("/usr/share/zoneinfo")
COMMON_LICENCES = Path("/usr/share/common-licenses")
# SQLite is in the public domain, and GCC's parts share the texts of libgcc and of the common licences.
NEEDS_NO_TEXT = {"blessing", "GPL-3.0-only WITH GCC-exception-3.1"}
INDEX_HEAD = """\
gputriage carries or was compiled with these packages. Each one's licence is in the folder of its name, and the texts
that those refer to are in common-licenses/. The distribution that is named has each package's source and patches.
The libraries in lib/ may be replaced with your own builds.
"""


@dataclass
class Package:
    name: str
    origin: str
    licence_files: list[Path]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def libraries_of(program: Path) -> dict[str, Path]:
    """By the name under which each is loaded."""
    listing = output_of("env", "-u", "LD_LIBRARY_PATH", "-u", "LD_PRELOAD", "ldd", program)
    found = re.findall(r"^\t(\S+) => (.+?)(?: \(0x\w+\))?$", listing, re.MULTILINE)
    return {name: Path(path).resolve(strict=True) for name, path in found if not GLIBC.fullmatch(name)}


def headers_of(build: Path) -> set[Path]:
    """Some libraries are nothing but headers."""
    names = set(re.findall(r"^    (/.+)$", output_of("ninja", "-C", build, "-t", "deps"), re.MULTILINE))
    return {Path(name).resolve() for name in names}


def conda_packages(prefix: Path, files: set[Path]) -> Iterator[Package]:
    for path in (prefix / "conda-meta").glob("*.json"):
        record = json.loads(path.read_text())
        own = [prefix / name for name in record["files"]]
        if files.isdisjoint(own):
            continue
        texts = list(Path(record["extracted_package_dir"]).glob("info/licenses/*"))
        texts = texts or [file for file in own if file.is_relative_to(prefix / "share/licenses")]
        if not texts and record["license"] not in NEEDS_NO_TEXT:
            sys.exit(f"No licence text was found for {record['name']}.")
        yield Package(record["name"], f"conda-forge {record['version']} {record['build']}  {record['license']}", texts)


def debian_packages(files: set[Path]) -> Iterator[Package]:
    owners = {line.split(":")[0] for line in output_of("dpkg-query", "--search", *files).splitlines()}
    for name in owners:
        version = output_of("dpkg-query", "--show", "--showformat=${Version}", name)
        yield Package(name, f"Debian {version}", [Path("/usr/share/doc", name, "copyright")])


def write_licences(folder: Path, prefix: Path, files: set[Path]) -> None:
    debians = {file for file in files if file.is_relative_to("/usr/include") or file.is_relative_to("/usr/lib")}
    packages = [*conda_packages(prefix, files), *debian_packages(debians | {ZONES / "UTC"})]
    shutil.copytree(COMMON_LICENCES, folder / COMMON_LICENCES.name)
    for package in packages:
        for text in package.licence_files:
            (folder / package.name).mkdir(exist_ok=True)
            if text.is_dir():
                shutil.copytree(text, folder / package.name / text.name)
            else:
                shutil.copy(text, folder / package.name)
    lines = sorted(f"{package.name:28}{package.origin.strip()}\n" for package in packages)
    (folder / "README").write_text(INDEX_HEAD + "\n" + "".join(lines))


def lay_out(build: Path, prefix: Path, root: Path) -> None:
    output_of("cmake", "--install", build, "--prefix", root, "--strip")
    output_of("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib", root / "bin/gputriage")
    libraries = libraries_of(build / "gputriage")
    (root / "lib").mkdir()
    for name, path in libraries.items():
        shutil.copy(path, root / "lib" / name)
        if ".debug_info" in output_of("readelf", "--section-headers", path):
            output_of("strip", "--strip-unneeded", root / "lib" / name)
    # conda-forge's date library looks for them here, beside its own folder.
    shutil.copytree(ZONES, root / "share/zoneinfo", ignore=shutil.ignore_patterns("localtime", "posix", "right"))
    write_licences(root / "share/doc/gputriage/licenses", prefix, {*libraries.values(), *headers_of(build)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the portable preset")
    parser.add_argument("prefix", type=Path, help="where conda-forge's packages are installed")
    parser.add_argument("out", type=Path, help="the folder for the tarball")
    arguments = parser.parse_args()
    version = output_of(arguments.build / "gputriage", "--version").split()[-1]
    name = f"gputriage-{version}-linux-x86_64"
    tarball = arguments.out / f"{name}.tar.gz"
    with tempfile.TemporaryDirectory(dir=arguments.out) as folder:
        lay_out(arguments.build, arguments.prefix.resolve(), Path(folder, name))
        whole = Path(folder, tarball.name)
        for_anyone = ["--owner=0", "--group=0", "--numeric-owner", "--mode=u+w,go-w,a+rX"]
        output_of("tar", "--create", "--gzip", "--sort=name", *for_anyone, "--file", whole, "--directory", folder, name)
        os.replace(whole, tarball)
    print(tarball)


if __name__ == "__main__":
    main()
