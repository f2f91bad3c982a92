"""How clauses vote: weighted sums, and the class they decide on."""

from __future__ import annotations

from amaranth import Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.pool import group_signature
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import chunks, index_bits, stage, total


def tally_signature(g: Geometry) -> wiring.Signature:
    """One bank's class `sum`, and its `vote`: the sum that learning uses, where empty clauses fire."""
    value = Out(signed(g.sum_bits))
    return wiring.Signature(
        {"valid": Out(1), "bank": Out(index_bits(g.config.n_banks)), "last": Out(1), "sum": value, "vote": value}
    )


def clamped(value: Value, limit: int | None) -> Value:
    return value if limit is None else Mux(value > limit, limit, Mux(value < -limit, -limit, value))


class Vote(Block):
    """Adds up a group a cycle. A bank's tally comes two cycles after its last group, and is valid for one."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        super().__init__({"group": In(group_signature(geometry)), "tally": Out(tally_signature(geometry))})

    def circuit(self) -> Module:
        m = Module()
        g, group, tally = self.geometry, self.group, self.tally
        adding, last = stage(m, "adding", group.valid, reset=True), stage(m, "last_group", group.last)
        fresh = stage(m, "fresh", ~last, adding, reset=True) == 0
        for name, fires in [("sum", group.fires), ("vote", group.learning_fires)]:
            terms = [Mux(fires[i], weight, 0) for i, weight in enumerate(chunks(group.weights, g.weight_bits))]
            if g.columns == 1:
                net = Mux(group.index[0], -terms[0], terms[0])
            else:
                net = total(terms[0::2]) - total(terms[1::2])
            result = getattr(tally, name)
            part = stage(m, f"group_{name}", net)
            with m.If(adding):
                m.d.sync += result.eq(Mux(fresh, 0, result) + part)
        m.d.sync += [tally.valid.eq(adding & last), tally.bank.eq(stage(m, "bank", group.bank))]
        m.d.sync += tally.last.eq(stage(m, "last_bank", group.last_bank))
        return m


class Argmax(Block):
    """The class, a cycle after the last of a run of tallies that starts at bank 0. Ties go to the lowest."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        winner = Out(index_bits(geometry.config.n_classes))
        super().__init__({"tally": In(tally_signature(geometry)), "valid": Out(1), "winner": winner})

    def circuit(self) -> Module:
        m = Module()
        config, tally = self.geometry.config, self.tally
        m.d.sync += self.valid.eq(tally.valid & tally.last)
        if config.n_banks == 1:
            m.d.sync += self.winner.eq(~tally.sum[-1])
            return m
        best, value = Signal.like(tally.sum, name="best"), clamped(tally.sum, config.sum_clamp)
        with m.If(tally.valid & ((tally.bank == 0) | (value > best))):
            m.d.sync += [best.eq(value), self.winner.eq(tally.bank)]
        return m
