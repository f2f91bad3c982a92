"""The model file: a zip of .npy arrays, one of which is JSON text. docs/model-format.md describes it.

Nothing is unpickled, and no array is read before its shape has been checked against the metadata.
"""

from __future__ import annotations

import dataclasses
import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from tmhw._util.checks import whole
from tmhw._util.files import StrPath, replacing
from tmhw._util.json_values import JsonObject
from tmhw.answers.head import head_from_json
from tmhw.errors import InputError
from tmhw.model.config import Config, check_size
from tmhw.model.machine import Machine
from tmhw.model.upgrade import FORMAT_VERSION, upgraded
from tmhw.model.voter import Voter
from tmhw.model.window import Window, check_window

MAX_METADATA_BYTES = 1 << 28
MAX_ARRAY_BYTES = 1 << 32
_DAMAGE = (zipfile.BadZipFile, zlib.error, tokenize.TokenError, SyntaxError, EOFError, OSError, RuntimeError)

Arrays = dict[str, NDArray[Any]]


def write(path: StrPath, kind: str, metadata: Mapping[str, object], arrays: Arrays) -> None:
    """Write a model file atomically. The same model always gives the same bytes."""
    text = json.dumps({"format": "tmhw", "version": FORMAT_VERSION, "kind": kind, **metadata}, allow_nan=False)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in {"metadata": np.frombuffer(text.encode(), np.uint8), **arrays}.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=True) as member:
                npy.write_array(member, np.ascontiguousarray(array), version=(1, 0), allow_pickle=False)


class Reader:
    """An open model file. Its `metadata` is in the current format, whichever release wrote it."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        if "metadata.npy" not in archive.namelist():
            raise InputError("it holds no tmhw metadata")
        self.metadata: JsonObject = json.loads(self.array("metadata", "u1", (None,), MAX_METADATA_BYTES).tobytes())
        if self.metadata["format"] != "tmhw":
            raise InputError("it holds no tmhw metadata")
        if whole("the format version", self.metadata["version"], 1, 1 << 30) > FORMAT_VERSION:
            raise InputError(
                f"it has format version {self.metadata['version']}, from a newer tmhw; "
                f"this one reads up to version {FORMAT_VERSION}. Upgrade tmhw"
            )
        self.metadata = upgraded(self.metadata)

    def array(self, name: str, dtype: str, shape: tuple[int | None, ...], limit: int = MAX_ARRAY_BYTES) -> NDArray[Any]:
        """The array `name`, which must have this type and shape. None stands for any length."""
        with self._archive.open(f"{name}.npy") as member:
            npy.read_magic(member)
            found, _, found_type = npy.read_array_header_1_0(member)
            fits = len(found) == len(shape) and all(want in (None, got) for want, got in zip(shape, found, strict=True))
            if found_type != np.dtype(dtype) or not fits:
                raise InputError(f"its array {name!r} is {found_type} {found}, not {np.dtype(dtype)} {shape}")
            size = math.prod(found) * found_type.itemsize
            if size > min(limit, self._archive.getinfo(f"{name}.npy").file_size):
                raise InputError(f"its array {name!r} claims {size:,} bytes, more than it holds or than the limit")
            member.seek(0)
            array = npy.read_array(member, allow_pickle=False)
            member.read(1)  # reaching the end makes zipfile check the CRC
            return array


@contextmanager
def reading(path: StrPath) -> Iterator[Reader]:
    """Open a model file. Whatever is wrong with its contents comes out of the block as an InputError."""
    with open(path, "rb") as file:  # noqa: PTH123
        try:
            with zipfile.ZipFile(file) as archive:
                yield Reader(archive)
        except InputError as error:
            raise InputError(f"cannot load {path}: {error}") from None
        except _DAMAGE as error:
            raise InputError(f"cannot load {path}: it is truncated, damaged or not a tmhw model ({error})") from None
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"cannot load {path}: it is damaged, or its contents are not a valid model ({error!r})"
            ) from None


def store_model(model: Machine | Voter) -> tuple[JsonObject, Arrays]:
    """The metadata and arrays that hold a machine, or a voter alone."""
    if isinstance(model, Voter):
        shape = {"n_features": model.n_features, "shape": model.weights.shape, "tolerance": model.tolerance}
        about = shape | {"window": model.window and dataclasses.asdict(model.window), "head": model.head.to_json()}
        include = model.include[..., : -(-model.n_literals // 8)]
        return {"voter": about}, {"include": include, "weights": model.weights}
    arrays: Arrays = {"states": model.states(), "weights": model.weights}
    arrays |= {"streams": model.streams, "shared_stream": model.shared_stream}
    config = dataclasses.asdict(model.config) | {"head": model.config.head.to_json()}
    return {"config": config, "seed": model.seed}, arrays


def _window_in(section: JsonObject) -> Window | None:
    return None if section["window"] is None else Window(**section["window"])


def read_voter(reader: Reader) -> Voter:
    about = reader.metadata["voter"]
    banks, clauses = about["shape"]
    window, head = _window_in(about), head_from_json(about["head"])
    check_window(window, about["n_features"], about["tolerance"], head)
    clause_bits = window.clause_bits if window else about["n_features"]
    check_size(banks, clauses, clause_bits)
    width = -(-clause_bits // 4)
    packed = reader.array("include", "u1", (None, clauses, width), banks * clauses * width)
    include = np.unpackbits(packed, axis=-1, count=2 * clause_bits, bitorder="little")
    weights = reader.array("weights", "<i4", (banks, clauses))
    return Voter.from_arrays(include, weights, head, about["tolerance"], window)


def read_machine(reader: Reader) -> Machine:
    about = reader.metadata["config"]
    config = Config(**about | {"window": _window_in(about), "head": head_from_json(about["head"])})
    pools, banks, clauses = config.n_pools, config.n_banks, config.n_clauses
    states = reader.array("states", "u1" if config.state_bits <= 8 else "<u2", (pools, clauses, config.n_literals))
    machine = Machine(config, reader.metadata["seed"])
    machine.set_states(states)
    machine.weights[:] = reader.array("weights", "<i4", (banks, clauses))
    machine.streams[:] = reader.array("streams", "<u4", machine.streams.shape)
    machine.shared_stream[:] = reader.array("shared_stream", "<u4", (1,))
    machine.check()
    return machine
