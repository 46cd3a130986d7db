"""Many hosts, on fio's servers and under mpirun."""

import json
import signal
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from support.command import read_result, run_job, small_job
from support.hosts import (
    OWN_FOLDER,
    family_of,
    finish,
    job_arguments,
    on_servers,
    servers,
    signal_all,
    training,
    under_mpi,
    wait_until,
)
from support.runner import BUILD, environment, run_fio_ai, section
from support.s3 import Bucket, free_port, minio

pytestmark = pytest.mark.peer


SCENARIOS = []


def scenario(function):
    """A test that mostly waits, as fio's server does, and so runs beside the others of its kind."""
    SCENARIOS.append(function)
    return function


def checkpoints(**options):
    defaults = {"directory": "${AI_DIR}", "ai_rank_state": "64k", "ai_verify": 1, "numjobs": 2}
    return section("checkpoint", "state", **defaults | options)


def endless_job():
    return small_job(ai_step_time="20ms", time_based=1, runtime=90, numjobs=2)


def assert_failed(result, host, words):
    job = result["jobs"][0]
    assert (result["status"], result["complete"]) == ("error", False), result["reasons"]
    assert host in job["error"]["message"]
    assert words in job["error"]["message"], job["reasons"]
    assert not {"bytes_read", "samples", "au_percent"} & job.keys()


