"""The pool: which clauses fire."""

from __future__ import annotations

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.interfaces import banks_to_evaluate, clause_outputs, written_words
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.count import count_ones, counting_stages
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

    module_name = "pool"
    NOTICE = Ram.LATENCY + 1
    _TO_INCLUDES = Ram.LATENCY + 1  # from a word's address to its include bits in a register

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        super().__init__(
            banks=In(banks_to_evaluate(geometry)),
            literals=In(geometry.config.n_literals),
            written=In(written_words(geometry)),
            upcoming=Out(pulses(geometry.row_index_bits)),
            outputs=Out(clause_outputs(geometry)),
        )

    @classmethod
    def latency(cls, geometry: Geometry) -> int:
        return cls._TO_INCLUDES + cls._evaluation_stages(geometry)

    @staticmethod
    def _evaluation_stages(geometry: Geometry) -> int:
        """The cycles that `_evaluate` takes."""
        raise NotImplementedError

    def _evaluate(self, m: Module, includes: list[Value], falses: Value, later_word: Value, last_group: Value) -> None:
        """Drive the outputs from a word of each clause.

        `later_word` is low at a clause's first word. `last_group` goes with the outputs of a bank's last group.
        """
        raise NotImplementedError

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

        ends_bank = delayed(m, "last_group", last_group, latency)
        m.d.comb += [
            self.upcoming.valid.eq(delayed(m, "group_ends", walking & last_word, latency - self.NOTICE, reset=True)),
            self.upcoming.payload.eq(delayed(m, "row", row, latency - self.NOTICE)),
            out.valid.eq(delayed(m, "announced", self.upcoming.valid, self.NOTICE, reset=True)),
            out.p.bank.eq(delayed(m, "bank", stage(m, "bank_0", banks.p.bank, banks.ready), latency)),
            out.p.last_bank.eq(delayed(m, "last_bank", stage(m, "last_bank_0", banks.p.last, banks.ready), latency)),
            out.p.group.eq(delayed(m, "group", group, latency)),
            out.p.last_group.eq(ends_bank),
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
        later_word = delayed(m, "later_word", word != 0, self._TO_INCLUDES) if g.words > 1 else Const(0)
        self._evaluate(m, includes, ~literals, later_word, ends_bank)
        return m


class StrictPool(Pool):
    """Evaluates strict clauses, each of which fires unless a literal that it includes is false.

    In every cycle it takes one word of each clause of a group, from its own copy of the include bits.
    """

    @staticmethod
    def _evaluation_stages(geometry: Geometry) -> int:
        return 1

    def _evaluate(self, m: Module, includes: list[Value], falses: Value, later_word: Value, last_group: Value) -> None:
        for column, included in enumerate(includes):
            refuted = Signal(name=f"refuted_{column}", reset_less=True)
            nonempty = Signal(name=f"nonempty_{column}", reset_less=True)
            m.d.sync += refuted.eq((refuted & later_word) | (included & falses).any())
            m.d.sync += nonempty.eq((nonempty & later_word) | included.any())
            m.d.comb += self.outputs.p.classifying[column].eq(~refuted & nonempty)
            m.d.comb += self.outputs.p.learning[column].eq(~refuted)


class FuzzyPool(Pool):
    """Evaluates fuzzy clauses. Each gives the tolerance, less one for each literal that it includes and that is false.

    In every cycle it takes one word of each clause of a group, from its own copy of the include bits. It counts that
    word's failures, and takes them from what is left of the tolerance, which stops at 0.
    """

    @staticmethod
    def _evaluation_stages(geometry: Geometry) -> int:
        return counting_stages(geometry.lanes) + 1

    def _evaluate(self, m: Module, includes: list[Value], falses: Value, later_word: Value, last_group: Value) -> None:
        g, out = self.geometry, self.outputs.p
        continues = delayed(m, "continues", later_word, counting_stages(g.lanes)) if g.words > 1 else 0
        for column, included in enumerate(includes):
            failures = count_ones(m, f"failures_{column}", wire(m, f"failing_{column}", included & falses))
            left = Signal(g.output_bits, name=f"left_{column}", reset_less=True)
            difference = wire(m, f"difference_{column}", Mux(continues, left, g.config.max_output) - failures)
            m.d.sync += left.eq(Mux(difference[-1], 0, difference))
            # A spare column of the last group holds an empty clause, which would give the whole tolerance.
            output = Mux(last_group, 0, left) if column >= g.last_columns else left
            m.d.comb += [out.classifying[column].eq(output), out.learning[column].eq(output)]


def pool_class(geometry: Geometry) -> type[Pool]:
    """The circuit of this machine's pool."""
    return StrictPool if geometry.config.tolerance is None else FuzzyPool
