"""The large single-port RAM of an iCE40 UltraPlus."""

from __future__ import annotations

from typing import Protocol

from amaranth import ClockSignal, Instance, Module, Mux
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.logic import index_bits


class SpramPlatform(Protocol):
    def module_for_spram(self, ram: Spram) -> str:
        """The name of the Verilog module that every such RAM is an instance of."""


class Spram(wiring.Component):
    """One block of 256 kbit, which has no initial contents. In Verilog it is plain code that Yosys maps to the block.

    Members
    -------
    en, addr : In
        A cycle in which `en` is high reads or writes the word at `addr`.
    w_nibbles, w_data : In
        It writes the nibbles of `w_data` that these bits name, and reads if they name none.
    r_data : Out
        The word that was read, a cycle later. It holds until the next access, and is unknown after a write.
    """

    WIDTH, DEPTH, NIBBLE = 16, 1 << 14, 4

    def __init__(self) -> None:
        write = {"w_nibbles": In(self.WIDTH // self.NIBBLE), "w_data": In(self.WIDTH)}
        super().__init__({"en": In(1), "addr": In(index_bits(self.DEPTH)), **write, "r_data": Out(self.WIDTH)})

    def elaborate(self, platform: SpramPlatform | None) -> Instance | Module:
        if platform is not None:
            inputs = {f"i_{name}": getattr(self, name) for name in ("en", "addr", "w_nibbles", "w_data")}
            return Instance(platform.module_for_spram(self), i_clk=ClockSignal(), **inputs, o_r_data=self.r_data)
        m = Module()
        m.submodules.words = words = memory.Memory(shape=self.WIDTH, depth=self.DEPTH, init=[])
        write, read = words.write_port(granularity=self.NIBBLE), words.read_port()
        m.d.comb += [write.en.eq(Mux(self.en, self.w_nibbles, 0)), write.addr.eq(self.addr), write.data.eq(self.w_data)]
        m.d.comb += [read.en.eq(self.en), read.addr.eq(self.addr), self.r_data.eq(read.data)]
        return m
