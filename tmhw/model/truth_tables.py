"""A truth table of a few bits as disjoint clauses, and finding such tables again among a model's clauses.

In a table's number, bit `cell` is its output when input i has the value of bit i of `cell`.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tmhw.model.conjunctions import Simplifier, Term
from tmhw.model.voter import Voter


class Table(NamedTuple):
    """Clauses of one pool that never fire together and that weigh the same, so that they can vote as one."""

    pool: int
    clauses: tuple[int, ...]
    inputs: tuple[int, ...]
    number: int


@functools.cache
def _cells_with(width: int) -> list[int]:
    """For each input, the table that is just that input."""
    return [sum(1 << cell for cell in range(1 << width) if cell >> place & 1) for place in range(width)]


def _cells_of(term: Term, inputs: Sequence[int], n_bits: int) -> int:
    cells = (1 << (1 << len(inputs))) - 1
    for bit, where_set in zip(inputs, _cells_with(len(inputs)), strict=True):
        cells &= where_set if bit in term else ~where_set if bit + n_bits in term else cells
    return cells


def disjoint_terms(number: int, inputs: Sequence[int], n_bits: int) -> list[Term]:
    """The leaves of a small decision tree for the table. Two inputs may be the same bit."""
    cells_with: dict[int, tuple[int, int]] = {}
    possible = (1 << (1 << len(inputs))) - 1
    for bit, where_set in zip(inputs, _cells_with(len(inputs)), strict=True):
        first = cells_with.setdefault(bit, (where_set, ~where_set))[0]
        possible &= ~(first ^ where_set)

    @functools.cache
    def leaves(cells: int) -> list[Term]:
        if not cells & number or not cells & ~number:
            return [()] if cells & number else []
        splits = [(bit, cells & one, cells & zero) for bit, (one, zero) in cells_with.items()]
        sizes = [(len(leaves(one)) + len(leaves(zero)), bit, one, zero) for bit, one, zero in splits if one and zero]
        _, bit, one, zero = min(sizes)
        return [(bit, *term) for term in leaves(one)] + [(bit + n_bits, *term) for term in leaves(zero)]

    terms = [tuple(sorted(term)) for term in leaves(possible)]
    return [(inputs[0],), (inputs[0] + n_bits,)] if terms == [()] else terms  # An empty clause does not fire.


def tables_among(
    voter: Voter, shortest: list[list[Term | None]], simplifier: Simplifier, most_inputs: int
) -> Iterator[Table]:
    """Each run of two or more neighbouring clauses that form a table. `shortest` is from `shortest_clauses`."""
    n_bits = simplifier.n_bits

    def inputs_of(terms: Sequence[Term]) -> tuple[int, ...]:
        return tuple(sorted({literal % n_bits for term in terms for literal in term}))

    for pool in range(voter.n_pools):
        weights = voter.weights[[voter.pool_of(bank) == pool for bank in range(voter.n_banks)]]
        runs: list[dict[int, Term]] = []
        for clause in np.flatnonzero(weights.any(axis=0)).tolist():
            if not (term := shortest[pool][clause]):
                continue
            if (
                runs
                and len(inputs_of([term, *runs[-1].values()])) <= most_inputs
                and (weights[:, clause] == weights[:, next(iter(runs[-1]))]).all()
                and all(simplifier.shortest(term + other) is None for other in runs[-1].values())
            ):
                runs[-1][clause] = term
            else:
                runs.append({clause: term})
        for run in runs:
            if len(run) > 1:
                inputs, number = inputs_of(list(run.values())), 0
                for term in run.values():
                    number |= _cells_of(term, inputs, n_bits)
                yield Table(pool, tuple(run), inputs, number)
