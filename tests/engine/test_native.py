"""The kernels against the specification."""

import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    AWKWARD_FEATURES,
    assert_trains_like_spec,
    config_of,
    random_config,
    random_samples,
    run,
    seeds,
    worn_machine,
)

from tmhw.engine import native, spec
from tmhw.model.machine import Machine, first_difference
from tmhw.model.voter import Voter


@given(seed=seeds)
def test_training_equals_the_specification(seed):
    assert_trains_like_spec(random_config(seed), seed)


@pytest.mark.parametrize("features", [*AWKWARD_FEATURES, 128, 129, 500, 700, 784, 1100, 2100])
def test_awkward_widths(features):
    config = random_config(features, n_features=features, T=8, n_clauses=10)
    assert assert_trains_like_spec(config, features).startswith("automaton")


@pytest.mark.parametrize("state_bits", [1, 3, 8])
@pytest.mark.parametrize("features", [200, 400, 700, 784, 1100])
def test_each_unrolled_width(features, state_bits):
    config = random_config(features, n_features=features, state_bits=state_bits, T=8, s=3.0, n_clauses=10)
    assert assert_trains_like_spec(config, features, steps=20)


@pytest.mark.parametrize("clauses", [16, 62, 64, 66, 130, 510])
def test_awkward_clause_counts_with_a_mask(clauses):
    config = random_config(clauses, n_clauses=clauses, n_classes=3, T=30)
    active = np.random.RandomState(0).random_sample((3, clauses)) < 0.7
    assert assert_trains_like_spec(config, clauses, steps=33, active=active)


def test_wide_clauses_in_several_words_are_evaluated_ahead_exactly():
    config = random_config(0, n_features=600, n_clauses=70, n_classes=3, T=8, s=4.0, state_bits=2)
    assert assert_trains_like_spec(config, 0, steps=50)


@pytest.mark.parametrize(
    ("features", "s", "degree"), [(784, 10.0, 31), (1024, 1.0, 31), (400, 300.0, 31), (700, 3.0, 13)]
)
def test_a_long_run_that_draws_many_blocks_ahead_ends_where_short_ones_do(vector_path, features, s, degree):
    config = random_config(0, n_features=features, n_classes=3, n_clauses=10, T=8, s=s, lfsr_degree=degree)
    X, y = random_samples(config, 1200, 0)
    long, short = worn_machine(config, 0), worn_machine(config, 0)
    for machine, parts in ((long, 6), (short, 60)):
        for part in np.split(np.arange(1200), parts):
            native.Trainer(machine).train(native.pack_samples(X[part]), y[part])
    assert first_difference(long, short) is None


@pytest.mark.parametrize("degree", [6, 8, 13, 16, 24])
def test_other_lfsr_degrees(degree):
    assert assert_trains_like_spec(random_config(degree, lfsr_degree=degree, n_features=70, T=8, s=3.0), degree)


@given(seed=seeds, cuts=st.lists(st.integers(0, 700), max_size=6))
def test_where_a_pass_is_cut_makes_no_difference(vector_path, seed, cuts):
    config = random_config(seed)
    X, y = random_samples(config, 700, seed)
    whole, pieces = Machine(config, seed), Machine(config, seed)
    native.Trainer(whole).train(native.pack_samples(X), y)
    for part in np.split(np.arange(700), sorted(cuts)):
        native.Trainer(pieces).train(native.pack_samples(X[part]), y[part])
    assert first_difference(whole, pieces) is None


@given(
    seed=seeds,
    features=st.sampled_from([*AWKWARD_FEATURES, 5]),
    rows=st.sampled_from([1, 47, 48, 255, 256, 257, 511, 512, 513, 1100]),
    shared=st.booleans(),
    threads=st.sampled_from([1, 2]),
)
def test_class_sums_equal_the_specification(vector_path, seed, features, rows, shared, threads):
    rng = np.random.RandomState(seed)
    clauses = rng.randint(1, 80)
    include = rng.random_sample((1 if shared else 3, clauses, 2 * features)) < 1.5 / features
    limit = rng.choice([2, 70_000])
    voter = Voter.from_arrays(include, rng.randint(1 - limit, limit, (3, clauses)))
    X = rng.randint(2, size=(rows, features)).astype(np.uint8)
    np.testing.assert_array_equal(native.class_sums(voter, X, threads), spec.class_sums(voter, X))


@settings(max_examples=8)
@given(
    seed=seeds, features=st.sampled_from([3, 32, 70]), clauses=st.sampled_from([1025, 1088, 2100]), shared=st.booleans()
)
def test_single_predictions_stay_right_once_they_are_indexed(vector_path, seed, features, clauses, shared):
    rng = np.random.RandomState(seed)
    include = rng.random_sample((1 if shared else 3, clauses, 2 * features)) < 1 / features  # some clauses are empty
    voter = Voter.from_arrays(include, rng.randint(-9, 10, (3, clauses)))
    X = rng.randint(2, size=(40, 1, features)).astype(np.uint8)
    scorer, expected = native.Scorer(voter), spec.class_sums(voter, X[:, 0]).argmax(axis=1).tolist()
    for _ in range(8):  # the index is built at the 256th call
        assert [scorer.winner(x) for x in X] == expected
    X[0, 0, -1] = 2
    assert scorer.winner(X[0]) == -1


@pytest.mark.parametrize("rows", [1, 300])
def test_no_overflow_when_one_polarity_fires_at_the_largest_weight(vector_path, rows):
    config = config_of(1, 2, 65_534, T=32_767, s=2, weighted=True, weight_bits=16, state_bits=1)
    machine = Machine(config)
    machine.set_states(np.tile([[1, 0], [0, 1]], (1, 32_767, 1)))
    machine.weights[:] = 65_535 * config.polarity
    for bit, sign in ((1, 1), (0, -1)):
        assert (native.class_sums(machine.voter(), np.full((rows, 1), bit, np.uint8)) == sign * 65_535 * 32_767).all()


@pytest.mark.parametrize("rows", [1, 300])
@pytest.mark.parametrize("features", [3, 32, 70])
def test_a_value_that_is_no_bit_is_noticed_in_any_corner(vector_path, rows, features):
    voter = Machine(config_of(features, 2, 2, T=1, s=2)).voter()
    for corner in ((0, 0), (-1, -1)):
        X = np.zeros((rows, features), np.uint8)
        X[corner] = 2
        with pytest.raises(native.NotBitsError):
            native.class_sums(voter, X)


def test_a_build_without_the_vector_modules_takes_the_portable_path():
    script = (
        "import importlib.machinery as machinery; find = machinery.PathFinder.find_spec;"
        "machinery.PathFinder.find_spec = lambda name, *rest: None if '._avx' in name else find(name, *rest);"
        "from tmhw.engine import native; import numpy; native.pack_samples(numpy.ones((1, 3), 'u1'));"
        "print(native.vector_path)"
    )
    assert run(sys.executable, "-c", script) == "portable\n"
