"""The answers of a novelty detector, which has no labels: a row is normal, or it raises an alarm."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw._util.checks import real
from tmhw._util.json_values import JsonObject
from tmhw.answers.base import UNSURE, Answers, Label, LossWithout, Sums, Values, values_or_none
from tmhw.answers.head import MAX_LEVELS, Head, NearestHead
from tmhw.errors import InputError

#: As in scikit-learn.
NORMAL, ALARM = 1, -1
#: The level is set on enough rows for this many of them to raise an alarm.
_ALARMS_TO_SET_THE_LEVEL = 10


@dataclass(frozen=True, eq=False)
class Alarms(Answers):
    name, training_flags, is_taught = "alarms", ("--novelty",), False

    head: NearestHead
    false_alarm_rate: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "false_alarm_rate", real("false_alarm_rate", self.false_alarm_rate, 0.0002, 0.5))

    @classmethod
    def from_json(cls, head: Head, stored: JsonObject) -> Alarms:
        if not isinstance(head, NearestHead):
            raise InputError("its alarms do not fit its clauses")
        return cls(head, stored["false_alarm_rate"])

    def to_json(self) -> JsonObject:
        return {"false_alarm_rate": self.false_alarm_rate}

    @property
    def rows_to_set_the_level(self) -> int:
        return round(_ALARMS_TO_SET_THE_LEVEL / self.false_alarm_rate)

    def rank_of_level(self, rows: int) -> int:
        """A new normal row exceeds the k-th highest score of n others with a chance of k / (n + 1). This is that k."""
        return max(1, round(self.false_alarm_rate * (rows + 1)))

    def level_for(self, scores: ArrayLike) -> int:
        """The level that these scores of normal rows call for. With none, no score reaches it."""
        ordered = np.sort(scores)
        return min(MAX_LEVELS - 1, int(ordered[-self.rank_of_level(len(ordered))]) + 1 if len(ordered) else MAX_LEVELS)

    @property
    def decision_names(self) -> list[str]:
        return ["normal", "alarm"]

    def meaning(self, decisions: NDArray[np.integer], sums: Sums) -> Values:
        """A core that is still learning gives a third decision."""
        values = np.array([NORMAL, ALARM])
        return values_or_none(values, decisions) if (decisions >= len(values)).any() else values[decisions]

    def numbers(self, y: ArrayLike | None, count: int) -> NDArray[np.int32]:
        return np.zeros(count, np.int32)

    @staticmethod
    def strata(y: Values) -> NDArray[np.intp]:
        return np.zeros(len(y), np.intp)

    @staticmethod
    def scores(predictions: Values, y: Values) -> dict[str, float]:
        return {"alarms": round(float(np.mean(predictions == ALARM)), 4)}

    def loss_without(self, sums: Sums, bank: int, y: ArrayLike | None) -> LossWithout:
        raise InputError("a novelty detector's rules cast no votes, so they have no importance")

    def summary(self) -> dict[str, object]:
        return {"false_alarm_rate": self.false_alarm_rate, "level": self.head.level}

    def bank_labels(self, target: str) -> list[Label]:
        return ["normal"]

    def sum_title(self, bank_label: Label) -> str:
        return "novelty score"

    def rules_title(self, bank_label: str) -> str:
        return "kinds of normal row:"

    def rules_note(self) -> str:
        return f"A score counts the thresholds between a row and its two nearest kinds. {self.head.level} is an alarm."

    def printable(self, answers: Values) -> list[Label]:
        return [{NORMAL: "normal", ALARM: "alarm", None: UNSURE}[answer] for answer in answers.tolist()]
