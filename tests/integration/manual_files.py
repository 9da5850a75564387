"""The files that the manual's commands name. They come from the demo cluster or the repository, or are made here."""

import itertools
import json
import random
import shutil
import subprocess


def bench_result(clock_mhz, requests_per_s):
    count, gap_ms = 300, (16 + 2 * requests_per_s) * (1830 / clock_mhz) ** 0.5
    totals = {"completed": count, "total_input_tokens": 1024 * count, "total_output_tokens": 128 * count}
    load = {"duration": count / requests_per_s, "request_rate": requests_per_s, "clock_mhz": clock_mhz, "tp": 4}
    return totals | load | {"median_tpot_ms": gap_ms, "median_ttft_ms": 5 * gap_ms}


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if source.is_dir() else shutil.copy)(source, target)


def write_cluster(folder, program):
    demo = folder / "logs"
    subprocess.run([program, "demo", "--out", demo], check=True, capture_output=True)
    (demo / "report.html").unlink()
    parts = {"traces": "traces/job-4109", "kernel-logs": "kernel", "inventory.csv": "inventory.csv"}
    parts |= {"sacct.txt": "slurm/sacct.txt", "events.txt": "slurm/events.txt", "archive": "nvidia-smi"}
    parts |= {"air/node02.csv": "nvidia-smi/node02.csv", "liquid/node01.csv": "nvidia-smi/node01.csv"}
    parts |= {f"runs/liquid/{job}/1/node.csv": f"nvidia-smi/node0{n}.csv" for job, n in (("burn", 4), ("llama", 5))}
    for name, source in parts.items():
        copy(demo / source, folder / name)


def write_study(folder):
    """The demo's first eight nodes, as two runs of each of four kinds."""
    rows = ["hardware,workload,path"]
    for number, (hardware, workload, _) in enumerate(itertools.product(("H100", "B200"), ("llm", "image"), "12"), 1):
        path = f"data/{hardware}/{workload}/node0{number}.csv"
        copy(folder / f"archive/node0{number}.csv", folder / path)
        rows.append(f"{hardware},{workload},{folder / path}")
    write(folder / "runs.csv", *rows)


def write_tables(folder):
    noise = random.Random(1)
    write(folder / "bare.csv", *(f"2026-03-01 12:00:{second:02},0,400" for second in range(10)))
    write(folder / "german.csv", "timestamp,index,Leistung", (folder / "bare.csv").read_text())
    groups = itertools.product(("old", "new"), range(3), range(20))
    lives = (f"{noise.randint(30, 2000)},{noise.randint(0, 1)},{batch},{cage}" for batch, cage, _ in groups)
    write(folder / "lifetimes.csv", "lifetime_days,died,batch,cage", *lives)


def write_serving(folder):
    copy(folder / "examples/synthetic-requests.csv", folder / "requests.csv")
    copy(folder / "examples/site.toml", folder / "site.toml")
    write(folder / "rates.csv", "time_s,requests_per_s", "0,2", "600,6", "1200,3")
    points = itertools.product((900, 1300, 1800), (16, 128, 1024))
    rows = (f"{mhz},{n},{12 + 100 * n / mhz},{20 + n * mhz / 9000}" for mhz, n in points)
    write(folder / "sweep.csv", "clock_mhz,batch_tokens,time_ms,energy_j", *rows)
    for name, clocks in (("benchmarks", (900, 1800)), ("more-benchmarks", (1300,))):
        for mhz in clocks:
            write(folder / f"{name}/{mhz}/result.json", json.dumps(bench_result(mhz, 1)))


def write_files(folder, root, program):
    write_cluster(folder, program)
    copy(root / "examples", folder / "examples")
    copy(root / "tests/diagnose/data/torchrun/raise.log", folder / "slurm-123.out")
    write_study(folder)
    write_tables(folder)
    write_serving(folder)
