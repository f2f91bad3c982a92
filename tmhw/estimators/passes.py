"""Passes of the engine over a table's bits. Compact bits go through a block of rows at a time."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tmhw.data.blocks import CompactBits, TableBits
from tmhw.engine import native
from tmhw.estimators.weights import Weights, epoch_order
from tmhw.model.machine import Machine
from tmhw.model.voter import Voter


def packed(bits: TableBits) -> TableBits:
    """The form that `train` takes. Compact bits stay as they are, and are packed as their turn comes."""
    return bits if isinstance(bits, CompactBits) else native.pack_samples(bits)


def clause_mask(machine: Machine, passes_made: int, drop: float) -> NDArray[np.bool_]:
    """Which clauses take part in the next pass, as (pools, clauses), if the share `drop` of them sits out."""
    return np.random.RandomState([machine.seed, passes_made]).random_sample(machine.include.shape[:2]) >= drop


def train(
    trainer: native.Trainer,
    samples: TableBits,
    targets: NDArray[np.int32],
    order: NDArray[np.int64] | None,
    active: NDArray[np.bool_] | None,
    threads: int = 1,
    progress: Callable[[int], object] | None = None,
) -> None:
    """One pass over the rows in `order`, or over all rows. `samples` is what `packed` gave."""
    if isinstance(samples, CompactBits):
        for rows in samples.blocks(order):
            trainer.train(native.pack_samples(samples[rows]), targets[rows], None, active, threads, progress)
    else:
        trainer.train(samples, targets, order, active, threads, progress)


def twin_of(
    machine: Machine,
    samples: TableBits,
    targets: NDArray[np.int32],
    weights: Weights,
    rows: NDArray[np.intp],
    epochs: int,
    threads: int,
) -> Voter:
    """A machine like this one that has learnt only from these rows, so that the others are new to it."""
    twin, shuffler = Machine(machine.config, machine.seed), np.random.RandomState(machine.seed)
    trainer, shares = native.Trainer(twin), None if weights is None else weights[rows]
    for _ in range(epochs):
        train(trainer, samples, targets, rows[epoch_order(len(rows), shares, shuffler)], None, threads)
    return twin.voter()


def class_sums(
    voter: Voter, bits: TableBits, threads: int = 1, rows: NDArray[np.int64] | None = None
) -> NDArray[np.int32]:
    """The sums of these rows, or of all rows, as (rows, banks)."""
    if isinstance(bits, CompactBits):
        return np.concatenate([native.class_sums(voter, bits[block], threads) for block in bits.blocks(rows)])
    return native.class_sums(voter, bits if rows is None else bits[rows], threads)
