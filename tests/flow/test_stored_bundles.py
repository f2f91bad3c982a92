"""Bundles that a release wrote still work, and the test vectors in them pass on today's Verilog."""

import dataclasses
import gzip
import shutil

import numpy as np
import pytest
from support import ROOT, run

import tmhw
from tmhw.flow.bundle.read import read_bundle
from tmhw.flow.bundle.write import write_bundle
from tmhw.flow.cores.registry import core_for
from tmhw.model.machine import first_difference
from tmhw.model.trained import trained_model
from tmhw.sim import SimulatedCore

every_kind = pytest.mark.parametrize("kind", ["learner", "bandit", "frozen"])
#: Each stored bundle by its name, which is its kind in version 1 of the manifest.
BUNDLES = {folder.name: folder for folder in sorted(ROOT.glob("tests/stored/v*-bundles/*"))}


@pytest.fixture
def stored(kind, tmp_path):
    folder = shutil.copytree(BUNDLES[kind], tmp_path / "stored")
    (folder / "tm_core.v").write_bytes(gzip.decompress((folder / "tm_core.v.gz").read_bytes()))
    return folder


@pytest.mark.parametrize("kind", BUNDLES)
def test_the_stored_testbench_and_vectors_pass_on_new_verilog(stored, kind, tmp_path):
    new = tmp_path / "new"
    write_bundle(read_bundle(stored).core, new)
    run("iverilog", "-o", "tb", "tm_core_tb.v", new / "tm_core.v", cwd=stored)
    assert run("vvp", "tb", cwd=stored).startswith("PASS")
    for file in ["core.json", "tm_core_vectors.txt", *["model.bin"] * (kind != "frozen")]:
        assert (new / file).read_bytes() == (stored / file).read_bytes(), file


@pytest.mark.parametrize("kind", ["learner", "bandit"])
def test_the_stored_vectors_which_load_the_stored_model_pass_on_a_core_that_takes_images(stored, kind, tmp_path):
    core = read_bundle(stored).core
    (tmp_path / "new.v").write_text(core_for(core.estimator, dataclasses.replace(core.options, images=True)).verilog())
    run("iverilog", "-o", "tb", "tm_core_tb.v", tmp_path / "new.v", cwd=stored)
    assert run("vvp", "tb", cwd=stored).startswith("PASS")


@pytest.mark.parametrize("kind", ["preloaded-wishbone"])
def test_the_stored_image_is_the_stored_model(cli, stored, kind):
    cli("restore", stored, stored / "model.bin", "-o", "restored.npz")
    machines = (trained_model(tmhw.load(path)).machine for path in ["restored.npz", stored / "model.npz"])
    assert first_difference(*machines) is None


@every_kind
def test_the_stored_verilog_verifies_and_is_proved(cli, stored, kind):
    report = cli.json("verify", stored, "--samples", 5, "--formal")
    assert (report["core"], report["mismatches"]) == (kind, 0)
    assert "refuted" not in report["formal"] and len(report["formal"]["proved"]) >= 2


@every_kind
def test_the_stored_verilog_runs_from_python(stored, kind):
    model = tmhw.load(stored / "model.npz")
    with SimulatedCore(stored, "icarus") as core:
        X = core.example_rows(5)
        if kind != "frozen":
            core.load()
            assert first_difference(trained_model(model).machine, trained_model(core.read_back()).machine) is None
        if kind == "bandit":
            assert all(core.choose(bits)[0] == model.choose(bits) for bits in model.booleanizer.transform(X))
        else:
            np.testing.assert_array_equal(core.class_sums(X), model.class_sums(X))


@pytest.mark.parametrize("kind", ["frozen"])
def test_the_stored_verilog_synthesizes(cli, stored, kind):
    report = cli.json("synth", stored, "--part", "ice40-hx8k", "--no-route")
    assert report["fits"] and report["luts"] > 20
