"""The top levels of a core that has one memory-mapped port."""

from __future__ import annotations

from collections.abc import Mapping

from amaranth import ClockDomain, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus import axi_lite, wishbone
from tmhw.hw.bus.mapped_port import MappedPort
from tmhw.hw.bus.ports import CoreCircuit
from tmhw.hw.lib.block import Block


class _MappedAdapter(Block):
    """What the two buses share: a core whose beats are words, its port, and the outputs that belong to no bus."""

    has_own_clock = True
    keeps_its_ports = True

    def __init__(
        self, core: CoreCircuit, clock: str, reset: str, prefix: str, bus: Mapping[str, wiring.Member]
    ) -> None:
        self.core, self.prefix, self.bus_ports = core, prefix, bus
        members = {clock: In(1), reset: In(1)} | {prefix + name: member for name, member in bus.items()}
        members |= {"irq": Out(1), "error": Out(1)}
        super().__init__(members | ({"has_model": Out(1)} if core.with_images else {}))

    def add_core(self, m: Module, bus: axi_lite.AxiLite | wishbone.Wishbone) -> MappedPort:
        """Put the core and its port behind `bus`, and `bus` on the top's ports."""
        m.submodules.bus = bus
        m.submodules.mapped_port = port = MappedPort(self.core.with_registers)
        m.submodules.core = core = self.core
        for name, member in self.bus_ports.items():
            inner, outer = getattr(bus, name), getattr(self, self.prefix + name)
            m.d.comb += inner.eq(outer) if member.flow == In else outer.eq(inner)
        wiring.connect(m, bus.access, port.access)
        wiring.connect(m, port.requests, core.requests)
        wiring.connect(m, core.replies, port.replies)
        m.d.comb += [port.error.eq(core.error), self.error.eq(core.error), self.irq.eq(port.irq)]
        if core.with_registers:
            wiring.connect(m, port.registers, core.registers)
        if core.with_images:
            m.d.comb += self.has_model.eq(core.has_model)
        return port


class AxiLiteAdapter(_MappedAdapter):
    """The core behind one AXI4-Lite port. There is one clock, and every output comes from a register.

    Members
    -------
    aclk, aresetn : In
        The clock, and a synchronous reset that is active low. One cycle of reset is enough.
    s_axil_* : In
        AXI4-Lite, for packets and registers. It takes whole words only.
    irq : Out
        High while a cause that IRQ_ENABLE names holds.
    error : Out
        High once the core has refused something that it was sent.
    has_model : Out
        High while the core holds a whole model.
    """

    def __init__(self, core: CoreCircuit) -> None:
        super().__init__(core, "aclk", "aresetn", "s_axil_", axi_lite.PORTS)

    def circuit(self) -> Module:
        m = Module()
        m.domains.sync = domain = ClockDomain()
        bus = axi_lite.AxiLite()
        port = self.add_core(m, bus)
        m.d.comb += [
            domain.clk.eq(self.aclk),
            domain.rst.eq(~self.aresetn),
            port.read.eq(bus.arready),
            port.refused.eq((bus.awready & ~bus.access.write_accepted) | (bus.arready & ~bus.access.read_accepted)),
        ]
        return m


class WishboneAdapter(_MappedAdapter):
    """The core behind one Wishbone port. There is one clock, and every output comes from a register.

    Members
    -------
    clk, rst : In
        The clock, and a synchronous reset that is active high. One cycle of reset is enough.
    wb_* : In
        Wishbone B4 classic, for packets and registers. The address counts words, and it takes whole words only.
    irq : Out
        High while a cause that IRQ_ENABLE names holds.
    error : Out
        High once the core has refused something that it was sent.
    has_model : Out
        High while the core holds a whole model.
    """

    def __init__(self, core: CoreCircuit) -> None:
        super().__init__(core, "clk", "rst", "wb_", wishbone.PORTS)

    def circuit(self) -> Module:
        m = Module()
        m.domains.sync = domain = ClockDomain()
        bus = wishbone.Wishbone()
        port = self.add_core(m, bus)
        m.d.comb += [
            domain.clk.eq(self.clk),
            domain.rst.eq(self.rst),
            port.read.eq(bus.read),
            port.refused.eq(bus.refused),
        ]
        return m
