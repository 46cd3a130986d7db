"""dlio.py PAUSE OVERRIDE...: DLIO's own main, without its profiler and DALI.

With PAUSE `train` or `ckpt` it prints `paused` and waits for a line of input before and after every
epoch or checkpoint, so that those can be measured without its start-up. With `never` it does not.
"""

import logging
import os
import struct
import subprocess
import sys
import types


class NoProfile:
    """Stands in for dftracer. DLIO's own fallback for it does not run."""

    def __init__(self, *arguments, **options):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass

    def update(self, **values):
        pass

    def log(self, wrapped):
        return wrapped

    log_init = iter = log


def write_index(shard_path, index_path):
    """Stands in for DALI's tfrecord2idx: a line of offset and length for each record."""
    with open(shard_path, "rb") as shard, open(index_path, "w") as index:
        offset = 0
        while head := os.pread(shard.fileno(), 8, offset):
            length = struct.unpack("<Q", head)[0] + 16
            print(offset, length, file=index)
            offset += length


class UnprintedMap(dict):
    """DLIO formats its whole sample map for every sample it reads, for a debug line that is off."""

    def __repr__(self):
        return "{...}"


def spare_debug_line():
    from dlio_benchmark.utils.config import ConfigArguments

    build = ConfigArguments.get_global_map_index
    ConfigArguments.get_global_map_index = lambda *arguments: UnprintedMap(build(*arguments))


def sync_checkpoints():
    """As the DLIO of MLPerf Storage v2.0 does, and as the suite does."""
    import torch

    save = torch.save

    def save_and_sync(state, file):
        save(state, file)
        file.flush()
        os.fsync(file.fileno())

    torch.save = save_and_sync


def pause_around(phase):
    from dlio_benchmark.utils.statscounter import StatsCounter

    start, end = getattr(StatsCounter, f"start_{phase}"), getattr(StatsCounter, f"end_{phase}")

    def pause():
        print("paused", flush=True)
        sys.stdin.readline()

    setattr(StatsCounter, f"start_{phase}", lambda *arguments: (start(*arguments), pause()))
    setattr(StatsCounter, f"end_{phase}", lambda *arguments: (pause(), end(*arguments)))


def main():
    sys.modules["dftracer.logger"] = types.SimpleNamespace(
        dftracer=None, dft_fn=NoProfile, DFTRACER_ENABLE=False
    )
    import dlio_benchmark.main

    pause = sys.argv.pop(1)
    logging.disable(logging.INFO)  # a line for every step
    spare_debug_line()
    if pause != "never":
        pause_around(pause)
    if "++workload.workflow.checkpoint=True" in sys.argv:
        sync_checkpoints()
    # Its generator imports this later, for the indexer alone.
    call = subprocess.call
    subprocess.call = lambda command, **options: (
        write_index(*command[1:]) if command[0] == "tfrecord2idx" else call(command, **options)
    )
    dlio_benchmark.main.main()


main()
