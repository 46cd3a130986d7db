"""ai_io=cufile against the stand-in in tests/libraries/fake_gpu.c. No GPU is involved."""

import ctypes
import shutil
from collections import Counter

import pytest

from support.checkpoints import checkpoint_job, run_checkpoint
from support.runner import BUILD, run_fio, section

TRAINING = {"ai_files": 12, "ai_sample_size": 50000, "ai_format": "npz", "ai_readers": 1}
TRAINING |= {"ai_io": "cufile", "direct": 1}


class FakeGpus:
    def __init__(self, folder):
        self.folder, self.log = folder, folder / "log"
        stand_in = shutil.copy(BUILD / "tests/libraries/fake_gpu.so", folder)
        for name in ("libcuda.so.1", "libcufile.so.0"):
            (folder / name).symlink_to(stand_in)

    def run(self, job, *, check=True, **env):
        self.log.write_text("")
        env |= {"LD_LIBRARY_PATH": f"{BUILD / 'lib'}:{self.folder}", "FAKE_GPU_LOG": self.log}
        return run_fio(job, check=check, env=env).record

    def train(self, env=None, *, check=True, **options):
        job = section("epoch", directory=self.folder, **TRAINING | options)
        return self.run(job, check=check, **env or {})

    def calls(self, name):
        rows = (line.split() for line in self.log.read_text().splitlines())
        return [(int(gpu), int(size)) for call, gpu, size in rows if call == name]

    def bytes_in(self, name):
        return sum(size for _, size in self.calls(name))


@pytest.fixture
def gpus(data):
    return FakeGpus(data)


@pytest.mark.parametrize("thread", [None, 1])
def test_reads_stay_on_the_ranks_gpus_and_everything_is_released(gpus, thread):
    record = gpus.train({"FAKE_GPUS": 3}, ai_accelerators=4, numjobs=2, thread=thread)
    assert Counter(gpu for gpu, _ in gpus.calls("read")) == {0: 6, 1: 3, 2: 3}
    assert gpus.bytes_in("read") == record["bytes_read"]
    assert not gpus.calls("to_host")
    assert not gpus.calls("write")
    expected = {"mode": "direct", "gpus": 3, "host_only_bytes": 0, "checksums_checked": False}
    assert record["cufile"] == expected
    assert sorted(gpus.calls("allocate")) == sorted(gpus.calls("free"))
    assert len(gpus.calls("register")) == len(gpus.calls("deregister")) == 12


def test_verifying_brings_the_bytes_back_and_finds_damage(gpus):
    record = gpus.train(ai_verify=1)
    assert gpus.bytes_in("to_host") == record["bytes_read"]
    assert record["cufile"]["checksums_checked"]
    victim = next(gpus.folder.rglob("*.npz"))
    victim.write_bytes(victim.read_bytes()[:9000].ljust(victim.stat().st_size, b"\0"))
    assert victim.name in gpus.train(ai_verify=1, check=False)["error"]["message"]


def test_a_save_from_gpu_memory_is_read_back_by_plain_calls(gpus):
    job = {"ai_tp": 2, "direct": 1, "bs": "16k"}
    save = checkpoint_job(gpus.folder, ai_mode="save", ai_io="cufile", **job)
    saved = gpus.run(save, FAKE_GPUS=2)
    through_gpus = saved["bytes_written"] - saved["cufile"]["host_only_bytes"]
    assert gpus.bytes_in("write") == gpus.bytes_in("to_gpu") == through_gpus
    assert through_gpus >= saved["plan"]["checkpoint_bytes"]
    assert (saved["cufile"]["gpus"], saved["cufile"]["checksums_checked"]) == (2, None)
    restored = run_checkpoint(gpus.folder, ai_mode="restore", ai_verify=1, **job)
    assert restored["restores"][0]["bytes"] == saved["plan"]["checkpoint_bytes"]


@pytest.mark.parametrize(
    ("env", "mode"),
    [
        ({"FAKE_GPU_MODE": "compatibility"}, "compatibility"),
        ({"FAKE_GPU_MODE": "either"}, "direct_or_compatibility"),
        ({"FAKE_GPU_MODE": "either", "CUFILE_FORCE_COMPAT_MODE": "true"}, "compatibility"),
    ],
)
def test_compatibility_mode_is_never_silent(gpus, env, mode):
    record = gpus.train(env)
    assert record["cufile"]["mode"] == mode
    assert any("compatibility mode" in reason for reason in record["reasons"])


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("cuFileDriverOpen", "not supported on current platform"),
        ("cuMemAlloc", "cannot get GPU memory"),
        ("cuFileBufRegister", "cannot pin GPU memory"),
        ("cuFileHandleRegister", ".npz: GPUDirect Storage not supported on current file"),
        ("cuFileRead", ".npz at offset 0: nvidia-fs driver ioctl error"),
    ],
)
def test_a_failing_call_ends_the_run_with_its_reason(gpus, call, expected):
    record = gpus.train({"FAKE_GPU_FAILS": call}, check=False)
    assert expected in record["error"]["message"]
    assert not record.get("bytes_read")
    assert sorted(gpus.calls("allocate")) == sorted(gpus.calls("free"))


def test_it_refuses_before_any_data_is_laid_out(gpus):
    assert "cannot find a GPU" in gpus.train({"FAKE_GPUS": 0}, check=False)["error"]["message"]
    assert "needs direct=1" in gpus.train(direct=0, check=False)["error"]["message"]
    assert not (gpus.folder / "fio-ai").exists()


def has_driver():
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


@pytest.mark.skipif(has_driver(), reason="NVIDIA's driver is installed")
def test_without_the_driver_it_says_what_is_missing(data):
    record = run_fio(section("epoch", directory=data, **TRAINING), check=False).record
    assert record["error"]["kind"] == "input"
    assert "needs a GPU and NVIDIA's driver: libcuda.so.1" in record["error"]["message"]
