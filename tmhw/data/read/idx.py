"""IDX files, the format of MNIST: two zero bytes, a type, a rank, big-endian sizes, then the values."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmhw.data.read.source import read_bytes
from tmhw.errors import InputError

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(data: bytes) -> bool:
    return len(data) >= 4 and data[:2] == b"\0\0" and data[2] in _TYPES


def parse_idx(data: bytes, path: Path) -> NDArray[Any]:
    """The values in the shape that the file gives, an item first."""
    if not is_idx(data) or not data[3] or len(data) < 4 + 4 * data[3]:
        raise InputError(f"{path} is not an IDX file")
    dtype, start = np.dtype(_TYPES[data[2]]), 4 + 4 * data[3]
    shape = np.frombuffer(data[4:start], ">u4").tolist()
    if 0 in shape or math.prod(shape) * dtype.itemsize != len(data) - start:
        raise InputError(
            f"{path} is truncated or damaged: it claims shape {shape} but holds {len(data) - start:,} bytes"
        )
    return np.frombuffer(data, dtype, offset=start).astype(dtype.newbyteorder("=")).reshape(shape)


def labels_for(images: Path, count: int) -> NDArray[np.int64] | None:
    """The labels that lie beside `images` under MNIST's naming, such as train-labels-idx1-ubyte; None if absent."""
    name = re.sub(r"images(.)idx\d", r"labels\1idx1", images.name).removesuffix(".gz")
    for path in (images.with_name(name), images.with_name(name + ".gz")):
        if "labels" in name and path != images and path.is_file():
            labels = parse_idx(read_bytes(path), path)
            if (len(labels), labels.size) != (count, count) or labels.dtype.kind == "f":
                raise InputError(f"{path} does not hold one whole number for each of the {count:,} images in {images}")
            return labels.ravel().astype(np.int64)
    return None


def find_images(folder: Path, test: bool) -> Path | None:
    """The training or the test images in a folder laid out like MNIST's."""
    patterns = ("*t10k-images*", "*test-images*") if test else ("*train-images*",)
    return min((path for pattern in patterns for path in folder.glob(pattern) if path.is_file()), default=None)
