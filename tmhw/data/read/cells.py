"""What the text in a table's cell means: a number as people write it, a missing value, or a word."""

from __future__ import annotations

import functools
import itertools
import re
import unicodedata

BLANK = frozenset({"", "?"})
#: These mean "missing" among numbers only, in any case of their letters. Among words, NA may be Namibia.
NO_NUMBER = BLANK | {
    "".join(letters)
    for word in ("na", "n/a", "nan", "null", "none", "#n/a")
    for letters in itertools.product(*zip(word, word.upper(), strict=True))
}
_TRUTH = {"true": 1.0, "false": 0.0}
_SIGNS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "})


@functools.cache
def _pattern(decimal: str) -> re.Pattern[str]:
    group = "," if decimal == "." else r"\."
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?", re.ASCII)


@functools.lru_cache(1 << 14)
def number(cell: str, decimal: str) -> float | None:
    """The cell's value, if it is a number under this decimal mark."""
    cell = cell.translate(_SIGNS)
    if not _pattern(decimal).fullmatch(cell):
        return _TRUTH.get(cell.lower())
    return float(re.sub(rf"[^-+\deE{decimal}]", "", cell).replace(",", "."))


def any_number(cell: str) -> float | None:
    """The cell's value under whichever decimal mark gives it one."""
    value = number(cell, ".")
    return number(cell, ",") if value is None else value


def is_number(cell: str) -> bool:
    return any_number(cell) is not None


def name_key(name: str) -> str:
    """A name or word without the differences that nobody means: case, and spaces against underscores."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()
