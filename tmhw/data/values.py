"""What a value in Python means, whatever its type and its container: a number, a category, or a gap."""

from __future__ import annotations

import contextlib
import unicodedata
from collections import Counter
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw.errors import InputError

#: The codes of `category_codes` that are no category's number.
MISSING, UNSEEN = -1, -2
#: The most digits of a decimal that a float32 is taken to stand for.
_FLOAT32_DIGITS = 7
_SCALES = [10**power for power in range(7)] + [2**power for power in range(7, 20)]
_FEW_CATEGORIES = 10
#: The types of None, and of the gaps of pandas and NumPy. They go by name, since pandas is optional.
_GAP_TYPES = frozenset({"NoneType", "NAType", "NaTType", "MaskedConstant"})


def column_of(values: Sequence[Any]) -> NDArray[Any]:
    """Loose values as an array. It holds objects only where a type of NumPy's would change what a value means."""
    kinds = set(map(type, values))
    if any(kind.__name__ in _GAP_TYPES for kind in kinds):
        values = [None if type(value).__name__ in _GAP_TYPES else value for value in values]
        kinds = set(map(type, values))
    if np.float32 in kinds and all(type(value) is np.float32 or _is_missing(value) for value in values):
        return np.array([np.nan if _is_missing(value) else value for value in values], np.float32)
    for same_type in ((bool, np.bool_), (int, np.int64), (float, np.float64)):
        if kinds <= set(same_type):
            with contextlib.suppress(OverflowError):
                return np.array(values, same_type[1])
    return np.fromiter(values, object, len(values))


def short_decimal(value: float) -> float:
    """What was written, if `value` is what a short decimal becomes as a float32: 5.1 for 5.099999904632568.

    Any other value stays as it is.
    """
    if value.is_integer() or not abs(value) < 1 << 24 or float(np.float32(value)) != value:
        return value
    decimal = float(str(np.float32(value)))
    return decimal if float(f"{decimal:.{_FLOAT32_DIGITS}g}") == decimal else value


def whole_scale(values: ArrayLike) -> int | None:
    """The least power of ten, or else of two, up to a million, that makes all these numbers whole."""
    numbers = np.asarray(values, np.float64)
    as_float32 = numbers.astype(np.float32) if np.abs(numbers).max(initial=0) < 1 << 24 else numbers
    held_as = as_float32.dtype if (as_float32 == numbers).all() else numbers.dtype

    def are_whole(some: NDArray[np.float64], scales: NDArray[np.int64] | int) -> NDArray[np.bool_]:
        with np.errstate(invalid="ignore", over="ignore"):
            rounded: NDArray[np.floating] = (np.round(some * scales) / scales).astype(held_as)
            return ((rounded == some) | (np.abs(rounded - some) <= 1e-14 * np.abs(some))).all(axis=-1)

    scales = np.array(_SCALES)
    likely = scales[are_whole(numbers[:16], scales[:, None])].tolist()  # A few numbers rule most scales out.
    return next((scale for scale in likely if are_whole(numbers, scale)), None)


def _is_missing(value: object) -> bool:
    return value is None or (isinstance(value, Real) and value != value) or (isinstance(value, str) and not value)


def _counted(values: Sequence[Any]) -> Counter[Any]:
    try:
        return Counter(values)
    except TypeError as error:  # the words are those that scikit-learn's checks look for
        raise TypeError(f"each value of the X argument must be a string or a number ({error})") from None


def _number_in(value: Any) -> float | None:
    try:
        return np.nan if _is_missing(value) else float(value)
    except (ValueError, TypeError):
        return None


