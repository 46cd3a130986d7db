"""Loading into fio, laying out, and ending early."""

import errno
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.runner import BUILD, environment, fio_command, read_records, run_fio, section

SMALL = {"ai_files": 12, "ai_sample_size": 5000}
ENDLESS = {**SMALL, "ai_step_time": "1h", "numjobs": 3}


def start_running(data, **options):
    """Returns once the job reports progress."""
    command = fio_command(section("epoch", directory=data, **ENDLESS | options), data)
    fio = subprocess.Popen(
        command,
        env=environment(FIO_AI_RECORDS=data),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    while "epoch 1" not in fio.stderr.readline():
        assert fio.poll() is None
    return fio


def children_of(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


@pytest.mark.adapter
def test_the_summary_comes_with_normal_output_and_never_in_json(data):
    job = section("epoch", directory=data, numjobs=64, group_reporting=1, **SMALL)
    assert json.loads(run_fio(job).stdout)["jobs"][0]["read"]["io_bytes"] == 60000
    assert run_fio(job, output="normal").stdout.count("sample latency") == 1


@pytest.mark.adapter
def test_another_fio_version_is_refused_with_both_names(data):
    version = subprocess.check_output(["fio", "--version"]).strip()
    library = (BUILD / "lib/libfio-ai-epoch.so").read_bytes()
    (data / "libfio-ai-epoch.so").write_bytes(library.replace(version, b"fio-3.07"))
    job = section("epoch", directory=data, **SMALL)
    run = run_fio(job, env={"LD_LIBRARY_PATH": data}, check=False)
    assert run.status != 0
    assert all(word in run.stderr for word in ["fio-3.07", version.decode(), "make"])


def test_the_engines_export_nothing_else():
    for library in BUILD.glob("lib/*.so"):
        symbols = subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True)
        assert [name for name in symbols.split() if not name.startswith("_")] == ["get_ioengine"]


@pytest.mark.adapter
@pytest.mark.parametrize("thread", [None, 1])
def test_an_interrupt_leaves_an_incomplete_record_at_once(data, thread):
    with start_running(data, thread=thread) as fio:
        sent = time.monotonic()
        fio.send_signal(signal.SIGINT)
        assert fio.wait(10) != 0
    assert time.monotonic() - sent < 1
    (record,) = read_records(data)
    assert (record["status"], record["complete"]) == ("inconclusive", False)


@pytest.mark.adapter
def test_the_death_of_a_clone_ends_the_others(data):
    with start_running(data) as fio:
        os.kill(int(children_of(fio)[1]), signal.SIGKILL)
        assert fio.wait(10) != 0
    (record,) = read_records(data)
    assert record["status"] == "error"
    assert "clone 2 of 3" in record["error"]["message"]


def test_a_job_that_dies_alone_leaves_an_error(data):
    with start_running(data, numjobs=1) as fio:
        os.kill(int(children_of(fio)[0]), signal.SIGKILL)
    (record,) = read_records(data)
    assert (record["stage"], record["status"]) == ("pending", "error")


@pytest.mark.adapter
def test_a_failed_section_ends_the_rest(data):
    run_fio(section("epoch", directory=data, create_only=1, **SMALL))
    next(data.rglob("*.bin")).unlink()
    tenant = section("epoch", "tenant", directory=data, **ENDLESS | {"ai_sample_size": 10})
    later = section(
        "epoch", "later", directory=data, stonewall=1, **ENDLESS | {"ai_sample_size": 10}
    )
    run = run_fio(
        tenant + section("epoch", directory=data, **SMALL) + later, check=False, timeout=20
    )
    assert run.status != 0
    assert not any(record["complete"] for record in run.records)
    assert ["No such file" in record["reasons"][0] for record in run.records] == [
        False,
        True,
        False,
    ]


def test_layout_resumes_after_a_full_disk_and_grows_in_place(slowfs):
    def run(files, check=True):
        slowfs.forget()
        options = SMALL | {"ai_files": files, "ai_verify": 1}
        result = run_fio(section("epoch", directory=slowfs.path, **options), check=check)
        return result, {call.path for call in slowfs.calls("write") if "sample_" in call.path}

    slowfs.fail(3000, errno.ENOSPC)
    failed, _ = run(1000, check=False)
    assert failed.status != 0
    assert "No space left" in failed.stderr
    assert "sample_" in failed.stderr
    resumed, written = run(1000)
    assert resumed.record["samples"] == 1000
    assert 0 < len(written) < 1000
    assert len(run(1010)[1]) == 10
    assert not run(500)[1]


@pytest.mark.parametrize("transport", ["auto", "uring"])
def test_where_io_uring_is_denied(data, transport):
    deny = [
        "strace",
        "-f",
        "-o/dev/null",
        "-eio_uring_setup",
        "-einject=io_uring_setup:error=EPERM",
    ]
    run = run_fio(
        section("epoch", directory=data, ai_io=transport, **SMALL), wrapper=deny, check=False
    )
    if transport == "auto":
        assert (run.record["setup"]["transport"], run.record["samples"]) == ("sync", 12)
    else:
        assert run.status != 0
        assert "ai_io=sync" in run.stderr
