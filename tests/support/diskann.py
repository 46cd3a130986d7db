"""Real DiskANN as a peer. diskannpy pins an old NumPy, so it gets an environment of its own."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from support.runner import BUILD
from support.vectors import SUFFIXES, embeddings, recall_percent, write_queries

HOME = BUILD / "diskann"
PYTHON = HOME / "venv/bin/python"
QUERIES = 300


class UnavailableError(Exception):
    pass


def install():
    done = HOME / "venv/installed"
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:"]
    if done.exists():
        return
    for command in ([sys.executable, "-m", "venv", HOME / "venv"], [*pip, "diskannpy==0.7.0"]):
        step = subprocess.run(command, capture_output=True, text=True)
        if step.returncode:
            raise UnavailableError(f"diskannpy cannot be installed: {step.stderr.strip()[-200:]}")
    done.touch()


def call(action, wrapper=(), **arguments):
    install()
    script = Path(__file__).with_name("diskann_peer.py")
    command = [*wrapper, PYTHON, script, action, json.dumps(arguments, default=str)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-1000:]


@dataclass(frozen=True)
class Index:
    """Built on first use, and kept under the build folder."""

    vectors: int
    dimensions: int
    element: str
    degree: int
    code_bytes: int = 16
    metric: str = "l2"
    latent: int = 16
    build_megabytes: int = 2000  # with too few, DiskANN builds in shards

    def __str__(self):
        return "-".join(map(str, vars(self).values()))

    @property
    def folder(self):
        return HOME / str(self)

    def build(self):
        """Returns the options with which the vector engine searches it."""
        folder = self.folder
        if not (folder / "built").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            base, queries = embeddings(
                self.vectors, QUERIES, self.dimensions, self.element, latent=self.latent
            )
            np.save(folder / "base.npy", base)
            np.save(folder / "queries.npy", queries)
            write_queries(folder, base, queries, self.metric)
            shape = {"degree": self.degree, "code_bytes": self.code_bytes, "metric": self.metric}
            call("build", folder=folder, megabytes=self.build_megabytes, **shape)
            for spent in ("base.npy", "ann_vectors.bin", "ann_mem.index.data"):
                (folder / spent).unlink(missing_ok=True)
            (folder / "built").touch()
        return {
            "ai_dataset": folder / "ann_disk.index",
            "ai_query_file": folder / f"queries.{SUFFIXES[self.element]}",
            "ai_ground_truth": folder / "truth.ibin",
        }

    def search(self, search_list, beam, cached=0, *, queries=QUERIES, threads=1, wrapper=()):
        self.build()
        settings = {"search_list": search_list, "beam": beam, "cached": cached, "top_k": 10}
        with tempfile.NamedTemporaryFile() as result:
            load = {"queries": queries, "threads": threads, "result": result.name}
            call("search", wrapper, folder=self.folder, **settings, **load)
            return SimpleNamespace(**json.load(result))

    def trace(self, search_list, beam, cached=0):
        """DiskANN's own reads and hops, seen from outside: a hop is one io_submit."""
        with tempfile.NamedTemporaryFile("r") as log:
            strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=io_submit,getppid"]
            strace += ["-e", "verbose=none", "-o", log.name]
            found = self.search(search_list, beam, cached, wrapper=strace).found
            submitted = re.findall(r"io_submit.* = (\d+)", log.read().split("getppid")[-1])
        truth = np.fromfile(self.folder / "truth.ibin", "<i4", offset=8).reshape(QUERIES, -1)
        return {
            "reads_per_query": sum(map(int, submitted)) / QUERIES,
            "hops_per_query": len(submitted) / QUERIES,
            "recall_percent": recall_percent(found, truth),
        }
