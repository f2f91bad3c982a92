"""Regression in software: the estimator, its rules and its commands."""

import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import check_estimator
from support import assert_trains_like_spec, config_of, priced_table, random_config, seeds

import tmhw
from tmhw import InputError, TsetlinRegressor
from tmhw.answers.head import LevelHead
from tmhw.answers.levels import Levels
from tmhw.engine import spec
from tmhw.model.machine import Machine

X, Y = priced_table()
TABLE = X.assign(price=Y)
QUICK = ("-o", "m.npz", "--regress", "--clauses", 20, "--T", 80, "--epochs", 5)


def small(**settings):
    return TsetlinRegressor(**{"n_clauses": 20, "T": 80, "epochs": 5} | settings)


# The step


@given(seeds, st.sampled_from([None, None, 1, 3]), st.sampled_from([5, 19, 129, 400]), st.booleans())
def test_the_engine_equals_the_specification(seed, tolerance, bits, drops):
    config = random_config(seed, regression=True, tolerance=tolerance, n_features=bits)
    active = np.random.RandomState(seed).rand(1, config.n_clauses) < 0.7 if drops else None
    assert_trains_like_spec(config, seed, steps=14, active=active)


@pytest.mark.parametrize(("level", "states", "weight"), [(9, [2, 1], 5), (4, [2, 1], 4), (0, [2, 2], 3)])
def test_a_low_sum_gets_type_i_and_a_high_one_type_ii(level, states, weight):
    """With T = 1, an error of two levels is enough to choose every clause."""
    machine = Machine(config_of(1, 10, 2, 1, 1000.0, state_bits=2, weighted=True, regression=True))
    machine.set_states(np.array([[[2, 1], [2, 1]]]))
    machine.weights[:] = 4
    spec.train_step(machine, np.array([1]), level, active=np.array([[True, False]]))
    assert machine.states()[0, 0].tolist() == [states[0] + (level == 9), states[1]]
    assert machine.weights.tolist() == [[weight, 4]]


def test_empty_clauses_do_not_hold_up_the_sum_in_training():
    """If they did, a T as low as the clauses would be met by clauses that predict nothing."""
    assert TsetlinRegressor(200, 200, 1.5).fit(X, Y).score(X, Y) > 0.9


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e6), st.integers(1, 32767), st.floats(-0.5, 1.5))
def test_a_target_becomes_its_nearest_level(low, span, steps, share):
    scale, value = Levels(LevelHead(steps + 1), low, low + span), low + share * span
    distances = abs(scale.predict(np.arange(steps + 1)[:, None]) - value)
    assert distances[scale.numbers([value], 1)[0]] <= distances.min() + 1e-9


# The estimator


@pytest.mark.filterwarnings("default")
def test_scikit_learn_conventions():
    assert len(check_estimator(TsetlinRegressor(), on_skip=None)) > 40


def test_it_is_near_a_linear_model_on_a_linear_table_and_beats_it_on_another():
    rows, progression = load_diabetes(return_X_y=True)
    bits = np.random.RandomState(0).randint(2, size=(442, 8))
    for table, y, margin in [(rows, progression, -0.15), (bits, 3.0 * (bits[:, 0] ^ bits[:, 1]) + bits[:, 2], 0.7)]:
        ours, linear = (
            model.fit(table[:330], y[:330]).score(table[330:], y[330:])
            for model in (TsetlinRegressor(), LinearRegression())
        )
        assert ours > linear + margin


def test_the_units_of_the_target_change_nothing_else():
    model, scaled = small().fit(X, Y), small().fit(X, 1024 * Y - 4096)
    np.testing.assert_array_equal(model.states_, scaled.states_)
    np.testing.assert_allclose(1024 * model.predict(X) - 4096, scaled.predict(X))
    assert model.target_range_ == (Y.min(), Y.max())


def test_a_T_that_the_clauses_cannot_reach_is_named():
    with pytest.raises(InputError, match="can never predict the highest"):
        small(weighted=False).fit(X, Y)


def test_targets_beyond_the_range_are_named():
    with pytest.raises(InputError, match="most targets lie outside"):
        small().partial_fit(X, Y).partial_fit(X, Y + 100)


def test_a_constant_target_is_predicted():
    assert set(small().fit(X, np.full(len(X), 2.5)).predict(X)) == {2.5}


def test_row_by_row_and_across_a_file_equals_one_pass(tmp_path):
    settings = {"target_range": (90, 160), "booleanizer": tmhw.Booleanizer(4).fit(X), "clause_drop": 0.0}
    whole, rows = small(**settings).partial_fit(X, Y), small(**settings)
    for i in range(len(X)):
        rows.partial_fit(X[i : i + 1], Y[i : i + 1])
        if i == 50:
            rows.save(tmp_path / "m.npz")
            rows = tmhw.load(tmp_path / "m.npz")
    np.testing.assert_array_equal(whole.states_, rows.states_)
    np.testing.assert_array_equal(whole.predict(X), rows.predict(X))
    assert rows.target_range == (90, 160)


def test_a_later_T_changes_the_pace_but_not_the_levels():
    model = small().fit(X, Y)
    before = model.predict(X)
    assert abs(model.set_params(T=30_000).partial_fit(X[:5], Y[:5]).predict(X) - before).mean() < 0.5


