"""A trained model as a value, and the head that decides for it."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import config_of

import tmhw
from tmhw.answers.head import classifying_head
from tmhw.bandit import TsetlinBandit
from tmhw.data.origin import Origin
from tmhw.errors import FrozenModelError
from tmhw.estimators.importers import classifier_of
from tmhw.model.machine import Machine, first_difference
from tmhw.model.trained import trained_model, training_copy, with_trained

X = pd.DataFrame({"size": np.arange(30) % 7, "colour": ["red", "green", "blue"] * 10})
Y = np.where(X["size"] > 3, "big", "small")


def fitted(**settings):
    return tmhw.TsetlinClassifier(4, epochs=2, **settings).fit(X, Y)


def machine_of(model):
    return trained_model(model).machine


def test_bits_and_labels_are_the_estimators():
    model = fitted()
    trained = trained_model(model)
    np.testing.assert_array_equal(trained.bits(X), model.booleanizer_.transform(X))
    np.testing.assert_array_equal(trained.answers.predict(model.class_sums(X)), model.predict(X))
    assert trained.answers.numbers(["small", "big"], 2).tolist() == [1, 0]
    with pytest.raises(tmhw.InputError, match="same order"):
        trained.bits(X[["colour", "size"]])
    with pytest.warns(UserWarning, match="unseen in training"):
        trained.bits(X.assign(colour="pink"))
    lenient = trained_model(fitted(booleanizer=tmhw.Booleanizer(unseen="ignore")))
    assert not lenient.bits(X.assign(colour="pink"))[:, -3:].any()


def test_a_model_without_automata_has_no_machine():
    trained = trained_model(tmhw.from_arrays([[1, 0]], [[1]]))
    assert not trained.can_learn
    with pytest.raises(FrozenModelError, match="cannot be trained on"):
        _ = trained.machine


def test_a_copy_with_an_origin_trains_on_as_the_original_would_and_leaves_it_alone():
    model, origin = fitted(clause_drop=0.3), Origin("y", 3, 2, [0, 1])
    before = machine_of(model).copy()
    other = with_trained(model, dataclasses.replace(trained_model(model), origin=origin)).partial_fit(X, Y)
    assert (trained_model(other).origin, trained_model(model).origin) == (origin, None)
    assert first_difference(before, machine_of(model)) is None
    assert first_difference(machine_of(model.partial_fit(X, Y)), machine_of(other)) is None


def test_only_the_training_copy_takes_up_new_parameters():
    model = fitted().set_params(T=9)
    assert (machine_of(training_copy(model)).config.T, machine_of(model).config.T) == (9, 8)


def test_a_classifier_has_the_rule_of_the_machine_that_it_is_given():
    machine = Machine(config_of(3, 2, 6, T=7, s=5.0, weighted=True))
    model = classifier_of(machine, classes=["no", "yes"]).partial_fit([[0, 1, 0]], ["yes"])
    assert (model.n_clauses, model.T, model.s, model.weighted) == (6, 7, 5.0, True) and machine_of(model) is machine


def test_a_blank_bandit_plays_as_a_new_one():
    def play(bandit):
        arms = []
        for context in np.random.RandomState(0).randint(2, size=(20, 3)):
            arms.append(bandit.choose(context))
            bandit.update(context, arms[-1], float(arms[-1] == context[0]))
        return arms

    bandit = TsetlinBandit(3, n_clauses=4, T=4, n_features=3)
    first = play(bandit)
    assert play(with_trained(bandit, trained_model(bandit).blank())) == first
    assert play(with_trained(bandit, trained_model(bandit))) != first
    assert trained_model(bandit).history.seen.sum() == 20
    with pytest.raises(tmhw.InputError, match="same settings"):
        with_trained(TsetlinBandit(2, n_features=3), trained_model(bandit))


def test_anything_else_is_no_model():
    with pytest.raises(tmhw.InputError, match="expected a tmhw model"):
        tmhw.extract_rules("model.npz")


@given(sums=st.lists(st.integers(-4, 4), min_size=1, max_size=4), clamp=st.sampled_from([None, 2]))
def test_a_head_decides_for_its_first_largest_score(sums, clamp):
    head = classifying_head(len(sums), clamp)
    scores = head.scores(np.array(sums))
    assert len(scores) == head.n_classes and head.decide(np.array(sums)) == scores.argmax()
    assert len(head.output_labels("abcd"[: head.n_classes])) == head.n_outputs
