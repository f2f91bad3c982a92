"""Choosing an arm from the votes."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.vote import tally_signature
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import index_bits, stage, wire
from tmhw.model.lfsr import WORD_BITS


class Chooser(Block):
    """Any arm if `explore`, else any of those with the largest vote: the 16-bit `draw` says which.

    It follows the tallies while `enabled`. `valid` is high for a cycle, `arm` + 3 cycles after the last.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.arms = geometry.config.n_banks
        super().__init__(
            {"enabled": In(1), "tally": In(tally_signature(geometry)), "explore": In(1), "draw": In(WORD_BITS)}
            | {"valid": Out(1), "arm": Out(index_bits(self.arms))}
        )

    def circuit(self) -> Module:
        m = Module()
        tally = self.tally
        best = Signal.like(tally.vote, name="best")
        candidates = Signal(self.arms)
        count = Signal(range(self.arms + 1))
        to_skip = Signal.like(self.arm, name="to_skip")
        walking = Signal()
        leads = wire(m, "leads", (tally.bank == 0) | ~self.explore & (tally.vote > best))
        ties = wire(m, "ties", self.explore | (tally.vote == best))
        with m.If(self.enabled & tally.valid):
            m.d.sync += candidates.eq(Cat(Mux(leads, 0, candidates[1:]), leads | ties))
            m.d.sync += [count.eq(Mux(leads, 1, count + ties)), best.eq(Mux(leads, tally.vote, best))]
        counted = stage(m, "counted", self.enabled & tally.valid & tally.last, reset=True)
        found = wire(m, "found", walking & candidates[0] & (to_skip == 0))
        m.d.sync += [self.valid.eq(found), walking.eq(counted | walking & ~found)]
        with m.If(counted):
            m.d.sync += [to_skip.eq((self.draw * count)[WORD_BITS:]), self.arm.eq(0)]
        with m.Elif(walking & ~found):
            m.d.sync += [to_skip.eq(to_skip - candidates[0]), candidates.eq(candidates[1:]), self.arm.eq(self.arm + 1)]
        return m
