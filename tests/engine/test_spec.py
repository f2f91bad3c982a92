"""The specification against the paper's tables and steps worked by hand."""

import numpy as np
import pytest
from support import config_of

from tmhw.answers.head import ArgmaxHead, SignHead
from tmhw.engine import spec
from tmhw.model.machine import Machine
from tmhw.model.voter import Voter

S = 4.0
# (clause, literal, included): the chances of reward, inaction and penalty in Seraj, Sharma and Granmo's tables.
TABLE_1 = {
    (1, 1, 1): ((S - 1) / S, 1 / S, 0),
    (0, 1, 1): (0, (S - 1) / S, 1 / S),
    (0, 0, 1): (0, (S - 1) / S, 1 / S),
    (1, 1, 0): (0, 1 / S, (S - 1) / S),
    (1, 0, 0): (1 / S, (S - 1) / S, 0),
    (0, 1, 0): (1 / S, (S - 1) / S, 0),
    (0, 0, 0): (1 / S, (S - 1) / S, 0),
}
TABLE_2 = dict.fromkeys(TABLE_1, (0, 1, 0)) | {(1, 0, 0): (0, 0, 1)}


@pytest.mark.parametrize("case", TABLE_1)
def test_tables_1_and_2(case):
    clause, literal, included = map(np.bool_, case)
    state, deeper = np.array([5 if included else 2]), 1 if included else -1
    for table, feedback in [
        (TABLE_1, lambda rare: spec.type_i(state, literal, clause, rare, 8, boost=False)),
        (TABLE_2, lambda rare: spec.type_ii(state, literal, clause, 8)),
    ]:
        chances = {deeper: 0, 0: 0, -deeper: 0}
        for rare, chance in [(np.True_, 1 / S), (np.False_, 1 - 1 / S)]:
            chances[int((feedback(rare) - state)[0])] += chance
        assert tuple(chances.values()) == table[case]


def test_states_saturate_and_boosting_ignores_the_draw():
    true = np.array([True, False])
    assert spec.type_i(np.array([7, 0]), true, np.True_, np.True_, 8, boost=True).tolist() == [7, 0]
    assert spec.type_i(np.array([3, 3]), true, np.True_, np.True_, 8, boost=True).tolist() == [4, 2]


def test_a_step_worked_by_hand():
    """With s = 1 every draw is rare. The vote is 2 - 3 - 1 = -2, so with T = 2 and y = 1 every clause is chosen."""
    machine = Machine(config_of(2, 2, 4, T=2, s=1.0, state_bits=2, weighted=True))
    # The literals are x0, x1, not x0, not x1. The clauses are x0; empty; x1; not x1.
    machine.set_states(np.array([[[2, 1, 1, 0], [1, 1, 1, 1], [1, 2, 0, 1], [0, 1, 0, 3]]]))
    machine.weights[0] = [2, -3, 5, -1]
    spec.train_step(machine, np.array([1, 0]), 1)
    assert machine.states()[0].tolist() == [[3, 0, 0, 1], [1, 2, 2, 1], [0, 1, 0, 0], [0, 2, 1, 3]]
    assert machine.weights[0].tolist() == [3, -2, 5, -1]


def test_no_feedback_once_the_vote_reaches_the_margin():
    machine = Machine(config_of(1, 2, 2, T=2, s=1.0, weighted=True))
    machine.weights[0] = [3, -1]
    before = machine.copy()
    spec.train_step(machine, np.array([1]), 1)
    assert (machine.states() == before.states()).all()
    assert (machine.streams != before.streams)[0].tolist() == [False] * 8 + [True]


def test_a_clause_over_its_budget_only_forgets():
    machine = Machine(config_of(2, 2, 2, T=1, s=1.0, state_bits=2, weighted=True, max_literals=1))
    machine.set_states(np.array([[[3, 3, 0, 0], [1, 1, 1, 1]]]))
    machine.weights[0] = [1, -2]
    spec.train_step(machine, np.array([1, 1]), 1)
    assert machine.states()[0, 0].tolist() == [2, 2, 0, 0]


def test_an_empty_clause_is_silent_when_classifying_and_sums_are_not_clamped():
    voter = Voter.from_arrays(np.array([[[0, 0], [1, 0]]]), np.array([[5, -900]]))
    assert spec.class_sums(voter, np.array([[0], [1]])).tolist() == [[0], [-900]]


def test_ties():
    assert SignHead().decide(np.array([[0], [-1]])).tolist() == [1, 0]
    assert ArgmaxHead(3).decide(np.array([[1, 3, 3], [0, 0, 0]])).tolist() == [1, 0]
    assert ArgmaxHead(3, sum_clamp=3).decide(np.array([[1, 3, 9]])).tolist() == [1]


def test_the_other_class_is_never_the_label_and_otherwise_uniform():
    machine, counts = Machine(config_of(1, 4, 2, T=1, s=2.0)), np.zeros(4)
    for _ in range(900):
        before = machine.streams[:, -1].copy()
        spec.train_step(machine, np.array([1]), 1)
        counts += machine.streams[:, -1] != before
    assert counts[1] == 900 and counts.sum() == 1800 and np.abs(np.delete(counts, 1) - 300).max() < 50
