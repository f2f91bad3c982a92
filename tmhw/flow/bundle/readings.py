"""A model's thresholds as bounds on the integer and `float` readings that the C driver takes."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tmhw.data.encoding import Column, Encoding
from tmhw.hw.input.raw_format import RawInput

#: A decimal of so many digits comes back unchanged from a `float`. C calls this FLT_DIG.
_FLOAT_DIGITS = 6
_INT32_MAX, _INT64_MAX = (1 << 31) - 1, (1 << 63) - 1


class ReadingBounds(NamedTuple):
    """For each column and threshold, the largest reading whose bit is 0."""

    integers: list[list[int]]
    floats: list[list[float]]
    integer_bits: int  #: The width of an integer reading. Its least value stands for a missing one.

    @classmethod
    def of(cls, encoding: Encoding, raw: RawInput | None) -> ReadingBounds:
        if raw:
            # A reading is rounded to the nearest code, so its bit rises halfway between two codes.
            floats = [[_float_bound((n + 0.5) / raw.scale, raw, n) for n in bounds] for bounds in raw.bounds]
            return cls(raw.bounds, floats, 64 if raw.high > _INT32_MAX else 32)
        integers = [_integer_bounds(column) for column in encoding.columns]
        widest = max((abs(bound) for bounds in integers for bound in bounds), default=0)
        return cls(integers, [_float_bounds(column) for column in encoding.columns], 32 if widest < _INT32_MAX else 64)


def _integer_bounds(column: Column) -> list[int]:
    return [max(-_INT64_MAX, min(_INT64_MAX, math.floor(bound))) for bound in column.bounds().tolist()]


def _float_bounds(column: Column) -> list[float]:
    pairs = zip(column.thresholds, column.bounds().tolist(), strict=True)
    return [_float_bound(threshold, None, bound) for threshold, bound in pairs]


def _float_bound(edge: float, raw: RawInput | None, bound: float) -> float:
    """The largest `float` whose meaning, or the raw code for that, is at most `bound`. That changes at `edge`.

    Only the `float` nearest to the edge is in doubt. If it is also the nearest to a short decimal, as 5.1f is, it means
    that decimal. Otherwise it means the edge itself, which is usually a value from the training data.
    """
    largest = float(np.finfo(np.float32).max)
    nearest = np.float32(max(-largest, min(largest, edge)))
    decimal = float(f"{float(nearest):.{_FLOAT_DIGITS}g}")
    meant = decimal if np.float32(decimal) == nearest else edge
    is_above = (math.floor(meant * raw.scale + 0.5) if raw else meant) > bound
    return float(np.nextafter(nearest, np.float32(-largest)) if is_above else nearest)
