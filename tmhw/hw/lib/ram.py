"""The one memory primitive."""

from __future__ import annotations

from typing import Any

from amaranth import ClockSignal, Instance
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.logic import index_bits


class Ram(wiring.Component):
    """A simple dual-port RAM with no initial contents. `r_data` follows `r_addr` a cycle after `r_en`, and holds.

    Reading the address that is being written gives X in simulation, so no block can come to rely on a
    transparent port. It is an instance of the Verilog in ram.v.j2, which is also the one place to put a vendor's
    macro. With `block` it asks for block RAM; otherwise the synthesizer chooses.
    """

    def __init__(self, width: int, depth: int, block: bool = False) -> None:
        self.width, self.depth, self.block = width, max(2, depth), block
        address = In(index_bits(depth))
        super().__init__(
            {"w_en": In(1), "w_addr": address, "w_data": In(width), "r_en": In(1), "r_addr": address}
            | {"r_data": Out(width)}
        )

    def elaborate(self, platform: Any) -> Instance:
        inputs = {f"i_{name}": getattr(self, name) for name in ("w_en", "w_addr", "w_data", "r_en", "r_addr")}
        return Instance(
            platform.module_for(self),
            p_WIDTH=self.width,
            p_DEPTH=self.depth,
            p_ADDR=len(self.w_addr),
            i_clk=ClockSignal(),
            o_r_data=self.r_data,
            **inputs,
        )
