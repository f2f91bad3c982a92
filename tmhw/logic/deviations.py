"""Why a novelty detector raises an alarm: the columns that are off, and what the nearest clause expected of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from tmhw._util.json_values import plain
from tmhw.answers.alarms import ALARM
from tmhw.data.columns import Columns
from tmhw.data.encoding import Column, number_text
from tmhw.engine import native
from tmhw.model.trained import TrainedModel

#: A column is named if it is at least this share as far off as the worst one.
_WORTH_NAMING = 0.5


class Deviation(NamedTuple):
    """A column's `value` against what was expected: above `low` and at most `high`, or one of `categories`.

    An end that the clause leaves open is None. `distance` counts the clause's literals on this column that are false.
    """

    column: str
    value: float | str | None
    low: float | None
    high: float | None
    categories: tuple[str, ...] | None
    distance: int

    def __str__(self) -> str:
        value = (
            "missing" if self.value is None else repr(self.value) if isinstance(self.value, str) else f"{self.value:g}"
        )
        low, high = (None if end is None else number_text(end) for end in (self.low, self.high))
        if self.categories is not None:
            expected = " or ".join(map(repr, self.categories)) or "another"
        elif low and high:
            expected = low if low == high else f"{low} to {high}"
        else:
            expected = f"above {low}" if low else f"at most {high}" if high else "a gap"
        return f"{self.column} is {value}, expected {expected}"


@dataclass(frozen=True)
class NoveltyExplanation:
    """The `prediction`, which is -1 if the `score` is at least the `level`. An alarm has `deviations`, worst first."""

    prediction: int
    score: int
    level: int
    deviations: list[Deviation]

    def __str__(self) -> str:
        verdict = f"{'alarm' if self.prediction == ALARM else 'normal'}: score {self.score}, level {self.level}"
        return "\n  ".join([verdict, *map(str, self.deviations)])


def explanations(trained: TrainedModel, table: Columns) -> list[NoveltyExplanation]:
    """One for each row."""
    bits, clauses = trained.bits(table), trained.voter.include_bits()[0].astype(bool)
    sums, clauses = native.class_sums(trained.voter, bits), clauses[clauses.any(axis=1)]
    found = []
    for row, (prediction, score) in enumerate(
        zip(trained.answers.predict(sums).tolist(), sums[:, 0].tolist(), strict=True)
    ):
        deviations = _deviations(trained, clauses, bits[row], table, row) if prediction == ALARM else []
        found.append(NoveltyExplanation(prediction, score, trained.machine.config.T, deviations))
    return found


def _deviations(
    trained: TrainedModel, clauses: NDArray[np.bool_], bits: NDArray[np.uint8], table: Columns, row: int
) -> list[Deviation]:
    columns, failing = trained.encoding.columns, clauses & np.concatenate([bits == 0, bits == 1])
    starts, nearest = np.cumsum([0, *(column.n_bits for column in columns)]), failing.sum(axis=1).argmin()
    distances = np.diff(np.append(0, failing[nearest].reshape(2, -1).sum(axis=0).cumsum())[starts])
    found = []
    for index in np.argsort(-distances, kind="stable").tolist():
        if not distances[index] or distances[index] < _WORTH_NAMING * distances.max():
            break
        true, false = clauses[nearest].reshape(2, -1)[:, starts[index] : starts[index + 1]]
        value = cast("float | str | None", plain(table.values[index][row]))
        expected = _expected(columns[index], true, false, trained.encoding.passthrough)
        found.append(
            Deviation(columns[index].name, None if value != value else value, *expected, int(distances[index]))
        )
    return found


def _expected(
    column: Column, true: NDArray[np.bool_], false: NDArray[np.bool_], is_bit: bool
) -> tuple[float | None, float | None, tuple[str, ...] | None]:
    """What a clause asks of a column, given which of the column's bits it wants true and which false."""
    if is_bit:
        return float(true[0]), float(true[0]), None
    if column.categories is not None:
        allowed = true if true.any() else ~false
        return None, None, tuple(name for name, passes in zip(column.categories, allowed, strict=False) if passes)
    above = [value for value, wanted in zip(column.thresholds, true, strict=False) if wanted]
    at_most = [value for value, wanted in zip(column.thresholds, false, strict=False) if wanted]
    low, high = max(above, default=None), min(at_most, default=None)
    # The automata at a range's two ends move on their own, so the ends can cross.
    return (high, low, None) if low is not None and high is not None and high < low else (low, high, None)
