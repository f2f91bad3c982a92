"""The arithmetic that joins a frozen core's lemmas into one proof.

The lemmas show that each step of the Verilog does what the design says. This shows that the design adds every clause
at its weight, once, and that no sum can overflow. Sums are taken modulo 2 to the power of their width.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

import numpy as np

from tmhw.hw.frozen import compressor
from tmhw.hw.frozen.design import FixedModel, FrozenDesign
from tmhw.hw.frozen.fuzzy_plan import FuzzyPlan
from tmhw.hw.streaming.design import StreamingDesign
from tmhw.model.packing import unpack
from tmhw.model.voter import Voter


def adds_up(design: FrozenDesign) -> bool:
    """Whether no step gains or loses weight, and no sum can overflow."""
    if design.fuzzy and not _failures_add_up(design.fuzzy):
        return False
    return all(_bank_adds_up(design, bank) for bank in range(design.voter.n_banks))


def turns_add_up(design: StreamingDesign) -> bool:
    """Whether a streaming core's turns give each term its weight and end within a frame, and no sum can overflow."""
    limit = 1 << design.sum_bits - 1
    for bank, lanes in enumerate(design.schedule):
        owed = _term_weights(design, bank)
        if not all(-limit <= sum(w for w in owed.values() if w * sign > 0) < limit for sign in (1, -1)):
            return False
        for term, weight in (turn for turns in lanes for turn in turns[: design.turns]):
            owed[term] -= weight
        if any(owed.values()):
            return False
    return design.turns <= design.beats


def _bank_adds_up(design: FrozenDesign, bank: int) -> bool:
    if design.fuzzy:
        weights, reaches = _fuzzy_weights(design.voter, design.fuzzy, bank)
    else:
        weights = _term_weights(design, bank)
        reaches = list(weights.values())
    modulus = 1 << design.sum_bits
    lowest = weights[None] + sum(reach for reach in reaches if reach < 0)
    highest = weights[None] + sum(reach for reach in reaches if reach > 0)
    if lowest < -modulus // 2 or highest >= modulus // 2 or not _first_heap_holds(design, bank, weights):
        return False
    first = [addend.column for addend in design.addends[bank]]
    return _tree_keeps_weight([levels[bank] for levels in design.levels], first, design.columns[bank], modulus)


def _tree_keeps_weight(levels: list[compressor.Level], columns: list[int], last: list[int], modulus: int) -> bool:
    for level in levels:
        if not _level_keeps_weight(level, columns, modulus):
            return False
        columns = level.columns
    return columns == last


def _failures_add_up(plan: FuzzyPlan) -> bool:
    """Whether each fuzzy term's last heap is its count of false literals, and the linear bits arrive as they left."""
    for heap, term in enumerate(plan.terms):
        tree, modulus = [levels[heap] for levels in plan.levels], 1 << plan.count_bits[heap]
        size = len(term.literals)
        if size >= modulus or not _tree_keeps_weight(tree, [0] * size, plan.columns[heap], modulus):
            return False
    in_order = list(range(len(plan.linear_bits)))
    carriers = [level for levels in plan.levels for level in levels[len(plan.terms) :]]
    return all(not level.counters and level.passed == in_order for level in carriers)


def _fuzzy_weights(voter: Voter, plan: FuzzyPlan, bank: int) -> tuple[Counter[Hashable], list[int]]:
    """The model's weight for each output bit of the pool, and how far each term or linear bit can move the sum.

    This starts again from the model's include bits, so that a fault in the plan's simplifications shows. The key None
    is the constant. What the pool has no output for gets a key that no addend has, so its weight must cancel.
    """
    n, weights = voter.n_features, Counter[Hashable]()
    counted, linear = Counter[tuple[int, tuple[int, ...]]](), Counter[int]()
    for row, weight in zip(voter.include[voter.pool_of(bank)], voter.weights[bank].tolist(), strict=True):
        plain, negated = unpack(row, 2 * n).astype(bool).reshape(2, n)
        # Of a literal and its negation, exactly one is false.
        top = voter.max_output - int((plain & negated).sum())
        ones, zeros = np.flatnonzero(plain & ~negated).tolist(), np.flatnonzero(negated & ~plain).tolist()
        if len(ones) + len(zeros) <= top:  # It never stops at 0, so it is top - sum(1 - one) - sum(zero).
            weights[None] += weight * (top - len(ones))
            linear.update(dict.fromkeys(ones, weight) | dict.fromkeys(zeros, -weight))
        elif top > 0:
            counted[top, (*ones, *(bit + n for bit in zeros))] += weight
    reaches = [top * weight for (top, _), weight in counted.items()] + list(linear.values())
    for heap, term in enumerate(plan.terms):
        weight = counted.pop(term, 0)
        for place, at in enumerate(range(plan.starts[heap], plan.starts[heap + 1])):
            weights[at] += weight << place
    for at, bit in enumerate(plan.linear_bits, plan.starts[-1]):
        weights[at] += linear.pop(bit, 0)
    weights.update({("left out", key): weight for key, weight in (*counted.items(), *linear.items())})
    return weights, reaches


def _term_weights(design: FixedModel, bank: int) -> Counter[Hashable]:
    """The model's total weight for each term, and for each conjunction that was left out although it can fire."""
    weights: Counter[Hashable] = Counter()
    left = dict(enumerate(design.voter.weights[bank].tolist()))
    for output, table in enumerate(design.tables, len(design.terms)):
        if table.pool == design.voter.pool_of(bank):
            weights[output] = left[table.clauses[0]]
            for clause in table.clauses:
                left[clause] -= weights[output]
    for clause, weight in left.items():
        term, literals = int(design.term_of[bank, clause]), design.shortest[bank][clause]
        if not design.alone[bank, clause]:
            weights["in a table", clause] = weight
        elif term >= 0 or literals:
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
