"""Planning a compressor tree: a weighted sum of bits, reduced level by level to two numbers.

A heap is a vector of bits; bit i counts 2 ** columns[i]. Sums are modulo 2 ** width, so a bit whose column is
`width` or more is worth nothing and is left behind.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Counter:
    """Counts bits of `column` into three. A bit of the next column stands twice in `inputs`; seven slots at most."""

    column: int
    inputs: tuple[int, ...]


@dataclass(frozen=True)
class Level:
    """The next heap is all the counters' ones, all their twos, all their fours, then the bits `passed` on."""

    counters: list[Counter]
    passed: list[int]
    columns: list[int]


def signed_digits(weight: int) -> Iterator[tuple[int, int]]:
    """`weight` as the fewest terms sign * 2 ** column: 7 is 8 - 1."""
    column = 0
    while weight:
        if weight & 1:
            sign = 2 - weight % 4
            yield sign, column
            weight -= sign
        weight, column = weight // 2, column + 1


def stacks(columns: list[int], width: int) -> dict[int, list[int]]:
    """The bits of each column that counts."""
    found = defaultdict(list)
    for bit, column in enumerate(columns):
        if column < width:
            found[column].append(bit)
    return found


def height(columns: list[int], width: int) -> int:
    return max(map(len, stacks(columns, width).values()), default=0)


def compress(columns: list[int], width: int, lut_inputs: int = 6) -> Level:
    """One level. Six bits to three is the best use of six-input LUTs, so smaller counters wait for the last levels.

    For four-input LUTs it is three bits to two.
    """
    most = 6 if lut_inputs == 6 else 3
    waiting, small = stacks(columns, width), height(columns, width) <= 6
    counters, passed = [], []
    for column in range(width):
        bits = waiting[column]
        while len(bits) >= (3 if small else most):
            inputs = [bits.pop() for _ in range(min(most, len(bits)))]
            while len(inputs) < most and waiting[column + 1]:
                inputs += [waiting[column + 1].pop()] * 2
            counters.append(Counter(column, tuple(inputs)))
        passed += bits
    outputs = [c.column + place if len(c.inputs) >> place else width for place in range(3) for c in counters]
    return Level(counters, passed, outputs + [columns[bit] for bit in passed])


def plan(heaps: list[list[int]], widths: list[int], lut_inputs: int = 6) -> tuple[list[list[Level]], list[list[int]]]:
    """The levels that bring several heaps, side by side, down to two bits high, and the columns that they end with."""
    levels: list[list[Level]] = []
    while any(height(columns, width) > 2 for columns, width in zip(heaps, widths, strict=True)):
        levels.append([_next_level(columns, width, lut_inputs) for columns, width in zip(heaps, widths, strict=True)])
        heaps = [level.columns for level in levels[-1]]
    return levels, heaps


def _next_level(columns: list[int], width: int, lut_inputs: int) -> Level:
    if height(columns, width) > 2:
        return compress(columns, width, lut_inputs)
    passed = [bit for bit, column in enumerate(columns) if column < width] or [0]
    return Level([], passed, [columns[bit] for bit in passed])
