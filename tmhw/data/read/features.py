"""A table's columns of features, each as numbers or as categories."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from tmhw.data.columns import Columns
from tmhw.data.encoding import Encoding
from tmhw.data.origin import Habits
from tmhw.data.read import doubts
from tmhw.data.read.numbers import decimal_mark, holds_numbers, read_columns_of_numbers
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.table import Table
from tmhw.data.read.words import read_words


def features_in(
    table: Table, features: list[int], options: ReadOptions, other_numbers: Sequence[int] = ()
) -> tuple[Columns, Habits, str | None]:
    """These columns, each as what it holds; how they were written; and the decimal mark, as in `other_numbers`."""
    forced = {table.find(key, "--categorical") for key in options.categorical}
    kept = forced | {table.find(key, "--keep") for key in options.keep}
    numeric = [i for i in features if i not in forced and holds_numbers(table, i, options)]
    decimal = decimal_mark(table, [*numeric, *other_numbers], options)
    values: dict[int, NDArray[Any]] = read_columns_of_numbers(table, numeric, options, decimal)
    values |= {i: read_words(table, i, options) for i in features if i not in values}
    for i in features:
        if i not in kept:
            doubts.check_feature(table.name(i), values[i], is_alone=len(features) == 1)
    categorical = frozenset(at for at, i in enumerate(features) if values[i].dtype == object)
    X = Columns([values[i] for i in features], table.names and [table.names[i] for i in features], categorical)
    separator = table.separator or ","
    unusual_mark = options.decimal if (separator, decimal) == (",", ".") else decimal
    return X, Habits(separator, options.encoding, unusual_mark, tuple(options.missing), options.keep_case), decimal


def features_for(
    table: Table, features: list[int], options: ReadOptions, encoding: Encoding, other_numbers: Sequence[int] = ()
) -> tuple[Columns, str | None]:
    """These columns, each as what the encoding has in its place; and the decimal mark, which `other_numbers` share."""
    wanted = list(zip(features, encoding.columns, strict=True))
    numeric = [i for i, column in wanted if column.categories is None]
    decimal = decimal_mark(table, [*numeric, *other_numbers], options)
    numbers = read_columns_of_numbers(table, numeric, options, decimal)
    values = [numbers[i] if i in numbers else read_words(table, i, options, column.categories) for i, column in wanted]
    return Columns(values, encoding.names if encoding.named else None), decimal
