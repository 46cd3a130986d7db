"""Several engines in one job file."""

import pytest

from support.runner import plan_of, run_fio, section, shipped_job


def by_name(records):
    return {record["name"]: record for record in records}


def test_tenants_are_all_laid_out_before_any_starts(slowfs):
    timed = {"directory": slowfs.path, "time_based": 1, "runtime": "700ms", "ai_files": 4}
    first = section("epoch", "first", ai_sample_size=100, **timed)
    second = section("tfrecord", "second", ai_sample_size=200, **timed)
    slowfs.delay(write=0.02, read=0.005)
    records = run_fio(first + second).records
    data = [call for call in slowfs.calls("read", "write") if "manifest" not in call.path]
    assert [call.kind for call in data] == sorted((call.kind for call in data), reverse=True)
    began = max(record["started_at"] for record in records)
    ended = min(record["started_at"] + record["seconds"] for record in records)
    assert ended - began > 0.5


def test_each_stage_of_the_life_cycle_reads_what_the_last_wrote(data):
    run = run_fio(shipped_job("lifecycle"), env={"AI_DIR": data, "AI_SIZE": "smoke"})
    stage = by_name(run.records)
    assert stage["preprocess"]["bytes_read"] == stage["ingest"]["bytes_written"]
    assert 0 < stage["train"]["samples"] <= stage["preprocess"]["records"]
    assert 0 < stage["load"]["bytes_read"] < stage["restore"]["bytes_read"]
    assert stage["restore"]["bytes_read"] == pytest.approx(stage["train"]["bytes_written"], rel=0.1)
    for earlier, later in zip(run.records, run.records[1:], strict=False):
        assert earlier["started_at"] + earlier["seconds"] <= later["started_at"]


def test_the_published_figures():
    read, write = (record["plan"] for record in plan_of("read-write-even"))
    assert read["demand_read_bytes_per_second"] == pytest.approx(
        write["demand_write_bytes_per_second"], rel=0.02
    )
    limited = by_name(plan_of("train-ingest-limited"))["ingest"]["plan"]
    assert 8 * limited["demand_write_bytes_per_second"] == pytest.approx(10e9, rel=0.02)
