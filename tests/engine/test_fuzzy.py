"""Fuzzy clauses: the specification against steps worked by hand, and every vector path against the specification."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import AWKWARD_FEATURES, assert_trains_like_spec, random_config, seeds

from tmhw.engine import native, spec
from tmhw.model.voter import Voter

TOLERANCES = [1, 2, 3, 7, 8, 128, 255]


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
