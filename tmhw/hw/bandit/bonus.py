"""The adaptive policy's optimism about the arms that it has seldom played."""

from __future__ import annotations

from amaranth import Module, Signal, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.interfaces import tallies
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import delayed, pulses, select, stage


class Bonus(Block):
    """Adds to each vote the margin, halved once for every two bits of the arm's number of entries.

    Members
    -------
    enabled, tallies : In
        The votes, and whether they are those of a decision.
    counts, margin : In
        Each arm's number of entries, and the margin in force.
    scores : Out
        The votes of a decision with their bonus, `LATENCY` cycles later.
    """

    LATENCY = 4

    def __init__(self, geometry: Geometry, capacity: int) -> None:
        g = geometry
        score = {"bank": g.bank_index_bits, "last": 1, "vote": signed(max(g.sum_bits, g.margin_bits + 1) + 1)}
        super().__init__(
            enabled=In(1),
            tallies=In(tallies(g)),
            counts=In(data.ArrayLayout(capacity.bit_length(), g.config.n_banks)),
            margin=In(g.margin_bits),
            scores=Out(pulses(data.StructLayout(score))),
        )

    def circuit(self) -> Module:
        m = Module()
        tally, score = self.tallies.p, self.scores.p
        count = stage(m, "count", select(tally.bank, self.counts))
        halvings = Signal(range(len(count) // 2 + 2), reset_less=True)
        m.d.sync += halvings.eq(0)
        for place, bit in enumerate(count):
            with m.If(bit):
                m.d.sync += halvings.eq(place // 2 + 1)
        bonus = stage(m, "bonus", select(halvings, [self.margin.shift_right(n) for n in range(len(count) // 2 + 2)]))
        m.d.comb += [
            self.scores.valid.eq(delayed(m, "valid", self.enabled & self.tallies.valid, self.LATENCY, reset=True)),
            score.bank.eq(delayed(m, "bank", tally.bank, self.LATENCY)),
            score.last.eq(delayed(m, "last", tally.last, self.LATENCY)),
            score.vote.eq(stage(m, "score", delayed(m, "vote", tally.vote, self.LATENCY - 1) + bonus)),
        ]
        return m
