import pytest

from e2e.conftest import data, slowfs  # noqa: F401
from fidelity.table import Comparison, render

COMPARISONS = []


@pytest.fixture
def compare():
    """`with compare(title) as rows:` adds to the table that is printed at the end."""

    def begin(title):
        COMPARISONS.append(Comparison(title))
        return COMPARISONS[-1]

    return begin


def pytest_terminal_summary(terminalreporter):
    if COMPARISONS:
        terminalreporter.write_line("\n" + render(COMPARISONS))
