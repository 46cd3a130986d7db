"""Every engine on every local transport, and the command at ten times the usual scale."""

import itertools
import json
import os
import shutil

from bench.measure import children_cost, interleave
from support.runner import run_fio, run_fio_ai, section, shipped_job

TIMED = {"time_based": 1, "runtime": "500ms"}
MODEL = {"ai_hidden": 768, "ai_heads": 12, "ai_vocabulary": 9000, "ai_layers": 7}
# Sizes that nothing was tuned to, with no compute time.
ENGINES = {
    "epoch": {"ai_files": 1500, "ai_sample_size": 173001, "ai_readers": 16, "ai_batch": 8},
    "tfrecord": {
        "ai_files": 16,
        "ai_samples_per_file": 900,
        "ai_sample_size": 17777,
        "ai_batch": 64,
    },
    "checkpoint": {**MODEL, "ai_optimizer_arrays": 0, "ai_tp": 4, "ai_accelerators": 4},
    "vector": {"ai_vectors": 90001, "ai_dimensions": 200, "ai_document_size": 1500},
    "offload": MODEL,
    "kvcache": {"ai_token_bytes": 9000, "ai_store_size": "400m"},
    "pipeline": {"ai_streams": 6, "ai_stream_size": "48m", "ai_commit_size": "192k"},
}
PATHS = [("uring", 0), ("uring", 1), ("sync", 0), ("sync", 1), ("pmem2", 0)]


def job_text(engine, folder, transport, direct):
    options = ENGINES[engine] | TIMED | {"ai_io": transport, "direct": direct}
    return section(engine, directory=folder, numjobs="$ncpus", **options)


def gigabytes(record):
    return (record["bytes_read"] + record["bytes_written"]) / 1e9


def bench_transports(table, folder):
    for engine in ENGINES:
        for transport, direct in PATHS:
            record = run_fio(job_text(engine, folder, transport, direct)).record
            cost = record["client"]["cpu_seconds"] / gigabytes(record)
            table.figure(
                f"{engine}, ai_io={transport}, direct={direct}",
                gigabytes(record) / record["seconds"],
                "GB/s",
                detail=f"{cost:.3f} CPU-s/GB",
            )
        shutil.rmtree(folder / "fio-ai")


def bench_through_the_command(table, folder):
    numbers = itertools.count()
    for engine in ENGINES:
        text = job_text(engine, folder, "uring", 1)
        (folder / "job.fio").write_text(text)

        def through_command():
            out = folder / f"out{next(numbers)}"
            run_fio_ai("run", folder / "job.fio", "--out", out)
            (record,) = json.loads((out / "result.json").read_text())["jobs"]
            return gigabytes(record) / record["seconds"]

        def plain(text=text):
            record = run_fio(text).record
            return gigabytes(record) / record["seconds"]

        table.ratio(f"{engine} through fio-ai / through plain fio", through_command, plain, "GB/s")
        shutil.rmtree(folder / "fio-ai")


def seconds_of(*arguments):
    with children_cost() as cost:
        assert run_fio_ai(*arguments, timeout=600).status == 0
    return cost.seconds


def bench_command_at_scale(table, folder):
    for what, words in [
        ("13 million files", ["resnet50-files", "--set", "ai_files=13000000"]),
        ("1,600 accelerators", ["unet3d", "--accelerators", 1600]),
        ("8 ranks of 163,840", ["llama3-405b-16k", "--set", "ai_dp=1280"]),
        ("a model of 1,260 layers", ["llama3-405b", "--set", "ai_layers=1260"]),
    ]:
        (seconds,) = interleave(lambda words=words: seconds_of("plan", *words))
        table.figure(f"fio-ai plan, {what}", seconds, "s")

    files = ["--set", "ai_files=50000", "--set", "ai_sample_size=1000", "--dir", folder]
    table.figure("fio-ai prepare, 50,000 small files", seconds_of("prepare", "rnnt", *files), "s")
    twin = folder / "twin"
    shutil.copytree(folder / "fio-ai", twin)
    os.sync()
    ours = seconds_of("clean", "--dir", folder)
    with children_cost() as cost:
        shutil.rmtree(twin)
    table.figure("fio-ai clean, 50,000 files", ours, "s", detail=f"rmtree: {cost.seconds:.2g} s")

    text = shipped_job("blender").read_text()
    records = folder / "records"
    records.mkdir()
    for number, record in enumerate(
        run_fio(text, env={"AI_DIR": folder, "AI_SIZE": "smoke"}).records
    ):
        (records / f"fio-ai-{number}.json").write_text(json.dumps(record))
    seconds = seconds_of("report", records, "--out", folder / "report")
    table.figure("fio-ai report, eight tenants", seconds, "s")
