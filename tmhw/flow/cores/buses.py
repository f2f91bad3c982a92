"""The buses that a core can be put on."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from tmhw.hw.bus.axi import AxiAdapter
from tmhw.hw.bus.mapped import AxiLiteAdapter, WishboneAdapter
from tmhw.hw.bus.port_map import PORT_REGISTERS
from tmhw.hw.bus.ports import CoreCircuit
from tmhw.hw.bus.regmap import Register
from tmhw.hw.lib.block import Block


class Bus(NamedTuple):
    name: str
    adapter: Callable[[CoreCircuit], Block]
    clock: str  #: The name of the clock's port.
    registers: tuple[Register, ...] = ()  #: Those that the bus adds to the core's own.

    @property
    def mapped(self) -> bool:
        """Whether packets pass through registers, and not through streams."""
        return bool(self.registers)


USUAL_BUS = Bus("axi-stream", AxiAdapter, "aclk")
BUSES = {
    bus.name: bus
    for bus in (
        USUAL_BUS,
        Bus("axi-lite", AxiLiteAdapter, "aclk", PORT_REGISTERS),
        Bus("wishbone", WishboneAdapter, "clk", PORT_REGISTERS),
    )
}
