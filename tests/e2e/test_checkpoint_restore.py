"""Restores, resharding and model loads, watched from the storage's side."""

import json
import subprocess

import numpy as np
import pytest
from safetensors.numpy import save_file

from support.checkpoints import (
    PARAMETERS,
    checkpoint_job,
    error_of,
    folder_of,
    read_header,
    run_checkpoint,
    split_name,
)
from support.runner import environment, fio_command, read_records, run_fio, section
from support.slowfs import mounted


def times_read(slowfs, path):
    counts = np.zeros(path.stat().st_size, int)
    for call in slowfs.calls("read"):
        if call.path.endswith(f"/{path.name}"):
            counts[call.offset : call.offset + call.result] += 1
    return counts


def test_a_restore_gets_nothing_from_the_writers_cache(data):
    with mounted(data, cached=True) as fs:
        record = run_checkpoint(fs.path, ai_restores=2, ai_dp=2, ai_zero=3)
        fetched = sum(call.result for call in fs.calls("read") if ".safetensors" in call.path)
        assert fetched >= record["bytes_read"] > 2 * 14 * PARAMETERS
        assert record["cache_share_percent"] == 0
    assert run_checkpoint(data, invalidate=0)["cache_share_percent"] > 90


def test_a_rank_reads_exactly_its_slices_under_another_division(slowfs):
    saved = {"ai_tp": 2, "ai_pp": 2, "ai_optimizer_arrays": 0}
    folder = folder_of(run_checkpoint(slowfs.path, ai_mode="save", **saved))
    slowfs.forget()
    readers = {"ai_mode": "restore", "ai_restore_tp": 4, "ai_restore_pp": 1, "ai_verify": 1}
    record = run_checkpoint(slowfs.path, ai_first_rank=3, ai_coalesce=0, **readers, **saved)
    wanted_bytes = 0
    for path in sorted((slowfs.backing / folder.relative_to(slowfs.path)).glob("*.safetensors")):
        (header, start), counts = read_header(path), times_read(slowfs, path)
        for name, entry in header.items():
            tensor, rectangle, _ = split_name(name)
            wanted = np.zeros(entry["shape"], int)
            # The last of four tensor ranks has the second half of the second of two.
            if tensor.endswith("@1"):
                wanted[:] = 1
            elif rectangle and rectangle[0]:
                wanted[len(wanted) // 2 :] = 1
            elif rectangle and rectangle[2]:
                wanted[:, wanted.shape[1] // 2 :] = 1
            begin, end = entry["data_offsets"]
            assert (counts[start + begin : start + end] == wanted.repeat(2)).all(), name
            wanted_bytes += 2 * wanted.sum()
    assert record["tensor_bytes_read"] == record["verified_bytes"] == wanted_bytes > 0

    strided = record["latency"]["read"]["count"]
    record = run_checkpoint(slowfs.path, ai_first_rank=3, ai_coalesce=64, **readers, **saved)
    assert record["latency"]["read"]["count"] < strided / 5
    assert record["read_amplification"] == pytest.approx(record["bytes_read"] / wanted_bytes)


@pytest.mark.parametrize("layout", ["layer", "shared"])
def test_uneven_divisions_restore_every_byte(data, layout):
    job = {"ai_tp": 3, "ai_pp": 3, "ai_dp": 2, "ai_zero": 2, "ai_gradients": 1, "direct": 1}
    job |= {"ai_balanced_optimizer": 1, "ai_checkpoint_layout": layout, "numjobs": 2}
    record = run_checkpoint(
        data, ai_restore_tp=5, ai_restore_pp=1, ai_restore_dp=3, ai_verify=1, **job
    )
    norms = 9 * 64
    assert record["restore_bytes"] == 16 * (PARAMETERS + 4 * norms)


@pytest.mark.parametrize("layout", ["rank", "shared"])
def test_hosts_save_one_checkpoint_and_restore_each_others_shards(slowfs, data, layout):
    job = {"ai_world": 5, "ai_zero": 3, "ai_checkpoint_layout": layout}
    hosts = []
    for first, ranks in [(0, 3), (3, 2)]:
        (folder := data / f"host{first}").mkdir()
        ranks = {"ai_first_rank": first, "ai_accelerators": ranks}
        text = checkpoint_job(slowfs.path, ai_mode="save", **ranks, **job)
        command = fio_command(text, folder)
        hosts.append(subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL))
    assert [host.wait(60) for host in hosts] == [0, 0]
    assert read_records(folder)[0]["checkpoints"][0]["number"] == 1
    whole = run_checkpoint(slowfs.path, ai_mode="restore", ai_accelerators=5, ai_verify=1, **job)
    assert whole["verified_bytes"] == 14 * PARAMETERS
    if layout == "rank":
        slowfs.forget()
        run_checkpoint(slowfs.path, ai_mode="restore", **ranks, **job)
        read = {call.path[-17:-12] for call in slowfs.calls("read") if "tensors" in call.path}
        assert read == {"00000", "00001"}


def test_a_lone_slice_of_a_large_world_restores(data):
    job = {"ai_world": 16384, "ai_first_rank": 9000, "ai_accelerators": 4, "ai_zero": 3}
    run_checkpoint(data, ai_mode="save", **job)
    assert run_checkpoint(data, ai_mode="restore", ai_verify=1, **job)["verified_bytes"] > 0
    assert "needs the shards of rank" in error_of(data, ai_mode="restore", ai_restore_tp=2, **job)


def test_damage_is_named(data):
    shard = folder_of(run_checkpoint(data, ai_mode="save")) / "optimizer-00000.safetensors"
    sound = shard.read_bytes()
    for content, complaint in [
        (sound[:200] + b"?" + sound[201:], "damaged header: byte 200"),
        (sound[:-1] + bytes([sound[-1] ^ 1]), f"the byte at offset {len(sound) - 1}"),
        (sound[:-1], "is short"),
        (None, "is missing"),
    ]:
        shard.write_bytes(content) if content else shard.unlink()
        message = error_of(data, ai_mode="restore", ai_verify=1)
        assert complaint in message
        assert str(shard) in message


def test_servers_each_load_the_generated_model(data):
    job = {"ai_mode": "load", "ai_tp": 2, "ai_pp": 2, "ai_accelerators": 8, "ai_verify": 1}
    record = run_checkpoint(data, direct=1, numjobs=2, **job)
    assert record["load_bytes"] == 2 * 2 * (PARAMETERS + 9 * 64)
    assert record["time_to_deploy_seconds"] == record["restores"][0]["seconds"]
    (index,) = data.rglob("model.safetensors.index.json")
    assert json.loads(index.read_text())["metadata"]["total_size"] == 2 * PARAMETERS
    as_users = section("checkpoint", ai_dataset=index.parent, ai_tp=2, ai_accelerators=4)
    buffered = run_fio(as_users).record
    assert buffered["load_bytes"] == record["load_bytes"]
    assert any("use direct=1" in reason for reason in buffered["reasons"])


@pytest.fixture
def users_model(data):
    (folder := data / "model").mkdir()
    tensors = {
        "mlp.down_proj.weight": np.ones((6, 10), "f4"),
        "mlp.up_proj.weight": np.ones((7, 3)),
    }
    tensors |= {"scalar": np.array(1, "i1"), "empty": np.ones((0, 4)), "flags": np.ones(5, bool)}
    save_file(tensors, folder / "one.safetensors")
    (folder / "notes.txt").write_text("not a shard")
    return folder


def load_error(path):
    return run_fio(section("checkpoint", ai_dataset=path), check=False).record["error"]["message"]


def test_a_users_model_is_read_and_left_alone(users_model):
    before = {path: path.stat().st_mtime_ns for path in users_model.rglob("*")}
    job = {"ai_dataset": users_model, "ai_tp": 2, "direct": 1}
    ranks = run_fio(section("checkpoint", **job)).record["restores"][0]["ranks"]
    assert [rank["bytes"] for rank in ranks] == [120 + 72 + 6, 120 + 96 + 6]
    assert before == {path: path.stat().st_mtime_ns for path in users_model.rglob("*")}


def test_a_users_damaged_model_is_named(users_model):
    shard = users_model / "one.safetensors"
    sound = shard.read_bytes()
    for content in [sound.replace(b"[6,10]", b"[6,11]"), sound[:-1], b"\xff" * 8 + sound[8:]]:
        shard.write_bytes(content)
        assert str(shard) in load_error(shard)
    index = {"weight_map": {"a": "one.safetensors", "b": "two.safetensors"}}
    (users_model / "model.safetensors.index.json").write_text(json.dumps(index))
    assert "two.safetensors is missing" in load_error(users_model)
