"""From an estimator's `window`, `dilation` and `positions`, and the shape of its samples, to a machine's `Window`."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tmhw._util.checks import flag, whole
from tmhw.data.columns import Columns, channel_names
from tmhw.data.encoding import Encoding
from tmhw.errors import InputError
from tmhw.model.window import Window

_SHAPES = {
    1: "X shaped (samples, steps) or (samples, steps, channels)",
    2: "X shaped (samples, height, width) or (samples, height, width, channels)",
}


class WindowParameters(NamedTuple):
    """The three parameters, which say nothing of the samples."""

    window: tuple[int, ...] | None = None
    dilation: int = 1
    positions: bool = True

    @classmethod
    def checked(cls, window: Sequence[int] | None, dilation: int, positions: bool) -> WindowParameters:
        dilation, positions = whole("dilation", dilation, 1, 1 << 20), flag("positions", positions)
        if window is None:
            if dilation != 1 or not positions:
                raise InputError(f"{'positions=False' if dilation == 1 else 'dilation'} needs a window")
            return cls()
        if not isinstance(window, tuple | list | np.ndarray) or len(window) not in (1, 2):
            raise InputError(f"window must be (height, width) for images, or (length,) for signals; got {window!r}")
        return cls(tuple(whole("a window's size", size, 1, 1 << 20) for size in window), dilation, positions)

    @classmethod
    def of(cls, window: Window | None) -> WindowParameters:
        """The parameters of a machine that was made elsewhere."""
        if window is None:
            return cls()
        taps = (window.height,) if window.columns == 1 else (window.height, window.width)
        return cls(taps, window.dilation, window.positions)

    def describe(self, window: Window | None) -> bool:
        """Whether these are the parameters of `window`."""
        if window is None or self.window is None:
            return window is None and self.window is None
        own = *(*self.window, 1)[:2], self.dilation, self.positions
        return own == (window.height, window.width, window.dilation, window.positions)

    def shaped(self, table: Columns) -> Columns:
        """The table as this window reads it. Only the window tells a grey image from a signal of many channels."""
        if self.window is None:
            return table
        if table.is_sparse:
            raise InputError("a window cannot be combined with sparse input; pass a dense array")
        shape = table.sample_shape or table.shape[1:]
        self._grid(shape)
        if len(shape) > len(self.window):
            return table
        return dataclasses.replace(table, sample_shape=shape, channels=["pixel" if len(shape) == 2 else "x"])

    def over(self, shape: tuple[int, ...], n_bits: int) -> Window | None:
        """The window over samples of this shape, each of which becomes `n_bits` bits."""
        if self.window is None:
            return None
        rows, columns = self._grid(shape)
        height, width = (*self.window, 1)[:2]
        return Window(rows, columns, n_bits // (rows * columns), height, width, self.dilation, self.positions)

    def _grid(self, shape: tuple[int, ...]) -> tuple[int, int]:
        assert self.window is not None
        axes = len(self.window)
        if len(shape) not in (axes, axes + 1):
            raise InputError(f"window={self.window} needs {_SHAPES[axes]}, but a sample has the shape {shape}")
        return shape[0], shape[1] if axes == 2 else 1


def encoding_under(window: Window, encoding: Encoding) -> Encoding:
    """An encoding that was fitted with no window in mind, with the shape that this one moves over."""
    if encoding.grid == (window.rows, window.columns):
        return encoding
    grid = (window.rows,) if window.columns == 1 else (window.rows, window.columns)
    n_channels, rest = divmod(len(encoding.columns), math.prod(grid))
    if rest:
        raise InputError(f"the booleanizer takes {len(encoding.columns)} values, which do not fill a sample of {grid}")
    is_grey = n_channels == 1 and len(grid) == 2
    shape, channels = (grid, ["pixel"]) if is_grey else ((*grid, n_channels), channel_names(n_channels))
    return dataclasses.replace(encoding, shape=shape, channels=tuple(channels))
