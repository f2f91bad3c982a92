"""AXI4-Lite in front of a core's registers."""

from __future__ import annotations

from amaranth import Module, Mux
from amaranth.lib import enum
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.ports import RegisterAccess
from tmhw.hw.bus.protocol import WORD
from tmhw.hw.bus.regmap import ADDRESS_BITS, INDEX_BITS
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import stage


class Response(enum.IntEnum):
    OKAY = 0
    SLVERR = 2


#: The signals of an AXI4-Lite subordinate, a channel a line.
PORTS = {
    "awaddr": In(ADDRESS_BITS), "awvalid": In(1), "awready": Out(1),
    "wdata": In(WORD), "wstrb": In(WORD // 8), "wvalid": In(1), "wready": Out(1),
    "bresp": Out(2), "bvalid": Out(1), "bready": In(1),
    "araddr": In(ADDRESS_BITS), "arvalid": In(1), "arready": Out(1),
    "rdata": Out(WORD), "rresp": Out(2), "rvalid": Out(1), "rready": In(1),
}  # fmt: skip


class AxiLite(Block):
    """Turns AXI4-Lite transfers into reads and writes of the registers. Every AXI output comes from a register.

    A partial write answers SLVERR and changes nothing, and so does a write that the registers do not accept. A wider
    bus may make a write of no bytes, which answers OKAY.

    Members
    -------
    aw*, w*, b* : In, Out
        The write channels. An address and its data are taken together, in the cycle after both are valid.
    ar*, r* : In, Out
        The read channels. An address is taken in the cycle after it is valid.
    access : Out
        To the registers.
    refused : Out
        High in the cycle before a response of SLVERR.
    """

    def __init__(self) -> None:
        super().__init__(**PORTS, access=Out(RegisterAccess()), refused=Out(1))

    def circuit(self) -> Module:
        m = Module()
        access = self.access

        # A manager holds its address and data until they are taken, so a copy that is a cycle old is still right.
        m.d.sync += self.awready.eq(self.awvalid & self.wvalid & ~self.awready & ~self.bvalid)
        m.d.sync += self.bvalid.eq(self.awready | (self.bvalid & ~self.bready))
        m.d.comb += [
            self.wready.eq(self.awready),
            access.write.eq(self.awready & stage(m, "whole_word", self.wstrb.all())),
            access.write_index.eq(stage(m, "write_index", self.awaddr[-INDEX_BITS:])),
            access.write_data.eq(stage(m, "write_data", self.wdata)),
            self.refused.eq(self.awready & stage(m, "any_byte", self.wstrb.any()) & ~access.write_accepted),
        ]
        with m.If(self.awready):
            m.d.sync += self.bresp.eq(Mux(self.refused, Response.SLVERR, Response.OKAY))

        m.d.sync += self.arready.eq(self.arvalid & ~self.arready & ~self.rvalid)
        m.d.sync += self.rvalid.eq(self.arready | (self.rvalid & ~self.rready))
        m.d.comb += access.read_index.eq(stage(m, "read_index", self.araddr[-INDEX_BITS:]))
        with m.If(self.arready):
            m.d.sync += self.rdata.eq(access.read_data)
        m.d.comb += self.rresp.eq(Response.OKAY)
        return m
