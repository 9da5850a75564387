"""The programs that the manual's commands find on their PATH. Run as: manual_stand_ins.py PROGRAM ARGUMENT...

`gputriage` is the real program, with its input files put in place, its time bounded, and every address replaced by one
of the test's own. $MANUAL_RIG describes those, as JSON.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from manual_files import bench_result

RIG = json.loads(os.environ["MANUAL_RIG"])
ADDRESS = re.compile(r"://|^[\w.\[\]:-]+:\d+$|^/|^\.\./")
NO_ADDRESS_FLAGS = {"--gpu", "--since", "--until"}  # a slot or a time of day only looks like HOST:PORT
PATIENCE_S = 60


def value_of(flag, arguments):
    return arguments[arguments.index(flag) + 1] if flag in arguments else None


def put(flag, value, arguments):
    if flag not in arguments:
        arguments += [flag, ""]
    arguments[arguments.index(flag) + 1] = value


def provide_inputs(arguments):
    """Copies each fixture that is named, unless the command is to make it or an earlier one did."""
    for flag, argument in zip(["", *arguments], arguments):
        name, _, below = argument.partition("/")
        fixture = Path(RIG["fixtures"], name)
        if name.strip(".") and fixture.exists() and not Path(name).exists() and (flag != "--out" or below):
            (shutil.copytree if fixture.is_dir() else shutil.copy)(fixture, name)


def confine(arguments):
    command, bmc = arguments[0], value_of("--bmc", arguments)
    if bmc:
        put("--bmc", RIG["redfish"] if bmc.startswith("http") else RIG["ipmi"], arguments)
    if "--prometheus" in arguments:
        put("--prometheus", RIG["prometheus"], arguments)
    if command == "serve":
        put("--listen", "127.0.0.1:0", arguments)
        Path("kern.log").touch()
        put("--kernel-log", "kern.log", arguments)
    if command == "collect":
        os.environ.update(PATH=RIG["node_tools"], NODE="gpu01")
    ours = {RIG["redfish"], RIG["ipmi"], RIG["prometheus"], "127.0.0.1:0"}
    for flag, argument in zip(["", *arguments], arguments):
        if flag in NO_ADDRESS_FLAGS:
            continue
        if ADDRESS.search(argument) and argument not in ours and not argument.startswith(RIG["scratch"]):
            sys.exit(f"{argument} is not the test's own. Give it a stand-in in {__file__}.")
    if command == "control" and value_of("--config", arguments) != "control.toml":
        sys.exit("Only control.toml is known to hold the test's own addresses.")


def bound(arguments, has_job):
    if arguments[0] == "burn" or (arguments[0] == "record" and not has_job):
        put("--duration", "1s", arguments)
    if arguments[0] in ("burn", "record"):
        put("--interval", "100ms", arguments)
    if "--sensitivity" in arguments:
        put("--policy", "static,joint", arguments)
    if arguments[0] == "burn":
        # The fake's speed depends on the machine's load. So it gets no peers to lag, and a baseline is far slower.
        os.environ["FAKE_NVML"] = f"gpus=1 step_ms={5 if '--baseline' in arguments else 100}"
        if "--expect-gpus" in arguments:
            put("--expect-gpus", "1", arguments)


def run_until_stopped(command):
    """Lets a service run for a second after it has announced itself. It must still be running then."""
    with open("service.log", "w+") as log, subprocess.Popen(command, stdout=log, stderr=log) as service:
        deadline = time.monotonic() + PATIENCE_S
        while not os.path.getsize(log.name) and service.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
        time.sleep(1)
        ended_early = service.poll() is not None
        service.terminate()
        status = service.wait(PATIENCE_S)
    print(Path("service.log").read_text(), file=sys.stderr)
    return status or int(ended_early)


def gputriage(words):
    split = words.index("--") if "--" in words else len(words)
    arguments, job = words[:split], words[split:]
    provide_inputs(arguments)
    confine(arguments)
    bound(arguments, bool(job))
    command = [RIG["program"], *arguments, *job]
    is_service = arguments[0] in ("serve", "control") and not {"--restore", "--help"} & set(arguments)
    return run_until_stopped(command) if is_service else subprocess.call(command)


def logged_gputriage(words):
    """A shell overlooks a failure before && or in the background, so the test reads the statuses from a file."""
    status = 1
    try:
        status = gputriage(words)
    finally:
        with open(os.environ["MANUAL_STATUSES"], "a") as statuses:
            print(status, file=statuses)
    return status


def dev(words):
    if words[0] == "run":
        return logged_gputriage(words[1:])
    usage = subprocess.check_output([RIG["dev"], "help"], text=True, env={"PATH": os.defpath})
    return 0 if re.search(rf"^  {re.escape(words[0])} ", usage, re.MULTILINE) else f"./dev has no command {words[0]}"


def sudo(words):
    """Anything else would change the machine."""
    return logged_gputriage(words[1:]) if words[0] == "gputriage" else 0


def sleep(_):
    """Lets `while sleep` go round once."""
    marker = Path("slept")
    if marker.exists():
        marker.unlink()
        return 1
    marker.touch()
    return 0


def sbatch(words):
    """Runs the job, or each task of the array, at once."""
    tasks = [int(word.rpartition("-")[2]) for word in words if word.startswith("--array=")] or [1]
    script = words[next(i for i, word in enumerate(words) if not word.startswith("--")):]
    for task in range(1, tasks[0] + 1):
        subprocess.run(script, env={**os.environ, "SLURM_ARRAY_TASK_ID": str(task)}, stdout=sys.stderr, check=True)
    print(1)
    return 0


def vllm(words):
    """`vllm bench serve` leaves a synthetic result."""
    if words[0] == "bench":
        metadata = dict(word.split("=") for word in words[words.index("--metadata") + 1:])
        result = bench_result(float(metadata["clock_mhz"]), float(value_of("--request-rate", words)))
        Path(value_of("--result-dir", words), "result.json").write_text(json.dumps(result | metadata))
    return 0


if __name__ == "__main__":
    PROGRAMS = {"gputriage": logged_gputriage, "dev": dev, "sudo": sudo, "sleep": sleep, "sbatch": sbatch, "vllm": vllm}
    sys.exit(PROGRAMS[sys.argv[1]](sys.argv[2:]))
