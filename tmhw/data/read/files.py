"""The first step of reading: from a file of any format to its arrays, or to a table of text."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tmhw.data.columns import Columns
from tmhw.data.dataset import Dataset
from tmhw.data.read import arrays, delimited, idx, sheets
from tmhw.data.read.header import Expected
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.source import read_bytes
from tmhw.data.read.table import Table
from tmhw.errors import InputError


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Name the file in any complaint about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read(path: Path, options: ReadOptions, expected: Expected, test: bool = False) -> Table | Dataset:
    """A folder stands for the training images in it or, with `test`, for the test images."""
    if path.is_dir():
        images = idx.find_images(path, test)
        if images is None:
            raise InputError(f"{path} is a folder with no {'t10k' if test else 'train'}-images-idx3-ubyte file in it")
        path = images
    data = read_bytes(path)
    if not idx.is_idx(data) and not arrays.is_numpy(data):
        return _parse_table(path, data, options, expected)
    if given := options.for_tables_only():
        raise InputError(f"{given} applies to a table, but {path} holds whole samples as arrays")
    if arrays.is_numpy(data):
        with about(path):
            return Dataset(*arrays.parse_arrays(data))
    pixels = idx.parse_idx(data, path)
    table, labels = Columns(pixels.reshape(len(pixels), -1).T), idx.labels_for(path, len(pixels))
    return Dataset(table, labels, images=True, image_shape=pixels.shape[1:] if pixels.ndim > 2 else None)


def table_in(path: Path, options: ReadOptions) -> Table:
    """The table in a file that can hold nothing else."""
    return _parse_table(path, read_bytes(path), options, Expected())


def _parse_table(path: Path, data: bytes, options: ReadOptions, expected: Expected) -> Table:
    with about(path):
        if data.startswith(sheets.PARQUET_MAGIC) and b"\0" in data:  # a column's name may begin with those letters
            return sheets.parse_parquet(data)
        if data.startswith(sheets.WORKBOOK_MAGIC):
            return sheets.parse_workbook(data, options, expected)
        return delimited.parse(data, options, expected)
