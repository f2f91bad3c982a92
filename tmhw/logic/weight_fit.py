"""Clause weights as a regression on the clauses' outputs: fitting, pruning and rounding them."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse, special

from tmhw.answers.head import ClassifyingHead

Floats = NDArray[np.float64]

_RIDGE = 3.0
_ITERATIONS = 25


class WeightFit:
    """Weights that are being fitted to `labels`.

    `outputs` has a column for each clause, and a row for each bank and sample. `kept` holds the original numbers of
    the clauses that have not been pruned.
    """

    def __init__(
        self,
        outputs: sparse.csc_matrix,
        labels: NDArray[np.int32],
        weights: Floats,
        head: ClassifyingHead,
        steepest: float,
    ) -> None:
        self.outputs, self.labels, self.head = outputs, labels, head
        self.kept = np.arange(len(weights))
        self._graded = bool((outputs.data > 1).any())  # Outputs of 0 and 1 are their own squares.
        # Votes become log-odds under the one scale that fits best. On rows that are all right, that is the steepest.
        sums = self._sums(weights)
        best = optimize.minimize_scalar(
            lambda x: self._loss(sums * np.exp(x))[0],
            bounds=(np.log(steepest) - 14, np.log(steepest)),
            method="bounded",
        )
        self.weights: Floats = weights * np.exp(best.x)

    @property
    def n_clauses(self) -> int:
        return self.outputs.shape[1]

    def _sums(self, weights: Floats) -> Floats:
        return (self.outputs @ weights.astype(np.float32)).reshape(-1, len(self.labels)).astype(np.float64)

    def _loss(self, sums: Floats) -> tuple[float, Floats, Floats]:
        """The cross-entropy, and its slope and curvature in each sum."""
        banks, samples, default = len(sums), np.arange(len(self.labels)), self.head.default_class
        logs = special.log_softmax(sums if default is None else np.insert(sums, default, 0, axis=0), axis=0)
        slope = np.exp(logs)
        curvature = slope * (1 - slope)
        slope[self.labels, samples] -= 1
        return -float(logs[self.labels, samples].sum()), slope[-banks:], curvature[-banks:]

    def _per_weight(self, outputs: sparse.csc_matrix, values: Floats) -> Floats:
        return (outputs.T @ values.ravel().astype(np.float32)).astype(np.float64)

    def _curvature(self) -> Floats:
        squares = self.outputs.power(2) if self._graded else self.outputs
        return self._per_weight(squares, self._loss(self._sums(self.weights))[2]) + _RIDGE

    def tune(self, free: float | NDArray[np.bool_] = 1.0) -> None:
        """Improve the weights where `free` is 1."""
        start, unit = self.weights, free / np.sqrt(self._curvature())  # equal curvature makes L-BFGS converge

        def objective(move: Floats) -> tuple[float, Floats]:
            weights = start + move * unit
            loss, slope, _ = self._loss(self._sums(weights))
            return loss + _RIDGE / 2 * float(weights @ weights), (
                self._per_weight(self.outputs, slope) + _RIDGE * weights
            ) * unit

        found = optimize.minimize(objective, 0 * start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS})
        self.weights = start + found.x * unit

    def prune(self, count: int) -> None:
        """Keep the `count` clauses whose loss would, to second order, cost the most."""
        best = np.sort(np.argsort(-(self.weights**2) * self._curvature(), kind="stable")[:count])
        self.outputs, self.weights, self.kept = self.outputs[:, best], self.weights[best], self.kept[best]

    def quantize(self, levels: NDArray[np.int64], tune: bool, finest: float = 0) -> tuple[NDArray[np.int64], float]:
        """Whole weights whose magnitudes are among `levels`, and the log-odds for which a weight of 1 stands.

        That is at least `finest`. With `tune`, the weights that are not yet rounded make up for those that are.
        """

        def nearest(values: Floats) -> Floats:
            return np.sign(values) * levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, np.abs(values))]

        curvature = self._curvature()
        steps = (np.geomspace(0.1, 2, 60) * max(np.abs(self.weights).max(), 1e-9) / levels[-1]).clip(finest)
        step = min(steps, key=lambda step: curvature @ (nearest(self.weights / step) * step - self.weights) ** 2)
        free = np.ones(len(self.weights), bool)
        for share in (0.25, 0.33, 0.5, 0.5, 0.5, 0.5) if tune and len(levels) <= 32 else ():
            waiting = np.flatnonzero(free)
            fixed = waiting[np.argsort(-np.abs(self.weights[waiting]), kind="stable")[: int(share * len(waiting))]]
            self.weights[fixed], free[fixed] = nearest(self.weights[fixed] / step) * step, False
            self.tune(free)
        return nearest(self.weights / step).astype(np.int64), float(step)


class SharedWeightFit(WeightFit):
    """The same for a pool that all banks share, in which a clause stays or goes with all its weights.

    `outputs` has a row for each sample. The weights, which `kept` numbers, are in the order of clause and bank.
    """

    def _sums(self, weights: Floats) -> Floats:
        return (self.outputs @ weights.astype(np.float32).reshape(self.n_clauses, -1)).T.astype(np.float64, order="C")

    def _per_weight(self, outputs: sparse.csc_matrix, values: Floats) -> Floats:
        return (outputs.T @ values.T.astype(np.float32, order="C")).ravel().astype(np.float64)

    def prune(self, count: int) -> None:
        weights, kept = self.weights.reshape(self.n_clauses, -1), self.kept.reshape(self.n_clauses, -1)
        costs = (weights**2 * self._curvature().reshape(weights.shape)).sum(axis=1)
        best = np.sort(np.argsort(-costs, kind="stable")[:count])
        self.outputs, self.weights, self.kept = self.outputs[:, best], weights[best].ravel(), kept[best].ravel()


class LevelFit(WeightFit):
    """The same by least squares, for a regressor. A weight of 1 stands for `unit` levels."""

    def __init__(self, outputs: sparse.csc_matrix, labels: NDArray[np.int32], weights: Floats) -> None:
        self.outputs, self.labels, self.kept = outputs, labels, np.arange(len(weights))
        self._graded, self.unit = bool((outputs.data > 1).any()), float(labels.std()) or 1.0
        self.weights = weights / self.unit

    def _loss(self, sums: Floats) -> tuple[float, Floats, Floats]:
        errors = sums - self.labels / self.unit
        return float((errors**2).sum() / 2), errors, np.ones(errors.shape)
