"""What storage saw, reduced from the log of slowfs to the figures that are compared."""

import os
import time
from collections import Counter

from support.slowfs import peak_overlap

# On a busy machine, this stretches every delay and step until waiting for a core no longer shows.
SLOWDOWN = float(os.environ.get("FIDELITY_SLOWDOWN", "1"))

# A record gives its start to a hundredth of a second.
SLACK = 0.02


class Traffic:
    """The reads or the writes in the log. Given a run's record, only those of its timed window."""

    def __init__(self, fs, kind, record=None):
        began = record["started_at"] - time.time() + time.monotonic() - SLACK if record else 0
        self.calls = [call for call in fs.calls() if call.started >= began]
        # A read at the end of a file is in flight like any other, but transfers nothing.
        self.requests = [call for call in self.calls if call.kind == kind]
        self.transfers = [call for call in self.requests if call.result > 0]
        self.bytes = sum(call.result for call in self.transfers)
        self.counts = Counter(call.kind for call in self.calls)
        self.most_in_flight = peak_overlap(self.requests)

    def count(self, kind, suffix):
        return sum(call.kind == kind and call.path.endswith(suffix) for call in self.calls)

    @property
    def seconds(self):
        return max(call.ended for call in self.transfers) - self.transfers[0].started

    @property
    def request_bytes(self):
        """Half of the bytes travel in requests of at least this size."""
        passed = 0
        for size in sorted((call.result for call in self.transfers), reverse=True):
            passed += size
            if 2 * passed >= self.bytes:
                return size

    @property
    def sequential_percent(self):
        """Bytes in requests that begin a file, or begin where an earlier request ended."""
        ends, sequential = set(), 0
        for call in self.transfers:
            sequential += call.result * (not call.offset or (call.path, call.offset) in ends)
            ends.add((call.path, call.offset + call.result))
        return 100 * sequential / self.bytes

    @property
    def mean_in_flight(self):
        """Over the time in which there was any."""
        busy = reached = 0
        for call in self.requests:
            busy += max(0, call.ended - max(call.started, reached))
            reached = max(reached, call.ended)
        return sum(call.ended - call.started for call in self.requests) / busy


def evict(folder):
    for path in filter(os.path.isfile, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def compare_pattern(rows, real, ours):
    rows.near("bytes", real.bytes, ours.bytes, percent=1)
    rows.equal("request size, bytes", real.request_bytes, ours.request_bytes)
    rows.within("sequential, %", real.sequential_percent, ours.sequential_percent, points=1)
    rows.near("in flight, mean", real.mean_in_flight, ours.mean_in_flight, percent=10)
    rows.equal("in flight, most", real.most_in_flight, ours.most_in_flight)
