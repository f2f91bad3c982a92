"""Telling a table's title, its header and its first row of data apart."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tmhw.data.read import cells
from tmhw.data.read.cells import name_key
from tmhw.data.read.options import ReadOptions
from tmhw.errors import InputError

_SAMPLE_ROWS = 300
#: The rows that show what a column holds are taken from below so many, which may be titles.
_LONGEST_TITLE = 20


class Row(NamedTuple):
    line: int
    cells: list[str]


class Kind(NamedTuple):
    """What a column holds."""

    numbers: bool = False
    words: frozenset[str] = frozenset()  #: The keys of its words, if it repeats a few.
    may_be_empty: bool = False


class Expected(NamedTuple):
    """What a model knows of the table. By default nothing is known, and the rows themselves must show it."""

    names: frozenset[str] = frozenset()  #: The keys of the names that a header must have.
    #: What each column holds in a table of the given width, or None if the model takes no such table.
    kinds: Callable[[int], list[Kind] | None] = lambda width: None
    keeps_gaps: bool = False  #: Whether a row of nothing but separators is a row.


class Start(NamedTuple):
    """Where the data begins, and its form."""

    line: int
    kinds: list[Kind]
    names: list[str] | None = None
    header_line: int | None = None

    @property
    def width(self) -> int:
        return len(self.kinds)


def usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The most common number of cells, and how many rows have it. Of equally common widths, the later."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0]


def find_start(rows: list[Row], options: ReadOptions, expected: Expected) -> Start:
    """From a file's first rows that are not empty."""
    if not rows:
        raise InputError("it is empty")
    width = usual_width(rows)[0]
    known = expected.kinds(width)
    if options.header is not False and not all(map(cells.is_number, expected.names)):
        for at, row in enumerate(rows[:_SAMPLE_ROWS]):
            if len(row.cells) >= len(expected.names) and expected.names <= set(map(name_key, _names_in(row))):
                return _below_header(rows[at:], usual_width(rows[at:])[0], options)

    kinds, first = known or _kinds_in(rows, width, options), 0
    while first < len(rows) - 1 and _is_title(rows[first].cells, kinds, bool(known), options):
        first += 1
    below = [row.cells for row in rows[first + 1 :] if len(row.cells) >= width]
    kinds = known or _kinds_in(rows[first:], width, options)
    if _is_header(rows[first], below, kinds, options) if options.header is None else options.header:
        return _below_header(rows[first:], width, options)
    if sparse := [row.line for row in rows[:first] if sum(map(bool, row.cells)) > 1]:
        raise InputError(f"line {sparse[0]} is neither a header nor a full row; if it is a title, give --skip-rows")
    return Start(rows[first].line, kinds)


