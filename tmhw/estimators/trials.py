"""Training one candidate on one fold of a table, and scoring it on the rest."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from tmhw.answers.base import Answers
from tmhw.answers.head import Head
from tmhw.data.blocks import TableBits
from tmhw.data.booleanizer import Booleanizer, encoding_of, table_bits
from tmhw.data.columns import Columns
from tmhw.data.splitting import Fold
from tmhw.engine import native
from tmhw.estimators import passes
from tmhw.estimators.search_space import STRATEGY, THRESHOLDS, VIEW, Settings
from tmhw.estimators.supervised import SupervisedEstimator
from tmhw.estimators.weights import Weights, epoch_order
from tmhw.model.config import Config
from tmhw.model.machine import Machine

#: The shares of a trial's steps after which it is scored.
CHECKPOINTS = (0.25, 0.5, 0.75, 1.0)
_MAX_SCORED_ROWS = 6000


#: Scores a model on some rows of the table, given by their numbers.
Scorer = Callable[[SupervisedEstimator, NDArray[np.intp]], float]


class Trials:
    """One table, ready for many machines to be tried on it.

    Thresholds and categories come from all of its rows. So every fold knows every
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
        folds: list[Fold],
        scorer: Scorer | None = None,
    ) -> None:
        self.table, self.weights, self.seed = table, weights, seed
        shuffler, self._scorer = np.random.RandomState(seed), scorer
        self.folds = [Fold(fold.trained, shuffler.permutation(fold.scored)[:_MAX_SCORED_ROWS]) for fold in folds]
        self._model, self._labels, self.answers = model, labels, answers
        self._truth = answers.within_reach(labels)
        self._targets: dict[Head, tuple[Answers, NDArray[np.int32]]] = {}
        self._given_booleanizer = model._given_booleanizer()
        self._booleanizers: dict[tuple[int, str], Booleanizer] = {}
        self._viewers: dict[tuple[tuple[str, object], ...], SupervisedEstimator] = {}
        self._encoded: dict[Booleanizer, tuple[TableBits, TableBits]] = {}

    def enough_folds(self, rows: int) -> list[Fold]:
        """The first folds, which together score so many rows."""
        return self.folds[: math.ceil(rows / len(self.folds[0].scored))]

    def booleanizer(self, settings: Settings) -> Booleanizer:
        given = self._given_booleanizer
        key = settings.get(THRESHOLDS, given.n_bits), settings.get(STRATEGY, given.strategy)
        if key not in self._booleanizers:
            own = clone(given).set_params(n_bits=key[0], strategy=key[1])
            self._booleanizers[key] = given if self._model._given_front_end() else own.fit(self.table, self._labels)
        return self._booleanizers[key]

    def config(self, settings: Settings) -> Config:
        rule = {name: settings.get(name, value) for name, value in self._model._rule().items()}
        booleanizer, view = (
            self.booleanizer(settings),
            tuple((name, settings[name]) for name in VIEW if name in settings),
        )
        if view not in self._viewers:
            self._viewers[view] = clone(self._model).set_params(**dict(view))
        rule |= self._viewers[view]._view(booleanizer, self.table.sample_shape)
        return self._model._config(encoding_of(booleanizer).n_bits, self.answers, rule)

    def prepare(self, settings: Settings) -> None:
        """Encode the table for these settings. After this, `run` changes nothing here, and threads can share it."""
        booleanizer = self.booleanizer(settings)
        if booleanizer not in self._encoded:
            bits = table_bits(booleanizer, self.table)
            self._encoded[booleanizer] = bits, passes.packed(bits)
        if (head := self.config(settings).head) not in self._targets:
            answers = dataclasses.replace(self.answers, head=head)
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
            if self._scorer:
                model = clone(self._model)._adopt(machine, self.booleanizer(settings), answers)
                scores.append(self._scorer(model, fold.scored))
                continue
            sums = passes.class_sums(machine.voter(), bits, rows=fold.scored)
            counted = None if self.weights is None else self.weights[fold.scored]
            scores.append(self._model._score(answers.predict(sums), self._truth[fold.scored], counted))
        return scores
