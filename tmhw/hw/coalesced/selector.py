"""Choosing the clauses of a coalesced machine that get feedback."""

from __future__ import annotations

from amaranth import Cat, Module, Signal, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tmhw.hw.coalesced.interfaces import LESSONS, candidates
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.interfaces import Choices
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import chunks, is_last, stage, wire, wrapped
from tmhw.model.lfsr import WORD_BITS


class CoalescedSelector(Block):
    """Goes through the pool, a clause in each cycle, and hands on those that either lesson chooses.

    A clause has a draw for each lesson, which is scaled to a number below 2T. The lesson chooses it if that is below
    the lesson's voting error. A clause goes through three stages, drawn, scaled and chosen, which all stand still
    while a chosen clause waits to be taken.

    Members
    -------
    start : In
        Begins with the first clause.
    busy : Out
        Some clause has yet to be judged or taken.
    margin, errors : In
        T, and each lesson's voting error. They hold while `busy`.
    choices : Out
        To the sampler.
    candidates : Out
        The chosen clauses, in order.
    """

    module_name = "selector"
    LATENCY = 4  #: From `start` to the first clause, if that is chosen.

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = g = geometry
        super().__init__(
            start=In(1),
            busy=Out(1),
            margin=In(g.margin_bits),
            errors=In(data.ArrayLayout(signed(g.error_bits), LESSONS)),
            choices=Out(Choices(g)),
            candidates=Out(candidates(g)),
        )

    def circuit(self) -> Module:
        m = Module()
        g, choices, out = self.geometry, self.choices, self.candidates
        moves = wire(m, "moves", ~out.valid | out.ready)
        drawing = Signal()  # some clause has yet to take its draws
        drawn_clause = Signal(g.row_index_bits)
        m.d.comb += [choices.take.eq(drawing & moves), choices.last_group.eq(is_last(drawn_clause, g.rows))]
        with m.If(choices.take):
            m.d.sync += [drawn_clause.eq(wrapped(drawn_clause, g.rows)), drawing.eq(~choices.last_group)]
        with m.If(self.start):
            m.d.sync += drawing.eq(1)

        draws = chunks(stage(m, "drawn", choices.draws, moves), WORD_BITS)
        drawn_valid = stage(m, "drawn_valid", drawing, moves, reset=True)
        # Dropping one bit fewer than a draw has multiplies by 2T rather than by T.
        scaled = [stage(m, f"scaled_{i}", (draws[i] * self.margin)[WORD_BITS - 1 :], moves) for i in range(LESSONS)]
        scaled_valid = stage(m, "scaled_valid", drawn_valid, moves, reset=True)
        scaled_clause = Signal(g.row_index_bits)
        with m.If(scaled_valid & moves):
            m.d.sync += scaled_clause.eq(wrapped(scaled_clause, g.rows))

        choosing = Cat(scaled_valid & (value < self.errors[i]) for i, value in enumerate(scaled))
        lessons = stage(m, "chosen_by", choosing, moves, reset=True)
        m.d.comb += [
            out.p.lessons.eq(lessons),
            out.p.clause.eq(stage(m, "chosen_clause", scaled_clause, moves)),
            out.valid.eq(lessons.any()),
            self.busy.eq(drawing | drawn_valid | scaled_valid | out.valid),
        ]
        if g.config.window:
            m.d.comb += out.p.draw.eq(stage(m, "chosen_draw", stage(m, "scaled_draw", draws[-1], moves), moves))
        return m
