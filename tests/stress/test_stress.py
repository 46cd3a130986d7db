"""Every engine under many clones, few descriptors, no io_uring and a long run."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from e2e.test_cufile import FakeGpus
from support.runner import BUILD, environment, fio_command, read_records, run_fio, shipped_job
from support.s3 import MINIO, Bucket, minio

JOBS = [
    "unet3d",
    "llm-tokens",
    "resnet50-server",
    "bert",
    "reshard",
    "async",
    "rag-live",
    "rag-ivf",
]
JOBS += ["zero-infinity", "kvcache-8b", "ingest-streams", "preprocess"]
SOAK_SECONDS = int(os.environ.get("SOAK_SECONDS", "600"))


def smoke(job, directory, added="numjobs=2", env=None, **options):
    """`added` goes at the end of every section that names an engine."""
    text, *sections = shipped_job(job).read_text().split("\n[")
    for section in sections:
        text += f"\n[{section}\n" + f"{added}\n" * ("ioengine=" in section)
        # An object cannot be synced while it grows.
        text += "ai_sync_every=0\n" * ("ai_url" in added and "ingest-streams" in section)
    variables = {"AI_DIR": directory, "AI_SIZE": "smoke", "AI_ACCELERATORS": 8, **(env or {})}
    run = run_fio(text, env=variables, **options)
    assert "Sanitizer" not in run.stderr
    assert all(record["complete"] for record in run.records)
    assert run.fio_total("read") == sum(record["bytes_read"] for record in run.records)
    assert run.fio_total("write") == sum(record["bytes_written"] for record in run.records)
    return run.records


@pytest.fixture(params=["uring", "sync", "pmem2", "cufile", "s3"])
def transport(request, data):
    """The options and the variables that put a job on it."""
    options = f"ai_io={request.param}"
    if request.param == "s3":
        if not MINIO.exists():
            pytest.skip("needs MinIO: see ci/fetch-minio")
        with minio() as port:
            bucket = Bucket(port)
            yield f"ai_url={bucket.url}", bucket.env
    elif request.param == "cufile":
        (data / "gpus").mkdir()
        gpus = FakeGpus(data / "gpus")
        libraries = f"{gpus.folder}:{BUILD / 'lib'}"
        yield f"{options}\ndirect=1", {"LD_LIBRARY_PATH": libraries, "FAKE_GPU_LOG": gpus.log}
    else:
        yield options + "\ndirect=0" * (request.param == "pmem2"), {}


@pytest.mark.parametrize("kind", ["processes", "threads"])
@pytest.mark.parametrize("job", JOBS)
def test_the_work_does_not_depend_on_numjobs(data, job, kind, transport):
    options, env = transport
    options += "\nthread" * (kind == "threads")

    def work(clones):
        records = smoke(job, data, f"numjobs={clones}\n{options}", env)
        return [(record.get("samples"), record.get("records")) for record in records]

    assert work(1) == work(8) == work(64)


@pytest.mark.parametrize("job", JOBS)
def test_without_io_uring(data, job):
    deny = ["strace", "-f", "--seccomp-bpf", "-o/dev/null", "-eio_uring_setup"]
    records = smoke(job, data, wrapper=[*deny, "-einject=io_uring_setup:error=EPERM"])
    assert {record["setup"]["transport"] for record in records} == {"sync"}


@pytest.mark.parametrize("job", [*JOBS, "blender"])
def test_as_an_ordinary_user_with_256_descriptors(job, transport):
    options, env = transport
    # Each request in flight takes a connection.
    options += "\niodepth=128" * ("ai_url" in options)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        os.chmod(name, 0o777)
        libraries = shutil.copytree(BUILD / "lib", Path(name) / "lib")
        FakeGpus(libraries)
        user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (os.getuid() == 0)
        env |= {"LD_LIBRARY_PATH": libraries, "FAKE_GPU_LOG": f"{name}/gpu.log"}
        limited = ["prlimit", "--nofile=256", *user]
        assert smoke(job, name, f"numjobs=2\n{options}", env, wrapper=limited)


def private_megabytes(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    statuses = [Path(f"/proc/{pid}/status").read_text() for pid in children]
    return sum(int(status.split("RssAnon:")[1].split()[0]) for status in statuses) / 1e3


def test_the_blender_soaks_with_flat_memory(data):
    text = shipped_job("blender").read_text().replace("runtime=600", f"runtime={SOAK_SECONDS}")
    # Small data, and a cap on every tenant so that the disk is spared.
    text = text.replace("ai_size=${AI_SIZE}", "ai_size=256m\nai_rate=20m")
    command, samples = fio_command(text, data), []
    with subprocess.Popen(command, env=environment(AI_DIR=data), stdout=subprocess.DEVNULL) as fio:
        while not private_megabytes(fio):
            assert fio.poll() is None
            time.sleep(0.1)
        for _ in range(9):
            time.sleep(SOAK_SECONDS / 10)
            samples.append(private_megabytes(fio))
    print("private memory of all clones, MB:", samples)
    assert fio.returncode == 0
    assert all(record["complete"] for record in read_records(data))
    assert samples[-1] <= 1.02 * samples[1]
