"""DLIO, PyTorch and TensorFlow, in an environment of their own that is installed on first use."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support.runner import BUILD, ROOT

PROGRAMS = ROOT / "tests/frameworks"
INSTALLERS = ["micromamba", "mamba", "conda"]

# PyPI's PyTorch for Linux brings gigabytes of CUDA libraries.
FROM_CONDA_FORGE = [
    "python=3.11",
    "pip",
    "libblas=*=*openblas",
    "mpi4py=4.1.1",
    "mpich=5.0.2",
    "numpy=2.4.6",
    "pytorch-cpu=2.10.0",
]
FROM_PYPI = [
    "hydra-core==1.3.8",
    "pandas==3.1.2",
    "pillow==13.0.0",
    "psutil==7.2.2",
    "safetensors==0.8.0",
    "tensorflow-cpu==2.22.1",
]
# It requires DALI for CUDA and a profiler, which these runs do not use.
WITHOUT_DEPENDENCIES = ["dlio-benchmark==2.0.0"]


class NoInstaller(Exception):
    pass


def install(prefix):
    installer = next(filter(None, map(shutil.which, INSTALLERS)), None)
    if not installer:
        raise NoInstaller(
            f"comparing with DLIO and PyTorch needs one of {', '.join(INSTALLERS)} on PATH, "
            f"or FIO_AI_FRAMEWORKS set to an environment with the packages that {__file__} lists"
        )
    print(f"Installing DLIO, PyTorch and TensorFlow into {prefix}", file=sys.stderr, flush=True)
    shutil.rmtree(prefix, ignore_errors=True)
    create = [installer, "create", "--quiet", "--yes", "--prefix", prefix]
    pip = [prefix / "bin/python", "-m", "pip", "install", "--quiet", "--root-user-action=ignore"]
    subprocess.run(
        [*create, "--override-channels", "-c", "conda-forge", *FROM_CONDA_FORGE], check=True
    )
    subprocess.run([*pip, *FROM_PYPI], check=True)
    subprocess.run([*pip, "--no-deps", *WITHOUT_DEPENDENCIES], check=True)


@functools.cache
def installation():
    if given := os.environ.get("FIO_AI_FRAMEWORKS"):
        return Path(given).resolve()
    prefix = BUILD / "frameworks"
    stamp, wanted = (
        prefix / "installed",
        "\n".join(FROM_CONDA_FORGE + FROM_PYPI + WITHOUT_DEPENDENCIES),
    )
    if not stamp.exists() or stamp.read_text() != wanted:
        install(prefix)
        stamp.write_text(wanted)
    return prefix


def program_command(name, *arguments, ranks=1):
    """The command for a program of tests/frameworks, under MPI if it has several ranks."""
    tools = installation() / "bin"
    mpi = [tools / "mpiexec", "-n", ranks] if ranks > 1 else []
    return list(map(str, [*mpi, tools / "python", PROGRAMS / f"{name}.py", *arguments]))


def run_program(name, *arguments, ranks=1):
    """Runs it to the end, and gives what it printed."""
    command = program_command(name, *arguments, ranks=ranks)
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=600)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout
