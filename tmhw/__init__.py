"""Tsetlin Machines from a table of data to verified hardware that learns on the chip.

The public interface is `__all__` here and in `tmhw.bandit`, `tmhw.markov` and `tmhw.sim`. Names are imported
on first use, so that the command line starts at once.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tmhw.data.booleanizer import Booleanizer as Booleanizer
    from tmhw.errors import InputError as InputError
    from tmhw.errors import NoModelError as NoModelError
    from tmhw.errors import ToolError as ToolError
    from tmhw.estimators.classifier import TsetlinClassifier as TsetlinClassifier
    from tmhw.estimators.classifier_cv import TsetlinClassifierCV as TsetlinClassifierCV
    from tmhw.estimators.importers import from_arrays as from_arrays
    from tmhw.estimators.importers import from_green_tsetlin as from_green_tsetlin
    from tmhw.estimators.importers import from_pytsetlinmachine as from_pytsetlinmachine
    from tmhw.estimators.importers import from_tmu as from_tmu
    from tmhw.estimators.novelty import TsetlinNoveltyDetector as TsetlinNoveltyDetector
    from tmhw.estimators.regressor import TsetlinRegressor as TsetlinRegressor
    from tmhw.loading import load as load
    from tmhw.logic.rules import explain as explain
    from tmhw.logic.rules import extract_rules as extract_rules
    from tmhw.logic.rules import simplified_dnf as simplified_dnf
    from tmhw.logic.shrinking import shrink as shrink
    from tmhw.sound.filter_bank import FilterBank as FilterBank

__version__ = "0.3.0"
_NAMES = {
    "data.booleanizer": "Booleanizer",
    "errors": "InputError NoModelError ToolError",
    "estimators.classifier": "TsetlinClassifier",
    "estimators.classifier_cv": "TsetlinClassifierCV",
    "estimators.importers": "from_arrays from_green_tsetlin from_pytsetlinmachine from_tmu",
    "estimators.novelty": "TsetlinNoveltyDetector",
    "estimators.regressor": "TsetlinRegressor",
    "loading": "load",
    "logic.rules": "explain extract_rules simplified_dnf",
    "logic.shrinking": "shrink",
    "sound.filter_bank": "FilterBank",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tmhw' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tmhw.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
