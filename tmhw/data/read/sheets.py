"""Parquet files and workbooks. Their cells become text, so that they mean just what they would in a CSV file."""

from __future__ import annotations

import io
import unicodedata
import warnings
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tmhw.data.read.header import Expected, Row
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.source import MAX_FILE_BYTES
from tmhw.data.read.table import Table, check_size, distinct_names, table_of
from tmhw.errors import InputError, require

PARQUET_MAGIC = b"PAR1"
_ZIP_MAGIC = b"PK\3\4"
#: Those of xlsx and ods, and of the older xls.
WORKBOOK_MAGIC = (_ZIP_MAGIC, b"\xd0\xcf\x11\xe0")


def parse_parquet(data: bytes) -> Table:
    import pyarrow.parquet  # slow to import

    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        stored = file.read()
        # pandas stores a frame's index last, where it would be taken for the label.
        index = [
            name for name in (stored.schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(name, str)
        ]
        named = [i for i, name in enumerate(stored.column_names) if not name.startswith("__index_level_")]
        stored = stored.select(sorted(named, key=lambda i: stored.column_names[i] not in index))
        columns = [pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null("")) for column in stored.columns]
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(
            f"it is a damaged Parquet file, or has a column that is not numbers or text ({error})"
        ) from None
    if not columns or not stored.num_rows:
        raise InputError("it is empty")
    return Table(distinct_names([*map(_text, stored.column_names)]), columns, np.arange(stored.num_rows) + 1, "")


def parse_workbook(data: bytes, options: ReadOptions, expected: Expected) -> Table:
    """The first sheet that has any cells."""
    require("excel", "python_calamine")
    import python_calamine

    try:
        members = zipfile.ZipFile(io.BytesIO(data)).infolist() if data.startswith(_ZIP_MAGIC) else []
        if sum(member.file_size for member in members) > MAX_FILE_BYTES:
            raise InputError(f"it holds more than {MAX_FILE_BYTES:,} bytes, the limit for a data file")
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [sheet for sheet in map(book.get_sheet_by_name, book.sheet_names) if sheet.height]
    except (python_calamine.CalamineError, zipfile.BadZipFile, NotImplementedError) as error:
        raise InputError(
            f"it is no delimited table, and no sound workbook ({error}). If it is a zip, unpack it"
        ) from None
    if not sheets:
        raise InputError("it is empty")
    if len(sheets) > 1:
        warnings.warn(f"reading the sheet {sheets[0].name!r}, which is the first of {len(sheets)}", stacklevel=2)
    check_size(sheets[0].total_height, sheets[0].total_width)
    values = sheets[0].to_python(skip_empty_area=False)
    rows = (Row(at + 1, [*map(_text, row)]) for at, row in enumerate(values) if at >= options.skip_rows)
    return table_of(rows, "", options, expected)


def _text(value: object) -> str:
    return (
        repr(value).removesuffix(".0") if isinstance(value, float) else unicodedata.normalize("NFC", str(value)).strip()
    )
