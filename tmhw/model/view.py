"""What a clause sees at one place of a window, as the columns of a table, so that reasoning about tables applies."""

from __future__ import annotations

from tmhw.data.encoding import Column, Encoding
from tmhw.model.window import Window


def view_encoding(window: Window, encoding: Encoding | None = None) -> Encoding:
    """The place's row and column, and then each tap's channels. With no `encoding`, each bit of a tap stands alone."""
    lengths = {"row": window.row_position_bits, "column": window.column_position_bits}
    place = [Column(name, tuple(map(float, range(length)))) for name, length in lengths.items()]
    if encoding is None or encoding.passthrough:
        pixel = (Column("bit", (0.0,)),) * window.depth
    else:
        pixel = encoding.of_one_place.columns
    return Encoding((*place, *pixel * (window.height * window.width)))
