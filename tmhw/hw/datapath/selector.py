"""Choosing the clauses that get feedback."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib.wiring import In, Out

from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import chunks, index_bits, is_last, stage, wire, wrapped
from tmhw.model.lfsr import WORD_BITS


class Selector(Block):
    """Goes through a bank a group a cycle and hands on only the clauses that will change.

    After `start` it scales the first draws to 0..2T-1 and waits until the voting `error` is `known`. A clause is
    chosen if its draw is below the error; Type II feedback to a clause that did not fire is dropped here.
    `fires` and `active` must answer for the `next_group` of the cycle before. The other inputs hold while `busy`.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = g = geometry
        row = index_bits(g.rows)
        super().__init__(
            {"start": In(1), "busy": Out(1), "first_row": In(row), "target": In(1), "margin": In(g.margin_bits)}
            | {"known": In(1), "error": In(signed(g.error_bits))}
            | {"choices": In(WORD_BITS * g.columns), "choose": Out(1), "last_group": Out(1)}
            | {"next_group": Out(index_bits(g.groups)), "fires": In(g.columns), "active": In(g.columns)}
            | {"valid": Out(1), "ready": In(1), "row": Out(row), "column": Out(index_bits(g.columns))}
            | {"type_i": Out(1), "fired": Out(1)}
        )

    def circuit(self) -> Module:
        m = Module()
        g = self.geometry
        drawing = Signal()
        scanning = Signal()
        drawn_valid = Signal()
        scaled_valid = Signal()
        drawn_group = Signal.like(self.next_group)
        group = Signal.like(self.next_group)
        pending = Signal(g.columns)

        lowest = wire(m, "lowest", Cat(bit & ~pending[:i].any() if i else bit for i, bit in enumerate(pending)))
        rest = wire(m, "rest", Mux(self.ready, pending & ~lowest, pending))
        take = wire(m, "take", scaled_valid & self.known & (rest == 0))
        scale = wire(m, "scale", ~scaled_valid | take)
        draw = wire(m, "draw", ~drawn_valid | scale)

        m.d.comb += [self.choose.eq(drawing & draw), self.last_group.eq(is_last(drawn_group, g.groups))]
        with m.If(self.choose):
            m.d.sync += [drawn_group.eq(wrapped(drawn_group, g.groups)), drawing.eq(~self.last_group)]
        with m.If(draw):
            m.d.sync += drawn_valid.eq(drawing)
        with m.If(scale):
            m.d.sync += scaled_valid.eq(drawn_valid)
        scaled = [
            stage(m, f"scaled_{i}", (word * self.margin)[WORD_BITS - 1 :], scale)
            for i, word in enumerate(chunks(stage(m, "drawn", self.choices, draw), WORD_BITS))
        ]

        def gets_type_i(column: Any, group: Any) -> Any:
            return (group[0] if g.columns == 1 else column & 1) != self.target

        chosen = Cat(
            (value < self.error) & self.active[i] & (self.fires[i] | gets_type_i(i, group))
            for i, value in enumerate(scaled)
        )
        m.d.sync += pending.eq(Mux(take, chosen, rest))
        m.d.comb += self.next_group.eq(Mux(take, wrapped(group, g.groups), group))
        m.d.sync += group.eq(self.next_group)
        with m.If(take & is_last(group, g.groups)):
            m.d.sync += scanning.eq(0)
        with m.If(self.start):
            m.d.sync += [drawing.eq(1), scanning.eq(1)]

        for bit in range(g.column_bits):
            m.d.comb += self.column[bit].eq(Cat(lowest[i] for i in range(g.columns) if i >> bit & 1).any())
        m.d.comb += [
            self.valid.eq(pending.any()),
            self.row.eq(stage(m, "pending_row", self.first_row + group, take, shape=len(self.row))),
            self.type_i.eq(gets_type_i(self.column, stage(m, "pending_odd", group[0], take))),
            self.fired.eq((stage(m, "pending_fires", self.fires, take) & lowest).any()),
            self.busy.eq(scanning | self.valid),
        ]
        return m
