"""The head: what a machine decides from its sums, and what each sum is taught.

A machine has three stages. A pool of clauses says which clauses fire, the vote turns those into one sum for each
output, and the head turns the sums into an answer. The head deals in whole numbers, as a circuit does. `Answers`
says what those numbers stand for.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import ClassVar, NamedTuple, Self, TypeVar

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
    #: Whether a sum is the vote of all clauses. Otherwise it is the distance to the nearest ones.
    adds_votes: ClassVar[bool] = True

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """The number of sums that the head reads."""

    @property
    @abstractmethod
    def n_classes(self) -> int:
        """The number of answers that it can give."""

    @property
    def n_decisions(self) -> int:
        """One more than `n_classes` if it can be unsure. The number after the last class stands for that."""
        return self.n_classes

    @abstractmethod
    def decide(self, sums: NDArray[np.integer]) -> NDArray[np.intp]:
        """The class number for each row of `sums`, whose last axis holds the outputs."""

    def with_margin(self, T: int) -> Self:
        """This head in a machine of that T."""
        return self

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


@dataclass(frozen=True)
class ClassifyingHead(Head):
    """A head whose classes compete."""

    #: It is unsure if the winner's lead is less than this.
    least_lead: int = field(default=0, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "least_lead", whole("the least lead", self.least_lead, 0, 1 << 30))

    @property
    def n_decisions(self) -> int:
        return self.n_classes + bool(self.least_lead)

    @abstractmethod
    def winner(self, sums: NDArray[np.integer]) -> NDArray[np.intp]:
        """The best class, however small its lead."""

    @abstractmethod
    def lead(self, sums: NDArray[np.integer]) -> NDArray[np.int64]:
        """How far the winner is ahead, from 0."""

    def decide(self, sums: NDArray[np.integer]) -> NDArray[np.intp]:
        if not self.least_lead:
            return self.winner(sums)
        return np.where(self.lead(sums) < self.least_lead, self.n_classes, self.winner(sums))

    def unsure_on(self, share: float, sums: NDArray[np.integer]) -> Self:
        """This head with the least lead that makes it unsure on the nearest to that share of these rows."""
        leads, counts = np.unique(self.lead(sums), return_counts=True)
        nearest = np.abs(np.append(0, counts.cumsum()) - share * len(sums)).argmin()
        # Halfway between two leads, the line is as good for rows that fall between them.
        below = leads[nearest - 1] if nearest else -1
        return replace(self, least_lead=int(below + 2 + leads[min(nearest, len(leads) - 1)]) // 2 if share else 0)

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
        return {"n_classes": 2, "least_lead": self.least_lead}

    def winner(self, sums: NDArray[np.integer]) -> NDArray[np.intp]:
        return (sums[..., 0] >= 0).astype(np.intp)

    def lead(self, sums: NDArray[np.integer]) -> NDArray[np.int64]:
        """The sums 0 and -1 are the weakest."""
        return np.maximum(sums[..., 0], ~sums[..., 0]).astype(np.int64)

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
        super().__post_init__()
        object.__setattr__(self, "classes", whole("the number of classes", self.classes, 2, MAX_CLASSES))
        if self.sum_clamp is not None:
            object.__setattr__(self, "sum_clamp", whole("sum_clamp", self.sum_clamp, 1, 1 << 30))

    @property
    def fingerprint_fields(self) -> JsonObject:
        fields = {"n_classes": self.classes, "bank_per_class": True, "sum_clamp": self.sum_clamp}
        return fields | {"least_lead": self.least_lead}

    @property
    def n_outputs(self) -> int:
        return self.classes

    @property
    def n_classes(self) -> int:
        return self.classes

    def winner(self, sums: NDArray[np.integer]) -> NDArray[np.intp]:
        return self._clamped(sums).argmax(axis=-1)

    def lead(self, sums: NDArray[np.integer]) -> NDArray[np.int64]:
        ordered = np.sort(self._clamped(sums).astype(np.int64), axis=-1)
        return ordered[..., -1] - ordered[..., -2]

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


@dataclass(frozen=True)
class NearestHead(Head):
    """Novelty. The one sum is a score of how far a sample is from the nearest clauses, and class 1 is an alarm.

    The level is the machine's T, so that a core has it in a register, and a model image carries it.
    """

    name, noun, plural = "nearest", "decision", "decisions"
    rule = "1, an alarm, if the score is at least the level, and otherwise 0"
    n_outputs, n_classes = 1, 2
    has_votes_against = takes_a_window = counts_empty_clauses = adds_votes = False

    level: int = field(default=1, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "level", whole("the alarm level", self.level, 1, MAX_LEVELS - 1))

    @property
    def fingerprint_fields(self) -> JsonObject:
        return {"novelty": True}

    def with_margin(self, T: int) -> Self:
        return replace(self, level=T)

    def decide(self, sums: NDArray[np.integer]) -> NDArray[np.intp]:
        return (sums[..., 0] >= self.level).astype(np.intp)

    def lessons(self, label: int, draw: Callable[[int], int]) -> list[Lesson]:
        """Every sample that it is taught is normal, whatever its label."""
        return [Lesson(0, 1)]


def classifying_head(n_outputs: int, sum_clamp: int | None = None, least_lead: int = 0) -> ClassifyingHead:
    """The head of a classifier with this many outputs. A single output means two classes."""
    return (
        SignHead(least_lead=least_lead) if n_outputs == 1 else ArgmaxHead(n_outputs, sum_clamp, least_lead=least_lead)
    )


def head_from_json(stored: JsonObject) -> Head:
    heads: dict[str, Callable[..., Head]] = {head.name: head for head in (SignHead, ArgmaxHead, LevelHead, NearestHead)}
    fields = dict(stored)
    return heads[one_of("its head", fields.pop("name"), heads)](**fields)
