"""What the epoch engine reads, seen from outside it."""

import os
import re
import subprocess
import zlib
from collections import Counter

import numpy as np
import pytest

from support.runner import plan_of, run_fio, section

SMALL = {"ai_files": 48, "ai_sample_size": 5000, "ai_batch": 2, "ai_accelerators": 3}


def train(directory, **options):
    return run_fio(section("epoch", directory=directory, **SMALL | options))


def samples_in(folder, part="train"):
    return sorted(path for path in folder.glob(f"fio-ai/*/{part}/**/*") if path.is_file())


def order_read(slowfs, **options):
    slowfs.forget()
    train(slowfs.path, ai_accelerators=1, ai_readers=1, ai_epochs=2, **options)
    paths = [call.path for call in slowfs.calls("read") if "sample_" in call.path]
    return paths[:48], paths[48:]


@pytest.mark.adapter
@pytest.mark.parametrize(("transport", "clones", "thread"), [("uring", 5, None), ("sync", 2, 1)])
def test_inotify_sees_each_file_once_per_epoch(data, transport, clones, thread):
    train(data, create_only=1, ai_folders=4)
    command = ["inotifywait", "-mr", "-e", "open,close_nowrite,delete", "--format", "%e %f", data]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as watch:
        while "established" not in watch.stderr.readline():
            pass
        run = train(data, ai_folders=4, ai_epochs=3, ai_io=transport, numjobs=clones, thread=thread)
        (data / "end").touch()
        (data / "end").unlink()
        events = list(iter(watch.stdout.readline, "DELETE end\n"))
        watch.terminate()
    opens = Counter(line.split()[1] for line in events if line.startswith("OPEN sample_"))
    assert opens == {path.name: 3 for path in samples_in(data)}
    assert (run.record["samples"], run.record["steps"]) == (144, 24)
    assert run.record["setup"]["transport"] == transport


def test_the_order_is_new_each_epoch_and_follows_the_seed(slowfs):
    first, second = order_read(slowfs, randseed=1)
    assert len(set(first)) == 48
    assert sorted(first) == sorted(second)
    assert first != second
    assert first != sorted(first)
    assert order_read(slowfs, randseed=1) == (first, second)
    assert order_read(slowfs, randseed=2)[0] != first


def test_hosts_of_one_world_share_out_an_epoch(slowfs):
    for first_rank, accelerators in [(0, 2), (2, 1)]:
        train(slowfs.path, ai_world=3, ai_first_rank=first_rank, ai_accelerators=accelerators)
    reads = Counter(call.path for call in slowfs.calls("read") if "sample_" in call.path)
    assert list(reads.values()) == [1] * 48


@pytest.mark.adapter
def test_bytes_agree_with_strace_and_fio(data):
    options = {**SMALL, "ai_sample_size": 300000, "ai_sample_stdev": 100000, "bs": "128k"}
    train(data, create_only=1, **options)
    trace = ["strace", "-ff", "-y", "-s0", "-e", "trace=pread64", "-o", data / "trace"]
    run = run_fio(
        section("epoch", directory=data, ai_io="sync", numjobs=2, **options), wrapper=trace
    )
    text = "".join(path.read_text() for path in data.glob("trace.*"))
    sizes = [int(size) for size in re.findall(r"sample_\d+\.bin>.* = (\d+)", text)]
    on_disk = sum(path.stat().st_size for path in samples_in(data))
    assert sum(sizes) == run.fio_total("read") == run.record["bytes_read"] == on_disk
    assert len(sizes) == run.fio_total("read", "total_ios")
    assert max(sizes) == 128 * 1024


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give up the right to lock memory")
def test_buffers_are_not_pinned_under_a_limit_that_rings_share(data):
    limited = ["prlimit", "--memlock=8388608", "setpriv", "--bounding-set=-ipc_lock"]
    trace = ["strace", "-f", "-e", "trace=io_uring_register", "-o", data / "trace"]
    options = {**SMALL, "direct": 1, "ai_verify": 1, "ai_accelerators": 6, "numjobs": 6}
    job = section("epoch", directory=data, ai_io="uring", **options)
    assert run_fio(job, wrapper=[*limited, *trace]).record["samples"] == 48
    calls = (data / "trace").read_text()
    assert "IORING_REGISTER_PROBE" in calls
    assert "IORING_REGISTER_BUFFERS" not in calls


