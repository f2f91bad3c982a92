"""The scikit-learn classifier."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import assert_all_finite

from tmhw._util.files import StrPath
from tmhw._util.locking import one_at_a_time
from tmhw.data.booleanizer import Booleanizer, booleanizer_of, encoding_of
from tmhw.data.columns import Columns, TableLike, is_whole_array
from tmhw.data.labels import ClassLabels
from tmhw.errors import InputError
from tmhw.estimators import storage
from tmhw.estimators.supervised import SupervisedEstimator, Validation
from tmhw.estimators.weights import ClassWeight, Weights, weighted_mean
from tmhw.estimators.windows import WindowParameters, encoding_under
from tmhw.model import modelfile
from tmhw.model.config import Config
from tmhw.model.head import classifying_head
from tmhw.model.machine import Machine
from tmhw.model.voter import Voter
from tmhw.model.window import Window


class TsetlinClassifier(ClassifierMixin, SupervisedEstimator[ClassLabels]):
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

    _STRUCTURAL = (*SupervisedEstimator._STRUCTURAL, "bank_per_class", "tolerance", "coalesced")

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

    def fit(
        self, X: TableLike, y: ArrayLike, validation: Validation | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Start afresh and make `epochs` shuffled passes. After Ctrl-C the model stays as far as it had come.

        A row's weight is its `sample_weight` times its class's weight. A row of weight 0 is left out altogether. An
        epoch has as many steps as there are other rows, and these share the steps in proportion to their weights.

        With `validation=(X, y)` or `(X, y, sample_weight)`, `validation_scores_` gets the accuracy after each pass.
        It counts each row by its weight, so with `class_weight="balanced"` it is the balanced accuracy.
        """
        return self._fit(X, y, validation, sample_weight)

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
            table, labels = self._checked_rows(X, y)
            return self._first_pass(table, labels, self._answers_for(self._checked_y(classes)), sample_weight)
        if classes is not None and not np.array_equal(np.unique(classes), np.unique(self.classes_)):
            raise InputError(f"classes={classes!r} is not the same as on the first call: {self.classes_!r}")
        return self._pass_in_order(X, y, sample_weight)

    @property
    def _class_weight(self) -> ClassWeight:
        return self.class_weight

    @staticmethod
    def _checked_y(y: ArrayLike) -> NDArray[Any]:
        if is_whole_array(y, 1):
            return np.asarray(y)
        labels = column_or_1d(y, warn=True)
        assert_all_finite(labels, input_name="y")
        if labels.dtype == object and len({isinstance(label, str) for label in labels}) > 1:
            raise InputError("y has missing labels, or mixes text and numbers")
        if type_of_target(labels, input_name="y", raise_unknown=True) not in ("binary", "multiclass"):
            raise InputError(
                "Unknown label type: continuous. y must hold classes: whole numbers or text. "
                "TsetlinRegressor predicts a number"
            )
        return labels

    def _answers_for(self, y: NDArray[Any]) -> ClassLabels:
        classes = np.unique(y)
        if len(classes) < 2:
            raise InputError(f"a classifier needs at least two classes; got one class, {classes.tolist()[0]!r}")
        return ClassLabels(classes)

    def _config(self, n_bits: int, answers: ClassLabels, rule: dict[str, Any]) -> Config:
        return Config(n_bits, len(answers.values), **rule)

    def _check_rule(self) -> None:
        is_windowed = self._window_parameters().window is not None
        Config(1, 2, window=Window(1, 1, 1, 1, 1) if is_windowed else None, **self._rule())

    def _shaped(self, table: Columns) -> Columns:
        return self._window_parameters().shaped(table)

    def _view(self, booleanizer: Booleanizer, shape: tuple[int, ...] | None) -> dict[str, object]:
        encoding = encoding_of(booleanizer)
        window = self._window_parameters().over(encoding.shape or shape or (), encoding.n_bits)
        if window:
            encoding_under(window, encoding)  # thresholds that differ by place are refused here, by their own name
        return {"window": window}

    def _adopt(self, state: Machine | Voter, booleanizer: Booleanizer, answers: ClassLabels) -> Self:
        window = state.voter().window
        if not self._window_parameters().describe(window):
            self.set_params(**WindowParameters.of(window)._asdict())
        if window:
            booleanizer = booleanizer_of(encoding_under(window, encoding_of(booleanizer)), booleanizer)
        return super()._adopt(state, booleanizer, answers)

    def _window_parameters(self) -> WindowParameters:
        return WindowParameters.checked(self.window, self.dilation, self.positions)

    def _follow_parameters(self) -> None:
        if not self._window_parameters().describe(self._machine.config.window):
            raise InputError("window, dilation and positions cannot change between passes; call fit to start afresh")
        super()._follow_parameters()

    def _take_answers(self, answers: ClassLabels) -> None:
        self._answers, self.classes_ = answers, answers.values

    def _validation_y(self, y: ArrayLike) -> NDArray[Any]:
        labels = np.asarray(y).ravel()
        if not self._answers.any_known(labels):
            raise InputError(f"no validation label is among the classes {self.classes_}")
        return labels

    @staticmethod
    def _score(predictions: NDArray[Any], y: NDArray[Any], weights: Weights) -> float:
        return weighted_mean(predictions == y, weights)

    # Classifying

    def predict(self, X: TableLike) -> NDArray[Any]:
        """The class with the largest sum, ties going to the first. With one bank: the second class at 0 or more."""
        if type(X) is np.ndarray and X.ndim == 2 and "_model" in self.__dict__ and self._takes_bits:
            winner = self._scorer.winner(X)
            if winner >= 0:
                return self.classes_[winner : winner + 1].copy()
        return self._predictions(self.class_sums(X))

    def decision_function(self, X: TableLike) -> NDArray[np.float64]:
        """The sums that decide. For two classes, one score that is positive exactly when the second wins."""
        sums = self.class_sums(X)
        head = classifying_head(sums.shape[1], self._model.voter().sum_clamp)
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

    @one_at_a_time
    def save(self, path: StrPath) -> None:
        """Write everything that classifying, further training and hardware need. `tmhw.load` reads it."""
        kind = "classifier" if isinstance(self._state, Machine) else "frozen"
        storage.write(self, path, kind, {"classes": storage.classes_to_json(self.classes_)})


def read_classifier(reader: modelfile.Reader) -> TsetlinClassifier:
    """The classifier in an open model file."""
    model = storage.read(TsetlinClassifier, reader)
    voter = model._model.voter()
    if voter.levels:
        raise InputError("its classes do not fit its clauses")
    model._take_answers(ClassLabels(storage.classes_from_json(reader.metadata["classes"], voter.n_classes)))
    return model
