"""NumPy's files: an npz that holds X and perhaps y, or an npy that is X. Nothing is unpickled."""

from __future__ import annotations

import io
import tokenize
import zipfile
import zlib
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from tmhw.data.columns import Columns
from tmhw.data.read.source import MAX_FILE_BYTES
from tmhw.errors import InputError

_DAMAGE = (zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, OSError, RuntimeError, MemoryError)


def is_numpy(data: bytes) -> bool:
    """Whether this is an npy file, or a zip that starts with one. A spreadsheet is a zip too."""
    first_name = data[30 : 30 + int.from_bytes(data[26:28], "little")]
    return data.startswith(npy.MAGIC_PREFIX) or (data.startswith(b"PK\3\4") and first_name.endswith(b".npy"))


def parse_arrays(data: bytes) -> tuple[Columns, NDArray[Any] | None]:
    """The samples, and their labels if the file has them."""
    try:
        X, y = _load(data)
    except InputError:
        raise
    except (*_DAMAGE, ValueError, SyntaxError, OverflowError) as error:
        raise InputError(
            f"it is truncated or damaged, or holds Python objects and not plain numbers or text ({error})"
        ) from None
    if X.dtype.kind not in "biuf" or X.ndim < 2 or not X.size:
        raise InputError(
            f"X must hold numbers, with a sample for each place on its first axis; got {X.dtype} {X.shape}"
        )
    X = X.astype(X.dtype.newbyteorder("="), copy=False)
    if y is not None and y.shape not in ((len(X),), (len(X), 1)):
        raise InputError(f"y must hold one label for each of the {len(X):,} samples; it has the shape {y.shape}")
    return Columns(X.T) if X.ndim == 2 else Columns.of_samples(X), None if y is None else y.ravel()


def _load(data: bytes) -> tuple[NDArray[Any], NDArray[Any] | None]:
    loaded = np.load(io.BytesIO(data), allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return loaded, None
    with loaded:
        if sum(member.file_size for member in loaded.zip.infolist()) > MAX_FILE_BYTES:
            raise InputError(f"its arrays hold more than {MAX_FILE_BYTES:,} bytes, the limit for a data file")
        X, y = (next((name for name in names if name in loaded), None) for names in ("Xx", "yY"))
        if X is None:
            raise InputError(
                f"it has no array named X, only {', '.join(map(repr, loaded.files[:10]))}. "
                "Save it with numpy.savez(path, X=samples, y=labels)"
            )
        return np.asarray(loaded[X]), None if y is None else np.asarray(loaded[y])
