"""Cutting fuzzy clauses to fewer literals, so that their outputs change as little as they can.

A shorter clause has fewer literals that can fail, so it needs a lower tolerance, and a larger weight to make up for
that. A model has one tolerance, so all its clauses are cut together.
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from tmhw.model import fuzzy
from tmhw.model.conjunctions import PackedSamples, Term

Floats = NDArray[np.float64]
#: The weight of each clause, by its bank and its literals.
Clauses = dict[tuple[int, Term], float]

#: The literals are chosen on at most this many rows.
_ROWS = 6000
_TINY = 1e-9


def cut(clauses: Clauses, tolerance: int, budget: int, bits: NDArray[np.uint8]) -> tuple[Clauses, int]:
    """Clauses of at most `budget` literals that vote nearly as these do on `bits`, and their tolerance."""
    samples = PackedSamples(bits[np.random.RandomState(0).permutation(len(bits))[:_ROWS]])
    first_choices, kept = [], np.zeros(tolerance)
    for (_, literals), weight in clauses.items():
        clause = _Clause(samples, literals, tolerance)
        first_choices.append(clause.most_telling(budget))
        kept += weight**2 * clause.kept_at_each_tolerance(first_choices[-1])
    lowered = int(kept.argmax()) + 1

    shorter: Clauses = defaultdict(float)
    for ((bank, literals), weight), chosen in zip(clauses.items(), first_choices, strict=True):
        clause = _Clause(samples, literals, tolerance)
        better = clause.improved(chosen, lowered)
        shorter[bank, tuple(sorted(literals[i] for i in better))] += weight * clause.scale(better, lowered)
    return shorter, lowered


class _Clause:
    """One clause on the samples. A choice of its literals is a list of their places in it.

    A shorter clause with outputs `new`, at its best scale, keeps (new . old)^2 / (new . new) of the sum of squares of
    the old outputs. The rest is its squared error.
    """

    def __init__(self, samples: PackedSamples, literals: Term, tolerance: int) -> None:
        self.tolerance = tolerance
        self.false: Floats = fuzzy.false_literals(samples, literals).astype(np.float64)
        self.old: Floats = np.maximum(0, tolerance - self.false.sum(axis=0))

    def most_telling(self, budget: int) -> list[int]:
        """Choose literals one at a time, so that their count of failures is most opposed to the clause's output."""
        if len(self.false) <= budget:
            return list(range(len(self.false)))
        centred = self.false - self.false.mean(axis=1, keepdims=True)
        opposition, own = -centred @ self.old, (centred**2).sum(axis=1)
        chosen: list[int] = []
        failures = np.zeros(len(self.old))
        for _ in range(budget):
            variance = failures @ failures + 2 * (centred @ failures) + own
            correlation = (opposition[chosen].sum() + opposition) / np.sqrt(np.maximum(variance, _TINY))
            correlation[chosen] = -np.inf
            chosen.append(int(correlation.argmax()))
            failures += centred[chosen[-1]]
        return chosen

    def kept_at_each_tolerance(self, chosen: list[int]) -> Floats:
        """What this choice keeps at the tolerances from 1 to the clause's own."""
        failures = self.false[chosen].sum(axis=0).astype(np.intp)
        rows, old_totals = np.bincount(failures), np.bincount(failures, self.old)
        new = np.maximum(0, np.arange(1, self.tolerance + 1)[:, None] - np.arange(len(rows)))
        return (new @ old_totals) ** 2 / np.maximum(new**2 @ rows, _TINY)

    def improved(self, chosen: list[int], tolerance: int) -> list[int]:
        """Exchange each chosen literal in turn for the one that keeps the most at this tolerance."""
        if len(chosen) == len(self.false):
            return chosen
        chosen, failures = list(chosen), self.false[chosen].sum(axis=0)
        for _ in range(2 * len(chosen)):
            failures -= self.false[chosen.pop(0)]
            if_true, if_false = np.maximum(0, tolerance - failures), np.maximum(0, tolerance - failures - 1)
            overlap = if_true @ self.old - self.false @ ((if_true - if_false) * self.old)
            square = if_true @ if_true - self.false @ (if_true**2 - if_false**2)
            kept = overlap**2 / np.maximum(square, _TINY)
            kept[chosen] = -np.inf
            chosen.append(int(kept.argmax()))
            failures += self.false[chosen[-1]]
        return chosen

    def scale(self, chosen: list[int], tolerance: int) -> float:
        """The factor that brings the shorter clause's outputs closest to the old ones."""
        new = np.maximum(0, tolerance - self.false[chosen].sum(axis=0))
        return float(new @ self.old / max(new @ new, _TINY))