def percentile(pairs, share):
    times = sorted(time for time, count in pairs for _ in range(count))
    return times[-(-len(times) * share // 100) - 1] / 1e6


@pytest.fixture(params=["servers", "mpi"])
def launch(request, data):
    """Runs a job with one host in each of some folders."""

    def run(folders, *arguments):
        if request.param == "mpi":
            return finish(data, under_mpi(folders, *arguments))
        with servers(*({"folder": folder} for folder in folders)) as hosts:
            return finish(data, on_servers(data, hosts, *arguments))

    run.lock_step = request.param == "mpi"
    return run


def test_uneven_hosts_share_the_layout_and_read_each_sample_once(data, slowfs, launch):
    text = small_job(ai_files=145, ai_batch=2, ai_epochs=2, ai_verify=1, randrepeat=0, numjobs=2)
    arguments = job_arguments(data, text, "--accelerators", 9, directory=slowfs.path)
    run = launch([data, data], *arguments)
    job, hosts = run.job, run.job["hosts"]
    assert run.status == 0, run.stderr
    assert [(h["setup"]["first_rank"], h["accelerators"]) for h in hosts] == [(0, 5), (5, 4)]
    assert job["lock_step"] == launch.lock_step
    assert (job["accelerators"], job["samples"], job["dropped_samples"]) == (9, 288, 2)
    assert [epoch["samples"] for epoch in job["epochs"]] == [144, 144]

    samples = [call for call in slowfs.calls("read", "write") if "/train/" in call.path]
    written = Counter(call.path for call in samples if call.kind == "write")
    reads = [call for call in samples if call.kind == "read" and call.result > 0]
    assert (len(written), set(written.values())) == (145, {1})
    assert job["bytes_read"] == sum(call.result for call in reads) == 288 * 10000
    assert max(Counter(call.path for call in reads).values()) == 2
    assert len({call.path for call in reads}) >= 144
    assert job["read_bytes_per_second"] == pytest.approx(job["bytes_read"] / job["seconds"])

    pairs = [pair for host in hosts for pair in host["latency"]["sample"]["histogram"]]
    assert job["latency"]["sample"]["count"] == 288
    assert job["latency"]["sample"]["p90_ms"] == pytest.approx(percentile(pairs, 90), rel=0.01)
    assert run_fio_ai("clean", "--dir", slowfs.path).status == 0
    assert not list(slowfs.backing.rglob("*.*")) + list(slowfs.backing.rglob("meetings"))


@pytest.mark.timing
def test_a_checkpoint_lasts_as_long_as_its_slowest_host(data, slowfs, launch):
    slowfs.delay(write=0.05)
    text = checkpoints(ai_saves=2, ai_accelerators=2)
    run = launch([slowfs.backing, slowfs.path], *job_arguments(data, text, directory=OWN_FOLDER))
    job, (quick, slow) = run.job, run.job["hosts"]
    assert run.status == 0, run.stderr
    assert (job["save_count"], job["restore_count"], len(job["checkpoints"])) == (2, 1, 2)
    assert job["save_bytes"] == quick["save_bytes"] + slow["save_bytes"]
    for save in job["checkpoints"]:
        assert save["slowest_rank"] == 1
        assert save["seconds"] >= save["slowest_rank_seconds"] >= 0.05
        assert save["bytes_per_second"] == pytest.approx(save["bytes"] / save["seconds"])
    # The quick host starts its second save only when the slow one has ended the first.
    assert quick["checkpoints"][1]["start_seconds"] >= job["checkpoints"][0]["seconds"]

    shards = [call for call in slowfs.calls("read", "write") if call.path.endswith(".safetensors")]
    assert {(call.kind, call.path[-17:-12]) for call in shards} == {
        ("write", "00001"),
        ("read", "00000"),
    }
    assert job["verified_bytes"] == 2 * 64 * 1024


@pytest.mark.timing
def test_one_slow_host_stalls_the_others_only_in_lock_step(data, slowfs, launch):
    slowfs.delay(read=0.04)
    options = {"ai_files": 16, "ai_readers": 1, "ai_step_time": "10ms", "direct": 1}
    arguments = job_arguments(data, small_job(**options), directory=OWN_FOLDER)
    run = launch([slowfs.backing, slowfs.path], *arguments)
    job, (quick, slow) = run.job, run.job["hosts"]
    assert (run.status, job["status"]) == (1, "fail")
    assert job["au_percent"] == min(quick["au_percent"], slow["au_percent"]) < 35
    assert slow["address"] in job["limit"]["text"]
    assert (quick["au_percent"] < 35) == launch.lock_step
    apart = [reason for reason in job["reasons"] if "overlap" in reason]
    assert bool(apart) != launch.lock_step


@scenario
def timed_sections_end_together_and_stages_follow_each_other(data):
    timed = {"time_based": 1, "runtime": "400ms", "numjobs": 2}
    text = (
        small_job(
            ai_step_time="5ms", ai_au_target=1, ai_checkpoint_steps=5, ai_rank_state="8k", **timed
        )
        + small_job("alone", ai_sample_size=999, ai_accelerators=1, **timed)
        + checkpoints(stonewall=1, ai_accelerators=2)
    )
    run = finish(data, under_mpi([data] * 3, *job_arguments(data, text)))
    train, alone, state = run.result["jobs"]
    assert run.result["complete"], run.result["reasons"]
    assert [len(job.get("hosts", [job])) for job in (train, alone, state)] == [3, 1, 2]
    assert state["started_at"] >= max(host["started_at"] + 0.4 for host in train["hosts"])


@scenario
def a_server_is_unreachable(folder):
    absent = f"127.0.0.1,{free_port()}"
    with servers({}) as (host,):
        arguments = job_arguments(folder, small_job())
        run = finish(folder, on_servers(folder, [host, absent], *arguments))
    assert run.status == 3
    assert_failed(run.result, absent, "unreachable")


@scenario
def a_server_sees_another_directory(folder):
    (folder / "other").mkdir()
    with servers({"folder": folder}, {"folder": folder / "other"}) as hosts:
        arguments = job_arguments(folder, small_job(), directory=OWN_FOLDER)
        run = finish(folder, on_servers(folder, hosts, *arguments, "--host-timeout", 2))
    assert_failed(run.result, hosts[1].name, "same directory")
    assert not list(folder.rglob("train"))


@scenario
def a_server_has_another_version(folder):
    version = run_fio_ai("--version").stdout.split()[1].encode()
    engine = (BUILD / "lib/libfio-ai-epoch.so").read_bytes()
    changed = engine.replace(version + b"\0", b"9" + version[1:] + b"\0")
    (folder / "libfio-ai-epoch.so").write_bytes(changed)
    with servers({}, {"LD_LIBRARY_PATH": folder}) as hosts:
        run = finish(folder, on_servers(folder, hosts, *job_arguments(folder, small_job())))
    assert_failed(run.result, hosts[1].name, "version 9.")


@scenario
def a_server_cannot_load_the_engine(folder):
    (folder / "libfio-ai-epoch.so").write_text("damaged")
    with servers({}, {"LD_LIBRARY_PATH": folder}) as hosts:
        run = finish(folder, on_servers(folder, hosts, *job_arguments(folder, small_job())))
    assert_failed(run.result, hosts[1].name, "libfio-ai-epoch.so")


def disturb_server(folder, number, words):
    with servers({}, {}) as hosts:
        arguments = job_arguments(folder, endless_job(), "--host-timeout", 2)
        with training(folder, on_servers(folder, hosts, *arguments)) as command:
            hosts[1].signal(number)
            assert command.wait(60) == 3
        wait_until(lambda: len(family_of(hosts[0].process.pid)) <= 3)
    assert_failed(read_result(folder / "out"), hosts[1].name, words)


@scenario
def a_server_dies(folder):
    disturb_server(folder, signal.SIGKILL, "died")


@scenario
def a_server_freezes(folder):
    disturb_server(folder, signal.SIGSTOP, "stalled")


def processes_of_task(launcher, task):
    """Its fio-ai, its fio, and that one's clones."""
    for pid in family_of(launcher)[1:]:
        with suppress(OSError):
            if b"PMIX_RANK=%d" % task in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                return family_of(pid)
    return []


def disturb_task(folder, process, number, words):
    arguments = job_arguments(folder, endless_job(), "--host-timeout", 2)
    with training(folder, under_mpi([folder, folder], *arguments)) as command:
        family = processes_of_task(command.pid, 1)
        signal_all([family[process]], number)
        assert command.wait(60) == 3
    assert_failed(read_result(folder / "out"), "(task 1)", words)


@scenario
def a_job_of_a_task_dies(folder):
    disturb_task(folder, -1, signal.SIGKILL, "died")


@scenario
def a_job_of_a_task_freezes(folder):
    disturb_task(folder, -1, signal.SIGSTOP, "stalled")


@scenario
def a_task_freezes(folder):
    disturb_task(folder, 0, signal.SIGSTOP, "stalled")


@scenario
def search_and_compare_across_hosts(data):
    text = small_job(ai_files=40, ai_step_time="40ms", ai_au_target=20, ai_steps=4)
    arguments = job_arguments(data, text, "--most", 5, command="search")
    run = finish(data, under_mpi([data, data], *arguments))
    assert [each["load"] for each in run.result["search"]["runs"]] == [2, 5, 5]
    assert [host["accelerators"] for host in run.job["hosts"]] == [3, 2]

    del run.result["search"]
    (data / "lock-step.json").write_text(json.dumps(run.result))
    run.job["lock_step"] = False
    (data / "free.json").write_text(json.dumps(run.result))
    assert run_fio_ai("compare", data / "free.json", data / "free.json").status == 0
    refused = run_fio_ai("compare", data / "free.json", data / "lock-step.json")
    assert refused.status == 2
    assert "lock-step" in refused.stderr


@scenario
def hosts_agree_on_the_sizing_rule_though_their_memory_differs(data):
    preload = BUILD / "tests/libraries/half_memory.so"
    text = small_job(ai_files=None, ai_sample_size="1m", ai_plan=1, ai_accelerators=3)
    with servers({}, {}, {"LD_PRELOAD": preload}) as hosts:
        job = finish(data, on_servers(data, hosts, *job_arguments(data, text))).job
    first, same_machine, smaller = (host["setup"]["memory_bytes"] for host in job["hosts"])
    assert first == same_machine > smaller
    for entry in [job, *job["hosts"]]:
        assert entry["plan"]["dataset_bytes"] == pytest.approx(5 * (first + smaller), abs=2**20)


@scenario
def plain_fio_clients_meet_and_their_records_merge(data):
    def part(host):
        ranks = {"ai_world": 3, "ai_first_rank": host, "ai_hosts": 3, "ai_host": host}
        path = data / f"{host}.fio"
        path.write_text(
            small_job(directory=data, ai_files=145, ai_meeting=7, ai_results=data / "r", **ranks)
        )
        return path

    with servers({}, {}, {}) as hosts:
        words = [[f"--client={host.name}", part(index)] for index, host in enumerate(hosts)]
        command = ["fio", *(word for pair in words for word in pair)]
        subprocess.run(command, env=environment(), check=True, capture_output=True, timeout=60)
    assert run_fio_ai("report", data / "r", "--out", data / "out").status == 0
    (job,) = read_result(data / "out")["jobs"]
    assert (job["samples"], job["dropped_samples"], len(job["hosts"])) == (144, 1, 3)

    for path in (data / "r").iterdir():
        if json.loads(path.read_text())["setup"]["first_rank"] == 2:
            path.unlink()
    assert run_fio_ai("report", data / "r", "--out", data / "out").status == 3
    assert_failed(read_result(data / "out"), "ai_host=2", "no record")


@scenario
def hosts_meet_in_a_bucket(data):
    text = small_job(ai_verify=1) + checkpoints(stonewall=1)
    with minio(data) as port:
        bucket = Bucket(port)
        with servers(bucket.env, bucket.env) as hosts:
            arguments = job_arguments(data, text, directory=bucket.url)
            run = finish(data, on_servers(data, hosts, *arguments))
    assert run.status == 0, run.result["reasons"]
    train, state = run.result["jobs"]
    assert [host["samples"] for host in train["hosts"]] == [6, 6]
    assert state["verified_bytes"] == 2 * 64 * 1024


@pytest.fixture(scope="module")
def outcomes(request):
    chosen = [
        item.callspec.params["each"]
        for item in request.session.items
        if item.originalname == "test_scenario"
    ]
    # The job of a server that was cut off may still be writing its last note.
    with (
        tempfile.TemporaryDirectory(dir=BUILD / "tests", ignore_cleanup_errors=True) as parent,
        ThreadPoolExecutor(8) as pool,
    ):
        yield {each: pool.submit(each, Path(tempfile.mkdtemp(dir=parent))) for each in chosen}


@pytest.mark.parametrize("each", SCENARIOS)
def test_scenario(outcomes, each):
    outcomes[each].result()


@pytest.mark.parametrize(
    "variables",
    [
        {"PMI_SIZE": 4},
        {"SLURM_NTASKS": 4, "SLURM_PROCID": 0},
        {"SLURM_STEP_NUM_TASKS": 1, "SLURM_LAUNCH_NODE_IPADDR": "127.0.0.1"},
    ],
)
def test_a_launchers_stray_variables_leave_a_run_alone(data, variables):
    run = run_job(data, small_job(), env=variables)
    assert run.status == 0
    assert "hosts" not in run.result["jobs"][0]


@pytest.mark.parametrize(
    ("listed", "words"), [("# none\n", "names no host"), ("\ufeffa b\r\na\r\n", "names a twice")]
)
def test_bad_host_lists_are_refused(data, listed, words):
    (data / "hosts").write_text(listed)
    run = run_job(data, small_job(), "--hosts", data / "hosts")
    assert run.status == 2
    assert words in run.stderr
