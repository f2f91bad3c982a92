"""Conjunctions under a window: the places at which they hold, over many samples at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tmhw.model.conjunctions import PackedSamples, Term, count
from tmhw.model.window import Window


def allowed_places(window: Window, literals: Sequence[int]) -> tuple[range, range]:
    """The rows and the columns at which a clause's position literals let it hold."""
    spans = []
    for start, places in [(0, window.place_rows), (window.row_position_bits, window.place_columns)]:
        bits = range(start, start + (places - 1) * window.positions)
        above = [literal - start for literal in literals if literal in bits]
        at_most = [literal - window.clause_bits - start for literal in literals if literal - window.clause_bits in bits]
        spans.append(range(max(above, default=-1) + 1, min(at_most, default=places - 1) + 1))
    return spans[0], spans[1]


class WindowedSamples(PackedSamples):
    """Packed samples on which a conjunction holds if it does at any place. Literals are numbered as in a clause."""

    def __init__(self, bits: NDArray[np.uint8], window: Window) -> None:
        super().__init__(bits)
        self.window = window
        self._planes = self.literals.reshape(2, window.rows, window.columns, window.depth, -1)

    def where(self, literals: Sequence[int]) -> NDArray[np.uint8]:
        return _anywhere(self._within(literals, *allowed_places(self.window, literals)))

    def by_place(self, literals: Sequence[int]) -> NDArray[np.uint8]:
        """The samples on which all these literals hold, as (place rows, place columns, bytes)."""
        rows, columns = allowed_places(self.window, literals)
        holds = np.zeros((self.window.place_rows, self.window.place_columns, len(self.all)), np.uint8)
        holds[rows.start : rows.stop, columns.start : columns.stop] = self._within(literals, rows, columns)
        return holds

    def cut(self, term: Term, budget: int) -> Term:
        """The `budget` literals that best keep a clause from firing where it did not.

        A few literals hold somewhere in nearly every sample, so samples cannot guide the first choices. A long clause
        is therefore built up by places to twice the budget, and then thinned out by samples.
        """
        if len(term) <= budget:
            return term
        alone = {literal: self.by_place([literal]) for literal in term}
        chosen, everywhere = list(term), self.by_place([])
        if len(term) > 2 * budget:
            chosen, holds = [], everywhere
            for _ in range(2 * budget):
                chosen.append(min((count(holds & alone[i]), i) for i in term if i not in chosen)[1])
                holds = holds & alone[chosen[-1]]
        while len(chosen) > budget:
            before, after, costs = [everywhere], everywhere, {}
            for literal in chosen[:-1]:
                before.append(before[-1] & alone[literal])
            for literal in reversed(chosen):
                costs[literal] = count(_anywhere(before.pop() & after))
                after = after & alone[literal]
            chosen.remove(min(costs, key=costs.__getitem__))
        return tuple(sorted(chosen))

    def _within(self, literals: Sequence[int], rows: range, columns: range) -> NDArray[np.uint8]:
        """Where the literals of the taps hold, at these places."""
        w, holds = self.window, np.tile(self.all, (len(rows), len(columns), 1))
        for negated, bit in (divmod(literal, w.clause_bits) for literal in literals):
            if bit >= w.position_bits:
                row, column, depth = np.unravel_index(bit - w.position_bits, (w.height, w.width, w.depth))
                top, left = rows.start + row * w.dilation, columns.start + column * w.dilation
                holds &= self._planes[negated, top : top + len(rows), left : left + len(columns), depth]
        return holds


def _anywhere(by_place: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.bitwise_or.reduce(by_place.reshape(-1, by_place.shape[-1]), axis=0)


def packed_samples(bits: NDArray[np.uint8], window: Window | None) -> PackedSamples:
    """The samples as a model with this window, or with none, sees them."""
    return WindowedSamples(bits, window) if window else PackedSamples(bits)
