"""The user's class labels, and the numbers by which a machine knows them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw.errors import InputError


class ClassLabels:
    """A class's number is the position of its label in `values`."""

    def __init__(self, values: NDArray[Any]) -> None:
        self.values = values
        self._numbers = {label: number for number, label in enumerate(values.tolist())}

    def numbers(self, y: ArrayLike, count: int) -> NDArray[np.int32]:
        """The class number of each label in `y`, which must hold `count` of them."""
        labels = np.asarray(y)
        if labels.ndim != 1:
            from sklearn.utils import column_or_1d  # slow to import, and rarely needed

            labels = column_or_1d(labels, warn=True)
        if len(labels) != count:
            raise InputError(f"X and y have inconsistent numbers of samples: {count:,} and {len(labels):,}")
        try:
            return np.array([self._numbers[label] for label in labels.tolist()], np.int32)
        except KeyError as error:
            raise InputError(f"y holds {error.args[0]!r}, which is not among the classes {self.values}") from None

    def among(self, count: int) -> ClassLabels:
        """Unlike a `TargetScale`, the labels are the same for every machine."""
        return self

    def predictions(self, decisions: NDArray[np.intp], sums: NDArray[np.integer]) -> NDArray[Any]:
        """The labels of the classes that the head decided on from these sums."""
        return self.values[decisions]

    @staticmethod
    def strata(labels: NDArray[Any]) -> NDArray[np.intp]:
        """The group of each row, so that a share of each group makes a fair sample."""
        return np.unique(labels, return_inverse=True)[1]

    def any_known(self, labels: NDArray[Any]) -> bool:
        """Whether at least one of `labels` is a class."""
        return not self._numbers.keys().isdisjoint(labels.tolist())


def held_out_rows(labels: NDArray[Any], share: float, seed: int) -> NDArray[np.bool_]:
    """Which rows to keep out of training: `share` of each class, but never all of one."""
    order = np.random.RandomState(seed).permutation(len(labels))
    classes = np.unique(labels, return_inverse=True)[1][order]
    held = np.zeros(len(order), bool)
    for members in (order[classes == number] for number in range(classes.max() + 1)):
        held[members[: min(round(share * len(members)), len(members) - 1)]] = True
    if not held.any():
        raise InputError(f"{len(held)} rows are too few to hold out {share:g} of each class")
    return held
