"""What the top level of every core has, whatever its bus."""

from __future__ import annotations

from collections.abc import Mapping

from amaranth import ClockDomain, Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.ports import CoreCircuit
from tmhw.hw.lib.block import Block


class Adapter(Block):
    """Puts a core on a bus.

    Members
    -------
    error : Out
        High once the core has refused something that it was sent.
    has_model : Out
        High while the core holds a whole model.
    alarm : Out
        A novelty detector's verdict on the last sample that it watched.
    """

    has_own_clock = True
    keeps_its_ports = True

    def __init__(self, core: CoreCircuit, **ports: wiring.Member) -> None:
        self.core = core
        self.flags = ["error", *["has_model"] * core.with_images, *["alarm"] * core.with_alarm]
        super().__init__(**ports, **dict.fromkeys(self.flags, Out(1)))

    def with_core(self, clock: Value, reset: Value) -> Module:
        """A module that has the clock domain, the core, and the outputs that belong to no bus."""
        m = Module()
        m.domains.sync = domain = ClockDomain()
        m.submodules.core = core = self.core
        m.d.comb += [domain.clk.eq(clock), domain.rst.eq(reset)]
        m.d.comb += [getattr(self, name).eq(getattr(core, name)) for name in self.flags]
        return m

    def expose(self, m: Module, bus: Block, prefix: str, ports: Mapping[str, wiring.Member]) -> None:
        """Connect these ports of `bus` to the top's ports whose names have this prefix."""
        for name, member in ports.items():
            inner, outer = getattr(bus, name), getattr(self, prefix + name)
            m.d.comb += inner.eq(outer) if member.flow == In else outer.eq(inner)


def prefixed(prefix: str, ports: Mapping[str, wiring.Member]) -> dict[str, wiring.Member]:
    return {prefix + name: member for name, member in ports.items()}
