"""The requests of real data loaders and of the training engines, as made, on one dataset."""

from fidelity.traffic import SLOWDOWN, Traffic, compare_pattern
from support import dlio
from support.frameworks import run_program
from support.runner import run_fio, section

# Long enough that a reader is nearly always waiting for storage.
READ_SECONDS = 0.04 * SLOWDOWN


def read_both_ways(slowfs, program, engine, *, batch, readers, delay=READ_SECONDS, **options):
    """The traffic of an epoch of each over the folder `train`, and the samples in that epoch."""
    folder = slowfs.path / "train"
    slowfs.delay(read=delay)
    samples = int(run_program(program, folder, batch, readers))
    real = Traffic(slowfs, "read")
    slowfs.forget()
    job = section(engine, ai_dataset=folder, ai_batch=batch, ai_readers=readers, **options)
    record = run_fio(job).record
    assert record["samples"] == samples
    return real, Traffic(slowfs, "read", record), samples


def compare_reads(rows, real, ours, samples, *, same_requests=True):
    compare_pattern(rows, real, ours)
    rows.equal("opens per sample", real.counts["open"] / samples, ours.counts["open"] / samples)
    judge = rows.equal if same_requests else rows.differs
    judge("requests per sample", len(real.transfers) / samples, len(ours.transfers) / samples)


def test_pytorch_on_npz(slowfs, compare):
    shape = {"num_files_train": 24, "record_length": 4_000_000, "record_length_stdev": 250_000}
    dlio.generate("unet3d", slowfs.backing, dataset=shape)
    traffic = read_both_ways(slowfs, "torch_loader", "epoch", batch=3, readers=4, ai_format="npz")
    with compare("PyTorch loader, npz") as rows:
        compare_reads(rows, *traffic, same_requests=False)


def test_pytorch_on_image_files(slowfs, compare):
    shape = {"format": "jpeg", "num_files_train": 128, "record_length": 200_000}
    dlio.generate("unet3d", slowfs.backing, dataset={**shape, "record_length_stdev": 50_000})
    traffic = read_both_ways(
        slowfs, "torch_loader", "epoch", batch=16, readers=4, delay=2 * READ_SECONDS
    )
    with compare("PyTorch loader, JPEG") as rows:
        compare_reads(rows, *traffic)


def test_tf_data_on_shards(slowfs, compare):
    dlio.generate(
        "resnet50", slowfs.backing, dataset={"num_files_train": 32, "num_samples_per_file": 50}
    )
    traffic = read_both_ways(slowfs, "tf_loader", "tfrecord", batch=40, readers=8)
    with compare("tf.data, shards") as rows:
        compare_reads(rows, *traffic)


def test_tf_data_on_one_record_files(slowfs, compare):
    dlio.generate("cosmoflow", slowfs.backing, dataset={"num_files_train": 48})
    traffic = read_both_ways(slowfs, "tf_loader", "tfrecord", batch=1, readers=4)
    with compare("tf.data, one record per file") as rows:
        compare_reads(rows, *traffic)
