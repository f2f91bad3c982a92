"""The queue behind every stream port."""

from __future__ import annotations

from amaranth import Module, Shape, Signal
from amaranth.hdl import ShapeLike
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import above, index_bits, pulses, wire
from tmhw.hw.lib.ram import Ram


class Fifo(Block):
    """A queue whose writer can take back the words that it has not yet committed.

    A word comes out `LATENCY` cycles after its commit, from a register, and one can come out in every cycle.
    Without its output register, it comes a cycle sooner and straight from the RAM.

    Members
    -------
    write : In
        A word to append. The writer must heed `room`.
    commit : In
        Releases all words so far, this cycle's too. Left unconnected, it is high.
    discard : In
        Drops the words since the last commit, this cycle's too. It wins over `commit`.
    awake : In
        There is no room while this is low. Left unconnected, it is high.
    room : Out
        While it is high, the reserve still fits, counting from this cycle's word. It comes from a register.
    read : Out
        The committed words, in order.
    empty : Out
        The queue holds no word, committed or not.
    """

    LATENCY = 1 + Ram.LATENCY + 1  #: The commit, the RAM and the output register.

    def __init__(self, shape: ShapeLike, depth: int, reserve: int, has_output_register: bool = True) -> None:
        self.has_output_register = has_output_register
        self.width, self.reserve = Shape.cast(shape).width, reserve
        self.depth = 1 << index_bits(depth + reserve)
        super().__init__(
            write=In(pulses(shape)),
            commit=In(1, init=1),
            discard=In(1),
            awake=In(1, init=1),
            room=Out(1),
            read=Out(stream.Signature(shape)),
            empty=Out(1),
        )

    def circuit(self) -> Module:
        m = Module()
        m.submodules.ram = ram = Ram(self.width, self.depth)
        pointer_bits = len(ram.w_addr) + 1  # the extra bit tells a full queue from an empty one
        head = Signal(pointer_bits)  # where the next word goes
        released = Signal(pointer_bits)  # the end of the committed words
        tail = Signal(pointer_bits)  # the next word to read
        fetched = Signal()  # the RAM's output holds a word

        next_head = wire(m, "next_head", head + self.write.valid, pointer_bits)
        m.d.comb += [ram.w_en.eq(self.write.valid), ram.w_addr.eq(head), ram.w_data.eq(self.write.payload)]
        with m.If(self.discard):
            m.d.sync += head.eq(released)
        with m.Else():
            m.d.sync += head.eq(next_head)
            with m.If(self.commit):
                m.d.sync += released.eq(next_head)
        # `room` is a cycle old, and that cycle may have added a word.
        level = wire(m, "level", head - tail, pointer_bits)
        m.d.sync += self.room.eq(self.awake & ~above(level, self.depth - self.reserve - 1))

        advance = wire(m, "advance", ~self.read.valid | self.read.ready)
        m.d.comb += [ram.r_en.eq((tail != released) & (~fetched | advance)), ram.r_addr.eq(tail)]
        m.d.sync += fetched.eq(ram.r_en | (fetched & ~advance))
        with m.If(ram.r_en):
            m.d.sync += tail.eq(tail + 1)
        if self.has_output_register:
            with m.If(advance):
                m.d.sync += self.read.valid.eq(fetched)
                with m.If(fetched):
                    m.d.sync += self.read.payload.eq(ram.r_data)
        else:
            m.d.comb += [self.read.valid.eq(fetched), self.read.payload.eq(ram.r_data)]
        m.d.comb += self.empty.eq((tail == head) & ~fetched & ~self.read.valid)
        return m
