"""The ports that every core has."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from amaranth import ClockDomain, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Block


class Top(Block):
    """One clock, a synchronous active-low reset, a stream in, a stream out and an error flag, under AXI's names."""

    def __init__(self, in_bits: int, out_bits: int, more: dict[str, Any] | None = None) -> None:
        super().__init__(
            {"aclk": In(1), "aresetn": In(1)}
            | {"s_axis_tdata": In(in_bits), "s_axis_tlast": In(1), "s_axis_tvalid": In(1), "s_axis_tready": Out(1)}
            | {"m_axis_tdata": Out(out_bits), "m_axis_tlast": Out(1), "m_axis_tvalid": Out(1), "m_axis_tready": In(1)}
            | {**(more or {}), "error": Out(1)}
        )

    def clocked(self) -> Module:
        m = Module()
        m.domains.sync = domain = ClockDomain()
        m.d.comb += [domain.clk.eq(self.aclk), domain.rst.eq(~self.aresetn)]
        return m

    def expose(self, m: Module, prefix: str, block: wiring.Component, names: Iterable[str]) -> None:
        """Wire a block's ports to the top-level ports of the same names behind `prefix`."""
        for name in names:
            inner, outer = getattr(block, name), getattr(self, f"{prefix}_{name}")
            m.d.comb += inner.eq(outer) if block.signature.members[name].flow == In else outer.eq(inner)
