"""A table's columns of features, each as numbers or as categories."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from tmhw.data.columns import Columns
from tmhw.data.encoding import Encoding
from tmhw.data.origin import Habits
from tmhw.data.read.numbers import decimal_mark, holds_numbers, read_columns_of_numbers, read_numbers
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.table import Table
from tmhw.data.read.words import read_words
from tmhw.data.roles import Role, refuse_dressed_numbers
from tmhw.errors import InputError

#: Gives a column's role, from its name and its values.
RoleOf = Callable[[str, NDArray[Any]], Role]


class Features(NamedTuple):
    X: Columns
    positions: list[int]  #: Where its columns stand in the table.
    habits: Habits
    decimal: str | None
    #: The role of each column that was offered or ignored, and is no feature.
    others: dict[int, Role]


def features_in(
    table: Table,
    offered: list[int],
    options: ReadOptions,
    role_of: RoleOf,
    other_numbers: Sequence[int] = (),
    spares_one: bool = True,
) -> Features:
    """Those of the columns that are features, each as what it holds. `other_numbers` share their decimal mark."""
    forced = {table.find(key, "--categorical") for key in options.categorical}
    kept = forced | {table.find(key, "--keep") for key in options.keep}
    numeric = [i for i in offered if i not in forced and holds_numbers(table, i, options)]
    decimal = decimal_mark(table, [*numeric, *other_numbers], options)
    values: dict[int, NDArray[Any]] = read_columns_of_numbers(table, numeric, options, decimal)
    values |= {i: read_words(table, i, options) for i in offered if i not in values}
    for i in set(offered) - kept:
        refuse_dressed_numbers(table.name(i), values[i])
    sole = offered[0] if len(offered) == 1 and spares_one else None  # Learning from it is all that can be meant.
    roles = {i: role_of(table.name(i), values[i]) for i in offered if i not in kept and i != sole}
    # An ignored column can still say which rows belong together, and when they came.
    ignored = sorted({table.find(key, "--ignore") for key in options.ignore} - {*other_numbers})
    roles |= {i: role_of(table.name(i), loose_values(table, i)) for i in ignored}
    others: dict[int, Role] = {i: role for i, role in sorted(roles.items()) if role is not Role.FEATURE}
    features = [i for i in offered if i not in others]
    categorical = frozenset(at for at, i in enumerate(features) if values[i].dtype == object)
    X = Columns([values[i] for i in features], table.names and [table.names[i] for i in features], categorical)
    separator = table.separator or ","
    unusual_mark = options.decimal if (separator, decimal) == (",", ".") else decimal
    habits = Habits(separator, options.encoding, unusual_mark, tuple(options.missing), bool(options.keep_case))
    return Features(X, features, habits, decimal, others)


def loose_values(table: Table, index: int) -> NDArray[Any]:
    """A column that is not learnt from, and so may hold anything: numbers if it has nothing else, or else text."""
    try:
        return read_numbers(table, index, ReadOptions(), "," if table.separator == ";" else ".")
    except InputError:
        return read_words(table, index, ReadOptions(keep_case=True))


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
