"""The first step from a sensor's readings to bits: cutting them into segments, each of which is one sample."""

from __future__ import annotations

import dataclasses
import warnings
from dataclasses import dataclass

import numpy as np

from tmhw._util.checks import whole
from tmhw.data.columns import Columns
from tmhw.data.dataset import MAX_CELLS, Dataset
from tmhw.errors import InputError

MAX_SEGMENT = 1 << 20


@dataclass(frozen=True)
class Segmenting:
    """A segment is `length` readings, and one starts every `hop` readings of a run. The rest of a run is not used."""

    length: int
    hop: int

    def __post_init__(self) -> None:
        whole("--segment", self.length, 1, MAX_SEGMENT)
        whole("--hop", self.hop, 1, MAX_SEGMENT)

    def cut(self, readings: Dataset) -> Dataset:
        """The segments of a table that has a row for each time step. A change of label ends a run too."""
        if readings.places is None:
            raise InputError("--segment and --hop cut a table of readings, but this file holds whole samples")
        lines, breaks, width = readings.places.first_lines, np.diff(readings.places.runs) > 0, readings.X.shape[1]
        if readings.y is not None:
            breaks |= readings.y[1:] != readings.y[:-1]
        runs = np.append(0, breaks.cumsum())
        sizes = np.bincount(runs)
        if sizes.max() < self.length:
            raise InputError(
                f"--segment {self.length} is longer than any run of rows with one group and one label; the longest "
                f"has {sizes.max():,}. If recordings are interleaved, sort the rows by recording and then by time"
            )
        step = np.arange(len(runs)) - (sizes.cumsum() - sizes)[runs]
        first = np.flatnonzero((step % self.hop == 0) & (step + self.length <= sizes[runs]))
        if len(first) * self.length * width > MAX_CELLS:
            raise InputError(
                f"its {len(first):,} segments would hold over {MAX_CELLS:,} readings, the limit. Give a larger --hop"
            )
        if readings.y is not None and readings.origin and (lost := set(readings.y) - set(readings.y[first])):
            raise InputError(f"no run of the class {str(min(lost))!r} is as long as a segment; lower --segment")
        if len(short := sizes[sizes < self.length]):
            warnings.warn(
                f"left out {short.sum():,} of {len(runs):,} rows, since they are in runs of one group and one label "
                f"that are shorter than a segment; the first is on line {lines[(sizes[runs] < self.length).argmax()]}",
                stacklevel=2,
            )
        samples = np.column_stack(readings.X.values)[first[:, None] + np.arange(self.length)]
        channels = [readings.X.name(i) for i in range(width)]
        X = dataclasses.replace(Columns.of_samples(samples, channels), categorical=readings.X.categorical)
        starts = readings.take(first)
        places = dataclasses.replace(
            readings.places.take(first), last_lines=lines[first + self.length - 1], runs=runs[first]
        )
        return dataclasses.replace(starts, X=X, places=places, spare={})
