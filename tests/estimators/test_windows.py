"""Coalesced and convolutional machines through the classifier."""

import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from sklearn.base import clone
from support import classifier_of, random_samples, seeds, windowed_config, worn_machine

import tmhw
from tmhw.engine import spec
from tmhw.errors import InputError
from tmhw.model.machine import first_difference
from tmhw.model.trained import trained_model, training_copy, with_trained


def moved_shapes(count, seed=0):
    """Grey images of 7 by 9 pixels, each with a bar, a post or a slope at a random place."""
    rng = np.random.RandomState(seed)
    X, y = rng.randint(40, size=(count, 7, 9)).astype(np.uint8), rng.randint(3, size=count)
    for image, label in zip(X, y, strict=True):
        steps = np.arange(3)
        image[rng.randint(5) + steps * (label > 0), rng.randint(7) + steps * (label != 1)] = 200
    return X, y


def small(**changed):
    usual = {"coalesced": True, "window": (3, 3), "epochs": 8, "booleanizer": tmhw.Booleanizer(thresholds=100)}
    return tmhw.TsetlinClassifier(21 if changed.get("coalesced", True) else 10, 20, 3.0, **usual | changed)


@pytest.mark.parametrize("coalesced", [False, True])
def test_a_window_finds_a_shape_that_has_moved(coalesced):
    X, y = moved_shapes(60)
    scores = [
        small(coalesced=coalesced, epochs=30, **changed).fit(X, y).score(*moved_shapes(300, 1))
        for changed in ({"positions": False}, {"window": None})
    ]
    assert scores[0] > 0.95 and scores[1] < 0.8


@settings(max_examples=25)
@given(seeds)
def test_the_classifier_of_a_machine_trains_like_the_specification(seed):
    config = windowed_config(seed, coalesced=seed % 2 == 0)
    expected = worn_machine(config, seed)
    model = classifier_of(expected.copy()).set_params(clause_drop=0.3)
    X, y = random_samples(config, 8, seed)
    mask, shaped = model.clause_mask(), X.reshape(-1, *trained_model(model).encoding.shape)
    assert mask.shape == (config.n_pools, config.n_clauses)
    for x, label in zip(X, y, strict=True):
        spec.train_step(expected, x, label, mask)
    for rows in (X, shaped, shaped.astype(float)):
        trained = training_copy(with_trained(model, trained_model(model))).partial_fit(rows, y)
        assert first_difference(expected, trained_model(trained).machine) is None
        np.testing.assert_array_equal(trained.class_sums(rows), spec.class_sums(expected.voter(), X))
        assert trained.predict(rows[:1]) == trained.predict(rows)[0]
    refitted = clone(model).set_params(epochs=0).fit(np.concatenate([shaped[:1]] * 2), [0, 1])
    assert trained_model(refitted).voter.window == config.window


def test_what_was_learnt_has_the_documented_shapes():
    X, y = moved_shapes(60)
    model = small().fit(X, y > 0)
    assert model.include_.shape == model.states_.shape == (2, 21, 2 * (4 + 6 + 9)) and model.weights_.shape == (2, 21)
    np.testing.assert_array_equal(model.include_, model.states_ >= 128)
    np.testing.assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))
    np.testing.assert_array_equal(model.predict(X[..., None]), model.predict(X.reshape(60, -1)))


def test_a_saved_model_goes_on_as_if_it_had_never_stopped(tmp_path):
    X, y = moved_shapes(90)
    model = small(dilation=2, window=(2, 3), early_stopping=True, clause_drop=0.2).fit(X, y)
    model.save(tmp_path / "m.npz")
    copies = [tmhw.load(tmp_path / "m.npz"), pickle.loads(pickle.dumps(model))]
    model.set_params(T=9).partial_fit(X, y)
    for other in copies:
        assert other.window == (2, 3) and trained_model(other).encoding == trained_model(model).encoding
        other.set_params(T=9).partial_fit(X, y)
        assert first_difference(trained_model(model).machine, trained_model(other).machine) is None


@settings(max_examples=20)
@given(seeds)
def test_a_channel_has_the_same_thresholds_at_every_place(seed):
    rng = np.random.RandomState(seed)
    X = rng.normal(size=(6, *[(5,), (2, 4)][seed % 2], 3)) * [1, 100, 0]
    booleanizer = tmhw.Booleanizer(3).fit(X)
    of_pixels = tmhw.Booleanizer(3).fit(X.reshape(-1, 3))
    np.testing.assert_array_equal(booleanizer.transform(X), of_pixels.transform(X.reshape(-1, 3)).reshape(6, -1))
    as_table = dataclasses.replace(booleanizer._encoding, shape=None)
    np.testing.assert_array_equal(booleanizer.transform(X), as_table.transform(X.reshape(6, -1)))


def test_partial_fit_takes_a_booleanizer_however_it_was_fitted():
    X, y = moved_shapes(30)
    expected = small().partial_fit(X, y, [0, 1, 2])
    for seen, shown in [(X, X), (X[..., None], X.reshape(30, -1)), (X.reshape(30, -1), X)]:
        model = small(booleanizer=tmhw.Booleanizer(thresholds=100).fit(seen)).partial_fit(shown, y, [0, 1, 2])
        np.testing.assert_array_equal(model.states_, expected.states_)
    with pytest.raises(InputError, match="same thresholds at every place"):
        small(booleanizer=tmhw.Booleanizer(2).fit(X)).partial_fit(X, y, [0, 1, 2])


@pytest.mark.parametrize(
    ("changed", "shape", "message"),
    [
        ({}, (63,), "needs X shaped .samples, height, width"),
        ({"window": (3,)}, (7, 3, 3), "needs X shaped .samples, steps"),
        ({"window": 3}, (7, 9), "window must be"),
        ({"window": (8, 3)}, (7, 9), "does not fit in a sample of 7x9"),
        ({"window": None, "dilation": 2}, (7, 9), "dilation needs a window"),
        ({"window": None, "positions": False}, (7, 9), "positions=False needs a window"),
        ({"coalesced": False, "tolerance": 3}, (7, 9), "cannot be combined with a window"),
        ({}, (7, 3, 3, 1), "got the shape"),
    ],
)
def test_bad_windows_are_refused_by_name(changed, shape, message):
    X, y = moved_shapes(9)
    with pytest.raises(InputError, match=message):
        small(**changed).fit(X.reshape(9, *shape), y)


def test_a_fitted_model_keeps_its_shape():
    X, y = moved_shapes(9)
    model = small().fit(X, y)
    with pytest.raises(InputError, match=r"shape \(9, 7\), but the model takes \(7, 9\)"):
        model.predict(X.transpose(0, 2, 1))
    for changed in ({"window": (2, 2)}, {"dilation": 2}, {"positions": False}, {"coalesced": False}):
        with pytest.raises(InputError, match="cannot change between passes"):
            training_copy(model).set_params(**changed).partial_fit(X, y)
