"""Rows of bits that are held compactly, and take a byte a bit only for a block of rows at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

#: The most bits, at a byte each, that are dense at one time.
_BITS_PER_BLOCK = 1 << 22

Part = NDArray[np.integer] | slice


class CompactBits(ABC):
    """Indexing gives dense rows."""

    @property
    @abstractmethod
    def n_bits(self) -> int: ...

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: Part) -> NDArray[np.uint8]: ...

    def blocks(self, rows: NDArray[np.int64] | None = None) -> Iterator[NDArray[np.int64]]:
        """`rows`, or all rows, cut into runs that are short enough to be made dense."""
        order = np.arange(len(self)) if rows is None else rows
        size = max(1, _BITS_PER_BLOCK // self.n_bits)
        return (order[first : first + size] for first in range(0, len(order), size))


@dataclass(frozen=True, eq=False)
class PackedBits(CompactBits):
    """Eight bits of a row to a byte, the first of them lowest."""

    packed: NDArray[np.uint8]
    width: int

    @classmethod
    def gathered(
        cls, count: int, width: int, dense_rows: Callable[[NDArray[np.int64]], NDArray[np.uint8]]
    ) -> PackedBits:
        """`count` rows of `width` bits, which `dense_rows` gives for one block of row numbers after another."""
        bits = cls(np.empty((count, -(-width // 8)), np.uint8), width)
        for rows in bits.blocks():
            bits.packed[rows] = np.packbits(dense_rows(rows), axis=1, bitorder="little")
        return bits

    @property
    def n_bits(self) -> int:
        return self.width

    def __len__(self) -> int:
        return len(self.packed)

    def __getitem__(self, rows: Part) -> NDArray[np.uint8]:
        return np.unpackbits(self.packed[rows], axis=1, count=self.width, bitorder="little")

    def take(self, rows: Part) -> PackedBits:
        return PackedBits(self.packed[rows], self.width)


#: A table's bits as (rows, bits), in the form that suits the table.
TableBits = NDArray[np.uint8] | CompactBits
