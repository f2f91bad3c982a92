"""The top level of a core with AXI ports."""

from __future__ import annotations

from amaranth import ClockDomain, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus import axi_lite
from tmhw.hw.bus.ports import CoreCircuit
from tmhw.hw.lib.block import Block


class AxiAdapter(Block):
    """The core behind its AXI ports. There is one clock, and every output comes from a register.

    Members
    -------
    aclk, aresetn : In
        The clock, and a synchronous reset that is active low. One cycle of reset is enough.
    s_axis_* : In
        AXI4-Stream from the host.
    m_axis_* : Out
        AXI4-Stream to the host.
    s_axil_* : In
        AXI4-Lite to the registers. It takes whole words only.
    error : Out
        High once the core has refused something that it was sent.
    has_model : Out
        High while the core holds a whole model.
    """

    has_own_clock = True
    keeps_its_ports = True

    def __init__(self, core: CoreCircuit) -> None:
        self.core = core
        members = {
            "aclk": In(1),
            "aresetn": In(1),
            "s_axis_tdata": In(core.request_bits),
            "s_axis_tlast": In(1),
            "s_axis_tvalid": In(1),
            "s_axis_tready": Out(1),
            "m_axis_tdata": Out(core.reply_bits),
            "m_axis_tlast": Out(1),
            "m_axis_tvalid": Out(1),
            "m_axis_tready": In(1),
        }
        if core.with_registers:
            members |= {f"s_axil_{name}": member for name, member in axi_lite.PORTS.items()}
        super().__init__(members | {"error": Out(1)} | ({"has_model": Out(1)} if core.with_images else {}))

    def circuit(self) -> Module:
        m = Module()
        m.domains.sync = domain = ClockDomain()
        m.submodules.core = core = self.core
        m.d.comb += [
            domain.clk.eq(self.aclk),
            domain.rst.eq(~self.aresetn),
            core.requests.p.data.eq(self.s_axis_tdata),
            core.requests.p.last.eq(self.s_axis_tlast),
            core.requests.valid.eq(self.s_axis_tvalid),
            self.s_axis_tready.eq(core.requests.ready),
            self.m_axis_tdata.eq(core.replies.p.data),
            self.m_axis_tlast.eq(core.replies.p.last),
            self.m_axis_tvalid.eq(core.replies.valid),
            core.replies.ready.eq(self.m_axis_tready),
            self.error.eq(core.error),
        ]
        if core.with_images:
            m.d.comb += self.has_model.eq(core.has_model)
        if core.with_registers:
            m.submodules.register_bus = bus = axi_lite.AxiLite()
            wiring.connect(m, bus.access, core.registers)
            for name, member in axi_lite.PORTS.items():
                inner, outer = getattr(bus, name), getattr(self, f"s_axil_{name}")
                m.d.comb += inner.eq(outer) if member.flow == In else outer.eq(inner)
        return m
