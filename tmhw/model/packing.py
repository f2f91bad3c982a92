"""Bits as the kernels hold them: packed with the first literal in the lowest bit, each row padded with zeros."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

VECTOR_BYTES = 32


def row_bytes(n_literals: int) -> int:
    """Bytes of one packed clause or sample: one vector, or whole cache lines so that no store straddles two."""
    return VECTOR_BYTES if n_literals <= 8 * VECTOR_BYTES else -(-n_literals // 512) * 64


def aligned_zeros(*shape: int) -> NDArray[np.uint8]:
    """Zeroed bytes that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].reshape(shape)


def pack(bits: NDArray[Any]) -> NDArray[np.uint8]:
    """Pack the last axis into padded rows."""
    packed = np.packbits(bits, axis=-1, bitorder="little")
    out = aligned_zeros(*bits.shape[:-1], row_bytes(bits.shape[-1]))
    out[..., : packed.shape[-1]] = packed
    return out


def unpack(packed: NDArray[np.uint8], count: int) -> NDArray[np.uint8]:
    """The first `count` bits of each packed row."""
    return np.unpackbits(packed, axis=-1, count=count, bitorder="little")


def read_only(array: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A view of `array` that refuses to be written to."""
    view = array.view()
    view.flags.writeable = False
    return view
