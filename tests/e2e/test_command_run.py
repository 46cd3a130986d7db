"""fio-ai run, plan, prepare and clean: job files, exit statuses, crashes and interruptions."""

import json
import os
import pty
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from support.command import read_result, run_job, small_job
from support.runner import FIO_AI, environment, run_fio_ai, shipped_job

STOCK = "[stock]\nioengine=psync\ndirectory=${AI_DIR}\nrw=write\nsize=64k\nnumjobs=2\n"
ENDLESS = {"ai_step_time": "10ms", "time_based": 1, "runtime": 60}


def test_shipped_job_runs_and_runs_again_from_its_folder(data):
    place = data / "a:b #;${x} é"
    place.mkdir()
    first = run_fio_ai("run", "dlrm", "--dir", place.name, "--size=smoke", cwd=data)
    assert first.status == 0, first.stderr
    assert "\x1b" not in first.stdout + first.stderr
    (out,) = (data / "fio-ai-results").iterdir()
    result = read_result(out)
    assert (result["status"], result["smoke"], result["comparable"]) == (
        "inconclusive",
        True,
        False,
    )
    assert sorted(result["files"]) == sorted(path.name for path in out.iterdir())
    (job,) = result["jobs"]
    assert job["setup"]["directory"] == str(place)
    (statistics,) = json.loads((out / "fio.json").read_text())["jobs"]
    assert statistics["read"]["io_bytes"] == job["bytes_read"] > 0

    assert run_fio_ai("run", out, "--out", data / "again", cwd="/").status == 0
    assert read_result(data / "again")["jobs"][0]["setup"] == job["setup"]


def test_output_folder_keeps_the_profile_and_takes_another_directory(data):
    (data / "own.ini").write_text("[profile]\nai_batch = 3\n")
    (data / "elsewhere").mkdir()
    assert run_job(data, small_job(ai_profile="own.ini")).status == 0
    (data / "own.ini").unlink()
    again = run_fio_ai("run", "out", "--dir", "elsewhere", "--out", "again", cwd=data)
    assert again.status == 0, again.stderr
    (job,) = read_result(data / "again")["jobs"]
    assert (job["steps"], job["setup"]["directory"]) == (4, str(data / "elsewhere"))


def test_flag_reaches_the_same_sections_when_a_result_is_run_again(data):
    text = small_job("free", ai_accelerators="${AI_ACCELERATORS}") + small_job(ai_accelerators=2)
    run_job(data, text)
    assert run_fio_ai("run", "out", "--accelerators", 3, "--out", "out", cwd=data).status == 0
    assert [job["accelerators"] for job in read_result(data / "out")["jobs"]] == [3, 2]


