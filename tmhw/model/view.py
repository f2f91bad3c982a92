"""What a clause sees at one place of a window, as the columns of a table, so that reasoning about tables applies."""

from __future__ import annotations

import dataclasses

from tmhw.data.encoding import Column, Encoding
from tmhw.errors import InputError
from tmhw.model.window import Window

#: The columns of a view begin with these many for the window's place: its row, and its column.
PLACE_COLUMNS = 2


def pixel_columns(window: Window, encoding: Encoding) -> tuple[Column, ...]:
    """The columns of the first pixel, one for each channel. Every other pixel must be encoded as it is."""
    pixels = window.rows * window.columns
    unnamed = [dataclasses.replace(column, name="") for column in encoding.columns]
    channels = len(unnamed) // pixels
    if unnamed != unnamed[:channels] * pixels:
        raise InputError("under a window, each channel must have the same thresholds at every place")
    return encoding.columns[:channels]


def view_encoding(window: Window, encoding: Encoding | None = None) -> Encoding:
    """The place's row and column, and then each tap's channels. With no `encoding`, each bit of a tap stands alone."""
    lengths = {"row": window.row_position_bits, "column": window.column_position_bits}
    place = [Column(name, tuple(map(float, range(length)))) for name, length in lengths.items()]
    if encoding is None or encoding.passthrough:
        pixel = (Column("bit", (0.0,)),) * window.depth
    else:
        pixel = pixel_columns(window, encoding)
    return Encoding((*place, *pixel * (window.height * window.width)))
