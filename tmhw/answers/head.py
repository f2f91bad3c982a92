"""The head: what a machine decides from its sums, and what each sum is taught.

A machine has three stages. A pool of clauses says which clauses fire, the vote turns those into one sum for each
output, and the head turns the sums into an answer. The head deals in whole numbers, as a circuit does. `Answers`
says what those numbers stand for.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw._util.checks import one_of, whole
from tmhw._util.json_values import JsonObject

MAX_CLASSES = 1024
MAX_LEVELS = 1 << 15

Label = TypeVar("Label")
#: A machine's T is a whole number. The Markov analysis also uses halves.
Margin = TypeVar("Margin", int, float)


class Lesson(NamedTuple):
    """One output's part in a training step: its sum is pushed towards the head's `goal` for `target`."""

    output: int
    target: int


@dataclass(frozen=True)
class Head(ABC):
    """Turns sums into decisions, and labels into lessons."""

    #: How model files and the kernels know this head.
    name: ClassVar[str]
    #: What datasheets and drivers call one of its decisions, and several.
    noun: ClassVar[str] = "class"
    plural: ClassVar[str] = "classes"
    #: How it decides, as the end of a sentence that begins "The class is".
    rule: ClassVar[str]
    #: Whether every second clause votes against its output. Otherwise all of them vote for it.
    has_votes_against: ClassVar[bool] = True
    #: Whether the kernels and circuits can train it under a window.
    takes_a_window: ClassVar[bool] = True
    #: An empty strict clause always fires for feedback. This says whether learning also counts it in the vote.
    counts_empty_clauses: ClassVar[bool] = True

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """The number of sums that the head reads."""

    @property
    @abstractmethod
    def n_classes(self) -> int:
        """The number of answers that it can give."""

    @abstractmethod
    def decide(self, sums: NDArray[np.integer]) -> NDArray[np.intp]:
        """The class number for each row of `sums`, whose last axis holds the outputs."""

    @abstractmethod
    def lessons(self, label: int, draw: Callable[[int], int]) -> list[Lesson]:
        """What a sample of class number `label` teaches. `draw(n)` takes a number below n from the shared stream."""

    @property
    @abstractmethod
    def fingerprint_fields(self) -> JsonObject:
        """Its part of a core's fingerprint. Stored model images depend on these names and values."""

    def to_json(self) -> JsonObject:
        return {"name": self.name, **asdict(self)}

    @property
    def n_targets(self) -> int:
        """The number of things that a lesson can teach an output."""
        return 2

    def vote_range(self, T: Margin) -> tuple[Margin, Margin]:
        """The range to which learning clamps a vote."""
        return -T, T

    def goal(self, target: int, T: Margin) -> Margin:
        """The vote at which an output has learnt `target`. The goals are evenly spaced over `vote_range`."""
        return self.vote_range(T)[target]

    def full_error(self, T: Margin) -> Margin:
        """A clause gets feedback with a probability of the voting error divided by this."""
        low, high = self.vote_range(T)
        return high - low

    def shortfall(self, vote: ArrayLike, target: int, T: float) -> NDArray[np.number]:
        """How far a vote is below its goal. Feedback pushes the vote up if this is positive, and otherwise down."""
        return self.goal(target, T) - np.clip(vote, *self.vote_range(T))

    def voting_error(self, vote: ArrayLike, target: int, T: float) -> NDArray[np.number]:
        return np.abs(self.shortfall(vote, target, T))


class ClassifyingHead(Head):
    """A head whose classes compete."""

    @abstractmethod
    def scores(self, sums: NDArray[np.integer]) -> NDArray[np.float64]:
        """One score for each class, along the last axis. The class that `decide` gives has the first largest one."""

    @abstractmethod
    def output_labels(self, labels: Sequence[Label]) -> Sequence[Label]:
        """Given the label of every class, the label that each output votes for."""

    @property
    def default_class(self) -> int | None:
        """The class that has no output and wins when the others are voted against, if there is such a class."""
        return None


