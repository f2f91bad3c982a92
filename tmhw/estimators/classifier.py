"""The scikit-learn classifier."""

from __future__ import annotations

import copy
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import assert_all_finite, check_is_fitted

from tmhw._util.checks import flag, real
from tmhw._util.locking import one_at_a_time
from tmhw.answers.base import UNSURE, Answers
from tmhw.answers.classes import Classes
from tmhw.answers.head import ClassifyingHead, classifying_head
from tmhw.data.blocks import TableBits
from tmhw.data.booleanizer import Booleanizer, booleanizer_of, encoding_of, table_bits
from tmhw.data.columns import Columns, TableLike, is_whole_array
from tmhw.data.dataset import Places
from tmhw.data.splitting import Fold, Groups, Splitter
from tmhw.errors import InputError
from tmhw.estimators import calibration, defaults, passes
from tmhw.estimators.base import seed_of
from tmhw.estimators.supervised import Rows, SupervisedEstimator, Validation
from tmhw.estimators.weights import ClassWeight, Weights, checked_sample_weight, weighted_mean
from tmhw.estimators.windows import WindowParameters, encoding_under
from tmhw.model.config import Config
from tmhw.model.machine import Machine
from tmhw.model.voter import Voter
from tmhw.model.window import Window
from tmhw.sound.filter_bank import FilterBank, clips_in, settled_front_end
from tmhw.sound.lessons import lessons_from

_ROWS_TO_CALIBRATE_ON, _ROWS_FOR_LEAST_LEAD = 4000, 400
_MOST_REJECTED = 0.9
#: Clauses that came with no T have their probabilities on this scale.
_T_OF_AN_IMPORT = 15


