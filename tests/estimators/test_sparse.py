"""SciPy's sparse matrices give what their dense forms give, and are never dense all at once."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from support import seeds

import tmhw
from tmhw import InputError, TsetlinClassifier
from tmhw.data import blocks
from tmhw.model.machine import first_difference

FORMS = [sparse.csr_matrix, sparse.csr_array, sparse.csc_array, sparse.coo_array, sparse.lil_matrix]


@given(seeds, st.sampled_from(FORMS), st.sampled_from([(1,), (1, 2, 7), (-2.5, 1, 3, np.nan)]), st.booleans())
def test_sparse_equals_dense(seed, form, values, with_weights):
    rng = np.random.RandomState(seed)
    X = np.where(rng.random_sample((40, 6)) < [0, 0.1, 0.3, 0.5, 0.9, 1], rng.choice(values, (40, 6)), 0)
    y, weights = np.arange(40) % 3, rng.randint(4, size=40) if with_weights else None
    settings = {"epochs": 2, "clause_drop": 0.2, "early_stopping": True, "validation_fraction": 0.3}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "_BITS_PER_BLOCK", 100)  # so that a pass takes several blocks
        dense, thin = (TsetlinClassifier(6, 4, **settings).fit(rows, y, None, weights) for rows in (X, form(X)))
        assert first_difference(dense._machine, thin._machine) is None
        rows = X if weights is None else X[weights > 0]
        assert (thin.class_sums(form(rows)) == dense.class_sums(rows)).all()
        assert (thin.booleanizer_.transform(form(rows)) == dense.booleanizer_.transform(rows)).all()


def test_a_large_matrix_is_never_dense_all_at_once():
    rng = np.random.RandomState(0)
    rows, width = 20_000, 5_000
    X = sparse.csr_array((np.ones(rows, np.uint8), (np.arange(rows), rng.randint(width, size=rows))), (rows, width))
    y = rng.randint(2, size=rows)
    tracemalloc.start()
    try:
        TsetlinClassifier(2, 2, epochs=1).fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < rows * width / 5


def test_a_value_that_is_no_bit_is_named_by_its_column():
    model = TsetlinClassifier(2, 2).fit(sparse.eye_array(4, format="csr"), [0, 1, 0, 1])
    with pytest.raises(InputError, match="x2"):
        model.predict(sparse.csr_array([[0, 1, 5, 0]]))


def test_rules_and_shrinking_take_sparse_rows():
    X = np.random.RandomState(0).randint(3, size=(60, 4))
    y, thin = X[:, 0] > 0, sparse.csr_array(X)
    model = TsetlinClassifier(6, 4).fit(thin, y)
    assert tmhw.extract_rules(model, thin, y) == tmhw.extract_rules(model, X, y)
    assert tmhw.explain(model, thin[:1]).prediction == model.predict(X[:1])[0]
    assert tmhw.shrink(model, thin, y, keep=2).after == tmhw.shrink(model, X, y, keep=2).after
