"""A table's columns of text as numbers, categories or labels."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmhw.data.read import cells
from tmhw.data.read.table import Layout, Table, name_key
from tmhw.errors import InputError

_IDENTIFIER_NAME = re.compile(r"(.*[ .])?(id|index|uuid|unnamed\d+|unnamed: \d+)")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a data file. Columns are given by name, or by position counting from 0."""

    layout: Layout = field(default_factory=Layout)
    decimal: str | None = None
    label: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    missing: Sequence[str] = ()
    keep_case: bool = False
    drop_unlabelled: bool = False
    segment: int | None = None
    hop: int | None = None
    group: Sequence[str] = ()


def _is_blank(cell: str, options: ReadOptions) -> bool:
    return cell in cells.BLANK or cell in options.missing


def labelled_rows(table: Table, label: int, options: ReadOptions) -> Table:
    numeric = all(cells.is_number(cell) or cells.is_missing_number(cell) for cell in set(table.columns[label]))
    blank = [_is_blank(cell, options) or (numeric and cells.is_missing_number(cell)) for cell in table.columns[label]]
    if not any(blank):
        return table
    if not options.drop_unlabelled or all(blank):
        raise InputError(
            f"{sum(blank):,} rows have no label in column {table.name(label)!r}, the first on line "
            f"{table.lines[blank.index(True)]}. Give --drop-unlabelled to leave them out, or --label for another column"
        )
    rows = [row for row, unlabelled in enumerate(blank) if not unlabelled]
    columns = [tuple(column[row] for row in rows) for column in table.columns]
    return Table(table.names, columns, [table.lines[row] for row in rows], table.separator)


def is_numeric(table: Table, index: int, options: ReadOptions) -> bool:
    counts = Counter(table.columns[index])
    present = [cell for cell in counts if not cells.is_missing_number(cell) and cell not in options.missing]
    dressed = [cell for cell in present if cells.is_dressed_number(cell)]
    if 2 * len(dressed) > len(present):
        raise InputError(
            f"column {table.name(index)!r} holds amounts, dates or hex such as {dressed[0]!r}. Write them as plain "
            "numbers, or give --categorical or --ignore with the column's name"
        )
    numbers = [cell for cell in present if cells.is_number(cell)]
    by_rows = 2 * sum(counts[cell] for cell in numbers) >= sum(counts[cell] for cell in present)
    return by_rows or 2 * len(numbers) > len(present)


def read_numbers(table: Table, indices: list[int], options: ReadOptions) -> dict[int, NDArray[Any]]:
    distinct = list(dict.fromkeys(cell for i in indices for cell in dict.fromkeys(table.columns[i])))
    decimal = options.decimal or cells.decimal_mark(distinct, table.separator)
    meaning = {
        cell: np.nan if cells.is_missing_number(cell) or cell in options.missing else cells.number(cell, decimal)
        for cell in distinct
    }
    faulty = {cell for cell, value in meaning.items() if value is None or np.isinf(value)}
    for i in indices if faulty else ():
        for line, cell in zip(table.lines, table.columns[i], strict=True):
            if cell in faulty:
                raise InputError(
                    f"line {line} has {cell!r} in column {table.name(i)!r}, which holds numbers. Mend it, or give "
                    "--missing if it means no value, --categorical if it holds codes, or --skip-rows for a title"
                )
    return {i: np.array([meaning[cell] for cell in table.columns[i]], np.float64) for i in indices}


def read_words(
    table: Table, index: int, options: ReadOptions, known: Sequence[str] | None = None
) -> NDArray[np.object_]:
    """A column as text, None where blank. Spellings that differ only in case, or as 1 and 1.0 do, become one."""

    def key(word: str) -> object:
        if options.keep_case:
            return word
        value = cells.number(word, options.decimal or ".") if len(word) < 16 else None
        return word.casefold() if value is None else value

    counts = Counter(cell for cell in table.columns[index] if not _is_blank(cell, options))
    spelling: dict[object, str] = {}
    for word in known if known is not None else (word for word, _ in counts.most_common()):
        spelling.setdefault(key(word), word)
    exact = set(known or ())
    meaning = {word: word if word in exact else spelling.get(key(word), word) for word in counts}
    changed = next((word for word in counts if meaning[word] != word), None)
    if changed is not None and known is None:
        warnings.warn(
            f"column {table.name(index)!r}: reading {changed!r} as {meaning[changed]!r}; "
            "--keep-case keeps every spelling apart",
            stacklevel=2,
        )
    return np.array([meaning.get(cell) for cell in table.columns[index]], object)


def read_labels(table: Table, index: int, options: ReadOptions) -> NDArray[Any]:
    words = read_words(table, index, options)
    distinct = set(words)
    if len(distinct) > max(20, len(words) // 2) or (len(distinct) > 10 and all(map(cells.is_number, distinct)) and any(
        re.search(r"[.,]\d*[1-9]", word) for word in distinct
    )):  # fmt: skip
        raise InputError(
            f"the label column {table.name(index)!r} has {len(distinct):,} different values in {len(words):,} rows, "
            "so it looks like a measurement or an identifier. Name the column of classes with --label"
        )
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", word) for word in distinct):
        return words.astype(np.int64)
    return words


def refuse_identifier(name: str, values: NDArray[Any]) -> None:
    if len(values) < 10:
        return
    distinct = len(set(values.tolist()))
    counter = values.dtype != object and bool((np.diff(np.sort(values)) == 1).all())
    if counter or (
        distinct > 0.9 * len(values) and (values.dtype == object or _IDENTIFIER_NAME.fullmatch(name_key(name)))
    ):
        raise InputError(
            f"column {name!r} looks like an identifier: {distinct:,} different values in {len(values):,} rows. "
            f"Leave it out with --ignore {name!r}, or learn from it with --keep {name!r}"
        )
