"""A table's columns of text as categories or labels."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tmhw.data.read import cells
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.table import Table, report_skipped
from tmhw.errors import InputError


def labelled_rows(table: Table, label: int, options: ReadOptions, holds_numbers: bool = False) -> Table:
    """The rows that have a value in this column. Any other is an error, unless the user lets it go."""
    column = table.columns[label]
    is_numeric = holds_numbers or all(
        cell in cells.NO_NUMBER or cells.is_number(cell) for cell in column.unique().to_pylist()
    )
    gaps = [*(cells.NO_NUMBER if is_numeric else cells.BLANK), *options.missing]
    blank = pc.is_in(column, pa.array(gaps)).to_numpy()
    if blank.any() and (not options.drop_unlabelled or blank.all()):
        rows = "1 row has" if blank.sum() == 1 else f"{blank.sum():,} rows have"
        raise InputError(
            f"{rows} no label in column {table.name(label)!r}, the first on line "
            f"{table.lines[blank.argmax()]}. Give --drop-unlabelled to leave them out, or --label for another column"
        )
    report_skipped(table.lines[blank].tolist(), f"no value in column {table.name(label)!r}")
    return table.without(blank)


def read_words(
    table: Table, index: int, options: ReadOptions, known: Sequence[str] | None = None
) -> NDArray[np.object_]:
    """A column as text, None where blank. Spellings that differ only in case, or as 1 and 1.0 do, become one."""

    def key(word: str) -> object:
        if options.keep_case:
            return word
        value = cells.number(word, options.decimal or ".") if len(word) < 16 else None
        return word.casefold() if value is None else value

    found, counts = table.columns[index].value_counts().flatten()
    distinct, blanks = found.to_pylist(), cells.BLANK | set(options.missing)
    commonest_first = [distinct[i] for i in np.argsort(-counts.to_numpy(), kind="stable") if distinct[i] not in blanks]
    spelling: dict[object, str] = {}
    for word in commonest_first if known is None else known:
        spelling.setdefault(key(word), word)
    exact = set(known or ())
    meaning = {word: word if word in exact else spelling.get(key(word), word) for word in commonest_first}
    changed = next((word for word in commonest_first if meaning[word] != word), None)
    if changed is not None and known is None:
        warnings.warn(
            f"column {table.name(index)!r}: reading {changed!r} as {meaning[changed]!r}; "
            "--keep-case keeps every spelling apart",
            stacklevel=2,
        )
    return np.array([meaning.get(word) for word in distinct], object)[
        pc.index_in(table.columns[index], found).to_numpy()
    ]
