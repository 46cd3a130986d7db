"""The offload and kvcache engines against stock fio on the same requests, and their memory."""

import itertools
import os
import shutil
import time

from bench.measure import rate_of, run_stock
from support.runner import run_fio, section

TIMED = {"time_based": 1, "ramp_time": "300ms", "runtime": "800ms", "direct": 1}
TIMED_SECONDS = 1.1
STOCK = {"ioengine": "io_uring", "bs": "1m", "norandommap": 1, "refill_buffers": 1, **TIMED}
STOCK |= {"group_reporting": 1}


def stock_rate(*jobs, beside=()):
    lines = [["[stock]", *(f"{k}={v}" for k, v in (STOCK | job).items())] for job in jobs]
    result, *_ = run_stock(itertools.chain(*lines, beside)).fio_jobs
    return (result["read"]["bw_bytes"] + result["write"]["bw_bytes"]) / 1e9


def settled(folder, result):
    """Waits out the discards that follow a deletion, which would slow the next contender."""
    shutil.rmtree(folder / "fio-ai", ignore_errors=True)
    os.sync()
    time.sleep(0.5)
    return result


def peak_bytes(engine, **options):
    run = run_fio(section(engine, thread=1, **options), wrapper=["/usr/bin/time", "-f", "%M"])
    return 1024 * int(run.stderr.split()[-1]), run.record


def bench_offload(table, folder):
    """Stock fio goes through the engine's own files, with as many requests in flight."""
    for profile, mix, depth in [("bloom-7b", 100, 32), ("zero-infinity", 53, 64)]:
        job = section("offload", directory=folder, ai_profile=profile, ai_size="1g", **TIMED)
        run_fio(job + "create_only=1")
        files = ":".join(sorted(map(str, folder.rglob("*.swp")))[:32])
        stock = {"filename": files, "rw": "randrw", "rwmixread": mix, "iodepth": depth}
        table.ratio(
            f"offload, {profile}, {mix}% reads at depth {depth} / fio io_uring",
            lambda job=job: rate_of(run_fio(job).record),
            lambda stock=stock: stock_rate(stock),
            "GB/s",
            at_least=0.9,
        )
        shutil.rmtree(folder / "fio-ai")


def deleting_job(folder, per_second):
    """Writes files of a chunk's size, and gives a job that deletes them during a timed run."""
    if not per_second:
        return []
    files = [f"directory={folder}", "filename_format=old.$filenum"]
    files += [f"nrfiles={round(TIMED_SECONDS * per_second)}"]
    run_stock(["[old]", *files, "filesize=32m", "rw=write", "bs=1m", "direct=1", "refill_buffers"])
    os.sync()
    pace = ["filesize=4k", f"rate_iops={per_second}"]
    return ["[delete]", "new_group", "ioengine=filedelete", *files, *pace]


def bench_kvcache(table, folder):
    """Stock fio writes new files too. Beside a full store, it also deletes as many a second."""
    job = {"directory": folder, "ai_profile": "kvcache-8b", "ai_readers": 6, "ai_users": 6}
    job |= {"ai_context_tokens": 768, "ai_prefixes": 1, "ai_prefix_tokens": 256, "ai_turns": 3}
    job |= {"ai_output_tokens": 100, "ai_follow_up_tokens": 156, "ai_think_time": 0}
    roomy = section("kvcache", ai_size="4g", **job, **TIMED)
    full = section("kvcache", ai_size="1g", **job, **TIMED | {"ramp_time": 1})
    record = settled(folder, run_fio(roomy).record)
    mix = round(100 * record["bytes_read"] / (record["bytes_read"] + record["bytes_written"]))
    reads = {"directory": folder, "size": "1g", "nrfiles": 32, "rw": "randread"}
    writes = {"directory": folder, "size": "3g", "nrfiles": 96, "rw": "write", "unlink": 1}
    # The workers' 48 requests, two reads to a write. fio rounds a depth up to a power of two.
    reads |= {"iodepth": 32}
    writes |= {"iodepth": 16, "file_service_type": "sequential"}
    record = settled(folder, run_fio(full).record)
    evictions = round(record["evictions"] / record["seconds"])
    for what, text, deletions, at_least in [
        ("no evictions", roomy, 0, 0.9),
        (f"full, both deleting {evictions} files/s", full, evictions, 0.9),
        ("full, fio deleting nothing", full, 0, None),
    ]:
        table.ratio(
            f"kvcache, {what}, {mix}% reads / fio io_uring",
            lambda text=text: settled(folder, rate_of(run_fio(text).record)),
            lambda deletions=deletions: settled(
                folder, stock_rate(reads, writes, beside=deleting_job(folder, deletions))
            ),
            "GB/s",
            at_least=at_least,
        )


def bench_offload_memory(table, folder):
    job = {"directory": folder, "ai_hidden": 16, "ai_heads": 2, "ai_vocabulary": 2, "ai_readers": 1}
    peaks = []
    for layers in (8, 2000):
        run_fio(section("offload", ai_layers=layers, create_only=1, **job))
        peaks.append(peak_bytes("offload", ai_layers=layers, **job)[0])
    table.figure(
        "offload, peak memory with 2,000 layers / with 8", peaks[1] / peaks[0], "x", at_most=1.05
    )


def bench_kvcache_memory(table, folder):
    """An index entry has 52 B. Peaks vary by a megabyte, so it takes many chunks to tell."""
    job = {"directory": folder, "ai_token_bytes": 1, "ai_chunk_tokens": 64, "invalidate": 0}
    job |= {"ai_context_tokens": 64 * 100, "ai_turns": 1, "ai_users": 10}
    small, _ = peak_bytes("kvcache", ai_store_size=64 * 1000, ai_conversations=1, **job)
    large, record = peak_bytes("kvcache", ai_store_size=64 * 151000, ai_conversations=151, **job)
    assert record["store_bytes"] == 64 * 151000
    table.figure("kvcache, memory per cached chunk", (large - small) / 150000, "B", at_most=80)
