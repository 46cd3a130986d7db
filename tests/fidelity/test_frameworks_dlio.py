"""DLIO and the training engines on one dataset, behind the page cache, where storage is the limit.

Each side runs its own description of the workload, scaled alike so that the CPU cannot matter.
Where sizes vary widely they are made equal: in so short an epoch, two shuffles differ by luck.
"""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from fidelity.traffic import SLOWDOWN, Traffic, evict
from support import dlio
from support.runner import BUILD, run_fio, section
from support.slowfs import mounted

ACCELERATORS = 2


@dataclass
class Scaled:
    engine: str
    dataset: dict
    batch: int
    step_ms: int
    # Each of these alone holds AU near 70%.
    bytes_per_second: float
    read_seconds: float


WORKLOADS = {
    "unet3d": Scaled(
        "epoch",
        {
            "num_files_train": 448,
            "record_length": 1466006,
            "record_length_stdev": 0,
            "record_length_resize": 20971,
        },
        batch=7,
        step_ms=323,
        bytes_per_second=40e6,
        read_seconds=0.04,
    ),
    "resnet50": Scaled(
        "tfrecord",
        {"num_files_train": 48, "num_samples_per_file": 75, "record_length_resize": 1505},
        batch=40,
        step_ms=224,
        bytes_per_second=30e6,
        read_seconds=0.28,
    ),
    "cosmoflow": Scaled(
        "tfrecord",
        {"num_files_train": 128, "record_length_stdev": 0, "record_length_resize": 1505},
        batch=1,
        step_ms=140,
        bytes_per_second=30e6,
        read_seconds=0.4,
    ),
}
# With its own spread of sizes, some files take a request more than the rest of their round.
WORKLOADS["cosmoflow-uneven"] = replace(
    WORKLOADS["cosmoflow"], dataset={"num_files_train": 128, "record_length_resize": 1505}
)


@pytest.fixture(scope="module", params=WORKLOADS)
def workload(request):
    """Its name, and storage with a page cache that holds its dataset as DLIO generates it."""
    with (
        tempfile.TemporaryDirectory(dir=BUILD / "tests") as folder,
        mounted(Path(folder), cached=True) as fs,
    ):
        profile = request.param.removesuffix("-uneven")
        dlio.generate(profile, fs.backing, dataset=WORKLOADS[request.param].dataset)
        yield request.param, fs


@pytest.mark.parametrize("limit", ["bandwidth", "latency"])
def test_training_on_slow_storage(workload, limit, compare):
    name, fs = workload
    scaled, profile = WORKLOADS[name], name.removesuffix("-uneven")
    fs.throttle(scaled.bytes_per_second * (limit == "bandwidth") / SLOWDOWN)
    fs.delay(read=scaled.read_seconds * (limit == "latency") * SLOWDOWN)
    step_ms = round(scaled.step_ms * SLOWDOWN)
    evict(fs.path / "train")
    fs.forget()
    theirs = dlio.train(
        profile,
        fs.path,
        ranks=ACCELERATORS,
        dataset=scaled.dataset,
        reader={"batch_size": scaled.batch},
        train={"computation_time": step_ms / 1000, "epochs": 1},
    )
    real = Traffic(fs, "read")
    fs.forget()
    record = run_fio(
        section(
            scaled.engine,
            ai_profile=profile,
            ai_dataset=fs.path,
            ai_accelerators=ACCELERATORS,
            ai_batch=scaled.batch,
            ai_step_time=f"{step_ms}ms",
            ai_epochs=1,
        )
    ).record
    ours = Traffic(fs, "read", record)

    with compare(f"DLIO {name}, {limit}") as rows:
        rows.equal("steps", theirs.steps, record["steps"])
        rows.near("samples/s", theirs.samples_per_second, record["samples_per_second"], percent=3)
        rows.within("AU, %", theirs.au_percent, record["au_percent"], points=2)
        rows.near("bytes", real.bytes, ours.bytes, percent=1)
        rows.equal("opens", real.counts["open"], ours.counts["open"])
        rows.near("requests", len(real.transfers), len(ours.transfers), percent=1)
        rows.near("in flight, mean", real.mean_in_flight, ours.mean_in_flight, percent=10)
    assert theirs.au_percent < 90, "storage was not the limit"
