"""Reading a bandit's log: which columns hold the arm, the reward and the probability, and which the context."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tmhw.data.columns import NO_CONTEXT, Columns
from tmhw.data.encoding import Encoding
from tmhw.data.origin import Origin
from tmhw.data.read import files
from tmhw.data.read.features import features_for, features_in
from tmhw.data.read.matching import places_of
from tmhw.data.read.numbers import decimal_mark, read_numbers
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.table import Table
from tmhw.data.read.words import labelled_rows, read_words
from tmhw.data.roles import role_in_table
from tmhw.errors import InputError

USUAL_NAMES = {
    "arm": ("arm", "action", "recommendation"),
    "reward": ("reward", "click"),
    "probability": ("probability", "propensity"),
}
#: A column of the context with such a name is more likely the probability.
_LIKE_A_PROBABILITY = re.compile(r"(?i)p|p_?score|.*(prob|propensit).*")


class Roles(NamedTuple):
    """The columns that the user has named."""

    arm: str | None = None
    reward: str | None = None
    probability: str | None = None


class Rounds(NamedTuple):
    contexts: Columns
    arms: NDArray[np.object_]
    rewards: NDArray[np.float64]
    probabilities: NDArray[np.float64] | None
    origin: Origin | None  #: The arm stands for the label. It is None if the log was read for an encoding.
    roles: Roles  #: The names of the columns that were taken.
    left_out: dict[str, str]  #: As in a `Dataset`.


def read(
    path: Path, options: ReadOptions, roles: Roles, encoding: Encoding | None = None, usual: Sequence[str | None] = ()
) -> Rounds:
    """Given an encoding, the contexts are the columns that it wants. Otherwise they are all the other columns.

    `usual` are the roles' columns in an earlier log. They stand where the user names none, if this log has them.
    """
    table = files.table_in(path, options)
    with files.about(path):
        known = [name if name and table.named(name) else None for name in [*usual, None, None, None][:3]]
        roles = Roles(*(given or name for given, name in zip(roles, known, strict=True)))
        found = {role: _column_for(table, role, key) for role, key in roles._asdict().items()}
        taken = [index for index in found.values() if index is not None]
        if len(set(taken)) < len(taken):
            raise InputError("the arm, the reward and the probability must be three different columns")
        for role, index in zip(found, taken, strict=False):
            table = labelled_rows(table, index, options, role=role)
        ignored = {table.find(key, "--ignore") for key in options.ignore}
        others = [index for index in range(table.width) if index not in taken and index not in ignored]
        for name in map(table.name, others if len(taken) < len(found) else ()):
            if _LIKE_A_PROBABILITY.fullmatch(name) and name not in options.keep:
                raise InputError(
                    f"column {name!r} may be the probability of the arm. Give --probability-column {name!r} if so, "
                    f"and otherwise --keep {name!r}"
                )
        origin, left_out, contexts = None, {}, Columns([])
        if encoding is None:
            contexts, others, habits, _, spare = features_in(table, others, options, role_in_table, (), False)
            origin = Origin(table.name(taken[0]), table.width, taken[0], others, habits=habits) if others else None
            left_out = {table.name(i): role.value for i, role in spare.items() if i not in ignored}
        elif encoding.names != [NO_CONTEXT]:
            contexts, _ = features_for(table, places_of(table, encoding, others), options, encoding)
        if not len(contexts.values):
            contexts = Columns(np.zeros((1, len(table.lines)), np.uint8), [NO_CONTEXT])
        rewards, *chances = _numbers(table, taken[1:], options)
        arms, names = read_words(table, taken[0], options), Roles(*map(table.name, taken))
        return Rounds(contexts, arms, rewards, chances[0] if chances else None, origin, names, left_out)


def ratings(path: Path, options: ReadOptions) -> tuple[NDArray[np.object_], NDArray[np.object_], NDArray[np.float64]]:
    """Users, items and ratings, from the first three columns."""
    table = files.table_in(path, options)
    with files.about(path):
        if table.width < 3:
            raise InputError(f"it has {table.width} columns, where a user, an item and a rating are needed")
        for index in range(3):
            table = labelled_rows(table, index, options)
        return read_words(table, 0, options), read_words(table, 1, options), _numbers(table, [2], options)[0]


def _numbers(table: Table, indices: list[int], options: ReadOptions) -> list[NDArray[np.float64]]:
    decimal = decimal_mark(table, indices, options)
    return [read_numbers(table, index, options, decimal) for index in indices]


def _column_for(table: Table, role: str, key: str | None) -> int | None:
    if key is not None:
        return table.find(key, f"--{role}-column")
    found = [index for name in USUAL_NAMES[role] for index in table.named(name)]
    if len(found) > 1:
        names = " or ".join(repr(table.name(index)) for index in found)
        raise InputError(f"the {role} could be in the column {names}; name one with --{role}-column")
    if not found and role != "probability":
        raise InputError(f"it has no column named {' or '.join(USUAL_NAMES[role])}; name one with --{role}-column")
    return found[0] if found else None
