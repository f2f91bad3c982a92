import os
import pickle
import signal
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator
from support import WEIGHT_CHECKS, iris, mixed_table, noisy_xor, run

import tmhw
from tmhw import Booleanizer, InputError, TsetlinClassifier
from tmhw.engine import native, spec
from tmhw.model.machine import Machine, first_difference

X, Y = noisy_xor(200, 0.1, 0)


def small(**settings):
    return TsetlinClassifier(**{"n_clauses": 10, "T": 5, "epochs": 3} | settings)


def assert_same(one, other):
    assert first_difference(one._machine, other._machine) is None


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("estimator", [TsetlinClassifier(), Booleanizer()])
def test_scikit_learn_conventions(estimator):
    assert len(check_estimator(estimator, on_skip=None, expected_failed_checks=WEIGHT_CHECKS)) > 40


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("estimator", [small(), Booleanizer()])
def test_feature_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_pipelines_and_grid_search():
    pipeline = make_pipeline(Booleanizer(), TsetlinClassifier(epochs=10))
    assert cross_val_score(pipeline, *iris()).mean() > 0.93
    search = GridSearchCV(small(epochs=20, booleanizer=Booleanizer()), {"booleanizer__n_bits": [1, 8]}).fit(*iris())
    assert search.best_params_ == {"booleanizer__n_bits": 8}


def test_it_learns_xor_through_noise_and_finds_the_rule():
    model = TsetlinClassifier(10, 15, 3.9, boost_true_positive=False, bank_per_class=True, epochs=200)
    model.fit(*noisy_xor(5000, 0.4, 0))
    assert model.score(*noisy_xor(2000, 0, 1)) >= 0.99
    assert {"x0 and not x1", "not x0 and x1"} <= {str(rule).partition(" if ")[2] for rule in tmhw.extract_rules(model)}


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "form",
    [
        lambda a: a.astype(bool), lambda a: a.astype(np.int64), lambda a: a.astype(np.float32), np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=1)[:, ::2], pd.DataFrame, read_only, np.ndarray.tolist,
    ],
)  # fmt: skip
def test_the_same_bits_in_any_form_give_the_same_model(form):
    expected, model = small().fit(X, Y), small().fit(form(X), Y)
    assert_same(expected, model)
    for rows in (X, X[:1]):
        assert (model.predict(form(rows)) == expected.predict(X)[: len(rows)]).all()


@pytest.mark.parametrize("rows", [1, 200])
@pytest.mark.parametrize(("value", "dtype"), [(2, np.uint8), (0.5, float), (np.nan, float), (-1, int), (256, int)])
def test_a_value_that_is_no_bit_is_refused_by_column(rows, value, dtype):
    model, bad = small().fit(X, Y), X[:rows].astype(dtype)
    bad[-1, 7] = value
    for call in (model.predict, lambda bad: model.partial_fit(bad, Y[:rows])):
        with pytest.raises(InputError, match="column 'x7'"):
            call(bad)
    assert_same(model, small().fit(X, Y))


@pytest.mark.parametrize("rows", [1, 200])
@pytest.mark.parametrize("width", [11, 13])
def test_a_column_more_or_fewer_names_both_counts(rows, width):
    with pytest.raises(InputError, match=f"{width} features.* 12 features"):
        small().fit(X, Y).predict(np.zeros((rows, width), np.uint8))


@pytest.mark.parametrize("labels", [[3, 7], [-5, -1], ["no", "yes"], [False, True]])
def test_labels_come_back_as_given(labels, tmp_path):
    small().fit(X, np.array(labels)[Y]).save(tmp_path / "m.npz")
    model = tmhw.load(tmp_path / "m.npz")
    assert model.classes_.tolist() == labels
    assert model.predict(X).tolist() == [labels[i] for i in small().fit(X, Y).predict(X)]


def test_a_class_may_be_missing_from_a_batch_but_not_be_new():
    model = small().partial_fit(X, ["a"] * 200, classes=["c", "a", "b"])
    assert model.class_sums(X).shape == (200, 3) and set(model.predict(X)) == {"a"}
    with pytest.raises(InputError, match="'d'"):
        model.partial_fit(X[:1], ["d"])


def test_row_by_row_equals_one_ordered_pass_and_the_specification():
    y = Y + X[:, 5]
    whole, rows = small().partial_fit(X, y, classes=[0, 1, 2]), small()
    expected = Machine(whole._machine.config, 0)
    for i in range(200):
        rows.partial_fit(X[i : i + 1], y[i : i + 1], classes=[0, 1, 2])
        spec.train_step(expected, X[i], y[i])
    assert_same(whole, rows)
    assert first_difference(expected, whole._machine) is None


def test_one_row_at_a_time_predicts_as_a_batch_does():
    for y in (Y, Y + X[:, 5]):
        model = small().fit(X, y)
        assert [model.predict(X[i : i + 1])[0] for i in range(200)] == model.predict(X).tolist()


def test_save_load_in_a_new_process_and_train_on_equals_the_uninterrupted_run(tmp_path):
    model = small(weighted=True, clause_drop=0.2).fit(X, Y)
    model.save(tmp_path / "m.npz")
    np.savez(tmp_path / "data.npz", X=X, y=Y)
    script = (
        "import tmhw, numpy; d = numpy.load('data.npz'); tmhw.load('m.npz').partial_fit(d['X'], d['y']).save('m.npz')"
    )
    run(sys.executable, "-c", script, cwd=tmp_path)
    model.predict(X)
    pickled = pickle.loads(pickle.dumps(model))
    assert_same(model.partial_fit(X, Y), tmhw.load(tmp_path / "m.npz"))
    assert_same(model, pickled.partial_fit(X, Y))
    assert pickled.predict(X[:1]) == model.predict(X)[0]


