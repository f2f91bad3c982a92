"""A table's cells as text, and the making of one from the rows of a file."""

from __future__ import annotations

import functools
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tmhw.data.dataset import MAX_CELLS
from tmhw.data.read.cells import is_number, name_key
from tmhw.data.read.header import Expected, Row, Start, find_start
from tmhw.data.read.options import ReadOptions
from tmhw.data.values import shortest_decimals
from tmhw.errors import InputError

#: So many cells are held as Python strings at a time. The first such batch shows where the header is.
_CELLS_IN_A_BATCH, _FEWEST_ROWS_IN_A_BATCH = 100_000, 40


class Numbers(NamedTuple):
    """A column that is finite numbers, with NaN for an empty cell. Its text is made only if somebody asks for it."""

    values: NDArray[np.float64]
    text: Callable[[], pa.ChunkedArray]

    def filter(self, rows: NDArray[np.bool_]) -> Numbers:
        return Numbers(self.values[rows], lambda: self.text().filter(rows))


def numbers_or_text(column: pa.ChunkedArray, text: Callable[[], pa.ChunkedArray]) -> Numbers | pa.ChunkedArray:
    """For a column of numbers in Arrow. What NaN and infinity mean is left to the rules for text."""
    values = column.to_numpy()
    values = shortest_decimals(values) if values.dtype == np.float32 else values.astype(np.float64, copy=False)
    is_plain = np.count_nonzero(np.isfinite(values)) == len(column) - column.null_count
    return Numbers(values, functools.cache(text)) if is_plain else text()


