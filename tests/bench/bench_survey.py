"""Every engine on every transport, on small and large inputs, in plain fio and through fio-ai."""

import shutil
import statistics
from contextlib import ExitStack

from bench.measure import gigabytes, rate_of, through_the_command
from support.runner import run_fio, section
from support.s3 import MINIO, Bucket, minio

TIMED = {"time_based": 1, "runtime": "500ms", "numjobs": "$ncpus"}
SMALL_MODEL = {"ai_hidden": 96, "ai_heads": 3, "ai_vocabulary": 900, "ai_layers": 23}
LARGE_MODEL = {"ai_hidden": 1216, "ai_heads": 19, "ai_vocabulary": 9000, "ai_layers": 5}
SAVES = {"ai_optimizer_arrays": 0, "ai_tp": 4, "ai_accelerators": 4}
SHARDS = {"ai_files": 16}

# Sizes that nothing was tuned to, with no compute time: the small input, then the large.
ENGINES = {
    "epoch": [
        {"ai_files": 1500, "ai_sample_size": 3301, "ai_readers": 16, "ai_batch": 8},
        {"ai_files": 24, "ai_sample_size": 11_300_001, "ai_readers": 8},
    ],
    "tfrecord": [
        {**SHARDS, "ai_samples_per_file": 30000, "ai_sample_size": 333, "ai_batch": 2048},
        {**SHARDS, "ai_samples_per_file": 9, "ai_sample_size": 1_777_777, "ai_batch": 4},
    ],
    "checkpoint": [SMALL_MODEL | SAVES, LARGE_MODEL | SAVES],
    "vector": [
        {"ai_vectors": 90001, "ai_dimensions": 200, "ai_document_size": 1500},
        {"ai_index": "ivf", "ai_vectors": 390_001, "ai_lists": 700, "ai_document_size": 0},
    ],
    "offload": [SMALL_MODEL, LARGE_MODEL],
    "kvcache": [
        {"ai_token_bytes": 70, "ai_store_size": "30m"},
        {"ai_token_bytes": 19000, "ai_store_size": "700m"},
    ],
    "pipeline": [
        {"ai_streams": 6, "ai_stream_size": "12m", "ai_commit_size": "12k"},
        {"ai_streams": 6, "ai_stream_size": "48m", "ai_commit_size": "3m"},
    ],
}
LOCAL = {
    f"{transport}, {'direct' if direct else 'buffered'}": {"ai_io": transport, "direct": direct}
    for transport, direct in [("uring", 0), ("uring", 1), ("sync", 0), ("sync", 1), ("pmem2", 0)]
}


def survey(table, folder, what, text, env):
    """Gives the rate through fio-ai over that under plain fio."""
    plain, driven = run_fio(text, env=env).record, through_the_command(folder, text, env)
    cost = plain["client"]["cpu_seconds"] / gigabytes(plain)
    detail = f"{cost:.3g} CPU-s/GB; through fio-ai {rate_of(driven):.3g} GB/s"
    table.figure(what, rate_of(plain), "GB/s", detail=detail)
    return rate_of(driven) / rate_of(plain)


def bench_transports(table, folder):
    for engine, inputs in ENGINES.items():
        ratios = []
        for size, options in zip(["small", "large"], inputs, strict=True):
            with ExitStack() as servers:
                places, env = {path: {"directory": folder, **io} for path, io in LOCAL.items()}, {}
                if MINIO.exists():
                    bucket = Bucket(servers.enter_context(minio(folder)))
                    places["s3"], env = {"ai_url": bucket.url}, bucket.env
                for path, place in places.items():
                    text = section(engine, **options, **place, **TIMED)
                    ratios.append(survey(table, folder, f"{engine}, {size}, {path}", text, env))
            shutil.rmtree(folder / "fio-ai")
        table.figure(
            f"{engine}: through fio-ai / plain fio, median", statistics.median(ratios), "x"
        )
