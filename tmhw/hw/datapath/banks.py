"""The automaton banks: every state and weight, and the pipeline that gives them feedback."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from tmhw.hw.datapath import contents
from tmhw.hw.datapath.automata import Automata, Feedback, FuzzyAutomata
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.interfaces import ClauseAccess, RareEvents, chosen_clauses, written_words
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.count import count_ones, counting_stages
from tmhw.hw.lib.logic import above, chunks, delayed, index_bits, is_last, select, stage, wire
from tmhw.hw.lib.ram import Ram, large_ram


class Banks(Block):
    """Holds every automaton and weight, and updates a word of automata in each cycle.

    A word goes through three stages:

        Stage    The RAM             The automata                     The sampler
        address  takes the address                                    draws
        read     gives the old word  take the feedback and literals   gives the 1/s events
        write    takes the new word  move the states

    Nothing is forwarded between the stages. A step names each clause once, and the next step starts after the last
    write.

    Members
    -------
    chosen : In
        The clauses that get feedback.
    literals : In
        The sample's literals, which hold for the whole step.
    addressing : Out
        A clause is in the first stage.
    events : Out
        To the sampler.
    written : Out
        Each word as it is written.
    access : In
        Reads and writes of a clause from outside, while no step is under way.
    """

    LATENCY = 2  #: From a word's address to its write.

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        super().__init__(
            chosen=In(chosen_clauses(geometry)),
            literals=In(geometry.config.n_literals),
            addressing=Out(1),
            events=Out(RareEvents(geometry)),
            written=Out(written_words(geometry)),
            access=In(ClauseAccess(geometry)),
        )

    @staticmethod
    def counting_cycles(g: Geometry) -> int:
        """From the write of a clause's last word until its next update can know whether it is over its budget."""
        return 1 + counting_stages(g.lanes) + 1 if g.has_literal_budget else 0

    def circuit(self) -> Module:
        m = Module()
        g, config = self.geometry, self.geometry.config
        chosen, access, events, written = self.chosen, self.access, self.events, self.written
        fuzzy = config.tolerance is not None
        m.submodules.states = states = large_ram(g.lanes * config.state_bits, g.stored_words, contents.automata(g))
        m.submodules.automata = automata = (FuzzyAutomata if fuzzy else Automata)(
            g.lanes, config.state_bits, config.boost_true_positive, config.coalesced
        )

        # The address stage.
        word = Signal(index_bits(g.words), reset_less=True)
        address = Signal(g.address_bits, reset_less=True)
        next_row = wire(m, "next_row", Mux(chosen.valid, chosen.p.row, access.row))
        learning = stage(m, "learning", chosen.valid, chosen.ready, reset=True)
        row = stage(m, "row", next_row, chosen.ready)
        column = stage(m, "column", Mux(chosen.valid, chosen.p.column, access.column), chosen.ready)
        type_i = stage(m, "type_i", chosen.p.type_i, chosen.ready)
        fired = stage(m, "fired", chosen.p.fired, chosen.ready)
        issue = wire(m, "issue", learning | (self.addressing & access.step))
        takes_draws = type_i & ~fired if fuzzy else type_i
        m.d.comb += [events.draw.eq(learning & takes_draws), events.last_word.eq(is_last(word, g.words))]
        m.d.comb += chosen.ready.eq(~self.addressing | (issue & events.last_word))
        with m.If(chosen.ready):
            m.d.sync += [self.addressing.eq(chosen.valid | access.open), word.eq(0), address.eq(next_row)]
        with m.Elif(issue):
            m.d.sync += [word.eq(word + 1), address.eq(address + g.rows)]
        m.d.comb += [states.r_en.eq(issue), states.r_addr.eq(Cat(column[: g.column_bits], address))]
        clause = wire(m, "clause", Cat(column[: g.column_bits], row))

        # The read stage.
        reading = stage(m, "reading", issue, reset=True)
        fetching = stage(m, "fetching", issue & (learning | access.fetch), reset=True)
        storing = stage(m, "storing", issue & (learning | access.store), reset=True)
        read_type_i, read_fired = stage(m, "read_type_i", learning & type_i), stage(m, "read_fired", learning & fired)
        literals = self.literals
        if g.words > 1:
            literals = stage(m, "literal_word", select(word, chunks(self.literals, g.lanes)))
        with m.If(read_type_i):
            m.d.comb += automata.feedback.eq(Mux(read_fired, Feedback.RECOGNIZE, Feedback.FORGET))
        with m.Elif(read_fired):
            m.d.comb += automata.feedback.eq(Feedback.REJECT)
        m.d.comb += [
            automata.over_budget.eq(self._over_budget(m, clause)),
            automata.literals.eq(literals),
            automata.rare.eq(events.rare),
            automata.old.eq(self._word_register(m, fetching, states.r_data)),
        ]

        # The write stage.
        last_word = delayed(m, "last_word", events.last_word, self.LATENCY)
        in_use = Mux(last_word, (1 << g.last_lanes) - 1, (1 << g.lanes) - 1)  # a spare lane must include nothing
        m.d.comb += [
            written.valid.eq(stage(m, "writing", storing, reset=True)),
            written.p.last.eq(last_word),
            written.p.column.eq(delayed(m, "column", column, self.LATENCY)),
            written.p.row.eq(delayed(m, "row", row, self.LATENCY)),
            written.p.address.eq(delayed(m, "address", address, self.LATENCY)),
            written.p.includes.eq(automata.updated[-g.lanes :] & in_use),
            states.w_en.eq(written.valid),
            states.w_addr.eq(Cat(written.p.column[: g.column_bits], written.p.address)),
            states.w_data.eq(automata.updated),
            access.free.eq(chosen.ready),
            access.settled.eq(~reading & ~written.valid),
        ]
        gains, loses = stage(m, "gains", read_fired & read_type_i), stage(m, "loses", read_fired & ~read_type_i)
        self._weights(m, clause, fetching, gains, loses)
        return m

    def _word_register(self, m: Module, fetching: Value, fetched: Value) -> Signal:
        """The register between the read and write stages. Access from outside shifts automata through it."""
        g, access = self.geometry, self.access
        bits, count = g.config.state_bits, g.automata_per_shift
        old = Signal(len(fetched), reset_less=True)
        planes = chunks(old, g.lanes)
        with m.If(access.blank):
            m.d.sync += old.eq((1 << (g.lanes * (bits - 1))) - 1)  # the last excluding state has every lower bit set
        with m.Elif(fetching):
            m.d.sync += old.eq(fetched)
        with m.Elif(access.shift):
            m.d.sync += old.eq(Cat(Cat(plane[count:], access.shift_in[bit::bits]) for bit, plane in enumerate(planes)))
        m.d.comb += access.shift_out.eq(Cat(plane[lane] for lane in range(count) for plane in planes))
        return old

    def _per_clause(
        self, m: Module, name: str, clause: Value, new: Value, delay: int = 0, initial: list[int] | None = None
    ) -> Value:
        """A RAM with a word for each clause. The result is that word in the read stage.

        It takes `new` when `delay` cycles have passed since the clause's last word was written.
        """
        g, written = self.geometry, self.written
        m.submodules[name] = ram = Ram(len(new), g.rows * g.columns, contents=initial)
        written_clause = Cat(written.p.column[: g.column_bits], written.p.row)
        m.d.comb += [
            ram.r_en.eq(1),
            ram.r_addr.eq(clause),
            ram.w_en.eq(delayed(m, f"{name}_due", written.valid & written.p.last, delay, reset=True)),
            ram.w_addr.eq(delayed(m, f"{name}_clause", written_clause, delay)),
            ram.w_data.eq(new),
        ]
        return ram.r_data

    def _weights(self, m: Module, clause: Value, fetching: Value, gains: Value, loses: Value) -> None:
        """Each clause's weight and its flag `dropped`. `gains` and `loses` are in the write stage."""
        config, access, new = self.geometry.config, self.access, self.written.p
        weighted = self.geometry.keeps_magnitudes
        entry = Cat(new.dropped, new.weight if weighted else Cat())
        stored = self._per_clause(m, "weights", clause, entry, initial=contents.magnitudes(self.geometry))
        m.d.comb += access.old_dropped.eq(stage(m, "old_dropped", stored[0], fetching))
        m.d.comb += new.dropped.eq(access.dropped)  # it is low during a step, and a dropped clause never learns
        if not weighted:
            m.d.comb += [access.old_weight.eq(1), new.weight.eq(1)]
            return
        old = stage(m, "old_weight", Mux(fetching, stored[1:], access.weight), fetching | access.store)
        rises, falls = gains & ~old.all(), loses & above(old, config.min_weight)
        m.d.comb += [access.old_weight.eq(old), new.weight.eq(Mux(rises, old + 1, Mux(falls, old - 1, old)))]

    def _over_budget(self, m: Module, clause: Value) -> Value:
        """Whether the clause in the read stage includes more literals than its budget allows.

        They are counted as a clause is written, so that its next update knows from the first word on. The count
        takes at most eight cycles, and the next step needs longer than that to choose its first clause.
        """
        config, written = self.geometry.config, self.written
        if config.max_literals is None or not self.geometry.has_literal_budget:
            return Const(0)
        count = Signal(range(config.n_literals + 1), reset_less=True)
        first_word = Signal(init=1)
        stages = counting_stages(self.geometry.lanes)
        in_word = count_ones(m, "includes", stage(m, "counted_includes", written.p.includes))
        last = delayed(m, "counted_last", written.p.last, 1 + stages)
        with m.If(delayed(m, "counting", written.valid, 1 + stages, reset=True)):
            m.d.sync += [count.eq(Mux(first_word, 0, count) + in_word), first_word.eq(last)]
        return self._per_clause(
            m, "over_budget", clause, above(count, config.max_literals), self.counting_cycles(self.geometry)
        )