@dataclass(frozen=True, eq=False)
class Table:
    """Cells as stripped text, by column. `lines[i]` is where row i stands in the file."""

    names: list[str] | None
    columns: list[pa.ChunkedArray | Numbers]
    lines: NDArray[np.int64]
    separator: str  #: It is empty if the file is not text.

    def name(self, index: int) -> str:
        return self.names[index] if self.names else f"x{index}"

    def text(self, index: int) -> pa.ChunkedArray:
        return column.text() if isinstance(column := self.columns[index], Numbers) else column

    def numbers(self, index: int) -> NDArray[np.float64] | None:
        """The column's values, if they have been read as numbers already."""
        return column.values if isinstance(column := self.columns[index], Numbers) else None

    def empty_cells(self, index: int) -> NDArray[np.bool_]:
        values = self.numbers(index)
        return pc.equal(self.text(index), "").to_numpy() if values is None else np.isnan(values)

    @property
    def width(self) -> int:
        return len(self.columns)

    def named(self, name: str) -> list[int]:
        """The column of exactly this name, or else those whose names differ from it in nothing that matters."""
        alike = self._by_key.get(name_key(name), [])
        return [i for i in alike if self.name(i) == name] or alike

    @functools.cached_property
    def _by_key(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for i in range(self.width):
            found.setdefault(name_key(self.name(i)), []).append(i)
        return found

    def find(self, key: str, option: str) -> int:
        """The column that the user gave to `option`, by its name or its position."""
        found = self.named(key)
        if len(found) == 1:
            return found[0]
        if re.fullmatch(r"-?[0-9]{1,9}", key) and -self.width <= int(key) < self.width:
            return int(key) % self.width
        names = ", ".join(repr(self.name(i)) for i in range(min(self.width, 30)))
        raise InputError(f"{option} {key!r} names no single column; the columns are {names}")

    def without(self, rows: NDArray[np.bool_]) -> Table:
        if not rows.any():
            return self
        return replace(self, columns=[column.filter(~rows) for column in self.columns], lines=self.lines[~rows])

    def is_empty(self, index: int) -> bool:
        return bool(self.empty_cells(index).all())

    def empty_rows(self) -> NDArray[np.bool_]:
        empty = np.ones(len(self.lines), bool)
        for index in range(self.width):
            if empty.any():
                empty &= self.empty_cells(index)
        return empty


def check_size(rows: int, width: int) -> None:
    if rows * width > MAX_CELLS:
        raise InputError(f"it has more than {MAX_CELLS:,} cells, the limit for a table")


def report_skipped(lines: Sequence[int], reason: str) -> None:
    if lines:
        listed = ", ".join(map(str, lines[:10])) + (f" and {len(lines) - 10:,} more" if len(lines) > 10 else "")
        warnings.warn(f"skipped {'line' if len(lines) == 1 else 'lines'} {listed}: {reason}", stacklevel=2)


def table_of(
    rows: Iterator[Row],
    separator: str,
    options: ReadOptions,
    expected: Expected,
    split_at_once: Callable[[Start], Table | None] = lambda start: None,
) -> Table:
    """The table in these rows. Once its start is known, `split_at_once` may give the rest in a quicker way."""
    head = _next_batch(rows)
    start = find_start([row for row in head if any(row.cells)], options, expected)
    if expected.keeps_gaps:  # Rows of gaps may come before the first that has a value.
        top = max([0, *(row.line for row in head if row.line < start.line and any(row.cells))])
        start = start._replace(
            line=next(row.line for row in head if row.line > top and len(row.cells) >= start.width - 1 and row.cells)
        )
    above = [row for row in head if row.line < start.line]
    body = itertools.chain((row for row in head if row.line >= start.line), rows)
    table, blank = split_at_once(start), [row.line for row in above if not any(row.cells)]
    if table is None or (expected.keeps_gaps and table.empty_rows().any()):  # Arrow takes an empty line for gaps.
        table = _gathered(body, start.width, separator, blank)
    empty = table.empty_rows() & (not expected.keeps_gaps)
    titles, repeats = [row for row in above if any(row.cells)], _repeats(table, above, start)
    report_skipped([row.line for row in titles if row.line != start.header_line], "a title or units above the table")
    report_skipped(sorted([*blank, *table.lines[empty].tolist()]), "no values")
    report_skipped(table.lines[repeats].tolist(), "the header again")
    return _with_names(table.without(empty | repeats), start)


def _repeats(table: Table, above: list[Row], start: Start) -> NDArray[np.bool_]:
    """The rows that repeat the header or its units, as where files have been joined."""
    if start.names and any(
        table.numbers(i) is not None and name and not is_number(name) for i, name in enumerate(start.names)
    ):
        return np.zeros(len(table.lines), bool)
    heads = [[*map(name_key, row.cells)] for row in above if row.line >= (start.header_line or start.line)]
    if not heads:
        return np.zeros(len(table.lines), bool)
    firsts = pa.array(
        {mark + cell.lower() for row in above for cell in row.cells for mark in ("", "\ufeff")}, pa.string()
    )
    repeats = np.all([pc.is_in(pc.utf8_lower(table.text(i)), firsts).to_numpy() for i in (0, -1)], 0)
    for row in np.flatnonzero(repeats):
        keys = [name_key(table.text(i)[row].as_py().strip("\ufeff")) for i in range(table.width)]
        if keys not in heads and sorted(keys) == sorted(heads[0]):
            raise InputError(f"line {table.lines[row]} is a second header, with the columns in another order")
        repeats[row] = keys in heads and any(keys)
    return repeats


def _next_batch(rows: Iterator[Row]) -> list[Row]:
    batch, cells, filled = [], 0, 0
    for row in rows:
        batch.append(row)
        cells, filled = cells + len(row.cells), filled + any(row.cells)
        if cells >= _CELLS_IN_A_BATCH and filled >= _FEWEST_ROWS_IN_A_BATCH:
            break
    return batch


def _gathered(rows: Iterator[Row], width: int, separator: str, blank: list[int]) -> Table:
    """The numbers of empty lines are added to `blank`."""
    chunks = []
    lines: list[int] = []
    while batch := _next_batch(rows):
        for line, cells in batch:
            if any(cells) and (len(cells) < width or any(cells[width:])):
                raise InputError(
                    f"line {line} has {len(cells)} cells where the others have {width} (separator {separator!r}). "
                    "Mend that line, or give --sep or --skip-rows"
                )
            (blank if len(cells) < width else lines).append(line)
        check_size(len(lines), width)
        full = [cells for _, cells in batch if len(cells) >= width]
        chunks.append([pa.array([cells[i] for cells in full], pa.string()) for i in range(width)])
    return Table(None, [pa.chunked_array(column) for column in zip(*chunks, strict=True)], np.array(lines), separator)


def _with_names(table: Table, start: Start) -> Table:
    """A column with no name and no values is left out: it comes from a separator at the start or end of each line."""
    if start.names:
        kept = [i for i, name in enumerate(start.names) if name or not table.is_empty(i)]
        return replace(
            table, names=distinct_names([start.names[i] for i in kept]), columns=[table.columns[i] for i in kept]
        )
    first, last = (
        next(i for i in order if start.kinds[i].may_be_empty or not table.is_empty(i))
        for order in (range(table.width), reversed(range(table.width)))
    )
    return replace(table, columns=table.columns[first : last + 1])


def distinct_names(names: list[str]) -> list[str]:
    names = [name or f"unnamed{i}" for i, name in enumerate(names)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} columns are named {name!r}; rename them, or give --no-header if that line is data")
    return names
