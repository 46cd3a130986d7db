"""Ingest and preprocessing, seen from the file system and from their records."""

import errno
import gzip
import json
import random
from collections import Counter

import pytest

from support.runner import plan_of, run_fio, run_fio_ai, section
from support.shards import tensorflow_examples
from support.slowfs import peak_overlap
from support.together import error_of, in_own_folders

LOGS = {"ai_streams": 2, "ai_stream_size": "96k", "ai_segment_size": "32k", "ai_commit_size": "8k"}
OBJECTS = {"ai_object_writers": 2, "ai_object_size": 10000, "ai_objects": 3}
RAW = {"ai_files": 4, "ai_samples_per_file": 50, "ai_sample_size": 3000}


def ingest(directory, name="ingest", **options):
    return section("pipeline", name, directory=directory, **options)


def preprocess(directory, name="preprocess", **options):
    return section("pipeline", name, directory=directory, ai_stage="preprocess", **options)


def data_files(folder):
    return sorted(path for path in folder.glob("fio-ai/*/*/**/*") if path.is_file())


def calls_on(slowfs, word, *kinds):
    return [call for call in slowfs.calls(*kinds) if word in call.path]


def refusal(text):
    return error_of(text)["message"]


def test_bulk_ingest_is_microns_job():
    (planned,) = plan_of("ingest-bulk")
    plan = planned["plan"]
    assert (plan["streams"], plan["files"], plan["request_bytes"]) == (32, 32, 128 << 10)
    assert plan["stream_bytes"] == pytest.approx(32e9, rel=0.02)


def test_preprocess_plans_its_reduction():
    (planned,) = plan_of("preprocess")
    assert planned["plan"]["reduction_ratio"] == pytest.approx(7.9, rel=0.02)
    assert planned["plan"]["space_bytes"] == pytest.approx(275e9 + 35e9, rel=0.02)


def test_bulk_ingest_makes_the_requests_of_stock_fio(slowfs):
    def requests(word):
        calls = calls_on(slowfs, word, "write")
        by_file = [[c for c in calls if c.path == path] for path in {c.path for c in calls}]
        assert all(peak_overlap(one) == 1 for one in by_file)
        return sorted([(c.offset, c.result) for c in one] for one in by_file)

    slowfs.delay(write=0.03)
    run_fio(ingest(slowfs.path, ai_profile="ingest-bulk", ai_size="12m", numjobs=2))
    run_fio(f"[stock]\ndirectory={slowfs.path}\nrw=write\nbs=128k\nsize=384k\nnumjobs=32\nthread")
    assert requests("segment") == requests("stock")
    assert peak_overlap(calls_on(slowfs, "segment", "write")) >= 10


@pytest.mark.parametrize(("every", "story"), [(0, "owwwws"), (1, "owswswsws"), (3, "owwwsws")])
def test_segments_roll_over_and_sync_by_policy(slowfs, every, story):
    result = run_fio(ingest(slowfs.path, ai_sync_every=every, **LOGS)).record
    calls = calls_on(slowfs, "segment", "open", "write", "sync")
    stories = ["".join(c.kind[0] for c in calls if c.path == p) for p in {c.path for c in calls}]
    assert stories == 6 * [story]
    assert (result["commits"], result["files_written"]) == (24, 6)
    assert result["file_operations"] == 6 * (2 + story.count("s"))
    assert result["synced_bytes"] == result["bytes_written"] == 2 * 96 << 10


@pytest.mark.timing
def test_commit_latency_includes_what_makes_it_durable(slowfs):
    slowfs.delay(sync=0.04)
    options = {**LOGS, **OBJECTS, "ai_stream_size": "32k", "ai_sync_every": 4}
    latency = run_fio(ingest(slowfs.path, **options)).record["latency"]
    assert latency["object"]["p50_ms"] > 39
    assert latency["append"]["p50_ms"] < 39 < latency["append"]["max_ms"]
    assert latency["commit"]["count"] == 8 + 6


def test_no_block_is_written_twice(data):
    def check(folder, options):
        blocks = Counter()
        for _ in range(2):
            run_fio(ingest(folder, numjobs=3, **LOGS, **OBJECTS, **options))
            contents = [path.read_bytes() for path in data_files(folder)]
            assert sorted(map(len, contents)) == 6 * [10000] + 6 * [32 << 10]
            blocks.update(one[at : at + 512] for one in contents for at in range(0, len(one), 512))
        assert set(blocks.values()) == {1}

    cases = zip([{}, {"direct": 1, "thread": 1}, {"ai_io": "sync"}])
    in_own_folders(data, check, cases)