def test_early_stopping_keeps_the_epoch_with_the_best_r2():
    model = small(early_stopping=True, epochs=12).fit(X[:90], Y[:90], validation=(X[90:], Y[90:]))
    assert model.score(X[90:], Y[90:]) == pytest.approx(max(model.validation_scores_))
    assert small(early_stopping=True).fit(X, Y).best_epoch_


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: small().fit(X, np.where(Y > 130, np.nan, Y)), "missing"),
        (lambda: small().fit(X, np.ma.masked_greater(Y, 130)), "missing"),
        (lambda: small().fit(X, pd.Series(Y, dtype="Float64").where(Y < 130)), "missing"),
        (lambda: small().fit(X, ["high"] * len(X)), "must hold numbers"),
        (lambda: small(target_range=(3, 1)).fit(X, Y), "high end of target_range"),
        (lambda: small(target_range=3).fit(X, Y), "must be a pair"),
        (lambda: small().fit(X, Y).set_params(target_range=(0, 9)).partial_fit(X, Y), "cannot change between"),
        (lambda: small(T=40_000).fit(X, Y), "T must be"),
        (lambda: small().partial_fit([[0, 1]], [3.0]), "give target_range"),
        (lambda: tmhw.simplified_dnf(small().fit(X, Y)), "needs a classifier"),
    ],
)
def test_what_cannot_work_is_refused(call, words):
    with pytest.raises(InputError, match=words):
        call()


# Rules


@pytest.mark.parametrize("tolerance", [None, 2])
def test_the_rules_that_hold_add_up_to_the_prediction(tolerance):
    model = small(tolerance=tolerance).fit(X, Y)
    for i in range(10):
        why = tmhw.explain(model, X[i : i + 1])
        total = Y.min() + sum(rule.vote * rule.unit for rule in why.rules)
        assert why.prediction == model.predict(X[i : i + 1])[0] == pytest.approx(min(total, Y.max()))
        for rule in why.rules:
            assert float(str(rule).split()[0].rstrip(",")) == pytest.approx(rule.vote * rule.unit, rel=1e-3)


def test_importance_is_the_growth_of_the_rmse():
    model = small().fit(X, Y)
    rule = tmhw.extract_rules(model, X, Y, order="importance")[0]
    holds = [rule.conditions in [r.conditions for r in tmhw.explain(model, X[i : i + 1]).rules] for i in range(len(X))]
    without = Y.min() + rule.unit * np.minimum(80, model.class_sums(X)[:, 0] - rule.weight * np.array(holds))
    errors = [np.sqrt(np.mean((values - Y) ** 2)) for values in (without, model.predict(X))]
    assert rule.importance == pytest.approx(errors[0] - errors[1]) and rule.support == np.mean(holds)


# Commands


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}, {"header": False}])
def test_the_commands_give_what_python_gives(cli, form):
    TABLE.to_csv("t.csv", index=False, **form)
    report, expected = cli.json("train", "t.csv", *QUICK, "--test", "t.csv"), small(calibrate=True).fit(X, Y)
    assert report["held_out_r2"] == round(expected.score(X, Y), 4) and report["range"] == [Y.min(), Y.max()]
    assert [*map(float, cli("predict", "m.npz", "t.csv").split())] == pytest.approx(expected.predict(X))
    assert f"is {Y.min():g} plus:" in cli("rules", "m.npz", "--data", "t.csv", "--order", "importance")
    assert cli.json("rules", "m.npz", "--data", "t.csv", "--explain", 3)["prediction"] == expected.predict(X)[3]


def test_arrays_may_hold_a_target(cli):
    np.savez("t.npz", X=X[["size"]], y=Y)
    assert cli.json("train", "t.npz", *QUICK, "--test", "t.npz")["held_out_r2"] > 0.5


@pytest.mark.long
def test_auto_learns_and_prints_a_command_that_gives_the_same_model(cli):
    TABLE.to_csv("t.csv", index=False)
    flags = ["--regress", "--auto", "--holdout", 0.25, "--max-memory-bits", 20_000, "--no-weighted"]
    for given_flags in (flags, flags[:-1]):
        report = cli.json("train", "t.csv", "-o", "m.npz", *given_flags)
        found = tmhw.load("m.npz")
        assert report["held_out_r2"] > 0.85 and report["model_memory_bits"] <= 20_000
        cli(*shlex.split(report["train_command"])[1:])
        np.testing.assert_array_equal(tmhw.load("m.npz").states_, found.states_)


@pytest.mark.parametrize(
    ("table", "flags", "words"),
    [
        (TABLE, ["--label", "colour", "--drop-unlabelled"], "holds words such as"),
        (TABLE, ["--label", "age"], "rows have no label"),
        (TABLE.assign(price=[*Y[1:], "1O2"]), [], "line 121 has '1O2'"),
        (TABLE.assign(price=[*Y[1:], -999]), ["--missing=-999"], "the first on line 121"),
        (TABLE, ["--coalesced"], "--coalesced does not apply"),
        (TABLE, ["--class-weight", "balanced"], "--class-weight does not apply"),
        (TABLE, ["--segment", 4], "cannot be combined with --segment"),
    ],
)
@pytest.mark.filterwarnings("ignore:skipped line")
def test_a_bad_target_or_flag_is_named(cli, table, flags, words):
    table.to_csv("t.csv", index=False)
    assert words in cli("train", "t.csv", *QUICK, *flags, status=2)


def test_a_measurement_as_the_label_suggests_regress(cli):
    TABLE.to_csv("t.csv", index=False)
    assert "--regress" in cli("train", "t.csv", "-o", "m.npz", status=2)
