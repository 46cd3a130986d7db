import shutil
import tempfile
from pathlib import Path

import pytest

from support.runner import BUILD


@pytest.fixture
def data():
    """An empty folder on a real file system (the build's), deleted afterwards."""
    folder = Path(tempfile.mkdtemp(prefix="data-", dir=BUILD / "tests"))
    yield folder
    shutil.rmtree(folder)
