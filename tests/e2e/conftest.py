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