@pytest.mark.adapter
@pytest.mark.parametrize("thread", [None, 1])
def test_bytes_agree_with_fio_after_a_ramp(data, thread):
    run = train(data, numjobs=2, thread=thread, ramp_time="150ms", runtime="200ms", time_based=1)
    assert run.fio_total("read") == run.record["bytes_read"] > 0
    assert 0.19 < run.record["seconds"] < 0.5


@pytest.mark.parametrize("direct", [0, 1])
@pytest.mark.parametrize(
    "shape",
    [
        {"ai_sample_size": 1},
        {"ai_sample_size": 70001, "ai_sample_stdev": 30000, "bs": "16k", "ai_format": "npz"},
        {"ai_sample_size": 3001, "ai_samples_per_file": 17, "ai_files": 6, "ai_format": "npy"},
        {"ai_sample_size": 9001, "ai_samples_per_file": 8, "ai_files": 6, "bs": "4k"},
        {"ai_folders": 3, "ai_folder_depth": 3},
    ],
    ids=str,
)
def test_any_shape_is_read_whole_and_verified(data, shape, direct):
    record = train(data, direct=direct, ai_verify=1, numjobs=2, **shape).record
    files = samples_in(data)
    headers = 128 * len(files) * (shape.get("ai_format") == "npy")
    assert record["sample_bytes"] == sum(path.stat().st_size for path in files) - headers
    assert record["samples"] == len(files) * shape.get("ai_samples_per_file", 1)


def test_samples_inside_files_are_each_read_once(slowfs):
    train(slowfs.path, ai_files=3, ai_samples_per_file=20, ai_sample_size=100)
    reads = [(c.path, c.offset, c.result) for c in slowfs.calls("read") if "sample_" in c.path]
    assert len(reads) == len(set(reads)) == 60
    assert {read[1:] for read in reads} == {(100 * index, 100) for index in range(20)}


def test_an_npz_is_read_in_the_order_numpy_reads_it(slowfs):
    train(slowfs.path, ai_format="npz", ai_sample_size=300000 - 630, ai_files=6)
    reads = [(c.offset, c.result) for c in slowfs.calls("read") if c.path.endswith("0.npz")]
    assert reads == [(0, 4096), (299978, 22), (4096, 258048), (262144, 37856)]


def test_leftovers_are_dropped_and_groups_share_a_stream(data):
    record = train(data, ai_files=29, ai_accelerators=8, ai_model_parallel=4, ai_epochs=2).record
    assert (record["steps"], record["samples"], record["dropped_samples"]) == (14, 56, 2)


def test_evaluation_passes_read_their_own_files(data):
    options = {"ai_eval_every": 2, "ai_eval_files": 9, "ai_eval_batch": 1, "ai_epochs": 2}
    record = train(data, loops=2, **options).record
    assert len(samples_in(data, "valid")) == 9
    assert (record["samples"], record["evaluation"]["samples"]) == (4 * 48, 2 * 9)
    assert record["bytes_read"] == (4 * 48 + 2 * 9) * 5000


def test_numpy_loads_what_is_written(data):
    train(data, ai_format="npz", ai_sample_stdev=2000, create_only=1)
    train(data, ai_format="npy", ai_samples_per_file=3, ai_files=2, create_only=1)
    for path in samples_in(data):
        loaded = np.load(path)
        if path.suffix == ".npz":
            assert loaded["x"].size == path.stat().st_size - 630
            assert loaded["y"].shape == (1,)
        else:
            assert loaded.shape == (3, 5000)


def test_content_neither_compresses_nor_repeats_unless_asked(data):
    def written(**options):
        folder = data / str(len(list(data.iterdir())))
        folder.mkdir()
        train(folder, ai_sample_size=65536, create_only=1, **options)
        return b"".join(path.read_bytes() for path in samples_in(folder))

    def unique_share(content, block):
        blocks = [content[at : at + block] for at in range(0, len(content), block)]
        return len(set(blocks)) / len(blocks)

    plain = written() + written()
    assert unique_share(plain, 512) == 1
    assert len(zlib.compress(plain, 1)) >= len(plain)
    halved = written(buffer_compress_percentage=50)
    assert len(zlib.compress(halved)) / len(halved) == pytest.approx(0.5, abs=0.04)
    assert unique_share(written(dedupe_percentage=50), 4096) == pytest.approx(0.5, abs=0.07)


