"""Coalesced machines and windows: the kernels against the specification, on every vector path."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from support import (
    AWKWARD_FEATURES,
    assert_trains_like_spec,
    config_of,
    random_config,
    random_samples,
    seeds,
    windowed_config,
    worn_machine,
)

from tmhw.engine import native, spec
from tmhw.model.machine import Machine, first_difference
from tmhw.model.window import Window

#: Each is at an edge of something in the kernels: a slot of places, a word of a run, or a block of a pixel's bits.
AWKWARD_WINDOWS = {
    "mnist": Window(28, 28, 1, 10, 10),
    "512 places": Window(17, 33, 1, 2, 2),
    "513 places": Window(20, 29, 2, 2, 3),
    "rows longer than a word": Window(3, 131, 1, 2, 60),
    "one long row": Window(1, 600, 1, 1, 3, dilation=7),
    "long signal": Window(1100, 1, 3, 3, 1, dilation=9, positions=False),
    "257 steps": Window(258, 1, 8, 2, 1),
    "deep pixels": Window(5, 4, 65, 2, 2, dilation=2),
    "nine bits a pixel": Window(4, 7, 9, 3, 7),
    "one pixel": Window(1, 1, 1, 1, 1),
    "a whole vector of literals": Window(9, 9, 2, 8, 8, positions=False),
}


def config_for(window, seed, **fixed):
    return random_config(seed, n_features=window.n_features, window=window, **fixed)


@pytest.mark.parametrize("coalesced", [False, True])
@pytest.mark.parametrize("seed", range(15))
def test_a_sweep_of_windows(seed, coalesced):
    assert assert_trains_like_spec(windowed_config(seed, coalesced=coalesced), seed, steps=34)


@pytest.mark.parametrize("name", AWKWARD_WINDOWS)
def test_awkward_windows(name):
    seed = list(AWKWARD_WINDOWS).index(name)
    config = config_for(AWKWARD_WINDOWS[name], seed, coalesced=seed % 3 != 2, n_clauses=6, T=8)
    assert assert_trains_like_spec(config, seed, steps=12)


@pytest.mark.parametrize("n_features", AWKWARD_FEATURES)
def test_a_coalesced_machine_at_awkward_widths(n_features):
    config = random_config(n_features, n_features=n_features, coalesced=True, n_clauses=7)
    assert assert_trains_like_spec(config, n_features, steps=20)


@pytest.mark.parametrize(
    ("n_clauses", "coalesced", "windowed"), [(65, True, True), (129, True, False), (66, False, True)]
)
def test_masks_over_more_than_a_word_of_clauses(n_clauses, coalesced, windowed):
    config = (windowed_config if windowed else random_config)(1, n_clauses=n_clauses, coalesced=coalesced, n_classes=3)
    active = np.random.RandomState(0).rand(config.n_pools, n_clauses) < 0.7
    assert assert_trains_like_spec(config, 1, steps=12, active=active)


@settings(max_examples=10)
@given(seeds)
def test_any_window(seed):
    assert_trains_like_spec(windowed_config(seed, coalesced=seed % 4 > 0), seed, steps=15)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(100, 250))
def test_a_long_sweep(seed):
    window = list(AWKWARD_WINDOWS.values())[seed % len(AWKWARD_WINDOWS)]
    config = (
        windowed_config(seed, coalesced=seed % 4 > 0) if seed % 7 else config_for(window, seed, coalesced=seed % 2 > 0)
    )
    assert_trains_like_spec(config, seed, steps=100)


@pytest.mark.parametrize("path", native.vector_paths())
def test_clauses_too_long_to_be_listed_in_full(path):
    """Each clause is cut from a tiled sample, so it fires at many places, and one wrong pixel decides."""
    window, rng = Window(30, 31, 1, 7, 8), np.random.RandomState(0)
    start = Machine(config_of(window.n_features, 2, 5, 4, 20.0, coalesced=True, window=window))
    tiled = np.tile(rng.randint(2, size=(5, 4)), (6, 8))[:, :31].ravel()
    cut = spec.literals_by_place(tiled, window)[rng.randint(window.n_places, size=5)]
    cut &= np.arange(cut.shape[1]) % window.clause_bits >= window.position_bits
    start.set_states(np.where(cut, 250, 0)[None])
    X, y = (tiled ^ (rng.rand(20, len(tiled)) < 0.06)).astype(np.uint8), rng.randint(2, size=20)
    expected, machine, sums = start.copy(), start.copy(), spec.class_sums(start.voter(), X)
    assert len(np.unique(sums)) > 2
    for x, label in zip(X, y, strict=True):
        spec.train_step(expected, x, label)
    with mock.patch.object(native, "vector_path", path):
        np.testing.assert_array_equal(native.class_sums(start.voter(), X), sums)
        native.Trainer(machine).train(native.pack_samples(X), y)
    assert first_difference(expected, machine) is None


@pytest.mark.parametrize("coalesced", [False, True])
def test_one_long_pass_equals_single_steps(coalesced):
    config = windowed_config(0, coalesced=coalesced, n_classes=3, s=3.9)
    X, y = random_samples(config, 1500, 0)
    at_once, stepwise, samples = Machine(config), Machine(config), native.pack_samples(X)
    native.Trainer(at_once).train(samples, y, threads=3)
    trainer = native.Trainer(stepwise)
    for row in range(len(y)):
        trainer.train(samples, y, np.array([row]))
    assert first_difference(at_once, stepwise) is None


def test_a_scorer_follows_training_and_serves_several_threads():
    config = windowed_config(0, coalesced=True, n_classes=3, n_clauses=18, s=3.9, T=8, max_literals=4)
    machine, (X, y) = Machine(config), random_samples(config, 40, 0)
    scorer = native.Scorer(machine.voter())
    assert not scorer.sums(X).any()
    np.testing.assert_array_equal(scorer.sums(X[:1], empty_fires=True)[0], machine.weights.sum(axis=1))
    native.Trainer(machine).train(native.pack_samples(X), y)
    sums = spec.class_sums(machine.voter(), X)
    assert sums.any()
    with ThreadPoolExecutor(3) as threads:
        for got in threads.map(scorer.sums, [np.tile(X, (20, 1))] * 6):
            np.testing.assert_array_equal(got, np.tile(sums, (20, 1)))
    np.testing.assert_array_equal(native.class_sums(machine.voter(), X, threads=3), sums)
    assert [scorer.winner(x[None]) for x in X] == sums.argmax(axis=1).tolist()


def test_input_that_is_not_the_bits_of_a_sample_is_refused():
    config = windowed_config(0, coalesced=True)
    machine, (X, y) = worn_machine(config, 0), random_samples(config, 60, 0)
    scorer, before = native.Scorer(machine.voter()), machine.copy()
    assert [scorer.winner(bad) for bad in (X[:2], X[:1, 1:], X[:1] + 2, X[:1].astype(float), X[0])] == [-1] * 5
    with pytest.raises(ValueError, match="bits in a sample"):
        native.class_sums(machine.voter(), X[:, 1:].copy())
    with pytest.raises(ValueError, match="bytes in a packed sample"):
        native.Trainer(machine).train(native.pack_samples(np.tile(X, 20)), y)
    with pytest.raises(ValueError, match="rows in the clause mask"):
        native.Trainer(machine).train(native.pack_samples(X), y, active=np.ones(machine.weights.shape, bool))
    with pytest.raises(ValueError, match="not among the samples"):
        native.Trainer(machine).train(native.pack_samples(X[:5]), y)
    X[-1, -1] = 2
    with pytest.raises(native.NotBitsError):
        native.class_sums(machine.voter(), X)
    np.testing.assert_array_equal(machine.states(), before.states())


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [("height", 99, "must fit"), ("dilation", 0, "positive"), ("depth", 500, "cannot hold"), ("rows", 1 << 21, "room")],
)
def test_the_kernels_check_a_window_for_themselves(field, value, words):
    machine = Machine(windowed_config(0))
    object.__setattr__(machine.config.window, field, value)
    for use in (lambda: native.Trainer(machine), lambda: native.Scorer(machine.voter())):
        with pytest.raises(ValueError, match=f"{words}|cannot hold"):
            use()
