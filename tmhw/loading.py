"""Opening a model file of any kind."""

from __future__ import annotations

from typing import Any

from tmhw._util.files import StrPath
from tmhw.bandit.policy import read_bandit
from tmhw.errors import InputError
from tmhw.estimators import storage
from tmhw.estimators.classifier import TsetlinClassifier
from tmhw.estimators.novelty import TsetlinNoveltyDetector, read_detector
from tmhw.estimators.regressor import TsetlinRegressor
from tmhw.model import modelfile


def load(path: StrPath) -> Any:  # not a union, which would make every typed caller narrow it
    """The classifier, regressor, detector or bandit that `save` wrote. Loading runs no code from the file."""
    with modelfile.reading(path) as reader:
        kind = reader.metadata["kind"]
        for estimator in (TsetlinClassifier, TsetlinRegressor):
            if kind == estimator.KIND:
                return storage.read(estimator, reader)
        if kind == TsetlinNoveltyDetector.KIND:
            return read_detector(reader)
        if kind == "bandit":
            return read_bandit(reader)
        raise InputError(f"it holds a model of kind {kind!r}, which this tmhw does not know. Upgrade tmhw")
