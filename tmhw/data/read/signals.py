"""A long table of sensor readings, with a row for each time step, as segments."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmhw._util.checks import whole
from tmhw.data.columns import Columns
from tmhw.data.encoding import Encoding
from tmhw.data.origin import Origin
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.table import MAX_CELLS, Table
from tmhw.data.read.words import read_words
from tmhw.data.segments import MAX_SEGMENT, Segmenting, Segments
from tmhw.errors import InputError


def check_segment_flags(options: ReadOptions) -> None:
    if options.regress and options.segment is not None:
        raise InputError("--regress cannot be combined with --segment, since a segment is a run of one class")
    if options.segment is None and (options.hop is not None or options.group):
        raise InputError(f"{'--group' if options.group else '--hop'} needs --segment")
    for flag, rows in (("--segment", options.segment), ("--hop", options.hop)):
        if rows is not None:
            whole(flag, rows, 1, MAX_SEGMENT)


def group_columns(table: Table, options: ReadOptions, label: int | None = None) -> list[int]:
    groups = list(dict.fromkeys(table.find(key, "--group") for key in options.group))
    if label in groups:
        raise InputError(f"--group {table.name(label)!r} is the column of labels; name another with --label")
    return groups


def segmenting_for(table: Table, options: ReadOptions, encoding: Encoding, origin: Origin | None) -> Segmenting | None:
    """How to cut this table for a model: as its training file was cut, unless the options say otherwise."""
    known = origin.segmenting if origin else None
    length = known.length if known and options.segment is None else options.segment
    if length is None:
        check_segment_flags(options)
        return None
    if encoding.grid != (length, 1):
        takes = f"samples of the shape {encoding.shape}" if encoding.shape else "single rows"
        raise InputError(f"--segment {length} does not suit this model, which takes {takes}")
    groups = group_columns(table, options) if options.group or not origin else _known_groups(table, origin)
    return Segmenting(length, (known.hop if known else length) if options.hop is None else options.hop, groups, None)


def _known_groups(table: Table, origin: Origin) -> list[int]:
    """Where the training file's columns of groups are in this one. A file of one recording needs none."""
    how, width = origin.segmenting, table.width
    if how is None:
        return []
    if table.names and how.group_names:
        found = [index for name in how.group_names for index in table.named(name)[:1]]
    elif width in (origin.width, origin.width - 1) and width > len(origin.features):
        found = [index - (width < origin.width and index > origin.label) for index in how.groups]
    else:
        found = []
    if len(found) < len(how.groups) and width > len(origin.features) + len(found):
        wanted = ", ".join(map(repr, how.group_names or how.groups))
        warnings.warn(
            f"the training file was grouped by {wanted}, which this file does not have in full. "
            "If it holds several recordings, name their column with --group",
            stacklevel=2,
        )
    return found


def cut(
    table: Table,
    all_lines: NDArray[np.int64],
    readings: Columns,
    labels: NDArray[Any] | None,
    how: Segmenting,
    options: ReadOptions,
) -> tuple[Columns, NDArray[Any] | None, Segments]:
    """The segments of `readings`, their labels and their places. All three inputs have the rows of `table`.

    `all_lines` also has the lines that were left out of it for want of a label. No segment spans such a gap.
    """
    groups = {table.name(index): _groups(table, index, options) for index in how.groups}
    lines = table.lines
    breaks = np.diff(np.searchsorted(all_lines, lines)) > 1
    for values in (*groups.values(), *([] if labels is None else [labels])):
        breaks |= values[1:] != values[:-1]
    runs = np.append(0, breaks.cumsum())
    first = how.first_rows(runs)
    width = readings.shape[1]
    if len(first) * how.length * width > MAX_CELLS:
        raise InputError(
            f"its {len(first):,} segments would hold over {MAX_CELLS:,} readings, the limit. Give a larger --hop"
        )
    sizes = np.bincount(runs)
    if len(short := sizes[sizes < how.length]):
        warnings.warn(
            f"left out {short.sum():,} of {len(runs):,} rows, since they are in runs of one group and one label that "
            f"are shorter than a segment; the first is on line {lines[(sizes[runs] < how.length).argmax()]}",
            stacklevel=2,
        )
    samples = np.column_stack(readings.values)[first[:, None] + np.arange(how.length)]
    X = Columns(
        samples.reshape(len(first), -1).T,
        categorical=readings.categorical,
        sample_shape=samples.shape[1:],
        channels=[readings.name(i) for i in range(width)],
    )
    places = Segments(
        lines[first], lines[first + how.length - 1], runs[first], {n: g[first] for n, g in groups.items()}
    )
    return X, None if labels is None else labels[first], places


def _groups(table: Table, index: int, options: ReadOptions) -> NDArray[np.object_]:
    words = read_words(table, index, options)
    if None in (found := words.tolist()):
        raise InputError(
            f"line {table.lines[found.index(None)]} has no group in column {table.name(index)!r}; every row needs one"
        )
    return words


def warn_of_bookkeeping(X: Columns, kept: set[int]) -> None:
    """Point out a channel that looks like a clock or a recording's number. Those in `kept` are known to be wanted."""
    assert X.sample_shape is not None and X.channels is not None
    if X.sample_shape[0] < 8:  # so few true readings may well stand still, or rise
        return
    for index, (name, values) in enumerate(zip(X.channels, X.by_channel(X.channels).values, strict=True)):
        segments = values.reshape(X.shape[0], -1)
        earlier, later = segments[:, :-1], segments[:, 1:]
        if index in kept:
            continue
        if (earlier == later).all() and (values != values[0]).any():
            doubt = "never changes within a segment, so it may name a person or a recording"
        elif values.dtype != object and (earlier < later).all():
            doubt = "always rises, so it may be a clock"
        else:
            continue
        warnings.warn(f"column {name!r} {doubt}. Give --ignore {name!r}, or --keep {name!r} if not", stacklevel=2)
