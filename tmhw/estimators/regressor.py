"""The scikit-learn regressor."""

from __future__ import annotations

import copy
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin

from tmhw._util.checks import whole
from tmhw._util.locking import one_at_a_time
from tmhw.answers.base import Answers
from tmhw.answers.head import LevelHead
from tmhw.answers.levels import Levels, checked_targets
from tmhw.data.blocks import TableBits
from tmhw.data.booleanizer import table_bits
from tmhw.data.columns import Columns, TableLike
from tmhw.data.dataset import Places
from tmhw.data.splitting import Groups
from tmhw.errors import InputError
from tmhw.estimators import defaults
from tmhw.estimators.supervised import SupervisedEstimator, Validation
from tmhw.estimators.weights import Weights, weighted_mean
from tmhw.model.config import MAX_T, Config
from tmhw.model.machine import Machine
from tmhw.model.voter import Voter

_MOST_EXCESS = 1.05


@dataclass(eq=False, repr=False)
class TsetlinRegressor(RegressorMixin, SupervisedEstimator):
    """A Tsetlin Machine that predicts a number from raw columns.

    Every clause votes upwards. A sum of 0 stands for the lowest target, and a sum of T or more for the highest.

    Parameters
    ----------
    n_clauses : int
        The number of clauses.
    T : int or None
        The steps into which the target's range is cut. A clause gets feedback with probability error / 2T, where the
        error is in steps, so a larger T learns more slowly and more finely. None is eight times `n_clauses` for
        weighted clauses, and half of it for others. Changing T between passes changes only that probability.
    s : float
        Specificity: automata forget with probability 1/s, so a larger s gives longer clauses.
    weighted : bool
        Learn an integer weight for each clause.
    calibrate : bool or None
        Whether `fit` ends by scaling the weights down, if the mean prediction lies well above the mean target. It does
        where most targets are the lowest, since no clause can vote downwards. None means yes, unless `T` is given.
    target_range : (low, high) or None
        The values that predictions lie between. None takes those of the y that `fit` is given, but for outliers. A
        target outside the range is learnt as its nearest end.

    The other parameters are as in `TsetlinClassifier`, with R² in place of accuracy.
    """

    KIND, ANSWERS = "regressor", Levels
    _answers: Levels = field(init=False)

    n_clauses: int = 500
    T: int | None = None
    s: float = 2.0
    _: KW_ONLY
    weighted: bool | None = True
    min_weight: int = 0
    target_range: tuple[float, float] | None = None

    def fit(self, X: TableLike, y: ArrayLike, validation: Validation | None = None, *, groups: Groups = None) -> Self:
        """Start afresh and make `epochs` shuffled passes. After Ctrl-C the model stays as far as it had come.

        With `validation=(X, y)`, `validation_scores_` gets the R² after each pass. Rows with the same value in
        `groups` are held out only together.
        """
        return self._fit(X, y, validation, None, groups)

    @one_at_a_time
    def partial_fit(self, X: TableLike, y: ArrayLike) -> Self:
        """Make one pass in the order given.

        The first call fits the booleanizer on its X, unless that one is fitted already. It takes the range from its y,
        unless `target_range` is given.
        """
        if "_model" in vars(self):
            return self._pass_in_order(X, y, None)
        table, values = self._checked_rows(X, y)
        levels = self._answers_for(values)
        if self.target_range is None and levels.low == levels.high:
            raise InputError(
                "the first batch has only one value of y, and so cannot set the range. "
                "Start with a larger batch, or give target_range"
            )
        return self._first_pass(table, values, levels, None)

    def predict(self, X: TableLike) -> NDArray[np.float64]:
        """The value that each row's sum stands for."""
        sums = self.class_sums(X)
        return self._answers.predict(sums)

    @property
    def target_range_(self) -> tuple[float, float]:
        """The range in force."""
        return self._answers.low, self._answers.high

    _checked_y = staticmethod(checked_targets)

    def _after_fit(
        self, table: Columns, y: NDArray[np.float64], samples: TableBits, weights: Weights, places: Places
    ) -> None:
        machine = self._machine
        if not (self._calibrates and machine.config.weighted):
            return
        wanted, bits = self._answers.numbers(y, len(y)).sum(), table_bits(self.booleanizer_, table)
        given = self._answers.head.decide(self._sums_of_bits(bits)).sum()
        if given > _MOST_EXCESS * wanted:  # Rounding the running total keeps the small weights right on average.
            totals = machine.weights[0].cumsum(dtype=np.int64) * int(wanted) // int(given)
            machine.weights[0] = np.diff(totals, prepend=0).clip(machine.config.min_weight)
            machine.version += 1

    def _answers_for(self, y: NDArray[np.float64]) -> Levels:
        head = _head_for(self._rule())
        if self.target_range is None:
            return Levels.around(head, y)
        if np.shape(self.target_range) != (2,):
            raise InputError(f"target_range must be a pair (low, high), or None; got {self.target_range!r}")
        return Levels(head, *self.target_range)

    def _take_clauses(self, like: Self, voter: Voter, scale: float | None) -> None:
        levels, steps = like._answers, voter.n_classes - 1
        if scale:
            levels = Levels(LevelHead(steps + 1), levels.low, levels.low + steps * scale * levels.vote_unit)
        self.set_params(T=steps, target_range=None)._adopt(voter, copy.deepcopy(like.booleanizer_), levels)

    def _follow_parameters(self) -> None:
        if self.target_range is not None and not np.array_equal(self.target_range, self.target_range_):
            raise InputError("target_range cannot change between passes; call fit to start afresh")
        super()._follow_parameters()

    def _config(self, n_bits: int, answers: Answers, rule: dict[str, Any]) -> Config:
        head = _head_for(rule)
        rule = rule | {"T": head.levels - 1}
        return Config(n_bits, head, **rule)

    def _check_rule(self) -> None:
        self._config(1, self._answers_for(np.zeros(1)), self._rule())

    def _new_machine(self, config: Config) -> Machine:
        if config.largest_sum < config.T:
            raise InputError(
                f"these {config.n_clauses:,} clauses add up to at most {config.largest_sum:,}, so with T={config.T:,} "
                "they can never predict the highest targets. Lower T, or use weights or more clauses"
            )
        return super()._new_machine(config)

    @staticmethod
    def _score(predictions: NDArray[np.float64], y: NDArray[np.float64], weights: Weights) -> float:
        error = weighted_mean((predictions - y) ** 2, weights)
        variance = weighted_mean((y - weighted_mean(y, weights)) ** 2, weights)
        return 1 - error / variance if variance else float(error == 0)


def _head_for(rule: dict[str, Any]) -> LevelHead:
    T = defaults.steps_of_levels(rule, rule["weighted"]) if rule["T"] is None else rule["T"]
    return LevelHead(whole("T", T, 1, MAX_T) + 1)
