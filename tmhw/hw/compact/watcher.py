"""What a compact novelty detector does with each sample that it watches. `tmhw.model.watch` specifies it."""

from __future__ import annotations

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.regmap import Register
from tmhw.hw.compact.layout import Layout
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import pulses, select, stage, wire
from tmhw.hw.lib.ram import Ram
from tmhw.model.watch import MAX_RANK, MAX_SAMPLES, Phase, Schedule

VERDICT = data.StructLayout({"is_watching": 1, "learns": 1})


def scores(layout: Layout) -> stream.Signature:
    return stream.Signature(data.StructLayout({"score": layout.geometry.margin_bits, "may_learn": 1}))


def watch_registers(layout: Layout, schedule: Schedule) -> list[Register]:
    phase = Phase.LEARNING if layout.geometry.preload is None else Phase.WATCHING
    learn, level, rank, pace = schedule
    return [
        Register("PHASE", 0x40, "ro", "0 learning; 1 setting the level; 2 watching", phase.value, high=3),
        Register("SCORE", 0x44, "ro", "That of the last sample of WATCH", high=(1 << layout.geometry.margin_bits) - 1),
        Register("LEARN_SAMPLES", 0x48, "rw", "The samples of phase 0", learn, MAX_SAMPLES, 1),
        Register("LEVEL_SAMPLES", 0x4C, "rw", "The samples of phase 1", level, MAX_SAMPLES, 1),
        Register("LEVEL_RANK", 0x50, "rw", "MARGIN goes just above their n-th highest score", rank, MAX_RANK, 1),
        Register("PACE", 0x54, "rw", "In phase 2, learn every n-th sample with no alarm; 0 is none", pace, MAX_SAMPLES),
    ]  # fmt: skip


class Watcher(Block):
    """Counts the samples of each phase, keeps the highest scores while it sets the level, and raises the alarm.

    Members
    -------
    scores, verdict : In, Out
        A sample's score; and, from when that is taken until the next, what is to become of the sample.
    learn_samples, level_samples, level_rank, pace, margin : In
        The registers of those names.
    phase, score : Out
        Likewise.
    new_level : Out
        Writes MARGIN.
    has_been_given, is_damaged : In
        The host has written a model, so there is nothing to learn; and the core has lost its model.
    alarm : Out
        The last sample was strange, or came while there was no model to judge it.

    States
    ------
    IDLE
        Waits for a score.
    READ
        Reads one of the highest scores so far.
    SWAP
        Leaves the higher of that and the score at hand in its place, and goes on with the lower.
    COUNT
        Counts the sample, and ends a phase.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout, level, samples = layout, layout.geometry.margin_bits, MAX_SAMPLES.bit_length()
        settings = dict.fromkeys(("learn_samples", "level_samples", "pace"), In(samples))
        settings |= {"level_rank": In(MAX_RANK.bit_length()), "margin": In(level), "new_level": Out(pulses(level))}
        first = Phase.LEARNING if layout.geometry.preload is None else Phase.WATCHING
        status = {"phase": Out(2, init=first.value), "score": Out(level), "alarm": Out(1)}
        model = {"has_been_given": In(1), "is_damaged": In(1)}
        super().__init__(scores=In(scores(layout)), verdict=Out(VERDICT), **settings, **status, **model)

    def circuit(self) -> Module:
        m = Module()
        m.submodules.highest = highest = Ram(len(self.score), MAX_RANK + 1, block=True)
        count, at_hand, place = Signal.like(self.pace), Signal.like(self.score), Signal.like(self.level_rank)
        sample, watching = self.scores.p, self.phase[1]
        wanted = stage(m, "wanted", select(self.phase, [self.learn_samples, self.level_samples, self.pace]))
        following = wire(m, "following", count + 1)
        ends = stage(m, "ends", following >= wanted)
        kept = wire(m, "kept", Mux(count.any(), highest.r_data, 0))  # The first sample of the phase clears the list.
        is_higher = wire(m, "is_higher", at_hand > kept)
        m.d.comb += [
            highest.r_addr.eq(place),
            highest.w_addr.eq(place),
            highest.w_data.eq(Mux(is_higher, at_hand, kept)),
        ]
        m.d.comb += self.new_level.payload.eq(at_hand + 1)

        with m.FSM(name="watch"):
            with m.State("IDLE"), m.If(self.scores.valid):
                m.d.sync += [self.score.eq(sample.score), at_hand.eq(sample.score), place.eq(0)]
                m.d.sync += self.alarm.eq((watching & (sample.score >= self.margin)) | self.is_damaged)
                m.next = "COUNT"
                with m.If(self.phase[0] & sample.may_learn):
                    m.next = "READ"
            with m.State("READ"):
                m.d.comb += highest.r_en.eq(1)
                m.next = "SWAP"
            with m.State("SWAP"):
                is_last = wire(m, "is_last", place + 1 >= self.level_rank)
                m.d.comb += highest.w_en.eq(1)
                # After the last place, the score at hand is the one that stays there.
                m.d.sync += [at_hand.eq(Mux(is_higher ^ is_last, kept, at_hand)), place.eq(place + 1)]
                m.next = "READ"
                with m.If(is_last):
                    m.next = "COUNT"
            with m.State("COUNT"):
                counts = wire(m, "counts", sample.may_learn & ~self.alarm & (~watching | self.pace.any()))
                m.d.comb += [self.scores.ready.eq(1), self.new_level.valid.eq(counts & ends & self.phase[0])]
                m.d.sync += self.verdict.is_watching.eq(watching)
                m.d.sync += self.verdict.learns.eq(counts & Mux(watching, ends, ~self.phase[0]))
                with m.If(counts):
                    m.d.sync += [count.eq(Mux(ends, 0, following)), self.phase.eq(self.phase + (ends & ~watching))]
                m.next = "IDLE"
        with m.If(self.has_been_given):
            m.d.sync += [self.phase.eq(Phase.WATCHING), count.eq(0)]
        return m
