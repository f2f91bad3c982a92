"""Columns that can be read, but that are probably not what the user means to learn from."""

from __future__ import annotations

import re
import unicodedata
import warnings
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmhw.data.dataset import Dataset
from tmhw.data.read import cells
from tmhw.data.read.table import Table
from tmhw.errors import InputError

_LABEL_NAMES = frozenset({"label", "class", "target", "y", "outcome"})
_IDENTIFIER_NAME = re.compile(r"(.*[ .])?(id|index|uuid|unnamed\d+|unnamed: \d+)")
_DIGITS = re.compile(r"0[xX][\da-fA-F_]+|[-+]?\d(?:[.,' ]?\d)*")
#: Fewer rows, or fewer different words, show no pattern.
_FEWEST = 10


def warn_of_another_label(table: Table, features: list[int]) -> None:
    """The last column is the label because the user named none. Say so if another looks more like it."""
    keys = [cells.name_key(table.name(i)) for i in range(table.width)]
    if not table.names or keys[-1] in _LABEL_NAMES:
        return
    stems = [key.rstrip("0123456789") for key in keys]
    ends_a_series = stems.count(stems[-1]) > 2
    # A y beside an x is a coordinate.
    named = [i for i in features if keys[i] in _LABEL_NAMES - ({"y"} if "x" in keys else set())]
    for index in (named or [i for i in features if ends_a_series and stems[i] != stems[-1]])[:1]:
        warnings.warn(
            f"learning to predict the last column, {table.names[-1]!r}. If {table.names[index]!r} is the label, give "
            f"--label {table.names[index]!r}",
            stacklevel=2,
        )


def check_classes(table: Table, index: int, labels: NDArray[np.object_]) -> None:
    name, counts = table.name(index), Counter(labels.tolist())
    are_fractions = all(map(cells.is_number, counts)) and any(re.search(r"[.,]\d*[1-9]", word) for word in counts)
    if len(counts) > max(20, len(labels) // 2) or (len(counts) > _FEWEST and are_fractions):
        raise InputError(
            f"the label column {name!r} has {len(counts):,} different values in {len(labels):,} rows, "
            "so it looks like a measurement or an identifier. Name the column of classes with --label, "
            "or give --regress to predict a number"
        )
    if len(labels) == 1:
        raise InputError("it has only one line, so there are no rows to learn from")
    if len(counts) == 1:
        raise InputError(
            f"the label column {name!r} has only one class, {labels[0]!r}. Name the column of classes with --label"
        )
    lonely = [label for label, count in counts.items() if count == 1]
    if lonely and len(labels) >= _FEWEST:
        line, others = table.lines[labels.tolist().index(lonely[-1])], len(lonely) - 1
        warnings.warn(
            f"the class {lonely[-1]!r} has only one row, on line {line}; is that a total or a typo?"
            + (f" {others:,} more classes have a single row" if others else ""),
            stacklevel=2,
        )


def check_feature(name: str, values: NDArray[Any], is_alone: bool) -> None:
    """Name a column that holds identifiers, or numbers in a dress that makes categories of them."""
    if len(values) < _FEWEST:
        return
    if values.dtype == object:
        words = set(values.tolist())
        _check_for_dressed_numbers(name, words - {None}, len(values))
        distinct, is_identifier = len(words), len(words) > 0.9 * len(values)
    elif (values == np.floor(values)).all():
        distinct, is_identifier = _judge_whole_numbers(name, values)
    else:
        return
    if is_identifier and not is_alone:
        raise InputError(
            f"column {name!r} looks like an identifier: {distinct:,} different values in {len(values):,} rows. "
            f"Leave it out with --ignore {name!r}, or learn from it with --keep {name!r}"
        )


def _judge_whole_numbers(name: str, values: NDArray[np.float64]) -> tuple[int, bool]:
    """How many different values there are, and whether they surely are identifiers."""
    if np.ptp(values) < 0.9 * len(values) - 1:  # there is no room for so many different values
        return 0, False
    ordered = np.unique(values)
    are_distinct, counts_rows = len(ordered) > 0.9 * len(values), len(ordered) == len(values) == np.ptp(values) + 1
    words_of_name = cells.name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    if counts_rows or (are_distinct and _IDENTIFIER_NAME.fullmatch(words_of_name)):
        return len(ordered), True
    if len(ordered) == len(values) and ordered[0] >= 100_000 and len(f"{ordered[0]:.0f}") == len(f"{ordered[-1]:.0f}"):
        warnings.warn(
            f"column {name!r} may be an identifier, since its numbers are all different and equally long. "
            f"Give --ignore {name!r}, or --keep {name!r} if not",
            stacklevel=2,
        )
    return len(ordered), False


def _has_a_sign_of_a_number(word: str) -> bool:
    """A currency, a percent sign or the prefix of hexadecimal. Even two such words are no categories."""
    return word.endswith("%") or word[:2].lower() == "0x" or "Sc" in map(unicodedata.category, word)


def _check_for_dressed_numbers(name: str, words: set[str], rows: int) -> None:
    """Amounts and dates are many words that differ mainly in their digits. As categories they lose their order."""
    shapes = Counter(_DIGITS.sub("0", word) for word in words)
    fewest = 2 if all(map(_has_a_sign_of_a_number, words)) else _FEWEST
    if len(words) < fewest or 2 * len(shapes) > len(words):
        return
    shape = shapes.most_common(1)[0][0]
    example = min(word for word in words if _DIGITS.sub("0", word) == shape)
    message = (
        f"column {name!r} has {len(words):,} words such as {example!r} that differ mainly in their digits, so it may "
        "hold amounts, dates or identifiers. Write them as plain numbers, or give --categorical or --ignore with the "
        "column's name"
    )
    # Codes such as A11 or store_7 are made alike, so those are let through if each has enough rows to learn from.
    is_a_number_with_symbols = re.fullmatch(r"\W*0\W*", shape)
    if len(words) < _FEWEST and not is_a_number_with_symbols:
        return
    if is_a_number_with_symbols or (rows < 10 * len(words) and not shape.replace("_", "").isalnum()):
        raise InputError(message)
    warnings.warn(message, stacklevel=2)


def check_segments(readings: Dataset, cut: Dataset, keys: list[str]) -> None:
    """Point out a class that was lost in the cut, and a channel that looks like a clock or a recording's number.

    `keys` name the columns that are known to be wanted.
    """
    if lost := sorted(set(readings.y.tolist()) - set(cut.y.tolist())):
        warnings.warn(f"no run of the class {lost[0]!r} is as long as a segment, so it is not learnt", stacklevel=2)
    X, kept = cut.X, set(map(cells.name_key, keys))
    assert cut.origin is not None
    assert X.sample_shape is not None and X.channels is not None
    if X.sample_shape[0] < 8:  # so few true readings may well stand still, or rise
        return
    for index, (name, values) in enumerate(zip(X.channels, X.by_channel(X.channels).values, strict=True)):
        segments = values.reshape(X.shape[0], -1)
        earlier, later = segments[:, :-1], segments[:, 1:]
        if kept & {cells.name_key(name), str(cut.origin.features[index])}:
            continue
        if (earlier == later).all() and (values != values[0]).any():
            doubt = "never changes within a segment, so it may name a person or a recording"
        elif values.dtype != object and (earlier < later).all():
            doubt = "always rises, so it may be a clock"
        else:
            continue
        warnings.warn(f"column {name!r} {doubt}. Give --ignore {name!r}, or --keep {name!r} if not", stacklevel=2)
