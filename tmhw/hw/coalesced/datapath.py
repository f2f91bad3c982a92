"""One step of a coalesced machine: evaluate the pool once, then give its clauses the feedback of two lessons."""

from __future__ import annotations

from dataclasses import dataclass

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from tmhw.hw.coalesced.interfaces import WeightAccess
from tmhw.hw.coalesced.places import PlaceFinder
from tmhw.hw.coalesced.pool import WindowPool
from tmhw.hw.coalesced.selector import CoalescedSelector
from tmhw.hw.coalesced.teacher import Teacher
from tmhw.hw.coalesced.tiling import Tiling
from tmhw.hw.coalesced.vote import CoalescedVote
from tmhw.hw.coalesced.weights import Weights
from tmhw.hw.datapath import interfaces
from tmhw.hw.datapath.banks import Banks
from tmhw.hw.datapath.head import head_class
from tmhw.hw.datapath.plan import DatapathCircuit, DatapathPlan
from tmhw.hw.datapath.pool import Pool, StrictPool
from tmhw.hw.datapath.sampler import Sampler
from tmhw.hw.lib.logic import stage, transfers, wire
from tmhw.hw.lib.ram import Memory, Ram


@dataclass(frozen=True)
class CoalescedPlan(DatapathPlan):
    """The datapath of a machine whose banks share one pool. With a window, it has a `tiling`."""

    tiling: Tiling | None

    def circuit(self) -> CoalescedDatapath:
        return CoalescedDatapath(self)

    @property
    def ports(self) -> dict[str, wiring.Member]:
        return super().ports | {"weights": In(WeightAccess(self.geometry))}

    def evaluation_cycles(self, banks: int) -> int:
        g = self.geometry
        pool = WindowPool.cycles(g, self.tiling) if self.tiling else g.rows * g.words + StrictPool.latency(g)
        return pool + CoalescedVote.latency(g)

    def longest_feedback(self, lessons: int) -> int:
        """It is at its longest when both lessons choose every clause."""
        clause = Teacher.longest_clause(self.geometry, PlaceFinder.longest(self.tiling) if self.tiling else 0)
        return 1 + CoalescedSelector.LATENCY + self.geometry.rows * clause

    @property
    def memories(self) -> list[Memory]:
        g, tiling, pool = self.geometry, self.tiling, self.include_memories
        if tiling:
            pool = [
                Memory(g.config.n_literals + 1, g.rows, True),  # the include bits
                Memory(tiling.window.row_bits, 2 * max(2, tiling.window.rows)),  # two samples
                Memory(tiling.places, tiling.tiles * g.rows),  # where each clause held
                *[Memory(1, g.rows)] * (tiling.tiles > 1),  # whether it held in an earlier tile
            ]
        activity, weights = Memory(2 * g.columns, g.rows), Memory(g.config.n_banks * (g.weight_bits + 1), g.rows)
        return [*pool, *self.clause_memories, activity, weights]


