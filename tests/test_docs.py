"""The manual's `sh` and `python` examples run, page by page and in order. `text` blocks are not run."""

import re
import shutil
import sys

import pytest
from support import ROOT, run

from tmhw.data.read.dataset import IRIS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_examples(page, tmp_path):
    shutil.copy(IRIS, tmp_path)
    for language, code in examples(page):
        run(*(["bash", "-e"] if language == "sh" else [sys.executable]), "-c", code, cwd=tmp_path)


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())]
    assert len(links) > 15 and not [link for page, link in links if not (page.parent / link).exists()]
