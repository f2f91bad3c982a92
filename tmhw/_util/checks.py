"""Checks of arguments, whose messages name the argument, the rule and the value received."""

from __future__ import annotations

import math
from collections.abc import Collection
from numbers import Integral, Real

from tmhw.errors import InputError


def whole(name: str, value: object, low: int, high: int) -> int:
    """`value` as an int, if it is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}; got {value!r}")
    return int(value)


def real(name: str, value: object, low: float, high: float) -> float:
    """`value` as a float, if it is a number from `low` to `high`."""
    if not isinstance(value, Real) or math.isnan(value) or not low <= float(value) <= high:
        raise InputError(f"{name} must be a number from {low:g} to {high:g}; got {value!r}")
    return float(value)


def flag(name: str, value: object) -> bool:
    """`value` as a bool, if it is True or False (NumPy's will do)."""
    if value not in (True, False):
        raise InputError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """`value`, if it is among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
    return value
