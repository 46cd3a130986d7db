"""The tfrecord engine, seen from the file system and from its records."""

import errno
import gzip
import os
import random
from collections import Counter

import pytest

from support.runner import plan_of, run_fio, section
from support.shards import record, record_head
from support.slowfs import peak_overlap
from support.together import error_of, in_own_folders, together

SMALL = {"ai_files": 8, "ai_samples_per_file": 10, "ai_sample_size": 4000, "ai_batch": 4}


def job(directory, **options):
    return section("tfrecord", directory=directory, **{**SMALL, **options})


def own_job(folder, **options):
    return section("tfrecord", directory=folder, ai_dataset=folder, **options)


def watched(slowfs, **options):
    """Runs a job, and gives its record and the calls on its shards after they were laid out."""
    slowfs.forget()
    result = run_fio(job(slowfs.path, **options)).record
    laid_out = max((c.ended for c in slowfs.calls("rename")), default=0)
    calls = [c for c in slowfs.calls() if c.path.endswith(".tfrecord") and c.started > laid_out]
    return result, calls


def only(kind, calls):
    return [call for call in calls if call.kind == kind]


def test_published_figures():
    def check(case):
        name, accel_type, figures = case
        (planned,) = plan_of(name, AI_ACCEL_TYPE=accel_type)
        assert {key: planned["plan"][key] for key in figures} == pytest.approx(figures, rel=0.02)

    rate = "demand_read_bytes_per_second"
    cases = [
        ("bert", "v100", {"demand_samples_per_second": 49.6, "checkpoint_bytes": 4.03e9}),
        ("resnet50", "h100", {rate: 204.8e6, "documented_bytes": 1024 * 1251 * 114660}),
        ("resnet50", "a100", {rate: 105.4e6}),
        ("cosmoflow", "h100", {rate: 808e6, "documented_bytes": 524288 * 2828486}),
        ("cosmoflow", "a100", {rate: 513.3e6}),
    ]
    together(check, cases)


def test_compressed_cosmoflow_has_the_real_sizes(data):
    options = {"ai_profile": "cosmoflow-gzip", "ai_files": 1, "ai_epochs": 1, "ai_verify": 1}
    result = run_fio(section("tfrecord", directory=data, **options)).record
    (shard,) = data.glob("fio-ai/*/train/*")
    assert result["bytes_read"] == shard.stat().st_size == pytest.approx(2.83e6, rel=0.02)
    assert result["plan"]["demand_read_bytes_per_second"] == pytest.approx(808e6, rel=0.02)
    assert len(gzip.decompress(shard.read_bytes())) == pytest.approx(16 << 20, abs=100)


@pytest.mark.timing
def test_scaled_resnet50_reads_at_its_rate(data):
    options = {"ai_profile": "resnet50", "ai_size": "230m", "ai_epochs": 1, "invalidate": 0}
    result = run_fio(section("tfrecord", directory=data, **options)).record
    computing = result["seconds"] - result["stall_seconds"]
    assert result["sample_bytes"] / computing == pytest.approx(204.8e6, rel=0.05)
    assert (result["steps"], result["plan"]["shards"]) == (5, 8)


def test_shards_are_read_as_tensorflow_reads_them(slowfs):
    result, calls = watched(slowfs, ai_sample_size=60000, ai_readers=3, ai_epochs=2)
    size = next(slowfs.backing.glob("fio-ai/*/train/*")).stat().st_size
    reads = [(0, 262144), (262144, 262144), (524288, size - 524288)]
    calls = only("read", calls)
    for path in {call.path for call in calls}:
        assert [(c.offset, c.result) for c in calls if c.path == path] == 2 * reads
    assert result["latency"]["read"]["count"] == 16 * 4  # with the one that finds the end
    assert result["bytes_read"] == result["sample_bytes"] == 2 * 8 * size
    assert (result["samples"], result["steps"], result["shards_opened"]) == (160, 40, 16)


@pytest.mark.parametrize(("prefetch", "at_once"), [(0, 4), (2, 12)])
def test_each_reader_opens_two_shards_early(slowfs, prefetch, at_once):
    slowfs.delay(read=0.1)
    options = {"ai_accelerators": 2, "ai_readers": 2, "numjobs": 2, "ai_steps": 1}
    result, calls = watched(slowfs, ai_files=20, ai_prefetch=prefetch, **options)
    assert peak_overlap(only("read", calls)) == result["shards_opened"] == at_once


def epoch_orders(slowfs, **options):
    _, calls = watched(slowfs, ai_readers=1, ai_prefetch=0, ai_epochs=3, **options)
    opened = [call.path for call in only("open", calls)]
    return [tuple(opened[at : at + 8]) for at in range(0, 24, 8)]


