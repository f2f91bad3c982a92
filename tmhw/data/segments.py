"""Cutting a long table of sensor readings into segments, and holding some of them out fairly."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmhw._util.checks import whole
from tmhw.errors import InputError

MAX_SEGMENT = 1 << 20


@dataclass(frozen=True)
class Segmenting:
    """A segment is `length` rows, and one starts every `hop` rows of a run.

    A run is a stretch of rows with one label and one value in each column of groups. What is left at its end is
    not used.
    """

    length: int
    hop: int
    #: Where the columns of groups stood in the training file, and their names if it had a header.
    groups: list[int]
    group_names: list[str] | None

    def __post_init__(self) -> None:
        whole("--segment", self.length, 1, MAX_SEGMENT)
        whole("--hop", self.hop, 1, MAX_SEGMENT)

    def first_rows(self, runs: NDArray[np.intp]) -> NDArray[np.intp]:
        """The row at which each segment starts, given the number of each row's run."""
        sizes = np.bincount(runs)
        if sizes.max() < self.length:
            raise InputError(
                f"--segment {self.length} is longer than any run of rows with one group and one label; the longest "
                f"has {sizes.max():,}. If recordings are interleaved, sort the rows by recording and then by time"
            )
        step = np.arange(len(runs)) - (sizes.cumsum() - sizes)[runs]
        return np.flatnonzero((step % self.hop == 0) & (step + self.length <= sizes[runs]))


@dataclass(frozen=True, eq=False)
class Segments:
    """Where each segment of a file came from."""

    first_lines: NDArray[np.intp]
    last_lines: NDArray[np.intp]
    runs: NDArray[np.intp]
    #: The value of each column of groups, by the column's name.
    groups: dict[str, NDArray[np.object_]]

    def take(self, rows: NDArray[Any]) -> Segments:
        groups = {name: values[rows] for name, values in self.groups.items()}
        return Segments(self.first_lines[rows], self.last_lines[rows], self.runs[rows], groups)

    def split(self, labels: NDArray[Any], share: float, seed: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Which segments to train on, and which to hold out. No reading is on both sides.

        The groups of the first column stay whole. If there are none, the end of each run is held out.
        """
        if self.groups:
            held = _held_out_groups(next(iter(self.groups.values())), labels, share, seed)
            return ~held, held
        trained, held = np.ones(len(labels), bool), np.zeros(len(labels), bool)
        for members in np.split(np.arange(len(labels)), np.flatnonzero(np.diff(self.runs)) + 1):
            end = members[len(members) - round(share * len(members)) :]
            if len(end) and self.last_lines[members[0]] < self.first_lines[end[0]]:
                held[end] = True
                trained[members] = self.last_lines[members] < self.first_lines[end[0]]
        if not held.any():
            raise InputError(f"the runs are too short to hold out {share:g} of each; name the recordings with --group")
        return trained, held


def _held_out_groups(groups: NDArray[Any], labels: NDArray[Any], share: float, seed: int) -> NDArray[np.bool_]:
    """Whole groups that come near to `share` of each class, but never hold all of one."""
    group, label = (np.unique(values, return_inverse=True)[1] for values in (groups, labels))
    counts = np.zeros((group.max() + 1, label.max() + 1), np.int64)
    np.add.at(counts, (group, label), 1)
    totals = counts.sum(axis=0)

    def miss(taken: NDArray[np.int64]) -> float:
        return float(np.square(taken / totals - share).sum()) if (taken < totals).all() else np.inf

    order, chosen, taken = np.random.RandomState(seed).permutation(len(counts)), [], np.zeros_like(totals)
    for candidate in order:
        if miss(taken + counts[candidate]) < miss(taken):
            chosen.append(candidate)
            taken = taken + counts[candidate]
    if not chosen:  # every group is more than twice the share
        chosen = [min(order, key=lambda candidate: miss(counts[candidate]))]
        if np.isinf(miss(counts[chosen[0]])):
            raise InputError("no group can be held out, since each holds all the segments of some class")
    return np.isin(group, chosen)
