"""Loading and reading back the whole state, and the blank state after reset."""

from __future__ import annotations

import functools
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, WORD, Flag, Op, automata_per_shift, bit_of, slot_bits
from tmhw.hw.datapath.banks import access_signature
from tmhw.hw.datapath.datapath import streams_signature
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import chunks, index_bits, is_last, select, wire, wrapped
from tmhw.model import lfsr

#: Words of accepted packets, which the block takes on `valid` and `ready`.
WORDS = wiring.Signature({"data": Out(WORD), "valid": Out(1), "ready": In(1)})
#: Words for the output queue. While `room` is high, a whole result fits.
REPLY = wiring.Signature({"data": Out(WORD), "last": Out(1), "valid": Out(1), "room": In(1)})


def push_reply(m: Module, reply: Any, data: Any, last: Any = 0) -> None:
    m.d.sync += [reply.valid.eq(1), reply.data.eq(data), reply.last.eq(last)]


class StatePort(Block):
    """Carries out the packets that read and write clauses and streams. `start` it with a header waiting.

    After reset it is `clearing`: it writes every automaton, weight and stream of the blank machine with this `seed`,
    so that nothing depends on what the memories held.
    """

    def __init__(self, geometry: Geometry, seed: int) -> None:
        self.geometry, self.seed = geometry, seed
        state = geometry.config.lfsr_degree
        super().__init__(
            {"start": In(1), "busy": Out(1), "clearing": Out(1, init=1), "words": In(WORDS), "reply": Out(REPLY)}
            | {"access": Out(access_signature(geometry)), "streams": Out(streams_signature(geometry))}
            | {"shared": In(state), "load_shared": Out(1)}
        )

    def circuit(self) -> Module:
        m = Module()
        g, config = self.geometry, self.geometry.config
        words, reply, access, streams = self.words, self.reply, self.access, self.streams
        reads = Signal()
        masks = Signal()
        dropped = Signal()
        clause = Signal(index_bits(config.n_clauses))
        slot = Signal(g.column_bits + len(access.row))
        word = Signal(index_bits(g.words))
        stream = Signal(range(config.draw_bits + 2))
        seeds = Signal(config.lfsr_degree, init=lfsr.seed_states(self.seed, 2, config.lfsr_degree)[1])
        last_word = is_last(word, g.words)

        push = functools.partial(push_reply, m, reply)

        def header(op: Op, flags: Any = 0) -> Value:
            return Cat(wire(m, f"{op.name.lower()}_header", int(op) | flags, ARGUMENT_SHIFT), streams.bank)

        m.d.sync += reply.valid.eq(0)
        m.d.comb += [access.column.eq(slot[: g.column_bits]), access.row.eq(slot[g.column_bits :])]
        m.d.comb += [access.fetch.eq(reads | masks), access.dropped.eq(dropped), access.blank.eq(self.clearing)]
        m.d.comb += [access.store.eq(self.busy & ~reads)]
        m.d.comb += streams.shift_in.eq(Mux(self.clearing, seeds, Mux(reads, streams.shift_out, words.data)))
        with m.FSM(name="port") as fsm:
            with m.State("BLANK"):
                m.d.comb += [access.open.eq(1), access.step.eq(1)]
                m.d.sync += access.weight.eq(1)
                with m.If(access.free):
                    m.d.sync += slot.eq(slot + 1)
                    with m.If(slot == g.rows * g.columns - 1):
                        m.next = "SEED"
            with m.State("SEED"):
                m.d.comb += [access.step.eq(1), streams.want.eq(1), streams.shift.eq(streams.present)]
                with m.If(streams.present):
                    m.d.sync += [seeds.eq(self._next_seed(m, seeds)), stream.eq(wrapped(stream, config.draw_bits + 1))]
                    with m.If(stream == config.draw_bits):
                        m.d.sync += streams.bank.eq(wrapped(streams.bank, config.n_banks))
                        with m.If(is_last(streams.bank, config.n_banks)):
                            m.next = "FINISH"
            with m.State("FINISH"):
                m.d.comb += access.step.eq(1)
                with m.If(access.free):
                    m.next = "DRAIN"
            with m.State("DRAIN"):
                with m.If(access.settled):
                    m.d.sync += [self.clearing.eq(0), dropped.eq(0), stream.eq(0)]
                    m.next = "IDLE"
            with m.State("IDLE"):
                with m.If(self.start):
                    m.next = "HEADER"
            with m.State("HEADER"):
                m.d.comb += words.ready.eq(1)
                m.d.sync += [
                    reads.eq(words.data[0]),
                    masks.eq(words.data[1]),
                    dropped.eq(words.data[bit_of(Flag.DROP)]),
                ]
                if config.n_banks > 1:
                    m.d.sync += streams.bank.eq(words.data[ARGUMENT_SHIFT:])
                m.next = "CLAUSE"
                with m.If(words.data[2]):
                    m.next = "SWAP"

            with m.State("CLAUSE"):
                m.d.comb += words.ready.eq(1)
                m.d.sync += [clause.eq(words.data), access.weight.eq(words.data[ARGUMENT_SHIFT:])]
                with m.If(words.valid):
                    m.next = "LOCATE"
            with m.State("LOCATE"):
                m.d.sync += slot.eq(streams.bank * (g.groups * g.columns) + clause)
                m.next = "OPEN"
            with m.State("OPEN"):
                m.d.comb += access.open.eq(1)
                m.next = "SHIFT"
                with m.If(masks):
                    m.next = "FINISH"
                with m.Elif(reads):
                    m.next = "STEP"
            with m.State("STEP"):
                m.d.comb += access.step.eq(1)
                m.next = "SETTLE"
            with m.State("SETTLE"):
                with m.If(access.settled & (reply.room | ~reads)):
                    m.next = "SHIFT"
                    with m.If(reads & (word == 0)):
                        push(header(Op.WRITE_CLAUSE, access.old_dropped << bit_of(Flag.DROP)))
                        m.next = "WEIGHT"
                    with m.Elif(~reads):
                        m.d.sync += word.eq(wrapped(word, g.words))
                        with m.If(last_word):
                            m.next = "DRAIN"
            with m.State("WEIGHT"):
                push(Cat(wire(m, "clause_field", clause, ARGUMENT_SHIFT), access.old_weight))
                m.next = "SHIFT"
            with m.State("SHIFT"):
                with m.If(self._gearbox(m, reads, last_word)):
                    m.next = "STEP"
                    with m.If(reads):
                        m.d.sync += word.eq(wrapped(word, g.words))
                        with m.If(last_word):
                            m.next = "DRAIN"

            with m.State("SWAP"):
                m.d.comb += streams.want.eq(1)
                with m.If(streams.present & (reply.room | ~reads)):
                    with m.If(reads):
                        push(header(Op.WRITE_STREAMS))
                    m.next = "STREAMS"
            with m.State("STREAMS"):
                m.d.comb += words.ready.eq(~reads)
                at_shared = wire(m, "at_shared", stream == config.draw_bits + 1)
                with m.If(Mux(reads, reply.room, words.valid)):
                    m.d.comb += [streams.shift.eq(~at_shared), self.load_shared.eq(at_shared & ~reads)]
                    m.d.sync += stream.eq(stream + 1)
                    with m.If(reads):
                        push(Mux(at_shared, self.shared, streams.shift_out), at_shared)
                    with m.If(at_shared):
                        m.next = "DRAIN"
        m.d.comb += self.busy.eq(~fsm.ongoing("IDLE"))
        return m

    def _gearbox(self, m: Module, reads: Value, last_word: Value) -> Value:
        """Move automata between bus words and the banks' word register. The result marks a RAM word's last shift."""
        g, words, reply, access = self.geometry, self.words, self.reply, self.access
        bits, count = g.config.state_bits, automata_per_shift(g)
        slot = slot_bits(bits)
        shifts, parts = g.lanes // count, WORD // (slot * count)
        shift, part = Signal(index_bits(shifts), name="shift_count"), Signal(index_bits(parts), name="part")
        spare = Signal()  # past the clause's last literal, where the last RAM word is padded
        last_literal = wire(m, "last_literal", last_word & (shift == g.last_lanes // count - 1))
        ends_word = wire(m, "ends_word", is_last(part, parts) | last_literal)
        incoming = select(part, chunks(words.data, slot * count))
        m.d.comb += access.shift_in.eq(Cat(field[:bits] for field in chunks(incoming, slot)))
        m.d.comb += access.shift.eq(spare | Mux(reads, reply.room, words.valid))
        m.d.comb += words.ready.eq(~reads & ~spare & ends_word)
        outgoing = Cat(Cat(state, Const(0, slot - bits)) for state in chunks(access.shift_out, bits))
        with m.If(access.shift):
            m.d.sync += [shift.eq(wrapped(shift, shifts)), spare.eq((spare | last_literal) & ~is_last(shift, shifts))]
            with m.If(~spare):
                m.d.sync += part.eq(Mux(ends_word, 0, part + 1))
                m.d.sync += [reply.valid.eq(reads & ends_word), reply.last.eq(last_literal)]
                for i, field in enumerate(chunks(reply.data, slot * count)):
                    m.d.sync += field.eq(Mux(part == i, outgoing, Mux(part == 0, 0, field)))
        return access.shift & is_last(shift, shifts)

    @staticmethod
    def _next_seed(m: Module, state: Value) -> Value:
        left, right, last = lfsr.seed_shifts(len(state))
        state = wire(m, "seed_left", state ^ state.shift_left(left), len(state))
        state = wire(m, "seed_right", state ^ state.shift_right(right))
        return state ^ state.shift_left(last)
