import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import iris, mixed_table, seeds, small_iris

import tmhw
from tmhw.logic.dnf import minimize
from tmhw.model.conjunctions import Simplifier


def holds(text, frame):
    """A printed condition, evaluated by pandas."""
    return frame.eval(
        re.sub(r"(\w+) is (not )?missing", lambda m: f"{m[1]}.{'notna' if m[2] else 'isna'}()", text), engine="python"
    )


@pytest.mark.parametrize("strategy", ["quantile", "distinct"])
@pytest.mark.parametrize("two_classes", [False, True])
def test_the_printed_rules_give_the_class_sums(cli, strategy, two_classes):
    frame, y = mixed_table()
    y = np.where(y == "big", y, "rest") if two_classes else y
    model = tmhw.TsetlinClassifier(20, 20, weighted=True, booleanizer=tmhw.Booleanizer(6, strategy=strategy)).fit(
        frame, y
    )
    model.save("m.npz")
    frame, sums = mixed_table(400, seed=1)[0], []
    for line in cli("rules", "m.npz").splitlines():
        if line.startswith("class"):
            sums.append(0)
        elif not line.startswith("#"):
            weight, _, condition = line.partition(" if ")
            sums[-1] += int(weight) * holds(condition, frame).to_numpy(int)
    np.testing.assert_array_equal(np.column_stack(sums), model.class_sums(frame))


def test_redundant_thresholds_merge_and_support_and_precision_are_counted():
    X, y = np.arange(10.0)[:, None], np.arange(10) // 6
    booleanizer = tmhw.Booleanizer(thresholds=[1, 3, 7, 8]).fit(X)
    include = [[[1, 1, 0, 0, 0, 0, 1, 1], [0, 1, 0, 0, 0, 0, 1, 0], [0, 0, 1, 0, 0, 1, 0, 0], [0, 0, 0, 0, 0, 1, 0, 0]]]
    model = tmhw.from_arrays(include, [[2, 3, 9, -1]], booleanizer=booleanizer)
    found = [(str(rule), rule.support, rule.precision) for rule in tmhw.extract_rules(model, X, y)]
    assert found == [("+5 if x0 > 3 and x0 <= 7", 0.4, 0.5), ("-1 if x0 <= 3", 0.4, 1.0)]


def test_an_explanation_adds_up():
    model, X = small_iris(), iris()[0]
    for row in (0, 70, 149):
        why = tmhw.explain(model, X[row : row + 1])
        assert why.prediction == model.predict(X)[row] and list(why.sums.values()) == model.class_sums(X)[row].tolist()
        assert why.sums == {label: sum(r.weight for r in why.rules if r.label == label) for label in model.classes_}


def test_the_dnf_holds_exactly_where_a_clause_votes_for_the_class(cli):
    frame, y = mixed_table()
    model = tmhw.TsetlinClassifier(30, 8, 6.0, booleanizer=tmhw.Booleanizer(5)).fit(frame, y)
    model.save("m.npz")
    frame, rules = mixed_table(500, seed=2)[0], tmhw.extract_rules(model)
    for label, text in json.loads(cli("rules", "m.npz", "--dnf", "--json"))["dnf"].items():
        clauses = [holds(str(r).partition(" if ")[2], frame) for r in rules if r.label == label and r.weight > 0]
        assert (holds(text, frame) == np.any(clauses, axis=0)).all()
        assert len(tmhw.simplified_dnf(model)[label]) < len(clauses)


def test_known_simplifications():
    simplifier = Simplifier(3)
    assert minimize([(0, 1), (0, 4), (0, 1, 2)], simplifier) == [(0,)]
    assert minimize([(0,), (1, 3)], simplifier) == [(0,), (1,)]
    assert minimize([(0,), (3,)], simplifier) == [()]


@given(seed=seeds, count=st.integers(0, 8))
def test_simplifying_keeps_the_meaning_on_every_row_of_an_encoding(seed, count):
    rng, frame = np.random.RandomState(seed), mixed_table(600)[0]
    booleanizer = tmhw.Booleanizer(2).fit(frame)
    bits = np.unique(booleanizer.transform(frame), axis=0).astype(bool)
    literals, simplifier = np.hstack([bits, ~bits]), Simplifier(bits.shape[1], booleanizer._encoding)
    terms = [rng.choice(literals.shape[1], rng.randint(1, 4), replace=False).tolist() for _ in range(count)]

    def truth(terms):
        return np.any([literals[:, list(term)].all(axis=1) for term in terms] or [np.zeros(len(bits))], axis=0)

    shortest = [term for term in map(simplifier.shortest, terms) if term is not None]
    assert (truth(terms) == truth(shortest)).all() and (truth(terms) == truth(minimize(shortest, simplifier))).all()
