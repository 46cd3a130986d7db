"""The S3 transport against a real server, with boto3 as the independent client."""

import io
import json
import subprocess
from collections import Counter
from urllib.parse import unquote

import numpy as np
import pytest
import safetensors.numpy

from support.checkpoints import MODEL, PARAMETERS
from support.command import run_job, small_job
from support.runner import run_fio, run_fio_ai, section, shipped_job, with_option
from support.s3 import KEY_ID, MINIO, SECRET, Bucket, aws_variables, free_port, minio, proxy_to

pytestmark = pytest.mark.skipif(not MINIO.exists(), reason="needs MinIO: see ci/fetch-minio")

ODD_PREFIX = "my data/ünï+çode&=%41 (1)~*"
TRAINING = {"ai_files": 12, "ai_sample_size": 50000, "ai_readers": 2}
SAVE = {"ai_mode": "save", "ai_checkpoint_size": "17m"}
THROTTLED, FAILED, DENIED = (503, "SlowDown"), (500, "InternalError"), (403, "AccessDenied")


@pytest.fixture(scope="module")
def server():
    with minio() as port:
        yield port


@pytest.fixture
def bucket(server):
    return Bucket(server)


def run(engine, bucket, via=None, *, check=True, env=None, **options):
    job = section(engine, **{"ai_url": bucket.url} | options)
    return run_fio(job, check=check, env=(via or bucket).env | (env or {}))


def error_of(engine, bucket, via=None, **options):
    return run(engine, bucket, via, check=False, **options).record["error"]["message"]


def in_turn(faults, wanted):
    """A proxy's rule that deals `faults` to the first requests that are `wanted`."""
    left = iter(faults)
    return lambda request: next(left, None) if wanted(request) else None


def reads_a_sample(request):
    return request.method == "GET" and "sample_" in request.target


def completes_an_upload(request):
    return request.method == "POST" and "uploadId" in request.target


def test_training_reads_each_object_once_per_epoch_over_kept_connections(bucket):
    job = {"ai_url": f"{bucket.url}/{ODD_PREFIX}", "ai_format": "npz", "ai_verify": 1, **TRAINING}
    run("epoch", bucket, create_only=1, **job)
    sizes = bucket.sizes(".npz")
    assert len(sizes) == 12
    for key in sizes:
        assert key.startswith(f"{ODD_PREFIX}/fio-ai/")
        assert np.load(io.BytesIO(bucket.get(key)))["x"].nbytes == 50000

    with proxy_to(bucket) as proxy:
        done = run("epoch", bucket, proxy, ai_epochs=3, numjobs=2, **job)
    reads = proxy.seen("GET", "sample_")
    assert Counter(unquote(read.target) for read in reads) == {
        f"/{bucket.name}/{key}": 3 for key in sizes
    }
    assert len({read.connection for read in reads}) == 2
    assert not proxy.seen("PUT")
    assert done.record["bytes_read"] == done.fio_total("read") == 3 * sum(sizes.values())
    assert (done.record["s3"]["requests"], done.record["s3"]["retries"]) == (36, 0)
    assert done.record["setup"]["transport"] == "s3"


def test_samples_of_a_large_object_are_ranged_reads(bucket):
    job = {"ai_files": 1, "ai_samples_per_file": 9, "ai_sample_size": 1000001, "ai_verify": 1}
    with proxy_to(bucket) as proxy:
        run("epoch", bucket, proxy, direct=1, **job)
    assert list(bucket.sizes(".bin").values()) == [9000009]
    assert len(proxy.seen("PUT", "partNumber")) == 2
    assert {read.headers["Range"].split("-")[0] for read in proxy.seen("GET", "sample_")} == {
        f"bytes={1000001 * sample}" for sample in range(9)
    }
    with proxy_to(bucket, lambda request: "whole" * reads_a_sample(request)) as proxy:
        assert "other bytes than the range" in error_of("epoch", bucket, proxy, **job)


