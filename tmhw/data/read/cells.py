"""What the text in a table's cell means: a number as people write it, a missing value, or a word."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable

from tmhw.errors import InputError

BLANK = frozenset({"", "?"})
#: These mean "missing" among numbers only: among words, NA may be Namibia.
_NO_NUMBER = BLANK | {"na", "n/a", "nan", "null", "none", "#n/a"}
_TRUTH = {"true": 1.0, "false": 0.0}
_SIGNS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "})
#: Amounts, dates and times: read as categories, they would silently lose their order.
_DRESSED_NUMBER = re.compile(
    r"[-+(]?[$€£¥]\s?[-+]?[\d.,' ]+\)?|[-+]?\d[\d.,' ]*(%|[$€£¥]|\s[^\W\d][\w/]{0,4})|\(\d[\d.,]*\)|\d[\d.,]*-"
    r"|0[xX][\da-fA-F_]+|[-+]?\d[\d.,]*(°?[CFK]|[kmµu]?[VAWgms]|[kMG]?Hz|[ck]m)"
    r"|\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}([T ].*)?|\d+:\d\d(:[\d.]+)?|'[-+]?[\d.,]+|=\"[-\d.,]+\""
)


@functools.cache
def _pattern(decimal: str) -> re.Pattern[str]:
    group = "," if decimal == "." else r"\."
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?", re.ASCII)


def number(cell: str, decimal: str) -> float | None:
    """The cell's value, if it is a number under this decimal mark."""
    cell = cell.translate(_SIGNS)
    if not _pattern(decimal).fullmatch(cell):
        return _TRUTH.get(cell.lower())
    return float(re.sub(rf"[^-+\deE{decimal}]", "", cell).replace(",", "."))


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return number(cell, ".") is not None or number(cell, ",") is not None


def is_missing_number(cell: str) -> bool:
    return cell.lower() in _NO_NUMBER


def is_dressed_number(cell: str) -> bool:
    return _DRESSED_NUMBER.fullmatch(cell.translate(_SIGNS)) is not None


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """The decimal mark that these cells of numeric columns use."""
    evidence: dict[str, str] = {}
    for cell in cells:
        if "," in cell or "." in cell:
            marks = "".join(mark for mark in ".," if number(cell, mark) is not None)
            # 1.234 is in doubt only where commas are likely decimal marks: in a file of semicolons.
            evidence.setdefault("." if marks == ".," and "." in cell and separator == "," else marks, cell)
    if "." in evidence and "," in evidence:
        raise InputError(
            f"it mixes decimal marks, as in {evidence['.']!r} and {evidence[',']!r}; set one with --decimal"
        )
    doubt = evidence.get(".,", "")
    if "." not in evidence and "," not in evidence and ("," in doubt or (doubt and separator == ";")):
        raise InputError(f"{doubt!r} could be a decimal or thousands; give --decimal . or --decimal ,")
    return "," if "," in evidence else "."
