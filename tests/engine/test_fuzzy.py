"""Fuzzy clauses: the specification against steps worked by hand, and every vector path against the specification."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import AWKWARD_FEATURES, assert_trains_like_spec, config_of, random_config, seeds

import tmhw
from tmhw.engine import native, spec
from tmhw.model.machine import Machine
from tmhw.model.voter import Voter

TOLERANCES = [1, 2, 3, 7, 8, 128, 255]


def test_an_output_is_the_tolerance_less_the_false_literals():
    include = np.array([[0, 0, 0, 0], [1, 0, 0, 1], [1, 1, 0, 0], [0, 1, 1, 0]], bool)
    literal = spec.literals(np.array([1, 0]))
    assert spec.fuzzy_outputs(include, literal, 2).tolist() == [2, 2, 1, 0]
    assert spec.fuzzy_outputs(include, literal, 1).tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize(("max_literals", "recognized"), [(2, [5, 5, 2, 4]), (1, [4, 5, 2, 3])])
def test_a_step_worked_by_hand(max_literals, recognized):
    """The sample is 1, 0, so literals 1 and 2 are false. The vote is 1 - 2 = -T, so both clauses are chosen."""
    machine = Machine(config_of(2, 2, 2, T=1, s=100, state_bits=3, tolerance=2, max_literals=max_literals))
    machine.set_states(np.array([[[4, 5, 3, 3], [4, 3, 1, 2]]]))
    spec.train_step(machine, np.array([1, 0], np.uint8), 1)
    assert machine.states()[0].tolist() == [recognized, [4, 4, 2, 2]]


@pytest.mark.parametrize("features", [128, 200, 400, 700, 784, 1024, 4200])
def test_each_width_that_is_counted_in_its_own_way(features):
    config = random_config(features, n_features=features, n_classes=3, n_clauses=10, T=8, s=3.0, tolerance=2)
    assert assert_trains_like_spec(config, features, steps=12)


@pytest.mark.parametrize("clauses", [62, 64, 66, 130])
def test_awkward_clause_counts_with_a_mask(clauses):
    config = random_config(clauses, n_features=150, n_clauses=clauses, n_classes=3, T=30, tolerance=2)
    active = np.random.RandomState(0).random_sample((3, clauses)) < 0.7
    assert assert_trains_like_spec(config, clauses, steps=12, active=active)


@pytest.mark.parametrize("rows", [1, 60])
@pytest.mark.parametrize("features", [255, 256, 257, 70_000])
def test_a_count_of_false_literals_never_wraps(vector_path, features, rows):
    voter = Voter.from_arrays(np.ones((1, 1, 2 * features), bool), np.ones((1, 1), int), tolerance=255)
    assert not native.class_sums(voter, np.zeros((rows, features), np.uint8)).any()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tolerance": 0}, "tolerance"),
        ({"tolerance": 256}, "tolerance"),
        ({"tolerance": 3, "boost_true_positive": False}, "cannot be combined"),
        ({"tolerance": 255, "n_clauses": 2000, "weighted": True, "weight_bits": 16}, "a sum could reach"),
    ],
)
def test_what_is_refused(settings, message):
    with pytest.raises(tmhw.InputError, match=message):
        tmhw.TsetlinClassifier(**settings).fit([[0], [1]], [0, 1])


@given(seed=seeds, tolerance=st.sampled_from(TOLERANCES))
def test_training_equals_the_specification(seed, tolerance):
    assert_trains_like_spec(random_config(seed, tolerance=tolerance), seed)


@given(
    seed=seeds,
    features=st.sampled_from([*AWKWARD_FEATURES, 5, 500, 784]),
    rows=st.sampled_from([1, 47, 48, 257]),
    tolerance=st.sampled_from(TOLERANCES),
    shared=st.booleans(),
)
def test_class_sums_equal_the_specification(vector_path, seed, features, rows, tolerance, shared):
    rng = np.random.RandomState(seed)
    clauses = rng.randint(1, 80)
    # Half of a clause's literals are false, so these lengths put outputs on both sides of 0.
    lengths = rng.choice([0, 1, 2, 4], (1 if shared else 3, clauses, 1)) * tolerance
    include = rng.random_sample((*lengths.shape[:2], 2 * features)) < lengths / (2 * features)
    limit = rng.choice([2, 70_000])
    voter = Voter.from_arrays(include, rng.randint(1 - limit, limit, (3, clauses)), tolerance=tolerance)
    X = rng.randint(2, size=(rows, features)).astype(np.uint8)
    np.testing.assert_array_equal(native.class_sums(voter, X, 2), spec.class_sums(voter, X))