def test_timed_ingest_stays_within_its_space(data):
    options = {"time_based": 1, "runtime": "400ms", **LOGS, **OBJECTS}
    result = run_fio(ingest(data, **options)).record
    space = result["plan"]["space_bytes"]
    assert sum(path.stat().st_size for path in data_files(data)) <= space < result["bytes_written"]
    (data / "fio-ai" / "mine").write_text("kept")
    assert run_fio_ai("clean", "--dir", data).status == 0
    assert [path.name for path in (data / "fio-ai").iterdir()] == ["mine"]


def test_hosts_do_not_collide(data):
    for rank in range(2):
        run_fio(ingest(data, ai_world=2, ai_first_rank=rank, **LOGS))
        options = {"ai_world": 2, "ai_first_rank": rank, "ai_records_per_shard": 30}
        run_fio(preprocess(data, **RAW, **options))
    assert len(list(data.glob("fio-ai/*/logs/*/*"))) == 12
    shards = sorted(path.name for path in data.glob("fio-ai/*/train/*"))
    assert shards == [f"shard_{number:09}.tfrecord" for number in range(7)]


@pytest.mark.timing
@pytest.mark.parametrize(("write", "status"), [(0, "pass"), (0.05, "fail")])
def test_arrivals_are_judged_with_their_backlog(slowfs, write, status):
    slowfs.delay(write=write)
    load = {"ai_arrival_rate": 200, "ai_latency_target": "200ms", "ai_latency_percentile": 80}
    options = {"time_based": 1, "runtime": "700ms", "ai_streams": 2, "ai_stream_size": "8m"}
    result = run_fio(ingest(slowfs.path, ai_commit_size="4k", **load, **options)).record
    assert result["status"] == status
    if write:
        assert result["overdue_requests"] > result["commits"]
    else:
        assert result["commits_per_second"] == pytest.approx(200, rel=0.3)


@pytest.mark.timing
def test_tenants_are_judged_by_their_own_bandwidth(data):
    options = {"time_based": 1, "runtime": "1100ms", "ai_streams": 2, "ai_stream_size": "4m"}
    options |= {"ai_rate": "4m", "bs": "16k"}
    text = "".join(ingest(data, t, ai_bandwidth_target=t, **options) for t in ("2m", "6m"))
    records = run_fio(text).records
    assert [record["status"] for record in records] == ["pass", "fail"]
    assert all("never synced" in " ".join(record["reasons"]) for record in records)


