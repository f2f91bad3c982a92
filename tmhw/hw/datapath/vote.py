"""The vote: from the outputs of clauses to the sums of banks."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib.wiring import In, Out

from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.interfaces import activity_layout, clause_outputs, tallies, written_words
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import delayed, pulses, select, stage, total, wire
from tmhw.hw.lib.ram import Ram


def votes_against(g: Geometry, column: Value, group: Value) -> Value:
    """Whether the clause in this column of this group has negative polarity."""
    pattern = g.polarity_pattern
    place_in_pattern = Cat(column[: g.column_bits], group)[: len(pattern).bit_length() - 1]
    return select(place_in_pattern, [Const(sign < 0) for sign in pattern])


class Vote(Block):
    """Weighs the outputs of a group of clauses in each cycle, and adds them up over a bank.

    It keeps its own copy of each clause's weight, and of the flag that drops a clause from learning.

    Members
    -------
    written : In
        Keeps the copy up to date.
    upcoming : In
        The row of the group whose outputs come two cycles later.
    outputs : In
        From the pool.
    activity : Out
        In the same cycle as `outputs`, which of those clauses take part in learning, and which of them fired.
    tallies : Out
        A bank's sums, `latency` cycles after its last group.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        super().__init__(
            written=In(written_words(geometry)),
            upcoming=In(pulses(geometry.row_index_bits)),
            outputs=In(clause_outputs(geometry)),
            activity=Out(activity_layout(geometry)),
            tallies=Out(tallies(geometry)),
        )

    @staticmethod
    def latency(geometry: Geometry) -> int:
        """One cycle adds up a group, and one the bank. An output of several bits first takes one to be weighed."""
        return 2 + (geometry.output_bits > 1)

    def circuit(self) -> Module:
        m = Module()
        g, group, tally = self.geometry, self.outputs.p, self.tallies.p
        weighing = self.latency(g) - 2
        classifying, learning = [], []
        for column in range(g.columns):
            dropped, weight = self._stored(m, column)
            exists = ~group.last_group if column >= g.last_columns else 1
            active = wire(m, f"active_{column}", ~dropped & exists)
            fired = wire(m, f"fired_{column}", group.learning[column].any() & active)
            m.d.comb += [self.activity.active[column].eq(active), self.activity.fired[column].eq(fired)]
            if weighing:
                # Only an empty strict clause has two different outputs, so one product serves both sums.
                output = group.classifying[column]
                term = stage(m, f"term_{column}", output * weight if g.config.weighted else output)
                classifying.append(term)
                learning.append(Mux(stage(m, f"votes_{column}", active), term, 0))
            else:
                classifying.append(Mux(group.classifying[column], weight, 0))
                counts = fired if g.config.head.counts_empty_clauses else group.classifying[column] & active
                learning.append(Mux(counts, weight, 0))

        adding = delayed(m, "adding", self.outputs.valid, weighing + 1, reset=True)
        last_group = delayed(m, "last_group", group.last_group, weighing + 1)
        in_mid_bank = stage(m, "in_mid_bank", ~last_group, adding, reset=True)
        group_number = delayed(m, "group", group.group, weighing)
        for name, result, terms in [("sum", tally.sum, classifying), ("vote", tally.vote, learning)]:
            part = stage(m, f"group_{name}", self._signed_total(terms, group_number))
            with m.If(adding):
                m.d.sync += result.eq(Mux(in_mid_bank, result, 0) + part)
        m.d.sync += [
            self.tallies.valid.eq(adding & last_group),
            tally.bank.eq(delayed(m, "bank", group.bank, weighing + 1)),
            tally.last.eq(delayed(m, "last_bank", group.last_bank, weighing + 1)),
        ]
        return m

    def _stored(self, m: Module, column: int) -> tuple[Value, Value]:
        """The flag `dropped` and the weight of the clause whose output is in this column."""
        g, written = self.geometry, self.written
        new = Cat(written.p.dropped, written.p.weight if g.config.weighted else Cat())
        m.submodules[f"weights_{column}"] = ram = Ram(len(new), g.rows)
        m.d.comb += [
            ram.w_en.eq(written.valid & written.p.last & (written.p.column[: g.column_bits] == column)),
            ram.w_addr.eq(written.p.row),
            ram.w_data.eq(new),
            ram.r_en.eq(self.upcoming.valid),
            ram.r_addr.eq(self.upcoming.payload),
        ]
        weight = stage(m, f"weight_{column}", ram.r_data[1:]) if g.config.weighted else Const(1)
        return stage(m, f"dropped_{column}", ram.r_data[0]), weight

    def _signed_total(self, terms: list[Value], group: Value) -> Value:
        """The sum of a group's terms, each with its clause's polarity."""
        g, pattern = self.geometry, self.geometry.polarity_pattern
        if len(pattern) > g.columns:  # a column's polarity changes from group to group
            against = [votes_against(g, Const(i, g.column_index_bits), group) for i in range(g.columns)]
            return total(Mux(negative, -term, term) for negative, term in zip(against, terms, strict=True))
        positive, negative = (
            [term for column, term in enumerate(terms) if pattern[column % len(pattern)] == sign] for sign in (1, -1)
        )
        return total(positive) - total(negative) if negative else total(positive)
