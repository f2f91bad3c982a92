"""Runs every cocotb bench in sim/ through its Makefile."""

import os
from xml.etree import ElementTree

import pytest
from support import ROOT, long, run

BLOCKS = sorted(path.stem.removeprefix("bench_") for path in (ROOT / "sim").glob("bench_*.py"))


@pytest.mark.parametrize("simulator", ["icarus", long("verilator")])
@pytest.mark.parametrize("block", [long(block) if block in ("learner", "bandit") else block for block in BLOCKS])
def test_bench(block, simulator, tmp_path):
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST", "MAKE"))}
    run("make", f"BLOCK={block}", f"SIM={simulator}", f"BUILD={tmp_path}", cwd=ROOT / "sim", env=clean)
    results = ElementTree.parse(tmp_path / f"{block}-{simulator}/results.xml")
    assert results.findall(".//testcase") and not results.findall(".//failure")
