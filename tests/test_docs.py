"""The manual's `sh` and `python` examples run, page by page and in order. `text` blocks are not run."""

import re
import shutil

import pytest
from support import ROOT, run

from tmhw.data.read.dataset import IRIS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run_script(script, cli):
    """Plain `tmhw` commands run in this process, which saves importing scikit-learn again for each of them."""
    lines = script.replace("\\\n", " ").splitlines()
    if all(re.fullmatch(r"tmhw [\w ,./=-]+", line) for line in lines):
        for line in lines:
            cli(*line.split()[1:])
    else:
        run("bash", "-e", "-c", script)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_examples(page, cli, tmp_path):
    shutil.copy(IRIS, tmp_path)  # `cli` has made this the working directory
    for language, code in examples(page):
        if language == "sh":
            run_script(code, cli)
        else:
            exec(compile(code, str(page), "exec"), {"__name__": "__main__"})


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())]
    assert len(links) > 15 and not [link for page, link in links if not (page.parent / link).exists()]
