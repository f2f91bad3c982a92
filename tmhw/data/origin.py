"""The layout of the file that a model was trained on."""

from __future__ import annotations

from dataclasses import dataclass

from tmhw._util.checks import whole
from tmhw._util.json_values import JsonObject
from tmhw.errors import InputError


@dataclass(frozen=True)
class Origin:
    """Where the label and the features stood in the training file, so that a file like it reads the same way."""

    label_name: str | None
    width: int
    label: int
    features: list[int]

    @classmethod
    def checked(cls, stored: JsonObject, n_columns: int) -> Origin:
        self = cls(**stored)
        places = {whole("a column's position", i, 0, self.width - 1) for i in [self.label, *self.features]}
        if len(places) != n_columns + 1 or not isinstance(self.label_name, str | None):
            raise InputError("the layout of its training file does not fit its columns")
        return self
