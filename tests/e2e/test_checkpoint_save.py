"""What saves leave on storage, in which order, and what they report."""

import json
import signal
import subprocess
import time
from errno import ENOSPC

import numpy as np
import pytest
from safetensors import safe_open

from support.checkpoints import (
    MODEL,
    PARAMETERS,
    checkpoint_job,
    error_of,
    folder_of,
    run_checkpoint,
    split_name,
)
from support.runner import environment, fio_command, run_fio, run_fio_ai, section

DIVIDED = {"ai_tp": 2, "ai_pp": 2, "ai_dp": 2, "ai_zero": 1}
TRAINING = {"ai_files": 20, "ai_sample_size": 1000, "ai_step_time": "20ms"}


@pytest.mark.parametrize(
    ("layout", "direct", "files"), [("rank", 1, 12), ("layer", 0, 20), ("shared", 1, 1)]
)
def test_the_library_opens_every_shard_and_the_index_lists_every_tensor(
    data, layout, direct, files
):
    job = {"ai_checkpoint_layout": layout, "direct": direct, "numjobs": 3, "bs": "8k"}
    record = run_checkpoint(data, ai_verify=1, **job, **DIVIDED)
    shards = list(folder_of(record).glob("*.safetensors"))
    found, elements, size = {}, 0, 0
    for shard in shards:
        with safe_open(shard, "numpy") as file:
            for name in file.offset_keys():
                if name.startswith("padding@"):
                    continue
                tensor = file.get_tensor(name)
                found[name] = shard.name
                size += tensor.nbytes
                elements += 0 if "@1" in name else tensor.size
    index = json.loads((folder_of(record) / "model.safetensors.index.json").read_text())
    assert (index["weight_map"], index["metadata"]["total_size"]) == (found, size)
    assert elements == 4 * PARAMETERS
    (saved,) = record["checkpoints"]
    assert saved["files"] == len(shards) == files
    assert saved["bytes"] == sum(shard.stat().st_size for shard in shards)
    assert record["restores"][0]["bytes"] == size == record["plan"]["checkpoint_bytes"]


@pytest.mark.parametrize("layout", ["rank", "shared"])
def test_what_is_saved_through_mappings_restores_through_them(data, layout):
    job = {"ai_io": "pmem2", "ai_checkpoint_layout": layout, "numjobs": 2, "bs": "16k"}
    record = run_checkpoint(data, check=False, ai_verify=1, **job, **DIVIDED)
    if "no libpmem2" in str(record["reasons"]):
        pytest.skip("built without libpmem2")
    assert record["verified_bytes"] == record["plan"]["checkpoint_bytes"]
    assert record["setup"]["transport"] == "pmem2"


def test_names_tile_each_tensor_exactly(data):
    record = run_checkpoint(data, ai_mode="save", ai_tp=3, ai_cp=2, ai_dp=2, ai_zero=3)
    index = json.loads((folder_of(record) / "model.safetensors.index.json").read_text())
    held = np.zeros((64, 96), int)
    for tensor, rectangle, run in map(split_name, index["weight_map"]):
        if tensor == "variance.model.layers.2.mlp.down_proj.weight":
            top, bottom, left, right = rectangle
            held[top:bottom, left:right].flat[slice(*run or [None])] += 1
    assert (held == 1).all()


def test_no_block_repeats_across_ranks_checkpoints_or_runs(data):
    job = section("checkpoint", directory=data, ai_rank_state="256k", ai_accelerators=3, ai_keep=9)
    for _ in range(2):
        run_fio(job + "ai_saves=2\n")
    stored = [path.read_bytes()[4096:] for path in data.rglob("*.safetensors")]
    blocks = {file[at : at + 512] for file in stored for at in range(0, len(file), 512)}
    assert len(blocks) == 12 * 512


def test_shards_are_durable_before_the_commit_and_deleted_only_after_it(slowfs):
    run_checkpoint(slowfs.path, ai_mode="save", ai_saves=2, ai_keep=1, numjobs=2, **DIVIDED)
    calls = slowfs.calls()
    commit = next(c for c in calls if c.kind == "rename" and "commits/000002" in c.path)
    before = [call for call in calls if call.ended <= commit.started]
    written = {c.path: c.ended for c in calls if c.kind == "write" and "000002" in c.path}
    synced = {call.path: call.started for call in before if call.kind == "sync"}
    assert len(written) == 12 + 2
    assert all(synced[path] >= ended for path, ended in written.items())
    assert any(path.endswith("/checkpoint-000002") for path in synced)
    after = [c for c in calls if c.started >= commit.ended and c.kind in ("sync", "unlink")]
    assert [(call.kind, call.path.rsplit("/", 1)[1]) for call in after[:3]] == [
        ("sync", "commits"),
        ("unlink", "000001-00000-00007.committed"),
        ("sync", "commits"),
    ]
    assert not any(call.kind == "unlink" for call in before)


@pytest.mark.timing
def test_a_save_lasts_until_the_slowest_rank_is_durable(slowfs):
    slowfs.delay(write=0.03, sync=0.02, unlink=0.03)
    job = {"ai_mode": "save", "ai_saves": 2, "ai_keep": 1, "ai_dp": 2, "numjobs": 2, "bs": "256k"}
    record = run_checkpoint(slowfs.path, ai_write_target="1g", **job)
    last = record["checkpoints"][-1]
    busy, idle = last["ranks"]
    assert (last["slowest_rank"], idle["bytes"]) == (0, 0)
    assert busy["write_seconds"] >= 0.03 * busy["bytes"] / 2**18
    assert last["sync_seconds"] == busy["sync_seconds"] >= 0.04
    assert last["seconds"] >= busy["write_seconds"] + busy["sync_seconds"] + 5 * 0.02
    assert last["delete_seconds"] >= 5 * 0.03
    rate = record["save_bytes"] / sum(save["seconds"] for save in record["checkpoints"])
    assert record["save_bytes_per_second_per_accelerator"] == pytest.approx(rate / 2)
    assert record["status"] == "fail"


