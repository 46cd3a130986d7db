"""tf_loader.py FOLDER BATCH READERS: one epoch of tf.data over TFRecord shards. Prints samples."""

import sys
from pathlib import Path

import tensorflow as tf

folder, batch, readers = sys.argv[1], *map(int, sys.argv[2:])
shards = sorted(map(str, Path(folder).iterdir()))
records = tf.data.TFRecordDataset(shards, num_parallel_reads=readers)
print(sum(len(taken) for taken in records.batch(batch, drop_remainder=True).prefetch(2)))
