"""The bandit's memory of what each arm has seen."""

from __future__ import annotations

from amaranth import Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import index_bits, select, stage, wire, wrapped
from tmhw.hw.lib.ram import Ram


class History(Block):
    """A ring of `capacity` entries for each arm, in block RAM. A full ring loses its oldest entry.

    `count` follows `arm` after a cycle, and `append` or `forget` after two; give those only once it has.
    `found` is the entry of that `age`, 0 being the newest, `LOOKUP` cycles after `age` and `count` have settled.
    """

    LOOKUP = 4

    def __init__(self, arms: int, capacity: int, width: int) -> None:
        self.arms, self.capacity = arms, capacity
        super().__init__(
            {"arm": In(index_bits(arms)), "append": In(1), "entry": In(width), "forget": In(1)}
            | {"count": Out(range(capacity + 1)), "age": In(index_bits(capacity)), "found": Out(width)}
        )

    def circuit(self) -> Module:
        m = Module()
        capacity = self.capacity
        m.submodules.ring = ring = Ram(len(self.entry), self.arms * capacity, block=True)
        counts = [Signal.like(self.count, name=f"count_{arm}") for arm in range(self.arms)]
        newest = [Signal.like(self.age, name=f"newest_{arm}") for arm in range(self.arms)]
        m.d.sync += self.count.eq(select(self.arm, counts))
        head = stage(m, "head", select(self.arm, newest))
        next_head = wire(m, "next_head", wrapped(head, capacity), len(head))
        next_count = wire(m, "next_count", Mux(self.forget, 0, self.count + (self.count != capacity)), len(self.count))
        for arm in range(self.arms):
            with m.If((self.append | self.forget) & (self.arm == arm)):
                m.d.sync += [counts[arm].eq(next_count), newest[arm].eq(next_head)]

        behind = head - self.age
        place = stage(m, "place", Mux(behind < 0, behind + capacity, behind), shape=len(head))
        address = len(ring.w_addr)
        m.d.comb += [
            ring.w_en.eq(stage(m, "appending", self.append, reset=True)),
            ring.w_addr.eq(stage(m, "write_address", next_head * self.arms + self.arm, shape=address)),
            ring.w_data.eq(self.entry),
            ring.r_en.eq(1),
            ring.r_addr.eq(stage(m, "read_address", place * self.arms + self.arm, shape=address)),
            self.found.eq(stage(m, "fetched", ring.r_data)),
        ]
        return m
