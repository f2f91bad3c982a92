"""Training one candidate on one fold of a table, and scoring it on the rest."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.model_selection import RepeatedStratifiedKFold

from tmhw.answers.base import Answers
from tmhw.answers.head import Head
from tmhw.data.booleanizer import Booleanizer, encoding_of, table_bits
from tmhw.data.columns import Columns
from tmhw.data.dataset import Places
from tmhw.data.sparse import TableBits
from tmhw.data.splitting import split_segments
from tmhw.engine import native
from tmhw.estimators import passes
from tmhw.estimators.search_space import STRATEGY, THRESHOLDS, Settings
from tmhw.estimators.supervised import SupervisedEstimator
from tmhw.estimators.weights import Weights, epoch_order
from tmhw.model.config import Config
from tmhw.model.machine import Machine

#: The shares of a trial's steps after which it is scored.
CHECKPOINTS = (0.25, 0.5, 0.75, 1.0)
_MAX_SCORED_ROWS = 6000


class Fold(NamedTuple):
    trained: NDArray[np.int64]
    scored: NDArray[np.int64]


def folds_of(targets: NDArray[np.intp], seed: int) -> list[Fold]:
    """Four stratified folds, twice over. A class with too few rows to be in each is always trained on."""
    rows, counts = np.arange(len(targets)), np.bincount(targets)
    n_splits = min(4, int(counts.max()))
    if n_splits == 1:  # no row can be spared
        return [Fold(rows, rows)]
    common = rows[counts[targets] >= n_splits]
    splits = RepeatedStratifiedKFold(n_splits=n_splits, n_repeats=2, random_state=seed).split(common, targets[common])
    shuffler = np.random.RandomState(seed)
    held = (shuffler.permutation(common[part])[:_MAX_SCORED_ROWS] for _, part in splits)
    return [Fold(np.setdiff1d(rows, scored), scored) for scored in held]


def _segment_folds(segments: Places, targets: NDArray[np.intp], seed: int) -> list[Fold]:
    """Up to eight different ways to hold out a quarter, as `--holdout` does it."""
    splits = (split_segments(segments, targets, 0.25, (seed + i) % (1 << 32)) for i in range(8))
    distinct = {held.tobytes(): (trained, held) for trained, held in splits}
    return [Fold(np.flatnonzero(trained), np.flatnonzero(held)) for trained, held in distinct.values()]


class Trials:
    """One table, ready for many machines to be tried on it.

    Thresholds and categories come from all of its rows, and never from its labels. So every fold knows every
    category, and a candidate has exactly the size that it will have when it is trained on all rows.
    """

    def __init__(
        self,
        model: SupervisedEstimator,
        table: Columns,
        labels: NDArray[Any],
        answers: Answers,
        weights: Weights,
        seed: int,
        segments: Places | None = None,
    ) -> None:
        self.table, self.weights, self.seed = table, weights, seed
        strata = answers.strata(labels)
        self.folds = _segment_folds(segments, strata, seed) if segments else folds_of(strata, seed)
        self._model, self._labels, self._answers = model, labels, answers
        self._targets: dict[Head, tuple[Answers, NDArray[np.int32]]] = {}
        self._booleanizers: dict[tuple[int, str], Booleanizer] = {}
        self._encoded: dict[Booleanizer, tuple[TableBits, TableBits]] = {}

    def booleanizer(self, settings: Settings) -> Booleanizer:
        given = self._model._given_booleanizer()
        key = settings.get(THRESHOLDS, given.n_bits), settings.get(STRATEGY, given.strategy)
        if key not in self._booleanizers:
            self._booleanizers[key] = clone(given).set_params(n_bits=key[0], strategy=key[1]).fit(self.table)
        return self._booleanizers[key]

    def config(self, settings: Settings) -> Config:
        rule = {name: settings.get(name, value) for name, value in self._model._rule().items()}
        return self._model._config(encoding_of(self.booleanizer(settings)).n_bits, self._answers, rule)

    def prepare(self, settings: Settings) -> None:
        """Encode the table for these settings. After this, `run` changes nothing here, and threads can share it."""
        booleanizer = self.booleanizer(settings)
        if booleanizer not in self._encoded:
            bits = table_bits(booleanizer, self.table)
            self._encoded[booleanizer] = bits, passes.packed(bits)
        if (head := self.config(settings).head) not in self._targets:
            answers = dataclasses.replace(self._answers, head=head)
            self._targets[head] = answers, answers.numbers(self._labels, len(self._labels))

    def run(self, settings: Settings, fold: Fold, epochs: float) -> list[float]:
        """The score of a new machine at each checkpoint. `epochs` need not be whole."""
        bits, samples = self._encoded[self.booleanizer(settings)]
        machine = Machine(self.config(settings), self.seed, self._model.init)
        answers, targets = self._targets[machine.config.head]
        trainer, shuffler = native.Trainer(machine), np.random.RandomState(self.seed)
        drop, count = self._model._checked_clause_drop(), len(fold.trained)
        weights = None if self.weights is None else self.weights[fold.trained]
        scores, steps, passes_made = [], 0, 0
        waiting, active = fold.trained[:0], None
        for share in CHECKPOINTS:
            while (wanted := round(share * epochs * count) - steps) > 0:
                if not len(waiting):
                    waiting = fold.trained[epoch_order(count, weights, shuffler)]
                    active = passes.clause_mask(machine, passes_made, drop) if drop else None
                    passes_made += 1
                rows, waiting = waiting[:wanted], waiting[wanted:]
                passes.train(trainer, samples, targets, rows, active)
                steps += len(rows)
            sums = passes.class_sums(machine.voter(), bits, rows=fold.scored)
            counted = None if self.weights is None else self.weights[fold.scored]
            scores.append(self._model._score(answers.predict(sums), self._labels[fold.scored], counted))
        return scores
