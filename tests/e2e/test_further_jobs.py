"""The published figures of the jobs that vary another job's profile."""

import pytest

from support.runner import plan_of, run_fio, section, shipped_job


@pytest.mark.parametrize(
    ("engine", "name", "accel_types"),
    [
        ("epoch", "retinanet", ["b200", "mi355"]),
        ("epoch", "unet3d", ["v100", "a100", "h100", "b200"]),
        ("tfrecord", "bert", ["v100"]),
    ],
)
def test_inference_reads_ten_times_as_fast_as_training(data, engine, name, accel_types):
    sections = [
        section(engine, directory=data, ai_plan=1, ai_profile=profile, ai_accel_type=accel_type)
        for accel_type in accel_types
        for profile in (name, f"{name}-offline")
    ]
    rates = [r["plan"]["demand_samples_per_second"] for r in run_fio("".join(sections)).records]
    assert len(rates) == len(sections)
    assert rates[1::2] == pytest.approx([10 * rate for rate in rates[::2]], rel=0.02)


@pytest.mark.parametrize(
    ("name", "key", "figure"),
    [
        ("llm-tokens-1t", "dataset_bytes", 800e12),
        ("rnnt-offline", "documented_bytes", 30e9),
        ("dlrm-offline", "mean_sample_bytes", 327680),
    ],
)
def test_sizes_are_the_published_ones(name, key, figure):
    assert plan_of(name)[0]["plan"][key] == pytest.approx(figure, rel=0.02)


def test_tenants_of_the_shared_dataset_read_the_same_files(data):
    run = run_fio(shipped_job("shared-dataset"), env={"AI_DIR": data, "AI_SIZE": "smoke"})
    assert [record["bytes_read"] > 0 for record in run.records] == [True, True]
    assert len(list(data.glob("fio-ai/*/train"))) == 1
