"""A FUSE file system with known delays and faults, which logs what storage is asked to do."""

import mmap
import os
import subprocess
import time
from collections import namedtuple
from contextlib import contextmanager

import pytest

from support.runner import BUILD

KINDS = ["open", "read", "write", "close", "sync", "rename", "unlink", "mkdir", "rmdir", "truncate"]
COUNT, FAIL_AT, FAIL_WITH, BYTES_PER_SECOND, FREE_AT, HIDES_SIZE, DELAYS = range(7)

Call = namedtuple("Call", "kind started ended offset result path")


class SlowFs:
    def __init__(self, folder):
        self.path, self.backing, self.log = folder / "mount", folder / "backing", folder / "log"
        self.control_file = folder / "control"
        self.path.mkdir()
        self.backing.mkdir()
        self.control_file.write_bytes(bytes(4096))
        with self.control_file.open("r+b") as file:
            self.control = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")

    def delay(self, **seconds):
        for kind, value in seconds.items():
            self.control[DELAYS + KINDS.index(kind)] = int(value * 1e9)

    def throttle(self, bytes_per_second):
        self.control[BYTES_PER_SECOND] = int(bytes_per_second)

    def hide_size(self):
        """Lets a job of any size start."""
        self.control[HIDES_SIZE] = 1

    def fail(self, nth, error):
        """Fails the nth operation from now with an errno; error 0 halves it if it is a transfer."""
        self.control[FAIL_WITH] = error
        self.control[FAIL_AT] = self.control[COUNT] + nth

    def forget(self):
        os.truncate(self.log, 0)

    def calls(self, *kinds):
        rows = [line.split(" ", 5) for line in self.log.read_text().splitlines()]
        calls = [
            Call(kind, int(started) / 1e9, int(ended) / 1e9, int(offset), int(result), path)
            for kind, started, ended, offset, result, path in rows
        ]
        return sorted((c for c in calls if not kinds or c.kind in kinds), key=lambda c: c.started)


def peak_overlap(calls):
    changes = sorted([(call.started, 1) for call in calls] + [(call.ended, -1) for call in calls])
    level = peak = 0
    for _, change in changes:
        level += change
        peak = max(peak, level)
    return peak


@contextmanager
def mounted(folder, *, cached=False):
    """Without `cached`, every request reaches the file system as it was made."""
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("needs /dev/fuse")
    fs = SlowFs(folder)
    command = [BUILD / "tests/programs/slowfs", fs.backing, fs.path, fs.control_file, fs.log]
    server = subprocess.Popen(command + ["cached"] * cached)
    try:
        while not fs.path.is_mount():
            assert server.poll() is None, "slowfs did not mount"
            time.sleep(0.005)
        yield fs
    finally:
        subprocess.run(["fusermount3", "-uzq", fs.path], check=False)
        server.kill()
        server.wait()
