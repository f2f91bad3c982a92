"""The layout of the file that a model was trained on, and how it was written."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from tmhw._util.checks import flag, one_of, whole
from tmhw._util.json_values import JsonObject
from tmhw.errors import InputError


@dataclass(frozen=True)
class Habits:
    """How a table was written. The defaults are those of a plain CSV file."""

    separator: str = ","
    encoding: str | None = None  #: None is Unicode.
    decimal: str | None = None  #: None if the file had no marks, or only the dots that go with commas.
    missing: tuple[str, ...] = ()  #: Its own ways of writing a missing value.
    keep_case: bool = False

    @classmethod
    def checked(cls, stored: JsonObject) -> Habits:
        self = replace(cls(**stored), missing=tuple(stored["missing"]))
        if not all(isinstance(text, str) for text in (self.separator, self.encoding or "", *self.missing)):
            raise InputError("the way in which its training file was written is not described properly")
        whole("the length of the separator", len(self.separator), 1, 1)
        one_of("the decimal mark", self.decimal or ".", (".", ","))
        flag("keep_case", self.keep_case)
        return self


@dataclass(frozen=True)
class Origin:
    """Where the label and the features stood in the training file, so that a file like it reads the same way."""

    label_name: str | None
    width: int
    label: int | None  #: A novelty detector's file need have none.
    features: list[int]  #: In a file of sensor readings, these are the channels.
    #: The columns that say which rows belong together, and their names if the file had a header.
    groups: list[int] = field(default_factory=list)
    group_names: list[str] | None = None
    habits: Habits = field(default_factory=Habits)
    #: The position and the name of the clock, whose pauses end a run of readings.
    clock: int | None = None
    clock_name: str | None = None
    #: Whether the file had a row of names.
    has_names: bool = False

    @classmethod
    def checked(cls, stored: JsonObject, n_features: int) -> Origin:
        """From a model file, whose model takes so many columns."""
        self = replace(cls(**stored), habits=Habits.checked(stored["habits"]))
        columns = [*self.features, *self.groups, *([] if self.label is None else [self.label])]
        places = {whole("a column's position", i, 0, self.width - 1) for i in columns}
        are_named = all(
            isinstance(name, str) for name in [self.label_name or "", self.clock_name or "", *(self.group_names or ())]
        )
        flag("has_names", self.has_names)
        whole("the clock's position", self.clock or 0, 0, self.width - 1)
        if len(places) != len(columns) or len(self.features) != n_features or not are_named:
            raise InputError("the layout of its training file does not fit its columns")
        return self