def test_a_dataset_is_listed_over_pages_and_never_written_to(bucket):
    names = [f"{number} ü+&%20<.bin" for number in range(10)]
    for name in names:
        bucket.put(f"{ODD_PREFIX}/{name}", b"abc")
    bucket.put(f"{ODD_PREFIX}/folder/", b"")
    bucket.put(f"{ODD_PREFIX}-other/outside", b"abc")
    dataset = f"{bucket.url}/{ODD_PREFIX}"
    with proxy_to(bucket, lambda r: "page" if "type=2&prefix" in r.target else None) as proxy:
        record = run("epoch", bucket, proxy, ai_url=None, ai_dataset=dataset).record
    assert len(proxy.seen("GET", "continuation-token")) == 3
    assert {request.method for request in proxy.requests} == {"GET", "HEAD"}
    assert (record["samples"], record["bytes_read"]) == (10, 30)
    assert record["s3"]["requests"] == 10
    single = run("epoch", bucket, ai_dataset=f"{dataset}/{names[7]}", ai_readers=1).record
    assert (single["samples"], single["bytes_read"]) == (1, 3)
    assert "No such file" in error_of("epoch", bucket, ai_dataset=f"{bucket.url}/absent")


@pytest.mark.peer
def test_a_checkpoint_is_committed_by_its_marker_and_read_by_the_library(bucket):
    job = MODEL | {"ai_tp": 2, "ai_pp": 2, "ai_verify": 1, "numjobs": 2}
    with proxy_to(bucket) as proxy:
        run("checkpoint", bucket, proxy, ai_mode="save", ai_saves=2, ai_keep=1, **job)
    stored = [put.target for put in proxy.seen("PUT", "000002")]
    assert stored[-1].endswith(".committed")
    assert not any("000001" in key for key in bucket.sizes())
    shards = [safetensors.numpy.load(bucket.get(key)) for key in bucket.sizes(".safetensors")]
    held = sum(tensor.nbytes for shard in shards for tensor in shard.values())
    assert held >= 14 * PARAMETERS
    restored = run("checkpoint", bucket, ai_mode="restore", ai_restore_tp=1, **job).record
    assert restored["restores"][0]["bytes"] == 14 * PARAMETERS


@pytest.mark.peer
def test_a_users_model_is_loaded(bucket):
    weights = {"weight": np.arange(300000, dtype=np.float32)}
    bucket.put("a model/model.safetensors", safetensors.numpy.save(weights))
    record = run("checkpoint", bucket, ai_mode="load", ai_dataset=f"{bucket.url}/a model").record
    assert record["restores"][0]["bytes"] == 1200000


@pytest.mark.peer
@pytest.mark.parametrize("name", ["ingest-bulk", "kvcache-8b", "rag-graph", "resnet50"])
def test_shipped_jobs_run_and_clean_up(bucket, data, name):
    job = with_option(shipped_job(name).read_text(), f"ai_url={bucket.url}")
    if not name.startswith("ingest"):
        job = with_option(job, "ai_verify=1")
    record = run_fio(job, env={"AI_DIR": data, "AI_SIZE": "smoke", **bucket.env}).record
    assert record["s3"]["requests"] > 0
    assert record["bytes_read"] + record["s3"]["bytes_uploaded"] > 0
    assert not list(data.iterdir())
    assert run_fio_ai("clean", "--dir", bucket.url, env=bucket.env).status == 0
    assert (bucket.sizes(), bucket.unfinished_uploads()) == ({}, [])


def test_more_connections_than_descriptors_are_refused_before_any_request(bucket):
    job = section("vector", ai_url=bucket.url, ai_vectors=1000, ai_concurrency=100)
    refused = run_fio(job, check=False, env=bucket.env, wrapper=["prlimit", "--nofile=256"])
    assert refused.status != 0
    assert "1000 connections, too many for a limit of 256: raise ulimit -n" in refused.stderr
    assert "laying out" not in refused.stdout + refused.stderr


def test_failed_reads_are_retried_and_counted_in_the_latency(bucket):
    faults = [None, "drop", THROTTLED, FAILED, "cut", (429, "TooManyRequests")]
    with proxy_to(bucket, in_turn(faults, reads_a_sample)) as proxy:
        job = TRAINING | {"ai_readers": 1, "ai_verify": 1}
        record = run("epoch", bucket, proxy, **job).record
    assert record["s3"] == {
        "requests": len(proxy.seen("GET", "sample_")),
        "bytes_uploaded": 0,
        "retries": 5,
        "retries_throttled": 2,
        "retries_server_error": 1,
        "retries_connection": 2,
    }
    assert (record["s3"]["requests"], record["bytes_read"]) == (17, 600000)
    assert record["latency"]["read"]["max_ms"] >= 12.5 + 25 + 50 + 100


