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


def pytest_collection_modifyitems(items):
    """A busy machine can only add delay, so a test of times gets two more tries."""
    for item in items:
        if item.get_closest_marker("timing"):
            item.add_marker(pytest.mark.flaky(reruns=2))
