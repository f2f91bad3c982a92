"""Samples that exercise a model when the user gives none."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tmhw.data.encoding import Encoding
from tmhw.data.raw import RawInput
from tmhw.flow.host.packets import Integers, bits_of
from tmhw.model.packing import unpack
from tmhw.model.voter import Voter
from tmhw.model.window import Window

#: A column's new value is chosen among those in this many rows.
_DONORS = 256


def inputs(voter: Voter, raw: RawInput | None, count: int, rng: np.random.RandomState) -> Integers:
    """Rows of bits, or of raw codes if there is an input stage."""
    rows = bits(voter, count, rng) if raw is None else codes(raw, count, rng)
    if voter.tolerance is not None:
        # The first rows stay as they are, because they visit the thresholds.
        _steer_fuzzy_clauses(voter, raw, rows, range(count // 4 if raw is None else count // 2, count), rng)
    return rows


def _steer_fuzzy_clauses(
    voter: Voter, raw: RawInput | None, rows: Integers, changed: range, rng: np.random.RandomState
) -> None:
    """Change each of these rows so that one clause has, as nearly as it can, a telling number of false literals.

    The numbers give it an output of 0, of 1, of half its tolerance and of all of it. The last one sets just the top bit
    of its count, so that a count that is too narrow shows. Every clause has one turn before any has a second.
    """
    n, top, clauses = voter.n_features, voter.max_output, voter.include.reshape(-1, voter.include.shape[-1])
    donors = np.repeat([[0], [1]], n, axis=1) if raw is None else rows[:_DONORS].copy()
    donor_bits = bits_of(raw, donors).astype(bool)
    column_of = np.arange(n) if raw is None else np.array([bit.column for bit in raw.encoding.bits()])
    order = rng.permutation(len(clauses))
    for turn, row in enumerate(changed):
        lap, clause = divmod(turn, len(clauses))
        literals = np.flatnonzero(unpack(clauses[order[clause]], 2 * n))
        telling = (top, top - 1, top // 2, 0, 1 << len(literals).bit_length() >> 1)
        # The literals that fail in each of the clause's columns, if that column takes each donor's value.
        columns, places = np.unique(column_of[literals % n], return_inverse=True)
        failures = np.zeros((len(columns), len(donors)), int)
        np.add.at(failures, places, (donor_bits[:, literals % n] == (literals >= n)).T)
        least = failures.min(axis=1)
        missing = telling[(clause + lap) % len(telling)] - least.sum()
        for place in rng.permutation(len(columns)):
            extra = failures[place] - least[place]
            donor = np.abs(missing - extra).argmin()
            rows[row, columns[place]] = donors[donor, columns[place]]
            missing -= extra[donor]


def bits(voter: Voter, count: int, rng: np.random.RandomState) -> Integers:
    """Rows of bits. Random ones would fire few long clauses, so most rows are made to satisfy some."""
    n, clauses = voter.n_features, voter.include.reshape(-1, voter.include.shape[-1])
    rows = (rng.random_sample((count, n)) < rng.random_sample((count, 1))).astype(np.uint8)
    for row in rows:
        for clause in rng.randint(len(clauses), size=rng.randint(8)):
            ones, zeros = unpack(clauses[clause], voter.n_literals).view(bool).reshape(2, -1)
            seen = _seen_at_some_place(voter.window, ones, zeros, rng) if voter.window else np.arange(n)
            row[seen[ones[-len(seen) :]]], row[seen[zeros[-len(seen) :]]] = 1, 0
    return rows


def _seen_at_some_place(
    window: Window, ones: NDArray[np.bool_], zeros: NDArray[np.bool_], rng: np.random.RandomState
) -> NDArray[np.intp]:
    """The sample's bits under the taps at a random place, among those that best suit a clause's position literals."""
    thermometers, count = window.thermometers(np.arange(window.n_places)), window.position_bits
    failures = np.where(thermometers, zeros[:count], ones[:count]).sum(axis=1)
    return window.tapped_bits(rng.choice(np.flatnonzero(failures == failures.min()), 1))[0]


def codes(raw: RawInput, count: int, rng: np.random.RandomState) -> Integers:
    """Rows of raw codes, in which each column visits both sides of every threshold, every category and the extremes."""
    columns = []
    for column, bounds in zip(raw.encoding.columns, raw.bounds, strict=True):
        edges = [*bounds, *(bound + 1 for bound in bounds), *range(len(column.categories or ())), raw.low, raw.high]
        columns.append(np.concatenate([rng.permutation(edges) for _ in range(-(-count // len(edges)))])[:count])
    return np.column_stack(columns)


def table(encoding: Encoding, raw: RawInput | None, count: int, rng: np.random.RandomState) -> NDArray[np.object_]:
    """Rows as the model takes them, with each value a category or just on one side of a threshold."""
    columns = []
    for i, column in enumerate(encoding.columns):
        if raw:
            values = [(bound + step) / raw.scale for bound in raw.bounds[i] for step in (0, 1)]
        else:
            values = [*column.bounds, *np.nextafter(column.bounds, np.inf)]
        columns.append(rng.choice(np.array(column.categories or values or [0.0], object), count))
    return np.column_stack(columns)
