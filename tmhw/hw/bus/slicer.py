"""From wide beats to narrow ones."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.ports import beat
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import index_bits, is_last, one_hot_select, wire


class Slicer(Block):
    """Cuts each beat into narrower ones, lowest bits first, and fills the last with zeros. One leaves in every cycle.

    Members
    -------
    wide : In
        A beat is taken with its last slice.
    narrow : Out
        The slices, from registers. Only the last slice of a beat can end a packet.
    """

    def __init__(self, wide_bits: int, narrow_bits: int) -> None:
        self.starts, self.narrow_bits = range(0, wide_bits, narrow_bits), narrow_bits
        super().__init__(wide=In(stream.Signature(beat(wide_bits))), narrow=Out(stream.Signature(beat(narrow_bits))))

    def circuit(self) -> Module:
        m = Module()
        wide, narrow = self.wide, self.narrow
        slices = [Cat(wide.p.data[start : start + self.narrow_bits]) for start in self.starts]
        turn = Signal(index_bits(len(slices)))
        final = wire(m, "final_slice", is_last(turn, len(slices)))
        advance = wire(m, "advance", ~narrow.valid | narrow.ready)
        m.d.comb += wide.ready.eq(advance & final)
        with m.If(advance):
            m.d.sync += narrow.valid.eq(wide.valid)
        with m.If(advance & wide.valid):
            m.d.sync += [
                narrow.p.data.eq(one_hot_select([turn == i for i in range(len(slices))], slices)),
                narrow.p.last.eq(wide.p.last & final),
                turn.eq(Mux(final, 0, turn + 1)),
            ]
        return m
