"""What holds for every shipped job."""

import pytest

from support.runner import ROOT, run_fio

JOBS = sorted(ROOT.glob("jobs/*/*.fio"))


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.stem)
def test_smoke_run_works_and_agrees_with_fio(job, data):
    run = run_fio(job, env={"AI_DIR": data, "AI_SIZE": "smoke"})
    assert run.records
    for record in run.records:
        assert (record["stage"], record["complete"], record["smoke"]) == ("final", True, True)
        assert record["bytes_read"] + record["bytes_written"] > 0
        assert not record["comparable"]
    assert run.fio_total("read") == sum(record["bytes_read"] for record in run.records)
    assert run.fio_total("write") == sum(record["bytes_written"] for record in run.records)
    assert sum(path.stat().st_size for path in data.rglob("*")) < 128e6


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.stem)
def test_header_gives_source_figure_space_and_assumptions(job):
    text = job.read_text()
    for label in ("Source", "Figure", "Space", "Assumed"):
        assert f"\n; {label}: " in text
    assert "mlperf" not in job.stem
