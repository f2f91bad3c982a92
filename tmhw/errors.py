"""The failures that are the user's to mend, and checks that name the argument, the rule and the value."""

from __future__ import annotations

import importlib.util
import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """A file, an array or a parameter that cannot be used."""


class ToolError(RuntimeError):
    """An outside program that is missing, failed or ran out of time."""


def require(extra: str, *modules: str) -> None:
    """Stop with the command that installs an optional module, if one is missing."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise ToolError(f"this needs {module}, which is not installed. {install_hint(extra)}")


def install_hint(extra: str) -> str:
    return f'In a clone of tmhw, run: pip install ".[{extra}]"'


def whole(name: str, value: Any, low: int, high: int) -> int:
    """`value` as an int, if it is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}; got {value!r}")
    return int(value)


def real(name: str, value: Any, low: float, high: float) -> float:
    """`value` as a float, if it is a number from `low` to `high`."""
    if not isinstance(value, Real) or math.isnan(value) or not low <= float(value) <= high:
        raise InputError(f"{name} must be a number from {low:g} to {high:g}; got {value!r}")
    return float(value)


def flag(name: str, value: Any) -> bool:
    """`value` as a bool, if it is True or False (NumPy's will do)."""
    if value not in (True, False):
        raise InputError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """`value`, if it is among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
    return value
