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
from numpy.typing import NDArray

from tmhw._util.files import StrPath
from tmhw._util.json_values import JsonObject
from tmhw.answers.base import Answers, Label
from tmhw.data.columns import Columns, TableLike
from tmhw.data.encoding import Encoding
from tmhw.data.origin import Origin
from tmhw.data.segments import Segmenting
from tmhw.errors import FrozenModelError, InputError
from tmhw.model.bands import Framing
from tmhw.model.machine import Machine
from tmhw.model.voter import Voter

#: The copies below have the type of the estimator that they were made from, which `singledispatch` cannot express.
SameEstimator = Any


class Model(Protocol):
    """A classifier, a regressor or a bandit: whatever `tmhw.load` returns, and the functions below take."""

    def save(self, path: StrPath) -> None: ...


class FrontEnd(Protocol):
    """What turns clips of a signal into samples, such as a `FilterBank`."""

    @property
    def framing(self) -> Framing: ...
    def table_of(self, X: TableLike) -> Columns: ...
    def to_json(self) -> JsonObject: ...


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """Everything that a model has learnt, from raw readings to answers.

    Readings are cut into segments if the model has a `segmenting`, and the `encoding` turns each sample into bits.
    The `state` turns those into sums, and `answers` decides from the sums.
    """

    #: A whole machine, or only clauses and weights if the model cannot learn any more.
    state: Machine | Voter
    #: How raw columns become bits.
    encoding: Encoding
    #: What is decided from the sums, and what that stands for.
    answers: Answers
    #: Where the columns stood in the training file, if the model came from one.
    origin: Origin | None = None
    #: What a category or a gap that training never saw causes, as in `Booleanizer`.
    unseen: str = "error"
    #: How a run of readings becomes samples, if a sample is more than one of them.
    segmenting: Segmenting | None = None
    #: How a clip of sound becomes a sample, if the model hears.
    front_end: FrontEnd | None = None

    @property
    def target_name(self) -> str | None:
        """The name of the column that the model predicts, if its training file had one."""
        return self.origin.label_name if self.origin else None

    @property
    def bank_labels(self) -> list[Label]:
        """What each bank votes for."""
        return self.answers.bank_labels(self.target_name or "y")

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

    def samples(self, X: TableLike) -> Columns:
        """What the encoding takes: X itself, or what the front end makes of it."""
        return self.front_end.table_of(X) if self.front_end else Columns.of(X)

    def bits(self, X: TableLike) -> NDArray[np.uint8]:
        """The bits of raw rows, as (rows, bits), exactly as the estimator's booleanizer makes them."""
        return self.encoding.transform(self.front_end.table_of(X) if self.front_end else X, self.unseen)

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


def with_origin(estimator: object, origin: Origin | None, segmenting: Segmenting | None = None) -> SameEstimator:
    """A copy of `estimator` that knows its training file's layout and cut, so that a file like it reads alike."""
    return with_trained(estimator, dataclasses.replace(trained_model(estimator), origin=origin, segmenting=segmenting))


def _not_a_model(thing: object) -> InputError:
    return InputError(f"expected a tmhw model, such as a TsetlinClassifier; got a {type(thing).__name__}")
