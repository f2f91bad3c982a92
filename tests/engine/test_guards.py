"""The kernels run without bounds checks, so they must refuse whatever would lead them out of an array."""

import dataclasses

import numpy as np
import pytest
from support import config_of

import tmhw
from tmhw.answers.head import MAX_CLASSES, SignHead
from tmhw.bandit.history import History
from tmhw.engine import native, spec
from tmhw.model import config as limits
from tmhw.model import lfsr
from tmhw.model.machine import Machine, first_difference
from tmhw.model.voter import Voter

CONFIG = config_of(64, 3, 4, T=2, s=2)
ROWS, LABELS = np.zeros((2, 64), np.uint8), np.array([0, 1])


@pytest.mark.parametrize("rows", [1, 300])
@pytest.mark.parametrize("width", [4, 63, 65])
def test_samples_of_another_width_are_refused(rows, width):
    with pytest.raises(ValueError, match=f"bits in a sample must be 64; got {width}"):
        native.class_sums(Machine(CONFIG).voter(), np.zeros((rows, width), np.uint8))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"samples": np.zeros((2, 64), np.uint8)}, "bytes in a packed sample"),
        ({"samples": np.zeros((1, 32), np.uint8)}, "not among the samples"),
        ({"labels": np.array([0, 3])}, "not a class number"),
        ({"labels": np.array([0, -1])}, "not a class number"),
        ({"order": np.array([0, 2])}, "has no label"),
        ({"active": np.ones((2, 4), bool)}, "rows in the clause mask"),
    ],
)
def test_training_data_that_does_not_fit_is_refused(change, words):
    machine = Machine(CONFIG)
    with pytest.raises(ValueError, match=words):
        native.Trainer(machine).train(**{"samples": native.pack_samples(ROWS), "labels": LABELS} | change)
    np.testing.assert_array_equal(machine.states(), Machine(CONFIG).states())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"n_features": 129}, "cannot hold the literals"),
        ({"weights": np.ones((3, 5), np.int32)}, "clauses in a pool"),
        ({"weights": np.ones((4, 4), np.int32)}, "number of pools"),
    ],
)
@pytest.mark.parametrize("rows", [1, 300])
def test_a_voter_whose_arrays_disagree_is_refused(change, words, rows):
    voter = dataclasses.replace(Machine(CONFIG).voter(), **change)
    with pytest.raises(ValueError, match=words):
        native.class_sums(voter, np.zeros((rows, voter.n_features), np.uint8))


def test_a_bandits_kernel_refuses_an_arm_or_a_history_that_does_not_fit():
    trainer, history, wide = native.Trainer(Machine(CONFIG)), History(3, 2, 64), History(3, 2, 300)
    with pytest.raises(ValueError, match="bytes in a packed context"):
        trainer.bandit_kernel(wide.contexts, wide.rewards, wide.seen)
    kernel = trainer.bandit_kernel(history.contexts, history.rewards, history.seen)
    with pytest.raises(ValueError, match="no such arm"):
        kernel.record(ROWS[0], 3, 0)
    with pytest.raises(ValueError, match="no history"):
        kernel.learn(0, True, 1)


def test_a_head_that_the_kernels_lack_is_refused():
    class Other(SignHead):
        name = "other"

    with pytest.raises(ValueError, match="no head named 'other'"):
        native.Trainer(Machine(config_of(1, 2, 2, T=1, s=2)), Other())


AT_THE_LIMITS = {
    "n_classes": (MAX_CLASSES, 1, "banks"),
    "n_clauses": (limits.MAX_CLAUSES, 4, "clauses in a pool"),
    "state_bits": (limits.MAX_STATE_BITS, 1, "bits of an automaton"),
    "draw_bits": (lfsr.MAX_DRAW_BITS, 1, "streams in a bank"),
    "T": (limits.MAX_T, 1, "values of a vote"),
}


@pytest.mark.parametrize("name", AT_THE_LIMITS)
def test_the_kernels_buffers_cover_each_limit_and_refuse_more(name):
    limit, excess, words = AT_THE_LIMITS[name]
    config = config_of(**{"n_features": 1, "n_classes": 3, "n_clauses": 2, "T": 1, "s": 2} | {name: limit})
    machine = Machine(config)
    native.Trainer(machine).train(native.pack_samples(ROWS[:, :1].copy()), LABELS)
    assert first_difference(Machine(config), machine) is not None
    owner, field = (config.head, "classes") if name == "n_classes" else (config, name)
    object.__setattr__(owner, field, limit + excess)  # as if the limit had been raised in Python alone
    with pytest.raises(ValueError, match=f"have room for \\d+ {words}"):
        native.Trainer(Machine(config))


def test_clauses_cannot_be_changed_behind_the_version():
    for holder in (Machine(CONFIG), Machine(CONFIG).voter(), Voter.from_arrays(np.ones((1, 1, 2)), np.ones((1, 1)))):
        with pytest.raises(ValueError, match="read-only"):
            holder.include[0, 0, 0] = 1


@pytest.mark.parametrize("change", ["train it", "set the states", "forget", "play a bandit"])
def test_single_predictions_follow_a_change_that_another_object_makes(change):
    X = np.random.RandomState(0).randint(2, size=(300, 8)).astype(np.uint8)
    y = X[:, 0] + X[:, 1]
    model = tmhw.TsetlinClassifier(400, epochs=1).fit(X, y)
    machine = model._machine

    def one_by_one():  # enough calls to build the index
        return [model.predict(X[i : i + 1])[0] for i in range(len(X))]

    before = one_by_one()
    if change == "train it":
        native.Trainer(machine).train(native.pack_samples(X), 2 - y)
    elif change == "set the states":
        machine.set_states(machine.states()[::-1])
    elif change == "forget":
        machine.forget()
    else:
        history = History(3, 1, 8)
        kernel = native.Trainer(machine).bandit_kernel(history.contexts, history.rewards, history.seen)
        for x in X:
            kernel.record(x, 0, limits.FULL_REWARD)
            kernel.learn(0, True, 3)
    assert before != one_by_one() == spec.class_sums(machine.voter(), X).argmax(axis=1).tolist()
