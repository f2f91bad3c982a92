"""The scikit-learn classifier."""

from __future__ import annotations

import copy
import functools
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import assert_all_finite

from tmhw._util.checks import real, whole
from tmhw._util.files import StrPath
from tmhw._util.locking import one_at_a_time
from tmhw.data.booleanizer import Booleanizer, booleanizer_of, encoding_of, table_bits
from tmhw.data.columns import Columns, TableLike, is_whole_array
from tmhw.data.labels import ClassLabels, held_out_rows
from tmhw.data.sparse import TableBits
from tmhw.errors import InputError
from tmhw.estimators import storage
from tmhw.estimators.base import TsetlinEstimator
from tmhw.estimators.weights import (
    MAX_SHOWINGS,
    ClassWeight,
    Weights,
    repeated_rows,
    row_weights,
    rows_with_weight,
    weighted_share,
)
from tmhw.estimators.windows import WindowParameters, encoding_under
from tmhw.model import modelfile
from tmhw.model.config import Config
from tmhw.model.machine import Machine
from tmhw.model.trained import TrainedModel, trained_model, training_copy, with_trained
from tmhw.model.voter import Voter
from tmhw.model.window import Window

#: Rows to score after each epoch: (X, y), or (X, y, sample_weight).
Validation = tuple[TableLike, ArrayLike] | tuple[TableLike, ArrayLike, ArrayLike | None]