def test_job_saved_on_windows_with_stray_spaces_gives_the_same_result(data):
    (data / "part.inc").write_bytes(b"\xef\xbb\xbfai_batch = 2\r\n")
    typed = (
        "\ufeff; note\r\n[global]\r\n\tai_files = 12  # twelve\r\n [ job ] \r\ninclude part.inc\r\n"
        "ai_sample_size =10000\r\nai_size=${AI_SIZE}\r\nioengine = libfio-ai-epoch.so"
    )
    clean, messy = (
        run_job(data, text).result["jobs"][0] for text in (small_job(ai_batch=2), typed)
    )
    assert (messy["name"], messy["setup"], messy["steps"]) == ("job", clean["setup"], 6)


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (small_job().encode("utf-16"), [], "UTF-16"),
        ("", [], "has no job"),
        ("bs=4k\n[job]", [], "line 1: expected a [section]"),
        ("[job]\ninclude typed.fio", [], "include itself"),
        (small_job(ai_size='"1g"'), [], "quotes"),
        ("[job]\nbs=${NOT_SET}", [], "NOT_SET is not set"),
        ("[job]\nbs\u00a0=4k", [], "no-break space"),
        (small_job(ai_filez=3), [], "ai_filez is not an option"),
        (small_job(bogus=3), [], "bogus"),
        (small_job(ai_profile="unet4d"), [], "unet4d"),
        (small_job() + small_job("second", ai_batch=99), [], "batch"),
        (small_job(), ["--set", "ai_nothing=1"], "no engine of this job"),
        (small_job(), ["--set", "other:bs=4k"], "no section [other]"),
        (small_job(), ["--accelerators", "two"], "ai_accelerators=two"),
        (small_job(), ["--repeat", "1"], "--repeat"),
        (small_job(), ["--isolation"], "at the same time"),
        (small_job(), ["--size"], "needs a value"),
        (small_job(), ["--colour"], "not a flag"),
        (STOCK, ["--accelerators", "2"], "--accelerators does not apply"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_bad_input_exits_2_and_names_its_cause(data, text, flags, message):
    run = run_job(data, text, *flags)
    assert run.status == 2
    assert message in run.stderr
    assert "pid=" not in run.stderr
    assert run.result is None or run.result["error"]["kind"] == "input"


def test_missing_job_directory_and_fio_are_named(data):
    for arguments, env, message in [
        (["unet4d", "--dir", data], {}, "fio-ai list"),
        (["dlrm"], {}, "--dir"),
        (["dlrm", "--dir", data / "absent"], {}, "absent"),
        (["dlrm", "--dir", data], {"PATH": data}, "cannot run fio"),
    ]:
        run = run_fio_ai("run", *arguments, env=env, cwd=data)
        assert (run.status, message in run.stderr) == (2, True), run.stderr


def test_flags_and_set_reach_their_sections_and_stock_jobs_are_reported(data):
    text = "[global]\ngroup_reporting\nai_batch=2\n" + small_job() * 2 + STOCK
    run = run_job(data, text, "--accelerators", " 2 ", "--set", "job-2:ai_files = 24")
    assert run.status == 0, run.stderr
    first, second, stock = run.result["jobs"]
    assert [(job["name"], job["steps"]) for job in (first, second)] == [("job", 3), ("job-2", 6)]
    assert (stock["engine"], stock["bytes_written"]) == ("fio", 2 * 65536)


def test_changed_scenario_of_a_shipped_job_is_not_comparable_even_when_run_again(data):
    flags = ["--dir", data, "--size", "smoke", "--set", "ai_rate=10g", "--set", "bs=1m"]
    run_fio_ai("run", "dlrm", *flags, "--out", data / "out")
    run_fio_ai("run", data / "out", "--out", data / "out")
    assert "the run changes the shipped job's ai_rate" in read_result(data / "out")["reasons"]


@pytest.mark.parametrize(
    ("added", "changed"),
    [
        ("bs=1m", None),
        ("ai_rate=10g", "ai_rate"),
        ("timeout=9", "timeout"),
        (f"\n{STOCK}", "sections"),
    ],
)
def test_copy_of_a_shipped_job_is_held_to_its_scenario(data, added, changed):
    (data / "dlrm.fio").write_text(f"{shipped_job('dlrm').read_text()}{added}\n")
    run_fio_ai("run", data / "dlrm.fio", "--dir", data, "--size", "smoke", "--out", data / "out")
    reasons = [reason for reason in read_result(data / "out")["reasons"] if "shipped job" in reason]
    assert reasons == [f"the run changes the shipped job's {changed}"] * bool(changed)


def test_edited_job_of_an_output_folder_is_held_to_its_scenario(data):
    run_fio_ai("run", "dlrm", "--dir", data, "--size", "smoke", "--out", data / "out")
    with (data / "out/job.fio").open("a") as job:
        job.write("loops=2\n")
    run_fio_ai("run", data / "out", "--out", data / "out")
    assert "the run changes the shipped job's loops" in read_result(data / "out")["reasons"]


def test_folder_without_a_job_is_named(data):
    run = run_fio_ai("run", data, "--dir", data, cwd=data)
    assert run.status == 2
    assert "has no job.fio" in run.stderr


def test_url_becomes_ai_url_unless_it_holds_credentials(data):
    (planned,) = json.loads(run_fio_ai("plan", "dlrm", "--dir", "s3://b/a@1", "--json").stdout)
    assert planned["setup"]["options"]["ai_url"] == "s3://b/a@1"
    run = run_fio_ai("plan", "dlrm", "--dir", "s3://ann:hunter2@b/a")
    assert (run.status, "hunter2" in run.stderr) == (2, False)


def test_secrets_of_stock_engines_reach_no_output(data):
    text = "[web]\nioengine=http\nhttp_host=${HOST}\nhttp_pass=${WORD}\nfilename=/x\nsize=4k\n"
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{refusing.getsockname()[1]}"
        secrets = {"WORD": "hunter2", "AWS_SECRET_ACCESS_KEY": "hunter2"}
        run = run_job(data, text, env={"HOST": host, "no_proxy": "*", **secrets})
    assert run.status in (2, 3)
    assert not [path for path in (data / "out").iterdir() if "hunter2" in path.read_text()]


@pytest.mark.parametrize("name", ["result.json", "job.fio", "report.html"])
def test_files_that_the_suite_did_not_make_are_never_overwritten(data, name):
    (data / name).write_text("mine")
    run = run_fio_ai("run", "dlrm", "--dir", data, "--size", "smoke", "--out", data)
    assert (run.status, name in run.stderr) == (2, True)
    assert [(path.name, path.read_text()) for path in data.iterdir()] == [(name, "mine")]


def test_plan_touches_no_storage_and_prepare_and_clean_are_inverse(slowfs):
    flags = ["dlrm", "--dir", slowfs.path, "--size", "smoke"]
    (planned,) = json.loads(run_fio_ai("plan", *flags, "--json").stdout)
    assert not slowfs.calls()
    assert run_fio_ai("prepare", *flags).status == 0
    files = [path for path in slowfs.backing.rglob("*.*") if path.name != "manifest.json"]
    assert len(files) == planned["plan"]["files"]
    assert sum(path.stat().st_size for path in files) == planned["plan"]["space_bytes"]
    (slowfs.backing / "fio-ai/notes").write_text("mine")
    assert run_fio_ai("clean", "--dir", slowfs.path).status == 0
    assert [path.name for path in slowfs.backing.rglob("*")] == ["fio-ai", "notes"]


def test_damaged_data_exits_3_with_the_path(data):
    assert run_job(data, small_job()).status == 0
    damaged = sorted(data.rglob("*.bin"))[5]
    os.truncate(damaged, 10)
    run = run_job(data, small_job())
    assert (run.status, run.result["status"]) == (3, "error")
    assert str(damaged) in run.result["error"]["message"]


def test_byte_counts_that_differ_from_fios_are_an_error(data):
    wrapper = data / "fio"
    edit = """sed 's/"io_bytes" : 120000/"io_bytes" : 119999/'"""
    wrapper.write_text(f'#!/bin/sh\nPATH="{os.environ["PATH"]}"\nfio "$@" | {edit}\n')
    wrapper.chmod(0o755)
    run = run_job(data, small_job(), env={"PATH": f"{data}:{os.environ['PATH']}"})
    assert (run.status, "119999" in run.result["error"]["message"]) == (3, True)


def children_of(process):
    children = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(status.read_text().rpartition(")")[2].split()[1]) == process:
                children.append(int(status.parent.name))
        except OSError:
            continue
    return children


@pytest.fixture
def running(data):
    """The command on a terminal, once it shows progress; fio's process; and the job's."""
    (data / "typed.fio").write_text(small_job(**ENDLESS))
    terminal, other_end = pty.openpty()
    words = [FIO_AI, "run", "typed.fio", "--dir", data, "--out", "out"]
    with subprocess.Popen(
        words, cwd=data, env=environment(TERM="xterm"), stderr=other_end
    ) as command:
        os.close(other_end)
        shown = b""
        while b"job: epoch" not in shown:
            shown += os.read(terminal, 1000)
        (fio,) = children_of(command.pid)
        yield command, fio, *children_of(fio)
        command.kill()
    os.close(terminal)


@pytest.mark.parametrize("victim", [1, 2], ids=["fio", "job"])
def test_crash_is_an_error_whatever_fio_says(running, data, victim):
    assert read_result(data / "out")["status"] == "error"
    os.kill(running[victim], signal.SIGKILL)
    assert running[0].wait(20) == 3
    assert "never reported" in read_result(data / "out")["error"]["message"]
    assert 'errors="1"' in (data / "out/junit.xml").read_text()


@pytest.mark.parametrize("stuck", [False, True], ids=["healthy", "stuck"])
def test_interrupt_leaves_an_incomplete_result(running, data, stuck):
    command, fio, job = running
    if stuck:
        os.kill(job, signal.SIGSTOP)
    began = time.monotonic()
    command.send_signal(signal.SIGINT)
    assert command.wait(20) == 130
    assert time.monotonic() - began < 3
    result = read_result(data / "out")
    assert (result["status"], result["complete"]) == ("inconclusive", False)
    assert not Path(f"/proc/{fio}").exists()
