"""A table's columns of features, each as numbers or as categories, and a regressor's target beside them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmhw.data.columns import Columns
from tmhw.data.encoding import Encoding
from tmhw.data.origin import Habits
from tmhw.data.read import doubts
from tmhw.data.read.numbers import decimal_mark, holds_numbers, read_columns_of_numbers, read_numbers
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.table import Table
from tmhw.data.read.words import read_words
from tmhw.errors import InputError


def features_in(
    table: Table, features: list[int], options: ReadOptions, target: int | None = None
) -> tuple[Columns, Habits, NDArray[np.float64] | None]:
    """These columns, each as whatever it holds; how they were written; and the numbers in a regressor's `target`."""
    forced = {table.find(key, "--categorical") for key in options.categorical}
    kept = forced | {table.find(key, "--keep") for key in options.keep}
    numeric = [i for i in features if i not in forced and holds_numbers(table, i, options)]
    decimal = decimal_mark(table, numeric if target is None else [*numeric, target], options)
    y = _targets(table, target, options, decimal)
    values: dict[int, NDArray[Any]] = read_columns_of_numbers(table, numeric, options, decimal)
    values |= {i: read_words(table, i, options) for i in features if i not in values}
    for i in features:
        if i not in kept:
            doubts.check_feature(table.name(i), values[i], is_alone=len(features) == 1)
    categorical = frozenset(at for at, i in enumerate(features) if values[i].dtype == object)
    X = Columns([values[i] for i in features], table.names and [table.names[i] for i in features], categorical)
    separator = table.separator or ","
    decimal = options.decimal if (separator, decimal) == (",", ".") else decimal
    return X, Habits(separator, options.encoding, decimal, tuple(options.missing), options.keep_case), y


def features_for(
    table: Table, features: list[int], options: ReadOptions, encoding: Encoding, target: int | None = None
) -> tuple[Columns, NDArray[np.float64] | None]:
    """These columns, each as what the encoding has in its place; and the numbers in a regressor's `target`."""
    wanted = list(zip(features, encoding.columns, strict=True))
    numeric = [i for i, column in wanted if column.categories is None]
    decimal = decimal_mark(table, numeric if target is None else [*numeric, target], options)
    numbers = read_columns_of_numbers(table, numeric, options, decimal)
    values = [numbers[i] if i in numbers else read_words(table, i, options, column.categories) for i, column in wanted]
    return Columns(values, encoding.names if encoding.named else None), _targets(table, target, options, decimal)


def _targets(table: Table, index: int | None, options: ReadOptions, decimal: str | None) -> NDArray[np.float64] | None:
    if index is None:
        return None
    if not holds_numbers(table, index, options):
        raise InputError(
            f"a regressor predicts a number, but column {table.name(index)!r} holds words such as "
            f"{table.columns[index][0].as_py()!r}. Write them as plain numbers, or name another column with --label"
        )
    values = read_numbers(table, index, options, decimal)
    if (gaps := np.isnan(values)).any():
        raise InputError(f"line {table.lines[gaps.argmax()]} has no value in column {table.name(index)!r}")
    return values
