"""A table's columns of text as categories or labels."""

from __future__ import annotations

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tmhw.data.read import cells
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.table import Table, report_skipped
from tmhw.errors import InputError


def labelled_rows(
    table: Table, label: int, options: ReadOptions, holds_numbers: bool = False, role: str = "label"
) -> Table:
    """The rows that have a value in this column. Any other is an error, unless the user lets it go."""
    blank = _gaps_in(table, label, options, holds_numbers)
    if blank.any() and (not options.drop_unlabelled or blank.all()):
        rows = "1 row has" if blank.sum() == 1 else f"{blank.sum():,} rows have"
        flag = "--label" if role == "label" else f"--{role}-column"
        raise InputError(
            f"{rows} no {role} in column {table.name(label)!r}, the first on line "
            f"{table.lines[blank.argmax()]}. Give --drop-unlabelled to leave them out, or {flag} for another column"
        )
    report_skipped(table.lines[blank].tolist(), f"no value in column {table.name(label)!r}")
    return table.without(blank)


def _gaps_in(table: Table, index: int, options: ReadOptions, holds_numbers: bool) -> NDArray[np.bool_]:
    if table.numbers(index) is not None and not options.missing:
        return table.empty_cells(index)
    distinct = table.text(index).unique().to_pylist()
    is_numeric = holds_numbers or all(cell in cells.NO_NUMBER or cells.is_number(cell) for cell in distinct)
    gaps = [*(cells.NO_NUMBER if is_numeric else ()), *_gaps_among(distinct, options)]
    return pc.is_in(table.text(index), pa.array(gaps)).to_numpy()


def _gaps_among(words: list[str], options: ReadOptions) -> set[str]:
    """What stands for a gap. If -200 does, so does -200.0."""
    sentinels = set(map(cells.any_number, options.missing)) - {None}
    return {
        *cells.BLANK,
        *options.missing,
        *(word for word in words if sentinels and cells.any_number(word) in sentinels),
    }


def read_words(
    table: Table, index: int, options: ReadOptions, known: Sequence[str] | None = None
) -> NDArray[np.object_]:
    """A column as text, None where blank. Spellings of one word, or of one number as 1 and 1.0 are, become one."""

    def key(word: str) -> object:
        value = cells.number(word, options.decimal or ".") if len(word) < 16 else None
        return (
            word
            if options.keep_case
            else unicodedata.normalize("NFKC", word).casefold().rstrip(".")
            if value is None
            else value
        )

    found, counts = table.text(index).value_counts().flatten()
    distinct = found.to_pylist()
    rows, blanks = Counter(dict(zip(distinct, counts.to_pylist(), strict=True))), _gaps_among(distinct, options)
    spellings: dict[object, list[str]] = {}
    for word in [word for word, _ in rows.most_common() if word not in blanks] if known is None else known:
        spellings.setdefault(key(word), []).append(word)
    meaning = {word: word for word in distinct if word not in blanks}
    for word in meaning:
        same = spellings.get(key(word), [word])
        if len(same) == 1 if known is not None else word != same[0] and _are_one(same, rows, len(spellings), options):
            meaning[word] = same[0]
    for word in [word for word in meaning if meaning[word] != word and known is None][:1]:
        warnings.warn(f"column {table.name(index)!r}: reading {word!r} as {meaning[word]!r}", stacklevel=2)
    return np.array([*map(meaning.get, distinct)], object)[pc.index_in(table.text(index), found).to_numpy()]


def _are_one(spellings: list[str], rows: Counter[str], n_words: int, options: ReadOptions) -> bool:
    """Whether spellings that differ in case mean the same, as yes and Yes do, but AA, Aa and aa do not."""
    word, are_plain = (
        spellings[0].casefold(),
        all(s in (s.lower(), s.upper(), s.title(), s.capitalize()) for s in spellings),
    )
    are_strays = 10 * sum(rows[other] for other in spellings[1:]) <= max(10, rows[spellings[0]])
    if options.keep_case is False or cells.is_number(word):
        return True
    if n_words == 1 or re.search(r"^(.)\1+$|^(.)\2.*(.)\3$", word):  # Codes, such as those of genes or bonds.
        return len(set(word)) > 2 and are_plain
    if are_strays or (are_plain and (len(word) > 2 or word in ("no", "ok", "on", "up", "ja", "y", "n", "m", "f", "t"))):
        return True
    raise InputError(
        f"{spellings[0]!r} and {spellings[1]!r} may be one word or two; give --keep-case or --no-keep-case"
    )