@dataclass(eq=False, repr=False, kw_only=True)
class TsetlinClassifier(ClassifierMixin, SupervisedEstimator):
    """A Tsetlin Machine that takes raw columns. The same seed and data give the same bits on any CPU or core.

    Parameters
    ----------
    n_clauses : int
        Clauses in each bank, an even number. Two classes share one bank; more have a bank each.
    T : int or None
        The vote margin: feedback fades out as a bank's vote reaches it. None follows the clauses: twice their number
        if they have weights, and about its root if not.
    s : float
        Specificity: automata forget with probability 1/s, so a larger s gives longer clauses.
    state_bits : int
        Bits of one automaton, 1 to 16.
    weighted : bool or None
        Learn an integer weight for each clause, from `min_weight` (0 or 1) to ``2**weight_bits - 1``. None means
        yes, unless `T` or `tolerance` is given.
    boost_true_positive : bool
        Give Type Ia feedback always, not with probability (s-1)/s.
    epochs : int or None
        Shuffled passes that `fit` makes. None is from 20 for many rows to 100 for few.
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
    reject : float or None
        The share of new rows on which the model is to be unsure: those where the winner's lead is smallest. `predict`
        gives None for them. `fit` sets the least lead on `validation`, or else on rows that it keeps out of training.
    front_end : FilterBank or None
        Makes X a list of clips of sound or vibration. For events, `fit` varies each clip, and adds a class for noise.
    calibrate : bool or None
        Whether `fit` trains a twin on part of the rows, to learn from the rest how sure `predict_proba` may be. That
        changes no prediction. Otherwise it goes by the training rows. None means yes, unless `T` is given.
    early_stopping : bool
        Score each epoch of `fit` on validation rows, and keep the machine of the best, which is `best_epoch_`.
    validation_fraction : float
        The share of each class that `early_stopping` keeps out of training, unless `fit` is given `validation`.
    n_iter_no_change : int or None
        With `early_stopping`, stop after this many epochs without a better score. None runs all the epochs.
    booleanizer : Booleanizer or None
        How raw columns become bits; None is ``Booleanizer()``. `fit` works on a copy, kept as `booleanizer_`.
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
    reject: float | None = None
    front_end: FilterBank | None = None

    # Learning

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        validation: Validation | None = None,
        sample_weight: ArrayLike | None = None,
        groups: Groups = None,
    ) -> Self:
        """Start afresh and make `epochs` shuffled passes. After Ctrl-C the model stays as far as it had come.

        A row's weight is its `sample_weight` times its class's weight. A row of weight 0 is left out altogether. An
        epoch has as many steps as there are other rows, and these share the steps in proportion to their weights.

        With `validation=(X, y)` or `(X, y, sample_weight)`, `validation_scores_` gets the accuracy after each pass.
        It counts each row by its weight, so with `class_weight="balanced"` it is the balanced accuracy.

        Rows with the same value in `groups`, such as those of one patient, are held out only together.
        """
        if sample_weight is None and isinstance(validation, Collection) and np.isscalar(next(iter(validation), None)):
            validation, sample_weight = None, np.asarray(validation)  # scikit-learn's estimators have the weights here
        if self.reject is None:
            return self._fit(X, y, validation, sample_weight, groups)
        real("reject", self.reject, 0, _MOST_REJECTED)
        table, labels = self._checked_rows(X, y)
        if UNSURE in labels.tolist():
            raise InputError(f"a class is called {UNSURE!r}, which is what reject gives; rename it")
        if validation is not None:
            return set_least_lead(self._fit(table, labels, validation, sample_weight, groups), validation[0])
        places, weights = Places.of(groups, len(labels)), checked_sample_weight(sample_weight, len(labels))
        kept, held = rows_for_least_lead(Splitter(table, labels, Classes, places), len(labels))
        clips = self._clips_in(X)
        taught = [clips[row] for row in kept] if clips else table.take(kept)
        self._fit(taught, labels[kept], None, None if weights is None else weights[kept], places.take(kept))
        return set_least_lead(self, table.take(held))

    def _lessons(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None, groups: Groups) -> Rows:
        front_end, clips = self._given_front_end(), self._clips_in(X)
        if not front_end or not clips:
            return X, y, sample_weight, groups
        labels, weights = self._checked_y(y), checked_sample_weight(sample_weight, len(clips))
        if len(labels) != len(clips):
            raise InputError(f"there are {len(clips):,} clips but {len(labels):,} labels")
        lessons = lessons_from(front_end, clips, seed_of(self.random_state))
        weights = None if weights is None else np.append(weights, weights.mean())[lessons.clips]
        return lessons.X, lessons.labels(labels), weights, lessons.groups(groups, len(clips))

    def _given_front_end(self) -> FilterBank | None:
        return settled_front_end(self.front_end, self.booleanizer, is_usually_steady=False)

    def _clips_in(self, X: TableLike) -> list[ArrayLike] | None:
        front_end = self._given_front_end()
        return clips_in(X) if front_end and not front_end.are_features(X) else None

    def _after_fit(self, table: Columns, y: NDArray[Any], samples: TableBits, weights: Weights, places: Places) -> None:
        """Fit the slopes of `predict_proba`."""
        machine, numbers = self._machine, self._answers.numbers(y, len(y))
        shuffler, shares = np.random.RandomState(machine.seed), np.ones(len(y)) if weights is None else weights

        def some(rows: NDArray[np.intp]) -> NDArray[np.intp]:
            """Evenly spaced rows in the order of their classes have each class's share."""
            mixed = shuffler.permutation(rows)
            return mixed[np.argsort(numbers[mixed], kind="stable")][:: -(-len(rows) // _ROWS_TO_CALIBRATE_ON)]

        def gaps(voter: Voter, rows: NDArray[np.intp]) -> NDArray[np.float64]:
            sums = passes.class_sums(voter, table_bits(quiet, table.take(rows)), self._threads())
            return calibration.gaps_of(self._scores(sums))

        quiet = booleanizer_of(encoding_of(self.booleanizer_), Booleanizer(unseen="ignore"))
        rows, fold = some(np.arange(len(y))), None
        seen = gaps(machine.voter(), rows)
        if self._calibrates:
            fold = Splitter(table, y, Classes, places).spare(0.25, machine.seed)
        if fold:
            taught, rows = some(fold.trained), some(fold.scored)
            twin = passes.twin_of(machine, samples, numbers, weights, taught, self._passes, self._threads())
            seen = calibration.carried_over(gaps(twin, rows), gaps(twin, some(taught)), seen)
        self._log_odds_per_vote = calibration.fitted_slopes(
            seen, numbers[rows], shares[rows], machine.config.T, bool(fold)
        )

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
            if self.reject is not None:
                raise InputError("reject needs rows to set its least lead on, so start with fit")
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
        weighted = defaults.is_weighted(rule)
        T = defaults.margin_of_classes(rule, weighted or rule["coalesced"]) if rule["T"] is None else rule["T"]
        fields |= {"T": T, "weighted": weighted if rule["weighted"] is None else rule["weighted"]}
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

    def _take_clauses(self, like: Self, voter: Voter, scale: float | None) -> None:
        assert isinstance(voter.head, ClassifyingHead)
        self.set_params(coalesced=self.coalesced and voter.n_pools == 1)
        self._adopt(voter, copy.deepcopy(like.booleanizer_), Classes(voter.head, like._answers.values))
        self._log_odds_per_vote = [scale] if scale else like._log_odds_per_vote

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
        """The labels in sorted order, which is that of the columns of `predict_proba` and `decision_function`."""
        return self._answers.values[self._sorted_classes]

    @property
    def _sorted_classes(self) -> NDArray[np.intp]:
        """The class numbers in that order. Only an imported model can have numbered its classes in another."""
        return np.argsort(self._answers.values, kind="stable")

    def predict(self, X: TableLike) -> NDArray[Any]:
        """The class with the largest sum, ties going to the first. With one bank: the second class at 0 or more.

        With `reject`, the result holds objects, and None wherever the model is unsure.
        """
        if type(X) is np.ndarray and X.ndim == 2 and "_model" in self.__dict__ and self._takes_bits:
            winner = -1 if self._answers.head.least_lead else self._scorer.winner(X)
            if winner >= 0:
                return self._answers.values[winner : winner + 1].copy()
        sums = self.class_sums(X)
        return self._answers.predict(sums)

    def score(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows that get their label. One on which the model is unsure does not."""
        check_is_fitted(self)
        if not self._answers.head.least_lead:
            return float(super().score(X, y, sample_weight))
        table, labels = self._checked_rows(X, y)
        return self._score(self.predict(table), labels, checked_sample_weight(sample_weight, len(labels)))

    def decision_function(self, X: TableLike) -> NDArray[np.float64]:
        """The sums that decide. For two classes, one score that is positive exactly when the second wins."""
        scores, order = self._scores(self.class_sums(X)), self._sorted_classes
        return scores[:, order] if scores.ndim == 2 else scores if order[0] == 0 else -scores

    def _scores(self, sums: NDArray[np.int32]) -> NDArray[np.float64]:
        head = self._answers.head
        scores = head.scores(sums)
        if head.n_classes > 2:
            return scores
        lead = scores[:, 1] - scores[:, 0]
        # Two whole sums can tie. The first class then wins, so the score must fall below zero.
        return lead - 0.5 if head.default_class is None else lead

    def predict_proba(self, X: TableLike) -> NDArray[np.float64]:
        """The chance of each class, as (samples, classes). The predicted class has the largest.

        `fit` and `shrink` calibrate these. A model that neither has made takes a softmax of 2 * sums / T: learning
        settles where a vote v stands for the chance (T + v) / 2T, and this has that value and slope at 0.
        """
        scores = self._scores(self.class_sums(X))
        T = self._model.config.T if isinstance(self._model, Machine) else self._rule_in_force["T"] or _T_OF_AN_IMPORT
        slopes = self._log_odds_per_vote or [2 / T / (self._model.voter().n_banks if scores.ndim == 1 else 1)]
        return calibration.probabilities(calibration.gaps_of(scores), slopes)[:, self._sorted_classes]

    def _columns_beside_answers(self, X: TableLike) -> dict[str, NDArray[np.float64]]:
        chances = self.predict_proba(X).round(6).T
        return {
            f"probability of {label}": column for label, column in zip(self.classes_.tolist(), chances, strict=True)
        }


def rows_for_least_lead(splitter: Splitter, rows: int) -> Fold:
    """A tenth of the rows, or up to a quarter if that is few."""
    return splitter.hold_out(min(0.25, max(0.1, _ROWS_FOR_LEAST_LEAD / rows)), 0)


def set_least_lead(model: TsetlinClassifier, X: TableLike) -> TsetlinClassifier:
    """Make the model unsure on its share `reject` of these rows, which it must not have learnt from."""
    share, encoding = real("reject", model.reject, 0, _MOST_REJECTED), encoding_of(model.booleanizer_)
    head = model._answers.head.unsure_on(share, model._sums_of_bits(encoding.transform(model._samples_of(X), "ignore")))
    if isinstance(model._model, Machine):
        model._model.config = replace(model._model.config, head=head)
    else:
        model._model = replace(model._model, head=head)
    model._answers = replace(model._answers, head=head)
    model._attach_kernels()
    return model


def log_odds_per_vote(model: TsetlinClassifier) -> list[float] | None:
    """The slopes of a calibrated model's probabilities."""
    return model._log_odds_per_vote


def _head_for(n_classes: int, rule: dict[str, Any]) -> ClassifyingHead:
    """Two classes share one bank, unless the rule gives each its own."""
    has_a_bank_each = flag("bank_per_class", rule["bank_per_class"]) or rule["coalesced"] or n_classes > 2
    return classifying_head(n_classes if has_a_bank_each else 1)
