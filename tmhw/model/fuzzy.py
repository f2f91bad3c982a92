"""Fuzzy clauses as sets of literals: what can be said of them exactly, and their outputs on samples.

A fuzzy clause counts its false literals. So, unlike in a conjunction, a literal that the others imply still matters.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tmhw.model.conjunctions import PackedSamples, Term
from tmhw.model.packing import unpack
from tmhw.model.voter import Voter


class FuzzyTerm(NamedTuple):
    """Its output is `top` less its false `literals`, but at least 0. It never holds a literal with its negation."""

    top: int
    literals: Term


def reduced(literals: Term, tolerance: int, n_bits: int) -> FuzzyTerm:
    """The same clause without its opposite pairs. Exactly one of each pair is false, which lowers the top by one."""
    included = set(literals)
    rest = tuple(literal for literal in literals if (literal + n_bits) % (2 * n_bits) not in included)
    return FuzzyTerm(tolerance - (len(literals) - len(rest)) // 2, rest)


def merge(voter: Voter) -> list[dict[Term, int]]:
    """For each bank, the total weight of each distinct clause, unless that is 0 or opposite pairs silence it."""
    merged = []
    for bank, weights in enumerate(voter.weights.tolist()):
        totals: dict[Term, int] = defaultdict(int)
        for row, weight in zip(voter.include[voter.pool_of(bank)], weights, strict=True):
            literals = tuple(np.flatnonzero(unpack(row, voter.n_literals)).tolist())
            if reduced(literals, voter.max_output, voter.clause_bits).top > 0:
                totals[literals] += weight
        merged.append({literals: weight for literals, weight in totals.items() if weight})
    return merged


def false_literals(samples: PackedSamples, literals: Term) -> NDArray[np.uint8]:
    """1 where a literal is false on a sample, as (literals, samples)."""
    return np.unpackbits(~samples.literals[list(literals)], axis=1, count=samples.rows)


def outputs(samples: PackedSamples, literals: Term, tolerance: int | None) -> NDArray[np.int32]:
    """A clause's output on each sample. With no tolerance the clause is strict, and must not be empty."""
    if tolerance is None:
        return np.unpackbits(samples.where(literals), count=samples.rows).astype(np.int32)
    return np.maximum(0, tolerance - false_literals(samples, literals).sum(axis=0, dtype=np.int32))
