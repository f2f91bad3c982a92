"""The head: what a machine decides from its sums, and what each sum is taught.

A machine has three stages. A pool of clauses says which clauses fire, the vote turns those into one sum for each
output, and the head turns the sums into an answer. Only the head knows what the outputs mean, so a new kind of
answer is a new subclass here.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Label = TypeVar("Label")
#: A machine's T is a whole number. The Markov analysis also uses halves.
Margin = TypeVar("Margin", int, float)


class Lesson(NamedTuple):
    """One output's part in a training step: its sum is pushed towards the head's `goal` for `target`."""

    output: int
    target: int


class Head(ABC):
    """Turns sums into decisions, and labels into lessons."""

    #: How the kernels know this head.
    name: ClassVar[str]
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

    name: ClassVar[str] = "sign"

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def n_classes(self) -> int:
        return 2

    @property
    def default_class(self) -> int:
        return 0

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

    name: ClassVar[str] = "argmax"

    classes: int
    #: Sums are clamped to plus or minus this before they are compared, as pyTsetlinMachine does.
    sum_clamp: int | None = None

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

    name: ClassVar[str] = "level"
    #: With no votes against to cancel them, empty clauses would hold up a sum that predictions then lack.
    counts_empty_clauses: ClassVar[bool] = False

    levels: int

    @property
    def n_outputs(self) -> int:
        return 1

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
