"""How much a rule matters: what happens to the predictions when it alone is left out."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tmhw.model.head import Head


class LeaveOneOut:
    """The predictions without one rule of a bank. Only that bank's sum moves, so its best rival is found just once."""

    def __init__(self, head: Head, sums: NDArray[np.int32], bank: int, truth: NDArray[np.intp] | None) -> None:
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
