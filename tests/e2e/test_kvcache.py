"""The kvcache engine, seen from the file system beneath it."""

import errno
from collections import Counter

import numpy
import pytest

from support.runner import plan_of, run_fio, run_fio_ai, section
from support.slowfs import peak_overlap

CHUNK = 16 * 1024
# Prompts of 72, 104 and 136 tokens: 2 shared chunks, and 2, 4 and 6 of the conversation's own.
TALK = {
    "ai_token_bytes": 1024,
    "ai_chunk_tokens": 16,
    "ai_prefix_tokens": 32,
    "ai_context_tokens": 40,
    "ai_output_tokens": 20,
    "ai_follow_up_tokens": 12,
    "ai_turns": 3,
    "ai_users": 1,
    "ai_store_size": "4m",
}


def job(directory, **options):
    return section("kvcache", **{**TALK, "directory": directory, **options})


def kvcache(directory, check=True, **options):
    return run_fio(job(directory, **options), check=check)


def chunk_calls(slowfs, *kinds):
    return [call for call in slowfs.calls(*kinds) if call.path.endswith(".pt")]


@pytest.mark.parametrize(("name", "token", "users"), [("8b", 131072, 200), ("70b", 327680, 70)])
def test_shipped_jobs_have_the_published_bytes_per_token(name, token, users):
    plan = plan_of(f"kvcache-{name}", AI_ACCELERATORS=2)[0]["plan"]
    assert (plan["token_bytes"], plan["chunk_bytes"]) == (token, 256 * token)
    assert plan["users"] == 2 * users
    assert plan["space_bytes"] / plan["working_set_bytes"] == pytest.approx(1.5, abs=0.1)


def test_turns_load_their_history_in_order_and_store_only_full_new_chunks(slowfs):
    record = kvcache(slowfs.path, ai_readers=1, ai_verify=1, invalidate=0).record
    written = [call.path for call in chunk_calls(slowfs, "write")]
    read = [written.index(call.path) for call in chunk_calls(slowfs, "read")]
    second = [0, 1, *range(8, 14)]
    assert read == [*range(4), *range(6), *second[:2], *second[:4], *second[:6]]
    assert [path.stat().st_size for path in slowfs.backing.rglob("*.pt")] == [CHUNK] * 14
    assert not chunk_calls(slowfs, "sync", "unlink")
    assert (record["turns"], record["generated_tokens"]) == (6, 120)
    assert record["hit_percent"] == pytest.approx(100 * 22 * 16 / (2 * (72 + 104 + 136)))
    assert record["verified_bytes"] == record["bytes_read"] == 22 * CHUNK
    assert (record["latency"]["load"]["count"], record["latency"]["store"]["count"]) == (22, 14)


def test_eviction_takes_the_end_of_the_oldest_conversation_and_spares_the_prefix(slowfs):
    record = kvcache(slowfs.path, ai_readers=1, ai_store_size=10 * CHUNK).record
    written = [call.path for call in chunk_calls(slowfs, "write")]
    assert [written.index(call.path) for call in chunk_calls(slowfs, "unlink")] == [7, 6, 5, 4]
    assert (record["evictions"], record["loads"]) == (4, 22)


@pytest.mark.parametrize(
    "options",
    [
        {"numjobs": 3, "ai_store_size": 2 * CHUNK},
        {"numjobs": 2, "thread": 1, "ai_io": "sync", "ai_store_size": 24 * CHUNK, "bs": "4k"},
        {"numjobs": 2, "ai_format": "entries", "ai_chunk_tokens": None, "ai_store_size": "400k"},
    ],
    ids=["thrashing", "threads", "entries"],
)
def test_busy_store_stays_within_its_size_and_never_serves_a_wrong_file(slowfs, options):
    talk = {"ai_users": 6, "ai_context_tokens": "5-40 / 60-90", "ai_turns": "1-4", "ai_prefixes": 2}
    slowfs.delay(unlink=0.001)
    run = kvcache(slowfs.path, ai_verify=1, **talk, **options)
    sizes, peak = Counter(), 0
    for call in sorted(slowfs.calls("write", "unlink"), key=lambda call: call.ended):
        if "manifest" not in call.path:
            sizes[call.path] = sizes[call.path] + call.result if call.kind == "write" else 0
            peak = max(peak, sizes.total())
    record = run.record
    assert 0.7 * record["plan"]["space_bytes"] < peak <= record["plan"]["space_bytes"]
    assert sizes.total() == record["store_bytes"]
    assert record["evictions"] > 0
    assert record["conversations"] == 12
    assert record["verified_bytes"] == run.fio_total("read")


def test_workers_bound_the_files_in_flight_whatever_numjobs_is(slowfs):
    slowfs.delay(write=0.02)
    kvcache(slowfs.path, ai_users=4, ai_turns=1, ai_readers=3, numjobs=2, ai_conversations=1)
    assert peak_overlap(chunk_calls(slowfs, "write")) == 3


