"""Verdicts and times against closed forms, on storage of known speed."""

import pytest

from support.runner import run_fio, section, shipped_job
from support.slowfs import peak_overlap

pytestmark = pytest.mark.timing


def train(directory, check=True, **options):
    return run_fio(
        section("epoch", directory=directory, ai_sample_size=1000, **options), check=check
    )


def within_three_tries(measure, expected, tolerance):
    """A busy machine only ever adds delay, so one clean run shows that the arithmetic is right."""
    seen = []
    while len(seen) < 3 and not any(abs(value - expected) <= tolerance for value in seen):
        seen.append(measure())
    assert seen[-1] == pytest.approx(expected, abs=tolerance), seen


@pytest.mark.parametrize(("prefetch", "au"), [(1, 100 * 40 / 100), (0, 100 * 40 / 140)])
def test_au_under_a_known_delay(slowfs, prefetch, au):
    options = {"ai_files": 20, "ai_accelerators": 2, "numjobs": 2, "ai_readers": 1}
    train(slowfs.path, create_only=1, **options)
    slowfs.delay(read=0.1)

    def measure():
        record = train(slowfs.path, ai_step_time="40ms", ai_prefetch=prefetch, **options).record
        assert record["status"] == "fail"
        return record["au_percent"]

    within_three_tries(measure, au, 1)


def test_au_under_a_rate_cap_shared_by_clones(data):
    # The readers queue for 80 ms, so a clone that wakes late leaves none of the cap unused.
    options = {"ai_files": 4, "ai_samples_per_file": 40, "ai_accelerators": 4, "numjobs": 3}
    options |= {"ai_readers": 1, "ai_step_time": "32ms", "ai_rate": 50_000}
    au = 100 * 39 * 32 / (39 * 80 + 30)  # a first batch waits 30 ms for the others, on average
    within_three_tries(lambda: train(data, **options).record["au_percent"], au, 1)


def test_waiting_for_another_accelerators_first_batch_is_a_stall(data):
    # A sample comes every 200 ms, so the steps start at 200, 600 and 1000 ms. One had its at 0.
    options = {"ai_files": 6, "ai_accelerators": 2, "ai_readers": 1, "ai_prefetch": 1}
    options |= {"ai_step_time": "100ms", "ai_rate": 5000}
    au = (100 * 200 / 800 + 100 * 200 / 1000) / 2
    within_three_tries(lambda: train(data, **options).record["au_percent"], au, 1)


def test_a_scaled_shipped_job_runs_at_its_published_rate(data):
    text = shipped_job("retinanet").read_text() + "ai_epochs=1\ninvalidate=0\n"

    def measure():
        (epoch,) = run_fio(text, env={"AI_DIR": data, "AI_SIZE": "120m"}).record["epochs"]
        return (
            epoch["sample_bytes"]
            / (epoch["seconds"] - epoch["stall_seconds"])
            * (epoch["au_percent"] / 100)
        )

    within_three_tries(measure, 163e6, 0.02 * 163e6)


@pytest.mark.adapter
def test_latency_is_the_requests_alone(slowfs):
    options = {"ai_files": 8, "ai_readers": 2, "ai_step_time": "120ms"}
    train(slowfs.path, create_only=1, **options)
    slowfs.delay(read=0.02, open=0.03, close=0.01)
    run = train(slowfs.path, **options)
    assert 20e6 <= run.fio_jobs[0]["read"]["clat_ns"]["min"] < 25e6
    assert run.fio_jobs[0]["read"]["lat_ns"]["mean"] < 45e6
    for name, least in [("read", 20), ("open", 30), ("close", 10), ("sample", 60)]:
        assert 0.99 * least <= run.record["latency"][name]["p50_ms"] < least + 20


@pytest.mark.parametrize("transport", ["uring", "sync"])
def test_slow_opens_and_closes_overlap_in_the_second_epoch_too(slowfs, transport):
    options = {"ai_files": 32, "ai_accelerators": 8, "ai_readers": 4, "ai_epochs": 2}
    train(slowfs.path, create_only=1, **options)
    slowfs.delay(open=0.1, close=0.1)
    slowfs.forget()
    train(slowfs.path, ai_io=transport, **options)
    for kind in ("open", "close"):
        second_epoch = [call for call in slowfs.calls(kind) if "sample_" in call.path][32:]
        assert peak_overlap(second_epoch) >= 28


def test_prefetch_cannot_make_a_short_epoch_pass(slowfs):
    options = {"ai_readers": 4, "ai_step_time": "20ms"}
    train(slowfs.path, create_only=1, ai_files=3, **options)
    slowfs.delay(read=0.2)
    record = train(slowfs.path, ai_files=3, **options).record
    assert record["au_percent"] > 50
    assert record["status"] != "pass"
    slowfs.delay(read=0)
    assert train(slowfs.path, ai_files=2, **options).record["status"] == "inconclusive"


@pytest.mark.adapter
def test_enforce_turns_the_verdict_into_fios_exit_status(data):
    options = {"ai_files": 20, "ai_step_time": "30ms", "ai_enforce": 1, "ai_au_target": 70}
    assert train(data, **options).record["status"] == "pass"
    run = train(data, check=False, ai_rate=15000, **options | {"ai_files": 8, "ai_readers": 1})
    assert (run.status, run.record["status"]) == (1, "fail")
    assert "ai_enforce" in run.stderr
