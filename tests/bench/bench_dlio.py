"""What the suite costs its client, against DLIO on the same files, with no step time.

DLIO is charged for its epochs or checkpoints alone, and credited with every byte that it reads,
even ahead of an epoch's end. The suite's reading is charged with all of fio, from launch to exit.
"""

import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

from bench.measure import ROUNDS, children_cost, interleave
from support import dlio
from support.frameworks import NoInstaller, installation
from support.runner import run_fio, section

FROM_CACHE = {"invalidate": 0, "ai_step_time": 0, "numjobs": "$ncpus", "ai_epochs": 10}
# The first of DLIO's epochs starts its workers and warms the cache, and is left out.
DLIO_EPOCHS = {"epochs": ROUNDS + 2, "computation_time": 0}


def needs_dlio(benchmark):
    def run(table, folder):
        try:
            installation()
        except NoInstaller as reason:
            print(f"{benchmark.__name__}: skipped, since {reason}")
        else:
            benchmark(table, folder)

    return run


def process_tree(process):
    yield process
    for listing in Path(f"/proc/{process}/task").glob("*/children"):
        for child in listing.read_text().split():
            yield from process_tree(child)


def tree_total(process, file, label):
    texts = (Path(f"/proc/{member}/{file}").read_text() for member in process_tree(process))
    return sum(int(text.partition(label)[2].split()[0]) for text in texts)


def tree_cpu_seconds(process):
    texts = (Path(f"/proc/{member}/stat").read_text() for member in process_tree(process))
    ticks = (int(field) for text in texts for field in text.rpartition(")")[2].split()[11:15])
    return sum(ticks) / os.sysconf("SC_CLK_TCK")


def dlio_cost(paused):
    """The bytes read and the CPU-seconds of its next epoch or checkpoint."""
    process = paused.process.pid
    read, cpu_seconds = tree_total(process, "io", "rchar:"), tree_cpu_seconds(process)
    paused.resume()
    cost = SimpleNamespace(
        bytes_read=tree_total(process, "io", "rchar:") - read,
        cpu_seconds=tree_cpu_seconds(process) - cpu_seconds,
    )
    paused.resume()
    return cost


def dlio_read_rate(paused):
    cost = dlio_cost(paused)
    return cost.bytes_read / cost.cpu_seconds


def our_rate(key, engine, **options):
    """A record's count per CPU-second."""
    with children_cost() as cost:
        record = run_fio(section(engine, **options)).record
    return record[key] / cost.cpu_seconds


def compare_streaming(table, folder, workload, files, links):
    """DLIO builds its pipeline anew for every epoch. Hard links make its epochs long enough."""
    job = {"ai_profile": workload, "ai_files": files}
    data = dlio.lay_out_for("tfrecord", folder, **job)
    for shard in list((data / "train").iterdir()):
        for link in range(1, links):
            os.link(shard, shard.with_name(f"{link}_{shard.name}"))
    with dlio.paused(
        "train", workload, data, dataset={"num_files_train": links * files}, train=DLIO_EPOCHS
    ) as paused:
        dlio_cost(paused)
        table.ratio(
            f"tfrecord, {workload} from cache: bytes per CPU-second / DLIO",
            lambda: our_rate("bytes_read", "tfrecord", directory=folder, **job, **FROM_CACHE) / 1e9,
            lambda: dlio_read_rate(paused) / 1e9,
            "GB",
            at_least=5,
        )


@needs_dlio
def bench_resnet50(table, folder):
    compare_streaming(table, folder, "resnet50", files=8, links=4)


@needs_dlio
def bench_cosmoflow(table, folder):
    compare_streaming(table, folder, "cosmoflow", files=400, links=2)


def compare_small_files(table, job, data, what, *, resized_bytes, at_least=None):
    """Gives DLIO's memory between epochs. Its workers share many pages, which Pss counts once."""
    files = job["ai_files"]
    dataset = {"format": "npy", "num_files_train": files, "record_length_resize": resized_bytes}
    reader = {"batch_size": job["ai_batch"], "read_threads": job["ai_readers"]}
    with dlio.paused(
        "train", "unet3d", data, dataset=dataset, reader=reader, train=DLIO_EPOCHS
    ) as paused:
        dlio_cost(paused)
        table.ratio(
            f"epoch, 115 kB files: samples per CPU-second / {what}",
            lambda: our_rate("samples", "epoch", **job),
            lambda: files / dlio_cost(paused).cpu_seconds,
            "samples",
            at_least=at_least,
        )
        return tree_total(paused.process.pid, "smaps_rollup", "Pss:") * 1024


