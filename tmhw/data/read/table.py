"""Finding the rows, columns and header in a delimited text file, as people and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import itertools
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tmhw.data.read import cells
from tmhw.errors import InputError

MAX_CELLS = 100_000_000
_SEPARATORS = "\t;|,"  # on a tie the rarer character wins: commas may be decimal marks
_SAMPLE_ROWS = 300

Row = tuple[int, list[str]]  # a line number and its cells


@dataclass(frozen=True)
class Layout:
    """What the user says about a file. None means: work it out, or stop if it is in doubt."""

    encoding: str = "utf-8-sig"
    separator: str | None = None
    header: bool | None = None
    skip_rows: int = 0


@dataclass(frozen=True)
class Table:
    """Cells as stripped text, by column. `lines[i]` is where row i stands in the file."""

    names: list[str] | None
    columns: list[tuple[str, ...]]
    lines: list[int]
    separator: str

    def name(self, index: int) -> str:
        return self.names[index] if self.names else f"x{index}"

    @property
    def width(self) -> int:
        return len(self.columns)

    def named(self, name: str) -> list[int]:
        """The column of exactly this name, or else those whose names differ from it in nothing that matters."""
        names = [self.name(i) for i in range(self.width)]
        if name in names:
            return [names.index(name)]
        return [i for i, other in enumerate(names) if name_key(other) == name_key(name)]

    def find(self, key: str, option: str) -> int:
        """The column that the user gave to `option`, by its name or its position."""
        found = self.named(key)
        if len(found) == 1:
            return found[0]
        if re.fullmatch(r"-?[0-9]{1,9}", key) and -self.width <= int(key) < self.width:
            return int(key) % self.width
        names = ", ".join(repr(self.name(i)) for i in range(min(self.width, 30)))
        raise InputError(f"{option} {key!r} names no single column; the columns are {names}")


def name_key(name: str) -> str:
    """A name or word without the differences that nobody means: case, and spaces against underscores."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def parse_table(data: bytes, layout: Layout) -> Table:
    """Split a file's bytes into a table."""
    try:
        text = data.decode(layout.encoding)
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"it is not text in this encoding ({error}). Save it as CSV in UTF-8, "
            "or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None
    if "\0" in text:
        raise InputError("it holds NUL bytes, so it is not a text table. If it is UTF-16, give --encoding utf-16-le")
    text = unicodedata.normalize("NFC", text).removeprefix("\ufeff").rstrip("\x1a")
    separator = layout.separator or _find_separator(text, layout.skip_rows)
    rows: list[Row] = []
    count = 0
    for row in _rows(text, separator, layout.skip_rows, strict=True):
        rows.append(row)
        count += len(row[1])
        if count > MAX_CELLS:
            raise InputError(f"it has more than {MAX_CELLS:,} cells, the limit for a table")
    if not rows:
        raise InputError("it is empty")
    width = _usual_width(rows)[0]
    header, body = _split_header(rows, width, layout.header)
    if not body:
        raise InputError("it has a header but no rows")
    for line, row_cells in body:
        if len(row_cells) < width or any(row_cells[width:]):
            raise InputError(
                f"line {line} has {len(row_cells)} cells where the others have {width} (separator {separator!r}). "
                "Mend that line, or give --sep or --skip-rows"
            )
    columns = list(zip(*(row_cells for _, row_cells in body), strict=False))[:width]
    names = None if header is None else [*header, ""][:width]
    # A column with no name and no values comes from a separator at the start or end of each line.
    kept = [i for i in range(width) if (names and names[i]) or any(columns[i])]
    if kept and not names:  # between others it holds a place
        kept = list(range(kept[0], kept[-1] + 1))
    names = names and _distinct_names([names[i] for i in kept])
    return Table(names, [columns[i] for i in kept], [line for line, _ in body], separator)


def _rows(text: str, separator: str, skip: int, strict: bool) -> Iterator[Row]:
    lines: Iterator[str] = itertools.islice(io.StringIO(text, newline=""), skip, None)
    if separator == " ":
        lines = (line.strip() for line in lines)
    # Strict mode would reject a space after a closing quote, so an open quote is caught by its effect instead.
    reader = csv.reader(itertools.chain(lines, ["\0"]), delimiter=separator, skipinitialspace=True)
    line = skip + 1
    try:
        for row in reader:
            if row and row[-1].endswith("\0"):
                if strict and row != ["\0"]:
                    raise InputError(f"line {line} opens a quote that is never closed")
                return
            stripped = [sys.intern(cell.strip()) for cell in row]
            if any(stripped):
                yield line, stripped
            line = skip + reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"line {line} cannot be read ({error}); is a quote left open?") from None


