"""Runs that differ from the workload they name must not pass for it."""

import pytest

from support.runner import run_fio, section

SAMPLES = {"ai_files": 40, "ai_sample_size": 1000}
SERVER = {"ai_latency_target": "1s", "ai_arrival_rate": 5000}


def has_reason(record, text):
    return not record["comparable"] and any(text in reason for reason in record["reasons"])


def test_workload_that_runtime_cuts_short_is_not_comparable(data):
    def train(**options):
        return run_fio(section("epoch", directory=data, **SAMPLES, **options)).record

    assert has_reason(train(ai_step_time="1s", runtime="100ms"), "runtime")
    assert not has_reason(train(runtime="60s"), "runtime")
    assert not has_reason(train(runtime="100ms", time_based=1), "runtime")


def test_length_of_a_run_is_part_of_its_workload(data):
    lengths = [{}, {"loops": 2}, {"time_based": 1, "runtime": 1}, {"time_based": 1, "runtime": 60}]
    lengths += [{"time_based": 1, "runtime": 60, "ramp_time": 5}]
    job = "".join(
        section("epoch", directory=data, ai_plan=1, **SAMPLES, **length)
        for length in [*lengths, {"runtime": 60}]
    )
    *hashes, limited = (record["setup"]["workload_hash"] for record in run_fio(job).records)
    assert len(set(hashes)) == len(lengths)
    assert limited == hashes[0]


def test_data_of_an_earlier_job_is_not_the_profiles(data):
    stage = {"directory": data, "stonewall": 1}
    cutting = {"ai_stage": "preprocess", "ai_sample_size": 1000}
    job = section("pipeline", **stage, ai_streams=1, ai_stream_size="128k", ai_output="raw")
    job += section("pipeline", **stage, **cutting, ai_input="raw", ai_output="shards")
    job += section("tfrecord", **stage, ai_input="shards")
    readers = run_fio(job).records[1:]
    assert [has_reason(record, "ai_input") for record in readers] == [True, True]


def test_padding_of_direct_writes_does_not_meet_a_bandwidth_target(data):
    objects = {"ai_object_writers": 1, "ai_object_size": 10, "ai_objects": 5, "direct": 1}
    job = section("pipeline", directory=data, **objects, ai_bandwidth_target=1)
    record = run_fio(job).record
    assert record["bytes_written"] >= 5 * 512
    assert round(record["ingested_bytes_per_second"] * record["seconds"]) == 50


def test_server_plans_none_of_a_profiles_training(data):
    profile = data / "profile.ini"
    profile.write_text("[profile]\nai_checkpoint_epochs=1\nai_rank_state=1g\nai_eval_every=1\n")
    job = section("epoch", directory=data, ai_profile=profile, ai_eval_files=9, **SAMPLES, **SERVER)
    assert "ai_eval_files" in run_fio(job, check=False).record["error"]["message"]
    record = run_fio(job.replace("ai_eval_files=9\n", "")).record
    assert (record["queries"], record["plan"]["space_bytes"]) == (40, 40 * 1000)


def test_options_without_effect_are_refused(data):
    for option, job in {
        "ai_cache_ratio": section("epoch", **SAMPLES, **SERVER, ai_cache_ratio=0.5),
        "ai_latency_percentile": section(
            "pipeline", ai_streams=1, ai_stream_size="128k", ai_latency_percentile=50
        ),
    }.items():
        record = run_fio(f"{job}directory={data}\n", check=False).record
        assert record["error"]["message"].startswith(f"{option} has no effect")


@pytest.mark.timing
@pytest.mark.parametrize("length", [{"ai_restores": 3}, {"time_based": 1, "runtime": "500ms"}])
def test_pauses_do_not_hide_a_busy_client(data, length):
    job = {"directory": data, "ai_checkpoint_size": "64m", "invalidate": 0}
    run_fio(section("checkpoint", ai_mode="save", **job))
    # From the page cache, a restore is all CPU.
    restores = {"ai_mode": "restore", "ai_verify": 1, "ai_interval": "200ms", **length}
    assert has_reason(
        run_fio(section("checkpoint", **job, **restores)).record, "between the pauses"
    )