def test_an_upload_survives_a_fault_at_each_step(bucket):
    rules = [
        in_turn([THROTTLED], lambda request: request.target.endswith("uploads=")),
        in_turn([FAILED, "drop", "lose"], lambda request: "partNumber" in request.target),
        in_turn([(200, "InternalError"), "lose"], completes_an_upload),
    ]
    with proxy_to(
        bucket, lambda request: rules[0](request) or rules[1](request) or rules[2](request)
    ) as proxy:
        record = run("checkpoint", bucket, proxy, **SAVE | {"ai_mode": None}, ai_verify=1).record
    assert record["s3"]["retries"] == sum(bool(request.fault) for request in proxy.requests) == 6
    assert record["s3"]["bytes_uploaded"] == record["bytes_written"]
    assert record["restores"][0]["bytes"] == 17 * 2**20
    assert not bucket.unfinished_uploads()


@pytest.mark.parametrize("step", ["partNumber=2", "complete"])
def test_a_failed_upload_is_aborted_and_never_committed(bucket, step):
    def rule(request):
        return FAILED * (
            completes_an_upload(request) if step == "complete" else step in request.target
        )

    with proxy_to(bucket, lambda request: rule(request) or None) as proxy:
        message = error_of("checkpoint", bucket, proxy, env={"AWS_MAX_ATTEMPTS": 2}, **SAVE)
    assert "500 InternalError, after 2 attempts" in message
    assert sum(bool(request.fault) for request in proxy.requests) == 2
    assert len(proxy.seen("DELETE", "uploadId")) == 1
    assert not bucket.unfinished_uploads()
    assert bucket.sizes(".committed") == bucket.sizes(".safetensors") == {}


@pytest.mark.peer
def test_a_missing_short_or_changed_object_is_named(bucket):
    job = TRAINING | {"ai_verify": 1}
    run("epoch", bucket, create_only=1, **job)
    key = min(bucket.sizes(".bin"))
    whole = bucket.get(key)
    bucket.put(key, whole[:100] + bytes([whole[100] ^ 1]) + whole[101:])
    assert f"{key} is corrupt: the byte at offset 100" in error_of("epoch", bucket, **job)
    bucket.put(key, whole[:100])
    assert f"{key} is short: it has nothing at offset 100" in error_of("epoch", bucket, **job)
    bucket.delete(key)
    assert f"{key} at offset 0: the store answered 404" in error_of("epoch", bucket, **job)


def test_a_manifest_that_cannot_be_read_is_not_replaced(bucket):
    run("epoch", bucket, create_only=1, **TRAINING)
    with proxy_to(bucket, lambda r: DENIED if "manifest" in r.target else None) as proxy:
        message = error_of("epoch", bucket, proxy, **TRAINING)
    assert "manifest.json: the store answered 403 AccessDenied" in message
    assert KEY_ID not in message
    assert not proxy.seen("PUT")


def test_the_command_runs_keeps_secrets_and_cleans_only_its_own(bucket, data):
    url = f"{bucket.url}/{ODD_PREFIX}"
    assert run_fio_ai("doctor", "--dir", url, env=bucket.env).status == 0
    done = run_job(data, small_job(), "--size", "smoke", directory=url, env=bucket.env)
    assert (done.status, done.result["jobs"][0]["s3"]["retries"]) == (0, 0)
    assert done.result["system"]["storage"][0]["endpoint"] == bucket.env["AWS_ENDPOINT_URL"]
    said = done.stdout + done.stderr + "".join(file.read_text() for file in data.glob("out/*.*"))
    assert KEY_ID not in said
    assert SECRET not in said

    owned = min(bucket.sizes(".bin"))
    theirs = {owned + ".notes", f"{ODD_PREFIX}/fio-ai/mine/file", "elsewhere"}
    for key in theirs:
        bucket.put(key, b"mine")
    for key in (owned, "elsewhere"):
        bucket.client.create_multipart_upload(Bucket=bucket.name, Key=key)
    assert run_fio_ai("clean", "--dir", url, env=bucket.env).status == 0
    assert (set(bucket.sizes()), bucket.unfinished_uploads()) == (theirs, ["elsewhere"])