def _kinds_in(rows: list[Row], width: int, options: ReadOptions) -> list[Kind]:
    """What the columns hold below the first row. Its copies are left out, since a header may come again."""
    below = [row.cells for row in rows[1:] if len(row.cells) >= width and row.cells != rows[0].cells] or [rows[0].cells]
    sample, kinds = below[min((len(below) - 1) // 2, _LONGEST_TITLE) :][:_SAMPLE_ROWS], []
    for i in range(width):
        present = [row[i] for row in sample if i < len(row) and _is_present(row[i], options)]
        if 2 * sum(map(cells.is_number, present)) > len(present):
            kinds.append(Kind(numbers=True))
        else:
            words = frozenset(map(name_key, {row[i] for row in below if i < len(row)}))
            kinds.append(Kind(words=words) if 5 * len(words) <= len(below) else Kind())
    return kinds


def _names_in(header: Row) -> list[str]:
    return [header.cells[0].removeprefix("# "), *header.cells[1:]]  # numpy.savetxt writes the header as a comment


def _below_header(rows: list[Row], width: int, options: ReadOptions) -> Start:
    names, kinds, first = _names_in(rows[0]), _kinds_in(rows, width, options), 1
    if len(rows) == 1:
        raise InputError("it has a header but no rows")
    if len(names) == width - 1:  # R gives the rows names, but not their column. Other rows end with a separator.
        names = ["", *names] if any(row.cells[-1] for row in rows[1:]) else [*names, ""]
    if len(names) < width or any(names[width:]):
        raise InputError(
            f"the header on line {rows[0].line} has {len(names)} cells but the rows have {width}. "
            "Mend it, or give --sep or --skip-rows"
        )
    while first < min(4, len(rows) - 1) and _holds_units(
        rows[first].cells, _kinds_in(rows[first:], width, options), options
    ):
        first += 1
    return Start(rows[first].line, kinds, names[:width], rows[0].line)


def _holds_units(row: list[str], kinds: list[Kind], options: ReadOptions) -> bool:
    """Units are words above numbers, in a row that has no number and none of the words that its columns repeat."""
    repeats = any(name_key(cell) in kind.words for cell, kind in zip(row, kinds, strict=False) if cell)
    return bool(_among_numbers(row, kinds, options)) and not repeats and not any(map(cells.is_number, row))


def _is_present(cell: str, options: ReadOptions) -> bool:
    return cell not in cells.NO_NUMBER and cell not in options.missing


def _among_numbers(row: list[str], kinds: list[Kind], options: ReadOptions) -> dict[int, str]:
    """What the row has in the columns of numbers, by position."""
    pairs = enumerate(zip(row, kinds, strict=False))
    return {i: cell for i, (cell, kind) in pairs if kind.numbers and _is_present(cell, options)}


def _is_title(row: list[str], kinds: list[Kind], is_known: bool, options: ReadOptions) -> bool:
    """A title has few cells, and is no row of data with gaps."""
    width, filled, values = len(kinds), [cell for cell in row if cell], _among_numbers(row, kinds, options).values()
    if all(map(cells.is_number, values)) and (len(row) >= width - 1 if values else is_known and len(row) == width):
        return False
    if len(filled) == 1:
        return width > 1 and not cells.is_number(filled[0]) and (len(row) != width or width > 2 or bool(row[0]))
    return len(row) not in (width, width - 1) or 2 * len(filled) <= width


def _is_header(top: Row, below: list[list[str]], kinds: list[Kind], options: ReadOptions) -> bool:
    """A name is a word above numbers, or a word that its column does not repeat. Signs both ways are a doubt."""
    values = _among_numbers(top.cells, kinds, options)
    numbers = {i: cell for i, cell in values.items() if cells.is_number(cell)}
    words = [cell for i, cell in values.items() if i not in numbers]
    repeats = [
        name_key(cell) in kind.words for cell, kind in zip(top.cells, kinds, strict=False) if cell and kind.words
    ]
    repeats_none = bool(repeats) and not any(repeats)
    counts_up = len(numbers) >= 3 and any(
        list(numbers.values()) == [str(start + i) for i in range(len(numbers))] for start in (0, 1)
    )
    if words:
        is_typo = len(words) == 1 and not words[0][0].isalpha()
        if repeats_none or len(words) >= max(2, len(numbers)):
            return True
        if not numbers and sum(repeats) + (is_typo and any(repeats)) < 2:  # the label's name may be one of its classes
            return True
        if numbers and not repeats and not is_typo and (counts_up or _mostly_out_of_range(numbers, below)):
            return True
    elif numbers:
        if counts_up == repeats_none:
            return counts_up
    elif any(repeats) == all(repeats) or not repeats:
        return not any(repeats) and bool(below)
    raise InputError(f"cannot tell whether line {top.line} is a header; give --header or --no-header")


def _mostly_out_of_range(numbers: dict[int, str], below: list[list[str]]) -> bool:
    """Whether these numbers are unlike those below them, as years or wavelengths are when they name columns."""
    outside = 0
    for i, cell in numbers.items():
        own, *others = (cells.any_number(text) for text in [cell, *(row[i] for row in below[:_SAMPLE_ROWS])])
        seen = [value for value in others if value is not None]
        outside += own is not None and bool(seen) and not min(seen) <= own <= max(seen)
    return 2 * outside > len(numbers)
