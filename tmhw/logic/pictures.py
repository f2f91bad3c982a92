"""The clauses of a model of images or signals as a picture: a small template for each, with its weights."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tmhw._util import figures
from tmhw.errors import InputError
from tmhw.logic.places import allowed_places
from tmhw.logic.rules import Rule, literal_conditions, merged_clauses, place_names
from tmhw.model.conjunctions import Term
from tmhw.model.trained import TrainedModel
from tmhw.model.window import Window

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_CLAUSES = 256
_MAX_BARS = 12
_MAX_BOXES = 50
_HIGH, _LOW, _BETWEEN, _FREE = (0.80, 0.15, 0.12), (0.13, 0.40, 0.75), (0.50, 0.20, 0.60), (0.93, 0.93, 0.93)
#: Sizes are in units of a template's side.
_CELL_HEIGHT, _GAP, _BAR_HEIGHT, _INCHES = 2.0, 0.4, 0.2, 1.45


def picture(trained: TrainedModel, rules: Sequence[Rule], sample: NDArray[np.uint8] | None = None) -> bytes:
    """A PNG of the distinct clauses of these rules, in their order.

    With the bits of a `sample`, that stands beside each template, with a box at each of the rule's places.
    """
    voter, grid = trained.voter, trained.encoding.grid
    if grid is None:
        raise InputError("--plot draws the clauses of a model of images or signals, but this one takes a table")
    literal_of = {condition: literal for literal, condition in enumerate(literal_conditions(trained))}
    clauses = {tuple(sorted(literal_of[part] for part in rule.conditions)): rule for rule in rules}
    if not 0 < len(clauses) <= MAX_CLAUSES:
        advice = ". Choose fewer with --top" * bool(clauses)
        raise InputError(f"--plot draws 1 to {MAX_CLAUSES} clauses, but there are {len(clauses):,} to show{advice}")

    # A clause without a window sees what one as large as the sample would.
    window = voter.window or Window(*grid, voter.n_features // math.prod(grid), *grid)
    cell_width = (1 + _GAP) + 1.1 * (sample is not None)
    columns = min(len(clauses), max(4, math.ceil(math.sqrt(len(clauses) * _CELL_HEIGHT / cell_width))))
    width, height = max(5.6, columns * cell_width), math.ceil(len(clauses) / columns) * _CELL_HEIGHT + 0.5
    figure, (panel,) = figures.grid(1)
    figure.set_layout_engine("none")
    figure.set_size_inches(width * _INCHES, height * _INCHES)
    panel.set_position((0, 0, 1, 1))
    painter, banks = _Painter(panel, trained, window), merged_clauses(voter, trained.encoding)
    painter.text(0.1, 0.3, painter.legend(sample is not None), size=8)
    for number, (term, rule) in enumerate(clauses.items()):
        x, y = _GAP - 0.05 + number % columns * cell_width, 0.7 + number // columns * _CELL_HEIGHT
        painter.template(x, y, term)
        painter.weights(x, y + 1.05 + _BAR_HEIGHT, [bank.get(term, 0) for bank in banks])
        if sample is not None:
            painter.matches(x + 1.1, y, sample, rule.places)
    panel.set(xlim=(0, width), ylim=(height, 0), aspect="auto")
    panel.set_axis_off()
    return figures.png(figure)


class _Painter:
    """Draws every cell on one panel, which is much quicker than a panel for each. (x, y) is a top left corner."""

    def __init__(self, panel: Axes, trained: TrainedModel, window: Window) -> None:
        self.panel, self.window, self.is_signal = panel, window, window.columns == 1
        self.channels = trained.encoding.of_one_place.columns
        self.labels = [str(label) for label in trained.bank_labels]
        self.heaviest = max(1, int(np.abs(trained.voter.weights).max()))
        #: The first bit of each channel in a pixel. Its thresholds or categories are the next `levels` bits.
        self.starts = np.cumsum([0, *(channel.n_bits for channel in self.channels)])
        self.levels = [max(1, channel.n_bits - channel.missing) for channel in self.channels]

    def legend(self, with_sample: bool) -> str:
        taps = "Red must be high, blue low and purple in between; grey is not tested."
        if self.is_signal:
            taps += " A bar spans the values that pass."
        elif len(self.channels) > 1:
            taps += f" A pixel's stripes are {', '.join(channel.name for channel in self.channels)}."
        boxes = " Boxes show where the clause matched." * with_sample
        return f"{taps}\nAbove a clause are the places that it allows, and below it its weights.{boxes}"

    def text(self, x: float, y: float, text: str, size: float = 6.5, align: str = "left", turn: int = 0) -> None:
        self.panel.text(
            x, y, text, size=size, ha=align, va="top" if turn else "center", rotation=turn, parse_math=False
        )

    def template(self, x: float, y: float, term: Term) -> None:
        w, spans = self.window, allowed_places(self.window, term)
        limits = zip(place_names(w), spans, (w.place_rows, w.place_columns), strict=False)
        where = [f"{name} {span.start}-{span.stop - 1}" for name, span, places in limits if len(span) < places]
        self.text(x, y - 0.08, ", ".join(where) or "anywhere" * (w.n_places > 1))
        low, high = self._passing_levels(term)
        tested = [(low > 0) & (high < 1), low > 0, high < 1]
        colours = np.select([part[..., None] for part in tested], [_BETWEEN, _HIGH, _LOW], _FREE)
        if not self.is_signal:
            self._image(x, y, colours.reshape(w.height, -1, 3), w.height, w.width)
            return
        lane, shown = 1 / len(self.channels), tested[1] | tested[2]
        tap, _, channel = np.nonzero(shown)
        self._lanes(x, y)
        tops, heights = y + lane * (channel + 0.95 - 0.9 * high[shown]), 0.9 * lane * (high - low)[shown]
        self.panel.bar(x + (tap + 0.5) / w.height, heights, 0.7 / w.height, tops, color=colours[shown])
        self.text(x + 1, y - 0.08, f"{w.row_span} steps", align="right")

    def _passing_levels(self, term: Term) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """For each tap and channel, the ends of the values that pass, where 0 to 1 is all of the channel's levels."""
        w = self.window
        low, high = np.zeros((w.height, w.width, len(self.channels))), np.ones((w.height, w.width, len(self.channels)))
        for negated, bit in (divmod(literal, w.clause_bits) for literal in term):
            if bit >= w.position_bits:
                row, column, depth = np.unravel_index(bit - w.position_bits, (w.height, w.width, w.depth))
                channel = int(np.searchsorted(self.starts, depth, "right")) - 1
                levels, at = self.levels[channel], (row, column, channel)
                level = min(depth - self.starts[channel] + 1, levels) / (levels + 1)
                low[at], high[at] = (low[at], min(high[at], level)) if negated else (max(low[at], level), high[at])
        return low, high

    def weights(self, x: float, axis: float, weights: list[int]) -> None:
        """Bars round a horizontal axis. Of many classes, those that the clause weighs most."""
        banks = sorted(sorted(range(len(weights)), key=lambda bank: -abs(weights[bank]))[:_MAX_BARS])
        values, middles = np.array(weights)[banks], x + (np.arange(len(banks)) + 0.5) / len(banks)
        tops = axis - _BAR_HEIGHT * (values / self.heaviest).clip(-1, 1)
        colours = np.where(values > 0, "seagreen", "dimgrey").tolist()
        self.panel.vlines(middles, axis, tops, colours, linewidth=min(12, 70 / len(banks)))
        self.panel.hlines(axis, x, x + 1, "black", linewidth=0.4)
        self.text(x - 0.03, axis, f"{max(values, key=abs):+d}", align="right")
        turn = 90 * (max(map(len, self.labels)) * len(banks) > 20)
        for middle, bank in zip(middles, banks, strict=True):
            self.text(middle, axis + _BAR_HEIGHT + 0.05 * (not turn), self.labels[bank][:8], 6, "center", turn)

    def matches(self, x: float, y: float, sample: NDArray[np.uint8], places: Sequence[tuple[int, ...]]) -> None:
        w, pixels = self.window, sample.reshape(self.window.rows, self.window.columns, -1)
        ends = zip(self.starts, self.levels, strict=False)
        values = np.stack([(pixels[..., at : at + n].sum(axis=-1) + 0.5) / (n + 1) for at, n in ends], axis=-1)
        if self.is_signal:
            self._lanes(x, y, named=False)
            heights = (np.arange(len(self.channels)) + 0.95 - 0.9 * values[:, 0]) / len(self.channels)
            self.panel.plot(x + (np.arange(w.rows) + 0.5) / w.rows, y + heights, color="black", linewidth=0.6)
        else:
            self._image(
                x, y, np.repeat(1.18 - values.mean(axis=-1, keepdims=True), 3, -1).clip(0, 1), w.rows, w.columns
            )
        side = max(w.rows, w.columns)
        for place in places[:: 1 + len(places) // _MAX_BOXES]:
            box = (place[0], 0, w.row_span, side) if self.is_signal else (place[1], place[0], w.column_span, w.row_span)
            left, top, across, down = np.array(box) / side
            self.panel.bar(x + left, down, across, y + top, align="edge", fill=False, edgecolor="darkorange")
        self.text(x, y - 0.08, f"matched at {len(places):,} place{'s' * (len(places) > 1)}" * bool(places))

    def _image(self, x: float, y: float, colours: NDArray[np.float64], rows: int, columns: int) -> None:
        side = max(rows, columns)
        across = x + np.linspace(0, columns / side, colours.shape[1] + 1)
        self.panel.pcolormesh(across, y + np.linspace(0, rows / side, rows + 1), colours)

    def _lanes(self, x: float, y: float, named: bool = True) -> None:
        lane = 1 / len(self.channels)
        self.panel.bar(x + 0.5, 0.9 * lane, 1, y + lane * (np.arange(len(self.channels)) + 0.05), color=_FREE)
        for number, channel in enumerate(self.channels if named and len(self.channels) <= _MAX_BARS else ()):
            self.text(x - 0.03, y + lane * (number + 0.5), channel.name[:6], align="right")
