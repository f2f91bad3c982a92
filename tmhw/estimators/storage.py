"""Estimators in model files. docs/model-format.md describes the fields."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from tmhw._util.checks import real, whole
from tmhw._util.files import StrPath
from tmhw._util.json_values import JsonObject, plain
from tmhw.data.booleanizer import booleanizer_from_json, booleanizer_to_json, encoding_of
from tmhw.data.origin import Origin
from tmhw.errors import InputError
from tmhw.estimators.base import TsetlinEstimator
from tmhw.model import modelfile, versions
from tmhw.model.config import MAX_SEED

Stored = TypeVar("Stored", bound=TsetlinEstimator)


def write(estimator: TsetlinEstimator, path: StrPath, kind: str, targets: JsonObject) -> None:
    """Write a fitted estimator. `targets` holds the fields that say what it predicts, such as its classes."""
    metadata, arrays = modelfile.store_model(estimator._state)
    parameters = estimator.get_params(deep=False) | {"booleanizer": estimator.booleanizer is not None}
    if isinstance(estimator.random_state, np.random.RandomState):
        parameters["random_state"] = None
    if isinstance(parameters.get("class_weight"), Mapping):  # its keys may be numbers, which JSON's may not
        parameters["class_weight"] = list(parameters["class_weight"].items())
    metadata |= {
        "parameters": _section("parameters", estimator, parameters),
        "booleanizer": booleanizer_to_json(estimator.booleanizer_),
        **targets,
        **(estimator._origin.to_json() if estimator._origin else {"origin": None}),
        "rule_in_force": _section("rule_in_force", estimator, estimator._rule_in_force),
        "passes": estimator._passes,
        "validation_scores": estimator.validation_scores_,
    }
    if estimator._log_odds_per_vote is not None:
        metadata["log_odds_per_vote"] = estimator._log_odds_per_vote
    modelfile.write(path, kind, metadata, arrays)


def _section(section: str, estimator: TsetlinEstimator, parameters: dict[str, Any]) -> JsonObject:
    """Parameters as they are stored. A new one is left out while it has its default."""
    fields = {name: plain(value) for name, value in parameters.items()}
    return versions.without_new_defaults(section, type(estimator), fields)


def read(kind: type[Stored], reader: modelfile.Reader) -> Stored:
    """Read back all that `write` wrote except the `targets`, which are left to the caller."""
    stored = reader.metadata
    state = modelfile.read_voter(reader) if "voter" in stored else modelfile.read_machine(reader)
    booleanizer = booleanizer_from_json(stored["booleanizer"])
    encoding = encoding_of(booleanizer)
    if encoding.n_bits != state.voter().n_features:
        raise InputError("its encoding or its classes do not fit its clauses")
    if (window := state.voter().window) and encoding.grid != (window.rows, window.columns):
        raise InputError("the shape of its samples does not fit its window")
    given = clone(booleanizer) if stored["parameters"]["booleanizer"] else None
    parameters = stored["parameters"] | {"booleanizer": given}
    if isinstance(parameters.get("class_weight"), list):
        parameters["class_weight"] = dict(parameters["class_weight"])
    for name in ("window", "target_range"):
        if isinstance(parameters.get(name), list):
            parameters[name] = tuple(parameters[name])
    estimator = kind(**parameters)
    estimator._hold(state, booleanizer)
    rule = versions.new_defaults("rule_in_force", kind) | stored["rule_in_force"]
    estimator._rule_in_force = {name: rule[name] for name in estimator._rule_in_force}
    estimator._passes = whole("passes", stored["passes"], 0, MAX_SEED)
    estimator._origin = stored["origin"] and Origin.checked(stored, encoding)
    if "log_odds_per_vote" in stored:
        estimator._log_odds_per_vote = real("log_odds_per_vote", stored["log_odds_per_vote"], 0, 1e30)
    estimator.validation_scores_ = [float(score) for score in stored["validation_scores"]]
    return estimator


def classes_to_json(classes: NDArray[Any]) -> JsonObject:
    return {"values": plain(classes), "dtype": "U" if classes.dtype.kind == "U" else classes.dtype.str}


def classes_from_json(stored: JsonObject, count: int) -> NDArray[Any]:
    dtype = np.dtype(stored["dtype"])
    if dtype.kind not in "biufUO" or dtype.itemsize > 8:
        raise InputError(f"its classes have the type {dtype}")
    classes = np.array(stored["values"], dtype)
    if classes.shape != (count,):
        raise InputError("its encoding or its classes do not fit its clauses")
    return classes
