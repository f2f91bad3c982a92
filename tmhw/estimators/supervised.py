"""Learning from rows with answers, which is the same for a classifier and a regressor."""

from __future__ import annotations

import copy
import functools
from abc import ABC, abstractmethod
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from tmhw._util.checks import real, whole
from tmhw._util.files import StrPath
from tmhw._util.locking import one_at_a_time
from tmhw.answers.base import Answers
from tmhw.data.blocks import TableBits
from tmhw.data.booleanizer import Booleanizer, booleanizer_of, encoding_of, table_bits
from tmhw.data.columns import Columns, TableLike
from tmhw.data.dataset import Places
from tmhw.data.splitting import Groups, Splitter
from tmhw.errors import InputError
from tmhw.estimators import storage
from tmhw.estimators.base import TsetlinEstimator
from tmhw.estimators.defaults import usual_epochs
from tmhw.estimators.weights import MAX_SHOWINGS, ClassWeight, Weights, repeated_rows, row_weights, rows_with_weight
from tmhw.model.config import Config
from tmhw.model.machine import Machine
from tmhw.model.trained import TrainedModel, trained_model, training_copy, with_trained
from tmhw.model.voter import Voter

#: Rows to score after each epoch: (X, y), or (X, y, sample_weight).
Validation = tuple[TableLike, ArrayLike] | tuple[TableLike, ArrayLike, ArrayLike | None]
Rows = tuple[TableLike, ArrayLike, ArrayLike | None, Groups]
Supervised = TypeVar("Supervised", bound="SupervisedEstimator")


