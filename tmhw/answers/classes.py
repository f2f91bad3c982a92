"""The answers of a classifier or a bandit: one of some labels."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw._util.json_values import JsonObject, plain
from tmhw._util.text import cell
from tmhw.answers.base import Answers, Label, LossWithout, Sums, Values, check_count, values_or_none
from tmhw.answers.head import ClassifyingHead, Head
from tmhw.errors import InputError


@dataclass(frozen=True, eq=False)
class Classes(Answers):
    """A class's number is the position of its label in `values`."""

    name, has_classes = "classes", True

    head: ClassifyingHead
    values: Values

    @classmethod
    def from_json(cls, head: Head, stored: JsonObject) -> Classes:
        dtype = np.dtype(stored["dtype"])
        if dtype.kind not in "biufUO" or dtype.itemsize > 8:
            raise InputError(f"its classes have the type {dtype}")
        values = np.array(stored["values"], dtype)
        if not isinstance(head, ClassifyingHead) or values.shape != (head.n_classes,):
            raise InputError("its classes do not fit its clauses")
        return cls(head, values)

    def to_json(self) -> JsonObject:
        return {"values": plain(self.values), "dtype": "U" if self.values.dtype.kind == "U" else self.values.dtype.str}

    @property
    def labels(self) -> Values:
        return self.values

    @property
    def decision_names(self) -> list[str]:
        return [str(label) for label in self.values.tolist()]

    @functools.cached_property
    def _numbers(self) -> dict[Label, int]:
        return {label: number for number, label in enumerate(self.values.tolist())}

    def meaning(self, decisions: NDArray[np.integer], sums: Sums) -> Values:
        return values_or_none(self.values, decisions) if self.head.least_lead else self.values[decisions]

    def numbers(self, y: ArrayLike, count: int) -> NDArray[np.int32]:
        labels = np.asarray(y)
        if labels.ndim != 1:
            from sklearn.utils import column_or_1d  # slow to import, and rarely needed

            labels = column_or_1d(labels, warn=True)
        check_count(labels, count)
        try:
            return np.fromiter(map(self._numbers.__getitem__, labels.tolist()), np.int32, count)
        except KeyError as error:
            raise InputError(f"y holds {error.args[0]!r}, which is not among the classes {self.values}") from None

    @staticmethod
    def strata(y: Values) -> NDArray[np.intp]:
        return np.unique(y, return_inverse=True)[1]

    @staticmethod
    def scores(predictions: Values, y: Values) -> dict[str, float]:
        """The accuracy is that on the rows on which the model is sure."""
        sure = np.array([answer is not None for answer in predictions.tolist()])
        scores = {"accuracy": round(float(np.mean((predictions == y)[sure])), 4)} if sure.any() else {}
        return scores if sure.all() else scores | {"unsure": round(float(np.mean(~sure)), 4)}

    def loss_without(self, sums: Sums, bank: int, y: ArrayLike | None) -> LossWithout:
        """The accuracy that is lost. Only one bank's sum moves, so its best rival is found just once."""
        own, scores = self.head.output_labels(range(self.head.n_classes))[bank], self.head.scores(sums)
        scores[:, own] = -np.inf
        rival, rival_score, decisions = scores.argmax(axis=1), scores.max(axis=1), self.head.winner(sums)
        truth = decisions
        if y is not None:  # A label that is no class can never be right.
            truth = np.array([self._numbers.get(label, -1) for label in np.asarray(y, object).ravel()])
        right = np.count_nonzero(decisions == truth)

        def loss(votes: NDArray[np.int32]) -> float:
            score = self.head.scores((sums[:, bank] - votes)[:, None])[:, -1]
            wins = np.where(own < rival, score >= rival_score, score > rival_score)
            return float(right - np.count_nonzero(np.where(wins, own, rival) == truth)) / len(votes)

        return loss

    def summary(self) -> dict[str, object]:
        return {"classes": self.values.tolist()} | ({"least_lead": lead} if (lead := self.head.least_lead) else {})

    def bank_labels(self, target: str) -> list[Label]:
        return list(self.head.output_labels(self.values.tolist()))

    def sum_title(self, bank_label: Label) -> str:
        return f"sum for {bank_label}"

    def rules_title(self, bank_label: str) -> str:
        return f"class {bank_label}:"

    def rules_note(self) -> str | None:
        default = self.head.default_class
        return None if default is None else f"A sum below 0 means the class {cell(self.values[default])}."
