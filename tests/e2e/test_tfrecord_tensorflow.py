"""TensorFlow reads the shards that the engine writes, and the engine reads TensorFlow's."""

import math
import random
import statistics

import pytest

from support.runner import run_fio, section
from support.shards import tensorflow, tensorflow_compression, tensorflow_examples
from support.together import in_own_folders

pytestmark = pytest.mark.peer

COMPRESSIONS = ["none", "gzip", "zlib"]


def lay_out(data, **options):
    run_fio(section("tfrecord", directory=data, create_only=1, **options))
    return sorted(data.glob("fio-ai/*/train/*"))


def test_tensorflow_parses_generated_shards(data):
    def check(folder, compression, direct):
        shards = lay_out(
            folder,
            ai_files=3,
            ai_samples_per_file=100,
            ai_sample_size=16000,
            ai_sample_stdev=8000,
            ai_compression=compression,
            direct=direct,
        )
        examples = tensorflow_examples(shards, compression)
        sizes = [len(image) for image, _ in examples]
        assert len({image for image, _ in examples}) == len(examples) == 300
        assert statistics.mean(sizes) == pytest.approx(16000, rel=0.1)
        assert statistics.stdev(sizes) == pytest.approx(8000, rel=0.25)
        assert all(side == math.isqrt(len(image)) for image, side in examples)

    cases = [("none", 0), ("gzip", 1), ("zlib", 0)]
    tensorflow()
    in_own_folders(data, check, cases)


def test_index_files_give_each_record(data):
    options = {"ai_samples_per_file": 300, "ai_sample_size": 120, "ai_sample_stdev": 100}
    for shard in lay_out(data, ai_files=2, ai_dali_index=1, direct=1, **options):
        index = shard.parents[1] / "index/train" / f"{shard.name}.idx"
        places = [tuple(map(int, line.split())) for line in index.read_text().splitlines()]
        stored = shard.read_bytes()
        payloads = list(tensorflow().data.TFRecordDataset(str(shard)).as_numpy_iterator())
        assert [stored[at + 12 : at + size - 4] for at, size in places] == payloads


def test_engine_counts_what_tensorflow_wrote(data):
    def check(folder, direct, bs):
        draw, records = random.Random(1), 0
        for name in ["a.gz", "b", "c.idx", "d e.tfrecord", "f-00000-of-00002", "g"]:
            compression = tensorflow_compression(COMPRESSIONS[ord(name[0]) % 3])
            with tensorflow().io.TFRecordWriter(str(folder / name), compression) as writer:
                # Two of these lengths begin as a GZIP and a ZLIB stream do.
                for size in draw.sample(
                    [0, 0, 1, 0x8B1F, 0x9C78, 262128, 600000], draw.randint(1, 7)
                ):
                    writer.write(draw.randbytes(size // 2).ljust(size, b"\0"))
                    records += 1
        for compression in COMPRESSIONS:
            path = str(folder / f"empty-{compression}")
            tensorflow().io.TFRecordWriter(path, tensorflow_compression(compression)).close()
        stored = sum(path.stat().st_size for path in folder.glob("[!e]*"))

        job = section(
            "tfrecord", directory=folder, ai_dataset=folder, direct=direct, bs=bs, numjobs=2
        )
        record = run_fio(job).record
        assert record["samples"] == record["records_read"] == records
        assert record["bytes_read"] == stored
        assert record["plan"]["empty_files"] == 3

    cases = [(0, None), (0, 1000), (1, "8k")]
    tensorflow()
    in_own_folders(data, check, cases)
