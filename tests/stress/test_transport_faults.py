"""The sweep of e2e/test_faults.py on S3, libpmem2 and the stand-in for cuFile."""

import itertools
import json
import tempfile
from pathlib import Path

import pytest

from e2e.test_cufile import FakeGpus
from e2e.test_faults import FAULTS, JOBS
from support.runner import BUILD, run_command
from support.s3 import MINIO, Bucket, minio, proxy_to
from support.slowfs import mounted

DENIED = (403, "AccessDenied")


def run_job(name, directory, options, env):
    words = [name.split("-")[0], directory, "2", *JOBS[name].split(), *options]
    run = run_command([BUILD / "tests/programs/run_job", *words], env, timeout=60)
    assert run.status in (0, 1), run.stderr
    assert not run.stderr
    return json.loads(run.stdout)


def check_outcome(record, clean, place):
    if "error" in record:
        assert record["status"] == "error"
        assert place in record["error"]["message"]
    else:
        for key in ("bytes_read", "bytes_written", "samples", "queries"):
            assert record.get(key) == clean.get(key), key


@pytest.mark.parametrize("transport", ["pmem2", "cufile"])
@pytest.mark.parametrize("name", JOBS)
def test_on_files(data, name, transport):
    (data / "gpus").mkdir()
    gpus = FakeGpus(data / "gpus")
    env = {"LD_LIBRARY_PATH": gpus.folder, "FAKE_GPU_LOG": gpus.log}
    env |= {"DIRECT": 1} if transport == "cufile" else {}
    with mounted(data, cached=transport == "pmem2") as fs:

        def run():
            folder = fs.path / Path(tempfile.mkdtemp(dir=fs.backing)).name
            return run_job(name, folder, [f"ai_io={transport}"], env)

        clean = run()
        assert "error" not in clean, clean["error"]
        for nth, fault in itertools.product(range(1, len(fs.calls()) + 1), FAULTS):
            fs.fail(nth, fault)
            print("operation", nth, fault)
            check_outcome(run(), clean, str(fs.path))


@pytest.mark.skipif(not MINIO.exists(), reason="needs MinIO: see ci/fetch-minio")
@pytest.mark.parametrize("name", JOBS)
def test_on_objects(name):
    prefixes = itertools.count()
    options = ["ai_sync_every=0"] * (name == "pipeline")
    with minio() as port, proxy_to(bucket := Bucket(port)) as proxy:

        def run(nth, fault):
            proxy.requests.clear()
            proxy.rule = lambda _: fault if len(proxy.requests) + 1 == nth else None
            return run_job(
                name, ".", [f"ai_url={bucket.url}/{next(prefixes)}", *options], proxy.env
            )

        clean = run(0, None)
        assert "error" not in clean, clean["error"]
        faults = [DENIED, (500, "InternalError"), "drop", "lose", "cut"]
        for nth, fault in itertools.product(range(1, len(proxy.requests) + 1), faults):
            print("request", nth, fault)
            record = run(nth, fault)
            assert fault == DENIED or "error" not in record, record["error"]
            check_outcome(record, clean, bucket.url)
