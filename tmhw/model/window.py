"""The window of a convolutional machine: its places in a sample, and the bits that a clause sees at each."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tmhw._util.checks import flag, whole
from tmhw.answers.head import Head
from tmhw.errors import InputError

#: A place is chosen by one draw of 16 bits.
MAX_PLACES = 1 << 16
_MAX_SIZE = 1 << 20


@dataclass(frozen=True)
class Window:
    """A window of `height` by `width` taps, `dilation` apart, over a sample of `rows` by `columns` pixels.

    A pixel has `depth` bits, and a sample's bits are in the order of row, column and depth. A signal is one column,
    with a row for each time step. The window takes every place at which it lies inside the sample, and those are
    numbered row by row.

    At a place, a clause sees the row thermometer, the column thermometer, and then the taps' bits by row, column and
    depth. Bit k of a thermometer says that the place's row, or column, is above k. Without `positions` there are none.
    """

    rows: int
    columns: int
    depth: int
    height: int
    width: int
    dilation: int = 1
    positions: bool = True

    def __post_init__(self) -> None:
        names = {"rows": "the height of a sample", "columns": "the width of a sample", "depth": "the bits of a pixel"}
        names |= {"height": "the window's height", "width": "the window's width", "dilation": "dilation"}
        for field, name in names.items():
            object.__setattr__(self, field, whole(name, getattr(self, field), 1, _MAX_SIZE))
        object.__setattr__(self, "positions", flag("positions", self.positions))
        if self.place_rows < 1 or self.place_columns < 1:
            raise InputError(
                f"a window of {self.height}x{self.width} taps with dilation {self.dilation} covers "
                f"{self.row_span}x{self.column_span}, which does not fit in a sample of {self.rows}x{self.columns}"
            )
        if self.n_places > MAX_PLACES:
            raise InputError(f"the window has {self.n_places:,} places in a sample; the limit is {MAX_PLACES:,}")

    @property
    def n_features(self) -> int:
        """The bits of a whole sample."""
        return self.rows * self.row_bits

    @property
    def row_bits(self) -> int:
        """The bits of one row of a sample."""
        return self.columns * self.depth

    @property
    def row_span(self) -> int:
        """The rows from the window's first tap to its last."""
        return (self.height - 1) * self.dilation + 1

    @property
    def column_span(self) -> int:
        return (self.width - 1) * self.dilation + 1

    @property
    def place_rows(self) -> int:
        return self.rows - self.row_span + 1

    @property
    def place_columns(self) -> int:
        return self.columns - self.column_span + 1

    @property
    def n_places(self) -> int:
        return self.place_rows * self.place_columns

    @property
    def row_position_bits(self) -> int:
        """The length of the row thermometer."""
        return (self.place_rows - 1) * self.positions

    @property
    def column_position_bits(self) -> int:
        return (self.place_columns - 1) * self.positions

    @property
    def position_bits(self) -> int:
        return self.row_position_bits + self.column_position_bits

    @property
    def clause_bits(self) -> int:
        """The bits that a clause sees at one place."""
        return self.position_bits + self.height * self.width * self.depth

    def tapped_bits(self, places: NDArray[np.integer]) -> NDArray[np.intp]:
        """For each of these places, the numbers of the sample's bits that lie under the taps."""
        row, column = np.divmod(places, self.place_columns)
        tap_rows = row[:, None, None, None] + self.dilation * np.arange(self.height)[:, None, None]
        tap_columns = column[:, None, None, None] + self.dilation * np.arange(self.width)[:, None]
        return (tap_rows * self.row_bits + tap_columns * self.depth + np.arange(self.depth)).reshape(len(places), -1)

    def thermometers(self, places: NDArray[np.integer]) -> NDArray[np.bool_]:
        """For each of these places, the bits that tell a clause where the window is."""
        row, column = np.divmod(places[:, None], self.place_columns)
        return np.hstack([row > np.arange(self.row_position_bits), column > np.arange(self.column_position_bits)])

    def views(self, sample: NDArray[np.generic]) -> NDArray[np.bool_]:
        """The bits that a clause sees of one sample at each place, as (places, clause bits)."""
        places = np.arange(self.n_places)
        return np.hstack([self.thermometers(places), np.asarray(sample, bool)[self.tapped_bits(places)]])


def check_window(window: Window | None, n_features: int, tolerance: int | None, head: Head) -> None:
    """Refuse a window that does not suit the rest of a model."""
    if window is not None and not head.takes_a_window:
        raise InputError(f"a model whose answers are {head.plural} cannot be combined with a window")
    if window is not None and tolerance is not None:
        raise InputError("fuzzy clauses (tolerance) cannot be combined with a window")
    if window is not None and window.n_features != n_features:
        raise InputError(f"the window moves over samples of {window.n_features} bits, but the model takes {n_features}")
