"""The checkpoint jobs' published figures, model configurations, and refusals."""

import json

import pytest

from support.checkpoints import MODEL, error_of, run_checkpoint
from support.runner import run_fio, section, shipped_job, with_option

GIB = 2**30


@pytest.fixture(scope="module")
def plans(tmp_path_factory):
    """All in one fio, whose start takes longer than a plan."""
    names = [path.stem for path in shipped_job("reshard").parent.glob("*.fio")]
    names += ["model-load", "unet3d", "llm-good", "llm-better", "llm-best"]
    text = with_option("".join(shipped_job(name).read_text() for name in names), "ai_plan=1")
    run = run_fio(text, env={"AI_DIR": tmp_path_factory.mktemp("plans")})
    return {record["name"]: record["plan"] for record in run.records}


@pytest.mark.parametrize(
    ("job", "whole", "subset"),
    [
        ("llama3-8b", 104.70, 104.70),
        ("llama3-70b", 911.21, 113.90),
        ("llama3-405b", 5292.25, 98.54),
        ("llama3-1t", 15426.59, 143.72),
    ],
)
def test_llama3_sizes(plans, job, whole, subset):
    assert plans[job]["checkpoint_bytes"] / GIB == pytest.approx(whole, rel=0.001)
    assert plans[job]["host_checkpoint_bytes"] / GIB == pytest.approx(subset, rel=0.001)


def test_other_sizes(plans):
    for job, size in {"7b": 107.8e9, "13b": 208.3e9, "33b": 520.5e9, "65b": 1044.6e9}.items():
        assert plans[f"llama-{job}"]["checkpoint_bytes"] == pytest.approx(size, rel=0.001)
        assert plans[f"llama-{job}"]["target_bytes_per_second_per_accelerator"] == 1.3e9
    cluster = plans["llama3-405b-16k"]
    assert cluster["checkpoint_ranks"] == 16384
    assert cluster["checkpoint_bytes"] / 16384 == pytest.approx(347e6, rel=0.002)
    assert plans["hourly-30g"]["demand_write_bytes_per_second"] == pytest.approx(8 * 30e9 / 3600)
    assert plans["quantized"]["checkpoint_bytes"] * 14 == plans["async"]["checkpoint_bytes"] * 4
    assert plans["model-load"]["model_bytes"] == 2 * 8030261248
    assert plans["unet3d"]["checkpoint_bytes"] == 499153191


@pytest.mark.parametrize(("tier", "read"), [("good", 0.5e9), ("better", 1.5e9), ("best", 5e9)])
def test_tier_rates(plans, tier, read):
    reading, writing = plans[f"llm-{tier}-read"], plans[f"llm-{tier}-write"]
    assert reading["demand_read_bytes_per_second"] == pytest.approx(8 * read)
    assert writing["demand_write_bytes_per_second"] == pytest.approx(8 * read / 2)
    assert writing["target_bytes_per_second_per_accelerator"] == read / 2


@pytest.mark.timing
def test_a_scaled_run_has_the_size_and_the_rate_of_its_plan(data):
    job = {"directory": data, "ai_profile": "llm-good-saves", "ai_size": "4m", "ai_async": 1}
    job |= {"ai_mode": "save", "ai_saves": 3, "ai_interval": "500ms"}
    record = run_fio(section("checkpoint", **job)).record
    first, _, last = record["checkpoints"]
    assert first["bytes"] == pytest.approx(2**22, rel=0.02)
    rate = 2 * first["bytes"] / (last["start_seconds"] - first["start_seconds"])
    assert rate == pytest.approx(record["plan"]["demand_write_bytes_per_second"], rel=0.25)
    assert not record["comparable"]


def test_a_size_takes_layers_away_and_a_configuration_gives_the_architecture(data):
    llama = {"model_type": "llama", "num_hidden_layers": 80, "hidden_size": 8192, "head_dim": None}
    llama |= {"num_attention_heads": 64, "num_key_value_heads": 8, "intermediate_size": 28672}
    bloom = {"model_type": "bloom", "n_layer": 70, "n_embed": 14336, "n_head": 112}
    (data / "config.json").write_text(json.dumps(llama | {"vocab_size": 128256}))
    (data / "bloom.json").write_text(json.dumps(bloom | {"vocab_size": 250880}))
    llama, bloom, scaled = run_fio(
        section("checkpoint", ai_plan=1, ai_model=data)
        + section("checkpoint", ai_plan=1, ai_model=data / "bloom.json", ai_profile="llama3-8b")
        + section("checkpoint", ai_plan=1, ai_model=data, ai_size="250g")
    ).records
    assert llama["plan"]["parameters"] == 70553706496
    assert bloom["plan"]["parameters"] == 176247271424
    assert 0.95 < scaled["plan"]["checkpoint_bytes"] / (250 * GIB) <= 1


NO_MODEL = dict.fromkeys(MODEL)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"ai_pp": 5}, "5 pipeline stages need as many layers"),
        ({"ai_dp": 2, "ai_accelerators": 3}, "TP x PP x CP x DP is only 2"),
        ({"ai_checkpoint_size": "1m"}, "ai_layers has no effect"),
        ({"ai_output": "../elsewhere"}, "ai_output=../elsewhere"),
        ({"ai_mode": "restore"}, "run the job with ai_mode=save first"),
        (NO_MODEL | {"ai_input": "nothing"}, "no job has saved"),
        (NO_MODEL | {"ai_model": __file__}, "line 1"),
        (NO_MODEL | {"ai_rank_state": "15t", "ai_accelerators": 1000}, "the job needs"),
    ],
)
def test_refusals_name_their_cause_and_write_nothing(data, options, complaint):
    assert complaint in error_of(data, **options)
    assert not list(data.iterdir())


def test_an_output_of_another_shape_is_not_overwritten(data):
    run_checkpoint(data, ai_mode="save", ai_output="mine")
    assert "holds other data" in error_of(data, ai_output="mine", ai_tp=2)
