"""DLIO trains on the suite's datasets, and the suite on DLIO's, evaluation sets included."""

import pytest

from support import dlio
from support.runner import run_fio, section


@pytest.mark.parametrize(
    ("engine", "workload", "files", "per_file", "steps"),
    [("epoch", "unet3d", 28, 1, 4), ("tfrecord", "resnet50", 8, 100, 2)],
)
def test_dlio_trains_on_what_we_lay_out(data, engine, workload, files, per_file, steps):
    shape = {
        "ai_files": files,
        "ai_samples_per_file": per_file,
        "ai_sample_size": "200k",
        "ai_sample_stdev": "50k",
    }
    folder = dlio.lay_out_for(engine, data, ai_profile=workload, **shape)
    dataset = {"num_files_train": files, "num_samples_per_file": per_file}
    assert dlio.train(workload, folder, dataset=dataset, train={"epochs": 1}).steps == steps


@pytest.mark.parametrize(
    ("engine", "workload", "per_file", "changes"),
    [
        ("epoch", "unet3d", 1, {"num_subfolders_train": 3, "compression": "zip"}),
        ("tfrecord", "resnet50", 5, {}),
    ],
)
def test_we_train_and_evaluate_on_what_dlio_generates(data, engine, workload, per_file, changes):
    shape = {"num_files_train": 12, "num_files_eval": 4, "num_samples_per_file": per_file}
    sizes = {"record_length": 200_000, "record_length_stdev": 50_000}
    dlio.generate(workload, data, dataset=shape | sizes | changes)
    job = section(engine, ai_dataset=data, ai_batch=2, ai_eval_every=1)
    record = run_fio(job).record
    assert (record["samples"], record["evaluation"]["samples"]) == (12 * per_file, 4 * per_file)
    stored = [path for part in ("train", "valid") for path in (data / part).rglob("img_*")]
    assert record["bytes_read"] == pytest.approx(
        sum(path.stat().st_size for path in stored), rel=0.001
    )
