"""The stationary distribution of an irreducible chain.

Learning has modes between which it crosses perhaps once in 10^20 steps. A general linear solver loses their
weights to cancellation, so nothing here subtracts.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu

from tmhw.errors import InputError

Floats = NDArray[np.float64]

_DIRECT_WORK = 1e10
_COARSE_STATES = 700
_SWEEPS, _CYCLES = 8, 300
_TINY = 1e-280


def solve(matrix: sparse.sparray, places: NDArray[Any]) -> Floats:
    """`places[:, i]` is state i's position in the grid of automata."""
    moves = (sparse.triu(matrix, 1) + sparse.tril(matrix, -1)).tocoo()
    band = int(np.abs(moves.row - moves.col).max(initial=1))
    return _eliminate(moves) if matrix.shape[0] * band**2 <= _DIRECT_WORK else _aggregate(moves, places)


def _eliminate(moves: sparse.sparray) -> Floats:
    """Grassmann, Taksar and Heyman's elimination, within the matrix's band. The diagonal is never read."""
    n, band = moves.shape[0], int(np.abs(moves.row - moves.col).max(initial=1))
    storage = np.zeros(n * (2 * band + 1))
    a = as_strided(storage, (n, n), (2 * band * storage.itemsize, storage.itemsize))
    a[moves.row, moves.col] = moves.data
    leaving = np.ones(n)
    for k in range(n - 1, 0, -1):
        near = slice(max(0, k - band), k)
        leaving[k] = max(a[k, near].sum(), _TINY)
        a[near, near] += np.outer(a[near, k], a[k, near] / leaving[k])
    logs = np.zeros(n)  # probabilities can span more than a float's range
    for k in range(1, n):
        near = slice(max(0, k - band), k)
        top = logs[near].max()
        logs[k] = top + np.log(max(np.exp(logs[near] - top) @ a[near, k], 1e-320)) - np.log(leaving[k])
    weights = np.exp(logs - logs.max())
    return weights / weights.sum()


def _aggregate(moves: sparse.sparray, places: NDArray[Any]) -> Floats:
    """Gauss-Seidel settles each cell of a coarse grid, and elimination on that grid weighs the cells."""
    depth = int(places.max()) + 1
    side = max(2, int(_COARSE_STATES ** (1 / len(places)) / 2) * 2)  # even, so no cell straddles the decision boundary
    cells = np.unique(
        np.ravel_multi_index(tuple(places[:10] * side // depth), (side,) * len(places[:10])), return_inverse=True
    )[1]
    inflow = moves.T.tocsr()
    outflow = sparse.diags(np.asarray(moves.sum(axis=1)).ravel())
    halves = [sparse.tril(inflow), sparse.triu(inflow)]
    sweeps = [
        (splu((outflow - near).tocsc(), "NATURAL", diag_pivot_thresh=0), far.tocsr())
        for near, far in (halves, halves[::-1])
    ]
    gather = sparse.csr_matrix((np.ones(len(cells)), (np.arange(len(cells)), cells)))
    to_cells = moves.tocsr() @ gather
    pi = np.full(len(cells), 1 / len(cells))
    for _ in range(_CYCLES):
        before = pi
        for factor, far in sweeps * _SWEEPS:
            pi = np.maximum(factor.solve(far @ pi), _TINY)
        within = pi / np.bincount(cells, pi)[cells]
        pi = within * _eliminate((gather.T @ sparse.diags(within) @ to_cells).tocoo())[cells]
        if np.abs(pi - before).sum() < 1e-12:
            return pi
    raise InputError("the stationary distribution of this chain does not converge; try a smaller depth")
