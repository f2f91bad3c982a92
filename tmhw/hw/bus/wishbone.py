"""Wishbone in front of a core's registers."""

from __future__ import annotations

from amaranth import Module, Signal
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.ports import RegisterAccess
from tmhw.hw.bus.protocol import WORD
from tmhw.hw.bus.regmap import INDEX_BITS
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import stage, wire

#: The signals of a Wishbone B4 classic slave. The address counts words.
PORTS = {
    "cyc": In(1), "stb": In(1), "we": In(1), "adr": In(INDEX_BITS), "sel": In(WORD // 8),
    "dat_w": In(WORD), "dat_r": Out(WORD), "ack": Out(1),
}  # fmt: skip


class Wishbone(Block):
    """Turns Wishbone B4 classic cycles into reads and writes of the registers.

    Every access gets ACK, since some processors never end a cycle on ERR. A partial write changes nothing.

    Members
    -------
    cyc, stb, we, adr, sel, dat_w : In
        An access. It has no effect if the master gives it up after one cycle.
    dat_r, ack : Out
        The answer, two cycles after the access begins. ACK falls at once if the master gives up.
    access : Out
        To the registers.
    read : Out
        High in the one cycle in which `read_data` is taken.
    refused : Out
        High in the cycle before the ACK of a write that was not accepted.
    """

    def __init__(self) -> None:
        super().__init__(**PORTS, access=Out(RegisterAccess()), read=Out(1), refused=Out(1))

    def circuit(self) -> Module:
        m = Module()
        access = self.access
        asked, seen, done = wire(m, "asked", self.cyc & self.stb), Signal(), Signal()
        acting = wire(m, "acting", seen & asked)
        m.d.sync += [seen.eq(asked & ~seen & ~done), done.eq(acting)]
        m.d.comb += self.ack.eq(done & asked)

        # A master holds an access until its ACK, so a copy that is a cycle old is still right.
        index, writing = stage(m, "index", self.adr), stage(m, "writing", self.we)
        m.d.comb += [
            access.read_index.eq(index),
            access.write_index.eq(index),
            access.write_data.eq(stage(m, "write_data", self.dat_w)),
            access.write.eq(acting & writing & stage(m, "whole_word", self.sel.all())),
            self.read.eq(acting & ~writing),
            self.refused.eq(acting & writing & stage(m, "any_byte", self.sel.any()) & ~access.write_accepted),
        ]
        with m.If(self.read):
            m.d.sync += self.dat_r.eq(access.read_data)
        return m
