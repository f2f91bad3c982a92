"""Weights of rows and classes. A weight says how often a row is shown, so a core that is sent the same rows agrees."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw._util.checks import real
from tmhw.errors import InputError

ClassWeight: TypeAlias = str | Mapping[Hashable, float] | None
#: A weight for each row. None stands for a weight of 1 each.
Weights: TypeAlias = NDArray[np.float64] | None

#: The largest weight that `partial_fit` takes, since it shows a row that many times.
MAX_SHOWINGS = 1000
#: The largest weight of a row or a class. Products and totals of such weights cannot overflow.
MAX_WEIGHT = 1e30


def checked_sample_weight(sample_weight: ArrayLike | None, count: int) -> Weights:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight)
    if weights.dtype.kind not in "biuf" or weights.shape not in ((), (count,)):
        raise InputError(
            f"sample_weight must be one number for each of the {count:,} rows; got {weights.dtype} {weights.shape}"
        )
    if not ((weights >= 0) & (weights <= np.float64(MAX_WEIGHT))).all():
        raise InputError(f"sample_weight must be finite, and from 0 to {MAX_WEIGHT:g}")
    return np.broadcast_to(weights, count).astype(np.float64)


def row_weights(
    class_weight: ClassWeight, sample_weight: ArrayLike | None, labels: NDArray[Any], classes: NDArray[Any] | None
) -> Weights:
    """Each row's own weight times its class's. "balanced" gives every class the same total."""
    weights = checked_sample_weight(sample_weight, len(labels))
    if class_weight is None or classes is None:
        return weights
    own = np.ones(len(labels)) if weights is None else weights
    present, numbers = np.unique(labels, return_inverse=True)
    if isinstance(class_weight, Mapping):
        known = set(classes.tolist())
        unknown = [label for label in class_weight if label not in known]
        # A fold may lack a class, so a spare label is a mistake only if some class also goes without a weight.
        if unknown and not known <= set(class_weight):
            raise InputError(f"class_weight has {unknown[0]!r}, which is not among the classes {classes}")
        given = {key: real(f"class_weight[{key!r}]", w, 0, MAX_WEIGHT) for key, w in class_weight.items()}
        return own * np.array([given.get(label, 1.0) for label in present.tolist()])[numbers]
    if not isinstance(class_weight, str) or class_weight != "balanced":
        raise InputError(f'class_weight must be "balanced", a dict or None; got {class_weight!r}')
    totals = np.bincount(numbers, own)
    return own / np.where(totals > 0, totals, 1)[numbers]


def rows_with_weight(weights: NDArray[np.float64]) -> NDArray[np.int64]:
    """The rows that take part in training."""
    if not weights.any():
        raise InputError("every row has a weight of zero, so there is nothing to learn from")
    return np.flatnonzero(weights)


def repeated_rows(showings: NDArray[np.float64], generator: np.random.RandomState) -> NDArray[np.int64]:
    """Row numbers in order, each as often as `showings` says, rounded up or down so as to be right on average.

    This is systematic resampling: one draw places evenly spaced marks along the running total.
    """
    marks = np.floor(np.cumsum(showings) + generator.random_sample()).astype(np.int64)
    return np.repeat(np.arange(len(showings)), np.diff(marks, prepend=0))


def epoch_order(count: int, weights: Weights, generator: np.random.RandomState) -> NDArray[np.int64]:
    """The rows of one shuffled epoch. It has `count` steps, which the rows share in proportion to their weights."""
    if weights is None or (weights == weights[0]).all():
        return generator.permutation(count)
    relative = weights / weights.max()
    # The order in which NumPy's `sum` adds may differ between CPUs. That of a running total cannot.
    return generator.permutation(repeated_rows(relative * (count / np.cumsum(relative)[-1]), generator))


def weighted_mean(values: NDArray[np.bool_] | NDArray[np.float64], weights: Weights) -> float:
    """The mean, from running totals, so that it is the same to the last bit on every CPU."""
    relative = np.ones(len(values)) if weights is None else weights / weights.max()
    return float(np.cumsum(relative * values)[-1] / np.cumsum(relative)[-1])
