"""One step of a coalesced machine: evaluate the pool once, then give its clauses the feedback of two lessons."""

from __future__ import annotations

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
from tmhw.hw.datapath.datapath import datapath_ports
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.head import head_class
from tmhw.hw.datapath.pool import Pool, StrictPool
from tmhw.hw.datapath.sampler import Sampler
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import stage, transfers, wire
from tmhw.hw.lib.ram import Ram


class CoalescedDatapath(Block):
    """Carries out one step at a time: the pool is evaluated, every bank weighs it, and then its clauses learn.

    Members
    -------
    steps : In
        The samples, and what to do with each.
    rows : In
        With a window, the rows of the next step's sample, which may arrive during this step.
    tallies : Out
        The sums of every bank, from before the step's feedback.
    margin, threshold : In
        The registers MARGIN and THRESHOLD. They are read as a step is taken.
    idle : Out
        No step is under way, and its last word has been written.
    access, weights, streams : In
        Access from outside to the clauses, their weights and the LFSRs, only while `idle`.
    """

    def __init__(self, geometry: Geometry, tiling: Tiling | None) -> None:
        self.geometry, self.tiling = geometry, tiling
        super().__init__(datapath_ports(geometry) | {"weights": In(WeightAccess(geometry))})

    @property
    def module_name(self) -> str:
        return "datapath"

    @staticmethod
    def evaluation_cycles(g: Geometry, tiling: Tiling | None) -> int:
        """From taking a step to its last tally."""
        pool = WindowPool.cycles(g, tiling) if tiling else g.rows * g.words + StrictPool.latency(g)
        return pool + CoalescedVote.latency(g)

    @staticmethod
    def longest_feedback(g: Geometry, tiling: Tiling | None) -> int:
        """The most cycles that learning adds to a step. It takes them when both lessons choose every clause."""
        clause = Teacher.longest_clause(g, PlaceFinder.longest(tiling) if tiling else 0)
        return 1 + CoalescedSelector.LATENCY + g.rows * clause

    def circuit(self) -> Module:
        m = Module()
        g, step, tallies = self.geometry, self.steps.p, self.tallies
        m.submodules.vote = vote = CoalescedVote(g)
        m.submodules.sampler = sampler = Sampler(g)
        m.submodules.selector = selector = CoalescedSelector(g)
        m.submodules.teacher = teacher = Teacher(g)
        m.submodules.banks = banks = Banks(g)
        start = wire(m, "start", transfers(self.steps))
        pool = self._with_window(m, self.tiling, start, teacher, banks) if self.tiling else self._whole(m, start, banks)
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
        errors = [
            stage(
                m,
                name,
                head_class(g).voting_error(margin, tallies.p.vote, target),
                tallies.valid & (tallies.p.bank == bank),
                shape=signed(g.error_bits),
            )
            for name, bank, target in [("label_error", label, 1), ("other_error", other, 0)]
        ]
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