def _usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The most common number of cells, and how many rows have it. Of equally common widths, the later."""
    return Counter(len(row) for _, row in reversed(rows)).most_common(1)[0]


def _find_separator(text: str, skip: int) -> str:
    start = text[: 1 << 22]
    for candidates in (_SEPARATORS, " "):
        agreeing = {}
        for separator in candidates:
            rows = list(itertools.islice(_rows(start, separator, skip, strict=False), _SAMPLE_ROWS))
            wide = [row for row in rows if len(row[1]) > 1]
            if 2 * len(wide) >= len(rows) > 0:
                agreeing[separator] = _usual_width(wide)[1]
        if agreeing:
            return max(agreeing, key=lambda separator: agreeing[separator])
    return ","


def _is_title(row: list[str], width: int) -> bool:
    filled = [cell for cell in row if cell]
    if len(filled) == 1:
        return width > 1 and not cells.is_number(filled[0]) and (len(row) != width or width > 2 or bool(row[0]))
    return (len(row) != width and len(row) != width - 1) or 2 * len(filled) <= width


def _split_header(rows: list[Row], width: int, has_header: bool | None) -> tuple[list[str] | None, list[Row]]:
    sample = [row for _, row in rows[min(len(rows) // 2, 20) :][:_SAMPLE_ROWS] if len(row) >= width]
    numeric = [i for i in range(width) if _mostly_numbers([row[i] for row in sample])]

    def holds_data(row: list[str]) -> bool:
        values = [row[i] for i in numeric if i < len(row) and not cells.is_missing_number(row[i])]
        return bool(values) and all(cells.is_number(value) for value in values) and len(row) >= width - 1

    first = 0
    while first < len(rows) - 1 and _is_title(rows[first][1], width) and not holds_data(rows[first][1]):
        first += 1
    (line, top), rest = rows[first], rows[first + 1 :]
    if has_header is None:
        has_header = _looks_like_header(line, top, [row for _, row in rest if len(row) >= width], numeric)
    if not has_header:
        skipped = next((row for row in rows[:first] if sum(map(bool, row[1])) > 1), None)
        if skipped:
            raise InputError(
                f"line {skipped[0]} is neither a header nor a full row; if it is a title, give --skip-rows"
            )
        return None, rows[first:]
    trailing_separator = len(top) == width - 1 and not any(row[-1] for row in sample)
    if (len(top) < width and not trailing_separator) or any(top[width:]):
        raise InputError(
            f"the header on line {line} has {len(top)} cells but the rows have {width}. "
            "Mend it, or give --sep or --skip-rows"
        )
    return [top[0].removeprefix("# "), *top[1:]], rest


def _mostly_numbers(column: list[str]) -> bool:
    present = [cell for cell in column if not cells.is_missing_number(cell)]
    return 2 * sum(map(cells.is_number, present)) > len(present)


def _looks_like_header(line: int, top: list[str], rest: list[list[str]], numeric: list[int]) -> bool:
    doubt = InputError(f"cannot tell whether line {line} is a header; give --header or --no-header")
    values = [top[i] for i in numeric if i < len(top) and not cells.is_missing_number(top[i])]
    words = sum(not cells.is_number(value) for value in values)
    # In a column of a few repeated words, a row of data repeats one of them and a name does not.
    repeats = []
    for i in set(range(len(top))) - set(numeric):
        below = {row[i] for row in rest if i < len(row)}
        if top[i] and 5 * len(below) <= len(rest):
            repeats.append(name_key(top[i]) in {name_key(cell) for cell in below})
    if words:
        if 2 * words < len(values) and any(repeats):
            raise doubt
        return True
    if len(values) >= 3 and any(values == [str(start + i) for i in range(len(values))] for start in (0, 1)):
        if repeats and not any(repeats):
            return True
        raise doubt
    if values:
        if repeats and not any(repeats):
            raise doubt
        return False
    if any(repeats) != all(repeats) and repeats:
        raise doubt
    return not any(repeats) and bool(rest)


def _distinct_names(names: list[str]) -> list[str]:
    names = [name or f"unnamed{i}" for i, name in enumerate(names)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} columns are named {name!r}; rename them, or give --no-header if that line is data")
    return names
