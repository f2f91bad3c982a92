"""The AXI4-Lite register file."""

from __future__ import annotations

from amaranth import Const, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.regmap import ADDRESS_BITS, Register
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import above, stage, tree, wire

SLVERR = 2
PORTS = {
    "awaddr": In(ADDRESS_BITS), "awvalid": In(1), "awready": Out(1),
    "wdata": In(32), "wstrb": In(4), "wvalid": In(1), "wready": Out(1),
    "bresp": Out(2), "bvalid": Out(1), "bready": In(1),
    "araddr": In(ADDRESS_BITS), "arvalid": In(1), "arready": Out(1),
    "rdata": Out(32), "rresp": Out(2), "rvalid": Out(1), "rready": In(1),
}  # fmt: skip


class RegisterFile(Block):
    """Every output is a register. A write that is partial, out of range or not to a writable register changes
    nothing and answers SLVERR; so does a read of an unused address.

    Each register but the constants has a port of its name in lower case. A w1c register also has `set_<name>`,
    which wins over clearing.
    """

    def __init__(self, registers: list[Register]) -> None:
        self.registers = registers
        ports = dict(PORTS)
        for r in registers:
            if r.access != "const":
                ports[r.name.lower()] = In(r.width) if r.access == "ro" else Out(r.width, init=r.reset)
            if r.access == "w1c":
                ports[f"set_{r.name.lower()}"] = In(r.width)
        super().__init__(ports)

    def circuit(self) -> Module:
        m = Module()
        self._writes(m)
        m.d.sync += self.arready.eq(self.arvalid & ~self.arready & ~self.rvalid)
        m.d.sync += self.rvalid.eq(self.arready | self.rvalid & ~self.rready)
        index = stage(m, "read_index", self.araddr[2:])
        hits = [wire(m, f"read_{r.name.lower()}", index == r.address // 4) for r in self.registers]
        values = [Const(r.reset, 32) if r.access == "const" else getattr(self, r.name.lower()) for r in self.registers]
        with m.If(self.arready):
            m.d.sync += self.rdata.eq(tree(lambda a, b: a | b, map(Mux, hits, values, [0] * len(hits))))
            m.d.sync += self.rresp.eq(Mux(tree(lambda a, b: a | b, hits), 0, SLVERR))
        return m

    def _writes(self, m: Module) -> None:
        m.d.sync += self.awready.eq(self.awvalid & self.wvalid & ~self.awready & ~self.bvalid)
        m.d.sync += self.bvalid.eq(self.awready | self.bvalid & ~self.bready)
        m.d.comb += self.wready.eq(self.awready)
        index, data = stage(m, "write_index", self.awaddr[2:]), stage(m, "write_data", self.wdata)
        whole = stage(m, "whole_word", self.wstrb.all())
        accepted: list[Signal] = []
        for r in self.registers:
            if r.access not in ("rw", "w1c"):
                continue
            name, value = r.name.lower(), getattr(self, r.name.lower())
            allowed = above(data, r.low - 1) & ~above(data, r.high) if r.access == "rw" else 1
            hit = wire(m, f"write_{name}", self.awready & whole & (index == r.address // 4) & allowed)
            accepted.append(hit)
            if r.access == "w1c":
                m.d.sync += value.eq(value & ~Mux(hit, data[: r.width], 0) | getattr(self, f"set_{name}"))
            else:
                m.d.sync += value.eq(Mux(hit, data, value))
        with m.If(self.awready):
            m.d.sync += self.bresp.eq(Mux(tree(lambda a, b: a | b, accepted), 0, SLVERR))
