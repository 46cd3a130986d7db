"""The offload engine, seen from the file system beneath it."""

import errno
import itertools
from collections import Counter

import pytest

from support.runner import plan_of, run_fio, section
from support.slowfs import peak_overlap

# Four layers of 100,352 B, and an embedding too small to count as a fifth.
MODEL = {
    "ai_model_family": "bloom",
    "ai_layers": 4,
    "ai_hidden": 64,
    "ai_heads": 2,
    "ai_vocabulary": 2,
    "ai_tied_head": 1,
}
FILE_BYTES = 102400  # with one reader, padded to 4 KiB


def offload(directory, check=True, **options):
    options = {**MODEL, "directory": directory, "ai_readers": 1, **options}
    return run_fio(section("offload", **options), check=check)


def timed(slowfs, **options):
    offload(slowfs.path, create_only=1, **options)
    slowfs.forget()


def swap_calls(slowfs, *kinds):
    return [call for call in slowfs.calls(*kinds) if call.path.endswith(".swp")]


def file_of(call):
    folder, name = call.path.split("/")[-2:]
    return folder, int(name[:9])


@pytest.mark.parametrize(
    ("job", "parameters", "batch"),
    [("7b", 7.1e9, "32"), ("176b", 176e9, "16"), ("1t", 1.2e12, "8"), ("24t", 24.1e12, "2")],
)
def test_bloom_jobs_stream_two_bytes_per_published_parameter(job, parameters, batch):
    (record,) = plan_of(f"bloom-{job}", AI_ACCELERATORS=8)
    plan = record["plan"]
    assert plan["parameters"] == pytest.approx(parameters, rel=0.02)
    for key in ("space_bytes", "step_read_bytes"):
        assert plan[key] == pytest.approx(2 * parameters, rel=0.02)
    assert plan["step_write_bytes"] == 0
    assert record["setup"]["options"]["ai_batch"] == batch


def test_zero_infinity_keeps_and_rewrites_sixteen_bytes_per_parameter():
    plan = plan_of("zero-infinity")[0]["plan"]
    per_parameter = [
        plan[key] / plan["parameters"]
        for key in ("space_bytes", "step_write_bytes", "step_read_bytes")
    ]
    assert per_parameter == pytest.approx([16, 16, 18], rel=0.001)


def test_outlook_gives_each_gpu_a_tebibyte_and_100_gigabytes_a_second():
    plan = plan_of("zero-infinity-outlook", AI_ACCELERATORS=8)[0]["plan"]
    assert plan["parameters"] == pytest.approx(100e12, rel=0.02)
    assert plan["space_bytes"] == pytest.approx(8 * 2**40, rel=0.02)
    assert plan["demand_read_bytes_per_second"] == pytest.approx(8 * 100e9, rel=0.02)
    assert plan["search_option"] == "ai_accelerators"


def test_inference_reads_the_layers_that_do_not_fit_once_per_token(slowfs):
    options = {"ai_resident_memory": "150k", "ai_steps": 3, "loops": 2, "ai_batch": 5, "bs": "32k"}
    timed(slowfs, **options)
    record = offload(slowfs.path, ai_verify=1, **options).record
    assert [file_of(call)[1] for call in swap_calls(slowfs, "open")] == [0, 1, 2] * 6
    assert max(call.result for call in swap_calls(slowfs, "read")) == 32768
    assert not swap_calls(slowfs, "write")
    assert record["bytes_read"] == record["verified_bytes"] == 18 * FILE_BYTES
    assert record["tokens_per_second"] * record["seconds"] == pytest.approx(6 * 5)


def test_training_goes_forward_backward_and_through_the_optimizer(slowfs):
    timed(slowfs, ai_mode="training")
    slowfs.delay(write=0.003)
    record = offload(slowfs.path, ai_mode="training", ai_steps=2, ai_verify=1).record
    layers = range(4)
    states = [[("optimizer", 6 * layer + part) for part in range(6)] for layer in layers]
    reads = [("parameters", layer) for layer in [*layers, *reversed(layers)]]
    writes = [("gradients", layer) for layer in reversed(layers)]
    for layer in layers:
        reads += [("gradients", layer), *states[layer]]
        writes += [*states[layer], ("parameters", layer)]
    assert [file_of(call) for call in swap_calls(slowfs, "read")] == reads * 2
    assert [file_of(call) for call in swap_calls(slowfs, "write")] == writes * 2
    for file in set(writes):
        calls = [call for call in swap_calls(slowfs, "read", "write") if file_of(call) == file]
        assert peak_overlap(calls) == 1
    # The first step's gradients, and all of the second step, are this run's own bytes.
    assert record["verified_bytes"] == (4 + 36) * FILE_BYTES
    assert record["step_seconds"] == pytest.approx(record["seconds"] / 2)


def test_slow_writes_hold_back_the_reads(slowfs):
    timed(slowfs, ai_mode="training")
    slowfs.delay(write=0.004)
    offload(slowfs.path, ai_mode="training", ai_prefetch=0, invalidate=0)
    optimizer = [call for call in swap_calls(slowfs, "read", "write") if "optimizer" in call.path]
    unwritten = itertools.accumulate(1 if call.kind == "read" else -1 for call in optimizer)
    assert max(unwritten) <= 2
    assert not swap_calls(slowfs, "sync")


