"""How the places of a window are shared out over cycles."""

from __future__ import annotations

from dataclasses import dataclass

from tmhw._util.checks import whole
from tmhw.hw.lib.logic import index_bits
from tmhw.model.window import MAX_PLACES, Window

#: Unless the user says otherwise, a cycle compares about this many bits of the sample with a clause.
_USUAL_BITS = 2048


@dataclass(frozen=True)
class Tiling:
    """A cycle evaluates one clause on a tile of `rows` by `columns` places.

    A tile is whole rows of places, or else a part of one row, so the places of a tile are always consecutive. The tiles
    that lie side by side form a band. The last tile in either direction may hang over the edge.
    """

    window: Window
    rows: int
    columns: int

    @classmethod
    def choose(cls, window: Window, places_per_cycle: int | None = None) -> Tiling:
        """The smallest tile that takes as few cycles as any of at most so many places."""
        most = max(
            1, _USUAL_BITS // window.clause_bits, min(window.place_columns, 2 * _USUAL_BITS // window.clause_bits)
        )
        if places_per_cycle is not None:
            most = whole("places_per_cycle", places_per_cycle, 1, MAX_PLACES)
        columns = _evened(window.place_columns, most)
        return cls(window, _evened(window.place_rows, max(1, most // window.place_columns)), columns)

    @property
    def places(self) -> int:
        return self.rows * self.columns

    @property
    def bands(self) -> int:
        return -(-self.window.place_rows // self.rows)

    @property
    def tiles_per_band(self) -> int:
        return -(-self.window.place_columns // self.columns)

    @property
    def tiles(self) -> int:
        return self.bands * self.tiles_per_band

    @property
    def lines(self) -> int:
        """The rows of the sample that lie under one band."""
        return self.window.row_span + self.rows - 1

    @property
    def row_index_bits(self) -> int:
        """Width of a signal that names a row of the sample."""
        return index_bits(self.window.rows)


def _evened(count: int, most: int) -> int:
    """The size of the fewest equal pieces, of at most `most` each, that cover `count`."""
    pieces = -(-count // most)
    return -(-count // pieces)
