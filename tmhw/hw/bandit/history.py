"""The bandit's memory of what each arm has seen."""

from __future__ import annotations

from collections.abc import Sequence

from amaranth import Module, Mux, Signal
from amaranth.hdl import ShapeLike
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import index_bits, select, stage, wire, wrapped
from tmhw.hw.lib.ram import Ram
from tmhw.model.trend import KEPT_ENTRIES


class HistoryRam(Block):
    """A ring of entries for each arm, in block RAM. A full ring loses its oldest entry.

    Members
    -------
    arm : In
        The arm whose ring the other ports are about.
    count : Out
        Its number of entries. It follows `arm` after one cycle, and `append` or `forget` after two.
    append, entry : In
        Adds an entry, which must hold for the next cycle too. Wait until `count` has followed `arm`.
    forget : In
        Empties the ring. Wait as for `append`.
    age : In
        Which entry to look up, where 0 is the newest.
    found : Out
        That entry, `LOOKUP` cycles after `age` and `count` have settled.
    counts, trim, kept : Out, In, In
        Every arm's number of entries, and a strobe that cuts every ring to its `kept` newest.
        Only the adaptive policy has these.
    """

    LOOKUP = 2 + Ram.LATENCY + 1  #: The place, the address, the RAM and the output register.

    def __init__(
        self,
        arms: int,
        capacity: int,
        entry: ShapeLike,
        preload: Sequence[Sequence[int]] | None = None,
        as_a_whole: bool = False,
    ) -> None:
        """`preload` has each arm's entries, oldest first. A reset brings back their number, but not what they were."""
        self.arms, self.capacity, self.preload = arms, capacity, preload
        self.as_a_whole = as_a_whole
        whole = {
            "counts": Out(data.ArrayLayout(capacity.bit_length(), arms)),
            "trim": In(1),
            "kept": In(range(KEPT_ENTRIES + 1)),
        }
        super().__init__(
            arm=In(index_bits(arms)),
            count=Out(range(capacity + 1)),
            append=In(1),
            entry=In(entry),
            forget=In(1),
            age=In(index_bits(capacity)),
            found=Out(entry),
            **(whole if as_a_whole else {}),
        )

    def circuit(self) -> Module:
        m = Module()
        capacity = self.capacity
        known = self.preload or [[]] * self.arms
        contents = None
        if self.preload:
            contents = [entries[at] if at < len(entries) else 0 for at in range(capacity) for entries in known]
        m.submodules.ring = ring = Ram(self.entry.shape(), self.arms * capacity, True, contents)
        counts = [Signal.like(self.count, name=f"count_{arm}", init=len(known[arm])) for arm in range(self.arms)]
        newest = [
            Signal.like(self.age, name=f"newest_{arm}", init=max(0, len(known[arm]) - 1)) for arm in range(self.arms)
        ]
        m.d.sync += self.count.eq(select(self.arm, counts))
        head = stage(m, "head", select(self.arm, newest))
        next_head = wire(m, "next_head", wrapped(head, capacity), len(head))
        next_count = wire(m, "next_count", Mux(self.forget, 0, self.count + (self.count != capacity)), len(self.count))
        for arm in range(self.arms):
            with m.If((self.append | self.forget) & (self.arm == arm)):
                m.d.sync += [counts[arm].eq(next_count), newest[arm].eq(next_head)]
            if self.as_a_whole:
                m.d.comb += self.counts[arm].eq(counts[arm])
                with m.If(self.trim & (counts[arm] > self.kept)):
                    m.d.sync += counts[arm].eq(self.kept)

        behind = head - self.age
        place = stage(m, "place", Mux(behind < 0, behind + capacity, behind), shape=len(head))
        address = len(ring.w_addr)  # the rings are interleaved: place p of arm a is at p * arms + a
        m.d.comb += [
            ring.w_en.eq(stage(m, "appending", self.append, reset=True)),
            ring.w_addr.eq(stage(m, "write_address", next_head * self.arms + self.arm, shape=address)),
            ring.w_data.eq(self.entry),
            ring.r_en.eq(1),
            ring.r_addr.eq(stage(m, "read_address", place * self.arms + self.arm, shape=address)),
            self.found.eq(stage(m, "fetched", ring.r_data)),
        ]
        return m
