"""The weights of a coalesced machine."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Mux
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tmhw.hw.coalesced.interfaces import WeightAccess, weight_shape
from tmhw.hw.datapath import contents
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import pulses, select, stage
from tmhw.hw.lib.ram import Ram


class Weights(Block):
    """Stores every bank's signed weight for a clause in one word, and holds the word that was fetched last.

    Members
    -------
    access : In
        Fetches a clause's weights, and reads or replaces one of them.
    held : Out
        All weights of the clause that was fetched.
    blank : In
        Gives a clause the weights of the blank machine.
    """

    FETCH_LATENCY = Ram.LATENCY + 1

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = g = geometry
        super().__init__(
            access=In(WeightAccess(g)),
            held=Out(data.ArrayLayout(weight_shape(g), g.config.n_banks)),
            blank=In(pulses(g.row_index_bits)),
        )

    def circuit(self) -> Module:
        m = Module()
        g, access, blank = self.geometry, self.access, self.blank
        m.submodules.stored = words = Ram(self.held.shape(), g.rows, contents=contents.signed_weights(g))
        arriving = stage(m, "arriving", access.fetch)
        held = [
            stage(
                m,
                f"weight_{bank}",
                Mux(arriving, words.r_data[bank], access.new_weight),
                arriving | (access.replace & (access.bank == bank)),
            )
            for bank in range(g.config.n_banks)
        ]
        m.d.sync += access.weight.eq(select(access.bank, held))

        # The blank machine's weights repeat from every second clause.
        even, odd = (Cat(Const(int(w), weight_shape(g)) for w in g.config.first_weights()[:, j]) for j in (0, 1))
        m.d.comb += [
            self.held.eq(Cat(held)),
            words.r_en.eq(access.fetch),
            words.r_addr.eq(access.clause),
            words.w_en.eq(blank.valid | stage(m, "replaced", access.replace, reset=True)),
            words.w_addr.eq(Mux(blank.valid, blank.payload, stage(m, "held_clause", access.clause, access.fetch))),
            words.w_data.eq(Mux(blank.valid, Mux(blank.payload[0], odd, even), Cat(held))),
        ]
        return m
