"""Giving the chosen clauses of a coalesced machine their feedback."""

from __future__ import annotations

from amaranth import Module, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tmhw.hw.coalesced.interfaces import LESSONS, WeightAccess, candidates, place_requests
from tmhw.hw.coalesced.weights import Weights
from tmhw.hw.datapath.banks import Banks
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.interfaces import activity_layout, chosen_clauses
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import select, stage, transfers, wire


class Teacher(Block):
    """Takes one chosen clause at a time through the lessons that chose it, the labelled class's first.

    The sign of the lesson's weight says which type of feedback the automata get. If the clause fired, that weight then
    moves towards the lesson's target.

    Members
    -------
    candidates : In
        The chosen clauses.
    lesson_banks : In
        The bank that learns 1, and the one that learns 0.
    activity : In
        From the cycle after a clause is taken, whether it takes part in learning and whether it fired.
    weights : Out
        To the weights.
    places : Out
        Has the bits at one of the clause's places put before the banks.
    chosen : Out
        To the banks.
    banks_idle : In
        The banks have written all that they were given.
    idle : Out
        It has no clause.

    States
    ------
    IDLE
        Waits for a clause.
    FETCH
        Waits for its weights and its activity.
    DECIDE
        Passes over a clause that is dropped, and reads the lesson's weight.
    LOCATE
        Waits until the banks no longer need the bits of the last place, and then for those of this clause's.
    TEACH
        Hands the clause to the banks, unless the feedback would change nothing, and moves the weight.
    SETTLE
        Waits until the first lesson's automata have been written and counted, since the second reads them.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = g = geometry
        super().__init__(
            candidates=In(candidates(g)),
            lesson_banks=In(data.ArrayLayout(g.bank_index_bits, LESSONS)),
            activity=In(activity_layout(g)),
            weights=Out(WeightAccess(g)),
            places=Out(place_requests(g)),
            chosen=Out(chosen_clauses(g)),
            banks_idle=In(1),
            idle=Out(1),
        )

    @staticmethod
    def longest_clause(g: Geometry, locating: int) -> int:
        """The most cycles that one clause takes, if finding its place takes at most `locating`."""
        one_update = g.words + Banks.LATENCY + 2
        lessons = LESSONS * (2 + one_update) + Banks.counting_cycles(g)
        return 1 + Weights.FETCH_LATENCY + locating + lessons

    def circuit(self) -> Module:
        m = Module()
        g, weights, chosen = self.geometry, self.weights, self.chosen
        taken = wire(m, "taken", transfers(self.candidates))
        candidate = stage(m, "candidate", self.candidates.payload, taken)
        activity = stage(m, "clause_activity", self.activity)
        lesson = Signal(reset_less=True)  # The first has the target 1, and the second 0.
        waited = Signal(range(Banks.counting_cycles(g) + 2), reset_less=True)

        weight, largest = weights.weight, g.config.max_weight
        type_i = wire(m, "type_i", (weight < 0) == lesson)
        at_limit = wire(m, "at_limit", weight == Mux(lesson, -largest, largest))
        m.d.comb += [
            weights.fetch.eq(taken),
            weights.clause.eq(self.candidates.p.clause),
            weights.bank.eq(select(lesson, self.lesson_banks)),
            weights.new_weight.eq(weight + Mux(lesson, -1, 1)),
            self.places.p.clause.eq(candidate.clause),
            self.places.p.draw.eq(candidate.draw),
            chosen.p.row.eq(candidate.clause),
            chosen.p.type_i.eq(type_i),
            chosen.p.fired.eq(activity.fired),
        ]
        with m.FSM(name="teacher"):
            with m.State("IDLE"):
                m.d.comb += [self.candidates.ready.eq(1), self.idle.eq(1)]
                with m.If(self.candidates.valid):
                    m.next = "FETCH"
            with m.State("FETCH"):
                m.d.sync += lesson.eq(~candidate.lessons[0])
                m.next = "DECIDE"
            with m.State("DECIDE"):
                with m.If(~activity.active):
                    m.next = "IDLE"
                if g.config.window:
                    with m.Elif(activity.fired):
                        m.next = "LOCATE"
                with m.Else():
                    m.next = "TEACH"
            if g.config.window:
                with m.State("LOCATE"):
                    m.d.comb += self.places.valid.eq(self.banks_idle)
                    with m.If(transfers(self.places)):
                        m.next = "TEACH"
            with m.State("TEACH"):
                m.d.comb += chosen.valid.eq(type_i | activity.fired)
                with m.If(chosen.ready):
                    m.d.comb += weights.replace.eq(activity.fired & ~at_limit)
                    m.d.sync += [lesson.eq(1), waited.eq(0)]
                    with m.If(~lesson & candidate.lessons[1]):
                        m.next = "SETTLE"
                    with m.Else():
                        m.next = "IDLE"
            with m.State("SETTLE"):
                with m.If(self.banks_idle):
                    m.d.sync += waited.eq(waited + 1)
                    with m.If(waited == Banks.counting_cycles(g)):
                        m.next = "TEACH"
        return m
