"""What the user says about a data file, and what a model knows of it."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from tmhw.data.origin import Habits


@dataclass(frozen=True)
class ReadOptions:
    """How to read a data file. None means: work it out, or stop if it is in doubt.

    Columns are given by name, or by position counting from 0.
    """

    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    decimal: str | None = None
    label: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    missing: Sequence[str] = ()
    keep_case: bool | None = None
    drop_unlabelled: bool = False
    group: Sequence[str] = ()
    #: How the training file was written, if this file is read for a model.
    habits: Habits | None = None

    def for_tables_only(self) -> str | None:
        """The flag of an option that was given, if there is one. None of them means anything for arrays."""
        flags = {"--label": self.label, "--sep": self.separator, "--decimal": self.decimal, "--encoding": self.encoding}
        flags |= {f"--{name}": ",".join(getattr(self, name)) for name in ("ignore", "keep", "categorical", "group")}
        return next((flag for flag, value in flags.items() if value), None)

    def following(self, habits: Habits) -> ReadOptions:
        """These options, for a file that may be written as a model's training file was."""
        missing, keep_case = (*self.missing, *habits.missing), habits.keep_case or self.keep_case
        return dataclasses.replace(self, missing=missing, keep_case=keep_case, habits=habits)
