"""Side-by-side measurement. Machines are noisy, so targets are ratios from interleaved runs."""

import json
import os
import resource
import statistics
import time
from contextlib import contextmanager
from types import SimpleNamespace

from support.runner import run_fio, run_fio_ai

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "5"))
PINS = os.getuid() == 0 or resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] == resource.RLIM_INFINITY


def take_turns(*contenders):
    """Calls each in turn, several times over, and gives what they return in each round."""
    return [[contender() for contender in contenders] for _ in range(ROUNDS)]


def medians(rounds):
    return [statistics.median(values) for values in zip(*rounds, strict=True)]


def interleave(*contenders):
    return medians(take_turns(*contenders))


def run_stock(lines):
    """The engines' buffers lie in huge pages and are pinned for direct I/O, so fio's are too."""
    lines = list(lines)
    if "direct=1" in lines and PINS:
        lines = [line + "\nfixedbufs" * (line == "ioengine=io_uring") for line in lines]
    env = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
    return run_fio("\n".join(lines), env=env, timeout=600)


def stock_fio(**options):
    """fio's own report on one job with a built-in engine, summed over its clones."""
    lines = [f"{key}={value}" for key, value in options.items()]
    return run_stock(["[stock]", "group_reporting", *lines]).fio_jobs[0]


def gigabytes(record):
    return (record["bytes_read"] + record["bytes_written"]) / 1e9


def rate_of(record):
    return gigabytes(record) / record["seconds"]


def through_the_command(folder, text, env=None):
    (folder / "job.fio").write_text(text)
    run = run_fio_ai("run", folder / "job.fio", "--out", folder / "out", env=env)
    assert run.status in (0, 1), run.stderr
    (record,) = json.loads((folder / "out/result.json").read_text())["jobs"]
    return record


@contextmanager
def children_cost():
    """The wall and CPU seconds of the programs run inside the block."""
    cost = SimpleNamespace()
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    yield cost
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cost.seconds = time.monotonic() - started
    cost.cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


class Table:
    def __init__(self):
        self.rows = self.missed = 0

    def figure(self, what, value, unit="", *, at_least=None, at_most=None, detail=""):
        met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
        target = f">= {at_least}" if at_least else f"<= {at_most}" if at_most else ""
        self.rows += bool(target)
        self.missed += not met
        verdict = "" if not target else "met" if met else "MISSED"
        print(f"{what:<66} {value:>8.4g} {unit:<6} {target:<8} {verdict:<6} {detail}", flush=True)

    def ratio(self, what, ours, peer, unit, *, at_least=None, at_most=None):
        """`ours` and `peer` each run once and return a figure in `unit`."""
        rounds = take_turns(ours, peer)
        mine, theirs = medians(rounds)
        each = [one / other for one, other in rounds]
        detail = (
            f"{mine:.4g} against {theirs:.4g} {unit}; rounds {min(each):.2f} to {max(each):.2f}"
        )
        self.figure(what, mine / theirs, "x", at_least=at_least, at_most=at_most, detail=detail)
