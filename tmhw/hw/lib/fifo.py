"""The queue behind every stream port."""

from __future__ import annotations

from amaranth import Module, Signal
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import above, index_bits, wire
from tmhw.hw.lib.ram import Ram


class Fifo(Block):
    """A queue whose writer can take back the words since its last `commit`.

    `write` appends `w_data`; `commit` releases all words so far, this cycle's too; `discard` drops the others
    and wins over both. `room` is a register: while it is high, `reserve` more words fit, counting from this
    cycle's. A word comes out three cycles after its commit, from a register, one a cycle.
    """

    LATENCY = 3

    def __init__(self, width: int, depth: int, reserve: int) -> None:
        self.width, self.reserve = width, reserve
        self.depth = 1 << index_bits(depth + reserve)
        writer = {"write": In(1), "w_data": In(width), "commit": In(1, init=1), "discard": In(1), "room": Out(1)}
        super().__init__(writer | {"valid": Out(1), "ready": In(1), "data": Out(width), "empty": Out(1)})

    def circuit(self) -> Module:
        m = Module()
        m.submodules.ram = ram = Ram(self.width, self.depth)
        bits = len(ram.w_addr) + 1
        head = Signal(bits)
        released = Signal(bits)
        tail = Signal(bits)
        fetched = Signal()

        next_head = wire(m, "next_head", head + self.write, bits)
        with m.If(self.discard):
            m.d.sync += head.eq(released)
        with m.Else():
            m.d.sync += head.eq(next_head)
            with m.If(self.commit):
                m.d.sync += released.eq(next_head)
        # `room` is a cycle old, and that cycle may have added a word.
        m.d.sync += self.room.eq(~above(wire(m, "level", head - tail, bits), self.depth - self.reserve - 1))

        advance = wire(m, "advance", ~self.valid | self.ready)
        m.d.comb += [ram.w_en.eq(self.write), ram.w_addr.eq(head), ram.w_data.eq(self.w_data), ram.r_addr.eq(tail)]
        m.d.comb += ram.r_en.eq((tail != released) & (~fetched | advance))
        m.d.sync += fetched.eq(ram.r_en | fetched & ~advance)
        with m.If(ram.r_en):
            m.d.sync += tail.eq(tail + 1)
        with m.If(advance):
            m.d.sync += self.valid.eq(fetched)
            with m.If(fetched):
                m.d.sync += self.data.eq(ram.r_data)
        m.d.comb += self.empty.eq((tail == head) & ~fetched & ~self.valid)
        return m
