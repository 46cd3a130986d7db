"""Several hosts on this machine: fio servers on loopback, and the tasks of mpirun."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support.command import read_result
from support.runner import BUILD, FIO_AI, environment, run_command
from support.s3 import free_port

# One path that leads each host to the folder in which it was started.
OWN_FOLDER = "/proc/self/cwd/."

# mpirun listens on every address that it finds, so it gets a network with only a loopback.
OWN_NETWORK = [
    *("unshare", "--net", *["--map-root-user"] * (os.geteuid() != 0)),
    *("sh", "-c", 'PATH=$PATH:/sbin:/usr/sbin ip link set lo up && exec "$@"', "sh"),
]

MPI_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": 1,
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
    "OMPI_MCA_rmaps_base_oversubscribe": 1,
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "PRTE_MCA_if_include": "lo",
    "HWLOC_COMPONENTS": "-gl,-opencl",
    "ASAN_OPTIONS": "detect_leaks=0",
}


def family_of(pid):
    """A process and its descendants. fio's jobs start sessions, so no group holds them."""
    children = []
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            children += path.read_text().split()
    return [pid, *(member for child in children for member in family_of(int(child)))]


def signal_all(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Server:
    def __init__(self, folder=None, **variables):
        self.port = free_port()
        self.name = f"127.0.0.1,{self.port}"
        self.process = subprocess.Popen(
            ["fio", f"--server=ip:{self.name}"],
            cwd=folder,
            env=environment(**variables),
            stdout=subprocess.DEVNULL,
        )

    def listens(self):
        return f"0100007F:{self.port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()

    def signal(self, number):
        signal_all(family_of(self.process.pid), number)


@contextmanager
def servers(*options):
    """One server for each dictionary of Server's arguments."""
    started = [Server(**each) for each in options]
    try:
        wait_until(lambda: all(server.listens() for server in started))
        yield started
    finally:
        for server in started:
            if server.process.poll() is None:
                server.signal(signal.SIGKILL)
            server.process.wait()


def on_servers(folder, hosts, *arguments):
    """The fio-ai command for servers, or for names of servers."""
    listed = folder / "hosts"
    listed.write_text("".join(f"{getattr(host, 'name', host)}\n" for host in hosts))
    return [FIO_AI, *arguments, "--hosts", listed]


def mpi_is_missing():
    if not (shutil.which("mpirun") and (BUILD / "lib/fio-ai/mpi.so").exists()):
        return "needs Open MPI"
    if subprocess.run([*OWN_NETWORK, "true"], check=False).returncode:
        return "needs network namespaces"
    return None


def under_mpi(folders, *arguments):
    """The fio-ai command with one task in each folder."""
    if reason := mpi_is_missing():
        pytest.skip(reason)
    tasks = [[":", "-n", 1, "-wdir", folder, FIO_AI, *arguments] for folder in folders]
    return [*OWN_NETWORK, "mpirun", *[word for task in tasks for word in task][1:]]


def job_arguments(folder, text, *flags, command="run", directory=None):
    """For a job's text. Its reports go to the folder's `out`."""
    (folder / "typed.fio").write_text(text)
    place = ["--dir", directory or folder, "--out", folder / "out"]
    return [command, folder / "typed.fio", *place, *flags]


def finish(folder, command):
    run = run_command(list(map(str, command)), MPI_ENVIRONMENT, timeout=100)
    assert (folder / "out").exists(), run.stderr
    run.result = read_result(folder / "out")
    run.job = run.result["jobs"][0]
    return run


@contextmanager
def training(folder, command):
    """Starts the command, and gives its process once it shows a step."""
    log = folder / "progress"
    with log.open("w") as file:
        process = subprocess.Popen(
            list(map(str, command)), env=environment(**MPI_ENVIRONMENT), stdout=file, stderr=file
        )
    try:
        wait_until(lambda: ", step " in log.read_text())
        yield process
    finally:
        if process.poll() is None:
            signal_all(family_of(process.pid), signal.SIGKILL)
        process.wait()
