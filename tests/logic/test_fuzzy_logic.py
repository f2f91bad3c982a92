"""Rules and shrinking for fuzzy models, and the importance of rules."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from support import iris, small_iris

import tmhw
from tmhw.bandit import TsetlinBandit


def test_a_fuzzy_rule_says_what_it_adds_and_what_failed():
    include = [[[1, 1, 0, 0, 0, 1], [0, 0, 0, 0, 0, 0], [1, 0, 0, 1, 0, 0]]]
    model = tmhw.from_arrays(include, [[3, 2, -1]], tolerance=2)
    rules = tmhw.extract_rules(model, [[1, 1, 0], [1, 0, 0], [0, 0, 1], [0, 0, 0]], [1, 0, 0, 0])
    assert list(map(str, rules)) == [
        "+6, less 3 for each of these that fails: x0, x1, not x2",
        "+4 always",
        "-2, plus 1 for each of these that fails: x0, not x0",
    ]
    assert (rules[0].support, rules[0].precision) == (0.5, 0.5)
    why = tmhw.explain(model, [[1, 0, 0]])
    assert str(why.rules[0]) == "+3 from +6, less 3 for each of these that fails: x0, x1 [fails], not x2"
    with pytest.raises(ValueError, match="tolerance"):
        tmhw.simplified_dnf(model)


def test_the_votes_of_an_explanation_add_up_to_the_sums():
    model = small_iris(tolerance=4)
    for row in iris()[0][::15]:
        why = tmhw.explain(model, [row])
        assert {label: sum(r.vote for r in why.rules if r.label == label) for label in why.sums} == why.sums


@pytest.mark.parametrize("tolerance", [None, 3])
@pytest.mark.parametrize(("banks", "clamp"), [(1, None), (3, None), (3, 2)])
def test_importance_is_what_leaving_the_rule_out_costs(tolerance, banks, clamp):
    rng = np.random.RandomState(banks)
    X, y = rng.randint(2, size=(200, 12)), rng.randint(max(2, banks), size=200)
    include = np.zeros((banks, 4, 24), bool)
    for clause in include.reshape(-1, 24):
        clause[rng.choice(12, 1 + (tolerance or 1), replace=False)] = True
    weights = np.tile([4, -3, 2, -1], (banks, 1))

    def model_with(weights):
        return tmhw.from_arrays(include, weights, tolerance=tolerance, sum_clamp=clamp)

    model = model_with(weights)
    for labels, truth in ((y, y), (None, model.predict(X))):
        rules = tmhw.extract_rules(model, X, labels, order="importance")
        assert rules == sorted(rules, key=lambda rule: (rule.label, -rule.importance))
        for rule in rules:
            fewer, bank = weights.copy(), rule.label if banks > 1 else 0
            fewer[bank, weights[bank] == rule.weight] = 0
            assert rule.importance == pytest.approx(model.score(X, truth) - model_with(fewer).score(X, truth))


def test_the_command_orders_by_importance(cli):
    model = small_iris(tolerance=4)
    model.save("m.npz")
    np.savetxt("iris.csv", np.column_stack(iris()), "%s", ",")
    rules = tmhw.extract_rules(model, *iris(), order="importance")
    shown = cli.json("rules", "m.npz", "--data", "iris.csv", "--order", "importance", "--top", 1)["rules"]
    assert [r["importance"] for r in shown] == [
        max(r.importance for r in rules if r.label == c) for c in model.classes_
    ]
    assert "needs data" in cli("rules", "m.npz", "--order", "importance", status=2)
    assert any(rule["failed"] for rule in cli.json("rules", "m.npz", "--data", "iris.csv", "--explain", 70)["rules"])


def test_the_commands_say_that_a_model_is_fuzzy(cli):
    small_iris(tolerance=4).save("m.npz")
    assert "stops at 0" in cli("rules", "m.npz")
    assert "tolerance" in cli("rules", "m.npz", "--dnf", status=2)
    assert "--dnf" in cli("rules", "m.npz", "--dnf", "--order", "importance", status=2)


def test_the_rules_of_a_bandit_can_be_ordered_too():
    bandit, X = TsetlinBandit(2, n_clauses=10, T=5, n_features=4), np.random.RandomState(0).randint(2, size=(60, 4))
    for row in X:
        arm = bandit.choose(row)
        bandit.update(row, arm, float(arm == row[0]))
    rules = tmhw.extract_rules(bandit, X, order="importance")
    assert rules == sorted(rules, key=lambda rule: (rule.label, -rule.importance)) and rules[0].importance >= 0
    assert sorted(map(str, rules)) == sorted(map(str, tmhw.extract_rules(bandit)))


@pytest.mark.parametrize("options", [{"keep": 1}, {"max_literals": 1}, {"max_literals": 2, "powers_of_two": True}])
def test_a_model_that_is_shrunk_hard_stays_fuzzy_in_its_file(options, tmp_path):
    small = tmhw.shrink(small_iris(tolerance=4), *iris(), **options).model
    small.save(tmp_path / "small.npz")
    loaded, X = tmhw.load(tmp_path / "small.npz"), iris()[0]
    same = tmhw.from_arrays(
        loaded.include_, loaded.weights_, booleanizer=small.booleanizer_, tolerance=loaded.tolerance
    )
    assert loaded.tolerance and (same.class_sums(X) == small.class_sums(X)).all()


def test_shrinking_with_nothing_asked_changes_no_sum():
    model, (X, y) = small_iris(tolerance=4), iris()
    assert (tmhw.shrink(model, X, y, fine_tune=False).model.class_sums(X) == model.class_sums(X)).all()


def test_shrinking_keeps_its_budgets_and_most_of_the_accuracy(tmp_path):
    X, y = load_digits(return_X_y=True)
    train, test = (X[::2], y[::2]), (X[1::2], y[1::2])
    settings = {"tolerance": 20, "max_literals": 50, "epochs": 15, "booleanizer": tmhw.Booleanizer(thresholds=7)}
    model = tmhw.TsetlinClassifier(10, 20, 100.0, **settings).fit(*train)
    for options in ({"fine_tune": False}, {"keep": 60, "weight_bits": 3}):
        result = tmhw.shrink(model, *train, max_literals=16, validation=test, **options)
        assert result.model.include_.sum(axis=2).max() <= 16 and result.model.tolerance < 20
        assert result.after.accuracy > result.before.accuracy - 0.06
    assert result.after.clauses <= 60 and np.abs(result.model.weights_).max() <= 7
    result.model.save(tmp_path / "small.npz")
    assert (tmhw.load(tmp_path / "small.npz").class_sums(X) == result.model.class_sums(X)).all()
