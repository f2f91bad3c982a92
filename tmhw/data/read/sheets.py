"""Parquet files and workbooks. Their cells mean just what they would in a CSV file."""

from __future__ import annotations

import functools
import io
import re
import unicodedata
import warnings
import zipfile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tmhw.data.read.header import Expected, Row
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.source import MAX_FILE_BYTES
from tmhw.data.read.table import Table, check_size, distinct_names, numbers_or_text, table_of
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
        columns = [
            numbers_or_text(column, functools.partial(_tidied, column)) if _is_numeric(column.type) else _tidied(column)
            for column in stored.columns
        ]
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(
            f"it is a damaged Parquet file, or has a column that is not numbers or text ({error})"
        ) from None
    if not columns or not stored.num_rows:
        raise InputError("it is empty")
    return Table(distinct_names([*map(_text, stored.column_names)]), columns, np.arange(stored.num_rows) + 1, "")


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64()))


def _tidied(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = column.cast(pa.string()).fill_null("")
    if pc.all(pc.string_is_ascii(column)).as_py():
        return pc.utf8_trim_whitespace(column)
    words = column.unique()
    return pa.array(map(_text, words.to_pylist()), pa.string()).take(pc.index_in(column, words))


def parse_workbook(data: bytes, options: ReadOptions, expected: Expected) -> Table:
    """The first visible sheet that has any cells."""
    require("excel", "python_calamine", "openpyxl")
    import python_calamine

    try:
        members = zipfile.ZipFile(io.BytesIO(data)).infolist() if data.startswith(_ZIP_MAGIC) else []
        if sum(member.file_size for member in members) > MAX_FILE_BYTES:
            raise InputError(f"it holds more than {MAX_FILE_BYTES:,} bytes, the limit for a data file")
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [one.name for one in book.sheets_metadata if one.visible == python_calamine.SheetVisibleEnum.Visible]
        sheet = next((sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height), None)
    except BaseException as error:  # A panic in calamine's Rust has a class that cannot be imported.
        damage = python_calamine.CalamineError, zipfile.BadZipFile, NotImplementedError
        if not isinstance(error, damage) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"it is no delimited table, and no sound workbook ({error}). If it is a zip, unpack it"
        ) from None
    if sheet is None:
        raise InputError("it is empty")
    if len(names) > 1:
        warnings.warn(f"reading the sheet {sheet.name!r}, which is the first of {len(names)}", stacklevel=2)
    check_size(sheet.total_height, sheet.total_width)
    values = sheet.to_python(skip_empty_area=False)
    sheets = (member for member in members if member.filename.startswith("xl/worksheets/"))
    if any(re.search(rb't="e"|<f[ >]', zipfile.ZipFile(io.BytesIO(data)).read(member)) for member in sheets):
        values = _with_errors(data, sheet.name)
    rows = (Row(at + 1, [*map(_text, row)]) for at, row in enumerate(values) if at >= options.skip_rows)
    return table_of(rows, "", options, expected)


def _with_errors(data: bytes, name: str) -> list[list[Any]]:
    """The cells of an xlsx sheet with formulas. Calamine is faster, but takes an error such as #DIV/0! for a gap."""
    import openpyxl

    values, formulas = (openpyxl.load_workbook(io.BytesIO(data), data_only=only)[name] for only in (True, False))
    for cell in (cell for row in values.rows for cell in row if cell.value is None and cell.data_type == "n"):
        if formulas[cell.coordinate].value is not None:
            raise InputError(f"the formula in {cell.coordinate} has no stored value; open the workbook and save it")
    return [["" if value is None else value for value in row] for row in values.values]


def _text(value: object) -> str:
    return (
        repr(value).removesuffix(".0") if isinstance(value, float) else unicodedata.normalize("NFC", str(value)).strip()
    )
