"""What a head's numbers stand for, and the words for them. Other layers ask this object, and never its kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw._util.json_values import JsonObject
from tmhw.answers.head import ClassifyingHead, Head
from tmhw.errors import InputError

#: What a person is shown where a model gives None, since it does not know.
UNSURE = "unsure"
#: A class's label as the user gave it, or an arm's name.
Label = str | int | float
#: One answer for each row, in the user's terms. Their type is that of the user's own y.
Values = NDArray[Any]
Sums = NDArray[np.integer]
#: Given the votes that one rule casts on each row, how much worse the answers are without them.
LossWithout = Callable[[NDArray[np.int32]], float]


@dataclass(frozen=True, eq=False)
class Answers(ABC):
    """A head, and the meaning of its decisions."""

    #: Templates find the text that is particular to this kind in `flow/templates/answers/`, under this name.
    name: ClassVar[str]
    #: What `tmhw train` needs to be told, to make a model with such answers.
    training_flags: ClassVar[tuple[str, ...]] = ()
    #: Whether the `strata` are classes, so that training must see some rows of each.
    has_classes: ClassVar[bool] = False
    #: Whether training takes a y.
    is_taught: ClassVar[bool] = True
    #: The most of its validation score that a model may give up for being smaller.
    negligible_loss: ClassVar[float] = 0.01

    head: Head

    @property
    def labels(self) -> Values | None:
        """The label of each decision, in order, if the decisions have labels."""
        return None

    @abstractmethod
    def meaning(self, decisions: NDArray[np.integer], sums: Sums) -> Values:
        """What these decisions stand for. They are those that the head, or a core, made from `sums`."""

    def predict(self, sums: Sums) -> Values:
        """The answer for each row of `sums`."""
        return self.meaning(self.head.decide(sums), sums)

    @abstractmethod
    def numbers(self, y: ArrayLike, count: int) -> NDArray[np.int32]:
        """The decision that each value in `y` should teach. There must be `count` of them."""

    @classmethod
    @abstractmethod
    def from_json(cls, head: Head, stored: JsonObject) -> Answers: ...

    @abstractmethod
    def to_json(self) -> JsonObject:
        """All but the head, which is stored with the clauses."""

    @property
    @abstractmethod
    def decision_names(self) -> list[str]:
        """What each decision stands for, as text. A core's fingerprint covers these."""

    def classifying_head(self, purpose: str) -> ClassifyingHead:
        """The head, for a purpose that needs competing classes."""
        if not isinstance(self.head, ClassifyingHead):
            raise InputError(f"{purpose} needs a classifier, and this model has {self.head.plural} instead of classes")
        return self.head

    # Measuring

    @staticmethod
    @abstractmethod
    def strata(y: Values) -> NDArray[np.intp]:
        """Numbers that sort the rows into kinds, so that a share of each kind makes a fair sample."""

    @staticmethod
    @abstractmethod
    def scores(predictions: Values, y: Values) -> dict[str, float]:
        """How good these predictions are, by name, and rounded for a report."""

    def within_reach(self, y: Values) -> Values:
        """`y` with each outlier moved to the nearest answer, so that it does not decide between two models."""
        return y

    @abstractmethod
    def loss_without(self, sums: Sums, bank: int, y: ArrayLike | None) -> LossWithout:
        """What measures the rules of a bank. Without `y`, the model's own answers stand for the truth."""

    # Words for reports and rules

    @property
    def vote_unit(self) -> float | None:
        """What one vote adds to an answer, if answers are amounts."""
        return None

    @abstractmethod
    def summary(self) -> dict[str, object]:
        """The fields of a report that say which answers there are."""

    @abstractmethod
    def bank_labels(self, target: str) -> list[Label]:
        """What each bank votes for. `target` is the name of the column that the model predicts."""

    @abstractmethod
    def sum_title(self, bank_label: Label) -> str:
        """The title of a column that holds a bank's sums."""

    @abstractmethod
    def rules_title(self, bank_label: str) -> str:
        """The line above a bank's rules."""

    @abstractmethod
    def rules_note(self) -> str | None:
        """What a reader needs to know, beside the rules, to work out an answer from them."""

    def printable(self, answers: Values) -> list[Label]:
        """These answers as they should be shown to a person."""
        return [UNSURE if answer is None else answer for answer in answers.tolist()]


def values_or_none(values: Values, decisions: NDArray[np.integer]) -> Values:
    """The value of each decision, as objects. The decision after the last value gives None."""
    return np.array([*values.tolist(), None], object)[decisions]


def check_count(y: Values, count: int) -> None:
    if len(y) != count:
        raise InputError(f"X and y have inconsistent numbers of samples: {count:,} and {len(y):,}")
