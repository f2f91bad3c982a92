"""The top levels of a core that has one memory-mapped port."""

from __future__ import annotations

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus import axi_lite, wishbone
from tmhw.hw.bus.adapter import Adapter, prefixed
from tmhw.hw.bus.mapped_port import MappedPort
from tmhw.hw.bus.ports import CoreCircuit


class _MappedAdapter(Adapter):
    """What the two buses share: a core whose beats are words, and its port.

    Members
    -------
    irq : Out
        High while a cause that IRQ_ENABLE names holds.
    """

    def add_port(self, m: Module, bus: axi_lite.AxiLite | wishbone.Wishbone) -> MappedPort:
        """Put the core's port behind `bus`."""
        m.submodules.bus = bus
        m.submodules.mapped_port = port = MappedPort(self.core.with_registers)
        wiring.connect(m, bus.access, port.access)
        wiring.connect(m, port.requests, self.core.requests)
        wiring.connect(m, self.core.replies, port.replies)
        m.d.comb += [port.error.eq(self.core.error), self.irq.eq(port.irq)]
        if self.core.with_registers:
            wiring.connect(m, port.registers, self.core.registers)
        return port


class AxiLiteAdapter(_MappedAdapter):
    """The core behind one AXI4-Lite port. There is one clock, and every output comes from a register.

    Members
    -------
    aclk, aresetn : In
        The clock, and a synchronous reset that is active low. One cycle of reset is enough.
    s_axil_* : In
        AXI4-Lite, for packets and registers. It takes whole words only.
    """

    def __init__(self, core: CoreCircuit) -> None:
        super().__init__(core, aclk=In(1), aresetn=In(1), **prefixed("s_axil_", axi_lite.PORTS), irq=Out(1))

    def circuit(self) -> Module:
        m, bus = self.with_core(self.aclk, ~self.aresetn), axi_lite.AxiLite()
        port = self.add_port(m, bus)
        self.expose(m, bus, "s_axil_", axi_lite.PORTS)
        m.d.comb += [port.read.eq(bus.arready), port.refused.eq(bus.refused)]
        return m


class WishboneAdapter(_MappedAdapter):
    """The core behind one Wishbone port. There is one clock. Every output but `wb_ack` comes from a register.

    Members
    -------
    clk, rst : In
        The clock, and a synchronous reset that is active high. One cycle of reset is enough.
    wb_* : In
        Wishbone B4 classic, for packets and registers. The address counts words, and it takes whole words only.
    """

    def __init__(self, core: CoreCircuit) -> None:
        super().__init__(core, clk=In(1), rst=In(1), **prefixed("wb_", wishbone.PORTS), irq=Out(1))

    def circuit(self) -> Module:
        m, bus = self.with_core(self.clk, self.rst), wishbone.Wishbone()
        port = self.add_port(m, bus)
        self.expose(m, bus, "wb_", wishbone.PORTS)
        m.d.comb += [port.read.eq(bus.read), port.refused.eq(bus.refused)]
        return m
