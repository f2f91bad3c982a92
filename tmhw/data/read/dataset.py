"""From a file to its rows, for training or for a model: read, match, convert."""

from __future__ import annotations

import dataclasses
import functools
from pathlib import Path

import numpy as np

from tmhw.answers.base import Answers
from tmhw.answers.classes import Classes
from tmhw.data import roles
from tmhw.data.clocks import pauses, times_of
from tmhw.data.dataset import Dataset, Places
from tmhw.data.encoding import Encoding
from tmhw.data.origin import Habits, Origin
from tmhw.data.read import files, matching
from tmhw.data.read.features import RoleOf, features_for, features_in, loose_values
from tmhw.data.read.header import Expected
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.table import Table, report_skipped
from tmhw.data.read.targets import TARGETS
from tmhw.data.read.words import labelled_rows, read_words
from tmhw.data.roles import Role
from tmhw.errors import InputError

IRIS = Path(__file__).parents[1] / "iris.csv"


def for_training(path: Path, options: ReadOptions, answers: type[Answers] = Classes, segment: int = 0) -> Dataset:
    """The rows of a table, an npz, an IDX image file or a folder of them, with answers of this kind.

    Given a `segment`, the rows are readings, of which so many will make a sample.
    """
    source, target = files.read(path, options, Expected()), TARGETS[answers]()
    if isinstance(source, Dataset) and not answers.is_taught:
        return dataclasses.replace(source, y=np.zeros(source.X.shape[0]))
    if isinstance(source, Dataset) and source.y is None:
        if source.images:
            raise InputError(f"{path} has no label file beside it, named as in train-labels-idx1-ubyte")
        raise InputError(f"{path} has no labels; save them with numpy.savez(path, X=samples, y=labels)")
    with files.about(path):
        if isinstance(source, Dataset):
            return dataclasses.replace(source, y=target.in_array(source.y))
        features, label, groups = matching.for_training(source, options, answers.is_taught)
        taught_by = [label] if label is not None and answers.is_taught else []
        table = labelled_rows(source, taught_by[0], options, target.is_numeric) if taught_by else _filled_rows(source)
        role_of: RoleOf = roles.role_in_table
        if segment:
            marks = [table.lines * 0, *(loose_values(table, index) for index in (*taught_by, *groups))]
            within_runs = np.all([values[1:] == values[:-1] for values in marks], axis=0)
            role_of = functools.partial(roles.role_in_readings, within_runs=within_runs, length=segment)
        found = features_in(table, features, options, role_of, taught_by * target.is_numeric)
        if not found.positions:
            raise InputError("all its columns are identifiers or clocks. Name those to learn from with --keep")
        named, groups = (
            groups,
            groups + [i for i, role in found.others.items() if role is Role.GROUP and i not in groups],
        )
        places, clock = _places(table, groups, named, [i for i in found.others if found.others[i] is Role.CLOCK])
        names = [table.name(i) if table.names and i is not None else None for i in (label, clock)]
        group_names = table.names and [table.names[i] for i in groups]
        layout = table.width, label, found.positions, groups, group_names, found.habits, clock
        left_out = {table.name(i): role.value for i, role in found.others.items() if i in features}
        if label is not None and not taught_by:
            left_out[table.name(label)] = "a label"
        y = target.in_table(table, label or 0, options, found.decimal)
        return Dataset(
            found.X, y, Origin(names[0], *layout, names[1], bool(table.names)), places=places, left_out=left_out
        )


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
        wanted = dataclasses.replace(encoding.of_one_place, named=bool(origin and origin.has_names))
    remembered = options.following(origin.habits if origin else Habits())
    expected = matching.expected_by(wanted, origin, target, remembered)
    source = files.read(path, remembered, expected._replace(keeps_gaps=not (with_answers or as_readings)), test=True)
    with files.about(path):
        if isinstance(source, Dataset):
            y = target.in_array(source.y) if with_answers and source.y is not None else None
            return dataclasses.replace(source.shaped() if encoding.shape else source, y=y)
        features, label, groups = matching.for_model(source, remembered, wanted, origin)
        clocks = matching.known_clock(source, origin)
        is_unknown = len({label, *features, *groups, *clocks} - {None}) + len(options.ignore) < source.width
        if as_readings and origin and origin.groups and not groups and is_unknown:
            raise InputError(
                f"the training file was grouped by {(origin.group_names or origin.groups)[0]!r}, which this file "
                "lacks. Name its column of recordings with --group, or leave its other columns out with --ignore"
            )
        if label is None or not with_answers:
            table = _rows_to_answer(source, wanted, label)
            X, _ = features_for(table, features, remembered, wanted)
            spare = [i for i in range(table.width) if i not in {label, *features}]
            texts = {table.name(i): table.text(i).to_numpy() for i in spare}
            return Dataset(X, None, places=_places(table, groups, [], clocks * as_readings)[0], spare=texts)
        table = labelled_rows(source, label, remembered, target.is_numeric)
        X, decimal = features_for(table, features, remembered, wanted, [label] * target.is_numeric)
        y = target.in_table(table, label, remembered, decimal)
        return Dataset(X, y, places=_places(table, groups, [], clocks)[0])


def _filled_rows(table: Table) -> Table:
    report_skipped(table.lines[empty := table.empty_rows()].tolist(), "no values")
    return table.without(empty)


def _rows_to_answer(table: Table, encoding: Encoding, label: int | None) -> Table:
    """A row of gaps gets an answer too. But a spreadsheet leaves such rows at its end, and among labelled rows."""
    if any(column.missing for column in encoding.columns):
        return table
    empty = table.empty_rows()
    stray = empty if label is not None else np.logical_and.accumulate(empty[::-1])[::-1]
    report_skipped(table.lines[stray].tolist(), "no values")
    return table.without(stray)


def _places(table: Table, groups: list[int], named: list[int], clocks: list[int]) -> tuple[Places, int | None]:
    """Where the rows stand, and the first of the `clocks` that orders them. Any skipped line ends a run."""
    values = {table.name(index): read_words(table, index, ReadOptions()) for index in groups}
    steps = np.diff(table.lines)
    breaks = steps > (np.median(steps) if len(steps) else 1)  # Some programs leave every second line empty.
    for index, (name, words) in zip(groups, values.items(), strict=True):
        if (gaps := ~words.astype(bool)).any() and index in named:
            raise InputError(f"line {table.lines[gaps.argmax()]} has no group in column {name!r}; every row needs one")
        words[gaps] = ""
        breaks |= words[1:] != words[:-1]
    timed = ((i, times_of(loose_values(table, i))) for i in clocks)
    clock, times = next(((i, times) for i, times in timed if times is not None), (None, None))
    runs = np.append(0, (breaks if times is None else breaks | pauses(times)).cumsum())
    return Places(table.lines, table.lines, runs, values, None if clock is None else table.name(clock), times), clock
