"""Keeping rows out of training, so that a score on them holds on new data. Every held-out score comes from here.

Rows that belong together form a unit, which is never cut: a group, a recording, or the copies of a row. The units of
each class are put in a line, the latest first if there is a clock and otherwise at random. A fold scores a stretch of
that line.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from tmhw._util.checks import real
from tmhw.answers.base import Answers, Values
from tmhw.answers.classes import Classes
from tmhw.data.columns import Columns
from tmhw.data.copies import first_copies
from tmhw.data.dataset import Dataset, Places
from tmhw.errors import InputError

#: Which rows belong together: a value for each row, or all that a file's reader has found out.
Groups = ArrayLike | Places | None
#: With so many runs of readings for each class, whole runs can be spared.
_ENOUGH_RUNS = 3


class Fold(NamedTuple):
    trained: NDArray[np.intp]
    scored: NDArray[np.intp]


class Splitter:
    """The fair ways to split one table. `description` says in words what they keep together."""

    def __init__(self, X: Columns, y: Values, answers: type[Answers] = Classes, groups: Groups = None) -> None:
        self._places = places = Places.of(groups, len(y))
        self._strata, self._has_classes = answers.strata(y), answers.has_classes
        self._times, rows = places.times, np.arange(len(y))
        name, values = next(((name, v) for name, v in places.groups.items() if (v != v[0]).any()), (None, rows))
        together = [] if name is None else [f"whole groups of {name!r}"]
        self._cuts_runs = False
        if name is None and places.are_segments:
            runs_of_a_class = np.bincount(self._strata[np.unique(places.runs, return_index=True)[1]])
            values, self._cuts_runs = places.runs, bool(runs_of_a_class.min() < _ENOUGH_RUNS)
            together.append("whole runs of readings")
        copies = rows if places.are_segments else first_copies(X)
        together += ["rows with their copies"] * bool((copies != rows).any())
        self._units = _joined(np.unique(values, return_inverse=True)[1], copies)
        order = "at random" if self._times is None else f"the latest by {places.clock!r}"
        self.description = f"{', and '.join(together) or 'rows'}, {order}"
        if self._cuts_runs:
            self.description = "the end of each run of readings"

    def hold_out(self, share: float, seed: int) -> Fold:
        """About `share` of the rows to score, but never all of a class."""
        share = real("the held-out share", share, 0, 0.9)
        if fold := self.spare(share, seed):
            return fold
        if self._cuts_runs:
            raise InputError(f"the runs are too short to hold out {share:g} of each; name the recordings with --group")
        if self._units.max() + 1 < len(self._units):
            raise InputError(f"none of the {self.description} can be held out, since each holds all of some class")
        raise InputError(f"{len(self._units)} rows are too few to hold out {share:g} of each class")

    def spare(self, share: float, seed: int) -> Fold | None:
        """The same, or None if no row can be spared."""
        return self._ends_of_runs(share) if self._cuts_runs else self._stretch(self._line(seed), 0, share)

    def folds(self, seed: int, count: int = 4, repeats: int = 2) -> list[Fold]:
        """Folds for a search. With a clock, each trains only on what came before the rows that it scores."""
        if self._cuts_runs:
            found = [self._ends_of_runs(1 / count)]
        elif self._times is not None:
            line, share = self._line(seed), 0.6 / count
            found = [self._stretch(line, i * share, (i + 1) * share) for i in range(count)]
        else:
            lines = [self._line((seed + i) % (1 << 32)) for i in range(repeats)]
            found = [self._stretch(line, i / count, (i + 1) / count) for line in lines for i in range(count)]
        rows = np.arange(len(self._units))
        return list({fold.scored.tobytes(): fold for fold in found if fold}.values()) or [Fold(rows, rows)]

    def _line(self, seed: int) -> NDArray[np.float64]:
        """For each row, the place of its unit's middle in its line, from 0 to 1."""
        sizes, lines = np.bincount(self._units), self._strata[np.unique(self._units, return_index=True)[1]]
        # Units that mix the classes belong to none of them, so they all stand in one line.
        by_class = np.mean(lines[self._units] == self._strata) > 0.9 or len(sizes) > 50 * (lines.max() + 1)
        order = np.random.RandomState(seed).permutation(len(sizes))
        if self._times is not None:
            order = np.argsort(np.bincount(self._units, self._times) / sizes, kind="stable")[::-1]
            # Where the classes were recorded one after the other, the latest rows would be all of one.
            by_class = self._has_classes and np.count_nonzero(np.diff(lines[order])) <= lines.max()
        middles = np.empty(len(sizes))
        for members in (order[lines[order] == line] for line in np.unique(lines)) if by_class else [order]:
            middles[members] = (sizes[members].cumsum() - sizes[members] / 2) / sizes[members].sum()
        return middles[self._units]

    def _stretch(self, line: NDArray[np.float64], start: float, end: float) -> Fold | None:
        if start == 0 and self._units.max() + 1 < len(line):  # Even a unit that is far too large may have to serve.
            end = max(end, np.nextafter(line.min(), 1))
        scored = (line >= start) & (line < end)
        trained = ~scored if self._times is None else line >= end
        for stratum in np.unique(self._strata) if self._has_classes else ():
            members = np.flatnonzero(self._strata == stratum)
            if not trained[members].any():
                trained |= self._units == self._units[members[line[members].argmax()]]
        scored &= ~trained
        return Fold(np.flatnonzero(trained), np.flatnonzero(scored)) if scored.any() and trained.any() else None

    def _ends_of_runs(self, share: float) -> Fold | None:
        """Segments overlap, so those that share a reading with a scored one are not trained on."""
        places, rows = self._places, np.arange(len(self._units))
        trained, scored = np.ones(len(rows), bool), np.zeros(len(rows), bool)
        for members in np.split(rows, np.flatnonzero(np.diff(places.runs)) + 1):
            end = members[len(members) - round(share * len(members)) :]
            if len(end) and places.last_lines[members[0]] < places.first_lines[end[0]]:
                scored[end] = True
                trained[members] = places.last_lines[members] < places.first_lines[end[0]]
        return Fold(rows[trained], rows[scored]) if scored.any() else None


def split(data: Dataset, share: float, seed: int, answers: type[Answers] = Classes) -> tuple[Dataset, Dataset]:
    """The rows of a file to train on, and those held out."""
    trained, scored = Splitter(data.X, data.y, answers, data.places).hold_out(share, seed)
    return data.take(trained), data.take(scored)


def _joined(groups: NDArray[np.intp], copies: NDArray[np.intp]) -> NDArray[np.intp]:
    """Each row's unit. Where groups share many rows, one is a copy of the other, and the two become one unit."""
    pairs = sparse.coo_array((np.ones(len(groups)), (groups, groups[copies])), shape=(groups.max() + 1,) * 2).tocsr()
    shares = sparse.diags_array(1 / np.bincount(groups)) @ pairs
    return connected_components(shares > 0.2, directed=False)[1][groups].astype(np.intp)
