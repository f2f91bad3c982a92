"""The column that a model predicts. Each kind of answer has its own way of reading it."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tmhw.answers.alarms import Alarms
from tmhw.answers.base import Answers, Values
from tmhw.answers.classes import Classes
from tmhw.answers.levels import Levels, checked_targets
from tmhw.data.read.cells import is_number
from tmhw.data.read.numbers import holds_numbers, read_numbers
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.table import Table
from tmhw.data.read.words import read_words
from tmhw.data.values import category_text
from tmhw.errors import InputError


@dataclass(frozen=True, eq=False)
class Target(ABC):
    #: Whether the column shares its decimal mark and its ways of writing a gap with the other columns of numbers.
    is_numeric: ClassVar[bool]

    #: The labels that the model knows, if it is trained already and has labels.
    labels: Values | None = None

    @property
    def words(self) -> list[str]:
        """Those labels as a file would spell them."""
        return [] if self.labels is None else [str(category_text(value)) for value in self.labels.tolist()]

    @abstractmethod
    def in_table(self, table: Table, index: int, options: ReadOptions, decimal: str | None) -> Values: ...

    @abstractmethod
    def in_array(self, y: Values) -> Values: ...


class _ClassColumn(Target):
    """Classes are whole numbers if they all are, and otherwise text."""

    is_numeric = False

    def in_table(self, table: Table, index: int, options: ReadOptions, decimal: str | None) -> Values:
        if self.labels is not None:
            words, advice = read_words(table, index, options, self.words), ". Name the column of labels with --label"
            return self._as_known(words, self.labels, f"column {table.name(index)!r}", advice)
        words = read_words(table, index, options)
        _check_classes(table, index, words)
        distinct = set(texts := words.tolist())
        if not all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", word) for word in distinct):
            return words
        return np.fromiter(map({word: int(word) for word in distinct}.__getitem__, texts), np.int64, len(texts))

    def in_array(self, y: Values) -> Values:
        if y.dtype.kind in "SU":
            y = (np.char.decode(y, errors="replace") if y.dtype.kind == "S" else y).astype(object)
        elif y.dtype.kind in "biuf" and ((np.abs(y.astype(float)) < 2**53) & (y == np.floor(y.astype(float)))).all():
            y = y.astype(np.int64)
        else:
            raise InputError(
                "y must hold classes, as whole numbers or text, and none may be missing; or give --regress"
            )
        return y if self.labels is None else self._as_known(y.astype(str), self.labels, "y")

    def _as_known(self, texts: Values, labels: Values, where: str, advice: str = "") -> Values:
        by_text = dict(zip(self.words, labels.tolist(), strict=True))
        if labels.dtype.kind == "b":  # an array's True is read as 1
            by_text |= {"0": False, "1": True}
        if by_text.keys().isdisjoint(texts):
            raise InputError(
                f"no label in {where}, such as {str(texts[0])!r}, is among the model's classes: "
                f"{', '.join(list(by_text)[:10])}{advice}"
            )
        return np.array([by_text.get(text, text) for text in texts.tolist()], object)


def _check_classes(table: Table, index: int, labels: Values) -> None:
    name, counts = table.name(index), Counter(labels.tolist())
    are_fractions = all(map(is_number, counts)) and any(re.search(r"[.,]\d*[1-9]", word) for word in counts)
    if len(counts) > max(20, len(labels) // 2) or (len(counts) > 10 and are_fractions):
        raise InputError(
            f"the label column {name!r} has {len(counts):,} different values in {len(labels):,} rows, so it looks like "
            "a measurement or an identifier. Name the column of classes with --label, or give --regress"
        )
    if len(counts) == 1:
        raise InputError(f"the label column {name!r} has only one class, {labels[0]!r}. Name another with --label")
    if counts[labels[-1]] == 1 and re.fullmatch(r"(?i)(grand )?(totals?|sum|mean|average)", labels[-1]):
        raise InputError(f"line {table.lines[-1]} looks like a row of totals, and not like a class; remove it")


class _NumberColumn(Target):
    is_numeric = True

    def in_table(self, table: Table, index: int, options: ReadOptions, decimal: str | None) -> Values:
        if not holds_numbers(table, index, options):
            raise InputError(
                f"a regressor predicts a number, but column {table.name(index)!r} holds words such as "
                f"{table.text(index)[0].as_py()!r}. Write them as plain numbers, or name another column with --label"
            )
        values = read_numbers(table, index, options, decimal)
        if (gaps := np.isnan(values)).any():
            raise InputError(f"line {table.lines[gaps.argmax()]} has no value in column {table.name(index)!r}")
        return values

    def in_array(self, y: Values) -> Values:
        return checked_targets(y)


class _UnusedColumn(Target):
    """A novelty detector is not taught by labels, even if a file has them."""

    is_numeric = False

    def in_table(self, table: Table, index: int, options: ReadOptions, decimal: str | None) -> Values:
        return np.zeros(len(table.lines))

    def in_array(self, y: Values) -> Values:
        return np.zeros(len(y))


TARGETS: dict[type[Answers], type[Target]] = {Classes: _ClassColumn, Levels: _NumberColumn, Alarms: _UnusedColumn}
