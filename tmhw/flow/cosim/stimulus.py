"""Samples that exercise a model when the user gives none."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tmhw.data.encoding import Encoding
from tmhw.flow.host.packets import Integers
from tmhw.hw.input.raw_format import RawInput
from tmhw.model.packing import unpack
from tmhw.model.voter import Voter


def bits(voter: Voter, count: int, rng: np.random.RandomState) -> Integers:
    """Rows of bits. Random ones would fire few long clauses, so most rows are made to satisfy some."""
    n, clauses = voter.n_features, voter.include.reshape(-1, voter.include.shape[-1])
    rows = (rng.random_sample((count, n)) < rng.random_sample((count, 1))).astype(np.uint8)
    for row in rows:
        for clause in rng.randint(len(clauses), size=rng.randint(8)):
            include = unpack(clauses[clause], 2 * n).view(bool)
            row[include[:n]], row[include[n:]] = 1, 0
    return rows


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
            values = [*column.bounds(), *np.nextafter(column.bounds(), np.inf)]
        columns.append(rng.choice(np.array(column.categories or values or [0.0], object), count))
    return np.column_stack(columns)
