"""Opening a model file of any kind."""

from __future__ import annotations

from tmhw._util.files import StrPath
from tmhw.bandit.policy import TsetlinBandit, read_bandit
from tmhw.errors import InputError
from tmhw.estimators.classifier import TsetlinClassifier, read_classifier
from tmhw.model import modelfile


def load(path: StrPath) -> TsetlinClassifier | TsetlinBandit:
    """The `TsetlinClassifier` or `TsetlinBandit` that `save` wrote. Loading runs no code from the file."""
    with modelfile.reading(path) as reader:
        kind = reader.metadata["kind"]
        if kind in ("classifier", "frozen"):
            return read_classifier(reader)
        if kind == "bandit":
            return read_bandit(reader)
        raise InputError(f"it holds a model of kind {kind!r}, which this tmhw does not know. Upgrade tmhw")
