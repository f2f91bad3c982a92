"""One step of a Tsetlin Machine: evaluate banks, then train up to two of them."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring

from tmhw.hw.datapath import interfaces
from tmhw.hw.datapath.banks import Banks
from tmhw.hw.datapath.head import head_class
from tmhw.hw.datapath.plan import DatapathCircuit, DatapathPlan
from tmhw.hw.datapath.pool import Pool, pool_class
from tmhw.hw.datapath.sampler import Sampler
from tmhw.hw.datapath.selector import Selector
from tmhw.hw.datapath.vote import Vote
from tmhw.hw.lib.logic import is_last, select, stage, transfers, wire
from tmhw.hw.lib.ram import Memory, Ram


class SeparatePlan(DatapathPlan):
    """The datapath of a machine in which each bank has a pool of its own."""

    def circuit(self) -> Datapath:
        return Datapath(self)

    def evaluation_cycles(self, banks: int) -> int:
        g = self.geometry
        return banks * g.groups * g.words + pool_class(g).latency(g) + Vote.latency(g)

    def longest_feedback(self, lessons: int) -> int:
        """A lesson is at its longest when every clause changes."""
        g = self.geometry
        # The last clause leaves the selector, is taken by the banks, and the lesson is ticked off.
        handovers = 3
        # With several banks the selector cannot start until the LFSRs have been swapped.
        start = Sampler.swap_cycles(g) + Selector.LATENCY if g.config.n_banks > 1 else 0
        return lessons * (start + g.config.n_clauses * g.words + handovers)

    @property
    def memories(self) -> list[Memory]:
        activity = Memory(2 * self.geometry.columns, 2 * max(2, self.geometry.groups))
        return [*self.include_memories, *self.clause_memories, activity]


class Datapath(DatapathCircuit):
    """Carries out one step at a time: the pool and the vote evaluate banks, and up to two of those get feedback.

    Each bank that learns is a lesson. The first lesson is learnt while later banks are still being evaluated.
    """

    def literals_of(self, sample: Value) -> Value:
        """The bits, and then their negations."""
        return Cat(sample, ~sample)

    def learning_vote(self, vote: Value) -> Value:
        """The value from which a bank's voting error is taken."""
        return vote

    def circuit(self) -> Module:
        m = Module()
        g, step = self.geometry, self.steps.p
        m.submodules.pool = pool = pool_class(g)(g)
        m.submodules.vote = vote = Vote(g)
        m.submodules.sampler = sampler = Sampler(g)
        m.submodules.selector = selector = Selector(g)
        m.submodules.banks = banks = Banks(g)
        wiring.connect(m, pool.upcoming, vote.upcoming)
        wiring.connect(m, pool.outputs, vote.outputs)
        wiring.connect(m, vote.tallies, wiring.flipped(self.tallies))
        wiring.connect(m, selector.choices, sampler.choices)
        wiring.connect(m, selector.chosen, banks.chosen)
        wiring.connect(m, banks.events, sampler.events)
        wiring.connect(m, banks.written, pool.written)
        wiring.connect(m, banks.written, vote.written)
        wiring.connect(m, wiring.flipped(self.access), banks.access)

        # What holds for the whole step.
        start = wire(m, "start", transfers(self.steps))
        literals = wire(m, "literals", self.literals_of(stage(m, "sample", step.sample, start)))
        margin = stage(m, "step_margin", self.margin, start)
        first_target = stage(m, "first_target", step.lessons.target, start)
        lesson_banks = [stage(m, "first_bank", step.lessons.bank, start)]
        if g.config.n_banks > 1:
            lesson_banks.append(stage(m, "second_bank", step.lessons.second_bank, start))
        m.d.comb += [
            pool.literals.eq(literals),
            banks.literals.eq(literals),
            selector.margin.eq(margin),
            sampler.highest_rare.eq(stage(m, "highest_rare", self.threshold - 1, start, shape=g.config.draw_bits)),
        ]

        # The lessons, one after the other.
        waiting = Signal(len(lesson_banks))  # a bit for each lesson that has yet to be learnt
        learning = Signal()  # the selector has started on the first of those
        lesson = wire(m, "lesson", ~waiting[0] if len(lesson_banks) > 1 else 0, 1)
        lesson_bank = wire(m, "lesson_bank", select(lesson, lesson_banks))
        m.d.comb += [
            selector.start.eq(waiting.any() & ~learning & sampler.streams.present),
            selector.first_row.eq(stage(m, "lesson_row", lesson_bank * g.groups, shape=g.row_index_bits)),
        ]
        with m.If(selector.start):
            m.d.sync += learning.eq(1)
        with m.Elif(learning & ~selector.busy & ~banks.addressing):
            m.d.sync += [learning.eq(0), waiting.eq(waiting & (waiting - 1))]
        with m.If(start):
            m.d.sync += waiting.eq(Cat(step.learn, step.learn & step.lessons.pair))

        # What each lesson's evaluation leaves for the selector: the clauses' activity, and the voting error.
        m.submodules.activity = activity = Ram(interfaces.activity_layout(g), 2 * max(2, g.groups))
        evaluated = [waiting[i] & (pool.outputs.p.bank == bank) for i, bank in enumerate(lesson_banks)]
        m.d.comb += [
            activity.w_en.eq(pool.outputs.valid & Cat(evaluated).any()),
            activity.w_addr.eq(Cat(evaluated[1] if len(evaluated) > 1 else 0, pool.outputs.p.group)),
            activity.w_data.eq(vote.activity),
            activity.r_en.eq(1),
            activity.r_addr.eq(Cat(lesson, selector.next_group)),
            selector.activity.eq(activity.r_data),
        ]
        error_known = Signal(len(lesson_banks))
        corrections = []
        for i, bank in enumerate(lesson_banks):
            tallied = wire(m, f"tallied_{i}", self.tallies.valid & (self.tallies.p.bank == bank))
            total, target = self.learning_vote(self.tallies.p.vote), first_target ^ i
            corrections.append(head_class(g).correction(m, g, i, margin, total, target, tallied))
            m.d.sync += error_known[i].eq(~start & (error_known[i] | tallied))
        m.d.comb += [
            selector.up.eq(select(lesson, [correction.up for correction in corrections])),
            selector.error.eq(select(lesson, [correction.error for correction in corrections])),
            selector.error_known.eq(select(lesson, error_known)),
        ]

        # The sampler serves the lesson if there is one, and otherwise access from outside.
        m.d.comb += [
            sampler.streams.want.eq(waiting.any() | self.streams.want),
            sampler.streams.bank.eq(Mux(waiting.any(), lesson_bank, self.streams.bank)),
            sampler.streams.shift.eq(self.streams.shift),
            sampler.streams.shift_in.eq(self.streams.shift_in),
            self.streams.present.eq(sampler.streams.present),
            self.streams.shift_out.eq(sampler.streams.shift_out),
        ]

        evaluating = self._evaluate(m, pool, start, lesson_banks[-1])
        m.d.comb += self.steps.ready.eq(~evaluating & ~waiting.any())
        m.d.comb += self.idle.eq(self.steps.ready & self.access.settled)
        return m

    def _evaluate(self, m: Module, pool: Pool, start: Value, second_bank: Value) -> Signal:
        """Feed the step's banks to the pool. The result is high until their last tally."""
        step, request, count = self.steps.p, pool.banks.p, self.geometry.config.n_banks
        evaluating = Signal()
        m.d.sync += evaluating.eq(start | (evaluating & ~(self.tallies.valid & self.tallies.p.last)))
        if count == 1:
            m.d.comb += [pool.banks.valid.eq(start), request.last.eq(1)]
            return evaluating
        more_banks = Signal()
        next_bank = Signal(len(request.bank))
        all_banks = stage(m, "all_banks", step.all_banks, start)
        m.d.comb += pool.banks.valid.eq(start | more_banks)
        with m.If(more_banks):
            m.d.comb += request.bank.eq(Mux(all_banks, next_bank, second_bank))
            m.d.comb += request.last.eq(~all_banks | is_last(next_bank, count))
        with m.Else():
            m.d.comb += request.bank.eq(Mux(step.all_banks, 0, step.lessons.bank))
            m.d.comb += request.last.eq(~step.all_banks & ~step.lessons.pair)
        with m.If(transfers(pool.banks)):
            m.d.sync += [more_banks.eq(~request.last), next_bank.eq(request.bank + 1)]
        return evaluating
