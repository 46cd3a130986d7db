"""TFRecord files, by way of real TensorFlow or of a few lines that need nothing."""

import functools
import os
import struct


@functools.cache
def tensorflow():
    """Imported at first use, because that takes seconds."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import tensorflow

    return tensorflow


def tensorflow_compression(name):
    return {"none": ""}.get(name, name.upper())


def tensorflow_examples(paths, compression="none"):
    """The image and size of each record. TensorFlow checks both checksums."""
    tf = tensorflow()
    dataset = tf.data.TFRecordDataset(list(map(str, paths)), tensorflow_compression(compression))
    features = {
        "image": tf.io.FixedLenFeature([], tf.string),
        "size": tf.io.FixedLenFeature([], tf.int64),
    }
    parsed = tf.io.parse_example(list(dataset.as_numpy_iterator()), features)
    return list(zip(parsed["image"].numpy(), parsed["size"].numpy(), strict=True))


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def record_head(length):
    field = struct.pack("<Q", length)
    return field + masked_crc(field)


@functools.cache
def record(length):
    payload = bytes(index % 251 for index in range(length))
    return record_head(length) + payload + masked_crc(payload)
