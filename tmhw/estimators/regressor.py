"""The scikit-learn regressor."""

from __future__ import annotations

import dataclasses
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from tmhw._util.checks import whole
from tmhw._util.files import StrPath
from tmhw._util.locking import one_at_a_time
from tmhw.data.booleanizer import Booleanizer
from tmhw.data.columns import TableLike
from tmhw.data.scale import TargetScale, checked_targets
from tmhw.errors import InputError
from tmhw.estimators import storage
from tmhw.estimators.supervised import SupervisedEstimator, Validation
from tmhw.estimators.weights import Weights, weighted_mean
from tmhw.model import modelfile
from tmhw.model.config import MAX_T, Config
from tmhw.model.machine import Machine


class TsetlinRegressor(RegressorMixin, SupervisedEstimator[TargetScale]):
    """A Tsetlin Machine that predicts a number from raw columns.

    Every clause votes upwards. A sum of 0 stands for the lowest target, and a sum of T or more for the highest.

    Parameters
    ----------
    n_clauses : int
        The number of clauses.
    T : int
        The steps into which the target's range is cut. A clause gets feedback with probability error / 2T, where the
        error is in steps, so a larger T learns more slowly and more finely. Four times `n_clauses` suits weighted
        clauses, and half of it unweighted ones. Changing T between passes changes only that probability.
    s : float
        Specificity: automata forget with probability 1/s, so a larger s gives longer clauses.
    weighted : bool
        Learn an integer weight for each clause.
    target_range : (low, high) or None
        The values that predictions lie between. None takes those of the y that `fit` is given. A target outside the
        range is learnt as its nearest end.

    The other parameters are as in `TsetlinClassifier`, with R² in place of accuracy.

    Attributes
    ----------
    target_range_ : (low, high)
        The range in force.
    """

    _STRUCTURAL = (*SupervisedEstimator._STRUCTURAL, "tolerance")

    def __init__(
        self,
        n_clauses: int = 500,
        T: int = 2000,
        s: float = 2.0,
        *,
        state_bits: int = 8,
        weighted: bool = True,
        boost_true_positive: bool = True,
        epochs: int = 30,
        weight_bits: int = 12,
        min_weight: int = 1,
        max_literals: int | None = None,
        tolerance: int | None = None,
        clause_drop: float = 0.0,
        init: str = "boundary",
        target_range: tuple[float, float] | None = None,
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
        self.clause_drop = clause_drop
        self.init = init
        self.target_range = target_range
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.booleanizer = booleanizer
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: TableLike, y: ArrayLike, validation: Validation | None = None) -> Self:
        """Start afresh and make `epochs` shuffled passes. After Ctrl-C the model stays as far as it had come.

        With `validation=(X, y)`, `validation_scores_` gets the R² after each pass.
        """
        return self._fit(X, y, validation)

    @one_at_a_time
    def partial_fit(self, X: TableLike, y: ArrayLike) -> Self:
        """Make one pass in the order given.

        The first call fits the booleanizer on its X, unless that one is fitted already. It takes the range from its y,
        unless `target_range` is given.
        """
        if "_model" in vars(self):
            return self._pass_in_order(X, y, None)
        table, values = self._checked_rows(X, y)
        scale = self._answers_for(values)
        if self.target_range is None and scale.low == scale.high:
            raise InputError(
                "the first batch has only one value of y, and so cannot set the range. "
                "Start with a larger batch, or give target_range"
            )
        return self._first_pass(table, values, scale, None)

    def predict(self, X: TableLike) -> NDArray[np.float64]:
        """The value that each row's sum stands for."""
        return self._predictions(self.class_sums(X))

    @one_at_a_time
    def save(self, path: StrPath) -> None:
        """Write everything that predicting, further training and hardware need. `tmhw.load` reads it."""
        check_is_fitted(self)
        storage.write(self, path, "regressor", {"target": dataclasses.asdict(self._answers)})

    _checked_y = staticmethod(checked_targets)

    def _answers_for(self, y: NDArray[np.float64]) -> TargetScale:
        steps = whole("T", self.T, 1, MAX_T)
        if self.target_range is None:
            return TargetScale.around(y, steps)
        if np.shape(self.target_range) != (2,):
            raise InputError(f"target_range must be a pair (low, high), or None; got {self.target_range!r}")
        return TargetScale(*self.target_range, steps)

    def _follow_parameters(self) -> None:
        if self.target_range is not None and not np.array_equal(self.target_range, self.target_range_):
            raise InputError("target_range cannot change between passes; call fit to start afresh")
        super()._follow_parameters()

    def _take_answers(self, answers: TargetScale) -> None:
        self._answers, self.target_range_ = answers, (answers.low, answers.high)

    def _config(self, n_bits: int, answers: TargetScale, rule: dict[str, Any]) -> Config:
        return Config(n_bits, whole("T", rule["T"], 1, MAX_T) + 1, regression=True, **rule)

    def _check_rule(self) -> None:
        self._config(1, self._answers_for(np.zeros(1)), self._rule())

    def _new_machine(self, config: Config) -> Machine:
        if config.largest_sum < config.T:
            warnings.warn(
                f"these {config.n_clauses:,} clauses add up to at most {config.largest_sum:,}, so with T={config.T:,} "
                "they can never predict the highest targets. Lower T, or use weights or more clauses",
                stacklevel=2,
            )
        return super()._new_machine(config)

    @staticmethod
    def _score(predictions: NDArray[np.float64], y: NDArray[np.float64], weights: Weights) -> float:
        error = weighted_mean((predictions - y) ** 2, weights)
        variance = weighted_mean((y - weighted_mean(y, weights)) ** 2, weights)
        return 1 - error / variance if variance else float(error == 0)


def read_regressor(reader: modelfile.Reader) -> TsetlinRegressor:
    """The regressor in an open model file."""
    model, scale = storage.read(TsetlinRegressor, reader), TargetScale(**reader.metadata["target"])
    if model._model.voter().levels != whole("the steps of its target", scale.steps, 1, MAX_T) + 1:
        raise InputError("its target does not fit its clauses")
    model._take_answers(scale)
    return model
