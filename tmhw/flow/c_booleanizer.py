"""The C code that goes from readings to a model's bits, and from its decisions to answers. It needs no circuit."""

from __future__ import annotations

import math
from typing import NamedTuple

from tmhw.data.encoding import Encoding, float32_bound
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
    model: TrainedModel,
    name: str,
    readings: Readings | None,
    layout: SampleLayout | None = None,
    is_driver: bool = True,
) -> CText:
    """The code for a model, with names that begin with `name`. Without `readings`, it only names the answers.

    A driver has floating point unless that is turned off, and a C model only if it is asked for.
    """
    values = {
        "model": model,
        "name": name,
        "NAME": name.upper(),
        "readings": readings,
        "raw": readings and readings.raw,
    }
    values |= {"layout": layout or SampleLayout(-(-model.encoding.n_bits // 32)), "is_driver": is_driver}
    values["if_float"] = f"#ifndef {name.upper()}_NO_FLOAT" if is_driver else f"#ifdef {name.upper()}_FLOAT"
    return CText(*(render(f"booleanizer.{part}", ["common"], values) for part in "hc"))


class Readings(NamedTuple):
    """For each column and threshold, the largest reading whose bit is 0. The integer n stands for n / `scale`."""

    encoding: Encoding
    scale: float
    integers: list[list[int]]
    floats: list[list[float]]
    integer_bits: int  #: The width of an integer reading. Its least value stands for a missing one.
    #: If there is one, a sample holds codes in place of bits.
    raw: RawInput | None = None

    @classmethod
    def for_codes(cls, raw: RawInput) -> Readings:
        floats = [[_float_bound(raw, n) for n in bounds] for bounds in raw.bounds]
        return cls(raw.encoding, raw.scale, raw.bounds, floats, 64 if raw.high > _INT32_MAX else 32, raw)

    @classmethod
    def for_bits(cls, encoding: Encoding, scale: float = 1, least_bits: int = 32) -> Readings:
        integers = [[_integer_bound(bound, scale) for bound in column.bounds.tolist()] for column in encoding.columns]
        widest = max((abs(bound) for bounds in integers for bound in bounds), default=0)
        floats = [column.float32_bounds.tolist() for column in encoding.columns]
        return cls(encoding, scale, integers, floats, least_bits if widest < _INT32_MAX else 64)

    @property
    def all_integers(self) -> list[int]:
        """With a -1, so that their type in C is a signed one, as a reading's is."""
        return [-1, *(bound for bounds in self.integers for bound in bounds)]

    @property
    def layout(self) -> list[tuple[int, int, int, int, int]]:
        """For each column: where its thresholds or categories begin, their number, `typical`, and two flags."""
        rows, used = [], {False: 0, True: 0}
        for column in self.encoding.columns:
            is_categorical, count = column.categories is not None, column.n_bits - column.missing
            rows.append((used[is_categorical], count, column.typical, int(is_categorical), int(column.missing)))
            used[is_categorical] += count
        return rows


def _integer_bound(bound: float, scale: float) -> int:
    """Rounding may leave the product one off."""
    near = math.floor(max(-_INT64_MAX, min(_INT64_MAX, bound * scale)))
    exact = (n for n in range(near + 2, near - 3, -1) if n / scale <= bound and abs(n) < 1 << 52)
    return max(-_INT64_MAX, min(_INT64_MAX, next(exact, near)))


def _float_bound(raw: RawInput, code: int) -> float:
    """A reading is rounded to the nearest code, so its bit rises halfway between this code and the next."""
    return float32_bound((code + 0.5) / raw.scale, lambda value: math.floor(value * raw.scale + 0.5) > code)
