"""Splitting delimited text into a table.

Python's csv module takes whatever people type, and reads the first rows. If the others are plain, with a line for
each row and a cell for each column, Arrow splits them many times as fast.
"""

from __future__ import annotations

import csv
import functools
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import webencodings

from tmhw.data.read.header import Expected, Row, Start, usual_width
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.table import Table, check_size, numbers_or_text, table_of
from tmhw.errors import InputError

_SEPARATORS = "\t;|,"  # on a tie the rarer character wins: commas may be decimal marks
_SAMPLE_BYTES, _SAMPLE_ROWS = 1 << 20, 300
_LARGE_BYTES, _ROWS_FOR_FRACTIONS = 1 << 20, 50
_PLAIN, _FRACTION = re.compile(r"[-+\d.eE]*"), re.compile(r"\.(\d\d?|\d{4,})\b|\b0\.\d")
#: Text that would split into rows and cells, but into nonsense.
_OTHER_FORMATS = {
    "JSON": rb'\A\s*(\[\s*)?\{\s*"|\A\s*\[\s*\[',
    "XML or HTML": rb"(?i)\A\s*<(\?xml|!doctype|html|table)",
    "ARFF": rb"(?im)^@relation\s",
}
_ADVICE = "Save it as CSV, xlsx or Parquet"


def parse(data: bytes, options: ReadOptions, expected: Expected) -> Table:
    text = _as_utf8(data, options)
    for name, pattern in _OTHER_FORMATS.items():
        if re.search(pattern, text[:_SAMPLE_BYTES]):
            raise InputError(f"it is no delimited table, but {name}. {_ADVICE}")
    if re.match(rb"(?:[^;\n]*\n){0,20}(?:[^;\n]*[,\t|][^;\n]*;\s*?\n){2}", text) and b'";"' not in text:
        text = re.sub(rb";(?=[ \t]*(?:[\r\n]|\Z))", b"", text)  # Each row ends with a semicolon.
    separator = options.separator or _find_separator(text[:_SAMPLE_BYTES], options, expected)
    rows = _checked_rows(text, separator, options.skip_rows)
    return table_of(rows, separator, options, expected, functools.partial(_split_with_arrow, text, separator))


def _as_utf8(data: bytes, options: ReadOptions) -> bytes:
    if options.encoding or not data.isascii():
        data = unicodedata.normalize("NFC", _decoded(data, options)).removeprefix("\ufeff").encode(errors="replace")
    if b"\0" in data:
        raise InputError(f"it is no delimited table: it holds NUL bytes. {_ADVICE}, or give --encoding utf-16-le")
    return data.rstrip(b"\x1a")


def _decoded(data: bytes, options: ReadOptions) -> str:
    """Unless the user names the encoding, the text is Unicode, or else is encoded as the model's training file was."""
    remembered = [options.habits.encoding] if options.habits and options.habits.encoding else []
    for encoding in [options.encoding] if options.encoding else [None, *remembered]:
        try:
            return data.decode(encoding) if encoding else str(webencodings.decode(data, "utf-8", "strict")[0])
        except (UnicodeError, LookupError) as error:
            cause = error
    if b"\0\0" in data:
        raise InputError(f"it is no delimited table, nor any other kind of data file that tmhw reads. {_ADVICE}")
    raise InputError(
        f"it is not text in this encoding ({cause}). Save it as CSV in UTF-8, "
        "or name its encoding, as in --encoding cp1252 or --encoding utf-16"
    )


def _rows(text: bytes, separator: str, skip: int) -> Iterator[Row]:
    file = io.TextIOWrapper(io.BytesIO(text), "utf-8", "replace", newline="")
    lines: Iterator[str] = itertools.islice(file, skip, None)
    if separator == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    # Strict mode would reject a space after a closing quote. Instead, a quote that is left open swallows a last NUL.
    reader = csv.reader(itertools.chain(lines, ["\0"]), delimiter=separator, skipinitialspace=True)
    line = skip + 1
    try:
        for cells in reader:
            if cells == ["\0"] and skip + reader.line_num == line:
                return
            if cells and cells[-1].endswith("\0"):
                raise InputError(f"line {line} opens a quote that is never closed")
            yield Row(line, [cell.strip() for cell in cells])
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line} cannot be read ({error}); is a quote left open?") from None


def _checked_rows(text: bytes, separator: str, skip: int) -> Iterator[Row]:
    """A cell may hold several lines. If they look like rows of the table, two stray quotes have swallowed them."""
    for row in _rows(text, separator, skip):
        joined = separator.join(row.cells)
        lines = [line for line in joined.splitlines() if line]
        if len(lines) > 1 and {line.count(separator) for line in lines} == {len(row.cells) - 1} != {0}:
            raise InputError(
                f"line {row.line} opens a quote that makes one row of {len(lines)} lines, though each looks like a "
                "row. Remove the stray quotes"
            )
        yield row


