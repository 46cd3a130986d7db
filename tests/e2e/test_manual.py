"""The manual keeps up with the product."""

import re

import pytest

from support.manual import pages
from support.runner import ROOT, run_fio_ai

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


@pytest.mark.peer
def test_generated_pages_are_current():
    for page, text in pages().items():
        assert page.read_text() == text, "run make docs"


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), page
    assert all(f"docs/{page.name}" in PAGES[0].read_text() for page in PAGES[1:])


def test_every_option_named_exists():
    known = set(re.findall(r"\bai_\w+", run_fio_ai("options").stdout))
    for page in PAGES:
        assert set(re.findall(r"\bai_\w*[a-z0-9]\b", page.read_text())) <= known, page
