"""A table's columns of text as numbers."""

from __future__ import annotations

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tmhw.data.read import cells
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.table import Table
from tmhw.errors import InputError

_SAMPLE_CELLS, _FEW_VALUES = 200, 12
#: Such a cell is a number under both decimal marks, but a thousand times as large under one of them.
_EITHER_WAY = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


def holds_numbers(table: Table, index: int, options: ReadOptions) -> bool:
    """Whether most of a column's rows, or most of its different values, are numbers. Gaps do not count."""
    if table.numbers(index) is not None:
        return True
    column = table.text(index)
    spread = np.linspace(0, len(column) - 1, min(len(column), _SAMPLE_CELLS)).astype(int)
    sample = _without_gaps(column.take(spread), options).drop_null().unique().to_pylist()
    if sample and all(map(cells.is_number, sample)):
        return True
    words, counts = _without_gaps(column, options).drop_null().value_counts().flatten()
    is_number, rows = np.array([*map(cells.is_number, words.to_pylist())], bool), counts.to_numpy()
    if len(rows) <= _FEW_VALUES and (~is_number).any() and 20 * rows[~is_number].min() >= max(60, rows.sum()):
        return False  # These are grades, as in 2, 3, 4 and 5more, and no slips of the pen.
    return bool(2 * rows[is_number].sum() >= rows.sum() or 2 * is_number.sum() > len(is_number))


def decimal_mark(table: Table, indices: list[int], options: ReadOptions) -> str | None:
    """The decimal mark of these columns, or None if no cell has one."""
    if options.decimal:
        return options.decimal
    texts = [i for i in indices if table.numbers(i) is None]
    if table.separator and texts != indices:  # Only a dot that is surely a decimal mark lets text be read as numbers.
        return "."
    if mark := _mark_shown_by(_without_gaps(table.text(i), options) for i in texts):
        return mark
    habits = options.habits if options.habits and options.habits.separator == table.separator else None
    if habits and habits.decimal:
        return habits.decimal
    trusts_dots = not table.separator or (habits is not None and table.separator == ",")
    for column in (_without_gaps(table.text(i), options) for i in texts):
        doubtful = _cells_like(_not_plain_digits(column), _EITHER_WAY)
        if len(doubtful):
            with_comma = _cells_like(doubtful, ".*,.*")
            # Where 1.568 stands beside 991, and beside no 1234, the dot may well group thousands.
            whole = _cells_like(column, r"[-+]?[1-9]\d*")
            may_group = len(whole) and not len(_cells_like(whole, r"[-+]?\d{4,}"))
            if len(with_comma) or table.separator == ";" or (may_group and not trusts_dots):
                cell = (with_comma if len(with_comma) else doubtful)[0].as_py()
                raise InputError(f"{cell!r} could be a decimal or thousands; give --decimal . or --decimal ,")
            mark = "."
    return mark


def read_columns_of_numbers(
    table: Table, indices: list[int], options: ReadOptions, decimal: str | None
) -> dict[int, NDArray[np.float64]]:
    """Arrow converts a column on one thread, so several columns are converted side by side."""
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return dict(zip(indices, pool.map(lambda i: read_numbers(table, i, options, decimal), indices), strict=True))


def read_numbers(table: Table, index: int, options: ReadOptions, decimal: str | None) -> NDArray[np.float64]:
    """A column as floats, rounded as Python's `float` does, with NaN where a value is missing."""
    decimal = decimal or "."
    values = table.numbers(index) if decimal == "." or not table.separator else None
    if values is None:
        values = _plain_numbers(table.text(index), decimal)
        if values is None or not np.isfinite(values).all():
            values = _numbers_among_gaps(table, index, options, decimal)
    for text in options.missing:  # -999 is also written -999.0
        if re.search(r"\d", text) and (sentinel := cells.number(text, decimal)) is not None:
            values = np.where(values == sentinel, np.nan, values)
    return values


def _numbers_among_gaps(table: Table, index: int, options: ReadOptions, decimal: str) -> NDArray[np.float64]:
    column = _without_gaps(table.text(index), options)
    values = _plain_numbers(column, decimal)
    if values is None:  # There are groups of thousands, true and false, or a fault.
        spellings = column.unique()
        meanings = [None if cell is None else cells.number(cell, decimal) for cell in spellings.to_pylist()]
        values = np.array(meanings, np.float64)[pc.index_in(column, spellings).to_numpy()]
    if (faulty := ~np.isfinite(values) & column.is_valid().to_numpy()).any():
        cell, line = column[faulty.argmax()].as_py(), table.lines[faulty.argmax()]
        where = f"line {line} has {cell!r} in column {table.name(index)!r}"
        if cells.is_number(cell) and cells.number(cell, decimal) is None:
            raise InputError(f"it mixes decimal marks: {where}, where the mark is {decimal!r}. Set one with --decimal")
        raise InputError(
            f"{where}, which holds numbers. Mend it, or give --missing if it means no value, --categorical if it "
            "holds codes, or --skip-rows for a title"
        )
    return values


def _without_gaps(column: pa.ChunkedArray, options: ReadOptions) -> pa.ChunkedArray:
    """The column with nulls for its missing values."""
    is_gap = pc.is_in(column, pa.array([*cells.NO_NUMBER, *options.missing]))
    return pc.if_else(is_gap, None, column) if pc.any(is_gap).as_py() else column


def _plain_numbers(column: pa.ChunkedArray, decimal: str) -> NDArray[np.float64] | None:
    plain = column if decimal == "." else pc.replace_substring(pc.replace_substring(column, ".", " "), ",", ".")
    try:
        return plain.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _mark_shown_by(columns: Iterable[pa.ChunkedArray]) -> str | None:
    """The decimal mark of the first cell that is a number under only one."""
    for chunk in (chunk for column in columns for chunk in column.chunks):
        marked = _not_plain_digits(chunk)
        telling = marked.filter(pc.invert(pc.match_substring_regex(marked, rf"^([^.,]*|{_EITHER_WAY})$")))
        for cell in telling.unique().to_pylist():
            marks = [mark for mark in ".," if cells.number(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return None


def _not_plain_digits(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """This spares most cells of a table of whole numbers the far slower test by a pattern."""
    return column.filter(pc.invert(pc.ascii_is_decimal(column)))


def _cells_like(column: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return column.filter(pc.match_substring_regex(column, f"^{pattern}$"))