@pytest.mark.timing
def test_saving_behind_training_stalls_only_when_saves_overlap(data):
    job = {"directory": data, "ai_checkpoint_size": 2000000, "ai_rate": 8000000, "bs": "64k"}
    job |= {"ai_mode": "save", "ai_saves": 2, "ai_async": 1, "ai_snapshot_rate": 100000000}
    relaxed, hurried = run_fio(
        section("checkpoint", "relaxed", ai_output="a", ai_interval="1s", **job)
        + section("checkpoint", "hurried", ai_output="b", ai_interval="10ms", **job)
    ).records
    assert relaxed["save_bytes_per_second"] <= 8e6 * 1.1
    assert 0.02 <= relaxed["checkpoints"][1]["stall_seconds"] < 0.2
    assert hurried["checkpoints"][1]["stall_seconds"] > 0.2


def test_incremental_saves_keep_their_base_and_restore_whole(data):
    job = {"ai_changed_percent": 25, "ai_saves": 7, "ai_full_every": 4, "ai_verify": 1}
    record = run_checkpoint(data, ai_restore_tp=1, **job, **DIVIDED)
    assert [save["incremental"] for save in record["checkpoints"]] == [0, 1, 1, 1, 0, 1, 1]
    assert sorted(path.name[-1] for path in data.glob("*/*/checkpoint-*")) == ["5", "6", "7"]
    index = json.loads((folder_of(record, 7) / "model.safetensors.index.json").read_text())
    assert all("layers.0." in name for name in index["weight_map"])
    assert record["restores"][0]["bytes"] == 14 * PARAMETERS
    assert 40 < record["share_of_full_save_percent"] < 50


def test_a_timed_run_stays_within_its_space_and_clean_removes_it_all(data):
    job = {"ai_mode": "save", "time_based": 1, "runtime": "700ms", "ramp_time": "100ms"}
    record = run_checkpoint(data, ai_quantize="int8", thread=1, numjobs=2, **job, **DIVIDED)
    assert len(list(data.glob("*/*/checkpoint-*"))) <= 3
    assert record["save_bytes"] <= record["bytes_written"]
    assert record["plan"]["space_bytes"] == pytest.approx(3 * 4 * PARAMETERS, rel=0.01)
    assert run_fio_ai("clean", "--dir", data).status == 0
    assert not list(data.iterdir())


def test_after_a_kill_the_previous_checkpoint_restores(data):
    first = run_checkpoint(data, ai_mode="save", ai_keep=1)
    slow = checkpoint_job(data, ai_mode="save", ai_keep=1, ai_rate="100k", bs="4k", thread=1)
    with subprocess.Popen(
        fio_command(slow, data), env=environment(), stdout=subprocess.DEVNULL
    ) as fio:
        while not list(folder_of(first, 2).glob("*.safetensors")):
            assert fio.poll() is None
            time.sleep(0.01)
        assert "another job is saving" in error_of(data)
        fio.send_signal(signal.SIGKILL)
    assert run_checkpoint(data, ai_mode="restore", ai_verify=1)["restores"][0]["number"] == 1
    assert run_checkpoint(data, ai_verify=1)["restores"][0]["number"] == 2


def test_after_a_full_disk_the_previous_checkpoint_restores(slowfs):
    run_checkpoint(slowfs.path, ai_mode="save", ai_keep=1)
    slowfs.fail(60, ENOSPC)
    assert "No space left" in error_of(slowfs.path, ai_mode="save", ai_keep=1, bs="4k")
    record = run_checkpoint(slowfs.path, ai_mode="restore", ai_verify=1)
    assert (record["restores"][0]["number"], record["verified_bytes"]) == (1, 14 * PARAMETERS)


@pytest.mark.timing
@pytest.mark.parametrize("engine", ["epoch", "tfrecord"])
def test_training_stops_for_checkpoints_outside_its_utilisation(data, engine):
    job = {"ai_checkpoint_size": 1000000, "ai_rate": 4000000, "bs": "64k", "numjobs": 2}
    job |= {"ai_accelerators": 2, "ai_checkpoint_steps": 4, "ai_checkpoint_at_end": 1}
    run = run_fio(section(engine, directory=data, **TRAINING, **job))
    record = run.record
    assert (record["steps"], record["save_count"]) == (10, 3)
    assert run.fio_total("write") == record["bytes_written"] > 3e6
    assert record["checkpoint_stall_seconds"] > 0.6 > record["epochs"][0]["seconds"]
    assert record["seconds"] > record["checkpoint_stall_seconds"] + 0.2
    assert record["training_time_lost_percent"] > 50


def test_a_later_section_loads_what_training_saved(data):
    saving = {"ai_checkpoint_epochs": 2, "ai_epochs": 5, "ai_async": 1, "ai_output": "run"}
    saving |= {"ai_accelerators": 4, "ai_tp": 2, "ai_zero": 3, "ai_step_time": "1ms"}
    loading = {"ai_input": "run", "ai_mode": "load", "ai_accelerators": 3, "ai_verify": 1}
    train, load = run_fio(
        section("epoch", "train", directory=data, numjobs=2, **TRAINING | MODEL | saving)
        + section("checkpoint", "load", directory=data, stonewall=1, **loading)
    ).records
    assert (train["steps"], train["save_count"]) == (25, 2)
    assert load["restores"][0]["number"] == 2
    assert load["load_bytes"] == 3 * 2 * PARAMETERS
