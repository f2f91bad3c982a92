"""Pictures and signals moved by a few places, as maps from bits to bits, so that no copy of the rows is made."""

from __future__ import annotations

import itertools

import numpy as np
from numpy.typing import NDArray

from tmhw.data.encoding import Encoding
from tmhw.errors import InputError


def sources_of_moves(encoding: Encoding, shape: tuple[int, ...] | None, shifts: int) -> NDArray[np.int32]:
    """For each move of up to `shifts` steps along the rows and the columns, the bit that lands on each bit.

    The first is no move. The values at an edge fill the places that a move leaves empty.
    """
    if not shifts:
        return np.arange(encoding.n_bits, dtype=np.int32)[None]
    if encoding.grid is None and shape is None:
        raise InputError(
            "shifts needs pictures or signals, and these rows are flat. Give X the shape (rows, height, width), or "
            "(rows, steps) with a last axis for the channels"
        )
    height, width = encoding.grid or (*(shape or ()), 1)[:2]
    if shifts >= max(height, width):
        raise InputError(f"shifts must be less than the size of a sample, which is {height}x{width}")
    columns = np.arange(len(encoding.columns)).reshape(height, width, -1)
    moves = [move for move in itertools.product(range(-shifts, shifts + 1), repeat=2) if width > 1 or not move[1]]
    sources: list[list[int]] = []
    for down, right in sorted(move for move in moves if abs(move[0]) + abs(move[1]) <= shifts):
        moved = columns[(np.arange(height) - down).clip(0, height - 1)][
            :, (np.arange(width) - right).clip(0, width - 1)
        ]
        sources.insert(len(sources) if down or right else 0, _bits_from(encoding, moved.ravel()))
    return np.array(sources, np.int32)


def _bits_from(encoding: Encoding, moved: NDArray[np.intp]) -> list[int]:
    """Where two places are cut differently, the nearest threshold stands in. A bit with no like stays as it is."""
    starts, sources = np.cumsum([0, *(column.n_bits for column in encoding.columns)]), []
    for index, (column, origin) in enumerate(zip(encoding.columns, moved.tolist(), strict=True)):
        bits, theirs = list(range(starts[index], starts[index + 1])), np.array(encoding.columns[origin].thresholds)
        for place, threshold in enumerate(column.thresholds if len(theirs) else ()):
            bits[place] = starts[origin] + abs(theirs - threshold).argmin()
        sources += bits
    return sources
