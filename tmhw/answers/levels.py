"""The answers of a regressor: evenly spaced values, which a machine knows as levels."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw._util.checks import flag, real
from tmhw._util.json_values import JsonObject
from tmhw.answers.base import Answers, Label, LossWithout, Sums, Values, check_count
from tmhw.answers.head import Head, LevelHead
from tmhw.errors import InputError

#: The largest magnitude of a target. Sums of the squares of such numbers cannot overflow.
MAX_TARGET = 1e100
_STRATA, _FEWEST_IN_A_STRATUM = 10, 20
#: Fewer rows show no pattern.
_FEWEST = 10
#: A target is an outlier if it lies beyond the middle 98% by more than so many times their spread.
_FENCE = 3


@dataclass(frozen=True, eq=False)
class Levels(Answers):
    """Level 0 stands for `low` and level `steps` for `high`, with the others evenly between."""

    name, negligible_loss = "levels", 0.003
    training_flags = ("--regress",)

    head: LevelHead
    low: float
    high: float
    #: Whether a prediction stops at `low` and `high`. That of a model from tmu does not.
    clipped: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "low", real("the low end of target_range", self.low, -MAX_TARGET, MAX_TARGET))
        object.__setattr__(self, "high", real("the high end of target_range", self.high, self.low, MAX_TARGET))
        flag("clipped", self.clipped)

    @classmethod
    def around(cls, head: LevelHead, y: NDArray[np.float64]) -> Levels:
        """The levels from the lowest of these targets to the highest. Outliers, which would take most, are left out."""
        ordered = np.sort(y)
        if len(y) >= _FEWEST:
            for few in (-(-len(y) // 100), 1):  # The second serves where nearly all targets are the same.
                low, high = ordered[[few, -1 - few]]
                if reach := _FENCE * (high - low):
                    ordered = ordered[(ordered >= low - reach) & (ordered <= high + reach)]
                    break
        if outliers := len(y) - len(ordered):
            warnings.warn(
                f"{outliers:,} of the targets lie far outside the others, which run from {ordered[0]:.10g} to "
                f"{ordered[-1]:.10g}, and are learnt as the nearest of those ends",
                stacklevel=2,
            )
        return cls(head, ordered[0], ordered[-1])

    @classmethod
    def from_json(cls, head: Head, stored: JsonObject) -> Levels:
        if not isinstance(head, LevelHead):
            raise InputError("its target does not fit its clauses")
        return cls(head, stored["low"], stored["high"], stored["clipped"])

    def to_json(self) -> JsonObject:
        return {"low": self.low, "high": self.high, "clipped": self.clipped}

    @property
    def steps(self) -> int:
        return self.head.levels - 1

    @property
    def vote_unit(self) -> float:
        return (self.high - self.low) / self.steps

    @property
    def decision_names(self) -> list[str]:
        return [str(value) for value in self._value_of(np.arange(self.head.levels)).tolist()]

    def numbers(self, y: ArrayLike, count: int) -> NDArray[np.int32]:
        """The nearest level to each value."""
        values = checked_targets(y)
        check_count(values, count)
        within = values.clip(self.low, self.high)
        if count >= _FEWEST and 2 * np.count_nonzero(within != values) > count:
            raise InputError(
                f"most targets lie outside the model's range, {self.low:.10g} to {self.high:.10g}. "
                "Train afresh with a wider target_range"
            )
        shares = (within - self.low) / (self.high - self.low or 1)
        return ((shares * (2 * self.steps)).astype(np.int32) + 1) // 2  # A half goes up, here as in the C driver.

    def meaning(self, decisions: NDArray[np.integer], sums: Sums) -> NDArray[np.float64]:
        return self._value_of(decisions if self.clipped else sums[..., 0])

    @staticmethod
    def strata(y: NDArray[np.float64]) -> NDArray[np.intp]:
        """Rows with similar values are of one kind."""
        ranks = np.argsort(np.argsort(y, kind="stable"))
        return ranks * min(_STRATA, max(1, len(y) // _FEWEST_IN_A_STRATUM)) // len(y)

    @staticmethod
    def scores(predictions: Values, y: Values) -> dict[str, float]:
        squared_error = np.mean((predictions - y) ** 2)
        scores = {"rmse": float(f"{np.sqrt(squared_error):.5g}")}
        return scores | ({"r2": round(float(1 - squared_error / y.var()), 4)} if y.var() else {})

    def within_reach(self, y: Values) -> Values:
        return y.clip(self.low, self.high)

    def loss_without(self, sums: Sums, bank: int, y: ArrayLike | None) -> LossWithout:
        """How much the RMSE grows."""
        truth = self.predict(sums) if y is None else checked_targets(y)

        def error_of(totals: Sums) -> float:
            return float(np.sqrt(np.mean((self.predict(totals) - truth) ** 2)))

        error = error_of(sums)
        return lambda votes: error_of(sums - votes[:, None]) - error

    def summary(self) -> dict[str, object]:
        return {"range": [self.low, self.high]}

    def bank_labels(self, target: str) -> list[Label]:
        return [target]

    def sum_title(self, bank_label: Label) -> str:
        return "votes"

    def rules_title(self, bank_label: str) -> str:
        return f"{bank_label} is {self.low:.15g} plus:"

    def rules_note(self) -> str | None:
        note = f"A prediction stops at {self.high:.15g}. A sum counts votes of {self.vote_unit:.6g} each."
        return note if self.clipped else None

    def printable(self, answers: Values) -> list[Label]:
        return [float(f"{value:.15g}") for value in answers]  # The last digits are only noise.

    def _value_of(self, levels: NDArray[np.integer]) -> NDArray[np.float64]:
        return levels * (self.high - self.low) / self.steps + self.low


def checked_targets(y: ArrayLike) -> NDArray[np.float64]:
    """A user's targets as a row of floats."""
    values = np.asarray(np.ma.filled(y.astype(float), np.nan) if isinstance(y, np.ma.MaskedArray) else y)
    if values.ndim != 1 or values.dtype.kind == "c":
        from sklearn.utils import column_or_1d  # slow to import, and rarely needed

        values = column_or_1d(values, warn=True)
    if values.dtype.kind in "mM":
        raise InputError("y holds dates or durations; turn them into numbers first")
    try:
        numbers = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"a regressor's y must hold numbers, and none may be missing ({error})") from None
    if (faulty := ~(np.abs(numbers) <= MAX_TARGET)).any():
        raise InputError(
            f"y is missing, NaN, infinity or beyond {MAX_TARGET:g} in row {faulty.argmax()}; a regressor needs a number"
        )
    return numbers
