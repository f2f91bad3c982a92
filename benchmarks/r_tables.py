"""Tables from the R packages that Debian ships."""

from __future__ import annotations

import lzma
import warnings
import zlib
from pathlib import Path

import pandas as pd
import rdata


def r_table(library: Path, package: str, name: str) -> pd.DataFrame:
    """`library` is the folder of the packages. One keeps each table in a file, or all in a database with an index."""
    folder = library / package / "data"
    with warnings.catch_warnings(action="ignore"):  # of R's classes that Python lacks
        if (folder / f"{name}.rda").exists():
            return rdata.read_rda(folder / f"{name}.rda", default_encoding="ascii")[name].rename(columns=str)
        start, size = rdata.read_rds(folder / "Rdata.rdx")["variables"][name]
        packed = (folder / "Rdata.rdb").read_bytes()[start + 4 : start + size]
        is_xz, filters = packed.startswith(b"Z"), [{"id": lzma.FILTER_LZMA2}]
        data = lzma.decompress(packed[1:], lzma.FORMAT_RAW, filters=filters) if is_xz else zlib.decompress(packed)
        parsed = rdata.parser.parse_data(data, extension=".rds")
        return rdata.conversion.convert(parsed, default_encoding="utf8").rename(columns=str)
