"""Opening a model file of any kind."""

from __future__ import annotations

from typing import Any

from . import modelfile
from .bandit import TsetlinBandit
from .classifier import TsetlinClassifier
from .errors import InputError
from .files import StrPath


def load(path: StrPath) -> Any:
    """The `TsetlinClassifier` or `TsetlinBandit` that `save` wrote. Loading runs no code from the file."""
    with modelfile.reading(path) as reader:
        kind = reader.metadata["kind"]
        if kind in ("classifier", "frozen"):
            return TsetlinClassifier._read(reader)
        if kind == "bandit":
            return TsetlinBandit._read(reader)
        raise InputError(f"it holds a model of kind {kind!r}, which this tmhw does not know. Upgrade tmhw")
