"""How much a rule matters: what happens to the predictions when it alone is left out."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tmhw.data.scale import TargetScale
from tmhw.model.head import ClassifyingHead, LevelHead


class LeaveOneOut:
    """The predictions without one rule of a bank. Only that bank's sum moves, so its best rival is found just once."""

    def __init__(
        self, head: ClassifyingHead, sums: NDArray[np.int32], bank: int, truth: NDArray[np.intp] | None
    ) -> None:
        """`sums` is (rows, banks). `truth` has each row's class number, if that is known."""
        self._head, self._sums = head, sums[:, bank]
        self._own = head.output_labels(range(head.n_classes))[bank]
        scores = head.scores(sums)
        scores[:, self._own] = -np.inf
        self._rival, self._rival_score = scores.argmax(axis=1), scores.max(axis=1)
        predictions = head.decide(sums)
        # Without labels, the model's own predictions are the truth, so the loss is the share of them that change.
        self._truth = predictions if truth is None else truth
        self._right = np.count_nonzero(predictions == self._truth)

    def loss(self, votes: NDArray[np.int32]) -> float:
        """The accuracy that is lost without these votes, one for each row."""
        score = self._head.scores((self._sums - votes)[:, None])[:, -1]
        wins = np.where(self._own < self._rival, score >= self._rival_score, score > self._rival_score)
        return float(self._right - np.count_nonzero(np.where(wins, self._own, self._rival) == self._truth)) / len(votes)


class ErrorWithout:
    """A regressor's error without one rule."""

    def __init__(self, scale: TargetScale, sums: NDArray[np.int32], truth: NDArray[np.float64] | None) -> None:
        """Without a `truth`, the model's own predictions stand for it, so the loss is how far they move."""
        self._scale, self._sums = scale, sums
        self._truth = self._predictions(sums) if truth is None else truth
        self._error = self._error_of(sums)

    def loss(self, votes: NDArray[np.int32]) -> float:
        """How much the RMSE grows without these votes, one for each row."""
        return self._error_of(self._sums - votes[:, None]) - self._error

    def _predictions(self, sums: NDArray[np.integer]) -> NDArray[np.float64]:
        return self._scale.predictions(LevelHead(self._scale.steps + 1).decide(sums), sums)

    def _error_of(self, sums: NDArray[np.integer]) -> float:
        return float(np.sqrt(np.mean((self._predictions(sums) - self._truth) ** 2)))
