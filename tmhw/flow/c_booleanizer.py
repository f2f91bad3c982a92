"""The C code that goes from readings to a model's bits, and from its decisions to answers. It needs no circuit."""

from __future__ import annotations

import math
from typing import NamedTuple

from tmhw.data.encoding import Column, Encoding, float32_bound
from tmhw.data.raw import RawInput
from tmhw.flow.render import render
from tmhw.model.trained import TrainedModel

_INT32_MAX, _INT64_MAX = (1 << 31) - 1, (1 << 63) - 1


class SampleLayout(NamedTuple):
    """How a sample lies in words of 32 bits, from the lowest bit on."""

    words: int
    code_bits: int = 32  #: The bits that a column takes if it is sent as a raw code.
    #: After every so many columns, the next begins at a multiple of `alignment` bits. 0 leaves no gaps.
    aligned_columns: int = 0
    alignment: int = 32


class CText(NamedTuple):
    declarations: str  #: For a header, after <stdint.h>.
    definitions: str


def c_booleanizer(
    model: TrainedModel, name: str, raw: RawInput | None = None, layout: SampleLayout | None = None
) -> CText:
    """The code for a model, with names that begin with `name`. Given `raw`, a sample holds codes in place of bits."""
    values = {"model": model, "name": name, "NAME": name.upper(), "raw": raw}
    packing = {"layout": layout or SampleLayout(-(-model.encoding.n_bits // 32))}
    readings = {"readings": ReadingBounds.of(model.encoding, raw)}
    return CText(*(render(f"booleanizer.{part}", ["common"], values | packing | readings) for part in "hc"))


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
