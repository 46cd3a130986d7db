"""The tfrecord engine against stock fio, and the accelerators that it holds from cache."""

import os
import shutil

from bench.measure import children_cost, interleave, run_stock, stock_fio
from support.runner import run_fio, section

CORES = len(os.sched_getaffinity(0))
SHARDS = {"ai_profile": "resnet50", "ai_files": 8, "direct": 1, "numjobs": CORES}


def run(folder, wrapper=(), **options):
    return run_fio(section("tfrecord", directory=folder, **options), wrapper=wrapper).record


def bench_direct_reads(table, folder):
    run(folder, create_only=1, **SHARDS)
    shards = sorted(folder.glob("fio-ai/*/train/*"))
    timed = {"time_based": 1, "runtime": "1500ms"}

    def ours():
        return run(folder, ai_step_time=0, **SHARDS, **timed)["read_bytes_per_second"] / 1e9

    def stock():
        # As in the engine, each job has one request in flight for each of its files.
        jobs = min(CORES, len(shards))
        lines = ["[global]", "ioengine=io_uring", "direct=1", "bs=256k", "time_based"]
        lines += ["runtime=1500ms", f"iodepth={len(shards) // jobs}", "group_reporting"]
        for job in range(jobs):
            lines += [f"[stock{job}]", "filename=" + ":".join(map(str, shards[job::jobs]))]
        return run_stock(lines).fio_total("read", "bw_bytes") / 1e9

    table.ratio("tfrecord: direct reads with CRCs / stock fio", ours, stock, "GB/s", at_least=0.95)


def bench_writing_shards(table, folder):
    """Both are timed from outside, with their start and their syncs."""
    size = 1251 * 114719 // 2**20

    def timed(write):
        with children_cost() as cost:
            write()
        written = sum(path.stat().st_size for path in folder.rglob("*"))
        shutil.rmtree(folder)
        folder.mkdir()
        return written / cost.seconds / 1e9

    options = {
        "ioengine": "io_uring",
        "rw": "write",
        "direct": 1,
        "bs": "1m",
        "size": f"{8 * size // CORES}m",
    }
    options |= {"iodepth": 16, "numjobs": CORES, "refill_buffers": 1, "end_fsync": 1}
    table.ratio(
        "tfrecord: writing shards / stock fio",
        lambda: timed(lambda: run(folder, create_only=1, **SHARDS)),
        lambda: timed(lambda: stock_fio(directory=folder, **options)),
        "GB/s",
        at_least=0.9,
    )


def bench_64_h100s_from_cache(table, folder):
    """
    One step of 64 H100s reads 2.9 GB. Links make 12 steps out of 1.9 GB, in which each of the 512
    interleaved shards is another file, so that none is read from the CPU's cache.
    """
    run(folder, ai_profile="resnet50", ai_files=512, ai_samples_per_file=32, create_only=1)
    shards = sorted(folder.glob("fio-ai/*/train/*"))
    links = folder / "links"
    links.mkdir()
    for number in range(19 * 512):
        os.link(shards[(number + number // 512 * 64) % 512], links / f"{number:05}")
    for shard in shards:
        shard.read_bytes()
    two_cores = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]
    options = {"ai_profile": "resnet50", "ai_dataset": links, "ai_epochs": 1, "invalidate": 0}
    costs = []

    def hold():
        result = run(folder, two_cores, ai_accelerators=64, numjobs=2, **options)
        costs.append(result["client"]["cpu_seconds"] / result["bytes_read"] * 1e9)
        return result["au_percent"]

    (au,) = interleave(hold)
    table.figure(
        "tfrecord: AU of 64 H100s of resnet50, two cores, from cache", au, "%", at_least=90
    )
    table.figure("tfrecord: CPU time there, with CRCs", sorted(costs)[len(costs) // 2], "s/GB")
