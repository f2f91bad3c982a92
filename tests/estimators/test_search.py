"""The classifier that chooses its own settings."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import check_estimator
from support import WEIGHT_CHECKS, iris, mixed_table, noisy_xor

import tmhw
from tmhw import Booleanizer, InputError, TsetlinClassifier, TsetlinClassifierCV
from tmhw.answers.classes import Classes
from tmhw.estimators import search, search_space
from tmhw.estimators.search_space import memory_bits
from tmhw.model.machine import first_difference

pytestmark = pytest.mark.usefixtures("short_search")


def same(one, other):
    return first_difference(one._machine, other._machine) is None


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_the_chosen_settings_train_the_same_model(class_weight, tmp_path):
    X, y = mixed_table()
    weights = np.arange(len(y)) % 5
    found = TsetlinClassifierCV(random_state=3, class_weight=class_weight).fit(X, y, weights)
    again = TsetlinClassifier(booleanizer=Booleanizer(), random_state=3, class_weight=class_weight)
    assert same(found.best_estimator_, again.set_params(**found.best_params_).fit(X, y, sample_weight=weights))
    assert found.best_score_ > 0.9 and list(found.feature_names_in_) == list(X)
    found.save(tmp_path / "m.npz")
    assert (tmhw.load(tmp_path / "m.npz").predict_proba(X) == found.predict_proba(X)).all()
    with pytest.raises(InputError, match="best_estimator_"):
        tmhw.extract_rules(found)


def test_neither_threads_nor_sparse_input_change_the_choice():
    X, y = noisy_xor(150, 0.1, 0)
    one, other = TsetlinClassifierCV().fit(X, y), TsetlinClassifierCV(n_jobs=2).fit(sparse.csr_array(X), y)
    assert one.best_params_ == other.best_params_ and same(one.best_estimator_, other.best_estimator_)


@pytest.mark.parametrize("limit", [200, 20_000])
def test_the_model_is_within_the_memory_and_uses_most_of_it(limit):
    model = TsetlinClassifierCV(max_memory_bits=limit).fit(*iris()).best_estimator_
    used = model.states_.size * (model.state_bits + 1) + model.weights_.size * model.weight_bits * model.weighted
    assert limit / 2 < used == memory_bits(model._machine.config) <= limit


@pytest.mark.long
def test_coalesced_candidates_join_the_others_only_in_short_memory_and_displace_none(monkeypatch):
    """In 20,000 bits, ten pools fit only in the barest shapes, while a single pool also fits in richer ones."""

    def candidates(limit):
        def capture(trials, space, *_):
            raise StopIteration(list(space.candidates(trials.seed)))

        monkeypatch.setattr(search, "_halve", capture)
        with pytest.raises(StopIteration) as stopped:
            search.search(TsetlinClassifier(random_state=0), X[:200], y[:200], max_memory_bits=limit)
        return stopped.value.value

    X, y = load_digits(return_X_y=True)
    assert not any(candidate.config.coalesced for candidate in candidates(None))
    mixed = candidates(20_000)
    assert [candidate.config.coalesced for candidate in mixed[:10]] == 2 * [False, False, False, False, True]
    assert mixed[4].n_clauses >= 30
    monkeypatch.setattr(
        search, "KINDS", {Classes: [kind for kind in search_space.KINDS[Classes] if not kind.is_coalesced]}
    )
    assert [each.key for each in mixed if not each.config.coalesced] == [each.key for each in candidates(20_000)]


def test_too_little_memory_is_refused_with_the_least_that_would_do():
    with pytest.raises(InputError, match="the smallest has 44 bits"):
        TsetlinClassifierCV(max_memory_bits=43).fit(*iris())
    assert TsetlinClassifierCV(max_memory_bits=44).fit(*iris()).best_params_["n_clauses"] == 2


def test_the_search_beats_a_setting_that_cannot_learn(monkeypatch):
    """With an s of 1 a strict clause forgets all that it learns, so it must lose wherever it stands in the list."""
    for values in [(1, 4), (4, 1)]:
        kind = search_space.Kind({"weighted": False}, {"s": values, "margin": (1,)}, lambda clauses, _: clauses**0.5)
        monkeypatch.setattr(search, "KINDS", {Classes: (kind,)})
        model = TsetlinClassifier(20, boost_true_positive=False)
        found = search.search(model, *noisy_xor(300, 0, 0), fixed=["n_clauses", "boost_true_positive"])
        assert found.settings["s"] == 4 and "n_clauses" not in found.settings and found.model.n_clauses == 20


@pytest.mark.parametrize("labels", [[0, 1], [0, 0, 0, 0, 0, 1], [0, 0, 1, 1, 2]])
def test_tiny_tables_and_classes_of_one_row(labels):
    X = np.array(labels)[:, None] * 2.5
    assert TsetlinClassifierCV().fit(X, labels).classes_.tolist() == sorted(set(labels))


@pytest.mark.long
@pytest.mark.filterwarnings("default")
def test_scikit_learn_conventions():
    assert len(check_estimator(TsetlinClassifierCV(), on_skip=None, expected_failed_checks=WEIGHT_CHECKS)) > 40


@pytest.mark.long
def test_a_full_search_is_level_with_the_defaults_where_those_are_good(monkeypatch):
    monkeypatch.undo()
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    searched, plain = (kind().fit(X, y).score(X_test, y_test) for kind in (TsetlinClassifierCV, TsetlinClassifier))
    assert searched > 0.97 and searched > plain - 0.01
