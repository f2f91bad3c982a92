"""The scikit-learn classifier."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import assert_all_finite

from tmhw._util.checks import flag
from tmhw._util.locking import one_at_a_time
from tmhw.answers.base import Answers
from tmhw.answers.classes import Classes
from tmhw.answers.head import ClassifyingHead, classifying_head
from tmhw.data.booleanizer import Booleanizer, booleanizer_of, encoding_of
from tmhw.data.columns import Columns, TableLike, is_whole_array
from tmhw.errors import InputError
from tmhw.estimators.supervised import SupervisedEstimator, Validation
from tmhw.estimators.weights import ClassWeight, Weights, weighted_mean
from tmhw.estimators.windows import WindowParameters, encoding_under
from tmhw.model.config import Config
from tmhw.model.machine import Machine
from tmhw.model.voter import Voter
from tmhw.model.window import Window


@dataclass(eq=False, repr=False, kw_only=True)
class TsetlinClassifier(ClassifierMixin, SupervisedEstimator):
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

    KIND, ANSWERS = "classifier", Classes
    _answers: Classes = field(init=False)
    _STRUCTURAL = (*SupervisedEstimator._STRUCTURAL, "bank_per_class", "coalesced")

    coalesced: bool = False
    window: tuple[int, ...] | None = None
    dilation: int = 1
    positions: bool = True
    bank_per_class: bool = False
    class_weight: ClassWeight = None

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

    def _answers_for(self, y: NDArray[Any]) -> Classes:
        classes = np.unique(y)
        if len(classes) < 2:
            raise InputError(f"a classifier needs at least two classes; got one class, {classes.tolist()[0]!r}")
        return Classes(_head_for(len(classes), self._rule()), classes)

    def _config(self, n_bits: int, answers: Answers, rule: dict[str, Any]) -> Config:
        fields = {name: value for name, value in rule.items() if name != "bank_per_class"}
        return Config(n_bits, _head_for(answers.head.n_classes, rule), **fields)

    def _check_rule(self) -> None:
        window = self._window_parameters().window and Window(1, 1, 1, 1, 1)
        self._config(1, self._answers_for(np.arange(2)), self._rule() | {"window": window})

    def _shaped(self, table: Columns) -> Columns:
        return self._window_parameters().shaped(table)

    def _view(self, booleanizer: Booleanizer, shape: tuple[int, ...] | None) -> dict[str, object]:
        encoding = encoding_of(booleanizer)
        window = self._window_parameters().over(encoding.shape or shape or (), encoding.n_bits)
        if window:
            encoding_under(window, encoding)  # thresholds that differ by place are refused here, by their own name
        return {"window": window}

    def _adopt(self, state: Machine | Voter, booleanizer: Booleanizer, answers: Answers) -> Self:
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

    def _validation_y(self, y: ArrayLike) -> NDArray[Any]:
        labels = np.asarray(y).ravel()
        if set(labels.tolist()).isdisjoint(self.classes_.tolist()):
            raise InputError(f"no validation label is among the classes {self.classes_}")
        return labels

    @staticmethod
    def _score(predictions: NDArray[Any], y: NDArray[Any], weights: Weights) -> float:
        return weighted_mean(predictions == y, weights)

    # Classifying

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of their class numbers."""
        return self._answers.values

    def predict(self, X: TableLike) -> NDArray[Any]:
        """The class with the largest sum, ties going to the first. With one bank: the second class at 0 or more."""
        if type(X) is np.ndarray and X.ndim == 2 and "_model" in self.__dict__ and self._takes_bits:
            winner = self._scorer.winner(X)
            if winner >= 0:
                return self.classes_[winner : winner + 1].copy()
        sums = self.class_sums(X)
        return self._answers.predict(sums)

    def decision_function(self, X: TableLike) -> NDArray[np.float64]:
        """The sums that decide. For two classes, one score that is positive exactly when the second wins."""
        sums, head = self.class_sums(X), self._answers.head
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


def _head_for(n_classes: int, rule: dict[str, Any]) -> ClassifyingHead:
    """Two classes share one bank, unless the rule gives each its own."""
    has_a_bank_each = flag("bank_per_class", rule["bank_per_class"]) or rule["coalesced"] or n_classes > 2
    return classifying_head(n_classes if has_a_bank_each else 1)
