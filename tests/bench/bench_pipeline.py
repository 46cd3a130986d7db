"""The pipeline engine, with compression off, against stock fio on the same mix of requests."""

import os
import shutil

from bench.measure import rate_of, run_stock, stock_fio
from support.runner import run_fio, section

CORES = len(os.sched_getaffinity(0))


def run(folder, **options):
    return run_fio(section("pipeline", directory=folder, numjobs=CORES, **options)).record


def afresh(folder, measure):
    """Each contender writes new files."""

    def contender():
        rate = measure()
        shutil.rmtree(folder)
        folder.mkdir()
        return rate / 1e9

    return contender


def stock_writers(folder, **options):
    options |= {"rw": "write", "ioengine": "psync", "thread": 1, "refill_buffers": 1}
    return stock_fio(directory=folder, end_fsync=1, **options)["write"]["bw_bytes"]


def bench_bulk_ingest(table, folder):
    ours = {"ai_profile": "ingest-bulk", "ai_size": "1536m", "direct": 1}
    stock = {"numjobs": 32, "size": "48m", "bs": "128k", "direct": 1}
    table.ratio(
        "pipeline: ingest-bulk / stock fio",
        afresh(folder, lambda: run(folder, **ours)["write_bytes_per_second"]),
        afresh(folder, lambda: stock_writers(folder, **stock)),
        "GB/s",
        at_least=0.9,
    )


def bench_synced_logs(table, folder):
    ours = {"ai_profile": "ingest-streams", "ai_object_writers": 0, "ai_size": "256m"}
    stock = {"numjobs": 16, "size": "16m", "bs": "256k", "fsync": 1, "fallocate": "none"}
    # In a virtual machine, the first use of memory for the page cache costs more than the writes.
    afresh(folder, lambda: stock_writers(folder, **{**stock, "size": "24m"}))()
    table.ratio(
        "pipeline: logs with a sync per commit / stock fio",
        afresh(folder, lambda: run(folder, **ours)["write_bytes_per_second"]),
        afresh(folder, lambda: stock_writers(folder, create_on_open=1, **stock)),
        "GB/s",
        at_least=0.9,
    )


def bench_preprocess(table, folder):
    """Stock fio reads the same raw files, and writes a quarter as much to new ones."""
    options = {"ai_profile": "preprocess", "ai_size": "1g", "ai_compression": "none"}
    options |= {"ai_workers": 8, "direct": 1}
    run(folder, create_only=1, **options)

    def ours():
        return rate_of(run(folder, **options))

    def stock():
        lines = ["[global]", "ioengine=psync", "thread", "direct=1", "bs=1m", "group_reporting"]
        for number, raw in enumerate(folder.glob("fio-ai/*/raw/*")):
            lines += [f"[read{number}]", f"filename={raw}"]
        lines += ["[write]", f"directory={folder}", "rw=write", "numjobs=8", "size=32m"]
        lines += ["refill_buffers", "end_fsync=1", "fallocate=none", "create_on_open=1", "unlink=1"]
        (job,) = run_stock(lines).fio_jobs
        seconds = max(job["read"]["runtime"], job["write"]["runtime"]) / 1e3
        return (job["read"]["io_bytes"] + job["write"]["io_bytes"]) / seconds / 1e9

    table.ratio("pipeline: preprocess, uncompressed / stock fio", ours, stock, "GB/s", at_least=0.9)
