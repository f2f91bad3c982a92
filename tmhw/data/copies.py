"""Finding the rows of a table that are copies of one another, and not merely alike by chance."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import special

from tmhw.data.columns import Columns

#: Equal rows are copies if chance would make so many of them less often than this.
_CHANCE = 0.02
#: More equal rows than this many, and than this share of the table, are a common case that new data has too.
_MOST_COPIES, _LARGEST_SHARE = 10, 0.02
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def first_copies(X: Columns) -> NDArray[np.intp]:
    """For each row, the first row of which it is a copy, or else its own number."""
    rows = np.arange(X.shape[0])
    _, firsts, kinds, counts = np.unique(_digests(X), return_index=True, return_inverse=True, return_counts=True)
    are_copies = (counts > 1) & (counts <= max(_MOST_COPIES, _LARGEST_SHARE * len(rows)))
    if are_copies.any():
        by_chance = np.full(are_copies.sum(), float(len(rows)))  # the rows that would be equal in independent columns
        for index, suspects in enumerate(X.take(firsts[are_copies]).values):
            values = X.values.stored(index)[1] if X.is_sparse else X.values[index]
            codes = np.unique(_as_words(np.concatenate([suspects, values])), return_inverse=True)[1]
            equal = np.bincount(codes[len(suspects) :], minlength=len(codes))[codes[: len(suspects)]]
            by_chance *= (equal + (len(rows) - len(values)) * (suspects == 0)) / len(rows)  # with unstored zeros
            if by_chance.max() < _CHANCE:
                break
        are_copies[are_copies] = special.pdtrc(counts[are_copies] - 2, by_chance) < _CHANCE
    return np.where(are_copies[kinds], firsts[kinds], rows)


def _digests(X: Columns) -> NDArray[np.uint64] | NDArray[np.float64]:
    """A number for each row, which only equal rows share."""
    if X.is_sparse:
        matrix = X.values.matrix.astype(np.float64)
        matrix.data = np.nan_to_num(matrix.data, nan=np.pi)
        return matrix @ np.random.RandomState(0).random_sample(X.shape[1])
    digests = np.zeros(X.shape[0], np.uint64)
    for values in X.values:
        digests = (digests ^ _as_words(values)) * _MIXER
        digests ^= digests >> np.uint64(29)
    return digests


def _as_words(values: NDArray[np.generic]) -> NDArray[np.uint64]:
    if values.dtype.kind in "biuf":
        return values.astype(np.float64).view(np.uint64)
    return np.unique(values.astype(str), return_inverse=True)[1].astype(np.uint64)
