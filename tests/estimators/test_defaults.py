"""With no parameter given, the model is right."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from support import iris, mixed_table

import tmhw
from tmhw import Booleanizer, InputError, TsetlinClassifier, TsetlinClassifierCV, TsetlinRegressor
from tmhw.data.read.dataset import IRIS

X = np.random.RandomState(0).randn(9000, 4)
LUCK = np.random.RandomState(1).rand(9000)


@pytest.mark.parametrize("y", [X[:, 0] > 2.33, (X[:, 1] > 0.3) & (X[:, 1] < 0.34)], ids=["tail", "narrow band"])
def test_thresholds_heed_the_labels(y):
    assert f1_score(y[4000:], TsetlinClassifier().fit(X[:4000], y[:4000]).predict(X[4000:])) > 0.8


@pytest.mark.parametrize(
    "settings", [{}, {"weighted": False}, {"tolerance": 3}, {"coalesced": True}, {"weight_bits": 1}]
)
def test_T_follows_the_clauses(settings):
    assert cross_val_score(TsetlinClassifier(n_clauses=10, **settings), *iris(), cv=3).mean() > 0.85


@pytest.mark.parametrize("settings", [{}, {"n_clauses": 100, "T": 15}])
@pytest.mark.parametrize("chance", [expit(1.5 * X[:, 0] - 4.9), np.full(9000, 0.02)], ids=["logistic", "noise"])
def test_the_mean_probability_of_a_rare_class_is_its_rate(settings, chance):
    y = LUCK < chance
    model = TsetlinClassifier(**settings).fit(X[:5000], y[:5000])
    chances = model.predict_proba(X[5000:])
    assert chances[:, 1].mean() == pytest.approx(y[:5000].mean(), rel=0.2)
    assert (chances.argmax(axis=1) == model.predict(X[5000:])).all()


@pytest.mark.parametrize("rows", [[0, 60], range(0, 150, 20), range(50)], ids=["two", "eight", "one class"])
def test_a_first_batch_that_cannot_set_the_thresholds_is_refused(rows):
    with pytest.raises(InputError, match=r"Booleanizer\(\).fit"):
        TsetlinClassifier().partial_fit(iris()[0][rows], iris()[1][rows], classes=iris()[1])


@pytest.mark.filterwarnings("ignore:.*unseen in training")
@pytest.mark.parametrize("booleanizer", [Booleanizer(8), Booleanizer(strategy="distinct")])
def test_a_rare_category_spoils_no_fold(booleanizer):
    table, y = mixed_table()
    table.loc[[0, 119], "colour"] = ["pink", "teal"]
    grid = GridSearchCV(TsetlinClassifier(40, booleanizer=booleanizer), {"booleanizer__n_bits": [4, 8]}, cv=3)
    assert (grid.fit(table, y).cv_results_["mean_test_score"] > 0.8).all()


@pytest.mark.parametrize("y", [(LUCK < 0.1 + 0.1 * (X[:, 0] > 0)) * np.exp(X[::-1, 1] / 2), np.floor(LUCK**9 * 6)])
def test_targets_that_are_mostly_zero_are_predicted_right_on_average(y):
    assert TsetlinRegressor().fit(X[:4000], y[:4000]).predict(X[4000:]).mean() == pytest.approx(y.mean(), rel=0.2)


@pytest.mark.parametrize("outliers", [[9999], [-999, -999, 1e6]])
def test_an_outlier_among_the_targets_does_no_harm(outliers):
    y = 140 + 10 * X[:3000, 0]

    def error(targets):
        return np.median(np.abs(TsetlinRegressor().fit(X[:2000], targets).predict(X[2000:3000]) - y[2000:]))

    with pytest.warns(UserWarning, match="far outside the others"):
        assert error(np.append(outliers, y[len(outliers) : 2000])) < 1.5 * error(y[:2000])


@pytest.mark.parametrize("classes", [["yes", "no"], [7, 3]])
@pytest.mark.parametrize("weights", [[[1, -1]], [[-1, 1], [1, -1]]], ids=["one bank", "two"])
def test_classes_in_any_order_are_scored_rightly(classes, weights):
    model, bits = tmhw.from_arrays(np.eye(2), weights, classes=classes), np.array([[0], [1]])
    assert model.predict(bits).tolist() == classes
    assert (
        roc_auc_score(classes, model.predict_proba(bits)[:, 1])
        == roc_auc_score(classes, model.decision_function(bits))
        == 1
    )


def test_importances_find_the_columns_that_matter():
    table = pd.DataFrame(X[:1500]).rename(columns=str).assign(kind=np.where(LUCK[:1500] < 0.5, "a", "b"))
    classifier = TsetlinClassifier().fit(table, (X[:1500, 2] > 0) ^ (table.kind == "a"))
    regressor = TsetlinRegressor().fit(table, X[:1500, 1] + X[:1500, 3])
    assert [set(np.argsort(model.feature_importances_)[-2:]) for model in (classifier, regressor)] == [{2, 4}, {1, 3}]
    assert classifier.feature_importances_.sum() == pytest.approx(1)


def test_the_search_takes_a_scoring_and_folds(short_search):
    scored, groups = [], np.arange(150) % 5

    def scoring(model, rows, y):
        scored.append(len(y))
        return -abs(model.weights_).max()

    assert TsetlinClassifierCV(scoring=scoring, cv=GroupKFold(5)).fit(*iris(), groups=groups).best_score_ == -1
    assert set(scored) == {30}
    assert TsetlinClassifierCV(scoring="roc_auc_ovr", cv=3).fit(*iris()).best_score_ > 0.98


@pytest.mark.parametrize("form", [np.array, list])
def test_weights_may_come_third(form):
    weights = np.arange(150) % 3
    given, named = (
        TsetlinClassifier(10).fit(*iris(), form(weights)),
        TsetlinClassifier(10).fit(*iris(), sample_weight=weights),
    )
    assert (given.states_ == named.states_).all()


@pytest.mark.tool
def test_with_no_flags_iris_gets_a_good_model_and_a_small_core(cli):
    report = cli.json("train", IRIS, "--holdout", 0.2, "-o", "m.npz")
    assert report["held_out_accuracy"] >= 0.9 and report["chosen"]
    assert cli.json("verilog", "m.npz", "-o", "b")["brams"] <= 12
