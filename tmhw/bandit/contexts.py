"""What a user passes as a context, turned into bits."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tmhw.data.booleanizer import Booleanizer, dense_bits, encoding_of
from tmhw.data.columns import NO_CONTEXT, Columns, TableLike
from tmhw.data.encoding import Encoding, all_bits
from tmhw.engine.native import Bits
from tmhw.errors import InputError

#: One row: bits, raw values in the order of the booleanizer's columns, or raw values by the names of those.
Context: TypeAlias = ArrayLike | Mapping[str, object]


def bits_of_one(context: Context, booleanizer: Booleanizer | None) -> Bits:
    if booleanizer and encoding_of(booleanizer).names == [NO_CONTEXT]:
        return np.zeros(1, np.uint8)
    if isinstance(context, Mapping) or (hasattr(context, "iloc") and np.ndim(context) == 1):
        values = dict(context)  # type: ignore[arg-type]
        names = [str(name) for name in values]
        if isinstance(context, Mapping) and booleanizer is None:
            raise InputError("a context by column names needs a bandit with a booleanizer")
        table = Columns.of(np.array([list(values.values())], object))
        return bits_of_many(Columns(table.values, names), booleanizer, isinstance(context, Mapping))[0]
    if hasattr(context, "columns"):
        rows: TableLike = context
    else:
        rows = np.asarray(context, object if booleanizer and isinstance(context, list | tuple) else None)
        rows = rows[None] if rows.ndim == 1 else rows
    if np.ndim(rows) != 2 or np.shape(rows)[0] != 1 or not np.size(rows):  # type: ignore[arg-type]
        raise InputError(f"a context must be one row; got the shape {np.shape(context)}")
    return bits_of_many(rows, booleanizer)[0]


def bits_of_many(contexts: TableLike, booleanizer: Booleanizer | None, by_name: bool = False) -> Bits:
    """Rows are raw if they name the booleanizer's columns or are as wide as those, unless they are bytes of bits."""
    table = Columns.of(contexts)
    if booleanizer is None:
        return _as_bits(table, "Give the bandit a fitted Booleanizer to pass it raw rows")
    encoding, width = encoding_of(booleanizer), table.shape[1]
    absent = [name for name in encoding.names if name not in (table.names or ())]
    if table.names and not absent:
        return dense_bits(booleanizer, Columns([table.values[table.names.index(name)] for name in encoding.names]))
    if by_name:
        raise InputError(f"the context has no value for the column {absent[0]!r}")
    are_bytes = (matrix := table.matrix()) is not None and matrix.dtype.char in "B?" and all_bits(matrix)
    if width == encoding.n_bits and (are_bytes or width != len(encoding.columns)):
        return _as_bits(table, f"It was taken as bits, since a raw row has {len(encoding.columns)} values")
    if width != len(encoding.columns):
        raise InputError(
            f"this bandit takes contexts of {encoding.n_bits} bits; got {width}. "
            f"It also takes raw rows of {len(encoding.columns)} values"
        )
    return dense_bits(booleanizer, table)


def _as_bits(table: Columns, advice: str) -> Bits:
    matrix = table.matrix()
    if matrix is not None and all_bits(matrix):
        return np.ascontiguousarray(matrix, np.uint8)
    try:
        return Encoding.of_bits(table.shape[1]).encode(table)
    except InputError as error:
        raise InputError(f"{error}. {advice}") from None
