"""A trained machine as the words of a datapath's memories, for a core that is preloaded."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tmhw.hw.datapath.geometry import Geometry


def as_words(bits: NDArray[np.integer]) -> list[int]:
    """Each row of bits as a number, with the first bit lowest."""
    return [int.from_bytes(row.tobytes(), "little") for row in np.packbits(bits, axis=1, bitorder="little")]


def _by_place(g: Geometry, of_clauses: NDArray[np.integer], spare: int) -> NDArray[np.integer]:
    """From (pools, clauses, ...) to the order of the memories, in which each pool's last group is filled up."""
    padding = [(0, 0), (0, g.columns - g.last_columns), *[(0, 0)] * (of_clauses.ndim - 2)]
    return np.pad(of_clauses, padding, constant_values=spare).reshape(g.rows * g.columns, *of_clauses.shape[2:])


def automata(g: Geometry) -> list[int] | None:
    """The words of automata, each as a plane of its lanes for every state bit."""
    if g.preload is None:
        return None
    states = np.pad(_by_place(g, g.preload.states(), 0), [(0, 0), (0, g.lanes - g.last_lanes)])
    words = states.reshape(-1, g.words, g.lanes).swapaxes(0, 1).reshape(-1, g.lanes)
    return as_words(np.hstack([words >> bit & 1 for bit in range(g.config.state_bits)]))


def magnitudes(g: Geometry) -> list[int] | None:
    """For each clause, its weight's magnitude above a clear flag `dropped`. Without magnitudes there is no need."""
    if g.preload is None or not g.keeps_magnitudes:
        return None
    return (_by_place(g, np.abs(g.preload.weights), 1) << 1).tolist()


def signed_weights(g: Geometry) -> list[int] | None:
    """For each clause of a coalesced machine, every bank's weight in two's complement."""
    if g.preload is None:
        return None
    return as_words((g.preload.weights.T[..., None] >> np.arange(g.weight_bits + 1) & 1).reshape(g.rows, -1))
