"""What storage saw, reduced from the log of slowfs to the figures that are compared."""

import time
from collections import Counter

from support.slowfs import peak_overlap

# A record gives its start to a hundredth of a second.
SLACK = 0.02


class Traffic:
    """The reads or the writes in the log. Given a run's record, only those of its timed window."""

    def __init__(self, fs, kind, record=None):
        began = record["started_at"] - time.time() + time.monotonic() - SLACK if record else 0
        self.calls = [call for call in fs.calls() if call.started >= began]
        self.transfers = [call for call in self.calls if call.kind == kind and call.result > 0]
        self.bytes = sum(call.result for call in self.transfers)
        self.counts = Counter(call.kind for call in self.calls)
        self.most_in_flight = peak_overlap(self.transfers)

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
        for call in self.transfers:
            busy += max(0, call.ended - max(call.started, reached))
            reached = max(reached, call.ended)
        return sum(call.ended - call.started for call in self.transfers) / busy
