"""What a table's column is for. Identifiers, groups and clocks would be learnt by heart, so they are no features."""

from __future__ import annotations

import enum
import re
import unicodedata
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from tmhw.data import clocks
from tmhw.errors import InputError

_BEINGS = (
    "patient|subject|subj|participant|person|user|customer|client|member|student|speaker|writer|volunteer|employee|"
    "animal|specimen|household|account|device|machine|session|recording|trial|take|run"
)
#: Such a column says who or what a row is about.
_ID_NAME = re.compile(rf"(.* )?(id|uuid|guid|pid|mrn)|id .*|({_BEINGS}) ?(id|no|nr|num|number|code|key|name|ref)?")
#: Such a column does so only if its values all differ.
_NUMBER_NAME = re.compile(r"(.* )?(no|nr|num|number|code|key|ref|index|idx|serial|row)|#")
_NO_NAME = re.compile(r"unnamed ?\d+")
_DIGITS = re.compile(r"0[xX][\da-fA-F_]+|[-+]?\d(?:[.,' ]?\d)*")
#: Fewer rows, or fewer different words, show no pattern.
_FEWEST = 10
#: An identifier with fewer values is a category, such as that of a shop, which new rows will have too.
_FEWEST_GROUPS = 5
#: Codes such as P017 that have no telling name are groups from so many on.
_MANY_CODES = 20


class Role(enum.Enum):
    """A value is the reason that a report gives for leaving such a column out."""

    FEATURE = ""
    IDENTIFIER = "an identifier"
    GROUP = "an identifier that repeats"
    CLOCK = "a clock"


def role_in_table(name: str, values: NDArray[np.generic]) -> Role:
    """The role of a column whose rows are samples. It holds floats, or text with None for a gap."""
    key, is_text = _words_of(name), values.dtype == object
    if _NO_NAME.fullmatch(key) and len(set(values.tolist())) == len(values):  # as pandas and R write a row's name
        return Role.IDENTIFIER
    if len(values) < _FEWEST:
        return Role.FEATURE
    if clocks.holds_dates(values.astype(object)) if is_text else clocks.is_clock(key, np.asarray(values, float), None):
        return Role.CLOCK
    if (
        not is_text and (values[:_FEWEST].astype(float) % 1 > 0).any()
    ):  # This spares most columns of fractions the rest.
        return Role.FEATURE
    present = values[values.astype(bool) if is_text else ~np.isnan(values)]
    if not len(present) or not (is_text or (present % 1 == 0).all()):
        return Role.FEATURE
    count = len(set(present.tolist()) if is_text else np.unique(present))
    are_distinct = count > 0.9 * len(values)
    if _ID_NAME.fullmatch(key) and count >= _FEWEST_GROUPS:
        return Role.IDENTIFIER if count == len(present) else Role.GROUP
    if is_text:
        shapes = Counter(_DIGITS.sub("0", word) for word in set(present.tolist()))
        are_codes = len(shapes) == 1 and count >= _MANY_CODES and re.fullmatch(r"[^\W\d]+[-_ ]?0", next(iter(shapes)))
        if are_distinct or are_codes:
            return Role.IDENTIFIER if count == len(present) else Role.GROUP
        return Role.FEATURE
    if are_distinct and (_NUMBER_NAME.fullmatch(key) or _NO_NAME.fullmatch(key) or _count_the_rows(present, count)):
        return Role.IDENTIFIER
    return Role.FEATURE


def role_in_readings(name: str, values: NDArray[np.generic], within_runs: NDArray[np.bool_], length: int) -> Role:
    """The role of a column whose rows are time steps, of which `length` make a segment."""
    key, changes = _words_of(name), np.flatnonzero(values[1:] != values[:-1]) + 1
    stretches = np.diff([0, *changes, len(values)])
    # A few true readings may well stand still, but not for the whole of every long segment.
    stands_still = len(changes) > 0 and length >= 8 and np.median(stretches) >= length
    if len(changes) and (_ID_NAME.fullmatch(key) or (stands_still and not within_runs[changes - 1].any())):
        return Role.GROUP if np.median(stretches) >= length else Role.IDENTIFIER
    if values.dtype == object:
        return Role.CLOCK if clocks.holds_dates(values.astype(object)) else role_in_table(name, values[changes - 1])
    is_a_clock = clocks.is_clock(key, values.astype(float), within_runs)
    if stands_still and stretches.min() >= length and not clocks.has_a_clocks_name(key):
        return Role.GROUP if is_a_clock or len(np.unique(values)) == len(stretches) else Role.FEATURE
    return Role.CLOCK if is_a_clock else Role.FEATURE


def refuse_dressed_numbers(name: str, values: NDArray[np.generic]) -> None:
    """Amounts are many words that differ mainly in their digits. As categories they would lose their order."""
    words = set(values.tolist()) - {None} if values.dtype == object and len(values) >= _FEWEST else set()
    shapes = Counter(_DIGITS.sub("0", word) for word in words)
    fewest = 2 if all(map(_has_a_sign_of_a_number, words)) else _FEWEST
    if len(words) < fewest or 2 * len(shapes) > len(words) or clocks.holds_dates(values.astype(object)):
        return
    shape = shapes.most_common(1)[0][0]
    example = min(word for word in words if _DIGITS.sub("0", word) == shape)
    has_a_unit = re.fullmatch(r"0 ?[^\W\d]+", shape) or re.search(r"\d[.,]\d", example)
    if re.fullmatch(r"\W*0\W*", shape) or (has_a_unit and len(words) >= _FEWEST):
        raise InputError(
            f"column {name!r} has {len(words):,} words such as {example!r} that differ mainly in their digits, so it "
            "may hold amounts. Write them as plain numbers, or give --categorical or --ignore with the column's name"
        )


def _words_of(name: str) -> str:
    """A name in lower case, with a space between its words: patientID and patient_id are the same."""
    return re.sub(r"[^\w#]+|_", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).casefold().strip()


def _count_the_rows(numbers: NDArray[np.generic], count: int) -> bool:
    """Whether these whole numbers all differ, and either leave none out, or go one way and are long."""
    steps = np.diff(numbers)
    low, high = numbers.min(), numbers.max()
    is_sorted = bool((steps > 0).all() or (steps < 0).all())
    return count == len(numbers) and bool(high - low + 1 == count or (is_sorted and (count > 50 or low >= 1000)))


def _has_a_sign_of_a_number(word: str) -> bool:
    """A currency, a percent sign or the prefix of hexadecimal. Even two such words are no categories."""
    return word.endswith("%") or word[:2].lower() == "0x" or "Sc" in map(unicodedata.category, word)
