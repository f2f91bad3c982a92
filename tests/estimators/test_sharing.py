"""Copies of a model, and threads that share one."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import tmhw
from tmhw.bandit import TsetlinBandit

X = np.random.RandomState(0).randint(2, size=(3000, 64)).astype(np.uint8)
Y = X[:, 0] + X[:, 1]


def test_training_a_shallow_copy_leaves_the_original_alone():
    model = tmhw.TsetlinClassifier(epochs=1).fit(X, Y)
    before, twin = model.predict(X), copy.copy(model)
    assert (twin.partial_fit(X, 2 - Y).predict(X) != before).any()
    assert model.predict(X).tolist() == before.tolist() == [model.predict(row[None])[0] for row in X]


def test_threads_train_a_classifier_one_after_the_other():
    shared, alone = (tmhw.TsetlinClassifier(400) for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: shared.partial_fit(X, Y, classes=[0, 1, 2]), range(8)))
    for _ in range(8):
        alone.partial_fit(X, Y, classes=[0, 1, 2])
    np.testing.assert_array_equal(shared.states_, alone.states_)


def test_threads_teach_a_bandit_one_after_the_other():
    shared, alone = (TsetlinBandit(3, "adaptive") for _ in range(2))
    rounds = X[:500], Y[:500].tolist(), X[:500, 2]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: shared.update_many(*rounds), range(4)))
    for _ in range(4):
        alone.update_many(*rounds)
    np.testing.assert_array_equal([shared.votes(row) for row in X[:9]], [alone.votes(row) for row in X[:9]])
