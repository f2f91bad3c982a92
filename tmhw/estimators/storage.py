"""Estimators in model files. docs/model-format.md describes the fields."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

import numpy as np
from sklearn.base import clone

from tmhw._util.checks import real, whole
from tmhw._util.files import StrPath
from tmhw._util.json_values import JsonObject, plain
from tmhw.data.booleanizer import booleanizer_from_json, booleanizer_to_json, encoding_of
from tmhw.data.origin import Origin
from tmhw.data.segments import Segmenting
from tmhw.errors import InputError
from tmhw.estimators.base import TsetlinEstimator
from tmhw.model import modelfile
from tmhw.model.config import MAX_SEED


def write(estimator: TsetlinEstimator, path: StrPath) -> None:
    metadata, arrays = modelfile.store_model(estimator._state)
    parameters = estimator.get_params(deep=False) | {"booleanizer": estimator.booleanizer is not None}
    if isinstance(estimator.random_state, np.random.RandomState):
        parameters["random_state"] = None
    if isinstance(parameters.get("class_weight"), Mapping):  # its keys may be numbers, which JSON's may not
        parameters["class_weight"] = list(parameters["class_weight"].items())
    metadata |= {
        "parameters": {name: plain(value) for name, value in parameters.items()},
        "rule_in_force": {name: plain(value) for name, value in estimator._rule_in_force.items()},
        "segmenting": estimator._segmenting and dataclasses.asdict(estimator._segmenting),
        "booleanizer": booleanizer_to_json(estimator.booleanizer_),
        "answers": estimator._answers.to_json(),
        "origin": estimator._origin and dataclasses.asdict(estimator._origin),
        "passes": estimator._passes,
        "validation_scores": estimator.validation_scores_,
        "log_odds_per_vote": estimator._log_odds_per_vote,
    }
    modelfile.write(path, estimator.KIND, metadata, arrays)


def read(kind: type[TsetlinEstimator], reader: modelfile.Reader) -> TsetlinEstimator:
    stored = reader.metadata
    state = modelfile.read_voter(reader) if "voter" in stored else modelfile.read_machine(reader)
    voter, booleanizer = state.voter(), booleanizer_from_json(stored["booleanizer"])
    encoding = encoding_of(booleanizer)
    if encoding.n_bits != voter.n_features:
        raise InputError("its encoding does not fit its clauses")
    if voter.window and encoding.grid != (voter.window.rows, voter.window.columns):
        raise InputError("the shape of its samples does not fit its window")
    segmenting = None if stored["segmenting"] is None else Segmenting(**stored["segmenting"])
    if segmenting and encoding.shape != (segmenting.length, len(encoding.channels)):
        raise InputError("its segments do not fit its samples")

    given = clone(booleanizer) if stored["parameters"]["booleanizer"] else None
    parameters: JsonObject = stored["parameters"] | {"booleanizer": given}
    if isinstance(parameters.get("class_weight"), list):
        parameters["class_weight"] = dict(parameters["class_weight"])
    parameters = {name: tuple(value) if type(value) is list else value for name, value in parameters.items()}
    estimator = kind(**parameters)
    estimator._hold(state, booleanizer, kind.ANSWERS.from_json(voter.head, stored["answers"]))
    estimator._rule_in_force = {name: stored["rule_in_force"][name] for name in estimator._rule_in_force}
    estimator._passes = whole("passes", stored["passes"], 0, MAX_SEED)
    estimator._segmenting = segmenting
    if stored["origin"] is not None:
        estimator._origin = Origin.checked(stored["origin"], len(encoding.channels if segmenting else encoding.columns))
    if stored["log_odds_per_vote"] is not None:
        estimator._log_odds_per_vote = [real("log_odds_per_vote", x, 0, 1e30) for x in stored["log_odds_per_vote"]]
        if len(estimator._log_odds_per_vote) not in (1, voter.n_classes):
            raise InputError("the scale of its probabilities does not fit its classes")
    estimator.validation_scores_ = [float(score) for score in stored["validation_scores"]]
    return estimator