@pytest.mark.parametrize("method", ["predict", "class_sums", "predict_proba", "save"])
def test_before_fit(method):
    with pytest.raises(NotFittedError):
        getattr(small(), method)(X)


@pytest.mark.parametrize(
    ("setting", "words"),
    [({"n_clauses": 7}, "even"), ({"n_clauses": 10**12}, "n_clauses"), ({"s": 0.5}, "s must"), ({"T": 1.5}, "T must"),
     ({"state_bits": 17}, "state_bits"), ({"n_jobs": 0}, "n_jobs"), ({"clause_drop": 1}, "clause_drop")],
)  # fmt: skip
def test_bad_parameters_are_named(setting, words):
    with pytest.raises(ValueError, match=words):
        small(**setting).fit(X, Y)


def test_dropped_clauses_sit_out_a_pass_and_the_mask_then_changes():
    model = small(n_clauses=40, clause_drop=0.5).fit(X, Y)
    mask, before = model.clause_mask(), model.states_
    changed = (model.partial_fit(X, Y).states_ != before).any(axis=2)
    assert (changed == mask).all() and 10 < mask.sum() < 30 and (model.clause_mask() != mask).any()


def test_validation_scores_are_those_of_each_epoch():
    frame, y = mixed_table()
    model = small(epochs=4).fit(frame, y, validation=(frame, y))
    assert model.validation_scores_ == [
        clone(model).set_params(epochs=n).fit(frame, y).score(frame, y) for n in (1, 2, 3, 4)
    ]


def test_scores_and_probabilities_agree_with_predictions_on_ties():
    for model in (small(epochs=1).fit(X, Y), small(epochs=1, bank_per_class=True).fit(X, Y)):
        assert (model.predict_proba(X).argmax(axis=1) == model.predict(X)).all()
        assert ((model.decision_function(X) > 0) == model.predict(X)).all()


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_leaves_every_bank_at_the_same_step(threads, monkeypatch):
    """The signal comes during the third native call of a fit that would otherwise never end."""
    monkeypatch.setattr(native, "_WORK_PER_CALL", 50 * (2 * 10 + 64))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts by ignoring it
    real, calls = native.Trainer._run, []

    def counted(self, *arguments):
        calls.append(len(arguments[1]))
        real(self, *arguments)
        if len(calls) == 3:
            os.kill(os.getpid(), signal.SIGINT)
            threading.Event().wait(5)

    monkeypatch.setattr(native.Trainer, "_run", counted)
    y, model = Y + X[:, 5], small(epochs=10**9, n_jobs=threads)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    rows = np.random.RandomState(0).permutation(200)[:150]
    assert calls == [50] * 3
    monkeypatch.undo()
    assert_same(model, small().partial_fit(X[rows], y[rows], classes=[0, 1, 2]))
    assert len(model.predict(X)) == 200


def test_a_refused_fit_keeps_the_trained_model():
    model = small().fit(X, Y)
    for y, validation in [(Y[:-1], None), (Y, (X, Y.astype(str)))]:
        with pytest.raises(InputError):
            model.fit(X, y, validation)
        assert_same(model, small().fit(X, Y))


def test_a_first_batch_needs_ten_rows():
    raw, y = (values[::15] for values in iris())
    with pytest.raises(InputError, match="needs 10 rows"):
        small().partial_fit(raw[:9], y[:9], classes=y)
    assert small().partial_fit(raw, y, classes=y).n_features_in_ == 4


def test_raw_rows_one_at_a_time_need_a_fitted_booleanizer():
    raw, y = iris()
    with pytest.raises(InputError, match="sets the thresholds for good"):
        small().partial_fit(raw[:1], y[:1], classes=y)
    rows = small(booleanizer=Booleanizer().fit(raw, y))
    for i in range(150):
        rows.partial_fit(raw[i : i + 1], y[i : i + 1], classes=y)
    assert_same(rows, small().partial_fit(raw, y, classes=y))


def test_parameters_set_between_passes_hold_or_are_refused_after_a_save_too(tmp_path):
    small().fit(X, Y).set_params(T=9).save(tmp_path / "m.npz")
    assert tmhw.load(tmp_path / "m.npz").partial_fit(X, Y)._machine.config.T == 9
    for change, words in [({"n_clauses": 4}, "cannot change"), ({"s": 170}, "within 1%")]:
        small().fit(X, Y).set_params(**change).save(tmp_path / "m.npz")
        with pytest.raises(InputError, match=words):
            tmhw.load(tmp_path / "m.npz").partial_fit(X, Y)


def test_single_predictions_follow_further_training():
    X = np.random.RandomState(0).randint(2, size=(300, 8)).astype(np.uint8)
    model = TsetlinClassifier(1200, 50, 3.0, epochs=2).fit(X, X[:, 0])
    for y in (X[:, 0], 1 - X[:, 0]):
        for _ in range(5):
            model.partial_fit(X, y)
        assert [model.predict(x[None])[0] for x in X] == y.tolist()  # enough calls to index the clauses
