"""A trained model as one plain value.

Rules, hardware and the commands work on a `TrainedModel` instead of reaching into an estimator. Each kind of
estimator registers itself with the three functions below, so this module needs to know none of them.
"""

from __future__ import annotations

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw._util.files import StrPath
from tmhw.data.columns import TableLike
from tmhw.data.encoding import Encoding
from tmhw.data.labels import ClassLabels
from tmhw.data.origin import Origin
from tmhw.data.scale import TargetScale
from tmhw.errors import FrozenModelError, InputError
from tmhw.model.head import ClassifyingHead
from tmhw.model.machine import Machine
from tmhw.model.voter import Voter

#: The copies below have the type of the estimator that they were made from, which `singledispatch` cannot express.
SameEstimator = Any
#: A class's label as the user gave it, or an arm's number.
Label = str | int | float


class Model(Protocol):
    """A classifier, a regressor or a bandit: whatever `tmhw.load` returns, and the functions below take."""

    def save(self, path: StrPath) -> None: ...


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """Everything that a model has learnt, from raw columns to labels."""

    #: A whole machine, or only clauses and weights if the model cannot learn any more.
    state: Machine | Voter
    #: How raw columns become bits.
    encoding: Encoding
    #: The user's label for each class number, or a regressor's value for each level.
    labels: NDArray[Any]
    #: Where the columns stood in the training file, if the model came from one.
    origin: Origin | None = None
    #: What a category or a gap that training never saw causes, as in `Booleanizer`.
    unseen: str = "error"
    #: What a regressor's levels stand for. Any other model has None.
    scale: TargetScale | None = None

    @property
    def answers(self) -> ClassLabels | TargetScale:
        return self.scale or ClassLabels(self.labels)

    @property
    def output_labels(self) -> list[Label]:
        """What each bank votes for: a class, or a regressor's target."""
        head = self.voter.head
        if isinstance(head, ClassifyingHead):
            return list(head.output_labels(self.labels.tolist()))
        return [(self.origin and self.origin.label_name) or "y"]

    @property
    def voter(self) -> Voter:
        """The clauses and weights. If the state is a machine, they follow its further training."""
        return self.state.voter()

    @property
    def can_learn(self) -> bool:
        return isinstance(self.state, Machine)

    @property
    def machine(self) -> Machine:
        """The automata, weights and random streams. A model that has no automata raises `FrozenModelError`."""
        if not isinstance(self.state, Machine):
            raise FrozenModelError
        return self.state

    def bits(self, X: TableLike) -> NDArray[np.uint8]:
        """The bits of raw rows, as (rows, bits), exactly as the estimator's booleanizer makes them."""
        return self.encoding.transform(X, self.unseen)

    def class_numbers(self, y: ArrayLike, count: int) -> NDArray[np.int32]:
        """The class number or the level of each label in `y`, which must hold `count` of them."""
        return self.answers.numbers(y, count)

    def labels_of(self, sums: NDArray[np.integer]) -> NDArray[Any]:
        """The label that the head decides on for each row of `sums`."""
        return self.answers.predictions(self.voter.head.decide(sums), sums)

    def copy(self) -> Self:
        """The same model with a state of its own, so that training one leaves the other alone."""
        return dataclasses.replace(self, state=self.machine.copy()) if self.can_learn else self

    def blank(self) -> Self:
        """The same model before it has learnt anything, which is what a core holds after a reset."""
        return dataclasses.replace(self, state=Machine(self.machine.config, self.machine.seed))


@functools.singledispatch
def trained_model(estimator: object) -> TrainedModel:
    """What `estimator` has learnt. This is a view: it changes nothing, and its arrays are the estimator's own."""
    raise _not_a_model(estimator)


@functools.singledispatch
def with_trained(estimator: object, trained: TrainedModel) -> SameEstimator:
    """A copy of `estimator` that holds `trained`.

    The copy trains the state that it was given in place, unless that is the state of `estimator` itself. That one
    is copied, so nothing that is done to the result ever changes `estimator`.
    """
    raise _not_a_model(estimator)


@functools.singledispatch
def training_copy(estimator: object) -> SameEstimator:
    """An independent copy of `estimator`, whose machine has taken up what `set_params` changed since the last pass."""
    raise _not_a_model(estimator)


def with_origin(estimator: object, origin: Origin | None) -> SameEstimator:
    """A copy of `estimator` that knows the layout of its training file, so that a file like it reads the same way."""
    return with_trained(estimator, dataclasses.replace(trained_model(estimator), origin=origin))


def _not_a_model(thing: object) -> InputError:
    return InputError(f"expected a tmhw model, such as a TsetlinClassifier; got a {type(thing).__name__}")
