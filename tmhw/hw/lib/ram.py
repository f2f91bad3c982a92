"""The one memory primitive."""

from __future__ import annotations

from amaranth import ClockSignal, Instance, Module, Shape, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Platform
from tmhw.hw.lib.logic import index_bits

_INPUTS = ("w_en", "w_addr", "w_data", "r_en", "r_addr")


class Ram(wiring.Component):
    """A simple dual-port RAM with no initial contents.

    In Verilog it is an instance of one small module, which is also the one place to put a vendor's macro. Reading the
    address that is being written gives X under Icarus, so no block can come to rely on a transparent port. With
    `block` it asks for block RAM; otherwise the synthesizer chooses.

    Members
    -------
    w_en, w_addr, w_data : In
        `w_data` is stored at `w_addr` when `w_en` is high.
    r_en, r_addr : In
        The word at `r_addr` is read when `r_en` is high.
    r_data : Out
        That word, a cycle later. It holds until the next read.
    """

    LATENCY = 1

    def __init__(self, shape: ShapeLike, depth: int, block: bool = False) -> None:
        self.width, self.depth, self.block = Shape.cast(shape).width, max(2, depth), block
        super().__init__(
            {
                "w_en": In(1),
                "w_addr": In(index_bits(depth)),
                "w_data": In(shape),
                "r_en": In(1),
                "r_addr": In(index_bits(depth)),
                "r_data": Out(shape),
            }
        )

    def elaborate(self, platform: Platform | None) -> Instance | Module:
        if platform is None:
            return self._for_simulation()
        return Instance(
            platform.module_for(self),
            p_WIDTH=self.width,
            p_DEPTH=self.depth,
            p_ADDR=len(self.w_addr),
            i_clk=ClockSignal(),
            **{f"i_{name}": Value.cast(getattr(self, name)) for name in _INPUTS},
            o_r_data=Value.cast(self.r_data),
        )

    def _for_simulation(self) -> Module:
        m = Module()
        m.submodules.words = words = memory.Memory(shape=self.width, depth=self.depth, init=[])
        write, read = words.write_port(), words.read_port()
        m.d.comb += [write.en.eq(self.w_en), write.addr.eq(self.w_addr), write.data.eq(self.w_data)]
        m.d.comb += [read.en.eq(self.r_en), read.addr.eq(self.r_addr), self.r_data.eq(read.data)]
        return m
