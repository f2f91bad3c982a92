"""A model's thresholds as bounds on the integer and `float` readings that the C driver takes."""

from __future__ import annotations

import math
from typing import NamedTuple

from tmhw.data.encoding import Column, Encoding, float32_bound
from tmhw.hw.input.raw_format import RawInput

_INT32_MAX, _INT64_MAX = (1 << 31) - 1, (1 << 63) - 1


class ReadingBounds(NamedTuple):
    """For each column and threshold, the largest reading whose bit is 0."""

    integers: list[list[int]]
    floats: list[list[float]]
    integer_bits: int  #: The width of an integer reading. Its least value stands for a missing one.

    @classmethod
    def of(cls, encoding: Encoding, raw: RawInput | None) -> ReadingBounds:
        if raw:
            floats = [[_float_bound(raw, n) for n in bounds] for bounds in raw.bounds]
            return cls(raw.bounds, floats, 64 if raw.high > _INT32_MAX else 32)
        integers = [_integer_bounds(column) for column in encoding.columns]
        widest = max((abs(bound) for bounds in integers for bound in bounds), default=0)
        floats = [column.float32_bounds.tolist() for column in encoding.columns]
        return cls(integers, floats, 32 if widest < _INT32_MAX else 64)


def _integer_bounds(column: Column) -> list[int]:
    return [max(-_INT64_MAX, min(_INT64_MAX, math.floor(bound))) for bound in column.bounds.tolist()]


def _float_bound(raw: RawInput, code: int) -> float:
    """A reading is rounded to the nearest code, so its bit rises halfway between this code and the next."""
    return float32_bound((code + 0.5) / raw.scale, lambda value: math.floor(value * raw.scale + 0.5) > code)