class CoalescedDatapath(DatapathCircuit):
    """Carries out one step at a time: the pool is evaluated, every bank weighs it, and then its clauses learn."""

    plan: CoalescedPlan

    def circuit(self) -> Module:
        m = Module()
        g, step, tallies = self.geometry, self.steps.p, self.tallies
        m.submodules.vote = vote = CoalescedVote(g)
        m.submodules.sampler = sampler = Sampler(g)
        m.submodules.selector = selector = CoalescedSelector(g)
        m.submodules.teacher = teacher = Teacher(g)
        m.submodules.banks = banks = Banks(g)
        start = wire(m, "start", transfers(self.steps))
        tiling = self.plan.tiling
        pool = self._with_window(m, tiling, start, teacher, banks) if tiling else self._whole(m, start, banks)
        wiring.connect(m, pool.upcoming, vote.upcoming)
        wiring.connect(m, pool.outputs, vote.outputs)
        wiring.connect(m, vote.tallies, wiring.flipped(tallies))
        wiring.connect(m, selector.choices, sampler.choices)
        wiring.connect(m, selector.candidates, teacher.candidates)
        wiring.connect(m, teacher.chosen, banks.chosen)
        wiring.connect(m, banks.events, sampler.events)
        wiring.connect(m, banks.written, pool.written)
        wiring.connect(m, banks.written, vote.written)
        wiring.connect(m, wiring.flipped(self.access), banks.access)
        wiring.connect(m, wiring.flipped(self.streams), sampler.streams)

        # What holds for the whole step. The head gives the lower bank first, but here the label's lesson comes first.
        lessons, margin = step.lessons, stage(m, "step_margin", self.margin, start)
        label = stage(m, "label", Mux(lessons.target, lessons.bank, lessons.second_bank), start)
        other = stage(m, "other", Mux(lessons.target, lessons.second_bank, lessons.bank), start)
        errors = []
        for name, bank, target in [("label_error", label, 1), ("other_error", other, 0)]:
            error = head_class(g).voting_error(margin, tallies.p.vote, target)
            errors.append(stage(m, name, error, tallies.valid & (tallies.p.bank == bank), shape=signed(g.error_bits)))
        m.d.comb += [
            pool.banks.valid.eq(start),
            vote.start.eq(start),
            selector.start.eq(tallies.valid & tallies.p.last & stage(m, "learns", step.learn, start)),
            selector.margin.eq(margin),
            selector.errors.eq(Cat(errors)),
            teacher.lesson_banks.eq(Cat(label, other)),
            teacher.banks_idle.eq(~banks.addressing & self.access.settled),
            sampler.highest_rare.eq(stage(m, "highest_rare", self.threshold - 1, start, shape=g.config.draw_bits)),
        ]

        m.submodules.activity = activity = Ram(interfaces.activity_layout(g), g.rows)
        m.d.comb += [
            activity.w_en.eq(pool.outputs.valid),
            activity.w_addr.eq(pool.outputs.p.group),
            activity.w_data.eq(vote.activity),
            activity.r_en.eq(transfers(selector.candidates)),
            activity.r_addr.eq(selector.candidates.p.clause),
            teacher.activity.eq(activity.r_data),
        ]

        evaluating = Signal()
        m.d.sync += evaluating.eq(start | (evaluating & ~(tallies.valid & tallies.p.last)))
        # The two cycles that `learning` lags behind the banks let the pool finish its copy of the last clause.
        learning = stage(m, "learning", selector.start | selector.busy | ~teacher.idle | banks.addressing, reset=True)
        m.d.comb += self.steps.ready.eq(~evaluating & ~learning & self.access.settled)
        m.d.comb += self.idle.eq(self.steps.ready)
        m.d.comb += vote.weights.eq(self._weights(m, pool, teacher, banks))
        return m

    def _whole(self, m: Module, start: Value, banks: Banks) -> Pool:
        """The pool of a machine whose clauses see the whole sample."""
        m.submodules.pool = pool = StrictPool(self.geometry)
        sample = stage(m, "sample", self.steps.p.sample, start)
        m.d.comb += [pool.literals.eq(Cat(sample, ~sample)), banks.literals.eq(Cat(sample, ~sample))]
        return pool

    def _with_window(self, m: Module, tiling: Tiling, start: Value, teacher: Teacher, banks: Banks) -> WindowPool:
        """The pool of a machine with a window. The sample is in a RAM, with a second page for the next one."""
        m.submodules.pool = pool = WindowPool(self.geometry, tiling)
        m.submodules.finder = finder = PlaceFinder(self.geometry, tiling)
        m.submodules.sample = sample = Ram(tiling.window.row_bits, 2 * max(2, tiling.window.rows))
        wiring.connect(m, pool.matches, finder.matches)
        wiring.connect(m, teacher.places, finder.requests)
        page = Signal()
        m.d.sync += page.eq(page ^ start)
        m.d.comb += [
            sample.w_en.eq(self.rows.valid),
            sample.w_addr.eq(Cat(~page, self.rows.p.row)),
            sample.w_data.eq(self.rows.p.bits),
            sample.r_en.eq(pool.sample.read | finder.sample.read),
            sample.r_addr.eq(Cat(page, Mux(pool.sample.read, pool.sample.row, finder.sample.row))),
            pool.sample.bits.eq(sample.r_data),
            finder.sample.bits.eq(sample.r_data),
            banks.literals.eq(Cat(finder.bits, ~finder.bits)),
        ]
        return pool

    def _weights(self, m: Module, pool: Pool | WindowPool, teacher: Teacher, banks: Banks) -> Value:
        """The weights serve the vote, the teacher and access from outside, which never want them at the same time."""
        m.submodules.weight_store = weights = Weights(self.geometry)
        access, inside, outside = weights.access, teacher.weights, self.weights
        m.d.comb += [
            access.fetch.eq(pool.upcoming.valid | inside.fetch | outside.fetch),
            access.clause.eq(
                Mux(pool.upcoming.valid, pool.upcoming.payload, Mux(outside.fetch, outside.clause, inside.clause))
            ),
            access.bank.eq(Mux(teacher.idle, outside.bank, inside.bank)),
            access.replace.eq(inside.replace | outside.replace),
            access.new_weight.eq(Mux(teacher.idle, outside.new_weight, inside.new_weight)),
            inside.weight.eq(access.weight),
            outside.weight.eq(access.weight),
            weights.blank.valid.eq(banks.written.valid & self.access.blank),
            weights.blank.payload.eq(banks.written.p.row),
        ]
        return weights.held
