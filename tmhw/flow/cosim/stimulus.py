"""Samples that exercise a model when the user gives none."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmhw.flow.cores.base import Core
from tmhw.model.packing import unpack


def generate(core: Core, count: int, rng: np.random.RandomState) -> NDArray[Any]:
    """Rows for `core`. Random bits would fire few long clauses, so most rows are made to satisfy some."""
    if core.raw is not None:
        return _codes(core, count, rng)
    n, clauses = core.voter.n_features, core.voter.include.reshape(-1, core.voter.include.shape[-1])
    rows = (rng.random_sample((count, n)) < rng.random_sample((count, 1))).astype(np.uint8)
    for row in rows:
        for clause in rng.randint(len(clauses), size=rng.randint(8)):
            include = unpack(clauses[clause], 2 * n).view(bool)
            row[include[:n]], row[include[n:]] = 1, 0
    return rows


def _codes(core: Core, count: int, rng: np.random.RandomState) -> NDArray[Any]:
    """Each column goes, in its own order, through both sides of every threshold, every category and the extremes."""
    raw = core.raw
    assert raw is not None
    columns = []
    for column, bounds in zip(raw.encoding.columns, raw.bounds, strict=True):
        edges = [*bounds, *(bound + 1 for bound in bounds), *range(len(column.categories or ())), raw.low, raw.high]
        columns.append(np.concatenate([rng.permutation(edges) for _ in range(-(-count // len(edges)))])[:count])
    return np.column_stack(columns)
