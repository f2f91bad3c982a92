"""The arithmetic that joins a frozen core's lemmas into one proof.

The lemmas show that each step of the Verilog does what the design says. This shows that the design adds every clause
at its weight, once, and that no sum can overflow. Sums are taken modulo 2 to the power of their width.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from tmhw.hw.frozen import compressor
from tmhw.hw.frozen.design import FrozenDesign


def adds_up(design: FrozenDesign) -> bool:
    """Whether no step gains or loses weight, and no sum can overflow."""
    return all(_bank_adds_up(design, bank) for bank in range(design.voter.n_banks))


def _bank_adds_up(design: FrozenDesign, bank: int) -> bool:
    weights, modulus = _term_weights(design, bank), 1 << design.sum_bits
    lowest = sum(weight for weight in weights.values() if weight < 0)
    highest = sum(weight for weight in weights.values() if weight > 0)
    if lowest < -modulus // 2 or highest >= modulus // 2 or not _first_heap_holds(design, bank, weights):
        return False
    columns = [addend.column for addend in design.addends[bank]]
    for levels in design.levels:
        if not _level_keeps_weight(levels[bank], columns, modulus):
            return False
        columns = levels[bank].columns
    return columns == design.columns[bank]


def _term_weights(design: FrozenDesign, bank: int) -> Counter[Hashable]:
    """The model's total weight for each term, and for each conjunction that was left out although it can fire."""
    weights: Counter[Hashable] = Counter()
    clauses = zip(
        design.term_of[bank].tolist(), design.shortest[bank], design.voter.weights[bank].tolist(), strict=True
    )
    for term, literals, weight in clauses:
        if term >= 0 or literals:
            weights[term if term >= 0 else literals] += weight
    return weights


def _first_heap_holds(design: FrozenDesign, bank: int, weights: Counter[Hashable]) -> bool:
    """Whether the addends equal these weights. A negated term is 1 - term, and the key None is the constant."""
    owed = weights.copy()
    for term, negated, column in design.addends[bank]:
        if term is None or negated:
            owed[None] -= 1 << column
        if term is not None:
            owed[term] -= (-1 if negated else 1) << column
    return not any(value % (1 << design.sum_bits) for value in owed.values())


def _level_keeps_weight(level: compressor.Level, columns: list[int], modulus: int) -> bool:
    """Whether each bit that enters a level, in these columns, is counted or passed on once, at its own weight."""
    uncounted, count = [1 << column for column in columns], len(level.counters)
    for i, counter in enumerate(level.counters):
        for bit in counter.inputs:
            uncounted[bit] -= 1 << counter.column
        places = range(len(counter.inputs).bit_length())
        if any(level.columns[place * count + i] != counter.column + place for place in places):
            return False
    for bit, column in zip(level.passed, level.columns[3 * count :], strict=True):
        uncounted[bit] -= 1 << column
    return not any(value % modulus for value in uncounted)
