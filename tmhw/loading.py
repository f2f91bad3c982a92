"""Opening a model file of any kind."""

from __future__ import annotations

from typing import Any

from tmhw._util.files import StrPath
from tmhw.bandit import TsetlinBandit
from tmhw.errors import InputError
from tmhw.estimators.classifier import TsetlinClassifier
from tmhw.model import modelfile


def load(path: StrPath) -> Any:
    """The `TsetlinClassifier` or `TsetlinBandit` that `save` wrote. Loading runs no code from the file."""
    with modelfile.reading(path) as reader:
        kind = reader.metadata["kind"]
        if kind in ("classifier", "frozen"):
            return TsetlinClassifier._read(reader)
        if kind == "bandit":
            return TsetlinBandit._read(reader)
        raise InputError(f"it holds a model of kind {kind!r}, which this tmhw does not know. Upgrade tmhw")
