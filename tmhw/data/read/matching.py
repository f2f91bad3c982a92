"""Finding a model's columns in a table."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tmhw.data.encoding import Encoding
from tmhw.data.origin import Origin
from tmhw.data.read.cells import name_key
from tmhw.data.read.header import Expected, Kind
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.table import Table
from tmhw.errors import InputError


def expected_by(encoding: Encoding, origin: Origin | None, classes: Sequence[str], options: ReadOptions) -> Expected:
    """What a table for this model looks like, so that its header is known however few rows it has."""

    def kinds(width: int) -> list[Kind] | None:
        nameless = Table(None, [pa.chunked_array([], pa.string())] * width, np.empty(0, np.int64), ",")
        try:
            features, label = line_up(nameless, options, encoding, origin, [])
        except InputError:
            return None
        found = [Kind()] * width
        if label is not None:
            found[label] = Kind(options.regress, frozenset(map(name_key, classes)))
        for index, column in zip(features, encoding.columns, strict=True):
            words = frozenset(map(name_key, column.categories or ()))
            found[index] = Kind(column.categories is None, words, column.missing)
        return found

    return Expected(frozenset(map(name_key, encoding.names if encoding.named else ())), kinds)


def line_up(
    table: Table, options: ReadOptions, encoding: Encoding, origin: Origin | None, groups: list[int]
) -> tuple[list[int], int | None]:
    """Where the model's columns are in the table, and the label if it is there."""
    label = None if options.label is None else table.find(options.label, "--label")
    ignored = {table.find(key, "--ignore") for key in options.ignore}
    free = [i for i in range(table.width) if i not in ignored and i != label]
    if encoding.named and table.names:
        features = places_of(table, encoding, free)
        spare = sorted(set(free) - set(features))
        if label is None:
            label_name = origin and origin.label_name
            label = next(iter(table.named(label_name) if label_name else spare[-1:]), None)
        return features, label
    if origin and len(free) == table.width == origin.width:
        return origin.features, origin.label
    if origin and len(free) == table.width == origin.width - 1:
        return [i - (i > origin.label) for i in origin.features], None
    free = [i for i in free if i not in groups]
    if label is None and len(free) == len(encoding.columns) + 1:
        label = free.pop()
    return places_of(table, encoding, free), label


def places_of(table: Table, encoding: Encoding, free: list[int]) -> list[int]:
    """Where the encoding's columns are: by their names if both sides have names, and otherwise the `free` ones."""
    if not (encoding.named and table.names):
        if len(free) != len(encoding.columns):
            raise InputError(
                f"it has {len(free)} columns, but the model takes {len(encoding.columns)}; "
                "name those to leave out with --ignore or --label"
            )
        return free
    exact, features = {name: i for i, name in enumerate(table.names)}, []
    for name in encoding.names:
        found = [exact[name]] if name in exact else table.named(name)
        if len(found) != 1 or found[0] in features:
            raise InputError(
                f"the model needs a column {name!r}, which is not among {', '.join(map(repr, table.names[:30]))}. "
                "To take the columns by position, give --skip-rows 1 --no-header"
            )
        features += found
    return features
