# amaranth: UnusedElaboratable=no
"""From a stream of pixels to what a clause sees at each place of the window."""

from __future__ import annotations

import itertools
from collections import defaultdict

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import above, chunks, index_bits, is_last, pulses, stage, wire, wrapped
from tmhw.hw.lib.ram import Ram
from tmhw.model.window import Window

#: What goes with a view: whether it is one, whether its place is the frame's first or last, and the pixel's TLAST.
PLACE = data.StructLayout({"valid": 1, "first": 1, "last": 1, "ends_batch": 1})
#: Between taps that are further apart than this, pixels wait in RAM and not in registers.
LONGEST_SHIFT = 32


def gaps_of(window: Window) -> dict[int, list[int]]:
    """For each distance in pixels, the taps that lie so far behind the one before. Tap 0 is the newest pixel."""
    taps = itertools.product(range(window.height), range(window.width))
    ages = [(row * window.columns + column) * window.dilation for row, column in taps]
    gaps = defaultdict(list)
    for tap, (newer, older) in enumerate(itertools.pairwise(ages), 1):
        gaps[older - newer].append(tap)
    return gaps


class Delay(Block):
    """Line buffers: a shift register that moves only when a pixel comes. A long one is a ring in RAM.

    Members
    -------
    shift : In
        `newest` goes in.
    newest : In
        A pixel for each line.
    oldest : Out
        What went in a fixed number of shifts ago, from a register.
    """

    def __init__(self, width: int, length: int) -> None:
        self.length = length
        super().__init__(shift=In(1), newest=In(width), oldest=Out(width))

    @staticmethod
    def ram_depth(length: int) -> int:
        """The words of RAM for a delay of this length, or 0 if it is made of registers."""
        return length - 1 if length > LONGEST_SHIFT else 0

    def circuit(self) -> Module:
        m = Module()
        value, registers = self.newest, self.length
        if depth := self.ram_depth(self.length):
            # The word that is read is the next to be overwritten. With the RAM's output, that delays by `depth`.
            m.submodules.ring = ring = Ram(len(value), depth)
            write, read = Signal(index_bits(depth)), Signal(index_bits(depth), init=1)
            with m.If(self.shift):
                m.d.sync += [write.eq(read), read.eq(wrapped(read, depth))]
            m.d.comb += [ring.w_en.eq(self.shift), ring.w_addr.eq(write), ring.w_data.eq(value)]
            m.d.comb += [ring.r_en.eq(self.shift), ring.r_addr.eq(read)]
            value, registers = ring.r_data, 1
        for i in range(registers):
            value = stage(m, f"pixels_{i}", value, self.shift)
        m.d.comb += self.oldest.eq(value)
        return m


class Slide(Block):
    """Slides the window over a frame. Each pixel is the last tap of one place, unless the window would stick out.

    Members
    -------
    pixel : In
        The bits of the next pixel, row by row, and its TLAST. The pixel after a TLAST begins a frame.
    view : Out
        A cycle later, what a clause sees: the row thermometer, the column thermometer and the taps.
    place : Out
        Whether that is the view from a place, and which.
    cut_short : Out
        For one cycle: TLAST came before a frame's last pixel.
    """

    LATENCY = 1

    def __init__(self, window: Window, may_tear: bool = False) -> None:
        """`may_tear` adds the field `torn` to a pixel: its TLAST came before all of its bits, so the frame is short."""
        self.window, self.may_tear = window, may_tear
        pixel = data.StructLayout({"bits": window.depth, "last": 1} | ({"torn": 1} if may_tear else {}))
        outputs = {"view": Out(window.clause_bits), "place": Out(PLACE), "cut_short": Out(1)}
        super().__init__(pixel=In(pulses(pixel)), **outputs)

    def circuit(self) -> Module:
        m = Module()
        w, pixel = self.window, self.pixel
        row, column = Signal(index_bits(w.rows)), Signal(index_bits(w.columns))
        ends_row = wire(m, "ends_row", is_last(column, w.columns))
        ends_frame = wire(m, "ends_frame", ends_row & is_last(row, w.rows))
        with m.If(pixel.valid):
            m.d.sync += column.eq(Mux(pixel.p.last, 0, wrapped(column, w.columns)))
            with m.If(pixel.p.last | ends_row):
                m.d.sync += row.eq(Mux(pixel.p.last, 0, wrapped(row, w.rows)))

        top, left = w.row_span - 1, w.column_span - 1  # where the last tap is at the first place
        m.d.sync += [
            self.place.valid.eq(pixel.valid & above(row, top - 1) & above(column, left - 1)),
            self.place.first.eq((row == top) & (column == left)),
            self.place.last.eq(ends_frame),
            self.place.ends_batch.eq(pixel.p.last),
            self.cut_short.eq(pixel.valid & pixel.p.last & ~ends_frame),
        ]
        if self.may_tear:
            with m.If(pixel.valid & pixel.p.torn):
                m.d.sync += [self.place.valid.eq(0), self.cut_short.eq(1)]
        below = [above(row, top + k) for k in range(w.row_position_bits)]
        beyond = [above(column, left + k) for k in range(w.column_position_bits)]
        thermometers = [stage(m, "thermometers", Cat(*below, *beyond))] if w.position_bits else []
        m.d.comb += self.view.eq(Cat(*thermometers, *reversed(self._taps(m))))
        return m

    def _taps(self, m: Module) -> list[Value]:
        """The newest first. Taps that are equally far from the one before share a delay."""
        w, pixel = self.window, self.pixel
        taps: dict[int, Value] = {0: stage(m, "newest", pixel.p.bits, pixel.valid)}
        delays = [(Delay(len(fed) * w.depth, gap), fed) for gap, fed in gaps_of(w).items()]
        for delay, fed in delays:
            m.submodules[f"delay_{delay.length}"] = delay
            taps.update(zip(fed, chunks(delay.oldest, w.depth), strict=True))
        for delay, fed in delays:
            m.d.comb += [delay.shift.eq(pixel.valid), delay.newest.eq(Cat(taps[tap - 1] for tap in fed))]
        return [taps[tap] for tap in sorted(taps)]
