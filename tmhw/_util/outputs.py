"""Making sure, before the work is done, that a command's output will destroy nothing."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from tmhw.errors import InputError


class FileKind(NamedTuple):
    name: str
    start: bytes  #: A pattern that the start of every such file matches.


MODEL = FileKind("a model file", rb"(?s)PK\x03\x04.{26}metadata\.npy")
PREDICTIONS = FileKind("a table of predictions", rb'[^\n]*,"?(sum for |votes\b|novelty score)')
PICTURE = FileKind("a PNG picture", rb"\x89PNG")


def table_with(column: str) -> FileKind:
    """A table of results, which is known by one of its columns."""
    return FileKind("a table of such results", rb"[^\n]*\b" + re.escape(column).encode() + rb"\b")


def check_output(output: Path, kind: FileKind, *inputs: Path | None) -> None:
    """An output may replace only a file of its own kind, and never an input."""
    if output.is_dir():
        raise InputError(f"{output} is a folder; -o needs the name of a file")
    if output.is_file():
        if any(path and path.exists() and output.samefile(path) for path in inputs):
            raise InputError(f"writing {output} would overwrite an input; name another file")
        with output.open("rb") as file:
            start = file.read(1 << 16)
        if start and not re.match(kind.start, start):
            raise InputError(f"{output} is not {kind.name}, so it is not overwritten. Name another file, or remove it")
    output.parent.mkdir(parents=True, exist_ok=True)
