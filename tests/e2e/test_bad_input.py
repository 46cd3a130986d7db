"""Wrong options and wrong data end the run non-zero, and name their cause."""

import json

import pytest

from support.runner import run_fio, section

SMALL = {"ai_files": 8, "ai_sample_size": 5000}


def refusal(directory, **options):
    run = run_fio(section("epoch", directory=directory, **SMALL | options), check=False)
    assert run.status != 0
    assert run.record["status"] == "error"
    assert run.record["error"]["message"] in run.stderr
    return run.record["error"]


@pytest.mark.adapter
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"size": "1g"}, ["size", "ai_size"]),
        ({"rate": "1m"}, ["rate", "ai_rate"]),
        ({"filename": "x"}, ["filename", "ai_dataset"]),
        ({"verify": "crc32c"}, ["verify", "ai_verify"]),
        ({"fsync": 1}, ["fsync"]),
        ({"rw": "randwrite"}, ["rw"]),
        ({"create_serialize": 0}, ["create_serialize"]),
        ({"ai_profile": "unet3"}, ["unet3", "unet3d"]),
        ({"ai_profile": "unet3d", "ai_accel_type": "h200"}, ["h200", "h100"]),
        ({"ai_step_time": 224}, ["ai_step_time", "224ms"]),
        ({"ai_batch": 0}, ["ai_batch", "at least 1"]),
        ({"ai_batch": 9}, ["8 samples", "at least 9"]),
        ({"ai_size": "lots"}, ["ai_size", "smoke"]),
        ({"ai_io": "libaio"}, ["ai_io", "uring"]),
        ({"ai_accelerators": 3, "ai_model_parallel": 2}, ["ai_model_parallel"]),
        ({"ai_dataset": "/no/such", "ai_files": None, "ai_sample_size": None}, ["/no/such"]),
        ({"ramp_time": 5}, ["ramp_time"]),
    ],
    ids=lambda value: str(*value) if len(value) == 1 else "",
)
def test_a_bad_option_is_named(data, options, words):
    error = refusal(data, numjobs=1 if "create_serialize" in options else 2, **options)
    assert error["kind"] == "input"
    assert all(word in error["message"] for word in words), error


@pytest.mark.adapter
def test_a_misspelt_option_is_named(data):
    run = run_fio(section("epoch", directory=data, ai_bach=4, **SMALL), check=False)
    assert run.status != 0
    assert "ai_bach" in run.stderr
    assert not list(data.iterdir())


def flip(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("damage", "options", "expected"),
    [
        (lambda path: path.unlink(), {}, "No such file"),
        (lambda path: path.write_bytes(path.read_bytes()[:4096]), {}, "expected 5000 bytes"),
        (lambda path: path.write_bytes(path.read_bytes()[:4096]), {"direct": 1}, "expected 5000"),
        (lambda path: path.write_bytes(b""), {"ai_io": "sync"}, "expected 5000 bytes"),
        (lambda path: flip(path, 4321), {"ai_verify": 1}, "offset 4321"),
        (lambda path: path.write_bytes(path.read_bytes() + b"x"), {"ai_verify": 1}, "too long"),
        (lambda path: flip(path, 4321), {"ai_format": "npz"}, "CRC-32"),
    ],
)
def test_a_damaged_file_is_named(data, damage, options, expected):
    run_fio(section("epoch", directory=data, create_only=1, **SMALL | options))
    (path,) = data.rglob("sample_000000005.*")
    damage(path)
    error = refusal(data, numjobs=3, **options)
    assert error["kind"] == "io"
    assert str(path) in error["message"]
    assert expected in error["message"]


def test_a_dataset_too_large_is_refused_before_anything_is_written(data):
    assert "free" in refusal(data, ai_files=10**9, ai_sample_size="1g")["message"]
    assert not list(data.iterdir())


def test_readonly_lays_out_nothing(data):
    job = section("epoch", directory=data, **SMALL)
    assert "--readonly" in run_fio(job, arguments=["--readonly"], check=False).stderr
    assert not list(data.iterdir())


def test_a_newer_manifest_is_refused_by_version(data):
    run_fio(section("epoch", directory=data, create_only=1, **SMALL))
    (path,) = data.rglob("manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 2}))
    assert "version 2" in refusal(data)["message"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff[profile]\r\nbase = retinanet\r\nai_sample_size=777\r\n",
        "# mine\n [profile] \n\tbase=retinanet\n  ai_sample_size =  777  # bytes",
    ],
)
def test_a_profile_is_read_as_people_save_it(data, text):
    (data / "my.ini").write_text(text)
    plan = run_fio(section("epoch", ai_profile=data / "my.ini", ai_plan=1)).record["plan"]
    assert plan["demand_read_bytes_per_second"] == pytest.approx(24 * 777 / 0.04755)


def test_a_mistake_in_a_profile_is_named_with_its_line(data):
    (data / "my.ini").write_text("[profile]\nai_batch = 2\nai_reader = 4\n")
    assert "line 3: ai_reader" in refusal(data, ai_profile=data / "my.ini")["message"]
