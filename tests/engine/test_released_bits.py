"""Seeded runs end in the very bits that release 0.1.0 gave. The stored digests were computed by that release.

The other tests compare the kernels with the specification, and would miss a change that is made to both.
"""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

import tmhw
from tmhw.bandit import TsetlinBandit

#: The number of columns, the number of classes and the parameters.
CLASSIFIERS = {
    "defaults": (12, 2, {}),
    "weighted": (40, 4, {"n_clauses": 70, "T": 200, "s": 7.5, "weighted": True, "weight_bits": 3, "min_weight": 0}),
    "wide": (784, 3, {"n_clauses": 20, "s": 10.0, "n_jobs": 2}),
    "unboosted": (130, 2, {"state_bits": 3, "boost_true_positive": False, "bank_per_class": True, "s": 77.0}),
    "budget": (20, 3, {"state_bits": 11, "max_literals": 3, "clause_drop": 0.25, "init": "random"}),
}
BANDITS = {
    "replay": {"policy": "replay", "history": 16},
    "epsilon": {"policy": "epsilon", "epsilon": 0.3, "state_bits": 4},
    "thompson": {"policy": "thompson", "history": 8},
    "thompson-fresh": {"policy": "thompson", "refit": "fresh", "epochs": 2, "history": 8},
}
RELEASED = Path(__file__).parents[1] / "stored/released-bits.json"


def rows(columns, classes):
    rng = np.random.RandomState(columns)
    y = rng.randint(classes, size=200)
    return (rng.randint(2, size=(classes, columns))[y] ^ (rng.random_sample((200, columns)) < 0.1)).astype(np.uint8), y


def digest(model, answers, folder):
    """Of the answers, and of every array in the model's file: automata, weights, streams and history."""
    model.save(folder / "model.npz")
    with np.load(folder / "model.npz") as file:
        arrays = [answers, *(file[name] for name in sorted(file) if name != "metadata")]
    return hashlib.sha256(b"".join(np.asarray(array, "<i8").tobytes() for array in arrays)).hexdigest()


def classifier_digest(name, folder):
    columns, classes, parameters = CLASSIFIERS[name]
    X, y = rows(columns, classes)
    parameters = {"n_clauses": 100, "T": 15} | parameters
    model = tmhw.TsetlinClassifier(epochs=3, random_state=7, **parameters).fit(X, y).partial_fit(X[:50], y[:50])
    return digest(model, np.column_stack([model.class_sums(X), model.predict(X)]), folder)


def bandit_digest(name, folder):
    bandit, arms = TsetlinBandit(3, n_clauses=20, T=20, random_state=7, **BANDITS[name]), []
    for context, best in zip(*rows(10, 3), strict=True):
        arms.append(bandit.choose(context))
        bandit.update(context, arms[-1], 0.9 if arms[-1] == best else 0.2)
    return digest(bandit, arms, folder)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifier_gives_the_released_bits(vector_path, name, tmp_path):
    assert classifier_digest(name, tmp_path) == json.loads(RELEASED.read_text())["classifiers"][name]


@pytest.mark.parametrize("name", BANDITS)
def test_a_bandit_gives_the_released_bits(vector_path, name, tmp_path):
    assert bandit_digest(name, tmp_path) == json.loads(RELEASED.read_text())["bandits"][name]
