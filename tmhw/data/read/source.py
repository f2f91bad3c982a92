"""Reading a data file's bytes, gzipped or not, within the size limit."""

from __future__ import annotations

import gzip
import io
import zlib
from pathlib import Path

from tmhw.errors import InputError

MAX_FILE_BYTES = 1 << 30
_GZIP_MAGIC = b"\x1f\x8b"


def read_bytes(path: Path) -> bytes:
    too_large = InputError(f"{path} holds more than {MAX_FILE_BYTES:,} bytes, the limit for a data file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise too_large
    with path.open("rb") as file:
        stream: io.BufferedIOBase = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == _GZIP_MAGIC else file
        try:
            data = stream.read(MAX_FILE_BYTES + 1)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path} is a truncated or damaged gzip file ({error})") from None
    if len(data) > MAX_FILE_BYTES:
        raise too_large
    return data
