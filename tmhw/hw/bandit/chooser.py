"""Choosing an arm from the votes."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import index_bits, pulses, stage, wire
from tmhw.model.lfsr import WORD_BITS


class Chooser(Block):
    """The bandit's head. It picks, at random, one of the arms with the largest vote, or any arm when exploring.

    Members
    -------
    enabled : In
        The tallies are those of a decision, and not of a training step.
    tallies : In
        Every arm's vote, in order.
    explore : In
        All arms are candidates, whatever their votes.
    others, leaders : In, Out
        The candidates are those that do not have the largest vote, if there are any. `leaders` has a bit for each arm
        that does have it, just after the last tally. Only the adaptive policy uses these.
    draw : In
        Says which of the candidates is picked.
    decision : Out
        The arm. It comes `LATENCY` cycles after the last tally, and one more for each arm before it.
    """

    LATENCY = 3

    def __init__(self, geometry: Geometry, tallies: stream.Signature) -> None:
        self.arms = geometry.config.n_banks
        super().__init__(
            enabled=In(1),
            tallies=In(tallies),
            explore=In(1),
            others=In(1),
            leaders=Out(pulses(self.arms)),
            draw=In(WORD_BITS),
            decision=Out(pulses(index_bits(self.arms))),
        )

    def circuit(self) -> Module:
        m = Module()
        tally, arm = self.tallies.p, self.decision.payload
        best = Signal(tally.vote.shape())
        candidates = Signal(self.arms)  # a bit for each arm, shifted in from the top
        count = Signal(range(self.arms + 1))  # of the candidates
        to_skip = Signal(len(arm))  # candidates that come before the one that is picked
        walking = Signal()  # looking for that one, an arm in each cycle
        leads = wire(m, "leads", (tally.bank == 0) | (~self.explore & (tally.vote > best)))
        ties = wire(m, "ties", self.explore | (tally.vote == best))
        with m.If(self.enabled & self.tallies.valid):
            m.d.sync += candidates.eq(Cat(Mux(leads, 0, candidates[1:]), leads | ties))
            m.d.sync += [count.eq(Mux(leads, 1, count + ties)), best.eq(Mux(leads, tally.vote, best))]
        counted = stage(m, "counted", self.enabled & self.tallies.valid & tally.last, reset=True)
        found = wire(m, "found", walking & candidates[0] & (to_skip == 0))
        m.d.sync += [self.decision.valid.eq(found), walking.eq(counted | (walking & ~found))]
        m.d.comb += [self.leaders.valid.eq(counted), self.leaders.payload.eq(candidates)]
        with m.If(counted):
            turns = wire(m, "turns", self.others & (count != self.arms))
            choices = wire(m, "choices", Mux(turns, self.arms - count, count), len(count))
            m.d.sync += [to_skip.eq((self.draw * choices)[WORD_BITS:]), arm.eq(0)]
            m.d.sync += candidates.eq(Mux(turns, ~candidates, candidates))
        with m.Elif(walking & ~found):
            m.d.sync += [to_skip.eq(to_skip - candidates[0]), candidates.eq(candidates[1:]), arm.eq(arm + 1)]
        return m
