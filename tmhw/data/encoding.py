"""A fitted mapping from raw columns to bits. It is plain data, so a model file and a C driver can hold it."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
import operator
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tmhw._util.json_values import JsonObject
from tmhw.data.blocks import PackedBits
from tmhw.data.columns import Columns, TableLike
from tmhw.data.sparse import SparseBits
from tmhw.data.values import MISSING, UNSEEN, as_numbers, category_codes, category_text, short_decimal
from tmhw.errors import InputError

#: What a category or a gap that training never saw can cause.
UNSEEN_MODES = ("error", "warn", "ignore")
_UNSEEN_HINT = 'To go on all the same, pass unseen="ignore" to the Booleanizer, or --unseen ignore to the command'


@dataclass(frozen=True)
class Column:
    """How one column becomes bits.

    There is one bit for each threshold or category, in order. If `missing` is true, one more marks a missing value.
    """

    name: str
    thresholds: tuple[float, ...] = ()
    inclusive: bool = False  #: The test is ``x >= threshold``, not ``x > threshold``.
    categories: tuple[str, ...] | None = None
    missing: bool = False
    #: The thresholds that the median passes. So does a missing number, if there is no bit to mark it.
    typical: int = 0
    #: The least power of ten, or else of two, that made every training value whole. It is None if none did.
    scale: int | None = 1

    def __post_init__(self) -> None:
        texts = (self.name, *(self.categories or ()))
        if not all(isinstance(text, str) for text in texts) or (self.categories and self.thresholds):
            raise InputError(f"column {self.name!r} is not described properly")
        if not all(map(operator.lt, (-np.inf, *self.thresholds), (*self.thresholds, np.inf))):
            raise InputError(f"the thresholds of column {self.name!r} must be finite and ascending")
        if type(self.typical) is not int or not 0 <= self.typical <= len(self.thresholds):
            raise InputError(f"the typical value of column {self.name!r} is not among its thresholds")
        if self.scale is not None and (type(self.scale) is not int or self.scale < 1):
            raise InputError(f"the scale of column {self.name!r} must be a positive whole number")

    @property
    def n_bits(self) -> int:
        return len(self.categories or self.thresholds) + self.missing

    @functools.cached_property
    def bounds(self) -> NDArray[np.float64]:
        """For each threshold, the largest value whose bit is 0.

        A threshold from float32 data and the decimal that it stands for are one value, so both are on one side.
        """
        both = np.array([self.thresholds] * 2, np.float64)
        with np.errstate(over="ignore"):
            from_float32 = np.flatnonzero(both[0].astype(np.float32) == both[0])
        both[1, from_float32] = [short_decimal(value) for value in both[0, from_float32].tolist()]
        return np.maximum.accumulate(np.nextafter(both.min(axis=0), -np.inf) if self.inclusive else both.max(axis=0))

    @functools.cached_property
    def float32_bounds(self) -> NDArray[np.float32]:
        """The same for a value that is a float32."""
        pairs = zip(self.thresholds, self.bounds.tolist(), strict=True)
        return np.array([float32_bound(threshold, bound.__lt__) for threshold, bound in pairs], np.float32)


def float32_bound(edge: float, is_above: Callable[[float], bool]) -> float:
    """The largest float32 for whose meaning `is_above` is false. That changes at `edge`.

    Only the float32 nearest to the edge is in doubt. If it is also the nearest to a short decimal, as 5.1f is, it means
    that decimal. Else a whole number means itself, and any other the edge, which is a value from training.
    """
    largest = float(np.finfo(np.float32).max)
    nearest = float(np.float32(max(-largest, min(largest, edge))))
    meant = short_decimal(nearest)
    if abs(nearest) > 1 << 24 and nearest != edge:  # Here float32 has gaps between whole numbers, as at 9e9f.
        meant = float(str(np.float32(nearest)))
    elif meant == nearest and not nearest.is_integer() and float(f"{nearest:.7g}") != nearest:
        meant = edge
    return float(np.nextafter(np.float32(nearest), np.float32(-largest))) if is_above(meant) else nearest


class Bit(NamedTuple):
    """The question that one bit answers. `test` is ">", ">=", "==" or "is missing"."""

    column: int
    test: str
    value: Any = None  #: A threshold, a category, or None for "is missing".

    @property
    def is_threshold(self) -> bool:
        return self.test in (">", ">=")


def number_text(value: float) -> str:
    """The shortest text that reads back as exactly `value`."""
    return repr(float(value)).removesuffix(".0")


@dataclass(frozen=True)
class Encoding:
    """How a whole table becomes bits: those of each column in turn.

    `named` says that the columns' names came with the data, and were not made up. With `passthrough`, the input must
    be bits already.

    An image or a signal has a column for each of its values, in C order. `shape` is the user's shape of one sample.
    Its last axis is the `channels`, though a single channel needs no axis. A channel is cut alike at every place.
    """

    columns: tuple[Column, ...]
    named: bool = False
    passthrough: bool = False
    shape: tuple[int, ...] | None = None
    channels: tuple[str, ...] = ()
    #: Another shape in which the same values, in the same order, may come: that of an imported model's source.
    source_shape: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        if self.shape is None:
            return
        count = len(self.channels)
        sizes = 1 <= len(self.shape) <= 3 and all(type(size) is int and size > 0 for size in self.shape)
        named = count in (1, *self.shape[-1:]) and all(isinstance(name, str) for name in self.channels)
        if not (sizes and named and math.prod(self.shape) == len(self.columns)):
            raise InputError(f"the shape {self.shape} does not fit {len(self.columns)} values in {count} channels")
        cuts = [(column.thresholds, column.inclusive, column.categories, column.missing) for column in self.columns]
        if cuts[count:] != cuts[:-count]:
            raise InputError(
                "a window needs the same thresholds at every place, and this booleanizer's differ. Fit it on samples "
                "whose last axis is the channels, such as X[..., None] for grey images"
            )

    def repeated(self, shape: tuple[int, ...], names: list[str] | None = None) -> Encoding:
        """The encoding of samples of this shape, whose channels are the columns of this one."""
        axes = shape[:-1] if len(shape) > 1 and shape[-1] == len(self.columns) else shape
        made_up = (f"{name}[{','.join(map(str, place))}]" for place in np.ndindex(axes) for name in self.names)
        pairs = zip(names or made_up, itertools.cycle(self.columns))
        columns = tuple(dataclasses.replace(column, name=name) for name, column in pairs)
        return Encoding(columns, names is not None, self.passthrough, shape, tuple(self.names))

    @functools.cached_property
    def of_one_place(self) -> Encoding:
        """How one pixel or time step becomes bits: a column for each channel."""
        pairs = zip(self.channels, self.columns, strict=False)
        return Encoding(tuple(dataclasses.replace(column, name=name) for name, column in pairs), True, self.passthrough)

    @property
    def grid(self) -> tuple[int, int] | None:
        """The rows and columns of a sample's pixels. A signal has one column, and a table has no grid."""
        if self.shape is None:
            return None
        return self.shape[0], len(self.columns) // len(self.channels) // self.shape[0]

    @classmethod
    def of_bits(cls, count: int, names: list[str] | None = None) -> Encoding:
        columns = tuple(Column(names[i] if names else f"x{i}", (0.0,)) for i in range(count))
        return cls(columns, named=names is not None, passthrough=True)

    @classmethod
    def from_json(cls, stored: JsonObject) -> Encoding:
        columns = tuple(
            Column(**column | {key: tuple(value) for key, value in column.items() if isinstance(value, list)})
            for column in stored["columns"]
        )
        if stored["passthrough"] and any(column != Column(column.name, (0.0,)) for column in columns):
            raise InputError("its encoding passes bits through but also holds thresholds")
        shape, source_shape = (None if stored[key] is None else tuple(stored[key]) for key in ("shape", "source_shape"))
        flags = bool(stored["named"]), bool(stored["passthrough"])
        return cls(columns, *flags, shape, tuple(stored["channels"]), source_shape)

    @functools.cached_property
    def n_bits(self) -> int:
        return sum(column.n_bits for column in self.columns)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def bits(self) -> Iterator[Bit]:
        for index, column in enumerate(self.columns):
            yield from (Bit(index, ">=" if column.inclusive else ">", value) for value in column.thresholds)
            yield from (Bit(index, "==", value) for value in column.categories or ())
            if column.missing:
                yield Bit(index, "is missing")

    def bit_names(self, names: list[str] | None = None) -> list[str]:
        """Each bit in words, such as ``petal_width > 1.7``."""
        names = names or self.names
        if self.passthrough:
            return names
        spelled = {"==": lambda value: f" {value!r}", "is missing": lambda value: ""}
        return [
            f"{names[column]} {test}{spelled[test](value) if test in spelled else ' ' + number_text(value)}"
            for column, test, value in self.bits()
        ]

    def transform(self, X: TableLike, unseen: str = "error") -> NDArray[np.uint8]:
        """The bits of a user's table. If both it and this encoding have column names, they must agree."""
        return self.encode(self._with_these_names(X), unseen)

    def transform_packed(self, X: TableLike, unseen: str = "error") -> PackedBits:
        """The same, without ever holding a byte for each bit of the whole table."""
        table = self._with_these_names(X)
        if table.is_sparse:
            return PackedBits.gathered(table.shape[0], self.n_bits, self.encode_sparse(table, unseen).__getitem__)
        return PackedBits.gathered(
            table.shape[0], self.n_bits, lambda rows: self.encode(table.take(rows), unseen, first_row=rows[0])
        )

    def _with_these_names(self, X: TableLike) -> Columns:
        table = Columns.of(X)
        if self.named and table.names is not None and table.names != self.names:
            raise InputError(_name_mismatch(self.names, table.names))
        return table

    def encode(self, table: Columns, unseen: str = "error", first_row: int = 0) -> NDArray[np.uint8]:
        """The bits of these columns, taken by position, as (rows, bits) in C order. Errors count from `first_row`."""
        if table.is_sparse:
            return self.encode_sparse(table, unseen)[:]
        self._check_width(table)
        rows, width = table.shape
        if self.passthrough:
            return self._check_bits(table, first_row)
        if self.shape is not None:
            return self.of_one_place.encode(table.by_channel(list(self.channels)), unseen).reshape(rows, -1)
        out = np.zeros((rows, self.n_bits), np.uint8)
        # Blocks of rows keep the column-wise reads and writes in cache.
        block = max(1024, (1 << 22) // max(self.n_bits, width))
        for first in range(0, rows, block):
            at = 0
            for column, values in zip(self.columns, table.values, strict=True):
                target = out[first : first + block, at : at + column.n_bits]
                _encode_column(column, values[first : first + block], target, unseen)
                at += column.n_bits
        return out

    def encode_sparse(self, table: Columns, unseen: str = "error") -> SparseBits:
        """The bits of a sparse table. Only its stored values are encoded, and one zero for each column."""
        from scipy.sparse import csr_array  # slow to import, and dense input does not need it

        self._check_width(table)
        count, background = table.shape[0], np.zeros(self.n_bits, np.uint8)
        if self.passthrough:
            matrix = table.values.matrix
            if not all_bits(matrix.data):
                index = int(np.searchsorted(matrix.indptr, np.isin(matrix.data, (0, 1)).argmin(), "right")) - 1
                self.check_bits(table.values[index][:, None], [self.names[index]])
            return SparseBits(csr_array(matrix.astype(np.uint8)), background)
        changed_rows, changed_bits, at = [], [], 0
        for index, column in enumerate(self.columns):
            rows, values = table.values.stored(index)
            if len(rows) < count:
                values = np.append(values, np.zeros(1, values.dtype))
            bits = np.zeros((len(values), column.n_bits), np.uint8)
            _encode_column(column, values, bits, unseen)
            if len(rows) < count:
                background[at : at + column.n_bits] = bits[-1]
            entries, places = np.nonzero(bits[: len(rows)] != background[at : at + column.n_bits])
            changed_rows.append(rows[entries])
            changed_bits.append(at + places)
            at += column.n_bits
        where = np.concatenate(changed_rows), np.concatenate(changed_bits)
        return SparseBits(csr_array((np.ones(len(where[0]), np.uint8), where), (count, self.n_bits)), background)

    def _check_width(self, table: Columns) -> None:
        width, given = table.shape[1], table.sample_shape
        if given and self.source_shape and _long_axes(given) == _long_axes(self.source_shape):
            given = None  # it is read as a flat row is
        if self.shape and (_long_axes(given) != _long_axes(self.shape) if given else width != len(self.columns)):
            raise InputError(f"a sample of X has the shape {given or (width,)}, but the model takes {self.shape}")
        if width != len(self.columns):
            raise InputError(f"X has {width} features, but tmhw is expecting {len(self.columns)} features as input")

    def _check_bits(self, table: Columns, first_row: int) -> NDArray[np.uint8]:
        matrix = table.matrix()
        if matrix is None:
            matrix = np.column_stack([as_numbers(*pair) for pair in zip(table.values, self.names, strict=True)])
        return self.check_bits(matrix, self.names, first_row)

    @staticmethod
    def check_bits(matrix: NDArray[Any], names: list[str] | None = None, first_row: int = 0) -> NDArray[np.uint8]:
        """`matrix` as bytes in C order, if it holds only 0 and 1."""
        if not all_bits(matrix):
            row, index = np.argwhere((matrix != 0) & (matrix != 1))[0]
            value = "NaN" if np.isnan(matrix[row, index]) else number_text(matrix[row, index])
            name = names[index] if names else f"x{index}"
            finding = f"column {name!r} holds {value} in row {first_row + row}"
            raise InputError(f"the model takes only 0 and 1, but {finding}")
        return np.ascontiguousarray(matrix, np.uint8)


def _long_axes(shape: tuple[int, ...]) -> list[int]:
    """An axis of length 1 does not change the order of a sample's values, so it may be there or not."""
    return [size for size in shape if size != 1]


def _name_mismatch(fitted: list[str], given: list[str]) -> str:
    # scikit-learn's own wording, which programs and its checks match on.
    message = "The feature names should match those that were passed during fit.\n"
    extra, absent = sorted(set(given) - set(fitted)), sorted(set(fitted) - set(given))
    for title, names in [("unseen at fit time", extra), ("seen at fit time, yet now missing", absent)]:
        if names:
            message += f"Feature names {title}:\n" + "".join(f"- {name}\n" for name in names[:5])
    return message if extra or absent else message + "Feature names must be in the same order as they were in fit.\n"


def all_bits(matrix: NDArray[Any]) -> bool:
    """Whether an array of numbers holds only 0 and 1."""
    if matrix.dtype.kind in "biu":
        return bool(matrix.max(initial=0) <= 1 and (matrix.dtype.kind != "i" or matrix.min(initial=0) >= 0))
    return bool(((matrix == 0) | (matrix == 1)).all())


def _encode_column(column: Column, values: NDArray[Any], out: NDArray[np.uint8], unseen: str) -> None:
    if column.categories is None:
        numbers = as_numbers(values, column.name)
        bounds = column.float32_bounds if values.dtype == np.float32 else column.bounds
        np.greater(numbers[:, None], bounds, out=out[:, : len(column.thresholds)].view(bool))
        missing = np.isnan(numbers)
    else:
        codes = category_codes(values, column.categories)
        missing, known = codes == MISSING, np.flatnonzero(codes >= 0)
        out[known, codes[known]] = 1
        for row in np.flatnonzero(codes == UNSEEN)[:1]:
            finding = f"column {column.name!r} holds {category_text(values[row])!r}, a category unseen in training"
            _meet_unseen(finding, "It sets no bit", unseen)
    if column.missing:
        out[:, -1] = missing
    elif missing.any():
        out[missing, : column.typical] = 1
        remedy = "It counts as the column's median" if column.categories is None else "It sets no bit"
        _meet_unseen(f"column {column.name!r} has a missing value (NaN), but had none in training", remedy, unseen)


def _meet_unseen(finding: str, remedy: str, unseen: str) -> None:
    if unseen == "warn":
        warnings.warn(f"{finding}. {remedy}", stacklevel=2)
    elif unseen != "ignore":
        raise InputError(f"{finding}. {_UNSEEN_HINT}")