@pytest.mark.parametrize("clones", [{"numjobs": 3}, {"numjobs": 2, "thread": 1, "ai_io": "sync"}])
def test_ranks_share_each_layer_and_never_write_the_same_bytes(data, clones):
    options = {"ai_mode": "training", "ai_world": 4, "ai_accelerators": 2, "ai_readers": 2}
    options |= {"ai_layers": 1}
    pages = Counter()
    for first_rank in (0, 2, 2):
        run = offload(data, ai_first_rank=first_rank, ai_verify=1, direct=1, **options, **clones)
        assert run.record["bytes_written"] == run.fio_total("write") == 8 * 4 * 16384
        newest = max(data.glob("fio-ai/*/manifest.json"), key=lambda path: path.stat().st_mtime_ns)
        pages.update(path.read_bytes()[:512] for path in newest.parent.rglob("*.swp"))
    assert len(list(data.glob("fio-ai/*"))) == 2
    assert (len(pages), max(pages.values())) == (3 * 32, 1)


@pytest.mark.timing
@pytest.mark.parametrize(
    ("read_seconds", "prefetch", "au", "status"),
    [(0.01, 2, 100, "pass"), (0.04, 0, 50, "fail"), (0.08, 2, 50, "fail")],
)
def test_prefetch_hides_reads_that_are_faster_than_compute(
    slowfs, read_seconds, prefetch, au, status
):
    options = {"ai_step_time": "160ms", "ai_steps": 3, "ai_prefetch": prefetch, "ai_au_target": 80}
    timed(slowfs, **options)
    slowfs.delay(read=read_seconds)
    record = offload(slowfs.path, **options).record
    assert au - 15 <= record["au_percent"] <= au
    assert record["status"] == status


@pytest.mark.timing
def test_a_scaled_run_keeps_the_rates_and_reports_the_whole_model(data):
    options = {"ai_layers": 400, "ai_step_time": "8s", "ai_size": "500k", "ai_batch": 16}
    options |= {"time_based": 1, "runtime": "1s", "ramp_time": "200ms", "ai_prefetch": 8}
    record = offload(data, invalidate=0, **options).record
    assert record["plan"]["stored_layers"] == 5
    assert record["read_bytes_per_second"] == pytest.approx(400 * FILE_BYTES / 8, rel=0.15)
    assert record["tokens_per_second"] == pytest.approx(16 / 8, rel=0.15)
    assert any("ai_size" in reason for reason in record["reasons"])


def test_a_size_below_two_layers_thins_them_and_leaves_enough_to_judge(data):
    record = offload(data, ai_size="40k").record
    assert (record["status"], record["bytes_read"]) == ("pass", 12 * 20480)
    assert record["steps"] == pytest.approx(record["bytes_read"] / (4 * FILE_BYTES))


def test_a_short_run_is_inconclusive_and_memory_is_not_taken_for_storage(data):
    offload(data, invalidate=0)
    record = offload(data, invalidate=0, ai_step_time="4ms").record
    assert (record["status"], record["cache_share_percent"]) == ("inconclusive", 100)
    assert offload(data).record["cache_share_percent"] == 0


def test_damaged_weights_and_failed_writes_are_errors(slowfs):
    timed(slowfs)
    (path,) = slowfs.backing.rglob("000000002_param*")
    with path.open("r+b") as file:
        file.seek(70000)
        file.write(bytes(8))
    assert "the byte at offset 7000" in offload(slowfs.path, False, ai_verify=1).stderr
    timed(slowfs, ai_mode="training")
    slowfs.fail(60, errno.ENOSPC)
    assert offload(slowfs.path, False, ai_mode="training").record["status"] == "error"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ai_resident_memory": "1g"}, "nothing is offloaded"),
        ({"ai_dataset": "/"}, "ai_dataset does not apply"),
        ({"ai_fsync": 1}, "ai_fsync has no effect in inference"),
        ({"ai_size": "4k"}, "ai_size: 2 files need at least"),
        ({"ai_accelerators": 1000, "ai_readers": 1000}, "at most 65536 ai_readers"),
        ({"ai_layers": None}, "ai_layers"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(data, options, message):
    assert message in offload(data, False, **options).record["error"]["message"]
    assert not list(data.iterdir())


@pytest.mark.timing
def test_writes_left_undone_at_the_end_do_not_pass_slow_storage(slowfs):
    options = {"ai_mode": "training", "ai_layers": 16, "ai_step_time": "1440ms", "ai_prefetch": 20}
    timed(slowfs, **options)
    # Write-backs fall behind, by less than the buffers hold until the run ends.
    slowfs.delay(write=0.012)
    record = offload(slowfs.path, time_based=1, runtime="1650ms", direct=1, **options).record
    assert record["write_bytes_per_second"] < 0.85 * record["plan"]["demand_write_bytes_per_second"]
    assert record["status"] != "pass"
