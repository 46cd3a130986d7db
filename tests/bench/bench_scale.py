"""The engines and the command at ten times the usual files, ranks and tensors."""

import json
import os
import shutil

from bench.measure import children_cost, interleave, rate_of, through_the_command
from support.runner import run_fio, run_fio_ai, section, shipped_job

READING = {"time_based": 1, "runtime": "1s"}
SAVING = {"ai_heads": 8, "ai_vocabulary": 2048, "ai_optimizer_arrays": 1, "ai_zero": 3}
MODEL = {**SAVING, "ai_layers": 32, "ai_hidden": 640}

# What grows, the engine, its options, and those of the usual and of the tenfold job.
TENFOLD = [
    ("files", "epoch", {"ai_sample_size": 8000, "ai_batch": 32, "ai_readers": 32, **READING},
     {"ai_files": 6000}, {"ai_files": 60000}),
    ("accelerators", "epoch", {"ai_sample_size": 8000, "ai_files": 12800, "ai_batch": 4, **READING},
     {"ai_accelerators": 8}, {"ai_accelerators": 80}),
    ("shards", "tfrecord", {"ai_sample_size": 20000, "ai_batch": 64, **READING},
     {"ai_files": 40, "ai_samples_per_file": 1000}, {"ai_files": 400, "ai_samples_per_file": 100}),
    ("ranks", "checkpoint", MODEL, {"ai_dp": 8}, {"ai_dp": 80}),
    ("tensors", "checkpoint", {**SAVING, "ai_dp": 8},
     {"ai_layers": 32, "ai_hidden": 640}, {"ai_layers": 320, "ai_hidden": 200}),
    ("ranks, resharded", "checkpoint", {**MODEL, "ai_tp": 4, "ai_restore_tp": 2},
     {"ai_dp": 2}, {"ai_dp": 20}),
    ("vectors", "vector", {"ai_element": "uint8", "ai_document_size": 0, **READING},
     {"ai_vectors": 300_000}, {"ai_vectors": 3_000_000}),
    ("layers", "offload", {"ai_heads": 8, "ai_vocabulary": 2048, "ai_hidden": 320, **READING},
     {"ai_layers": 32}, {"ai_layers": 320}),
    ("users", "kvcache", {"ai_token_bytes": 4096, "ai_store_size": "3g", **READING},
     {"ai_users": 16}, {"ai_users": 160}),
    ("streams", "pipeline", {"ai_stream_size": "12m", "ai_commit_size": "256k", **READING},
     {"ai_streams": 8}, {"ai_streams": 80}),
]  # fmt: skip


def bench_ten_times(table, folder):
    for what, engine, options, usual, tenfold in TENFOLD:
        job = {"directory": folder, "direct": 1, "numjobs": "$ncpus", **options}

        def rate(size, engine=engine, job=job):
            return rate_of(run_fio(section(engine, **job, **size), timeout=600).record)

        table.ratio(
            f"{engine}, ten times the {what} / the usual",
            lambda rate=rate, size=tenfold: rate(size),
            lambda rate=rate, size=usual: rate(size),
            "GB/s",
        )
        text = section(engine, **job, **tenfold)
        table.ratio(
            f"{engine}, {what} tenfold: through fio-ai / plain fio",
            lambda text=text: rate_of(through_the_command(folder, text)),
            lambda rate=rate, size=tenfold: rate(size),
            "GB/s",
        )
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
