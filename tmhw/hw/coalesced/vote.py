"""The vote of a coalesced machine: every bank weighs the same clauses."""

from __future__ import annotations

from amaranth import Module, Signal, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tmhw.hw.coalesced.interfaces import weight_shape
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.interfaces import activity_layout, clause_outputs, tallies, written_words
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import is_last, pulses, select, stage, wrapped
from tmhw.hw.lib.ram import Ram


class CoalescedVote(Block):
    """Adds the weights of one clause to all the sums in each cycle, and then gives out one bank's sums in each cycle.

    Members
    -------
    start : In
        Clears the sums.
    written : In
        Keeps its copy of the flags that drop clauses from learning up to date.
    upcoming : In
        The clause whose output comes two cycles later.
    outputs, weights : In
        From the pool, and that clause's weights.
    activity : Out
        In the same cycle as `outputs`, whether the clause takes part in learning, and whether it fired.
    tallies : Out
        The sums of every bank, in order. The last comes `latency` cycles after the last clause.
    """

    module_name = "vote"

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = g = geometry
        super().__init__(
            start=In(1),
            written=In(written_words(g)),
            upcoming=In(pulses(g.row_index_bits)),
            outputs=In(clause_outputs(g)),
            weights=In(data.ArrayLayout(weight_shape(g), g.config.n_banks)),
            activity=Out(activity_layout(g)),
            tallies=Out(tallies(g)),
        )

    @staticmethod
    def latency(geometry: Geometry) -> int:
        return 1 + geometry.config.n_banks

    def circuit(self) -> Module:
        m = Module()
        g, outputs, written, tally = self.geometry, self.outputs, self.written, self.tallies.p
        n_banks = g.config.n_banks
        m.submodules.dropped = dropped = Ram(1, g.rows)
        active = stage(m, "active", ~dropped.r_data)
        m.d.comb += [
            dropped.w_en.eq(written.valid & written.p.last),
            dropped.w_addr.eq(written.p.row),
            dropped.w_data.eq(written.p.dropped),
            dropped.r_en.eq(self.upcoming.valid),
            dropped.r_addr.eq(self.upcoming.payload),
            self.activity.active.eq(active),
            self.activity.fired.eq(outputs.p.learning[0] & active),
        ]

        telling = Signal()  # the sums are whole, and are going out
        bank = Signal(g.bank_index_bits)
        with m.If(telling):
            m.d.sync += [bank.eq(wrapped(bank, n_banks)), telling.eq(~is_last(bank, n_banks))]
        with m.Elif(outputs.valid & outputs.p.last_group):
            m.d.sync += telling.eq(1)
        m.d.sync += [self.tallies.valid.eq(telling), tally.bank.eq(bank), tally.last.eq(is_last(bank, n_banks))]

        for name, result, counts in [
            ("sum", tally.sum, outputs.p.classifying[0]),
            ("vote", tally.vote, self.activity.fired),
        ]:
            totals = [Signal(signed(g.sum_bits), name=f"{name}_{i}", reset_less=True) for i in range(n_banks)]
            with m.If(self.start):
                m.d.sync += [total.eq(0) for total in totals]
            with m.Elif(outputs.valid & counts):
                m.d.sync += [total.eq(total + self.weights[i]) for i, total in enumerate(totals)]
            m.d.sync += result.eq(select(bank, totals))
        return m
