"""Tsetlin Machines from a table of data to verified hardware that learns on the chip.

The public interface is `__all__` here and in `tmhw.bandit`, `tmhw.markov` and `tmhw.sim`. Names are imported
on first use, so that the command line starts at once.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tmhw.data.booleanizer import Booleanizer
    from tmhw.errors import InputError, ToolError
    from tmhw.estimators.classifier import TsetlinClassifier
    from tmhw.estimators.classifier_cv import TsetlinClassifierCV
    from tmhw.estimators.importers import from_arrays, from_green_tsetlin, from_pytsetlinmachine, from_tmu
    from tmhw.estimators.regressor import TsetlinRegressor
    from tmhw.loading import load
    from tmhw.logic.rules import explain, extract_rules, simplified_dnf
    from tmhw.logic.shrinking import shrink

__version__ = "0.2.0"
__all__ = [
    "Booleanizer",
    "InputError",
    "ToolError",
    "TsetlinClassifier",
    "TsetlinClassifierCV",
    "TsetlinRegressor",
    "explain",
    "extract_rules",
    "from_arrays",
    "from_green_tsetlin",
    "from_pytsetlinmachine",
    "from_tmu",
    "load",
    "shrink",
    "simplified_dnf",
]

_HOMES = {
    "Booleanizer": "data.booleanizer",
    "InputError": "errors",
    "ToolError": "errors",
    "TsetlinClassifier": "estimators.classifier",
    "TsetlinClassifierCV": "estimators.classifier_cv",
    "TsetlinRegressor": "estimators.regressor",
    "explain": "logic.rules",
    "extract_rules": "logic.rules",
    "from_arrays": "estimators.importers",
    "from_green_tsetlin": "estimators.importers",
    "from_pytsetlinmachine": "estimators.importers",
    "from_tmu": "estimators.importers",
    "load": "loading",
    "shrink": "logic.shrinking",
    "simplified_dnf": "logic.rules",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tmhw' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tmhw.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