@pytest.mark.peer
def test_tensorflow_finds_the_kept_samples(data):
    def check(folder, compression, direct):
        draw, samples = random.Random(2), []
        (folder / "raw").mkdir()
        for name, size in [("a", 700001), ("b", 0), ("c", 5), ("d", 1500000)]:
            stored = draw.randbytes(size // 2).ljust(size, b"\0")
            (folder / "raw" / name).write_bytes(stored)
            samples += [(at, stored[at : at + 30001]) for at in range(0, size, 30001)]
        options = {"ai_sample_size": 30001, "ai_keep_percent": 50, "ai_records_per_shard": 7}
        options |= {"ai_compression": compression, "direct": direct, "bs": "64k", "numjobs": 2}
        result = run_fio(
            preprocess(folder, ai_dataset=folder / "raw", ai_workers=3, **options)
        ).record

        key = int(result["nonce"], 16).to_bytes(8, "little")
        kept = [bytes(b ^ key[i % 8] for i, b in enumerate(raw, at)) for at, raw in samples[::2]]
        shards = data_files(folder)
        assert [image for image, _ in tensorflow_examples(shards, compression)] == kept
        stored = sum(path.stat().st_size for path in shards)
        assert result["reduction_ratio"] == pytest.approx(2200006 / stored)
        assert (result["raw_samples"], result["records"]) == (len(samples), len(kept))

    cases = [("gzip", 0), ("zlib", 1), ("none", 1)]
    in_own_folders(data, check, cases)


def test_shipped_preprocess_reduces_as_planned(data):
    text = preprocess(data, ai_profile="preprocess", ai_size="32m", numjobs=2)
    first = run_fio(text).record
    before = data_files(data)[-1].read_bytes()
    assert first["reduction_ratio"] == pytest.approx(first["plan"]["reduction_ratio"], rel=0.03)
    assert (first["filter_ratio"], first["bytes_read"]) == (4, 32 << 20)
    assert run_fio(text).record["cache_share_percent"] < 5
    assert gzip.decompress(data_files(data)[-1].read_bytes()) != gzip.decompress(before)


def test_loops_make_everything_again(data):
    result = run_fio(preprocess(data, loops=3, ai_verify=1, **RAW)).record
    assert (result["records"], result["bytes_read"]) == (600, 3 * 600000)
    assert result["bytes_written"] == 3 * sum(p.stat().st_size for p in data.rglob("*.tfrecord"))


def chain(data, **common):
    source = {**LOGS, **OBJECTS, "ai_compressibility": 60, "loops": 2}
    packing = {"ai_sample_size": 2000, "ai_keep_percent": 60, "ai_compression": "gzip"}
    common |= {"stonewall": 1, "numjobs": 2}
    return [
        ingest(data, ai_output="raw", **source, **common),
        preprocess(data, ai_input="raw", ai_output="packed", ai_verify=1, **packing, **common),
        section(
            "tfrecord", "train", directory=data, ai_profile="cosmoflow", ai_input="packed", **common
        ),
    ]


def test_ingest_feeds_preprocess_and_that_feeds_training(data):
    def check(folder, common):
        text = "".join(chain(folder, **common)) + "ai_step_time=0\n"
        for _ in range(2):
            _, packed, trained = run_fio(text).records
            assert packed["raw_samples"] == 6 * 17 + 6 * 5
            assert packed["compression_ratio"] > 2
            assert trained["samples"] == 5 * packed["records"] == 5 * 80
            assert trained["bytes_read"] == 5 * packed["shard_bytes"]
        assert sorted(path.name for path in folder.glob("fio-ai/*")) == ["packed", "raw"]

    cases = zip([{}, {"direct": 1, "thread": 1}])
    in_own_folders(data, check, cases)


def test_a_chain_is_planned_before_its_inputs_exist(data):
    def check(folder, option):
        assert len(run_fio("".join(chain(folder, **{option: 1}))).records) == 3
        assert not list(folder.iterdir())

    cases = zip(["ai_plan", "create_only"])
    in_own_folders(data, check, cases)


def test_only_a_finished_output_is_read(data):
    first, second, third = chain(data)
    assert "no earlier job with ai_output=raw" in refusal(second)
    run_fio(first + "ai_rate=100k\nruntime=100ms\n")
    assert "has not finished" in refusal(second)
    run_fio(first)
    assert "does not describe shards" in refusal(third.replace("packed", "raw"))

    path = data_files(data)[0]
    path.write_bytes(bytes(path.stat().st_size))
    assert f"{path} is corrupt" in refusal(second)
    manifest = data / "fio-ai/raw/manifest.json"
    described = json.loads(manifest.read_text())
    described["contents"]["logs"]["file_bytes"] = 0
    manifest.write_text(json.dumps(described))
    assert "is damaged" in refusal(second)


def test_output_never_takes_over_other_data(data):
    (data / "fio-ai/mine").mkdir(parents=True)
    (data / "fio-ai/mine/notes").write_text("kept")
    assert "no manifest lists" in refusal(ingest(data, ai_output="mine", **LOGS))
    run_fio(section("epoch", directory=data, ai_files=1, ai_sample_size=10))
    (dataset,) = data.glob("fio-ai/epoch-*")
    assert "holds other data" in refusal(ingest(data, ai_output=dataset.name, **LOGS))
    assert len(data_files(data)) == 1
    both = "".join(ingest(data, name, ai_output="same", **LOGS) for name in "ab")
    assert "in use by another job" in refusal(both)


def test_a_failed_write_leaves_no_finished_output(slowfs):
    slowfs.fail(200, errno.ENOSPC)
    text = ingest(
        slowfs.path, ai_output="raw", ai_streams=2, ai_stream_size="1m", bs="4k", numjobs=2
    )
    assert "cannot write" in refusal(text)
    assert not (slowfs.backing / "fio-ai/raw/complete").exists()


def test_bad_options_are_named(data):
    def check(folder, options, message):
        assert message in refusal(ingest(folder, **{**LOGS, **options}))
        assert "direct" in options or not list(folder.iterdir())

    cases = [
        ({"ai_workers": 2}, "ai_workers"),
        ({"ai_objects": 2}, "without ai_object_writers"),
        ({"ai_verify": 1}, "ingest only writes"),
        ({"ai_accelerators": 2}, "ai_accelerators"),
        ({"ai_output": "a/b"}, "expected a name"),
        ({"ai_output": "a", "time_based": 1, "runtime": 1}, "excludes time_based"),
        ({"ai_commit_size": 1000, "direct": 1}, "expected a multiple"),
        ({"ai_streams": 60000, "ai_stream_size": "1t", "ai_segment_size": "1m"}, "the limit"),
        ({"ai_stream_size": "60t", "ai_segment_size": "1t"}, "the job needs"),
        ({"ai_stage": "preprocess"}, "ai_streams"),
    ]
    in_own_folders(data, check, cases)
