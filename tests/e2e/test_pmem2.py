"""ai_io=pmem2 on ordinary file systems. libpmem2's own switch stands in for DAX."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.checkpoints import checkpoint_job, error_of, run_checkpoint
from support.runner import run_fio, section
from support.slowfs import mounted

DIVIDED = {"ai_tp": 2, "ai_pp": 2, "ai_verify": 1, "bs": "16k"}


@pytest.mark.parametrize(
    ("granularity", "layout", "thread"),
    [("page", "rank", None), ("cache_line", "shared", 1), ("byte", "layer", None)],
)
def test_a_mapped_save_is_read_back_by_plain_calls(data, granularity, layout, thread):
    job = DIVIDED | {"ai_checkpoint_layout": layout, "numjobs": 2, "thread": thread}
    env = {} if granularity == "page" else {"PMEM2_FORCE_GRANULARITY": granularity.upper()}
    relative = os.path.relpath(data)
    saved = run_fio(checkpoint_job(relative, ai_io="pmem2", **job), env=env).record
    assert saved["pmem2"] == {"store_granularity": granularity}
    assert saved["cache_share_percent"] < 5 or layout == "shared"  # which is read ahead
    restored = run_checkpoint(data, ai_mode="restore", ai_io="sync", **job)
    assert restored["restores"][0]["bytes"] == saved["plan"]["checkpoint_bytes"]


def test_shards_move_by_no_read_or_write_call_and_are_synced(data):
    calls = "trace=pread64,pwrite64,read,write,mmap,fsync"
    strace = ["strace", "-fyqq", "-o", data / "trace", "-e", calls]
    run_fio(checkpoint_job(data, ai_io="pmem2", ai_verify=1), wrapper=strace)
    lines = (data / "trace").read_text().splitlines()
    on_shards = {line.split()[1].split("(")[0] for line in lines if ".safetensors>" in line}
    assert on_shards == {"mmap", "fsync"}


def test_a_file_truncated_under_its_mapping_is_an_error(data):
    with mounted(data, cached=True) as fs, ThreadPoolExecutor() as pool:
        (fs.backing / "sample").write_bytes(bytes(64 << 20))
        fs.delay(read=0.05)
        job = section("epoch", ai_dataset=fs.path / "sample", ai_io="pmem2", bs="64m")
        run = pool.submit(run_fio, job, check=False)
        while not fs.calls("read") and not run.done():
            time.sleep(0.01)
        os.truncate(fs.backing / "sample", 0)
        message = run.result().record["error"]["message"]
    assert "sample at offset 0: it was truncated while it was mapped" in message


def test_a_full_disk_is_an_error(data):
    script = f'mount -t tmpfs -o size=6m none {data} && exec "$@"'
    small_disk = ["unshare", "-rm", "sh", "-c", script, "sh"]
    if subprocess.run([*small_disk, "true"], check=False).returncode:
        pytest.skip("needs a mount namespace")
    job = {"directory": data, "ai_io": "pmem2", "ai_mode": "save", "ai_checkpoint_size": "4m"}
    rivals = [section("checkpoint", name, ai_output=name, stonewall=1, **job) for name in "ab"]
    first, second = run_fio("".join(rivals), check=False, wrapper=small_disk).records
    assert first["complete"]
    assert "No space left on device" in second["error"]["message"]


def test_what_cannot_be_mapped_is_refused(slowfs):
    assert "set direct=0" in error_of(slowfs.backing, ai_io="pmem2", direct=1)
    assert "cannot map files" in error_of(slowfs.path, ai_io="pmem2")


def test_readers_map_large_files_while_others_probe_them(data):
    job = {"ai_files": 8, "ai_sample_size": "5m", "ai_readers": 8, "ai_epochs": 40, "numjobs": 2}
    run = run_fio(section("epoch", directory=data, ai_io="pmem2", invalidate=0, ai_verify=1, **job))
    assert (run.record["complete"], run.record["samples"]) == (True, 320)