class TsetlinClassifier(ClassifierMixin, TsetlinEstimator):
    """A Tsetlin Machine that takes raw columns. The same seed and data give the same bits on any CPU or core.

    Parameters
    ----------
    n_clauses : int
        Clauses in each bank, an even number. Two classes share one bank; more have a bank each.
    T : int
        The vote margin: feedback fades out as a bank's vote reaches it.
    s : float
        Specificity: automata forget with probability 1/s, so a larger s gives longer clauses.
    state_bits : int
        Bits of one automaton, 1 to 16.
    weighted : bool
        Learn an integer weight for each clause, from `min_weight` (0 or 1) to ``2**weight_bits - 1``.
    boost_true_positive : bool
        Give Type Ia feedback always, not with probability (s-1)/s.
    epochs : int
        Shuffled passes that `fit` makes.
    max_literals : int or None
        A clause with more literals than this does not grow under Type I feedback.
    tolerance : int or None
        Makes the clauses fuzzy: a clause's output is this number, from 1 to 255, less 1 for each of its literals
        that is false, and at least 0. With None a clause gives 1 if all its literals are true, and otherwise 0.
    coalesced : bool
        All classes share one pool of `n_clauses` clauses, which may be odd, and each learns a signed weight for every
        clause. `weight_bits` counts the magnitude. `weighted`, `min_weight` and `bank_per_class` then have no effect.
    window : (height, width), (length,) or None
        A clause looks through a window of this size, and fires if it holds at any place. The first form is for images,
        with X shaped (samples, height, width[, channels]), and the second for signals, (samples, steps[, channels]).
    dilation : int
        The distance between the window's taps.
    positions : bool
        Whether a clause can test where its window is.
    clause_drop : float
        The share of clauses that sit out each pass.
    init : "boundary" or "random"
        Automata start in the last excluding state, or on either side of the boundary at random.
    bank_per_class : bool
        Give two classes a bank each too.
    class_weight : "balanced", dict or None
        How often the rows of each class are shown. "balanced" shows every class equally often. A dict gives a weight
        for each label, and 1 to a label that it leaves out.
    early_stopping : bool
        Score each epoch of `fit` on validation rows, and keep the machine of the best, which is `best_epoch_`.
    validation_fraction : float
        The share of each class that `early_stopping` keeps out of training, unless `fit` is given `validation`.
    n_iter_no_change : int or None
        With `early_stopping`, stop after this many epochs without a better score. None runs all the epochs.
    booleanizer : Booleanizer or None
        How raw columns become bits; None is ``Booleanizer(unseen="warn")``.
        `fit` works on a copy, kept as `booleanizer_`.
    n_jobs : int or None
        Threads; -1 for all cores. It never changes a result.
    random_state : int, RandomState or None
    verbose : bool
        Show a progress bar on a terminal.
    """

    _STRUCTURAL = (*TsetlinEstimator._STRUCTURAL, "bank_per_class", "tolerance", "coalesced")

    def __init__(
        self,
        n_clauses: int = 100,
        T: int = 15,
        s: float = 3.0,
        *,
        state_bits: int = 8,
        weighted: bool = False,
        boost_true_positive: bool = True,
        epochs: int = 30,
        weight_bits: int = 12,
        min_weight: int = 1,
        max_literals: int | None = None,
        tolerance: int | None = None,
        coalesced: bool = False,
        window: tuple[int, ...] | None = None,
        dilation: int = 1,
        positions: bool = True,
        clause_drop: float = 0.0,
        init: str = "boundary",
        bank_per_class: bool = False,
        class_weight: ClassWeight = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = 10,
        booleanizer: Booleanizer | None = None,
        n_jobs: int | None = 1,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
    ) -> None:
        self.n_clauses = n_clauses
        self.T = T
        self.s = s
        self.state_bits = state_bits
        self.weighted = weighted
        self.boost_true_positive = boost_true_positive
        self.epochs = epochs
        self.weight_bits = weight_bits
        self.min_weight = min_weight
        self.max_literals = max_literals
        self.tolerance = tolerance
        self.coalesced = coalesced
        self.window = window
        self.dilation = dilation
        self.positions = positions
        self.clause_drop = clause_drop
        self.init = init
        self.bank_per_class = bank_per_class
        self.class_weight = class_weight
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.booleanizer = booleanizer
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    # Learning

    @one_at_a_time
    def fit(
        self, X: TableLike, y: ArrayLike, validation: Validation | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Start afresh and make `epochs` shuffled passes. After Ctrl-C the model stays as far as it had come.

        A row's weight is its `sample_weight` times its class's weight. A row of weight 0 is left out altogether. An
        epoch has as many steps as there are other rows, and these share the steps in proportion to their weights.

        With `validation=(X, y)` or `(X, y, sample_weight)`, `validation_scores_` gets the accuracy after each pass.
        It counts each row by its weight, so with `class_weight="balanced"` it is the balanced accuracy.
        """
        epochs = whole("epochs", self.epochs, 0, 1 << 30)
        self._checked_patience()
        table, labels = checked_rows(X, y)
        table, classes = self._window_parameters().shaped(table), np.unique(labels)
        weights = row_weights(self.class_weight, sample_weight, labels, classes)
        if weights is not None and not weights.all():
            kept = rows_with_weight(weights)
            table, labels, weights = table.take(kept), labels[kept], weights[kept]
        with self._unchanged_if_refused():
            self._start(classes, clone(self._given_booleanizer()).fit(table))
            scored = self._checked_validation(validation) if validation else None
            if self.early_stopping and not scored:
                share = real("validation_fraction", self.validation_fraction, 0, 0.9)
                held = held_out_rows(labels, share, self._machine.seed)
                held_weights, weights = (None, None) if weights is None else (weights[held], weights[~held])
                scored = table_bits(self.booleanizer_, table.take(held)), labels[held], held_weights
                table, labels = table.take(~held), labels[~held]
            samples = self._packed(table)
        score = functools.partial(self._accuracy, *scored) if scored else None
        self._shuffled_passes(epochs, samples, self._labels.numbers(labels, len(samples)), weights, score)
        return self

    @one_at_a_time
    def partial_fit(
        self, X: TableLike, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Make one pass in the order given.

        The first call needs `classes`. It fits the booleanizer on its X, unless that one is fitted already.

        A batch may be a single row, so weights are counts here and not shares: a row of weight 2 is shown twice
        running, and one of weight 0.5 half of the time. `class_weight="balanced"` needs all rows, and is refused.
        """
        if "_model" not in vars(self):
            if classes is None:
                raise InputError("classes must be passed on the first call to partial_fit")
            table, labels = checked_rows(X, y)
            known = np.unique(_checked_labels(classes))
            weights = self._showings(labels, known, sample_weight)
            shown = table if weights is None else table.take(rows_with_weight(weights))
            with self._unchanged_if_refused():
                if not self._knows_the_shape():
                    shown = self._window_parameters().shaped(shown)
                self._start(known, self._first_booleanizer(shown), shown.sample_shape)
                return self.partial_fit(X, y, sample_weight=sample_weight)
        if classes is not None and not np.array_equal(np.unique(classes), np.unique(self.classes_)):
            raise InputError(f"classes={classes!r} is not the same as on the first call: {self.classes_!r}")
        self._follow_parameters()
        if sample_weight is None and self.class_weight is None:
            samples = self._packed(X)
            self._one_pass(samples, self._labels.numbers(y, len(samples)))
            return self
        table, labels = checked_rows(X, y)
        numbers, weights = (
            self._labels.numbers(labels, len(labels)),
            self._showings(labels, self.classes_, sample_weight),
        )
        if weights is not None and weights.any():
            kept = rows_with_weight(weights)
            # The last word of the seed keeps this draw apart from those of the clause mask.
            order = repeated_rows(weights[kept], np.random.RandomState([self._machine.seed, self._passes, 1]))
            self._one_pass(self._packed(table.take(kept)), numbers[kept], order)
        return self

    def _showings(self, labels: NDArray[Any], classes: NDArray[Any], sample_weight: ArrayLike | None) -> Weights:
        """How many times `partial_fit` shows each row."""
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            raise InputError(
                'class_weight="balanced" needs all the rows, and partial_fit sees one batch. '
                "Give a dict instead, or call set_params(class_weight=None)"
            )
        weights = row_weights(self.class_weight, sample_weight, labels, classes)
        if weights is not None and weights.max() > MAX_SHOWINGS:
            raise InputError(
                f"partial_fit shows a row as many times as its weight, and the limit is {MAX_SHOWINGS:,}; "
                f"got {weights.max():g}"
            )
        return weights

    def _knows_the_shape(self) -> bool:
        """Whether the given booleanizer was fitted on images or signals, so that their rows may come flat."""
        given = self._given_booleanizer()
        return hasattr(given, "n_features_in_") and encoding_of(given).shape is not None

    def _start(self, classes: NDArray[Any], booleanizer: Booleanizer, shape: tuple[int, ...] | None = None) -> None:
        check_classes(classes)
        self._checked_clause_drop()
        encoding = encoding_of(booleanizer)
        window = self._window_parameters().over(encoding.shape or shape or (), encoding.n_bits)
        if window:
            encoding_under(window, encoding)  # thresholds that differ by place are refused here, by their own name
        config = Config(encoding.n_bits, len(classes), window=window, **self._rule())
        self._adopt(self._new_machine(config), booleanizer, classes)

    def _adopt(self, state: Machine | Voter, booleanizer: Booleanizer, classes: NDArray[Any]) -> Self:
        window = state.voter().window
        if not self._window_parameters().describe(window):
            self.set_params(**WindowParameters.of(window)._asdict())
        if window:
            booleanizer = booleanizer_of(encoding_under(window, encoding_of(booleanizer)), booleanizer)
        self._hold(state, booleanizer)
        self._name_classes(classes)
        return self

    def _window_parameters(self) -> WindowParameters:
        return WindowParameters.checked(self.window, self.dilation, self.positions)

    def _follow_parameters(self) -> None:
        if not self._window_parameters().describe(self._machine.config.window):
            raise InputError("window, dilation and positions cannot change between passes; call fit to start afresh")
        super()._follow_parameters()

    def _name_classes(self, classes: NDArray[Any]) -> None:
        self.classes_, self._labels = classes, ClassLabels(classes)

    def _checked_validation(self, rows: Validation) -> tuple[TableBits, NDArray[Any], Weights]:
        if not isinstance(rows, tuple | list) or len(rows) not in (2, 3):
            raise InputError(f"validation must be a pair (X, y), or (X, y, sample_weight); got {type(rows).__name__}")
        bits, labels = table_bits(self.booleanizer_, rows[0]), np.asarray(rows[1]).ravel()
        if len(bits) != len(labels):
            raise InputError(f"validation has {len(bits):,} rows but {len(labels):,} labels")
        if not self._labels.any_known(labels):
            raise InputError(f"no validation label is among the classes {self.classes_}")
        weights = row_weights(self.class_weight, rows[2] if len(rows) == 3 else None, labels, self.classes_)
        if weights is not None and not weights.any():
            raise InputError("every validation row has a weight of zero")
        return bits, labels, weights

    def _accuracy(self, bits: TableBits, labels: NDArray[Any], weights: Weights) -> float:
        return weighted_share(self._labels_of(self._sums_of_bits(bits)) == labels, weights)

    # Classifying

    def class_sums(self, X: TableLike) -> NDArray[np.int32]:
        """Each bank's weighted vote, not clamped, as (samples, banks)."""
        return self._on_bits(X, self._sums_of_bits)

    def predict(self, X: TableLike) -> NDArray[Any]:
        """The class with the largest sum, ties going to the first. With one bank: the second class at 0 or more."""
        if type(X) is np.ndarray and X.ndim == 2 and "_model" in self.__dict__ and self._takes_bits:
            winner = self._scorer.winner(X)
            if winner >= 0:
                return self.classes_[winner : winner + 1].copy()
        return self._labels_of(self.class_sums(X))

    def decision_function(self, X: TableLike) -> NDArray[np.float64]:
        """The sums that decide. For two classes, one score that is positive exactly when the second wins."""
        sums, head = self.class_sums(X), self._model.voter().head
        scores = head.scores(sums)
        if head.n_classes > 2:
            return scores
        lead = scores[:, 1] - scores[:, 0]
        # Two whole sums can tie. The first class then wins, so the score must fall below zero.
        return lead - 0.5 if head.default_class is None else lead

    def predict_proba(self, X: TableLike) -> NDArray[np.float64]:
        """A softmax of ``2 * decision_function / T``: it ranks as the votes do, but is not calibrated.

        Learning settles where a vote v stands for probability (T + v) / 2T. This has that value and slope at 0.
        A model whose weights `shrink` has fitted uses the scale of that fit instead.
        """
        scores = self.decision_function(X)
        if self._log_odds_per_vote is None:
            scores = scores * 2 / self._rule_in_force["T"] / (self._model.voter().n_banks if scores.ndim == 1 else 1)
        else:
            scores = scores * self._log_odds_per_vote
        if scores.ndim == 1:
            scores = np.column_stack([np.zeros_like(scores), scores])
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def _labels_of(self, sums: NDArray[np.int32]) -> NDArray[Any]:
        return self.classes_[self._model.voter().head.decide(sums)]

    @one_at_a_time
    def save(self, path: StrPath) -> None:
        """Write everything that classifying, further training and hardware need. `tmhw.load` reads it."""
        kind = "classifier" if isinstance(self._state, Machine) else "frozen"
        storage.write(self, path, kind, {"classes": storage.classes_to_json(self.classes_)})


def read_classifier(reader: modelfile.Reader) -> TsetlinClassifier:
    """The classifier in an open model file."""
    model = storage.read(TsetlinClassifier, reader)
    model._name_classes(storage.classes_from_json(reader.metadata["classes"], model._model.voter().n_classes))
    return model


def check_rule(model: TsetlinClassifier) -> None:
    """Refuse parameters that no machine could have, before there is any data to fit."""
    is_windowed = model._window_parameters().window is not None
    Config(1, 2, window=Window(1, 1, 1, 1, 1) if is_windowed else None, **model._rule())


@trained_model.register
def _view(model: TsetlinClassifier) -> TrainedModel:
    state, booleanizer = model._state, model.booleanizer_
    return TrainedModel(state, encoding_of(booleanizer), model.classes_, model._origin, booleanizer.unseen)


@with_trained.register
def _holding(model: TsetlinClassifier, trained: TrainedModel) -> TsetlinClassifier:
    own = _view(model)
    state = trained.copy().state if trained.state is own.state else trained.state
    if trained.encoding.n_bits != trained.voter.n_features or len(trained.labels) != trained.voter.n_classes:
        raise InputError("this model's encoding or its classes do not fit its clauses")
    same_input = trained.encoding == own.encoding
    booleanizer = copy.deepcopy(model.booleanizer_) if same_input else booleanizer_of(trained.encoding)
    booleanizer.unseen = trained.unseen
    result = copy.copy(model)
    new_rule = trained.can_learn and not (own.can_learn and trained.machine.config == own.machine.config)
    if new_rule:
        result._take_rule_of(trained.machine.config)
    result._adopt(state, booleanizer, trained.labels)
    if not new_rule:
        result._rule_in_force = model._rule_in_force
    result._origin, result._passes = trained.origin, model._passes
    result._log_odds_per_vote = model._log_odds_per_vote
    result.validation_scores_ = list(model.validation_scores_)
    return result


@training_copy.register
def _ready_to_train(model: TsetlinClassifier) -> TsetlinClassifier:
    result = copy.deepcopy(model)
    if isinstance(result._state, Machine):
        result._follow_parameters()
    return result


def check_classes(classes: NDArray[Any]) -> None:
    if len(classes) < 2:
        raise InputError(f"a classifier needs at least two classes; got one class, {classes.tolist()[0]!r}")


def checked_rows(X: TableLike, y: ArrayLike | None) -> tuple[Columns, NDArray[Any]]:
    """The columns and the labels of a user's training data."""
    table, labels = Columns.of(X), _checked_labels(y)
    if table.shape[0] != len(labels):
        raise InputError(f"X and y have inconsistent numbers of samples: {table.shape[0]:,} and {len(labels):,}")
    return table, labels


def _checked_labels(y: ArrayLike | None) -> NDArray[Any]:
    if y is None:
        raise InputError("TsetlinClassifier requires y to be passed, but the target y is None")
    if is_whole_array(y, 1):
        return np.asarray(y)
    labels = column_or_1d(y, warn=True)
    assert_all_finite(labels, input_name="y")
    if labels.dtype == object and len({isinstance(label, str) for label in labels}) > 1:
        raise InputError("y has missing labels, or mixes text and numbers")
    if type_of_target(labels, input_name="y", raise_unknown=True) not in ("binary", "multiclass"):
        raise InputError("Unknown label type: continuous. y must hold classes: whole numbers or text")
    return labels