@dataclass(frozen=True)
class SignHead(ClassifyingHead):
    """Two classes share one output. Class 1 wins at a sum of 0 or more."""

    name = "sign"
    rule = "1 if the one sum is 0 or more, and otherwise 0"
    n_outputs, n_classes, default_class = 1, 2, 0

    @property
    def fingerprint_fields(self) -> JsonObject:
        return {"n_classes": 2}

    def decide(self, sums: NDArray[np.integer]) -> NDArray[np.intp]:
        return (sums[..., 0] >= 0).astype(np.intp)

    def scores(self, sums: NDArray[np.integer]) -> NDArray[np.float64]:
        # The half gives a sum of 0 to class 1.
        return np.concatenate([np.zeros(sums.shape), sums + 0.5], axis=-1)

    def output_labels(self, labels: Sequence[Label]) -> Sequence[Label]:
        return labels[1:]

    def lessons(self, label: int, draw: Callable[[int], int]) -> list[Lesson]:
        return [Lesson(0, label)]


@dataclass(frozen=True)
class ArgmaxHead(ClassifyingHead):
    """Each class has an output. The largest sum wins, and a tie goes to the lowest class."""

    name = "argmax"
    rule = "the first with the largest sum"

    classes: int
    #: Sums are clamped to plus or minus this before they are compared, as pyTsetlinMachine does.
    sum_clamp: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", whole("the number of classes", self.classes, 2, MAX_CLASSES))
        if self.sum_clamp is not None:
            object.__setattr__(self, "sum_clamp", whole("sum_clamp", self.sum_clamp, 1, 1 << 30))

    @property
    def fingerprint_fields(self) -> JsonObject:
        return {"n_classes": self.classes, "bank_per_class": True, "sum_clamp": self.sum_clamp}

    @property
    def n_outputs(self) -> int:
        return self.classes

    @property
    def n_classes(self) -> int:
        return self.classes

    def decide(self, sums: NDArray[np.integer]) -> NDArray[np.intp]:
        return self._clamped(sums).argmax(axis=-1)

    def scores(self, sums: NDArray[np.integer]) -> NDArray[np.float64]:
        return self._clamped(sums).astype(np.float64)

    def output_labels(self, labels: Sequence[Label]) -> Sequence[Label]:
        return labels

    def lessons(self, label: int, draw: Callable[[int], int]) -> list[Lesson]:
        """The labelled class learns 1, and one of the others, drawn uniformly, learns 0."""
        other = draw(self.classes - 1)
        return [Lesson(label, 1), Lesson(other + (other >= label), 0)]

    def _clamped(self, sums: NDArray[np.integer]) -> NDArray[np.integer]:
        return sums if self.sum_clamp is None else sums.clip(-self.sum_clamp, self.sum_clamp)


@dataclass(frozen=True)
class LevelHead(Head):
    """Regression, after Abeyrathna and others. The answer is the one sum, held within `levels` levels from 0.

    A level stands wherever a classifier has a class number.
    """

    name, noun, plural = "level", "level", "levels"
    rule = "the sum, held within its range"
    n_outputs = 1
    has_votes_against = takes_a_window = False
    #: With no votes against to cancel them, empty clauses would hold up a sum that predictions then lack.
    counts_empty_clauses = False

    levels: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "levels", whole("the number of levels", self.levels, 2, MAX_LEVELS))

    @property
    def fingerprint_fields(self) -> JsonObject:
        return {"n_classes": self.levels, "regression": True}

    @property
    def n_classes(self) -> int:
        return self.levels

    @property
    def n_targets(self) -> int:
        return self.levels

    def decide(self, sums: NDArray[np.integer]) -> NDArray[np.intp]:
        return sums[..., 0].clip(0, self.levels - 1).astype(np.intp)

    def lessons(self, label: int, draw: Callable[[int], int]) -> list[Lesson]:
        return [Lesson(0, label)]

    def vote_range(self, T: Margin) -> tuple[Margin, Margin]:
        return 0, self.levels - 1

    def goal(self, target: int, T: Margin) -> Margin:
        return target

    def full_error(self, T: Margin) -> Margin:
        return 2 * T


def classifying_head(n_outputs: int, sum_clamp: int | None = None) -> ClassifyingHead:
    """The head of a classifier with this many outputs. A single output means two classes."""
    return SignHead() if n_outputs == 1 else ArgmaxHead(n_outputs, sum_clamp)


def head_from_json(stored: JsonObject) -> Head:
    heads: dict[str, Callable[..., Head]] = {head.name: head for head in (SignHead, ArgmaxHead, LevelHead)}
    fields = dict(stored)
    return heads[one_of("its head", fields.pop("name"), heads)](**fields)
