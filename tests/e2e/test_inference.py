"""The epoch engine as an inference server and as offline inference."""

from collections import Counter

import pytest

from support.runner import plan_of, run_fio, run_fio_ai, section

SMALL = {"ai_files": 400, "ai_sample_size": 1000, "ai_readers": 4}


def infer(directory, **options):
    return run_fio(section("epoch", directory=directory, **SMALL | options))


@pytest.mark.parametrize(
    "mode", [{}, {"ai_latency_target": "1s", "ai_arrival_rate": 5000}], ids=str
)
def test_every_sample_is_read_once_and_logged_durably(slowfs, mode):
    run = infer(slowfs.path, ai_log_bytes=100, ai_accelerators=2, numjobs=3, **mode)
    reads = Counter(call.path for call in slowfs.calls("read") if "sample_" in call.path)
    assert list(reads.values()) == [1] * 400
    logs = list(slowfs.backing.rglob("*.log"))
    assert sum(log.stat().st_size for log in logs) == run.fio_total("write") == 400 * 100
    assert sum(call.path.endswith(".log") for call in slowfs.calls("sync")) == len(logs) == 3
    assert run_fio_ai("clean", "--dir", slowfs.path).status == 0
    assert not list(slowfs.backing.iterdir())


@pytest.mark.timing
def test_latency_runs_from_the_arrival_so_overload_fails(slowfs):
    serving = {"ai_latency_target": "200ms", "ai_latency_percentile": 90, "ai_files": 40}
    serving |= {"time_based": 1, "runtime": "1s"}
    infer(slowfs.path, create_only=1, **serving, ai_arrival_rate=1)
    slowfs.delay(read=0.02)
    light = infer(slowfs.path, ai_arrival_rate=70, **serving).record
    assert light["status"] == "pass"
    assert light["queries"] == pytest.approx(70, abs=25)
    assert light["latency"]["query"]["p50_ms"] >= 19.8

    # Four readers of 20 ms serve 200 a second.
    heavy = infer(slowfs.path, ai_arrival_rate=1000, **serving).record
    assert heavy["status"] == "fail"
    assert heavy["queries_per_second"] <= 200
    assert heavy["overdue_requests"] > 500
    assert heavy["latency"]["read"]["p50_ms"] < 60 < heavy["latency"]["query"]["p50_ms"]


@pytest.mark.parametrize(
    ("job", "rate"),
    [
        ("deepcam-offline", 2 * 2.8e9),
        ("deepcam-gds", 2 * 15.4e9),
        ("resnet50-offline", 2150e6),
        ("resnet50-server", 2150e6),
    ],
)
def test_shipped_jobs_demand_the_published_rate(job, rate):
    plan = plan_of(job)[0]["plan"]
    assert plan["demand_read_bytes_per_second"] == pytest.approx(rate, rel=0.02)
    assert plan["demand_write_bytes_per_second"] > 0
    if "deepcam" in job:
        assert plan["documented_bytes"] == pytest.approx(275e9, rel=0.02)