def test_entries_are_synced_npy_files_and_a_new_run_replaces_the_old(data, slowfs):
    entries = {"ai_format": "entries", "ai_chunk_tokens": None, "ai_conversations": 1}
    kvcache(slowfs.path, invalidate=0, **entries)
    assert len([call for call in slowfs.calls("sync") if call.path.endswith(".npy")]) == 4
    heads = set()
    for _ in range(2):
        record = kvcache(data, direct=1, ai_verify=1, **entries).record
        arrays = [numpy.load(path) for path in data.glob("fio-ai/*/*.npy")]
        assert sorted(array.shape for array in arrays) == [(32, 1024)] * 3 + [(40, 1024)]
        assert sum(path.stat().st_size for path in data.glob("fio-ai/*/*.npy")) == 136 * 1024 + 512
        assert record["hit_tokens"] == 72 + 104
        heads.update(array[0].tobytes() for array in arrays)
    assert len(heads) == 8
    assert run_fio_ai("clean", "--dir", data).status == 0
    assert not (data / "fio-ai").exists()


def test_tenants_and_hosts_keep_separate_stores_and_twins_are_refused(data):
    run = run_fio(job(data, name="a") + job(data, name="b") + job(data, name="b", ai_first_rank=1))
    assert [record["stores"] for record in run.records] == [14] * 3
    assert len(list(data.rglob("*.pt"))) == 3 * 14
    assert "in use by another job" in run_fio(job(data) * 2, check=False).stderr


def test_loads_miss_the_page_cache_unless_told_otherwise(data):
    assert kvcache(data).record["cache_share_percent"] == 0
    record = kvcache(data, invalidate=0).record
    assert record["cache_share_percent"] == 100
    assert any("client's memory" in reason for reason in record["reasons"])


@pytest.mark.timing
def test_compute_and_thinking_set_the_pace(data):
    times = {"ai_prefill_time": "1ms", "ai_decode_time": "5ms", "ai_think_time": "50ms"}
    record = kvcache(data, ai_conversations=1, invalidate=0, **times).record
    least = (72 + 40 + 40) * 0.001 + 3 * 20 * 0.005 + 2 * 0.05
    assert least <= record["seconds"] < least + 0.3


@pytest.mark.timing
def test_arrivals_come_at_their_rate_and_move_what_the_plan_says(data):
    options = {"ai_arrival_rate": 300, "ai_latency_target": "400ms", "ai_latency_percentile": 90}
    options |= {"time_based": 1, "runtime": "1500ms", "ramp_time": "200ms", "numjobs": 2}
    record = kvcache(data, ai_users=8, invalidate=0, **options).record
    plan = record["plan"]
    assert (record["status"], plan["search_option"]) == ("pass", "ai_arrival_rate")
    assert record["turns_per_second"] == pytest.approx(300, rel=0.2)
    assert record["hit_percent"] == pytest.approx(plan["best_hit_percent"], abs=2)
    for rate in ("read_bytes_per_second", "write_bytes_per_second"):
        assert record[rate] == pytest.approx(plan[f"demand_{rate}"], rel=0.2)


def test_storage_too_slow_to_take_the_stores_fails_the_target(slowfs):
    slowfs.delay(write=0.1)
    options = {"ai_arrival_rate": 200, "ai_latency_target": "50ms", "ai_users": 4}
    record = kvcache(slowfs.path, time_based=1, runtime="500ms", **options).record
    assert record["status"] == "fail"
    assert record["overdue_requests"] > 40


def test_a_backlog_of_stores_fails_while_free_users_still_hide_it(slowfs):
    slowfs.delay(write=0.02)
    options = {"ai_arrival_rate": 100, "ai_latency_target": "1s", "ai_latency_percentile": 50}
    options |= {"ai_users": 500, "ai_readers": 1, "time_based": 1, "runtime": "700ms"}
    record = kvcache(slowfs.path, **options).record
    assert (record["status"], record["within_target_percent"]) == ("fail", 100)
    assert record["store_backlog_turns"] > 30


def test_a_counted_run_with_arrivals_ends_with_its_conversations(data):
    record = kvcache(data, ai_users=4, ai_arrival_rate=2000, loops=2, numjobs=2).record
    assert 16 <= record["conversations"] < 20


@pytest.mark.parametrize("nth", [9, 31, 75])
def test_a_failed_operation_is_an_error(slowfs, nth):
    slowfs.fail(nth, errno.EIO)
    run = kvcache(slowfs.path, False, ai_store_size=6 * CHUNK, numjobs=2)
    assert (run.record["status"], run.record["error"]["kind"]) == ("error", "io")
    assert "Input/output error" in run.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ai_turns": "8-2"}, "ai_turns=8-2: expected"),
        ({"ai_context_tokens": "16,384"}, "ai_context_tokens=16,384: expected"),
        ({"ai_think_time": "1-2"}, "ai_think_time=1-2: expected"),
        ({"ai_turns": "1/2", "ai_output_tokens": "1/2/3"}, "ai_turns lists 2 kinds of user"),
        ({"ai_chunk_tokens": 1000}, "must fill 1 to 65536 chunks"),
        ({"ai_store_size": "1k"}, "cannot hold a file"),
        ({"ai_store_size": "100t"}, "the limit is 200000000"),
        ({"ai_format": "entries"}, "ai_chunk_tokens has no effect"),
        ({"ai_arrival_rate": 5, "ai_think_time": "1s"}, "ai_think_time has no effect"),
        ({"ai_latency_percentile": 90}, "no effect without ai_latency_target"),
        ({"ai_layers": 2}, "ai_layers has no effect with ai_token_bytes"),
        ({"ai_dataset": "/"}, "ai_dataset does not apply"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(data, options, message):
    assert message in kvcache(data, False, **options).record["error"]["message"]
    assert not list(data.iterdir())
