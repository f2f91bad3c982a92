"""Class and sample weights, and early stopping."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score
from support import iris, noisy_xor, seeds

import tmhw
from tmhw import InputError, TsetlinClassifier
from tmhw.estimators.weights import epoch_order
from tmhw.model.machine import first_difference

X, Y = noisy_xor(200, 0.1, 0)


def small(**settings):
    return TsetlinClassifier(**{"n_clauses": 10, "T": 5, "epochs": 3} | settings)


def same(one, other):
    return first_difference(one._machine, other._machine) is None


def rare_class(count, seed):
    """One row in 25 is of class 1, and the classes overlap so much that it pays to ignore it."""
    rng = np.random.RandomState(seed)
    y = (rng.random_sample(count) < 0.04).astype(int)
    return rng.normal(size=(count, 2)) + y[:, None], y


@given(st.lists(st.floats(1e-3, 1e3), min_size=1, max_size=40), seeds)
def test_rows_share_an_epoch_in_proportion_to_their_weights(weights, seed):
    weights = np.array(weights)
    order = epoch_order(len(weights), weights, np.random.RandomState(seed))
    due = weights / weights.sum() * len(weights)
    assert len(order) == len(weights) and (abs(np.bincount(order, minlength=len(weights)) - due) < 1 + 1e-9).all()


def test_equal_weights_change_nothing():
    assert same(small().fit(X, Y), small(class_weight={0: 3, 1: 3}).fit(X, Y, sample_weight=np.full(200, 0.1)))


def test_a_row_of_weight_zero_does_not_even_move_a_threshold():
    values, labels = iris()
    kept = np.arange(150) % 3 > 0
    weighted, plain = small().fit(values, labels, sample_weight=kept), small().fit(values[kept], labels[kept])
    assert same(weighted, plain) and (weighted.class_sums(values) == plain.class_sums(values)).all()


def test_a_class_weight_is_a_sample_weight_for_each_of_its_rows():
    by_class = small(class_weight={1: 4}).fit(X, Y)
    assert same(by_class, small().fit(X, Y, sample_weight=1 + 3 * Y)) and not same(by_class, small().fit(X, Y))


def test_partial_fit_shows_a_row_as_many_times_as_its_weight():
    counts = np.arange(200) % 4
    weighted = small().partial_fit(X, Y, [0, 1], sample_weight=counts)
    assert same(weighted, small().partial_fit(X.repeat(counts, 0), Y.repeat(counts), [0, 1]))


def test_balanced_weights_find_a_rare_class():
    train, (values, labels) = rare_class(3000, 0), rare_class(3000, 1)
    plain, balanced = (TsetlinClassifier(epochs=5, class_weight=w).fit(*train) for w in (None, "balanced"))
    assert balanced_accuracy_score(labels, plain.predict(values)) < 0.6
    assert balanced_accuracy_score(labels, balanced.predict(values)) > 0.7


def test_validation_counts_rows_by_their_weight():
    values, labels = rare_class(500, 1)
    model = small(class_weight="balanced").fit(*rare_class(500, 0), validation=(values, labels))
    assert model.validation_scores_[-1] == pytest.approx(balanced_accuracy_score(labels, model.predict(values)))


@pytest.mark.parametrize("weights", ["balanced", {0: 1, 1: 2.5}, {np.int64(1): np.float32(2)}])
def test_class_weights_are_saved(weights, tmp_path):
    small(class_weight=weights).fit(X, Y).save(tmp_path / "m.npz")
    assert tmhw.load(tmp_path / "m.npz").class_weight == weights


@pytest.mark.parametrize(
    ("class_weight", "sample_weight", "words"),
    [
        ("even", None, "must be"),
        ({2: 1}, None, "not among the classes"),
        ({0: -1}, None, r"class_weight\[0\]"),
        (None, np.full(200, 1e308), "from 0 to"),
        (None, [1, 2], "each of the 200 rows"),
        (None, np.full(200, np.nan), "finite"),
        (None, np.zeros(200), "weight of zero"),
    ],
)
def test_bad_weights_are_refused(class_weight, sample_weight, words):
    with pytest.raises(InputError, match=words):
        small(class_weight=class_weight).fit(X, Y, sample_weight=sample_weight)


def test_partial_fit_refuses_what_it_cannot_do():
    with pytest.raises(InputError, match="needs all the rows"):
        small(class_weight="balanced").partial_fit(X, Y, [0, 1])
    with pytest.raises(InputError, match="limit is 1,000"):
        small().partial_fit(X, Y, [0, 1], sample_weight=np.full(200, 1e9))


@pytest.mark.parametrize("patience", [None, 3])
def test_early_stopping_keeps_the_machine_of_the_best_epoch(patience):
    validation = noisy_xor(300, 0.1, 1)
    model = small(epochs=40, clause_drop=0.1, early_stopping=True, n_iter_no_change=patience).fit(X, Y, validation)
    scores = model.validation_scores_
    assert len(scores) == (np.argmax(scores) + 1 + patience if patience else 40) and model.best_epoch_ < len(scores)
    assert model.score(*validation) == max(scores)
    plain = small(epochs=model.best_epoch_, clause_drop=0.1).fit(X, Y)
    assert same(model, plain) and same(model.partial_fit(X, Y), plain.partial_fit(X, Y))


def test_early_stopping_does_not_train_on_the_rows_that_it_holds_out():
    rows, labels = np.eye(100, dtype=np.uint8), np.arange(100) % 2  # nothing can be known of a row that was not seen
    settings = {"n_clauses": 200, "T": 30, "s": 100, "epochs": 30, "n_iter_no_change": None}
    assert small(**settings).fit(rows, labels).score(rows, labels) > 0.8
    model = small(**settings, early_stopping=True, validation_fraction=0.5).fit(rows, labels)
    assert len(model.validation_scores_) == 30 and max(model.validation_scores_) < 0.7
