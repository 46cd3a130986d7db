"""What fio-ai makes of runs: diagnosis, repeats, isolation, search, and doctor."""

import os
import statistics

import pytest

from support.command import read_result, run_job, small_job
from support.runner import run_fio_ai

# One accelerator asks for 4 MB/s.
TRAINING = {"ai_sample_size": 100000, "ai_step_time": "25ms", "ai_prefetch": 1, "ai_readers": 1}


@pytest.mark.timing
@pytest.mark.parametrize("kind", ["opens", "read_latency", "bandwidth"])
def test_failed_run_names_what_limited_it(slowfs, data, kind):
    size = 200000 if kind == "bandwidth" else 10000
    text = small_job(ai_files=24, ai_sample_size=size, ai_step_time="1ms", ai_readers=8, direct=1)
    (data / "typed.fio").write_text(text)
    assert run_fio_ai("prepare", data / "typed.fio", "--dir", slowfs.path).status == 0
    if kind == "bandwidth":
        slowfs.throttle(10e6)
    else:
        slowfs.delay(**{"open" if kind == "opens" else "read": 0.08})
    run = run_job(data, text, directory=slowfs.path)
    assert (run.status, run.result["status"]) == (1, "fail")
    assert run.result["jobs"][0]["limit"]["kind"] == kind, run.stdout
    assert "limited by" in run.stdout
    assert 'failures="1"' in (data / "out/junit.xml").read_text()


def test_repeat_leaves_out_the_warm_up_and_judges_the_spread(slowfs, data):
    run = run_job(data, small_job(), "--repeat", 3, directory=slowfs.path)
    assert run.status == 0, run.stderr
    assert sum(call.result for call in slowfs.calls("read") if ".bin" in call.path) == 4 * 120000
    (job,) = run.result["jobs"]
    figures = job["repeat"][0]
    values, mean = figures["values"], statistics.mean(figures["values"])
    assert (len(values), job["samples_per_second"]) == (3, statistics.median(values))
    assert figures["mean"] == pytest.approx(mean)
    assert figures["spread_percent"] == pytest.approx(100 * (max(values) - min(values)) / mean)
    assert any("spreads" in why for why in run.result["reasons"]) == (figures["spread_percent"] > 5)


@pytest.mark.timing
def test_isolation_measures_what_sharing_a_slow_disk_costs(slowfs, data):
    timed = {"time_based": 1, "runtime": "600ms", "direct": 1, "ai_readers": 1}
    text = small_job("one", ai_sample_size=100000, **timed)
    text += small_job("two", ai_sample_size=100001, **timed)
    slowfs.throttle(5e6)
    run = run_job(data, text, "--isolation", directory=slowfs.path)
    assert run.status == 0, run.stderr
    for job in run.result["jobs"]:
        assert 25 < job["isolation"][0]["slowdown_percent"] < 65
        assert job["contended_percent"] > 50
    assert (data / "out/report.html").read_text().count('title="alone"') == 2


@pytest.mark.timing
def test_search_finds_and_confirms_the_most_accelerators(data):
    # 7.5 MB/s gives two accelerators 94%, three 63% and four 47%.
    text = small_job(**TRAINING, ai_files=80, ai_steps=16, ai_rate=7500000, ai_au_target=55)
    run = run_job(data, text, command="search")
    assert run.status == 0, run.stdout
    search = run.result["search"]
    assert [(probe["load"], probe["status"]) for probe in search["runs"]] == [
        (1, "pass"),
        (4, "fail"),
        (3, "pass"),
        (3, "pass"),
    ]
    assert (search["best"], search["bounded"], search["runs"][-1]["confirming"]) == (3, True, True)
    assert "ai_accelerators=3\n" in (data / "out/job.fio").read_text()
    assert len(list((data / "fio-ai").iterdir())) == 1
    assert "Search" in (data / "out/report.html").read_text()


@pytest.mark.timing
def test_search_finds_the_highest_rate_within_a_latency_target(data):
    # The cap serves 400 queries a second. A run's backlog and its misses allow up to about 800.
    target = {"ai_latency_target": "150ms", "ai_latency_percentile": 80, "ai_arrival_rate": 400}
    text = small_job(
        ai_step_time="1ms", ai_readers=8, ai_rate=4000000, time_based=1, runtime="400ms", **target
    )
    run = run_job(data, text, command="search")
    assert run.status == 0, run.stdout
    best, runs = run.result["search"]["best"], run.result["search"]["runs"]
    assert 100 < best < 1000
    assert best < min(probe["load"] for probe in runs if probe["status"] == "fail") <= 1.05 * best
    assert (runs[-1]["load"], runs[-1]["confirming"]) == (best, True)


def test_search_does_not_take_a_run_too_short_to_judge_for_a_limit(data):
    text = small_job(**TRAINING, ai_files=7, ai_au_target=5)
    run = run_job(data, text, command="search")
    assert (run.status, run.result["status"]) == (1, "inconclusive")
    assert (run.result["search"]["best"], run.result["search"]["bounded"]) == (2, False)


def test_search_says_when_nothing_passes_or_nothing_can_vary(data):
    text = small_job(**TRAINING, ai_files=4, ai_rate=1000000)
    run = run_job(data, text, command="search")
    assert (run.status, run.result["search"]["best"]) == (1, None)
    assert run.result["jobs"][0]["limit"]["kind"] == "bandwidth"
    assert "no target" in run_job(data, small_job(), command="search").stderr
    assert "fixes" in run_job(data, text, "--set", "ai_accelerators=", command="search").stderr


def test_result_describes_the_system(slowfs, data):
    (data / "about.txt").write_bytes(b"\xef\xbb\xbfTwo servers\r\n24 drives\r\n")
    run = run_job(data, small_job(), "--describe", "about.txt", directory=slowfs.path)
    system = run.result["system"]
    assert system["description"] == "Two servers\n24 drives"
    assert os.uname().release in system["kernel"]
    (storage,) = system["storage"]
    assert storage["file_system"].startswith("fuse")
    assert "user_id=" in storage["mount_options"]
    assert read_result(data / "out")["jobs"][0]["setup"]["fio_version"].startswith("fio-")


def test_doctor_leaves_nothing_behind_and_gives_remedies(data):
    fit = run_fio_ai("doctor", "--dir", data)
    assert fit.status == 0, fit.stdout
    for subject in ("matches the engines", "io_uring", "open files", "direct I/O", "space"):
        assert subject in fit.stdout
    assert not list(data.iterdir())

    (data / "fio-ai").write_text("in the way")
    unfit = run_fio_ai("doctor", "--dir", data, env={"PATH": data})
    assert (unfit.status, unfit.stdout.count("FAILED")) == (1, 2)
    assert unfit.stdout.count("remedy") >= 2
