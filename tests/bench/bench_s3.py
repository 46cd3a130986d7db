"""The client's CPU per GET, against boto3 on the same objects of a local server."""

import time

from bench.measure import children_cost
from support.runner import run_fio, section
from support.s3 import MINIO, Bucket, minio

OBJECTS, OBJECT_BYTES, EPOCHS = 500, 115000, 6


def bench_gets(table, folder):
    if not MINIO.exists():
        print("s3: skipped, since MinIO is missing: see ci/fetch-minio")
        return
    with minio(folder) as port:
        bucket = Bucket(port)
        dataset = {"ai_url": bucket.url, "ai_files": OBJECTS, "ai_sample_size": OBJECT_BYTES}
        run_fio(section("epoch", create_only=1, **dataset), env=bucket.env)
        keys = list(bucket.sizes(".bin"))

        def ours():
            # All of fio, with its start and end.
            with children_cost() as cost:
                job = section("epoch", ai_epochs=EPOCHS, **dataset)
                record = run_fio(job, env=bucket.env).record
            return 1e6 * cost.cpu_seconds / record["samples"]

        def boto3():
            # One thread, with the client made and connected beforehand.
            started = time.process_time()
            assert sum(len(bucket.get(key)) for key in keys) == OBJECTS * OBJECT_BYTES
            return 1e6 * (time.process_time() - started) / OBJECTS

        what = "s3: boto3's client CPU per GET of 115 kB, over ours"
        table.ratio(what, boto3, ours, "us", at_least=5)
