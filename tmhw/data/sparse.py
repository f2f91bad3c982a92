"""SciPy's sparse matrices as columns and as bits. Neither form is ever made dense all at once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tmhw.data.blocks import CompactBits, Part

if TYPE_CHECKING:  # SciPy is slow to import, and dense input does not need it
    from scipy.sparse import csc_array, csr_array


class SparseColumns:
    """The columns of a sparse matrix, each of which becomes dense only when it is asked for."""

    def __init__(self, matrix: csc_array | csr_array) -> None:
        from scipy.sparse import csc_array

        self.matrix = csc_array(matrix, copy=True)
        self.matrix.sum_duplicates()

    def __len__(self) -> int:
        return self.matrix.shape[1]

    def stored(self, index: int) -> tuple[NDArray[np.integer], NDArray[Any]]:
        """The rows of a column that have a stored value, and those values. Every other row holds 0."""
        first, end = self.matrix.indptr[index : index + 2]
        return self.matrix.indices[first:end], self.matrix.data[first:end]

    def __getitem__(self, index: int) -> NDArray[Any]:
        rows, values = self.stored(index)
        column = np.zeros(self.matrix.shape[0], self.matrix.dtype)
        column[rows] = values
        return column

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (self[index] for index in range(len(self)))


@dataclass(frozen=True, eq=False)
class SparseBits(CompactBits):
    """Rows of bits, held as their differences from one background row.

    The background is what a row of zeros encodes to. It has bits set wherever a threshold is negative.
    """

    differences: csr_array
    background: NDArray[np.uint8]

    @property
    def n_bits(self) -> int:
        return len(self.background)

    def __len__(self) -> int:
        return self.differences.shape[0]

    def __getitem__(self, rows: Part) -> NDArray[np.uint8]:
        bits = self.differences[rows].toarray()
        bits ^= self.background
        return bits
