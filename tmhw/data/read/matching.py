"""The second step of reading: which of a table's columns are the features, the answers and the groups."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tmhw.data.encoding import Encoding
from tmhw.data.origin import Origin
from tmhw.data.read.cells import name_key
from tmhw.data.read.header import Expected, Kind
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.table import Table
from tmhw.data.read.targets import Target
from tmhw.errors import InputError

_ALARM_NAMES = {"anomaly", "outlier", "is_anomaly", "is_outlier"}


class Match(NamedTuple):
    """The positions of a table's columns, by their parts."""

    features: list[int]
    label: int | None
    groups: list[int]


def for_training(table: Table, options: ReadOptions, needs_label: bool = True) -> Match:
    """Every column that is not the label, a group or ignored is offered as a feature."""
    ignored, groups = {table.find(key, "--ignore") for key in options.ignore}, _named_groups(table, options)
    others = [i for i in range(table.width) if i not in ignored and i not in groups]
    label: int | None
    if options.label is not None:
        label = table.find(options.label, "--label")
    elif needs_label:
        label = usual_label(table, others, table.width - 1)
    else:  # What is plainly a label must not be learnt as a reading.
        keys, kept = (
            [name_key(table.name(i)) for i in range(table.width)],
            [table.find(k, "--keep") for k in options.keep],
        )
        label = next(
            (i for i in reversed(others) if keys[i] in _label_names(keys) | _ALARM_NAMES and i not in kept), None
        )
    if label is not None and label in groups:
        raise InputError(f"--group {table.name(label)!r} is the column of labels; name another with --label")
    features = [i for i in others if i != label]
    if not features:
        raise InputError(f"it has no column but the label (separator {table.separator!r}); is --sep needed?")
    return Match(features, label, groups)


def _label_names(keys: list[str]) -> set[str]:
    return {"label", "target", "class", "outcome", *["y"] * ("x" not in keys)}  # A y beside an x is a coordinate.


def usual_label(table: Table, others: list[int], last: int) -> int:
    """The last column, unless another's name shows that it is the label, or leaves that in doubt."""
    keys = [name_key(table.name(i)) for i in range(table.width)]
    usual = _label_names(keys)
    if not table.names or keys[last] in usual:
        return last
    stems = [key.rstrip("0123456789") for key in keys]
    named = [i for i in others if keys[i] in usual]
    if len(named) == 1 and keys[named[0]] in ("label", "target"):
        return named[0]
    for index in named or [i for i in others[:1] if stems.count(stems[last]) > 2 and stems[i] != stems[last]]:
        names = table.name(index), table.name(last)
        raise InputError("the label could be {!r} or the last column, {!r}; name it with --label".format(*names))
    return last


def for_model(table: Table, options: ReadOptions, encoding: Encoding, origin: Origin | None) -> Match:
    """Where a model's columns are, and its label if the table has one."""
    groups = _named_groups(table, options)
    if origin and not groups:
        groups = _known_columns(table, origin, origin.groups, origin.group_names)
    return Match(*_line_up(table, options, encoding, origin, groups), groups)


def _named_groups(table: Table, options: ReadOptions) -> list[int]:
    return list(dict.fromkeys(table.find(key, "--group") for key in options.group))


def _known_columns(table: Table, origin: Origin, positions: list[int], names: list[str] | None) -> list[int]:
    """Where these columns of the training file are in this one. A file of one recording needs none of them."""
    if table.names and names:
        return [index for name in names for index in table.named(name)[:1]]
    if table.width == origin.width > len(origin.features):
        return positions
    if origin.label is not None and table.width == origin.width - 1 > len(origin.features):
        return [index - (index > origin.label) for index in positions]
    return []


def known_clock(table: Table, origin: Origin | None) -> list[int]:
    if not origin or origin.clock is None:
        return []
    return _known_columns(table, origin, [origin.clock], [origin.clock_name] if origin.clock_name else None)


def expected_by(encoding: Encoding, origin: Origin | None, target: Target, options: ReadOptions) -> Expected:
    """What a table for this model looks like, so that its header is known however few rows it has."""

    def kinds(width: int) -> list[Kind] | None:
        nameless = Table(None, [pa.chunked_array([], pa.string())] * width, np.empty(0, np.int64), ",")
        try:
            features, label = _line_up(nameless, options, encoding, origin, [])
        except InputError:
            return None
        found = [Kind()] * width
        if label is not None:
            found[label] = Kind(target.is_numeric, frozenset(map(name_key, target.words)))
        for index, column in zip(features, encoding.columns, strict=True):
            words = frozenset(map(name_key, column.categories or ()))
            found[index] = Kind(column.categories is None, words, column.missing)
        return found

    return Expected(frozenset(map(name_key, encoding.names if encoding.named else ())), kinds)


def _line_up(
    table: Table, options: ReadOptions, encoding: Encoding, origin: Origin | None, groups: list[int]
) -> tuple[list[int], int | None]:
    label = None if options.label is None else table.find(options.label, "--label")
    ignored = {table.find(key, "--ignore") for key in options.ignore}
    free = [i for i in range(table.width) if i not in ignored and i != label]
    if encoding.named and table.names:
        features = places_of(table, encoding, free)
        spare = sorted(set(free) - set(features))
        if label is None and not (origin and origin.label is None):
            label_name = origin and origin.label_name
            label = next(iter(table.named(label_name) if label_name else spare[-1:]), None)
        return features, label
    if origin and len(free) == table.width == origin.width:
        return origin.features, origin.label
    if origin and origin.label is not None and len(free) == table.width == origin.width - 1:
        return [i - (i > origin.label) for i in origin.features], None
    free = [i for i in free if i not in groups]
    if label is None and len(free) == len(encoding.columns) + 1 and not (origin and origin.label is None):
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
    features: dict[int, None] = {}
    for name in encoding.names:
        found = table.named(name)
        if len(found) != 1 or found[0] in features:
            raise InputError(
                f"the model needs a column {name!r}, which is not among {', '.join(map(repr, table.names[:30]))}. "
                "To take the columns by position, give --skip-rows 1 --no-header"
            )
        features[found[0]] = None
    return list(features)
