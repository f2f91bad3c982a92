"""Against the real libraries, which `make test` installs in .peers."""

import os

import numpy as np
import pytest
from support import ROOT, make_bundle, run

import tmhw
from tmhw.sim import SimulatedCore

KINDS = ["tmu", "tmu-weighted", "tmu-coalesced", "py", "py-weighted", "py-indexed-two", "green"]
KINDS += ["tmu-stale", "tmu-positive", "py-positive"]
KINDS += ["tmu-regressor", "tmu-regressor-positive", "py-regressor", "py-regressor-weighted"]
CONVOLUTIONAL = ["tmu-square", "tmu-wide", "tmu-whole", "tmu-coalesced-tall", "tmu-coalesced-signal"]
CONVOLUTIONAL += ["py-square", "py-wide", "py-tall", "py-signal"]


@pytest.fixture(scope="module")
def peers(tmp_path_factory):
    """A folder for each kind of model. One process trains them all, since starting it takes longer than training."""
    folder = tmp_path_factory.mktemp("peers")
    python, script = ROOT / ".peers/bin/python", ROOT / "tests/estimators/peer_models.py"
    run(python, "-P", script, folder, *KINDS, *CONVOLUTIONAL, env=os.environ | {"PYTHONPATH": str(ROOT)})
    return folder


@pytest.mark.parametrize("kind", KINDS)
def test_an_import_predicts_as_its_source_in_software_and_in_verilog(kind, peers, tmp_path):
    model, peer = tmhw.load(peers / kind / "model.npz"), dict(np.load(peers / kind / "peer.npz"))
    assert len(set(peer["predictions"])) > 1
    np.testing.assert_array_equal(model.predict(peer["X"]), peer["predictions"])
    with SimulatedCore(make_bundle(model, tmp_path / "core", core="frozen")) as core:
        np.testing.assert_array_equal(core.predict(peer["X"]), peer["predictions"])
    if kind == "py-weighted":
        assert (model.class_sums(peer["X"]).argmax(axis=1) != peer["predictions"]).any(), "the clamp must matter here"
    if kind in ("tmu-regressor", "py-regressor-weighted"):
        assert model.class_sums(peer["X"]).max() > model.T, "clipping must matter here"
    if kind == "green" or "positive" in kind:
        with pytest.raises(tmhw.InputError, match="cannot be trained on"):
            model.partial_fit(peer["X"], peer["y"])
    else:
        before = model.states_
        assert (model.partial_fit(peer["X"], peer["y"]).states_ != before).any()


@pytest.mark.parametrize("kind", CONVOLUTIONAL)
def test_a_convolutional_import_predicts_as_its_source_and_goes_on_learning(kind, peers):
    model, peer = tmhw.load(peers / kind / "model.npz"), dict(np.load(peers / kind / "peer.npz"))
    assert len(set(peer["predictions"])) == 3
    for X in (peer["X"], peer["X"].astype(np.uint8), peer["X"].reshape(1500, -1)):
        np.testing.assert_array_equal(model.predict(X), peer["predictions"])
    before = model.states_
    assert (model.partial_fit(peer["X"], peer["y"]).states_ != before).any()


def test_a_model_of_several_labels_a_row_is_refused(peers):
    assert "multi_label=True" in (peers / "green/multi-label.txt").read_text()


@pytest.mark.parametrize("importer", [tmhw.from_tmu, tmhw.from_pytsetlinmachine, tmhw.from_green_tsetlin])
def test_anything_else_is_refused(importer):
    with pytest.raises(tmhw.InputError, match="got a TsetlinClassifier"):
        importer(tmhw.TsetlinClassifier())


def test_from_arrays():
    model = tmhw.from_arrays([[1, 0, 0, 1], [0, 1, 0, 0]], [[2, 0], [-1, 3]], classes=["b", "a"])
    assert model.class_sums([[1, 0], [0, 1], [0, 0]]).tolist() == [[2, -1], [0, 3], [0, 0]]
    assert model.predict([[1, 0], [0, 1], [0, 0]]).tolist() == ["b", "a", "b"]


@pytest.mark.parametrize(
    ("include", "weights", "words"),
    [([[1, 0, 0]], [[1]], "shaped"), ([[2, 0]], [[1]], "0 and 1"), ([[1, 0]], [[0.5]], "whole"),
     ([[1, 0]], [[1, 1]], "differ"), ([[1, 0]], [[2**31]], "less than")],
)  # fmt: skip
def test_bad_arrays(include, weights, words):
    with pytest.raises(tmhw.InputError, match=words):
        tmhw.from_arrays(include, weights)
