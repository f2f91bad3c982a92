"""SciPy's sparse matrices as columns and as bits. Neither form is ever made dense all at once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:  # SciPy is slow to import, and dense input does not need it
    from scipy.sparse import csc_array, csr_array

#: The most bits, at a byte each, that are dense at one time.
_BITS_PER_BLOCK = 1 << 22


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
class SparseBits:
    """Rows of bits, held as their differences from one background row. Indexing gives dense rows.

    The background is what a row of zeros encodes to. It has bits set wherever a threshold is negative.
    """

    differences: csr_array
    background: NDArray[np.uint8]

    def __len__(self) -> int:
        return self.differences.shape[0]

    def __getitem__(self, rows: NDArray[np.integer] | slice) -> NDArray[np.uint8]:
        bits = self.differences[rows].toarray()
        bits ^= self.background
        return bits

    def blocks(self, rows: NDArray[np.int64] | None = None) -> Iterator[NDArray[np.int64]]:
        """`rows`, or all rows, cut into runs that are short enough to be made dense."""
        order = np.arange(len(self)) if rows is None else rows
        size = max(1, _BITS_PER_BLOCK // len(self.background))
        return (order[first : first + size] for first in range(0, len(order), size))


#: A table's bits as (rows, bits), in the form that suits the table.
TableBits = NDArray[np.uint8] | SparseBits
