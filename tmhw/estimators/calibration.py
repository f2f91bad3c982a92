"""From a classifier's votes to probabilities that come true as often as they say.

A class's gap is how far its score is below the winner's. Its log-odds are that gap times a slope of its own, so the
likeliest class is always the predicted one.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

Floats = NDArray[np.float64]

#: Before any row is seen, a gap of T is expected to stand for e to this power, in log-odds.
_USUAL_LOG_SLOPE = 1.4
#: How much it counts that each class's mean probability is its share of the rows.
_WEIGHT_OF_THE_MEANS = 10
_LEAST_LOG_ODDS = -200
_QUANTILES = np.linspace(0, 0.97, 30)


def gaps_of(scores: Floats) -> Floats:
    """The gaps, as (rows, classes), from what `decision_function` gives."""
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros_like(scores), scores])
    return scores - scores.max(axis=1, keepdims=True)


def probabilities(gaps: Floats, slopes: list[float]) -> Floats:
    return special.softmax(gaps * slopes, axis=1)


def carried_over(gaps: Floats, twins: Floats, own: Floats) -> Floats:
    """A twin's gaps on new rows, on the model's own scale. The other two are the gaps on their training rows."""
    carried = gaps.copy()
    for number, both in enumerate(zip(twins.T, own.T, strict=True)):
        if all(column.any() for column in both):
            old, new = (np.append(np.quantile(column[column < 0], _QUANTILES), 0) for column in both)
            carried[:, number] = np.interp(gaps[:, number], old, new)
    return carried


def fitted_slopes(gaps: Floats, numbers: NDArray[np.int32], weights: Floats, T: int, are_new: bool) -> list[float]:
    """The slopes that best explain these rows' class `numbers`.

    A machine is right on nearly all its training rows, so unless the rows `are_new`, they cannot steepen all slopes.
    """
    # A row for each class makes the sums over classes quick. No gap is above 0, so no exponential can overflow.
    scaled, weights, rows = np.ascontiguousarray(gaps.T / T), weights / weights.mean(), np.arange(len(numbers))
    totals = np.bincount(numbers, weights, gaps.shape[1])
    own_gaps = np.bincount(numbers, weights * scaled[numbers, rows], gaps.shape[1])

    def loss(logs: Floats) -> tuple[float, Floats]:
        """`logs` are the logarithm of the common slope, and then that of each class's factor."""
        slopes = np.exp(logs[0] + logs[1:])
        odds = np.exp(np.maximum(scaled * slopes[:, None], _LEAST_LOG_ODDS))
        sums = odds.sum(axis=0)
        excess = np.einsum("cr,r", odds, shares := weights / sums) - totals
        pull = 2 * _WEIGHT_OF_THE_MEANS * excess / (totals + 1)
        pulled = shares * np.einsum("c,cr", pull, odds) / sums
        by_slope = np.einsum("cr,cr,cr->c", odds, scaled, np.outer(1 + pull, shares) - pulled) - own_gaps
        by_class, departures = by_slope * slopes, logs - start
        value = weights @ np.log(sums) - slopes @ own_gaps + pull @ excess / 2 + firmness @ departures**2
        return value, np.append(by_class.sum(), by_class) + 2 * firmness * departures

    start = np.append(_USUAL_LOG_SLOPE, np.zeros(gaps.shape[1]))
    firmness = np.full(len(start), 1 if are_new else 1 + len(rows) / 100)
    bounds = [(-6, 6 if are_new else _USUAL_LOG_SLOPE + 0.5), *[(-4, 4)] * gaps.shape[1]]
    # Neither this method nor `einsum` calls BLAS, whose threads would then spin for longer than a whole fit may take.
    logs = optimize.minimize(loss, start, jac=True, bounds=bounds, method="TNC", options={"maxfun": 60, "ftol": 1e-3}).x
    return [float(f"{slope:.2g}") for slope in np.exp(logs[0] + logs[1:]) / T]  # More digits differ between CPUs.