def test_credentials_come_from_a_profile_with_a_long_token(bucket, data):
    token = "t0ken/+=" * 200
    (data / "keys").write_text(
        f"[default]\naws_access_key_id = wrong\n\n[lab]\r\naws_access_key_id = {KEY_ID}\r\n"
        f"aws_secret_access_key={SECRET}\n[temporary]\naws_session_token = {token}\n"
        f"aws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}\n"
    )
    env = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    env["AWS_SHARED_CREDENTIALS_FILE"] = data / "keys"
    assert (
        run("epoch", bucket, env=env | {"AWS_PROFILE": "lab"}, **TRAINING).record["samples"] == 12
    )
    assert "both under [default]" in error_of("epoch", bucket, env=env, **TRAINING)
    with proxy_to(bucket) as proxy:
        env["AWS_PROFILE"] = "temporary"
        refused = run("epoch", bucket, proxy, check=False, env=env, **TRAINING)
    headers = proxy.requests[0].headers
    assert headers["x-amz-security-token"] == token
    assert "x-amz-security-token" in headers["Authorization"]
    assert "t0ken" not in refused.stdout + refused.stderr + json.dumps(refused.record)


def test_tls_is_verified(bucket, data):
    for name in ("IP:127.0.0.1", "DNS:another.invalid"):
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout -"
        extra = ["-subj", "/CN=test", "-addext", f"subjectAltName={name}"]
        made = subprocess.run(command.split() + extra, capture_output=True, check=True)
        (data / name[:2]).write_bytes(made.stdout)
    with proxy_to(bucket, certificate=data / "DN") as proxy:
        env = {"AWS_CA_BUNDLE": data / "DN"}
        assert "certificate" in error_of("epoch", bucket, proxy, env=env, **TRAINING)
    with proxy_to(bucket, certificate=data / "IP") as proxy:
        assert "AWS_CA_BUNDLE" in error_of("epoch", bucket, proxy, **TRAINING)
        assert not proxy.requests
        env = {"AWS_CA_BUNDLE": data / "IP"}
        assert run("epoch", bucket, proxy, env=env, ai_verify=1, **TRAINING).record["samples"] == 12
    opened_untimed = {request.connection for request in proxy.seen("HEAD")}
    assert {read.connection for read in proxy.seen("GET", "sample_")} <= opened_untimed


@pytest.mark.parametrize(
    ("options", "env", "expected"),
    [
        ({"ai_url": "s3://no-such-bucket"}, {}, "404 NoSuchBucket"),
        ({"ai_url": "http://bucket"}, {}, "expected s3://bucket"),
        ({"ai_url": None, "ai_io": "s3"}, {}, "ai_io=s3 needs ai_url"),
        ({"ai_io": "uring"}, {}, "ai_io=uring cannot reach"),
        ({"ai_dataset": "."}, {}, "both files and objects"),
        ({"ai_checkpoint_layout": "shared"}, {}, "ai_checkpoint_layout=shared"),
        ({}, {"AWS_SECRET_ACCESS_KEY": "wrong"}, "403 SignatureDoesNotMatch"),
        ({}, {"AWS_SECRET_ACCESS_KEY": ""}, "set both"),
        ({}, {"AWS_MAX_ATTEMPTS": "0"}, "AWS_MAX_ATTEMPTS=0"),
        ({}, {"AWS_ENDPOINT_URL_S3": "http://a:b@127.0.0.1"}, "expected http://host[:port]"),
    ],
)
def test_what_cannot_work_is_refused_by_name(bucket, options, env, expected):
    assert expected in error_of("checkpoint", bucket, env=env, **SAVE | options)
    assert not bucket.sizes()


def test_an_endpoint_that_is_down_or_not_s3_is_named(bucket):
    endpoint = f"http://127.0.0.1:{free_port()}"
    message = error_of("epoch", bucket, env=aws_variables(endpoint), **TRAINING)
    assert endpoint in message
    assert "after 3 attempts" in message
    with proxy_to(bucket, lambda request: (200, "Welcome")) as proxy:
        assert "answer is not S3's" in error_of("epoch", bucket, proxy, **TRAINING)
