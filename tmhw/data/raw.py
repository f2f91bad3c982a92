"""Raw features as integers on a bus: their format, and each threshold as a bound on those integers."""

from __future__ import annotations

import functools
import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmhw._util.checks import real
from tmhw.data.columns import Columns
from tmhw.data.encoding import Column, Encoding, number_text
from tmhw.data.values import MISSING, UNSEEN, as_numbers, category_codes
from tmhw.errors import InputError


@dataclass(frozen=True)
class RawInput:
    """Each column is an integer n of `bits` bits. It stands for the number n / `scale`, or for the n-th category.

    In a column that had missing values in training, the code `missing` stands for one.
    """

    encoding: Encoding
    bits: int
    signed: bool
    scale: float

    @classmethod
    def parse(cls, encoding: Encoding, text: str, scale: float | None = None) -> RawInput:
        """From a format such as "u8" or "s16". Refuses one that cannot reach every threshold.

        Without `scale`, it is the one at which the training values were whole, since rounding would move some of them
        across a threshold.
        """
        match = re.fullmatch(r"([us])([1-9][0-9]?)", text.lower())
        if not match or not 2 <= int(match[2]) <= 32:
            raise InputError(f"the raw format must be u or s, then 2 to 32 bits, as in u8 or s16; got {text!r}")
        if encoding.passthrough:
            raise InputError("this model takes bits, so it has no thresholds for an input stage; leave out --raw")
        scale = _scale_of_data(encoding) if scale is None else scale
        self = cls(encoding, int(match[2]), match[1] == "s", real("the raw scale", scale, 1e-30, 1e30))
        codes = np.array([value for column in encoding.columns for value in column.thresholds]) * self.scale
        needed = int(np.abs(codes).max(initial=0) + 2).bit_length() + (self.signed or codes.min(initial=0) < 0)
        try:
            _ = self.bounds
        except InputError as error:
            kind = "s" if self.signed or codes.min(initial=0) < 0 else "u"
            raise InputError(
                f"{error} at the scale {self.scale:g}. Try --raw {kind}{max(needed, self.bits + 1)}"
            ) from None
        return self

    @property
    def low(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def high(self) -> int:
        return self.low + (1 << self.bits) - 1

    @property
    def missing(self) -> int:
        return self.low if self.signed else self.high

    def usable(self, column: Column) -> tuple[int, int]:
        """The least and the greatest code that stand for a value."""
        return self.low + (column.missing and self.signed), self.high - (column.missing and not self.signed)

    @functools.cached_property
    def bounds(self) -> list[list[int]]:
        """For each column and threshold, the largest integer whose bit is 0."""
        return [self._bounds_of(column) for column in self.encoding.columns]

    def _bounds_of(self, column: Column) -> list[int]:
        low, high = self.usable(column)
        if len(column.categories or ()) > high + 1:
            raise InputError(f"column {column.name!r} has more categories than {self.bits} bits can number")
        bounds = []
        for threshold, bound in zip(column.thresholds, column.bounds.tolist(), strict=True):
            if not low / self.scale <= bound < high / self.scale:
                raise InputError(
                    f"column {column.name!r} has the threshold {number_text(threshold)}, but this raw format runs from "
                    f"{low / self.scale:g} to {high / self.scale:g}"
                )
            near = math.floor(bound * self.scale)  # rounding may leave it one off
            bounds.append(max(n for n in range(near - 2, near + 3) if n / self.scale <= bound))
        return bounds

    def codes(self, table: Columns) -> NDArray[np.int64]:
        """The nearest code to each value, as (rows, columns). Values out of range saturate."""
        out = np.empty(table.shape, np.int64)
        for i, (column, values) in enumerate(zip(self.encoding.columns, table.values, strict=True)):
            if column.categories is None:
                numbers = np.floor(as_numbers(values, column.name) * self.scale + 0.5).clip(*self.usable(column))
            else:
                codes = category_codes(values, column.categories)
                numbers = np.select([codes == MISSING, codes == UNSEEN], [np.nan, np.inf], codes)
            if np.isinf(numbers).any() or (np.isnan(numbers).any() and not column.missing):
                raise InputError(f"column {column.name!r} has a gap or a category for which there is no raw code")
            out[:, i] = np.nan_to_num(numbers, nan=self.missing)
        return out

    def bits_of(self, codes: NDArray[Any]) -> NDArray[np.uint8]:
        """What the software booleanizer makes of the values that these codes stand for."""
        values: list[NDArray[Any]] = []
        for column, raw in zip(self.encoding.columns, codes.T, strict=True):
            absent = (raw == self.missing) & column.missing
            if column.categories is None:
                values.append(np.where(absent, np.nan, raw / self.scale))
            else:
                unseen = "".join(column.categories) + "?"
                names = np.array([*column.categories, unseen, None], object)
                values.append(names[np.where(absent, -1, np.where((raw >= 0) & (raw < len(names) - 2), raw, -2))])
        return self.encoding.encode(Columns(values), unseen="ignore")


def _scale_of_data(encoding: Encoding) -> int:
    scales = {column.scale: column.name for column in encoding.columns if column.thresholds}
    if None in scales:
        raise InputError(
            f"column {scales[None]!r} has more than six decimals, so any raw code would round it. Give the scale of "
            "your readings, as in --raw-scale 1000, and train on readings that are rounded to it"
        )
    return math.lcm(*filter(None, scales))
