"""Loads of a real download: GPT-2, 548 MB, from the Hugging Face hub."""

import pytest
from huggingface_hub import snapshot_download
from safetensors import safe_open

from support.runner import BUILD, run_fio, section


@pytest.fixture(scope="module")
def gpt2():
    wanted = ["model.safetensors", "config.json"]
    return snapshot_download(
        "openai-community/gpt2", allow_patterns=wanted, cache_dir=BUILD / "hub"
    )


@pytest.fixture(scope="module")
def tensors(gpt2):
    """Each one's dimensions and bytes, as the safetensors library reads them."""
    with safe_open(f"{gpt2}/model.safetensors", "numpy") as file:
        arrays = map(file.get_tensor, file.offset_keys())
        return [(array.ndim, array.nbytes) for array in arrays]


@pytest.mark.parametrize("way", [{}, {"direct": 1}, {"ai_io": "pmem2"}], ids=str)
def test_a_server_gets_every_tensor_from_storage(gpt2, tensors, way):
    run = run_fio(section("checkpoint", ai_dataset=gpt2, **way))
    record = run.record
    print(way, f"deployed in {record['time_to_deploy_seconds']:.2f} s")
    assert record["load_bytes"] == sum(size for _, size in tensors)
    assert run.fio_total("read") == record["bytes_read"]
    assert record["read_amplification"] == pytest.approx(1, abs=0.001)
    assert record["cache_share_percent"] < 5


def test_tensor_ranks_divide_the_matrices_and_each_get_the_rest(gpt2, tensors):
    record = run_fio(section("checkpoint", ai_dataset=gpt2, ai_tp=4, direct=1)).record
    assert record["load_bytes"] == sum(size * (1 if axes == 2 else 4) for axes, size in tensors)


def test_its_configuration_is_refused_by_name(gpt2):
    run = run_fio(section("checkpoint", ai_model=gpt2, ai_plan=1), check=False)
    assert "model_type is gpt2" in run.record["error"]["message"]