def _find_separator(start: bytes, options: ReadOptions, expected: Expected) -> str:
    """The separator that gives the most rows of one width."""
    usual = _SEPARATORS
    if habits := options.habits:
        usual = usual if habits.separator in usual + " " else habits.separator + usual
        if habits.decimal == "," and expected.kinds(1):  # a model of one column, whose 1,5 is a single number
            usual = usual.replace(",", "") if habits.separator != "," else usual
    agreeing = {}
    for separator in usual + " ":
        rows = list(itertools.islice(_readable_rows(start, separator, options.skip_rows), _SAMPLE_ROWS))
        wide = [row for row in rows if len(row.cells) > 1]
        if 2 * len(wide) >= len(rows) > 0:
            agreeing[separator] = usual_width(wide)[1]
    if agreeing:
        best = max(agreeing, key=lambda separator: (separator != " ", agreeing[separator]))
        # Columns that are lined up with spaces may have a tab among them.
        is_lined_up = best == "\t" and 2 * len(re.findall(rb"(?m)^.*[\d.]  +[-\d]", start[:9999])) > start.count(
            b"\n", 0, 9999
        )
        return " " if agreeing.get(" ", 0) + is_lined_up > agreeing[best] and best == "\t" else best
    return (habits and habits.separator.strip()) or ","


def _readable_rows(start: bytes, separator: str, skip: int) -> Iterator[Row]:
    """Under the wrong separator, or where the sample is cut off, a quote may well seem to stay open."""
    try:
        yield from (row for row in _rows(start, separator, skip) if any(row.cells))
    except InputError:
        return


def _split_with_arrow(text: bytes, separator: str, start: Start) -> Table | None:
    """The rows from the start on, or None if they are not plain."""
    line_ends, is_quoted = _count(text, b"\n"), b'"' in text
    check_size((line_ends or _count(text, b"\r")) - start.line, start.width)
    if separator == " " or not separator.isascii():
        return None
    if is_quoted and (b' "' in text or text.count(b'"') % 2 or text.count(b"\r") != text.count(b"\r\n")):
        return None
    read = functools.partial(_read_columns, text, separator, start, is_quoted)
    fractions = _columns_of_fractions(text, separator, start)
    columns = (fractions and read(fractions)) or read(fractions := set())
    if not columns:
        return None
    lines = np.arange(len(columns[0])) + start.line
    if is_quoted and lines[-1] != line_ends + (not text.endswith(b"\n")):
        return None
    as_text = functools.cache(lambda: read(set()))
    for i in fractions:  # one at a time, so that the table is never held twice
        columns[i] = numbers_or_text(columns[i], functools.partial(lambda at: as_text()[at], i))
    return Table(None, columns, lines, separator)


def _columns_of_fractions(text: bytes, separator: str, start: Start) -> set[int]:
    """In a large file, those that begin as plain numbers of which one has a dot that cannot group thousands."""
    if len(text) < _LARGE_BYTES:
        return set()
    rows = itertools.islice(_readable_rows(text[:_LARGE_BYTES], separator, start.line - 1), _ROWS_FOR_FRACTIONS)
    columns = zip(*(row.cells for row in rows if len(row.cells) == start.width), strict=True)
    return {
        i for i, cells in enumerate(columns) if all(map(_PLAIN.fullmatch, cells)) and any(map(_FRACTION.search, cells))
    }


def _read_columns(
    text: bytes, separator: str, start: Start, is_quoted: bool, fractions: set[int]
) -> list[pa.ChunkedArray]:
    """Floats for the `fractions` and stripped text for the others, or none if Arrow cannot read them so."""
    types = {str(i): pa.float64() if i in fractions else pa.string() for i in range(start.width)}
    try:
        columns: list[pa.ChunkedArray] = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(column_names=[*types], skip_rows=start.line - 1, block_size=1 << 22),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=is_quoted, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types, null_values=[""]),
        ).columns
    except pa.ArrowInvalid:
        return []
    for i, column in enumerate(columns):
        if i not in fractions and any(map(_may_hold_whitespace, column.chunks)):
            columns[i] = pc.utf8_trim_whitespace(column)
    return columns


def _may_hold_whitespace(chunk: pa.StringArray) -> bool:
    """Taken as signed, a byte of any whitespace in UTF-8 is at most that of a space."""
    return bool((np.frombuffer(chunk.buffers()[2] or b"", np.int8) <= ord(" ")).any())


def _count(text: bytes, byte: bytes) -> int:
    """NumPy does this many times as fast as `bytes.count`."""
    codes = np.frombuffer(text, np.uint8)
    pieces = (codes[at : at + _LARGE_BYTES] for at in range(0, len(codes), _LARGE_BYTES))
    return sum(int(np.count_nonzero(piece == byte[0])) for piece in pieces)