@needs_dlio
def bench_small_files(table, folder):
    """DLIO's ResNet-50 samples, batch and readers, as npy: the files that it reads most cheaply."""
    job = {"ai_format": "npy", "ai_files": 6400, "ai_sample_size": 114660}
    job |= {"ai_batch": 400, "ai_readers": 8}
    data = dlio.lay_out_for("epoch", folder, **job)
    job |= {"directory": folder, **FROM_CACHE}
    theirs = compare_small_files(table, job, data, "DLIO", resized_bytes=150528, at_least=10)
    # Most of DLIO's time goes on passing batches of placeholder images between its processes.
    compare_small_files(table, job, data, "DLIO, empty batches", resized_bytes=1)

    run = run_fio(section("epoch", thread=1, **job), wrapper=["/usr/bin/time", "-f", "%M"])
    ours = int(run.stderr.split()[-1]) * 1024
    detail = f"{ours / 1e6:.0f} against {theirs / 1e6:.0f} MB"
    table.figure(
        "epoch, 115 kB files: peak memory / DLIO", ours / theirs, "x", at_most=0.1, detail=detail
    )


@needs_dlio
def bench_checkpoint(table, folder):
    """One rank saves and syncs a file. Neither side is charged for deleting it."""
    size, mine, theirs = 10**9, folder / "ours", folder / "theirs"
    data = dlio.lay_out_for("epoch", folder, ai_format="npz", ai_files=14, ai_sample_size=1000)
    settings = {
        "dataset": {"num_files_train": 14, "record_length_resize": 1},
        "train": DLIO_EPOCHS,
        "workflow": {"checkpoint": True},
        "checkpoint": {"checkpoint_folder": theirs, "model_size": size},
    }
    settings["checkpoint"] |= {"checkpoint_after_epoch": 1, "epochs_between_checkpoints": 1}

    def save(size, direct):
        mine.mkdir()
        job = {"ai_mode": "save", "ai_checkpoint_size": size, "direct": direct}
        with children_cost() as cost:
            cost.bytes = run_fio(section("checkpoint", directory=mine, **job)).record[
                "bytes_written"
            ]
        shutil.rmtree(mine)
        return cost

    def our_cost(direct):
        """Less that of a tiny save, since fio's start-up would be a large part of it."""
        tiny = save(4096, direct)
        # Pages just freed are far cheaper in a virtual machine. DLIO, which runs next, gets those.
        if not direct:
            save(size, direct)
        whole = save(size, direct)
        return 1e9 * (whole.cpu_seconds - tiny.cpu_seconds) / (whole.bytes - tiny.bytes)

    def their_cost():
        cpu_seconds = dlio_cost(paused).cpu_seconds
        (saved,) = theirs.iterdir()
        cost = 1e9 * cpu_seconds / saved.stat().st_size
        saved.unlink()
        return cost

    def copying_cost():
        """The kernel's share: the same writes and sync, of bytes that cost nothing to make."""
        for _ in range(2):
            with children_cost() as cost:
                command = ["dd", "if=/dev/zero", f"of={mine}", "bs=1M", "conv=fsync", "status=none"]
                subprocess.run([*command, f"count={size >> 20}"], check=True)
            mine.unlink()
        return 1e9 * cost.cpu_seconds / size

    with dlio.paused("ckpt", "unet3d", data, **settings) as paused:
        their_cost()
        direct, floor, buffered, peer = interleave(
            lambda: our_cost(1), copying_cost, lambda: our_cost(0), their_cost
        )
    for how, cost in [("direct", direct), ("buffered", buffered)]:
        detail = f"{cost:.3g} against {peer:.3g} s"
        table.figure(
            f"checkpoint, {how} save: CPU per GB / DLIO",
            cost / peer,
            "x",
            at_most=0.5,
            detail=detail,
        )
    table.figure("dd with fsync: CPU per GB / DLIO", floor / peer, "x", detail=f"{floor:.3g} s")
