"""The one memory primitive, and a deep memory made of it."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from amaranth import ClockSignal, Instance, Module, ResetSignal, Shape, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import index_bits

_INPUTS = ("w_en", "w_addr", "w_data", "r_en", "r_addr")
_BITS_IN_A_BLOCK = 1 << 14  # of an ECP5 or a 7-series part, without the parity bits


class Memory(NamedTuple):
    """The shape of a RAM, which is all that an estimate of area needs to know of it."""

    width: int
    depth: int
    asks_for_block_ram: bool = False


class RamPlatform(Protocol):
    """What a RAM asks of whoever turns it into Verilog. Amaranth's simulator passes None instead."""

    def module_for(self, ram: Ram) -> str:
        """The name of the Verilog module that `ram` is an instance of."""


def _ports(shape: ShapeLike, depth: int) -> dict[str, wiring.Member]:
    address = In(index_bits(depth))
    write = {"w_en": In(1), "w_addr": address, "w_data": In(shape)}
    return write | {"r_en": In(1), "r_addr": address, "r_data": Out(shape)}


class Ram(wiring.Component):
    """A simple dual-port RAM.

    In Verilog it is an instance of one small module, which is also the one place to put a vendor's macro. Reading the
    address that is being written gives X under Icarus, so no block can come to rely on a transparent port. With
    `block` it asks for block RAM; otherwise the synthesizer chooses.

    With `contents` it holds those words when the FPGA is configured, and has a module of its own. It then takes no
    write during reset, so that registers that power up in any state cannot harm them.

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

    def __init__(
        self, shape: ShapeLike, depth: int, block: bool = False, contents: Sequence[int] | None = None
    ) -> None:
        self.contents = contents
        self.width, self.depth, self.block = Shape.cast(shape).width, max(2, depth), block
        super().__init__(_ports(shape, depth))

    def elaborate(self, platform: RamPlatform | None) -> Instance | Module:
        if platform is None:
            return self._for_simulation()
        return Instance(
            platform.module_for(self),
            **(
                {"p_WIDTH": self.width, "p_DEPTH": self.depth, "p_ADDR": len(self.w_addr)}
                if self.contents is None
                else {}
            ),
            i_clk=ClockSignal(),
            **{f"i_{name}": Value.cast(getattr(self, name)) for name in _INPUTS},
            **({} if self.contents is None else {"i_rst": ResetSignal()}),
            o_r_data=Value.cast(self.r_data),
        )

    def _for_simulation(self) -> Module:
        m = Module()
        m.submodules.words = words = memory.Memory(shape=self.width, depth=self.depth, init=self.contents or [])
        write, read = words.write_port(), words.read_port()
        m.d.comb += [write.en.eq(self.w_en), write.addr.eq(self.w_addr), write.data.eq(self.w_data)]
        m.d.comb += [read.en.eq(self.r_en), read.addr.eq(self.r_addr), self.r_data.eq(read.data)]
        return m


def slice_widths(width: int, depth: int) -> list[int]:
    """The widths of the block RAMs that stand side by side for a memory of this shape.

    A synthesizer builds a deep memory from shallow, wide blocks, which can use their parity bits, and joins those with
    a multiplexer. Narrow blocks of the full depth take an eighth more RAM, but need no multiplexer, which would be a
    large core's slowest path. They are used if the words nearly fill them. Eight of them can be one memory, since the
    parity bits cannot save a block there. That matters for initial contents, of which Yosys is slow to read each word.
    """
    full_depth = 1 << index_bits(depth)
    each = _BITS_IN_A_BLOCK // full_depth
    if not 1 <= each <= 4 or depth < 0.9 * full_depth or width < 16 * each:
        return [width]
    eights, rest = divmod(width, 8 * each)
    return [8 * each] * eights + [min(each, rest - at) for at in range(0, rest, each)]


class SlicedRam(Block):
    """A deep RAM, made of narrow block RAMs side by side so that no multiplexer follows them.

    Members
    -------
    w_en, w_addr, w_data : In
        `w_data` is stored at `w_addr` when `w_en` is high.
    r_en, r_addr : In
        The word at `r_addr` is read when `r_en` is high.
    r_data : Out
        That word, a cycle later. It holds until the next read.
    """

    def __init__(self, width: int, depth: int, contents: Sequence[int] | None = None) -> None:
        self.depth, self.contents = depth, contents
        super().__init__(**_ports(width, depth))

    def circuit(self) -> Module:
        m = Module()
        edges = [0, *itertools.accumulate(slice_widths(len(self.w_data), self.depth))]
        for i, (low, high) in enumerate(itertools.pairwise(edges)):
            written, read = self.w_data[low:high], self.r_data[low:high]
            contents = self.contents and [word >> low & (1 << high - low) - 1 for word in self.contents]
            m.submodules[f"slice_{i}"] = ram = Ram(len(written), self.depth, True, contents)
            m.d.comb += [ram.w_en.eq(self.w_en), ram.w_addr.eq(self.w_addr), ram.w_data.eq(written)]
            m.d.comb += [ram.r_en.eq(self.r_en), ram.r_addr.eq(self.r_addr), read.eq(ram.r_data)]
        return m


def large_ram(width: int, depth: int, contents: Sequence[int] | None = None) -> Ram | SlicedRam:
    """Block RAM of this shape, in the slices that `slice_widths` gives."""
    if len(slice_widths(width, depth)) == 1:
        return Ram(width, depth, True, contents)
    return SlicedRam(width, depth, contents)