def test_shard_order_changes_only_where_the_workload_shuffles(slowfs):
    (fixed,) = set(epoch_orders(slowfs))
    shuffled = epoch_orders(slowfs, ai_shuffle_files=1, randseed=1)
    assert len({fixed, *shuffled}) == 4
    assert {tuple(sorted(order)) for order in shuffled} == {fixed}
    assert shuffled != epoch_orders(slowfs, ai_shuffle_files=1, randseed=2)


def test_hosts_share_out_the_shards(slowfs):
    opened = Counter()
    for rank in (0, 2):
        _, calls = watched(
            slowfs, ai_world=4, ai_first_rank=rank, ai_accelerators=2, ai_shuffle_files=1
        )
        opened.update(call.path for call in only("open", calls))
    assert list(opened.values()) == 8 * [1]


def test_first_batch_waits_for_the_shuffle_buffer(data):
    def check(folder, buffer, needed):
        options = {"ai_steps": 1, "ai_prefetch": 0, "ai_readers": 2, "bs": 512}
        result = run_fio(job(folder, ai_shuffle_buffer=buffer, **options)).record
        assert (result["samples"], result["records_read"]) == (4, needed)

    cases = [(0, 4), (50, 53)]
    in_own_folders(data, check, cases)


def test_loaders_stay_within_the_prefetch(data):
    options = {"ai_step_time": "60s", "runtime": "300ms", "ai_readers": 2, "bs": 512}
    result = run_fio(job(data, ai_prefetch=3, ai_samples_per_file=20, **options)).record
    # The batch in use, three more, and three records in each of the six open shards.
    assert result["records_read"] == 4 * 4 + 6 * 3
    assert result["status"] == "inconclusive"


@pytest.mark.timing
def test_slow_storage_lowers_utilisation_by_its_share(slowfs):
    slowfs.throttle(1e6)
    options = {"ai_step_time": "8ms", "ai_samples_per_file": 24, "ai_readers": 2, "bs": "8k"}
    result, _ = watched(slowfs, **options)
    assert result["au_percent"] == pytest.approx(100 * 1e6 / (4 * 4055 / 0.008), rel=0.15)
    assert result["status"] == "fail"


def test_cache_share_is_measured(data):
    def check(folder, invalidate, share, compression):
        options = {"ai_compression": compression, "ai_compressibility": 50, "ai_epochs": 2}
        result = run_fio(job(folder, invalidate=invalidate, **options)).record
        assert result["epochs"][1]["cache_share_percent"] == pytest.approx(share, abs=2)

    cases = [(1, 0), (0, 100)]
    in_own_folders(
        data, check, [(*case, compression) for case in cases for compression in ["none", "gzip"]]
    )


def test_counts_hold_however_it_is_driven(data):
    def check(folder, options):
        options = {"ai_accelerators": 2, "ai_verify": 1, "loops": 2, "numjobs": 3, **options}
        run = run_fio(job(folder, ai_shuffle_files=1, ai_shuffle_buffer=7, **options))
        assert (run.record["samples"], run.record["dropped_samples"]) == (160, 0)
        assert run.fio_total("read") == run.record["bytes_read"]

    cases = zip(
        [
            {"ai_io": "sync", "ai_compression": "zlib", "ai_sample_stdev": 3000},
            {"thread": 1, "direct": 1, "ai_compression": "gzip"},
            {"direct": 1, "iodepth": 1, "ai_sample_size": 1},
            {"ai_eval_every": 1, "ai_eval_files": 3, "ai_model_parallel": 2, "ai_accelerators": 4},
        ]
    )
    in_own_folders(data, check, cases)


def write_shards(folder, *counts):
    for number, count in enumerate(counts):
        (folder / f"part-{number:02}").write_bytes(count * record(100))


def test_uneven_shards_end_and_count_what_is_dropped(data):
    draw, text, expected = random.Random(3), "", []
    while len(expected) < 40:
        counts = [draw.choice([0, 1, 2, 3, 9, 40]) for _ in range(draw.choice([1, 3, 8, 25]))]
        streams, batch = draw.randint(1, 4), draw.randint(1, 5)
        dealt = [count for count in counts if count]
        poorest = min(sum(dealt[hand::streams]) for hand in range(streams))
        # Where dealing leaves a stream without a batch, all streams read everything.
        steps = poorest // batch or sum(counts) // (batch * streams)
        if not steps:
            continue
        folder = data / str(len(expected))
        folder.mkdir()
        write_shards(folder, *counts)
        (folder / "part-0.idx").write_text("0 116\n116 116\n")
        (folder / "dataset_info.json").write_text("{}\n")
        options = {
            "ai_readers": draw.randint(1, 5),
            "ai_prefetch": draw.randint(0, 3),
            "ai_shuffle_files": draw.randint(0, 1),
            "ai_shuffle_buffer": draw.choice([0, 2, 30]),
            "numjobs": draw.randint(1, 2),
            "bs": draw.choice([100, 4096]),
        }
        text += own_job(folder, ai_accelerators=streams, ai_batch=batch, ai_epochs=3, **options)
        samples = steps * batch * streams
        expected.append((3 * samples, 3 * (sum(counts) - samples), 2))
    records = run_fio(text, timeout=30).records
    found = [(r["samples"], r["dropped_samples"], r["plan"]["text_files"]) for r in records]
    assert found == expected


