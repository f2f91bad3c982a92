"""The rows of a data file as one value: their features, their answers, and where they stood."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw.data.columns import Columns
from tmhw.data.origin import Origin
from tmhw.errors import InputError

MAX_CELLS = 100_000_000


@dataclass(frozen=True, eq=False)
class Places:
    """Where in a table each sample came from. A sample is one row, or a segment of many."""

    first_lines: NDArray[np.int64]
    last_lines: NDArray[np.int64]
    #: The number of each sample's run, which is a stretch of rows with no gap and no change of group.
    runs: NDArray[np.intp]
    #: The value of each column of groups, by the column's name.
    groups: dict[str, NDArray[np.object_]]
    #: The name of the column that says when each sample came, and numbers that are in the order of those times.
    clock: str | None = None
    times: NDArray[np.float64] | None = None

    @classmethod
    def of(cls, groups: ArrayLike | Places | None, count: int) -> Places:
        """The places of so many rows, from the `groups` that a program gives."""
        if isinstance(groups, Places):
            return groups
        rows, values = np.arange(count), np.asarray(groups, object).ravel()
        if groups is not None and len(values) != count:
            raise InputError(f"groups must have one value for each of the {count:,} rows; got {len(values):,}")
        return cls(rows, rows, rows, {} if groups is None else {"groups": values.astype(str).astype(object)})

    @property
    def are_segments(self) -> bool:
        return bool((self.first_lines != self.last_lines).any())

    def take(self, rows: NDArray[Any]) -> Places:
        groups = {name: values[rows] for name, values in self.groups.items()}
        times = None if self.times is None else self.times[rows]
        return Places(self.first_lines[rows], self.last_lines[rows], self.runs[rows], groups, self.clock, times)


@dataclass(frozen=True, eq=False)
class Dataset:
    X: Columns
    y: Any  #: an array of answers, or None if the file has none
    origin: Origin | None = None
    images: bool = False
    #: The shape of an image in an IDX file. X holds a plain table of their pixels, which only a window needs shaped.
    image_shape: tuple[int, ...] | None = None
    #: Only the rows of a table have these.
    places: Places | None = None
    #: The columns that are no features though the user did not say so, each with the reason.
    left_out: dict[str, str] = field(default_factory=dict)
    #: The text of the columns that a model does not take, such as identifiers, by their names.
    spare: dict[str, NDArray[np.object_]] = field(default_factory=dict)

    @property
    def segments(self) -> Places | None:
        """The places, if the samples were cut from runs of readings."""
        return self.places if self.X.sample_shape else None

    def shaped(self) -> Dataset:
        """The same rows, with IDX images in their shape."""
        if self.image_shape is None:
            return self
        return dataclasses.replace(self, X=Columns.of_samples(self.X.values.T.reshape(-1, *self.image_shape)))

    def take(self, rows: ArrayLike) -> Dataset:
        rows = np.asarray(rows)
        y, places = None if self.y is None else self.y[rows], self.places and self.places.take(rows)
        spare = {name: values[rows] for name, values in self.spare.items()}
        return dataclasses.replace(self, X=self.X.take(rows), y=y, places=places, spare=spare)
