"""The pool: which clauses fire."""

from __future__ import annotations

from amaranth import Module, Signal, Value
from amaranth.lib.wiring import In, Out

from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.interfaces import banks_to_evaluate, clause_outputs, written_words
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import chunks, delayed, index_bits, is_last, pulses, select, stage, wire
from tmhw.hw.lib.ram import Ram


class Pool(Block):
    """Evaluates one word of each clause of a group in every cycle, from its own copy of the include bits.

    The copy leaves the banks' RAM free to update one bank while the next is evaluated. One bank follows another with
    no gap.

    Members
    -------
    banks : In
        The banks to evaluate.
    literals : In
        The sample's literals, which hold for the whole step.
    written : In
        Keeps the copy up to date.
    upcoming : Out
        The row of the group that comes out `NOTICE` cycles later, so that its weights can be read in time.
    outputs : Out
        A group's outputs, `latency` cycles after the address of its last word.
    """

    NOTICE = Ram.LATENCY + 1
    _TO_INCLUDES = Ram.LATENCY + 1  # from a word's address to its include bits in a register

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        super().__init__(
            {
                "banks": In(banks_to_evaluate(geometry)),
                "literals": In(geometry.config.n_literals),
                "written": In(written_words(geometry)),
                "upcoming": Out(pulses(geometry.row_index_bits)),
                "outputs": Out(clause_outputs(geometry)),
            }
        )

    @classmethod
    def latency(cls, geometry: Geometry) -> int:
        return cls._TO_INCLUDES + 1

    def circuit(self) -> Module:
        m = Module()
        g, banks, written, out = self.geometry, self.banks, self.written, self.outputs
        latency = self.latency(g)

        walking = stage(m, "walking", banks.valid, banks.ready, reset=True)
        word = Signal(index_bits(g.words), reset_less=True)
        group = Signal(g.group_index_bits, reset_less=True)
        row = Signal(g.row_index_bits, reset_less=True)
        address = Signal(g.address_bits, reset_less=True)
        last_word, last_group = is_last(word, g.words), is_last(group, g.groups)
        m.d.comb += banks.ready.eq(~walking | (last_word & last_group))
        with m.If(banks.ready):
            first_row = wire(m, "first_row", banks.p.bank * g.groups, len(row))
            m.d.sync += [word.eq(0), group.eq(0), row.eq(first_row), address.eq(first_row)]
        with m.Elif(last_word):
            m.d.sync += [word.eq(0), group.eq(group + 1), row.eq(row + 1), address.eq(row + 1)]
        with m.Else():
            m.d.sync += [word.eq(word + 1), address.eq(address + g.rows)]

        m.d.comb += [
            self.upcoming.valid.eq(delayed(m, "group_ends", walking & last_word, latency - self.NOTICE, reset=True)),
            self.upcoming.payload.eq(delayed(m, "row", row, latency - self.NOTICE)),
            out.valid.eq(delayed(m, "announced", self.upcoming.valid, self.NOTICE, reset=True)),
            out.p.bank.eq(delayed(m, "bank", stage(m, "bank_0", banks.p.bank, banks.ready), latency)),
            out.p.last_bank.eq(delayed(m, "last_bank", stage(m, "last_bank_0", banks.p.last, banks.ready), latency)),
            out.p.group.eq(delayed(m, "group", group, latency)),
            out.p.last_group.eq(delayed(m, "last_group", last_group, latency)),
        ]

        includes = []
        for column in range(g.columns):
            m.submodules[f"includes_{column}"] = ram = Ram(g.lanes, g.rows * g.words, block=True)
            m.d.comb += [
                ram.w_en.eq(written.valid & (written.p.column[: g.column_bits] == column)),
                ram.w_addr.eq(written.p.address),
                ram.w_data.eq(written.p.includes),
                ram.r_en.eq(walking),
                ram.r_addr.eq(address),
            ]
            includes.append(stage(m, f"included_{column}", ram.r_data))
        literals = self.literals  # with one word a clause, a bit and its negation can then share a LUT input
        if g.words > 1:
            word_read = delayed(m, "word", word, self._TO_INCLUDES - 1)
            literals = stage(m, "literal_word", select(word_read, chunks(self.literals, g.lanes)))
        self._evaluate(m, includes, ~literals, word != 0)
        return m

    def _evaluate(self, m: Module, includes: list[Value], falses: Value, later_word: Value) -> None:
        """Drive the outputs from a word of each clause. `later_word` is high at all but a clause's first address."""
        continues = delayed(m, "later_word", later_word, self._TO_INCLUDES) if self.geometry.words > 1 else 0
        for column, included in enumerate(includes):
            refuted = Signal(name=f"refuted_{column}", reset_less=True)
            nonempty = Signal(name=f"nonempty_{column}", reset_less=True)
            m.d.sync += refuted.eq((refuted & continues) | (included & falses).any())
            m.d.sync += nonempty.eq((nonempty & continues) | included.any())
            m.d.comb += self.outputs.p.classifying[column].eq(~refuted & nonempty)
            m.d.comb += self.outputs.p.learning[column].eq(~refuted)
