import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.metrics import log_loss
from support import iris, small_iris

import tmhw


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    model = tmhw.TsetlinClassifier(60, 100, 5.0, weighted=True, epochs=15, booleanizer=tmhw.Booleanizer(thresholds=7))
    return model.fit(X[::2], y[::2]), (X[::2], y[::2]), (X[1::2], y[1::2])


def test_every_budget_is_kept_and_the_cost_is_reported_truly(digits):
    model, train, test = digits
    before = model.class_sums(test[0])
    result = tmhw.shrink(model, *train, max_literals=4, keep=150, weight_bits=3, powers_of_two=True, validation=test)
    small = result.model
    assert small.include_.sum(axis=2).max() <= 4 and set(np.abs(small.weights_).ravel()) <= {0, 1, 2, 4}
    assert result.after.clauses == np.count_nonzero(small.weights_) <= 150 < result.before.clauses
    assert (result.before.accuracy, result.after.accuracy) == (model.score(*test), small.score(*test))
    assert result.after.accuracy > result.before.accuracy - 0.04
    assert (model.class_sums(test[0]) == before).all()


def test_fine_tuning_earns_its_keep(digits):
    model, train, test = digits
    tuned, plain = (tmhw.shrink(model, *train, keep=80, fine_tune=tune, validation=test) for tune in (True, False))
    assert tuned.after.accuracy > plain.after.accuracy + 0.02


def test_with_nothing_asked_no_sum_changes():
    X, y = iris()
    for labels in (y, y == "virginica"):
        model = small_iris().fit(X, labels)
        assert (tmhw.shrink(model, X, labels, fine_tune=False).model.class_sums(X) == model.class_sums(X)).all()
        assert tmhw.shrink(model, X, labels, keep=8).after.accuracy > 0.88


@pytest.mark.tool
def test_the_result_is_an_ordinary_model_that_cannot_train(cli):
    small_iris().save("big.npz")
    np.savetxt("iris.csv", np.column_stack(iris()), "%s", ",")
    assert (
        cli.json("shrink", "big.npz", "iris.csv", "--keep", 9, "--weight-bits", 2, "-o", "m.npz")["after"]["clauses"]
        <= 9
    )
    assert cli.json("verilog", "m.npz", "-o", "core")["core"] == "frozen"
    assert cli.json("verify", "core", "--data", "iris.csv")["mismatches"] == 0
    assert "cannot be trained on" in cli("verilog", "m.npz", "-o", "core", "--core", "learner", status=2)


@pytest.mark.parametrize(
    "settings", [{"keep": 10}, {"keep": 10, "weight_bits": 1}, {"weight_bits": 12, "fine_tune": False}]
)
@pytest.mark.parametrize("classes", [2, 3])
def test_a_shrunk_models_probabilities_are_on_the_fitted_scale(settings, classes, tmp_path):
    X, y = load_iris(return_X_y=True)
    X, y = (X[:, :2], y) if classes == 3 else (X[:, :2], y == 1)  # these two columns leave some rows in doubt
    model = tmhw.TsetlinClassifier().fit(X[::2], y[::2])
    tmhw.shrink(model, X[::2], y[::2], **settings).model.save(tmp_path / "small.npz")
    before, after = (log_loss(y[1::2], m.predict_proba(X[1::2])) for m in (model, tmhw.load(tmp_path / "small.npz")))
    assert after < 1.5 * before
