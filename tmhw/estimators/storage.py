"""Estimators in model files. docs/model-format.md describes the fields."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

import numpy as np
from sklearn.base import clone

from tmhw._util.checks import real, whole
from tmhw._util.files import StrPath
from tmhw._util.json_values import JsonObject, plain
from tmhw.answers.base import Answers
from tmhw.data.booleanizer import Booleanizer, booleanizer_from_json, booleanizer_to_json
from tmhw.errors import InputError
from tmhw.estimators.base import TsetlinEstimator
from tmhw.estimators.stored_models import state_in, trained_in
from tmhw.model import modelfile
from tmhw.model.config import MAX_SEED
from tmhw.model.machine import Machine
from tmhw.model.trained import TrainedModel, trained_model
from tmhw.model.voter import Voter


def write(estimator: TsetlinEstimator, path: StrPath) -> None:
    metadata, arrays = modelfile.store_model(estimator._state)
    parameters = estimator.get_params(deep=False) | {"booleanizer": estimator.booleanizer is not None}
    if isinstance(estimator.random_state, np.random.RandomState):
        parameters["random_state"] = None
    if isinstance(parameters.get("class_weight"), Mapping):  # its keys may be numbers, which JSON's may not
        parameters["class_weight"] = list(parameters["class_weight"].items())
    metadata |= {
        "parameters": {name: plain(value) for name, value in parameters.items() if name != "front_end"},
        "rule_in_force": {name: plain(value) for name, value in estimator._rule_in_force.items()},
        **input_of(trained_model(estimator), booleanizer_to_json(estimator.booleanizer_)),
        "passes": estimator._passes,
        "validation_scores": estimator.validation_scores_,
        "log_odds_per_vote": estimator._log_odds_per_vote,
    }
    modelfile.write(path, estimator.KIND, metadata, arrays)


def input_of(trained: TrainedModel, booleanizer: JsonObject) -> JsonObject:
    """The fields that say what a model takes, and what its answers stand for."""
    return {
        "segmenting": trained.segmenting and dataclasses.asdict(trained.segmenting),
        "front_end": trained.front_end and trained.front_end.to_json(),
        "booleanizer": booleanizer,
        "answers": trained.answers.to_json(),
        "origin": trained.origin and dataclasses.asdict(trained.origin),
    }


def read_input(stored: JsonObject, state: Machine | Voter, answers: type[Answers]) -> tuple[Booleanizer, TrainedModel]:
    """The inverse of `input_of`, for a file that holds this state."""
    return booleanizer_from_json(stored["booleanizer"]), trained_in(stored, state, answers)


def read(kind: type[TsetlinEstimator], reader: modelfile.Reader) -> TsetlinEstimator:
    stored = reader.metadata
    state = state_in(reader)
    booleanizer, trained = read_input(stored, state, kind.ANSWERS)
    given = clone(booleanizer) if stored["parameters"]["booleanizer"] else None
    parameters: JsonObject = stored["parameters"] | {"booleanizer": given}
    if isinstance(parameters.get("class_weight"), list):
        parameters["class_weight"] = dict(parameters["class_weight"])
    parameters = {name: tuple(value) if type(value) is list else value for name, value in parameters.items()}
    if hasattr(kind, "front_end"):
        parameters["front_end"] = trained.front_end
    estimator = kind(**parameters)
    if trained.front_end and not estimator._given_front_end():
        raise InputError(f"a {kind.KIND} cannot have a front end")
    estimator._hold(state, booleanizer, trained.answers)
    estimator._rule_in_force = {name: stored["rule_in_force"][name] for name in estimator._rule_in_force}
    estimator._passes = whole("passes", stored["passes"], 0, MAX_SEED)
    estimator._segmenting, estimator._origin = trained.segmenting, trained.origin
    if stored["log_odds_per_vote"] is not None:
        estimator._log_odds_per_vote = [real("log_odds_per_vote", x, 0, 1e30) for x in stored["log_odds_per_vote"]]
        if len(estimator._log_odds_per_vote) not in (1, trained.voter.n_classes):
            raise InputError("the scale of its probabilities does not fit its classes")
    estimator.validation_scores_ = [float(score) for score in stored["validation_scores"]]
    return estimator
