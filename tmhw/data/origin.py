"""The layout of the file that a model was trained on, and how it was written."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace

from tmhw._util.checks import flag, one_of, whole
from tmhw._util.json_values import JsonObject
from tmhw.data.encoding import Encoding
from tmhw.data.segments import Segmenting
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
        self = replace(cls(**stored), missing=tuple(stored.get("missing", ())))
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
    label: int
    features: list[int]
    #: How the file was cut, if it was one of sensor readings. The features are then the channels.
    segmenting: Segmenting | None = None
    habits: Habits = field(default_factory=Habits)

    def to_json(self) -> JsonObject:
        """The fields of a model file. What an older release would overlook is a field apart, and raises the version."""
        layout = asdict(self)
        segmenting, habits = layout.pop("segmenting"), layout.pop("habits")
        newer = {"segmenting": segmenting, "habits": None if self.habits == Habits() else habits}
        return {"origin": layout} | {name: value for name, value in newer.items() if value}

    @classmethod
    def checked(cls, stored: JsonObject, encoding: Encoding) -> Origin:
        """From the fields of a model file."""
        how = Segmenting(**stored["segmenting"]) if "segmenting" in stored else None
        self = cls(**stored["origin"], segmenting=how, habits=Habits.checked(stored.get("habits", {})))
        groups, n_columns = (how.groups, len(encoding.channels)) if how else ([], len(encoding.columns))
        names = [str(name) for name in how.group_names] if how and how.group_names is not None else None
        if how and (encoding.shape != (how.length, n_columns) or names != how.group_names):
            raise InputError("the segments of its training file do not fit its samples")
        places = {whole("a column's position", i, 0, self.width - 1) for i in [self.label, *self.features, *groups]}
        if len(places) != n_columns + len(groups) + 1 or not isinstance(self.label_name, str | None):
            raise InputError("the layout of its training file does not fit its columns")
        return self
