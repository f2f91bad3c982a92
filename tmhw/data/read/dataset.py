"""From a file to its rows, for training or for a model: read, match, convert."""

from __future__ import annotations

import dataclasses
from pathlib import Path

import numpy as np

from tmhw.answers.base import Answers
from tmhw.answers.classes import Classes
from tmhw.data.dataset import Dataset, Places
from tmhw.data.encoding import Encoding
from tmhw.data.origin import Habits, Origin
from tmhw.data.read import files, matching
from tmhw.data.read.features import features_for, features_in
from tmhw.data.read.header import Expected
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.table import Table
from tmhw.data.read.targets import TARGETS
from tmhw.data.read.words import labelled_rows, read_words
from tmhw.errors import InputError

IRIS = Path(__file__).parents[1] / "iris.csv"


def for_training(path: Path, options: ReadOptions, answers: type[Answers] = Classes) -> Dataset:
    """The rows of a table, an npz, an IDX image file or a folder of them, with answers of this kind."""
    source, target = files.read(path, options, Expected()), TARGETS[answers]()
    if isinstance(source, Dataset) and source.y is None:
        if source.images:
            raise InputError(f"{path} has no label file beside it, named as in train-labels-idx1-ubyte")
        raise InputError(f"{path} has no labels; save them with numpy.savez(path, X=samples, y=labels)")
    with files.about(path):
        if isinstance(source, Dataset):
            return dataclasses.replace(source, y=target.in_array(source.y))
        features, label, groups = matching.for_training(source, options)
        assert label is not None
        table = labelled_rows(source, label, options, target.is_numeric)
        X, habits, decimal = features_in(table, features, options, [label] * target.is_numeric)
        names = table.names and [table.names[i] for i in groups]
        origin = Origin(
            table.names[label] if table.names else None, table.width, label, features, groups, names, habits
        )
        y = target.in_table(table, label, options, decimal)
        return Dataset(X, y, origin, places=_places(source, table, groups, options))


def for_model(
    path: Path,
    options: ReadOptions,
    encoding: Encoding,
    origin: Origin | None,
    answers: Answers,
    with_answers: bool = False,
    as_readings: bool = False,
) -> Dataset:
    """The columns that `encoding` wants, in its order, and if asked the answers too, where the file has them.

    With `as_readings`, a table has a row for each time step, and so a column for each of the encoding's channels.
    """
    wanted, target = encoding, TARGETS[type(answers)](answers.labels if with_answers else None)
    if as_readings:
        wanted = dataclasses.replace(encoding.of_one_place, named=bool(origin and origin.label_name))
    remembered = options.following(origin.habits if origin else Habits())
    source = files.read(path, remembered, matching.expected_by(wanted, origin, target, remembered), test=True)
    with files.about(path):
        if isinstance(source, Dataset):
            y = target.in_array(source.y) if with_answers and source.y is not None else None
            return dataclasses.replace(source.shaped() if encoding.shape else source, y=y)
        features, label, groups = matching.for_model(source, remembered, wanted, origin)
        if label is None or not with_answers:
            X, _ = features_for(source, features, remembered, wanted)
            # Labels end a run even if they are not asked for, so that every command sees the same segments.
            marks = label if as_readings else None
            return Dataset(X, None, places=_places(source, source, groups, remembered, marks))
        table = labelled_rows(source, label, remembered, target.is_numeric)
        X, decimal = features_for(table, features, remembered, wanted, [label] * target.is_numeric)
        y = target.in_table(table, label, remembered, decimal)
        return Dataset(X, y, places=_places(source, table, groups, remembered))


def _places(whole: Table, table: Table, groups: list[int], options: ReadOptions, marks: int | None = None) -> Places:
    """The places of `table`, which has some of the rows of `whole`. A row that was left out ends a run."""
    values = {table.name(index): read_words(table, index, options) for index in groups}
    breaks = np.diff(np.searchsorted(whole.lines, table.lines)) > 1
    for name, words in values.items():
        if None in (found := words.tolist()):
            raise InputError(
                f"line {table.lines[found.index(None)]} has no group in column {name!r}; every row needs one"
            )
    for words in (*values.values(), *([] if marks is None else [read_words(table, marks, options)])):
        breaks |= words[1:] != words[:-1]
    return Places(table.lines, table.lines, np.append(0, breaks.cumsum()), values)
