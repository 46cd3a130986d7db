"""The checkpoint engine against stock fio on the same requests."""

import os
import shutil

from bench.measure import children_cost, interleave, stock_fio
from support.runner import run_fio, section
from support.slowfs import mounted

RANKS, DEPTH, SIZE = 2, 8, 2**30
PEAK_MEMORY = ["/usr/bin/time", "-f", "%M"]


def ours(folder, mode):
    job = {"directory": folder, "direct": 1, "bs": "1m", "iodepth": DEPTH, "numjobs": RANKS}
    job |= {"ai_profile": "arch-llama3-8b", "ai_size": SIZE, "ai_dp": RANKS, "ai_zero": 3}
    return run_fio(section("checkpoint", ai_mode=mode, **job)).record


def stock(folder, direction, **options):
    job = {"directory": folder, "direct": 1, "bs": "1m", "iodepth": DEPTH, "numjobs": RANKS}
    report = stock_fio(ioengine="io_uring", rw=direction, size=SIZE // RANKS, **job, **options)
    return report[direction]["bw_bytes"] / 1e9


def emptied(folder):
    """Both sides write new files, and start with the last ones' deletion behind them."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.sync()
    return folder


def bench_direct_save_and_restore(table, folder):
    mine, theirs = folder / "ours", folder / "stock"
    table.ratio(
        f"checkpoint, direct save, {RANKS} x 1 MiB at depth {DEPTH} / fio refill_buffers",
        lambda: ours(emptied(mine), "save")["save_bytes_per_second"] / 1e9,
        lambda: stock(emptied(theirs), "write", refill_buffers=1, end_fsync=1),
        "GB/s",
        at_least=0.95,
    )
    table.ratio(
        f"checkpoint, direct restore, {RANKS} x 1 MiB at depth {DEPTH} / fio io_uring",
        lambda: ours(mine, "restore")["restore_bytes_per_second"] / 1e9,
        lambda: stock(theirs, "read"),
        "GB/s",
        at_least=0.95,
    )

    def cpu_per_gb():
        record = ours(emptied(mine), "save")
        return record["client"]["cpu_seconds"] / record["bytes_written"] * 1e9

    table.figure("checkpoint, direct save: CPU", *interleave(cpu_per_gb), "s/GB")


def bench_memory(table, folder):
    """At full size, on a file system that does not say how full it is, for half a second."""
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        print("the 405B model's memory: skipped, needs /dev/fuse")
        return
    with mounted(folder) as fs:
        fs.hide_size()
        job = {"directory": fs.path, "ai_profile": "llama3-405b", "direct": 1, "thread": 1}
        run = run_fio(section("checkpoint", runtime="500ms", **job), wrapper=PEAK_MEMORY)
    assert run.record["bytes_written"] > 0
    peak = int(run.stderr.split()[-1]) / 1e3
    table.figure("8 ranks of the 405B model: peak memory of fio", peak, "MB", at_most=256)


def bench_planning(table, folder):
    job = {"directory": folder, "ai_profile": "llama3-405b-16k", "ai_first_rank": 9000}
    with children_cost() as cost:
        run_fio(section("checkpoint", ai_plan=1, **job))
    table.figure("8 ranks of 16,384: CPU of fio to plan them", cost.cpu_seconds, "s")
