"""A regressor's target, and the whole numbers by which a machine knows its values."""

from __future__ import annotations

import functools
import warnings
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw._util.checks import flag, real
from tmhw.errors import InputError

#: The largest magnitude of a target. Sums of the squares of such numbers cannot overflow.
MAX_TARGET = 1e100
_STRATA, _FEWEST_IN_A_STRATUM = 10, 20
#: Fewer rows show no pattern.
_FEWEST = 10


@dataclass(frozen=True)
class TargetScale:
    """Level 0 stands for `low` and level `steps` for `high`, with the others evenly between."""

    low: float
    high: float
    steps: int
    #: Whether a prediction stops at `low` and `high`. That of a model from tmu does not.
    clipped: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "low", real("the low end of target_range", self.low, -MAX_TARGET, MAX_TARGET))
        object.__setattr__(self, "high", real("the high end of target_range", self.high, self.low, MAX_TARGET))
        flag("clipped", self.clipped)

    @classmethod
    def around(cls, y: NDArray[np.float64], steps: int) -> TargetScale:
        """The scale from the lowest of these targets to the highest. It warns if a few of them take up most of it."""
        ordered, few = np.sort(y), -(-len(y) // 100)
        if len(y) >= _FEWEST:
            low, usual_low, usual_high, high = ordered[[0, few, -1 - few, -1]]
            if 0 < 5 * (usual_high - usual_low) < high - low:
                warnings.warn(
                    f"nearly all targets lie from {usual_low:.10g} to {usual_high:.10g}, but one is "
                    f"{high if high - usual_high > usual_low - low else low:.10g}, which leaves the others too few "
                    "levels. Remove it if it is a total or a typo, or else set target_range or --target-range",
                    stacklevel=2,
                )
        return cls(ordered[0], ordered[-1], steps)

    @property
    def step(self) -> float:
        """What one vote is worth, in the target's units."""
        return (self.high - self.low) / self.steps

    @functools.cached_property
    def values(self) -> NDArray[np.float64]:
        """The value of each level."""
        return self._value_of(np.arange(self.steps + 1))

    def among(self, count: int) -> TargetScale:
        """The same range, for a machine that has this many levels."""
        return replace(self, steps=count - 1)

    def numbers(self, y: ArrayLike, count: int) -> NDArray[np.int32]:
        """The nearest level to each value in `y`, which must hold `count` of them."""
        values = checked_targets(y)
        if len(values) != count:
            raise InputError(f"X and y have inconsistent numbers of samples: {count:,} and {len(values):,}")
        within = values.clip(self.low, self.high)
        if count >= _FEWEST and 2 * np.count_nonzero(within != values) > count:
            warnings.warn(
                f"most targets lie outside the model's range, {self.low:.10g} to {self.high:.10g}, and are learnt as "
                "its nearest end. Train afresh with a wider target_range",
                stacklevel=2,
            )
        shares = (within - self.low) / (self.high - self.low or 1)
        return ((shares * (2 * self.steps)).astype(np.int32) + 1) // 2  # A half goes up, here as in the C driver.

    def predictions(self, decisions: NDArray[np.intp], sums: NDArray[np.integer]) -> NDArray[np.float64]:
        """The values for the levels that the head decided on from these sums."""
        return self.values[decisions] if self.clipped else self._value_of(sums[..., 0])

    @staticmethod
    def strata(y: NDArray[np.float64]) -> NDArray[np.intp]:
        """Groups of rows with similar values, so that a share of each makes a fair sample."""
        ranks = np.argsort(np.argsort(y, kind="stable"))
        return ranks * min(_STRATA, max(1, len(y) // _FEWEST_IN_A_STRATUM)) // len(y)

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
