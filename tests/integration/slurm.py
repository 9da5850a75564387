"""A real Slurm on one machine, run from a temporary folder by whoever runs the tests."""

import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
import unittest
from contextlib import ExitStack
from pathlib import Path

from harness import eventually

CONFIG = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
PluginDir={plugins}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 {node}
PartitionName=all Nodes=localhost Default=YES
"""
ACCOUNTING = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort={ports[2]}
AccountingStoragePass={folder}/munge.socket
AccountingStorageTRES=gres/gpu
"""
DATABASE = """\
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoInAddrAny
DbdHost=localhost
DbdAddr=127.0.0.1
DbdPort={ports[2]}
SlurmUser={user}
PluginDir={plugins}
PidFile={folder}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={ports[3]}
StorageUser={user}
"""


def wait_until(condition, what, folder, seconds=40):
    log = folder / "daemons.log"
    eventually(condition, seconds, 0.2, lambda: f"waited {seconds} s for {what}:\n{log.read_text()}")


def free_ports():
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(4)]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start_accounting(serve, folder, fields):
    """Starts MariaDB, with an empty folder and no accounts, and then slurmdbd."""
    database, daemon = shutil.which("mariadbd"), shutil.which("slurmdbd")
    if database is None or daemon is None:
        raise RuntimeError("slurmdbd or MariaDB is absent: run this test through ./dev integration")
    ports = fields["ports"]
    (folder / "database").mkdir()
    places = [f"--basedir={Path(database).parents[1]}", f"--datadir={folder}/database", f"--socket={folder}/db.socket"]
    access = [f"--user={fields['user']}", "--skip-grant-tables", "--bind-address=127.0.0.1", f"--port={ports[3]}"]
    serve(database, "--no-defaults", *places, *access, "--innodb-log-file-size=8M", "--debug-no-sync")
    wait_until(lambda: listens(ports[3]), "MariaDB", folder)
    (folder / "slurmdbd.conf").touch(0o600)
    (folder / "slurmdbd.conf").write_text(DATABASE.format(**fields))
    serve(daemon, "-D")
    wait_until(lambda: listens(ports[2]), "slurmdbd", folder)


def start(folder: Path, stack: ExitStack, accounting=False, node="", settings="") -> dict[str, str]:
    """Returns the environment in which sbatch reaches it. Closing `stack` stops it.

    `node` is added to the node's line of slurm.conf, and `settings` to the file.
    """
    daemon = shutil.which("slurmctld-wlm")
    if daemon is None:
        raise RuntimeError("Slurm is absent: run this test through ./dev integration")
    if not ipaddress.ip_address(socket.gethostbyname(socket.gethostname())).is_loopback:
        raise unittest.SkipTest("Slurm listens on the address of this machine's name, which is not loopback")
    prefix = Path(daemon).parents[1]
    (plugins,) = prefix.glob("lib/*/slurm-wlm")
    fields = {"user": getpass.getuser(), "folder": folder, "plugins": plugins, "ports": free_ports(), "node": node}
    (folder / "slurm.conf").write_text(settings + (CONFIG + (ACCOUNTING if accounting else "")).format(**fields))
    # Nothing here uses cgroups, but left to detect their version, slurmd stops where none is mounted.
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    for name in ("state", "spool"):
        (folder / name).mkdir()
    environment = {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "SLURM_CONF": str(folder / "slurm.conf"),
        "LD_LIBRARY_PATH": f"{plugins}:{plugins.parent}",
    }

    log = stack.enter_context((folder / "daemons.log").open("w"))

    def serve(*command):
        process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stderr=log, cwd=folder)
        stack.callback(process.wait)
        stack.callback(process.terminate)

    folder.chmod(0o755)  # munged wants its socket within everyone's reach
    key = folder / "munge.key"
    key.touch(0o600)
    key.write_bytes(os.urandom(128))
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    serve(prefix / "sbin/munged", "--foreground", f"--socket={folder}/munge.socket", *files)
    wait_until((folder / "munge.socket").exists, "munged", folder)
    if accounting:
        start_accounting(serve, folder, fields)
    # Slurm's code asks which daemon it runs in by the program's name, which Debian's installation would provide.
    for name in ("slurmctld", "slurmd", "slurmstepd"):
        (folder / name).symlink_to(prefix / f"sbin/{name}-wlm")
    serve(folder / "slurmctld", "-D")
    serve(folder / "slurmd", "-D", "-N", "localhost", "-d", folder / "slurmstepd")
    return environment