def test_a_users_tree_is_read_as_it_is(data):
    tree, outside = data / "my data", data / "outside"
    (tree / "a/b c").mkdir(parents=True)
    outside.mkdir()
    (tree / "a/b c/é $x.jpg").write_bytes(b"x" * 3_000_001)
    (tree / "empty").touch()
    (tree / "not\udcffutf8\n").write_bytes(b"y")
    np.savez_compressed(outside / "deflated.npz", x=np.arange(100000))
    np.savez(outside / "stored.npz", x=np.arange(1000), y=[1])
    (tree / "folder link").symlink_to(outside)
    (tree / "file link").symlink_to(outside / "stored.npz")
    before = {path: path.stat().st_mtime_ns for path in data.rglob("*")}
    for direct in (0, 1):
        record = run_fio(section("epoch", directory=data, ai_dataset=tree, direct=direct)).record
        linked = sum(path.stat().st_size for path in [*outside.iterdir(), tree / "file link"])
        assert (record["samples"], record["sample_bytes"]) == (6, 3_000_002 + linked)
    assert before == {path: path.stat().st_mtime_ns for path in data.rglob("*")}


def test_a_users_file_is_cut_into_records(data):
    (data / "rows.bin").write_bytes(bytes(1050))
    options = {"ai_dataset": data / "rows.bin", "ai_samples_per_file": 2, "ai_sample_size": 100}
    record = run_fio(section("epoch", **options)).record
    assert (record["samples"], record["bytes_read"]) == (10, 1000)


@pytest.mark.parametrize("shape", [{}, {"ai_files": 2, "ai_samples_per_file": 300}], ids=str)
def test_every_epoch_misses_the_page_cache_unless_told_otherwise(data, shape):
    def shares(**options):
        record = train(data, ai_epochs=3, **shape, **options).record
        return [epoch["cache_share_percent"] for epoch in record["epochs"]], record["reasons"]

    cached, reasons = shares(invalidate=0)
    assert cached[1:] == [100, 100]
    assert any("memory" in reason for reason in reasons)
    assert max(shares()[0]) < 5
    if not shape:
        assert shares(ai_cache_ratio=0.5)[0] == [0, 100, 100]


MB = 1e6


@pytest.mark.parametrize(
    ("job", "accel_type", "accelerators", "rate"),
    [
        ("resnet50-files", "a100-40gb", 8, 1715 * MB),
        ("resnet50-files", "a100-80gb", 1, 280 * MB),
        ("resnet50-flat", "", 1, 215 * MB),
        ("resnet50-slow-disk", "", "", 1715 * MB),
        ("unet3d", "v100", 1, 411 * 2**20),
        ("unet3d", "a100", 1, 1613.5 * MB),
        ("unet3d", "h100", 1, 3177.1 * MB),
        ("unet3d", "b200", 1, 6334.6 * MB),
        ("retinanet", "b200", 1, 163 * MB),
        ("retinanet", "mi355", 1, 163 * MB),
    ],
)
def test_shipped_jobs_demand_the_published_rate(job, accel_type, accelerators, rate):
    (record,) = plan_of(job, AI_ACCEL_TYPE=accel_type, AI_ACCELERATORS=accelerators)
    assert record["plan"]["demand_read_bytes_per_second"] == pytest.approx(rate, rel=0.02)


@pytest.mark.parametrize(
    ("job", "key", "figure"),
    [
        ("resnet50-files", "documented_bytes", 1_300_000 * 115e3),
        ("retinanet", "documented_bytes", 1_170_301 * 322_957),
        ("dlrm", "mean_sample_bytes", 327_680),
        ("llm-tokens", "mean_sample_bytes", 2048),
        ("deepcam", "documented_bytes", 8e12),
        ("rnnt", "documented_bytes", 30e9),
        ("open-catalyst", "documented_bytes", 23e9),
    ],
)
def test_shipped_jobs_have_the_published_size(job, key, figure):
    assert plan_of(job)[0]["plan"][key] == pytest.approx(figure, rel=0.02)


def test_sizes_follow_the_rule_the_memory_or_the_user():
    (ruled,) = plan_of("unet3d", AI_ACCELERATORS=40, AI_ACCEL_TYPE="v100")
    memory = ruled["setup"]["memory_bytes"]
    assert ruled["plan"]["samples"] == max(500 * 4 * 40, -(-5 * memory // 146600628))
    for job, size, expected in [
        ("unet3d-partial-cache", "", 2 * memory),
        ("resnet50-cached", "", min(memory / 2, 149.5e9)),
        ("retinanet", "20g", 20 * 2**30),
        ("dlrm", "1g", 2**30),
    ]:
        plan = plan_of(job, AI_SIZE=size)[0]["plan"]
        assert plan["dataset_bytes"] == pytest.approx(expected, rel=0.02)