class SupervisedEstimator(TsetlinEstimator, ABC):
    """A subclass says what y may hold, which machine learns it, and how predictions are scored."""

    @property
    def _class_weight(self) -> ClassWeight:
        return None

    @staticmethod
    @abstractmethod
    def _checked_y(y: ArrayLike) -> NDArray[Any]:
        """The user's y as a row of values."""

    @abstractmethod
    def _answers_for(self, y: NDArray[Any]) -> Answers:
        """The answers of a model that is fitted to these rows."""

    @abstractmethod
    def _config(self, n_bits: int, answers: Answers, rule: dict[str, Any]) -> Config:
        """The machine that these parameters give."""

    @abstractmethod
    def _check_rule(self) -> None:
        """Refuse parameters that no machine could have, before there is any data to fit."""

    @staticmethod
    @abstractmethod
    def _score(predictions: NDArray[Any], y: NDArray[Any], weights: Weights) -> float:
        """As scikit-learn's `score`, but the same to the last bit on every CPU."""

    @abstractmethod
    def fit(
        self, X: TableLike, y: ArrayLike, validation: Validation | None = None, *, groups: Groups = None
    ) -> Self: ...

    @abstractmethod
    def _take_clauses(self, like: Self, voter: Voter, scale: float | None) -> None:
        """Hold these clauses, with the input and the answers of another model. `frozen_like` explains `scale`."""

    @one_at_a_time
    def save(self, path: StrPath) -> None:
        """Write everything that predicting, further training and hardware need. `tmhw.load` reads it."""
        storage.write(self, path)

    # Learning

    @one_at_a_time
    def _fit(
        self,
        X: TableLike,
        y: ArrayLike,
        validation: Validation | None = None,
        sample_weight: ArrayLike | None = None,
        groups: Groups = None,
    ) -> Self:
        self._checked_patience()
        X, y, sample_weight, groups = self._lessons(X, y, sample_weight, groups)
        table, y = self._checked_rows(X, y)
        table, answers, places = self._shaped(table), self._answers_for(y), Places.of(groups, len(y))
        weights = row_weights(self._class_weight, sample_weight, y, answers.labels)
        if weights is not None and not weights.all():
            kept = rows_with_weight(weights)
            table, y, weights, places = table.take(kept), y[kept], weights[kept], places.take(kept)
        epochs = usual_epochs(len(y), answers.head.n_outputs) if self.epochs is None else self.epochs
        epochs, given = whole("epochs", epochs, 0, 1 << 30), self._given_booleanizer()
        with self._unchanged_if_refused():
            self._start(answers, given if self._given_front_end() else clone(given).fit(table, y))
            scored = None if validation is None else self._checked_validation(validation)
            if self.early_stopping and not scored:
                share = real("validation_fraction", self.validation_fraction, 0, 0.9)
                kept, held = Splitter(table, y, self.ANSWERS, places).hold_out(share, self._machine.seed)
                held_weights, weights = (None, None) if weights is None else (weights[held], weights[kept])
                scored = table_bits(self.booleanizer_, table.take(held)), y[held], held_weights
                table, y, places = table.take(kept), y[kept], places.take(kept)
            samples = self._packed(table)
        score = functools.partial(self._score_bits, *scored) if scored else None
        self._shuffled_passes(epochs, samples, answers.numbers(y, len(samples)), weights, score)
        if epochs:
            self._after_fit(table, y, samples, weights, places)
        return self

    def _after_fit(self, table: Columns, y: NDArray[Any], samples: TableBits, weights: Weights, places: Places) -> None:
        """Learn whatever is not the machine's to learn, from the rows that `fit` has trained it on."""

    def _first_pass(self, table: Columns, y: NDArray[Any], answers: Answers, sample_weight: ArrayLike | None) -> Self:
        """Start from the first batch of `partial_fit`."""
        weights, given = self._showings(y, answers, sample_weight), self._given_booleanizer()
        rows = np.arange(len(y)) if weights is None else rows_with_weight(weights)
        shown = table if weights is None else table.take(rows)
        with self._unchanged_if_refused():
            # Rows may come flat if the given booleanizer was fitted on images or signals.
            if not hasattr(given, "n_features_in_") or encoding_of(given).shape is None:
                shown = self._shaped(shown)
            self._start(answers, self._first_booleanizer(shown, y[rows]), shown.sample_shape)
            return self._pass_in_order(table, y, sample_weight)

    def _pass_in_order(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Self:
        self._follow_parameters()
        if sample_weight is None and self._class_weight is None:
            samples = self._packed(X)
            self._one_pass(samples, self._answers.numbers(y, len(samples)))
            return self
        table, y = self._checked_rows(X, y)
        numbers, weights = self._answers.numbers(y, len(y)), self._showings(y, self._answers, sample_weight)
        if weights is not None and weights.any():
            kept = rows_with_weight(weights)
            # The last word of the seed keeps this draw apart from those of the clause mask.
            order = repeated_rows(weights[kept], np.random.RandomState([self._machine.seed, self._passes, 1]))
            self._one_pass(self._packed(table.take(kept)), numbers[kept], order)
        return self

    def _showings(self, y: NDArray[Any], answers: Answers, sample_weight: ArrayLike | None) -> Weights:
        """How many times `partial_fit` shows each row."""
        if isinstance(self._class_weight, str) and self._class_weight == "balanced":
            raise InputError(
                'class_weight="balanced" needs all the rows, and partial_fit sees one batch. '
                "Give a dict instead, or call set_params(class_weight=None)"
            )
        weights = row_weights(self._class_weight, sample_weight, y, answers.labels)
        if weights is not None and weights.max() > MAX_SHOWINGS:
            raise InputError(
                f"partial_fit shows a row as many times as its weight, and the limit is {MAX_SHOWINGS:,}; "
                f"got {weights.max():g}"
            )
        return weights

    def _start(self, answers: Answers, booleanizer: Booleanizer, shape: tuple[int, ...] | None = None) -> None:
        self._checked_clause_drop()
        config = self._config(encoding_of(booleanizer).n_bits, answers, self._rule() | self._view(booleanizer, shape))
        self._adopt(self._new_machine(config), booleanizer, answers)

    def _adopt(self, state: Machine | Voter, booleanizer: Booleanizer, answers: Answers) -> Self:
        self._hold(state, booleanizer, answers)
        return self

    # Input

    def _lessons(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None, groups: Groups) -> Rows:
        """The rows that a fit learns from. They are those given, unless a front end makes others of clips."""
        return X, y, sample_weight, groups

    def _shaped(self, table: Columns) -> Columns:
        """The table in the shape that the machine takes."""
        return table

    def _view(self, booleanizer: Booleanizer, shape: tuple[int, ...] | None) -> dict[str, object]:
        """The fields of `Config` that say what a clause sees of such samples. By default it sees the whole."""
        return {}

    def _checked_rows(self, X: TableLike, y: ArrayLike | None) -> tuple[Columns, NDArray[Any]]:
        front_end = self._given_front_end()
        table = front_end.table_of(X) if front_end else Columns.of(X)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        values = self._checked_y(y)
        if table.shape[0] != len(values):
            raise InputError(f"X and y have inconsistent numbers of samples: {table.shape[0]:,} and {len(values):,}")
        return table, values

    def _validation_y(self, y: ArrayLike) -> NDArray[Any]:
        return self._checked_y(y)

    def _checked_validation(self, rows: Validation) -> tuple[TableBits, NDArray[Any], Weights]:
        if not isinstance(rows, tuple | list) or len(rows) not in (2, 3):
            raise InputError(
                f"validation must be a pair (X, y), or (X, y, sample_weight); got {type(rows).__name__}. "
                "Pass weights by name, as sample_weight="
            )
        bits = table_bits(self.booleanizer_, self._samples_of(rows[0]))
        if len(bits) != np.size(rows[1]):
            raise InputError(f"validation has {len(bits):,} rows but {np.size(rows[1]):,} labels")
        y = self._validation_y(rows[1])
        weights = row_weights(self._class_weight, rows[2] if len(rows) == 3 else None, y, self._answers.labels)
        if weights is not None and not weights.any():
            raise InputError("every validation row has a weight of zero")
        return bits, y, weights

    # Predicting

    def _columns_beside_answers(self, X: TableLike) -> dict[str, NDArray[np.float64]]:
        """What a table of predictions has beside each answer and its sums, by title."""
        return {}

    def class_sums(self, X: TableLike) -> NDArray[np.int32]:
        """Each bank's weighted vote, not clamped, as (samples, banks)."""
        return self._on_bits(X, self._sums_of_bits)

    def _score_bits(self, bits: TableBits, y: NDArray[Any], weights: Weights) -> float:
        return self._score(self._answers.predict(self._sums_of_bits(bits)), y, weights)


def predictions_on(model: SupervisedEstimator, X: Columns) -> NDArray[Any]:
    """Predictions for rows that are only scored. Those may well have a category that training never saw."""
    bits = encoding_of(model.booleanizer_).encode(X, unseen="ignore")
    return model._answers.predict(model._sums_of_bits(bits))


def columns_beside_answers(model: SupervisedEstimator, X: Columns) -> dict[str, NDArray[np.float64]]:
    return model._columns_beside_answers(X)


def frozen_like(model: Supervised, voter: Voter, scale: float | None = None) -> Supervised:
    """A model with the parameters, input and answers of `model`, but the voter's clauses and no automata.

    `scale` is what one of the voter's votes stands for, unless that is as before: log-odds, or the model's levels.
    """
    result: Supervised = clone(model).set_params(tolerance=voter.tolerance)
    result._take_clauses(model, voter, scale)
    result._origin, result._segmenting = model._origin, model._segmenting
    return result


def check_rule(model: SupervisedEstimator) -> None:
    """Refuse parameters that no machine could have, before there is any data to fit."""
    model._check_rule()


@trained_model.register(SupervisedEstimator)
def _as_trained(model: SupervisedEstimator) -> TrainedModel:
    state, encoding, unseen = model._state, encoding_of(model.booleanizer_), model.booleanizer_.unseen
    return TrainedModel(state, encoding, model._answers, model._origin, unseen, model._segmenting, model.front_end_)


@with_trained.register(SupervisedEstimator)
def _holding(model: SupervisedEstimator, trained: TrainedModel) -> SupervisedEstimator:
    own = _as_trained(model)
    state = trained.copy().state if trained.state is own.state else trained.state
    fits = trained.encoding.n_bits == trained.voter.n_features and trained.answers.head == trained.voter.head
    if not fits or type(trained.answers) is not type(own.answers):
        raise InputError("this model's encoding or its classes do not fit its clauses")
    same_input = trained.encoding == own.encoding
    booleanizer = copy.deepcopy(model.booleanizer_) if same_input else booleanizer_of(trained.encoding)
    booleanizer.unseen = trained.unseen
    result = copy.copy(model)
    new_rule = trained.can_learn and not (own.can_learn and trained.machine.config == own.machine.config)
    if new_rule:
        result._take_rule_of(trained.machine.config)
    result._adopt(state, booleanizer, trained.answers)
    if not new_rule:
        result._rule_in_force = model._rule_in_force
    result._origin, result._segmenting, result._passes = trained.origin, trained.segmenting, model._passes
    result._log_odds_per_vote = model._log_odds_per_vote
    result.validation_scores_ = list(model.validation_scores_)
    return result


@training_copy.register(SupervisedEstimator)
def _ready_to_train(model: SupervisedEstimator) -> SupervisedEstimator:
    result = copy.deepcopy(model)
    if isinstance(result._state, Machine):
        result._follow_parameters()
    return result
