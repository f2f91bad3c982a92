"""The layout of the file that a model was trained on."""

from __future__ import annotations

from dataclasses import asdict, dataclass

from tmhw._util.checks import whole
from tmhw._util.json_values import JsonObject
from tmhw.data.encoding import Encoding
from tmhw.data.segments import Segmenting
from tmhw.errors import InputError


@dataclass(frozen=True)
class Origin:
    """Where the label and the features stood in the training file, so that a file like it reads the same way."""

    label_name: str | None
    width: int
    label: int
    features: list[int]
    #: How the file was cut, if it was one of sensor readings. The features are then the channels.
    segmenting: Segmenting | None = None

    def to_json(self) -> JsonObject:
        """The fields of a model file. Older releases must not read a file that was cut, so that is a field apart."""
        layout = asdict(self)
        segmenting = layout.pop("segmenting")
        return {"origin": layout} | ({"segmenting": segmenting} if segmenting else {})

    @classmethod
    def checked(cls, stored: JsonObject, encoding: Encoding) -> Origin:
        """From the fields of a model file."""
        how = Segmenting(**stored["segmenting"]) if "segmenting" in stored else None
        self = cls(**stored["origin"], segmenting=how)
        groups, n_columns = (how.groups, len(encoding.channels)) if how else ([], len(encoding.columns))
        names = [str(name) for name in how.group_names] if how and how.group_names is not None else None
        if how and (encoding.shape != (how.length, n_columns) or names != how.group_names):
            raise InputError("the segments of its training file do not fit its samples")
        places = {whole("a column's position", i, 0, self.width - 1) for i in [self.label, *self.features, *groups]}
        if len(places) != n_columns + len(groups) + 1 or not isinstance(self.label_name, str | None):
            raise InputError("the layout of its training file does not fit its columns")
        return self
