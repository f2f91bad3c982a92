"""The automaton banks: every state and weight, and the pipeline that updates them."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.protocol import automata_per_shift
from tmhw.hw.datapath.automata import Automata
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import above, chunks, index_bits, is_last, select, stage, total, wire
from tmhw.hw.lib.ram import Ram


def copy_signature(g: Geometry) -> wiring.Signature:
    """Each word as it is written, for the clause array's copy. With `last`, the clause's weight too."""
    return wiring.Signature(
        {"valid": Out(1), "last": Out(1), "column": Out(index_bits(g.columns)), "row": Out(index_bits(g.rows))}
        | {"address": Out(index_bits(g.rows * g.words)), "include": Out(g.lanes)}
        | {"weight": Out(g.weight_bits), "dropped": Out(1)}
    )


def access_signature(g: Geometry) -> wiring.Signature:
    """Access to one clause from outside, through the pipeline's word register.

    `open` names a clause. Each `step` then takes its next word: into the register if `fetch`, out of it if `store`.
    Wait for `settled`, then `shift` automata through the register. `blank` holds it at the starting state.
    """
    automata = automata_per_shift(g) * g.config.state_bits
    return wiring.Signature(
        {"open": Out(1), "row": Out(index_bits(g.rows)), "column": Out(index_bits(g.columns)), "step": Out(1)}
        | {"fetch": Out(1), "store": Out(1), "blank": Out(1), "weight": Out(g.weight_bits), "dropped": Out(1)}
        | {"shift": Out(1), "shift_in": Out(automata), "shift_out": In(automata)}
        | {"free": In(1), "settled": In(1), "old_weight": In(g.weight_bits), "old_dropped": In(1)}
    )


class Banks(Block):
    """Updates a word a cycle, in three stages: address, read, update and write.

    It takes a clause on `valid` and `ready`; `draw` and `last_word` go to the sampler, whose `rare` comes back in
    the second stage. Nothing is forwarded: a step names each clause once, and the next starts after the last write.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = g = geometry
        super().__init__(
            {"valid": In(1), "ready": Out(1), "row": In(index_bits(g.rows)), "column": In(index_bits(g.columns))}
            | {"type_i": In(1), "fired": In(1), "literals": In(g.config.n_literals), "addressing": Out(1)}
            | {"draw": Out(1), "last_word": Out(1), "rare": In(g.lanes)}
            | {"copy": Out(copy_signature(g)), "access": In(access_signature(g))}
        )

    def circuit(self) -> Module:
        m = Module()
        g, config, access, copy = self.geometry, self.geometry.config, self.access, self.copy
        m.submodules.states = states = Ram(g.lanes * config.state_bits, g.rows * g.words * g.columns, block=True)
        m.submodules.automata = automata = Automata(g.lanes, config.state_bits, config.boost_true_positive)

        # Address.
        held = self.addressing
        word = Signal(index_bits(g.words), reset_less=True)
        address = Signal(len(copy.address), reset_less=True)
        learning = stage(m, "learning", self.valid, self.ready, reset=True)
        row = stage(m, "held_row", Mux(self.valid, self.row, access.row), self.ready)
        column = stage(m, "held_column", Mux(self.valid, self.column, access.column), self.ready)
        type_i, fired = stage(m, "held_type_i", self.type_i, self.ready), stage(m, "held_fired", self.fired, self.ready)
        issue = wire(m, "issue", learning | held & access.step)
        m.d.comb += [self.last_word.eq(is_last(word, g.words)), self.ready.eq(~held | issue & self.last_word)]
        with m.If(self.ready):
            m.d.sync += [held.eq(self.valid | access.open), word.eq(0)]
            m.d.sync += address.eq(Mux(self.valid, self.row, access.row))
        with m.Elif(issue):
            m.d.sync += [word.eq(word + 1), address.eq(address + g.rows)]
        m.d.comb += [states.r_en.eq(issue), states.r_addr.eq(Cat(column[: g.column_bits], address))]
        m.d.comb += self.draw.eq(learning & type_i)

        # Read.
        reading = stage(m, "reading", issue, reset=True)
        fetching = stage(m, "fetching", issue & (learning | access.fetch), reset=True)
        storing = stage(m, "storing", issue & (learning | access.store), reset=True)
        read_type_i, read_fired = stage(m, "read_type_i", self.draw), stage(m, "read_fired", learning & fired)
        literals = select(stage(m, "read_word", word), chunks(self.literals, g.lanes))
        clause = wire(m, "clause", Cat(column[: g.column_bits], row))
        for name, value in [("last", self.last_word), ("column", column), ("row", row), ("address", address)]:
            m.d.comb += getattr(copy, name).eq(stage(m, f"write_{name}", stage(m, f"read_{name}", value)))
        old = self._word_register(m, fetching, states.r_data)

        # Update and write.
        grows = read_fired & ~self._over_budget(m, clause)
        m.d.comb += [
            automata.old.eq(old),
            automata.rare.eq(self.rare),
            automata.literals.eq(literals),
            automata.recognize.eq(read_type_i & grows),
            automata.forget.eq(read_type_i & ~grows),
            automata.reject.eq(~read_type_i & read_fired),
        ]
        in_use = Mux(copy.last, (1 << g.last_lanes) - 1, (1 << g.lanes) - 1)  # a spare lane must include nothing
        m.d.comb += [copy.valid.eq(stage(m, "writing", storing, reset=True))]
        m.d.comb += copy.include.eq(automata.updated[-g.lanes :] & in_use)
        m.d.comb += [states.w_en.eq(copy.valid), states.w_addr.eq(Cat(copy.column[: g.column_bits], copy.address))]
        m.d.comb += states.w_data.eq(automata.updated)
        gains, loses = stage(m, "gains", read_type_i & read_fired), stage(m, "loses", automata.reject)
        self._weights(m, clause, fetching, gains, loses)
        m.d.comb += [access.free.eq(self.ready), access.settled.eq(~reading & ~copy.valid)]
        return m

    def _word_register(self, m: Module, fetching: Value, fetched: Value) -> Signal:
        g, access = self.geometry, self.access
        bits, count = g.config.state_bits, automata_per_shift(g)
        old = Signal(len(fetched), reset_less=True)
        planes = chunks(old, g.lanes)
        with m.If(access.blank):
            m.d.sync += old.eq((1 << g.lanes * (bits - 1)) - 1)
        with m.Elif(fetching):
            m.d.sync += old.eq(fetched)
        with m.Elif(access.shift):
            m.d.sync += old.eq(Cat(Cat(plane[count:], access.shift_in[bit::bits]) for bit, plane in enumerate(planes)))
        m.d.comb += access.shift_out.eq(Cat(plane[lane] for lane in range(count) for plane in planes))
        return old

    def _clause_ram(self, m: Module, name: str, clause: Value, data: Value, delay: int = 0) -> Value:
        """A word a clause: read in the first stage, written `delay` cycles after the clause's last word."""
        g, copy = self.geometry, self.copy
        m.submodules[name] = ram = Ram(len(data), g.rows * g.columns)
        enable, address = copy.valid & copy.last, Cat(copy.column[: g.column_bits], copy.row)
        for i in range(delay):
            enable, address = stage(m, f"{name}_due_{i}", enable, reset=True), stage(m, f"{name}_at_{i}", address)
        m.d.comb += [ram.r_en.eq(1), ram.r_addr.eq(clause)]
        m.d.comb += [ram.w_en.eq(enable), ram.w_addr.eq(address), ram.w_data.eq(data)]
        return ram.r_data

    def _weights(self, m: Module, clause: Value, fetching: Value, gains: Value, loses: Value) -> None:
        config, access, copy = self.geometry.config, self.access, self.copy
        stored = self._clause_ram(m, "weights", clause, Cat(copy.dropped, copy.weight if config.weighted else Cat()))
        m.d.comb += access.old_dropped.eq(stage(m, "old_dropped", stored[0], fetching))
        m.d.comb += copy.dropped.eq(access.dropped)  # low while learning, and a dropped clause never learns
        if not config.weighted:
            m.d.comb += [access.old_weight.eq(1), copy.weight.eq(1)]
            return
        old = stage(m, "old_weight", Mux(fetching, stored[1:], access.weight), fetching | access.store)
        up, down = gains & ~old.all(), loses & above(old, config.min_weight)
        m.d.comb += [access.old_weight.eq(old), copy.weight.eq(Mux(up, old + 1, Mux(down, old - 1, old)))]

    def _over_budget(self, m: Module, clause: Value) -> Value:
        """Included literals are counted as a clause is written, so that its next update knows from the first word."""
        config, copy = self.geometry.config, self.copy
        if config.max_literals is None or config.max_literals >= config.n_literals:
            return Const(0)
        count = Signal(range(config.n_literals + 1), reset_less=True)
        fresh = Signal(init=1)
        written, last = stage(m, "counted_include", copy.include), stage(m, "counted_last", copy.last)
        with m.If(stage(m, "counting", copy.valid, reset=True)):
            m.d.sync += [count.eq(Mux(fresh, 0, count) + total(written)), fresh.eq(last)]
        return self._clause_ram(m, "over_budget", clause, above(count, config.max_literals), delay=2)
