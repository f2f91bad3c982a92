"""Against the real libraries, which `make test` installs in .peers."""

import os

import numpy as np
import pytest
from support import ROOT, make_bundle, run

import tmhw
from tmhw.sim import SimulatedCore


def train_peer(kind, folder):
    return run(
        ROOT / ".peers/bin/python",
        "-P",
        ROOT / "tests/estimators/peer_models.py",
        kind,
        folder,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
    )


@pytest.mark.parametrize(
    "kind", ["tmu", "tmu-weighted", "tmu-coalesced", "py", "py-weighted", "py-indexed-two", "green"]
)
def test_an_import_predicts_as_its_source_in_software_and_in_verilog(kind, tmp_path):
    train_peer(kind, tmp_path)
    model, peer = tmhw.load(tmp_path / "model.npz"), dict(np.load(tmp_path / "peer.npz"))
    np.testing.assert_array_equal(model.predict(peer["X"]), peer["predictions"])
    with SimulatedCore(make_bundle(model, tmp_path / "core", core="frozen")) as core:
        np.testing.assert_array_equal(core.predict(peer["X"]), peer["predictions"])
    if kind == "py-weighted":
        assert (model.class_sums(peer["X"]).argmax(axis=1) != peer["predictions"]).any(), "the clamp must matter here"
    if kind in ("tmu-coalesced", "green"):
        with pytest.raises(tmhw.InputError, match="cannot be trained on"):
            model.partial_fit(peer["X"], peer["y"])
    else:
        before = model.states_
        assert (model.partial_fit(peer["X"], peer["y"]).states_ != before).any()


def test_a_convolutional_model_is_refused(tmp_path):
    assert "refused: this tmu model is convolutional" in train_peer("tmu-convolutional", tmp_path)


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
