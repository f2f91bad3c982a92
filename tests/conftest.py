import gc
import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tmhw.cli import main
from tmhw.engine import native
from tmhw.flow import tools

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Building a circuit makes millions of small objects. At the usual threshold, collecting them takes a fifth of the time.
gc.set_threshold(100_000)


@pytest.fixture(params=native.vector_paths())
def vector_path(request, monkeypatch):
    monkeypatch.setattr(native, "vector_path", request.param)


# As the Makefile has it, so that a bare `pytest` finds the same tools.
os.environ["PATH"] = os.pathsep.join(
    [str(Path(sys.executable).parent), os.environ["PATH"], str(Path(__file__).parents[1] / ".tools/bin")]
)
# Most of a small build under Verilator is its own library, which is the same each time.
if shutil.which("ccache"):
    os.environ |= {"OBJCACHE": "ccache", "CCACHE_DIR": str(Path(__file__).parents[1] / "build/ccache")}


#: Nearly every test here builds or runs a core, so they all get the mark `tool`.
NEED_TOOLS = ("hw/", "flow/", "markov/test_audit", "estimators/test_importers", "test_docs", "test_install")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.relative_to(Path(__file__).parent).as_posix().startswith(NEED_TOOLS):
            item.add_marker("tool")


@pytest.fixture(autouse=True)
def no_unmarked_tool(request, monkeypatch):
    if not request.node.get_closest_marker("tool"):
        monkeypatch.setattr(tools, "start", lambda command, *_, **__: pytest.fail(f"mark as `tool` to run {command}"))


class Cli:
    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, *arguments, status=0):
        """What it printed: on standard error if the input was at fault."""
        self.capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        out, err = self.capsys.readouterr()
        assert code == status, out + err
        return err if status == 2 else out

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status))


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Cli(capsys)


@pytest.fixture
def short_search(monkeypatch):
    """A search for settings does a small part of its usual work."""
    monkeypatch.setattr("tmhw.estimators.search._SEARCH_WORK", 2e6)
