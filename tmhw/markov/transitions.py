"""Transition matrices, made by running the specification's feedback rules on every state."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tmhw.answers.head import SignHead
from tmhw.engine import spec

Observations = Mapping[tuple[tuple[int, ...], int], float]
#: The chance that a rule gets feedback, from the number of rules that fire and the class.
Chance = Callable[[NDArray[Any], int], Any]


def moved(
    states: NDArray[Any], depth: int, literal: int, output: bool, y: int, rare: bool, boost: bool
) -> NDArray[Any]:
    """Where feedback takes automata of a rule that votes for class 1."""
    if spec.gets_type_i(np.array(1), y):
        return spec.type_i(states, np.bool_(literal), np.bool_(output), np.bool_(rare), depth, boost)
    return spec.type_ii(states, np.bool_(literal), np.bool_(output), depth)


def book_margin(margin: float | None) -> Chance:
    """The book's rules all vote for, so its margin M is the paper's T = M / 2 with the vote counted from M / 2."""
    if margin is None:
        return lambda votes, y: np.ones(len(votes))
    return lambda votes, y: SignHead().voting_error(votes - margin / 2, y, margin / 2) / margin


def _kron(matrices: list[sparse.sparray]) -> sparse.sparray:
    return functools.reduce(lambda a, b: sparse.kron(a, b, "csr"), matrices)


def _rows(chosen: NDArray[Any], matrix: sparse.sparray) -> sparse.sparray:
    return sparse.diags(chosen.astype(float)).tocsr() @ matrix


def matrix(observations: Observations, depth: int, s: float, rules: int, chance: Chance, boost: bool) -> sparse.sparray:
    """Rows are the state before a step and columns the state after, both in C order over the automata."""
    n_literals, states = len(next(iter(observations))[0]), np.arange(depth)

    @functools.cache
    def automaton(literal: int, output: bool, y: int) -> sparse.sparray:
        targets = np.concatenate([moved(states, depth, literal, output, y, rare, boost) for rare in (True, False)])
        result = sparse.csr_matrix(
            (np.repeat([1 / s, 1 - 1 / s], depth), (np.tile(states, 2), targets)), (depth, depth)
        )
        result.eliminate_zeros()
        return result

    include = spec.includes(np.indices((depth,) * n_literals).reshape(n_literals, -1).T, depth)
    total = sparse.csr_matrix((len(include) ** rules,) * 2)
    for (literals, y), probability in observations.items():
        fires = spec.clause_outputs(include, np.array(literals, bool), learning=True)
        # Given a rule's output, its automata move independently; given the vote, so do the rules.
        rule = sum(_rows(fires == out, _kron([automaton(v, out, y) for v in literals])) for out in (False, True))
        votes = functools.reduce(np.add.outer, [fires.astype(int)] * rules).ravel()
        chances = chance(votes, y)
        for p in np.unique(chances):
            total += probability * _rows(
                chances == p, _kron([p * rule + (1 - p) * sparse.identity(len(fires))] * rules)
            )
    total.eliminate_zeros()
    return total
