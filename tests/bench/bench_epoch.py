"""The core and the epoch engine against stock fio on the same requests."""

import json
import os
import random
import shutil
import subprocess
import time

from bench.measure import children_cost, interleave, stock_fio
from support.runner import BUILD, run_fio, section

TIMED = {"time_based": 1, "runtime": "1500ms"}


def epoch_rate(**options):
    return run_fio(section("epoch", **options)).record["read_bytes_per_second"] / 1e9


def stock_read_rate(**options):
    return stock_fio(rw="randread", norandommap=1, **TIMED, **options)["read"]["bw_bytes"] / 1e9


def one_large_file(folder, request):
    job = {"directory": folder, "direct": 1, "ai_files": 1, "ai_sample_size": request}
    job |= {"ai_samples_per_file": 2**30 // request, "ai_batch": 16}
    run_fio(section("epoch", create_only=1, **job))
    (path,) = folder.rglob("*.bin")
    return job | TIMED, {"filename": path, "direct": 1, "bs": request}


def bench_direct_reads(table, folder):
    for request, depth in [(112 * 1024, 32), (4096, 64), (2**21, 8)]:
        job, stock = one_large_file(folder, request)
        table.ratio(
            f"epoch, direct {request // 1024} KiB reads at depth {depth} / fio io_uring",
            lambda job=job, depth=depth: epoch_rate(ai_readers=depth, ai_prefetch=8 * depth, **job),
            lambda stock=stock, depth=depth: stock_read_rate(
                ioengine="io_uring", iodepth=depth, **stock
            ),
            "GB/s",
            at_least=0.95,
        )
        shutil.rmtree(folder / "fio-ai")


def bench_threaded_transport(table, folder):
    job, stock = one_large_file(folder, 112 * 1024)
    table.ratio(
        "epoch, ai_io=sync, 112 KiB, 16 readers / fio psync, 16 jobs",
        lambda: epoch_rate(ai_io="sync", ai_readers=16, ai_prefetch=128, **job),
        lambda: stock_read_rate(ioengine="psync", numjobs=16, **stock),
        "GB/s",
        at_least=0.9,
    )


def bench_small_files(table, folder):
    job = {"directory": folder, "ai_files": 9600, "ai_folders": 100, "ai_sample_size": 115000}
    job |= {"invalidate": 0, "ai_batch": 2}
    run_fio(section("epoch", **job))
    paced = {"ai_accelerators": 48, "ai_step_time": "1.12ms", "ai_epochs": 10, "cpus_allowed": 0}
    paths = [f"{path}\n" for path in folder.rglob("*.bin")]
    listing = "".join(random.Random(1).sample(paths, len(paths)) * 10)

    def plain_loop():
        program = BUILD / "tests/programs/read_files"
        return float(subprocess.check_output(program, input=listing, text=True))

    rate, floor = interleave(
        lambda: run_fio(section("epoch", **job, **paced)).record["samples_per_second"], plain_loop
    )
    table.figure(
        "epoch, 48 x 1,786 files/s from cache on one core: share delivered",
        100 * rate / (48 * 1786),
        "%",
        at_least=90,
        detail=f"{rate:.0f} files/s; a bare open-read-close loop {floor:.0f}",
    )

    job |= {"direct": 1, "ai_readers": 32, "ai_prefetch": 128, "ai_batch": 20}
    stock = {"opendir": next(folder.glob("fio-ai/*/train/00")), "direct": 1, "bs": "112k"}
    table.ratio(
        "epoch, direct, a file opened per 115 kB / fio io_uring, files open",
        lambda: epoch_rate(**job, **TIMED),
        lambda: stock_read_rate(ioengine="io_uring", iodepth=32, **stock),
        "GB/s",
    )


def bench_content(table, folder):
    def stock():
        options = {"ioengine": "null", "rw": "write", "bs": "1m", "size": "8g", "refill_buffers": 1}
        return stock_fio(**options)["write"]["bw_bytes"] / 1e9

    table.ratio(
        "content generation / fio refill_buffers",
        lambda: float(subprocess.check_output(BUILD / "tests/programs/content_rate")) / 1e9,
        stock,
        "GB/s",
        at_least=2,
    )


def bench_layout(table, folder):
    cores = len(os.sched_getaffinity(0))

    def timed(write, total):
        with children_cost() as cost:
            write()
        for made in folder.iterdir():
            shutil.rmtree(made)
        os.sync()
        return total / cost.seconds / 1e9

    for files, size, direct in [(4000, 115 * 1024, 0), (8, 2**27, 0), (8, 2**27, 1)]:
        ours = {"ai_files": files, "ai_sample_size": size, "create_only": 1}
        stock = {"ioengine": "io_uring", "iodepth": 16, "rw": "write", "numjobs": cores}
        stock |= {"nrfiles": files // cores, "filesize": size, "bs": min(size, 2**20)}
        stock |= {"refill_buffers": 1, "fsync_on_close": 1, "file_service_type": "sequential"}
        stock |= {"create_on_open": 1, "openfiles": 16, "filename_format": "$jobnum.$filenum"}

        def write_ours(ours=ours, direct=direct):
            run_fio(section("epoch", directory=folder, direct=direct, **ours))

        def write_stock(stock=stock, direct=direct):
            (folder / "stock").mkdir()
            stock_fio(directory=folder / "stock", direct=direct, **stock)

        table.ratio(
            f"layout of {files} x {size // 1024} KiB, direct={direct} / fio, same files",
            lambda total=files * size, write=write_ours: timed(write, total),
            lambda total=files * size, write=write_stock: timed(write, total),
            "GB/s",
            at_least=0.9,
        )


def bench_hundred_million_samples(table, folder):
    """The files are made sparse and the manifest is told of them, so that this fits any disk."""
    job = {"directory": folder, "ai_sample_size": 64, "ai_samples_per_file": 10**5, "ai_batch": 256}
    run_fio(section("epoch", create_only=1, ai_files=1, **job))
    (first,) = folder.rglob("*.bin")
    for number in range(1, 1000):
        with first.with_name(f"sample_{number:09}.bin").open("wb") as file:
            file.truncate(first.stat().st_size)
    (manifest,) = folder.rglob("manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"written": {"train": 1000}}))

    launched = time.time()
    text = section("epoch", ai_files=1000, ai_accelerators=8, thread=1, **TIMED, **job)
    run = run_fio(text, wrapper=["/usr/bin/time", "-f", "%M"])
    assert run.record["plan"]["samples"] == 10**8
    delay = run.record["started_at"] - launched
    table.figure("10^8 samples: from launch to the first read", delay, "s", at_most=1)
    peak = int(run.stderr.split()[-1]) / 1e3
    table.figure("10^8 samples: peak memory of fio with the engine", peak, "MB", at_most=64)