def holds_numbers(values: NDArray[Any], name: str) -> bool:
    """Whether most of a column's values, the missing aside, are numbers. Text is, only if it has many fractions."""
    if values.dtype.kind in "biuf":
        return True
    counts = {value: count for value, count in _counted(values.tolist()).items() if not _is_missing(value)}
    if values.dtype.kind in "mM" or any(hasattr(value, "isoformat") or hasattr(value, "days") for value in counts):
        raise InputError(f"column {name!r} holds dates or durations; turn them into numbers first")
    fractions = sum(isinstance(value, str) and "." in value and _number_in(value) is not None for value in counts)
    numbers = (value for value in counts if fractions > _FEW_CATEGORIES or not isinstance(value, str))
    return 2 * sum(counts[value] for value in numbers if _number_in(value) is not None) >= sum(counts.values())


def as_numbers(values: NDArray[Any], name: str) -> NDArray[np.float64]:
    """A column as floats, with NaN where a value is missing."""
    if values.dtype.kind not in "biuf":
        numbers = [_number_in(value) for value in values.tolist()]
        if None in numbers:
            row = numbers.index(None)
            raise InputError(
                f"column {name!r} holds numbers, but row {row} has {values.tolist()[row]!r}. Use NaN or None for a "
                "missing value, or list the column in Booleanizer(categorical=...)"
            )
        values = np.array(numbers)
    if np.isinf(values).any():
        raise InputError(f"column {name!r} holds infinity, in row {np.isinf(values).argmax()}")
    return values.astype(np.float64, copy=False)


def category_text(value: object) -> str | None:
    """A value as the name of its category, or None if it is missing. 3 and 3.0 are the same category."""
    if _is_missing(value):
        return None
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return unicodedata.normalize("NFC", str(int(value) if is_whole else value))  # type: ignore[call-overload]


def _as_list(values: NDArray[Any]) -> list[Any]:
    """Every NaN becomes None, since no two of them are equal."""
    return (np.where(np.isnan(values), None, values) if values.dtype.kind == "f" else values).tolist()  # type: ignore[call-overload]


def categories_in(values: NDArray[Any]) -> set[str | None]:
    return {category_text(value) for value in _counted(_as_list(values))}


def category_codes(values: NDArray[Any], categories: Sequence[str]) -> NDArray[np.int32]:
    """The number of each value's category, or `MISSING`, or `UNSEEN`.

    A number also finds the category that it would have made in another type: True finds '1', and 0.1 finds the
    category of the float32 0.1.
    """
    by_text: dict[str | None, int] = {None: MISSING} | {category_text(text): i for i, text in enumerate(categories)}
    items = _as_list(values)
    codes = {value: by_text.get(category_text(value), UNSEEN) for value in _counted(items)}
    if strangers := [value for value, code in codes.items() if code == UNSEEN and isinstance(value, Real | np.bool_)]:
        by_number = {_number_named(text): code for code, text in enumerate(categories)}
        # A model may hold large codes only as floats. If all of them are such, a code is rounded as they were.
        may_round = all(number is None or float(number) == number for number in by_number)
        for value in strangers:
            number = int(value) if isinstance(value, Integral) and not may_round else short_decimal(float(value))
            codes[value] = by_number.get(number, UNSEEN)
    return np.fromiter(map(codes.__getitem__, items), np.int32, len(items))


def _number_named(category: str) -> float | None:
    if category.removeprefix("-").isdecimal() and len(category) < 30:
        return int(category)
    number = {"true": 1.0, "false": 0.0}.get(category.lower(), _number_in(category))
    return None if number is None or not np.isfinite(number) else short_decimal(number)


def shortest_decimals(values: NDArray[np.float32]) -> NDArray[np.float64]:
    """The number that each float32 is printed as. Six digits always survive in one, and nine tell any two apart."""
    exact, result = values.astype(np.float64), values.astype(np.float64)
    places = np.flatnonzero(np.isfinite(exact) & (exact != 0))
    for digits in range(6, 10):
        power = digits - 1 - np.floor(np.log10(np.abs(exact[places])))
        up, down = 10.0 ** power.clip(min=0), 10.0 ** (-power).clip(min=0)
        rounded = np.rint(exact[places] * up / down) * down / up
        with np.errstate(over="ignore"):
            survives = rounded.astype(np.float32) == values[places]
        result[places[survives]], places = rounded[survives], places[~survives]
    return result
