"""The Markov chain of a few rules learning from independent observations."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import spsolve

from tmhw._util.checks import flag, real, whole
from tmhw.errors import InputError
from tmhw.markov import transitions
from tmhw.markov.solve import solve
from tmhw.markov.transitions import Observations

MAX_STATES = 1 << 17
MAX_TRANSITIONS = 50_000_000


class Chain:
    """`observations` maps (literal values, y) to a probability. Each rule has an automaton for every literal.

    Feedback is the book's: Recognize, Erase and Reject, with a true literal always memorized unless `boost` is
    False. With a `margin` M and v rules firing, each rule learns with probability min(v, M) / M if y is 0, and one
    minus that if y is 1. Distributions have one axis for each automaton, rule by rule; states count from 0.
    """

    def __init__(
        self,
        observations: Observations,
        depth: int = 8,
        s: float = 4.0,
        rules: int = 1,
        margin: float | None = None,
        *,
        boost: bool = True,
        _chance: transitions.Chance | None = None,
    ) -> None:
        observations = checked(observations)
        if whole("depth", depth, 2, MAX_STATES) % 2:
            raise InputError(f"depth must be even; got {depth}")
        automata = whole("rules", rules, 1, 64) * len(next(iter(observations))[0])
        if automata * math.log2(depth) > math.log2(MAX_STATES):
            raise InputError(f"the chain would have {depth}^{automata} states; the limit is {MAX_STATES:,}")
        if len(observations) * (2 * depth - 1) ** automata > MAX_TRANSITIONS:
            raise InputError(f"the chain could have over {MAX_TRANSITIONS:,} transitions, the limit")
        chance = _chance or transitions.book_margin(None if margin is None else real("margin", margin, 1e-9, 1e9))
        self.shape = (int(depth),) * automata
        #: Sparse; rows are the state before a step, in C order.
        self.matrix = transitions.matrix(
            observations, depth, real("s", s, 1, 1e12), rules, chance, flag("boost", boost)
        )

    def after(self, steps: int, start: ArrayLike | None = None) -> NDArray[np.float64]:
        """The distribution after `steps` steps. `start` is a state or a distribution; by default, a blank machine."""
        pi, forward = self._start(start), self.matrix.T.tocsr()
        for _ in range(whole("steps", steps, 0, 10_000_000)):
            pi = forward @ pi
        return pi.reshape(self.shape)

    def closed_classes(self) -> list[NDArray[np.intp]]:
        """The sets of states that the chain never leaves, as indices into the flattened distribution."""
        count, labels = csgraph.connected_components(self.matrix, connection="strong")
        moves = self.matrix.tocoo()
        leaking = labels[moves.row[labels[moves.row] != labels[moves.col]]]
        members = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
        return [members[label] for label in np.setdiff1d(np.arange(count), leaking)]

    def stationary(self, start: ArrayLike | None = None) -> NDArray[np.float64]:
        """Where the chain dwells in the long run. With several closed classes that depends on `start`."""
        classes = self.closed_classes()
        if len(classes) > 1 and start is None:
            raise InputError(
                f"this chain has {len(classes):,} closed classes, so where it dwells depends on where it starts; "
                "give a start state"
            )
        reached = self._start(start)
        if len(classes) > 1:
            passing = np.setdiff1d(np.arange(len(reached)), np.concatenate(classes))
            if reached[passing].any():
                leaving = self.matrix[passing]
                visits = spsolve((sparse.identity(len(passing)) - leaving[:, passing]).T.tocsc(), reached[passing])
                reached = reached + leaving.T @ visits
        pi = np.zeros(len(reached))
        for members in classes:
            weight = reached[members].sum() if len(classes) > 1 else 1
            if weight > 0:
                places = np.array(np.unravel_index(members, self.shape))
                pi[members] = weight * solve(self.matrix[members][:, members], places)
        return (pi / pi.sum()).reshape(self.shape)

    def _start(self, start: ArrayLike | None) -> NDArray[np.float64]:
        given = np.asarray([self.shape[0] // 2 - 1] * len(self.shape) if start is None else start)
        if given.shape == self.shape and given.dtype.kind in "iuf" and given.min() >= 0 and abs(given.sum() - 1) < 1e-9:
            return given.astype(float).ravel()
        if given.size != len(self.shape):
            raise InputError(f"start must be {len(self.shape)} states, or a distribution of shape {self.shape}")
        pi = np.zeros(self.shape)
        pi[tuple(whole("a start state", state, 0, self.shape[0] - 1) for state in given.ravel().tolist())] = 1
        return pi.ravel()


def stationary(
    observations: Observations,
    depth: int = 8,
    s: float = 4.0,
    rules: int = 1,
    margin: float | None = None,
    *,
    boost: bool = True,
    start: ArrayLike | None = None,
) -> NDArray[np.float64]:
    """The stationary distribution of `Chain(...)`, with one axis for each automaton, rule by rule."""
    return Chain(observations, depth, s, rules, margin, boost=boost).stationary(start)


def checked(observations: Observations) -> Observations:
    """The observations that can happen."""
    try:
        cases = {(tuple(literals), y): p for (literals, y), p in observations.items()}
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            "observations must map (literal values, y) to a probability, as in {((1, 0), 1): 0.25}"
        ) from None
    widths = {len(literals) for literals, _ in cases}
    if len(widths) != 1 or widths == {0} or any(value not in (0, 1) for key in cases for value in (*key[0], key[1])):
        raise InputError("every observation must have the same number of literals, and only 0 and 1 in them and in y")
    total = sum(real("a probability", p, 0, 1) for p in cases.values())
    if abs(total - 1) > 1e-6:
        raise InputError(f"the observations' probabilities must add up to 1; got {total:g}")
    return {key: p / total for key, p in cases.items() if p}
