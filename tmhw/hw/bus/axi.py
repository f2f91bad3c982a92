"""The top level of a core with AXI ports."""

from __future__ import annotations

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus import axi_lite
from tmhw.hw.bus.adapter import Adapter, prefixed
from tmhw.hw.bus.ports import CoreCircuit


class AxiAdapter(Adapter):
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
    """

    def __init__(self, core: CoreCircuit) -> None:
        requests = {"data": In(core.request_bits), "last": In(1), "valid": In(1), "ready": Out(1)}
        replies = {"data": Out(core.reply_bits), "last": Out(1), "valid": Out(1), "ready": In(1)}
        streams = prefixed("s_axis_t", requests) | prefixed("m_axis_t", replies)
        registers = prefixed("s_axil_", axi_lite.PORTS) if core.with_registers else {}
        super().__init__(core, aclk=In(1), aresetn=In(1), **streams, **registers)

    def circuit(self) -> Module:
        m, core = self.with_core(self.aclk, ~self.aresetn), self.core
        m.d.comb += [
            core.requests.p.data.eq(self.s_axis_tdata),
            core.requests.p.last.eq(self.s_axis_tlast),
            core.requests.valid.eq(self.s_axis_tvalid),
            self.s_axis_tready.eq(core.requests.ready),
            self.m_axis_tdata.eq(core.replies.p.data),
            self.m_axis_tlast.eq(core.replies.p.last),
            self.m_axis_tvalid.eq(core.replies.valid),
            core.replies.ready.eq(self.m_axis_tready),
        ]
        if core.with_registers:
            m.submodules.register_bus = bus = axi_lite.AxiLite()
            wiring.connect(m, bus.access, core.registers)
            self.expose(m, bus, "s_axil_", axi_lite.PORTS)
        return m
