"""Where a column of numbers is cut. A cut is the position of the last distinct value below it."""

from __future__ import annotations

import heapq
import itertools
import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

#: A target that has more different values than this is a measurement, and its range is cut into so many kinds.
_MOST_KINDS = 16
#: Further rows of one kind add time, and show no more edges.
_MOST_ROWS_OF_A_KIND = 4000
#: Information is counted in whole numbers of this many parts of a nat, so that every CPU chooses the same cuts.
_PARTS_OF_A_NAT = 1024


def equal_count_cuts(counts: NDArray[np.integer], n_cuts: int) -> list[int]:
    """Cuts that leave as many rows in each bin. Each shares out the rows still left, so ties waste no thresholds."""
    below = np.cumsum(counts)[:-1]
    if len(below) <= n_cuts:
        return list(range(len(below)))
    cuts: list[int] = []
    total, done = counts.sum(), 0
    while len(cuts) < n_cuts and done < below[-1]:
        target = done + (total - done) / (n_cuts + 1 - len(cuts))
        cut = min(int(np.searchsorted(below, target)), len(below) - 1)
        if cut and below[cut - 1] > done and target - below[cut - 1] < below[cut] - target:
            cut -= 1
        cuts.append(cut)
        done = below[cut]
    return cuts


class Labels:
    """The answers of a table's rows, which show where its columns are worth cutting."""

    def __init__(self, y: ArrayLike) -> None:
        values = np.asarray(y).ravel()
        distinct, kinds = np.unique(values.astype(str) if values.dtype == object else values, return_inverse=True)
        if values.dtype.kind == "f" and len(distinct) > _MOST_KINDS:
            kinds = np.digitize(values, np.linspace(distinct[0], distinct[-1], _MOST_KINDS + 1)[1:-1])
        strides = -(-np.bincount(kinds) // _MOST_ROWS_OF_A_KIND)
        self.rows = np.flatnonzero(_earlier_of_its_kind(kinds) % strides[kinds] == 0)
        self.kinds = kinds[self.rows]
        sizes = np.arange(len(self.rows) + 2)
        self._n_log_n = np.rint(_PARTS_OF_A_NAT * sizes * np.log(np.maximum(sizes, 1))).astype(np.int64)

    def cuts(
        self, numbers: NDArray[np.number], distinct: NDArray[np.number], counts: NDArray[np.integer], n_cuts: int
    ) -> list[int]:
        """Up to half of the cuts go where the answers change sharply, as in a tail. The rest make equal bins."""
        if len(distinct) <= n_cuts + 1:
            return equal_count_cuts(counts, n_cuts)
        sample = numbers[self.rows]
        order = np.argsort(sample, kind="stable")[: np.count_nonzero(sample == sample)]  # NaN is sorted last
        places, kinds = np.searchsorted(distinct, sample[order]), self.kinds[order]
        coarse = equal_count_cuts(counts, n_cuts // 2 if n_cuts > 3 else 0)
        ends = [0, *np.searchsorted(places, coarse, "right").tolist(), len(places)]
        waiting = [edge for ends in itertools.pairwise(ends) for edge in self._sharpest_edge(places, kinds, *ends)]
        heapq.heapify(waiting)
        edges: list[int] = []
        while waiting and len(edges) < n_cuts - len(coarse):
            _, first, middle, end = heapq.heappop(waiting)
            edges.append(int(places[middle - 1] + places[middle] - 1) // 2)
            for part in ((first, middle), (middle, end)):
                for edge in self._sharpest_edge(places, kinds, *part):
                    heapq.heappush(waiting, edge)
        cuts, below = {*edges, *equal_count_cuts(counts, n_cuts - len(edges))}, np.cumsum(counts)
        while len(cuts) < n_cuts:  # An edge fell on another cut. Its threshold goes as far from all as it can.
            distances = np.abs(below[:-1, None] - np.array([0, below[-1], *below[list(cuts)]])).min(axis=1)
            cuts.add(int(distances.argmax()))
        return sorted(cuts)

    def _sharpest_edge(
        self, places: NDArray[np.intp], kinds: NDArray[np.intp], first: int, end: int
    ) -> list[tuple[int, int, int, int]]:
        """The best split of these sorted rows, as (-gain, first, middle, end), unless chance could explain it."""
        middles = np.flatnonzero(np.diff(places[first:end])) + 1
        if not len(middles):
            return []
        own, size, f = kinds[first:end], end - first, self._n_log_n
        earlier, totals = _earlier_of_its_kind(own), np.bincount(own)
        later = totals[own] - earlier - 1
        # Moving a row from the upper part to the lower changes the counts of its own kind alone.
        purity = np.cumsum(f[earlier + 1] - f[earlier] + f[later] - f[later + 1])[middles - 1]
        gains = purity + f[size] - f[middles] - f[size - middles]
        by_chance = math.log(size) + 1.5 * np.count_nonzero(totals)
        best = int(gains.argmax())
        is_sharp = gains[best] > round(_PARTS_OF_A_NAT * by_chance)
        return [(-int(gains[best]), first, first + int(middles[best]), end)] if is_sharp else []


def _earlier_of_its_kind(kinds: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each row, how many rows of the same kind come before it."""
    totals, earlier = np.bincount(kinds), np.empty(len(kinds), np.intp)
    earlier[np.argsort(kinds, kind="stable")] = np.arange(len(kinds)) - np.repeat(totals.cumsum() - totals, totals)
    return earlier


def spread_cuts(values: NDArray[np.number], count: int) -> NDArray[np.float64]:
    """Thresholds that measure how far a value is from any other, also far beyond those of `values`.

    Most lie within eight standard deviations of the mean, closer together near it. The others crowd at the ends of the
    range, so that to leave it counts. A column that never changes gets a few on either side of its value.
    """
    ordered = np.sort(values[np.isfinite(values)]).astype(np.float64)
    if not len(ordered):
        return ordered

    def at(shares: ArrayLike) -> NDArray[np.float64]:
        return ordered[np.rint(np.multiply(shares, len(ordered) - 1)).astype(int)]

    low, high = at([0.01, 0.99])
    kept = ordered.clip(low - 3 * (high - low), high + 3 * (high - low)) if high > low else ordered  # no wild value
    mean, spread = kept.mean(), kept.std()
    if ordered[0] == ordered[-1] or not spread:
        mean, spread, count = ordered[0], 1e-3 * (abs(ordered[0]) or 1), max(min(2, count), count // 4)
    digits = 2 - math.floor(math.log10(spread))
    at_each_end = count * 3 // 32
    shares, steps = np.resize([0, 0.01, 0, 0.003, 0, 0.001], at_each_end), np.arange(1, at_each_end + 1) * 10.0**-digits
    even = (2 * np.arange(count - 2 * at_each_end) + 1) / (count - 2 * at_each_end) - 1
    cuts = np.concatenate([mean + 4 * spread * (even + even**3), at(shares) - steps, at(1 - shares) + steps])
    return np.unique(cuts.round(digits)) + 0.0
