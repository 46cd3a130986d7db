"""safetensors and torch.distributed.checkpoint beside the checkpoint engine, on one model."""

import pytest

from fidelity.traffic import SLOWDOWN, Traffic, compare_pattern, evict
from support.frameworks import run_program
from support.runner import run_fio, section
from support.slowfs import mounted

RANKS = 2
MODEL = {"ai_layers": 1, "ai_hidden": 2048, "ai_heads": 16, "ai_ffn": 8192, "ai_vocabulary": 8192}
REQUEST_SECONDS = 0.02 * SLOWDOWN


def our_traffic(fs, kind, **options):
    evict(fs.path)
    fs.forget()
    record = run_fio(section("checkpoint", directory=fs.path, **options)).record
    return Traffic(fs, kind, record)


def save_ours(fs):
    weights = {"ai_tp": RANKS, "ai_optimizer_arrays": 0, **MODEL}
    return our_traffic(fs, "write", ai_mode="save", ai_output="saved", **weights)


def our_shards(root):
    (folder,) = root.glob("fio-ai/saved/checkpoint-*")
    return folder


def real_traffic(fs, kind, action, folder):
    folder.mkdir(exist_ok=True)
    evict(fs.path)
    fs.forget()
    run_program("torch_checkpoint", action, our_shards(fs.backing), folder, ranks=RANKS)
    return Traffic(fs, kind)


def test_safetensors_save(slowfs, compare):
    slowfs.delay(write=REQUEST_SECONDS)
    ours = save_ours(slowfs)
    real = real_traffic(slowfs, "write", "safetensors-save", slowfs.path / "real")
    with compare("safetensors, save") as rows:
        compare_pattern(rows, real, ours)
        rows.equal("data files", real.counts["open"], ours.count("open", ".safetensors"))
        rows.differs("requests", len(real.transfers), len(ours.transfers))
        rows.differs("syncs", real.counts["sync"], ours.counts["sync"])


def test_distributed_checkpoint_save_and_restore(slowfs, compare):
    slowfs.delay(write=REQUEST_SECONDS, read=REQUEST_SECONDS)
    ours = save_ours(slowfs)
    real = real_traffic(slowfs, "write", "dcp-save", slowfs.path / "real")
    with compare("torch DCP, save") as rows:
        compare_pattern(rows, real, ours)
        for kind, measure in [("open", "data files"), ("sync", "syncs of data files")]:
            rows.equal(measure, real.count(kind, ".distcp"), ours.count(kind, ".safetensors"))
        rows.equal("renames", real.counts["rename"], ours.counts["rename"])
        rows.differs("requests", len(real.transfers), len(ours.transfers))
        rows.differs("syncs", real.counts["sync"], ours.counts["sync"])

    ours = our_traffic(slowfs, "read", ai_input="saved")
    real = real_traffic(slowfs, "read", "dcp-load", slowfs.path / "real")
    with compare("torch DCP, restore") as rows:
        compare_pattern(rows, real, ours)
        rows.differs("requests", len(real.transfers), len(ours.transfers))


@pytest.fixture
def cached_slowfs(data):
    with mounted(data, cached=True) as fs:
        yield fs


def test_safetensors_load(cached_slowfs, compare):
    """Each rank maps its own shard, so only the page cache's requests can be seen."""
    fs = cached_slowfs
    save_ours(fs)
    fs.delay(read=REQUEST_SECONDS)
    real = real_traffic(fs, "read", "safetensors-load", our_shards(fs.path))
    mapped = our_traffic(fs, "read", ai_input="saved", ai_io="pmem2")
    plain = our_traffic(fs, "read", ai_input="saved")
    with compare("safetensors, load") as rows:
        rows.near("bytes", real.bytes, mapped.bytes, percent=1)
        rows.equal("request size, bytes", real.request_bytes, mapped.request_bytes)
        rows.within("sequential, %", real.sequential_percent, mapped.sequential_percent, points=5)
        rows.near("in flight, mean", real.mean_in_flight, mapped.mean_in_flight, percent=10)
        rows.near("seconds", real.seconds, mapped.seconds, percent=10)
        rows.near("bytes, ours by read", real.bytes, plain.bytes, percent=1)
        rows.differs("seconds, ours by read", real.seconds, plain.seconds)
