"""Conjunctions of literals: what the order among a column's bits says of them, and where they hold."""

from __future__ import annotations

import functools
import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from tmhw.data.encoding import Column, Encoding
from tmhw.model.packing import unpack
from tmhw.model.voter import Voter
from tmhw.model.window import Window

Term = tuple[int, ...]


class Simplifier:
    """Literals are numbered as in a clause: the bits, then their negations.

    With an `encoding`, results hold for the bits that it can give; without, for any bits.
    """

    def __init__(self, n_bits: int, encoding: Encoding | None = None) -> None:
        self.n_bits = n_bits
        self._bits = list(encoding.bits()) if encoding and not encoding.passthrough else None
        self._columns = defaultdict(list)
        for index, bit in enumerate(self._bits or ()):
            self._columns[bit.column].append(index)
        self._implications: dict[int, int] = {}

    def shortest(self, literals: Iterable[int]) -> tuple[int, ...] | None:
        """The literals without those that the others imply, in ascending order. None if they cannot all hold."""
        chosen = set(literals)
        if any(literal + self.n_bits in chosen for literal in chosen):
            return None
        if self._bits is None:
            return tuple(sorted(chosen))
        by_column = defaultdict(list)
        for literal in sorted(chosen):
            by_column[self._bits[literal % self.n_bits].column].append(literal)
        kept: list[int] = []
        for group in by_column.values():
            needed = self._of_one_column(group)
            if needed is None:
                return None
            kept += needed
        return tuple(sorted(kept))

    def shortest_clauses(self, voter: Voter) -> list[list[Term | None]]:
        """Each bank's clauses at their shortest."""
        return [
            [self.shortest(np.flatnonzero(unpack(row, 2 * self.n_bits)).tolist()) for row in bank]
            for bank in voter.include
        ] * (voter.n_banks // voter.n_pools)

    def implied(self, literals: Iterable[int]) -> int:
        """A mask of the literals that hold whenever these do."""
        return functools.reduce(operator.or_, map(self._implied_by, literals), 0)

    def _implied_by(self, literal: int) -> int:
        if literal not in self._implications:
            bit, n = literal % self.n_bits, self.n_bits
            others = self._columns[self._bits[bit].column] if self._bits else [bit]
            candidates = (other + negated for other in others for negated in (0, n))
            self._implications[literal] = sum(
                1 << other for other in candidates if self.shortest([literal, (other + n) % (2 * n)]) is None
            )
        return self._implications[literal]

    def _of_one_column(self, literals: list[int]) -> list[int] | None:
        n, bits = self.n_bits, self._bits or []
        true = [literal for literal in literals if literal < n]
        false = [literal - n for literal in literals if literal >= n]
        if any(not bits[bit].is_threshold for bit in true):  # a category or "missing" rules out every other bit
            return true if len(true) == 1 else None
        upper = [bit for bit in false if bits[bit].is_threshold][:1]
        if true:
            return None if upper and upper[0] < true[-1] else [true[-1], *(bit + n for bit in upper)]
        return [bit + n for bit in false if bit in upper or not bits[bit].is_threshold]


def total_weights(shortest: list[list[Term | None]], weights: NDArray[np.int32]) -> list[dict[Term, int]]:
    """For each bank, the total weight of each distinct clause that counts."""
    merged = []
    for clauses, bank in zip(shortest, weights.tolist(), strict=True):
        totals: dict[Term, int] = defaultdict(int)
        for literals, weight in zip(clauses, bank, strict=True):
            if literals:
                totals[literals] += weight
        merged.append({literals: weight for literals, weight in totals.items() if weight})
    return merged


def view_encoding(window: Window, encoding: Encoding | None = None) -> Encoding:
    """What a clause sees at one place, as a table's columns: the row, the column, and then each tap's channels."""
    lengths = {"row": window.row_position_bits, "column": window.column_position_bits}
    place = [Column(name, tuple(map(float, range(length)))) for name, length in lengths.items()]
    if encoding is None or encoding.passthrough:
        pixel = (Column("bit", (0.0,)),) * window.depth
    else:
        pixel = encoding.of_one_place.columns
    return Encoding((*place, *pixel * (window.height * window.width)))


class PackedSamples:
    """Every literal over many samples, eight samples to a byte."""

    def __init__(self, bits: NDArray[np.uint8]) -> None:
        self.rows = len(bits)
        true = np.packbits(bits, axis=0).T
        self.all = np.packbits(np.ones(self.rows, np.uint8))
        self.literals = np.concatenate([true, ~true & self.all]).copy(order="C")

    def where(self, literals: Sequence[int]) -> NDArray[np.uint8]:
        """The samples on which all these literals hold, packed."""
        return np.bitwise_and.reduce(self.literals[list(literals)], axis=0) & self.all


def count(packed: NDArray[np.uint8]) -> int:
    return int.from_bytes(packed.tobytes()).bit_count()