@pytest.mark.parametrize("numjobs", [1, 2])
def test_next_files_wait_for_the_slowest_of_the_round(slowfs, numjobs):
    for number in range(8):
        (slowfs.backing / f"part-{number}").write_bytes(record(100 if number else 40000))
    slowfs.delay(read=0.02)
    options = {"ai_readers": 2, "ai_batch": 4, "bs": 4096, "numjobs": numjobs}
    assert run_fio(own_job(slowfs.path, **options)).record["samples"] == 8
    slowest = max(call.ended for call in slowfs.calls("read") if call.path.endswith("part-0"))
    last_opened = {call.path[-1]: call.started for call in slowfs.calls("open")}
    assert sorted(name for name, at in last_opened.items() if at > slowest) == ["6", "7"]


def test_smoke_reads_little_of_a_large_shard(data):
    def check(folder, pack):
        (folder / "large").write_bytes(pack(100000 * record(100)))
        result = run_fio(own_job(folder, ai_size="smoke", ai_batch=4)).record
        assert result["samples"] == 24
        assert result["bytes_read"] <= 262144

    cases = zip([bytes, gzip.compress])
    in_own_folders(data, check, cases)


def flip(stored, offset):
    return stored[:offset] + bytes([stored[offset] ^ 4]) + stored[offset + 1 :]


THREE = 3 * record(40000)


def test_damage_is_reported_with_its_place(data):
    def check(folder, stored, message):
        (folder / "good").write_bytes(THREE)
        (folder / "worse").write_bytes(stored)
        error = error_of(own_job(folder, ai_accelerators=2, numjobs=2))
        assert error["kind"] == "io"
        assert error["message"].startswith(f"{folder}/worse is ")
        assert message in error["message"]

    cases = [
        (flip(THREE, 100000), "corrupt: record 2 at offset 80032: the payload"),
        (flip(THREE, 40017), "corrupt: record 1 at offset 40016: the length"),
        (flip(THREE, 1), "record 0 at offset 0: the length"),
        (THREE[:-1], "truncated: record 2 at offset 80032"),
        (THREE + record_head(2**64 - 1) + b"x", "truncated: record 3 at offset 120048"),
        (THREE + record_head(2**40), "truncated: record 3 at offset 120048"),
        (gzip.compress(flip(THREE, 50000)), "corrupt: record 1 at offset 40016 of the inflated"),
        (gzip.compress(THREE)[:-3], "truncated: record 3 at offset 120048 of the inflated"),
    ]
    in_own_folders(data, check, cases)


def test_generated_shards_that_changed_are_refused(data):
    run_fio(job(data, create_only=1))
    first, second, *_ = sorted(data.glob("fio-ai/*/train/*"))
    stored = first.read_bytes()
    first.write_bytes(second.read_bytes())
    assert "not the one written" in error_of(job(data, ai_verify=1))["message"]
    first.write_bytes(stored + stored)
    assert "too long" in error_of(job(data))["message"]
    os.truncate(first, len(stored) // 2)
    assert f"record 5 at offset {len(stored) // 2}" in error_of(job(data))["message"]


def test_a_failed_read_ends_all_accelerators(slowfs):
    options = {"ai_files": 2, "ai_accelerators": 2, "numjobs": 2, "ai_compression": "gzip"}
    run_fio(job(slowfs.path, create_only=1, **options))
    slowfs.fail(200, errno.EIO)
    error = error_of(job(slowfs.path, bs=100, **options))
    assert error["kind"] == "io"
    assert "cannot read" in error["message"]


def test_bad_options_are_named(data):
    def check(folder, options, message):
        error = error_of(job(folder, **options))
        assert error["kind"] == "input"
        assert message in error["message"]

    cases = [
        ({"ai_dali_index": 1, "ai_compression": "gzip"}, "ai_dali_index needs"),
        ({"ai_sample_size": "3g"}, "at most 2 GB"),
        ({"ai_batch": 100}, "fewer than one batch"),
        ({"ai_input": "other"}, "ai_files"),
    ]
    in_own_folders(data, check, cases)


def test_a_dataset_without_records_is_refused(data):
    (data / "README").write_text("nothing here\n")
    assert "holds no TFRecord records" in error_of(own_job(data))["message"]
