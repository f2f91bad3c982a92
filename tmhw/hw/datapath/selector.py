"""Choosing the clauses that get feedback."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib.wiring import In, Out

from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.interfaces import Choices, activity_layout, chosen_clauses
from tmhw.hw.datapath.vote import votes_against
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import chunks, is_last, stage, wire, wrapped
from tmhw.model.lfsr import WORD_BITS


class Selector(Block):
    """Goes through a bank, a group in each cycle, and hands on only the clauses that will change.

    Each clause has a draw, which is scaled to a number below 2T. The clause is chosen if that is below the voting
    error. Type II feedback changes nothing in a clause that did not fire, so such a clause is left out here. A group
    goes through three stages: drawn, scaled, and pending, where its chosen clauses leave one at a time.

    Members
    -------
    start : In
        Begins a bank. The first draws are scaled at once, without waiting for the error.
    busy : Out
        Some of the bank is still to be handed on.
    first_row, margin : In
        The bank's first row, and T. They hold while `busy`.
    up, error, error_known : In
        Whether the bank's vote is pushed up, its voting error, and whether those have arrived. Once they have, all
        hold while `busy`.
    choices : Out
        To the sampler.
    next_group : Out
        The group that `activity` must describe in the next cycle.
    activity : In
        Which of that group's clauses take part, and which fired.
    chosen : Out
        The clauses that get feedback, in order.
    """

    LATENCY = 3  #: From `start` to the first chosen clause, if the error is known by then.

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = g = geometry
        super().__init__(
            start=In(1),
            busy=Out(1),
            first_row=In(g.row_index_bits),
            up=In(1),
            margin=In(g.margin_bits),
            error=In(signed(g.error_bits)),
            error_known=In(1),
            choices=Out(Choices(g)),
            next_group=Out(g.group_index_bits),
            activity=In(activity_layout(g)),
            chosen=Out(chosen_clauses(g)),
        )

    def circuit(self) -> Module:
        m = Module()
        g, choices, chosen = self.geometry, self.choices, self.chosen
        drawing = Signal()  # some group has yet to take its draws
        scanning = Signal()  # some group has yet to become pending
        drawn_group = Signal(g.group_index_bits)
        group = Signal(g.group_index_bits)  # the one in the scaled stage
        drawn_valid = Signal()
        scaled_valid = Signal()
        pending = Signal(g.columns)  # a bit for each chosen clause that has yet to leave

        # A stage moves on when the next is empty or moves on too.
        lowest = wire(m, "lowest", Cat(bit & ~pending[:i].any() if i else bit for i, bit in enumerate(pending)))
        still_pending = wire(m, "still_pending", Mux(chosen.ready, pending & ~lowest, pending))
        choose = wire(m, "choose", scaled_valid & self.error_known & (still_pending == 0))
        scale = wire(m, "scale", ~scaled_valid | choose)
        draw = wire(m, "draw", ~drawn_valid | scale)

        m.d.comb += [choices.take.eq(drawing & draw), choices.last_group.eq(is_last(drawn_group, g.groups))]
        with m.If(choices.take):
            m.d.sync += [drawn_group.eq(wrapped(drawn_group, g.groups)), drawing.eq(~choices.last_group)]
        with m.If(draw):
            m.d.sync += drawn_valid.eq(drawing)
        with m.If(scale):
            m.d.sync += scaled_valid.eq(drawn_valid)
        # Dropping one bit fewer than a draw has multiplies by 2T rather than by T.
        scaled = [
            stage(m, f"scaled_{column}", (word * self.margin)[WORD_BITS - 1 :], scale)
            for column, word in enumerate(chunks(stage(m, "drawn", choices.draws, draw), WORD_BITS))
        ]

        changes = Cat(
            (value < self.error)
            & self.activity.active[column]
            & (self.activity.fired[column] | self._gets_type_i(Const(column, g.column_index_bits), group))
            for column, value in enumerate(scaled)
        )
        m.d.sync += pending.eq(Mux(choose, wire(m, "changes", changes), still_pending))
        m.d.comb += self.next_group.eq(Mux(choose, wrapped(group, g.groups), group))
        m.d.sync += group.eq(self.next_group)
        with m.If(choose & is_last(group, g.groups)):
            m.d.sync += scanning.eq(0)
        with m.If(self.start):
            m.d.sync += [drawing.eq(1), scanning.eq(1)]

        column_bits = (Cat(lowest[i] for i in range(g.columns) if i >> bit & 1).any() for bit in range(g.column_bits))
        lowest_column = wire(m, "lowest_column", Cat(column_bits), g.column_index_bits)
        m.d.comb += [
            chosen.valid.eq(pending.any()),
            chosen.p.row.eq(stage(m, "pending_row", self.first_row + group, choose, shape=g.row_index_bits)),
            chosen.p.column.eq(lowest_column),
            chosen.p.type_i.eq(self._gets_type_i(lowest_column, stage(m, "pending_group", group, choose))),
            chosen.p.fired.eq((stage(m, "pending_fired", self.activity.fired, choose) & lowest).any()),
            self.busy.eq(scanning | chosen.valid),
        ]
        return m

    def _gets_type_i(self, column: Value, group: Value) -> Value:
        """Type I feedback goes to the clauses that vote the way in which the sum is pushed."""
        return votes_against(self.geometry, column, group) != self.up
