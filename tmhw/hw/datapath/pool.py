"""Which clauses fire."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.datapath.banks import copy_signature
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import chunks, index_bits, is_last, select, stage, wire
from tmhw.hw.lib.ram import Ram


def group_signature(g: Geometry) -> wiring.Signature:
    """The outputs of one group of clauses. `fires` is for classifying, `learning_fires` counts empty clauses."""
    return wiring.Signature(
        {"valid": Out(1), "bank": Out(index_bits(g.config.n_banks)), "index": Out(index_bits(g.groups))}
        | {"last": Out(1), "last_bank": Out(1), "fires": Out(g.columns), "learning_fires": Out(g.columns)}
        | {"active": Out(g.columns), "weights": Out(g.columns * g.weight_bits)}
    )


class Clauses(Block):
    """Evaluates a word of each clause of a group every cycle, from its own copy of the include bits and weights.

    The copy leaves the banks' RAM free to update one bank while the next is evaluated. It takes a `bank` on
    `valid` and `ready`, with no gap between two. A group comes out three cycles after its last word's address.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = g = geometry
        super().__init__(
            {"valid": In(1), "ready": Out(1), "bank": In(index_bits(g.config.n_banks)), "last_bank": In(1)}
            | {"literals": In(g.config.n_literals), "copy": In(copy_signature(g)), "group": Out(group_signature(g))}
        )

    def circuit(self) -> Module:
        m = Module()
        g, copy, out = self.geometry, self.copy, self.group
        walking = stage(m, "walking", self.valid, self.ready, reset=True)
        word = Signal(index_bits(g.words), reset_less=True)
        group = Signal(len(out.index), reset_less=True)
        row = Signal(len(copy.row), reset_less=True)
        address = Signal(len(copy.address), reset_less=True)
        last_word, last_group = is_last(word, g.words), is_last(group, g.groups)
        m.d.comb += self.ready.eq(~walking | last_word & last_group)
        with m.If(self.ready):
            first_row = wire(m, "first_row", self.bank * g.groups, len(row))
            m.d.sync += [word.eq(0), group.eq(0), row.eq(first_row), address.eq(first_row)]
        with m.Elif(last_word):
            m.d.sync += [word.eq(0), group.eq(group + 1), row.eq(row + 1), address.eq(row + 1)]
        with m.Else():
            m.d.sync += [word.eq(word + 1), address.eq(address + g.rows)]

        def delayed(name: str, value: Any, cycles: int, reset: bool = False) -> Any:
            for cycle in range(1, cycles + 1):
                value = stage(m, f"{name}_{cycle}", value, reset=reset)
            return value

        m.d.comb += [
            out.valid.eq(delayed("valid", walking & last_word, 3, reset=True)),
            out.bank.eq(delayed("bank", stage(m, "bank_0", self.bank, self.ready), 3)),
            out.last_bank.eq(delayed("last_bank", stage(m, "last_bank_0", self.last_bank, self.ready), 3)),
            out.index.eq(delayed("group", group, 3)),
            out.last.eq(delayed("last_group", last_group, 3)),
        ]
        falses = ~self.literals  # with one word a clause, a bit and its negation then share a LUT input
        if g.words > 1:
            falses = ~stage(m, "literal_word", select(delayed("word", word, 1), chunks(self.literals, g.lanes)))
        later_word = delayed("later_word", word != 0, 2) if g.words > 1 else 0

        for i in range(g.columns):
            m.submodules[f"include_{i}"] = include = Ram(g.lanes, g.rows * g.words, block=True)
            stored = Cat(copy.dropped, copy.weight if g.config.weighted else Cat())
            m.submodules[f"weights_{i}"] = weights = Ram(len(stored), g.rows)
            mine = wire(m, f"write_{i}", copy.valid & (copy.column == i if g.columns > 1 else 1))
            m.d.comb += [include.w_en.eq(mine), include.w_addr.eq(copy.address), include.w_data.eq(copy.include)]
            m.d.comb += [weights.w_en.eq(mine & copy.last), weights.w_addr.eq(copy.row), weights.w_data.eq(stored)]
            m.d.comb += [include.r_en.eq(walking), include.r_addr.eq(address)]
            m.d.comb += [weights.r_en.eq(walking), weights.r_addr.eq(row)]

            included = stage(m, f"included_{i}", include.r_data)
            refuted, nonempty = (Signal(name=f"{name}_{i}", reset_less=True) for name in ("refuted", "nonempty"))
            m.d.sync += refuted.eq(refuted & later_word | (included & falses).any())
            m.d.sync += nonempty.eq(nonempty & later_word | included.any())
            about = delayed(f"about_{i}", weights.r_data, 2)
            exists = ~out.last if i >= g.last_columns else 1
            m.d.comb += [
                out.active[i].eq(~about[0] & exists),
                out.fires[i].eq(~refuted & nonempty),
                out.learning_fires[i].eq(~refuted & out.active[i]),
                out.weights.word_select(i, g.weight_bits).eq(about[1:] if g.config.weighted else 1),
            ]
        return m
