"""Columns that say when a row came: telling them from measurements, and putting their values in order."""

from __future__ import annotations

import datetime
import re

import numpy as np
from numpy.typing import NDArray

_MONTH = r"(?i:\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b)"
_DATE = re.compile(rf"\d{{4}}[-/.]\d\d?\b|\b\d\d?([-/.])\d\d?\1\d\d|{_MONTH}.*\d|\d.*{_MONTH}")
_TIME_OF_DAY = re.compile(r"\d\d?[:h]\d\d")
#: A column of numbers with such a name is a clock in any order.
_STAMP_NAME = re.compile(r"(.* )?(time ?stamp|date ?time|date|ts|unix ?time|(created|updated) at)\b.*")
#: These may name a duration too, so the column is a clock only if it goes one way.
_CLOCK_NAME = re.compile(
    r"t\b.*|.*\b(time|clock|elapsed|uptime|epoch|stamp|tick|step|frame|sample|seq|sequence|record|cycle|counter|day|"
    r"week|hour|minute|sec|second|milli|micro|ms)s?\b.*"
)
#: Such numbers are seconds since 1970, or finer units, unless they are far apart.
_SECONDS_IN_2001 = 1e9
_SAMPLE = 50
#: A step of so many times the usual one is a pause between two recordings.
_PAUSE = 20


def holds_dates(words: NDArray[np.object_]) -> bool:
    """Whether a column of text holds dates or times of day, in any spelling."""
    sample = _sample(words)
    return bool(sample) and all(
        (_DATE.search(word) or _TIME_OF_DAY.match(word)) and not np.isnan(_seconds(word)) for word in sample
    )


def has_a_clocks_name(key: str) -> bool:
    return bool(_STAMP_NAME.fullmatch(key) or _CLOCK_NAME.fullmatch(key))


def is_clock(key: str, numbers: NDArray[np.float64], within_runs: NDArray[np.bool_] | None) -> bool:
    """Whether these numbers are a clock's. Among readings, `within_runs` marks the steps that no new run begins."""
    if _STAMP_NAME.fullmatch(key):
        return True
    if within_runs is None and not has_a_clocks_name(key) and (numbers[:1] <= _SECONDS_IN_2001).any():
        return False
    present = numbers[~np.isnan(numbers)]
    if within_runs is not None:
        steps = np.diff(numbers)[within_runs]
        return _one_way(steps, 0.6 if has_a_clocks_name(key) else 0.9) or _one_way(np.diff(present), 1)
    if len(present) < 2:
        return False
    is_an_epoch = _SECONDS_IN_2001 < present.min() < present.max() < 1.3 * present.min()
    if has_a_clocks_name(key):
        return bool(is_an_epoch) or (_one_way(np.diff(present), 0.9) and len(np.unique(present)) >= 10)
    return bool(is_an_epoch) and _one_way(np.diff(present), 0.99) and bool(re.fullmatch(r"x\d+", key))


def times_of(values: NDArray[np.generic]) -> NDArray[np.float64] | None:
    """Numbers in the order of a clock's values, or None if those are times of day in no order. A gap comes first."""
    if values.dtype != object:
        return np.nan_to_num(values.astype(np.float64), nan=-np.inf).clip(np.fmin.reduce(values))
    words, places = np.unique(np.where(values.astype(bool), values, "").astype(str), return_inverse=True)
    sample = _sample(values.astype(object))
    readings = {day_first: np.diff([_seconds(word, day_first) for word in sample]) for day_first in (False, True)}
    # 03/04 is read in the way that leaves the rows most in order, unless a 13 or more shows which the day is.
    shows_day = any(re.match(r"(1[3-9]|[23]\d)[-/.]", word) for word in words)
    day_first = shows_day or np.abs(readings[True]).sum() < np.abs(readings[False]).sum()
    if (readings[day_first] >= 0).all():
        return np.arange(len(places), dtype=np.float64)
    if not all(map(_DATE.search, sample)):
        return None
    if all(re.match(r"\d{4}-\d\d-\d\d", word) for word in sample):  # These sort as text.
        return places.astype(np.float64)
    return times_of(np.array([_seconds(word, day_first) for word in words.tolist()])[places])


def pauses(times: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For each step of a clock among readings, whether it starts again there or leaps ahead."""
    steps = np.diff(times)
    if not (moving := steps[np.abs(steps) > 0]).size:
        return np.zeros(len(steps), bool)
    usual_steps = steps / np.sort(moving)[len(moving) // 2]
    # A stamp or two that are out of order are no new recording.
    return (usual_steps < -2) | (usual_steps > _PAUSE)


def _one_way(steps: NDArray[np.float64], share: float) -> bool:
    """Whether a column moves, and at least this share of its moves go in one direction."""
    moves = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(sum(moves) >= 3 and max(moves) >= share * sum(moves))


def _sample(words: NDArray[np.object_]) -> list[str]:
    return [word for word in words[:: 1 + len(words) // _SAMPLE].tolist() if word]


def _seconds(word: str, day_first: bool = False) -> float:
    from dateutil import parser  # slow to import

    start = datetime.datetime(1970, 1, 1)
    try:
        day_first = day_first and not re.match(r"\d{4}", word)
        return (parser.parse(word, default=start, dayfirst=day_first, ignoretz=True) - start).total_seconds()
    except (ValueError, OverflowError):
        return np.nan
