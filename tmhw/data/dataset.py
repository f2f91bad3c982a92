"""The rows of a data file as one value: their features, their answers, and where they stood."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw.data.columns import Columns
from tmhw.data.origin import Origin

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

    def take(self, rows: NDArray[Any]) -> Places:
        groups = {name: values[rows] for name, values in self.groups.items()}
        return Places(self.first_lines[rows], self.last_lines[rows], self.runs[rows], groups)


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
        return dataclasses.replace(self, X=self.X.take(rows), y=y, places=places)
