import fcntl
import shutil
import tempfile
from pathlib import Path

import pytest

from support.runner import BUILD
from support.slowfs import mounted


@pytest.fixture
def data():
    """An empty folder on a real file system (the build's), deleted afterwards."""
    folder = Path(tempfile.mkdtemp(prefix="data-", dir=BUILD / "tests"))
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def slowfs(data):
    with mounted(data) as fs:
        yield fs


@pytest.fixture(autouse=True)
def share_of_the_machine(request):
    """Tests run side by side, but a further try waits for the others to pause, and runs alone."""
    again = getattr(request.node, "execution_count", 1) > 1
    locks = BUILD / "tests"
    with open(locks / "queue.lock", "w") as queue, open(locks / "machine.lock", "w") as machine:
        fcntl.flock(queue, fcntl.LOCK_EX)
        fcntl.flock(machine, fcntl.LOCK_EX if again else fcntl.LOCK_SH)
        fcntl.flock(queue, fcntl.LOCK_UN)
        yield


def pytest_collection_modifyitems(items):
    """A busy machine can only add delay, so a test of times gets two more tries."""
    for item in items:
        if item.get_closest_marker("timing"):
            item.add_marker(pytest.mark.flaky(reruns=2))
