"""Loading and reading back the whole state, and writing the blank state after reset."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.header import HEADER, opcode_is
from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, WORD, Flag, Op, slot_bits
from tmhw.hw.bus.receiver import WORDS
from tmhw.hw.datapath.banks import Banks
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.interfaces import ClauseAccess, StreamAccess
from tmhw.hw.datapath.sampler import Sampler
from tmhw.hw.learning.guard import Guard
from tmhw.hw.learning.sequencer import REPLY, send
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import chunks, index_bits, is_last, select, wire, wrapped
from tmhw.model import lfsr


class Progress:
    """The registers in which the state port keeps its place."""

    def __init__(self, g: Geometry) -> None:
        self.reads = Signal()  # the packet asks for a reply
        # The packet is MASK_CLAUSE, which writes a clause back as it was. So does a preloaded core after reset.
        self.masks = Signal()
        self.clause = Signal(index_bits(g.config.n_clauses))
        self.place = Signal(g.column_bits + g.row_index_bits)  # the clause's column, and above it its row
        self.word = Signal(index_bits(g.words))  # of the clause
        self.stream = Signal(range(len(g.config.bank_polynomials) + 1))  # the bank's, and then the shared one


class StatePort(Block):
    """Carries out the packets that read and write clauses and LFSRs.

    After reset it first writes every automaton, weight and LFSR of the blank machine, so that nothing depends on what
    the memories held. A preloaded core writes each clause back as it is instead, which fills the copies that the pool
    and the vote keep, and gives the LFSRs the states of the trained model.

    Members
    -------
    awake : In
        The memories can be read.
    edits : Out
        It takes a packet that writes a clause or its weights.
    start : In
        The header of one of its packets is waiting, and the datapath is idle.
    busy : Out
        It is clearing, or at work on a packet.
    clearing : Out
        It is still at that work after reset.
    words : In
        The packet.
    reply, reply_room : Out, In
        Words for the host, and whether their queue has room.
    access, streams : Out
        To the clauses and the LFSRs of the banks.
    shared, load_shared : In, Out
        The shared LFSR's state, and a strobe that loads it from `words`.

    States
    ------
    WAKE
        Waits until the memories can be read.
    BLANK
        Writes one clause after another: blank, or as it was.
    SEED
        Gives each bank's LFSRs their starting states.
    FINISH
        Steps through the words that remain of the open clause.
    DRAIN
        Waits until the last word has been written.
    IDLE
        Waits for a packet.
    HEADER
        Takes the header.
    CLAUSE
        Takes the clause's number and weight.
    LOCATE
        Works out where that clause is stored.
    OPEN
        Names it to the banks.
    STEP
        Fetches or stores one word of its automata.
    SETTLE
        Waits for that word. Before the first word of a read, it sends the reply's header.
    WEIGHT
        Sends the clause's number and weight.
    SHIFT
        Moves one word of automata between the banks and the packet.
    SWAP
        Waits until the sampler holds the bank's LFSRs.
    STREAMS
        Moves their states, and then the shared one, between the sampler and the packet.
    """

    #: The packets that it carries out.
    OPS: tuple[Op, ...] = (Op.WRITE_CLAUSE, Op.READ_CLAUSE, Op.MASK_CLAUSE, Op.WRITE_STREAMS, Op.READ_STREAMS)

    def __init__(self, geometry: Geometry, seed: int, **more_ports: wiring.Member) -> None:
        self.geometry, self.seed = geometry, seed
        super().__init__(
            awake=In(1, init=1),
            edits=Out(1),
            start=In(1),
            busy=Out(1),
            clearing=Out(1, init=1),
            words=In(WORDS),
            reply=Out(REPLY),
            reply_room=In(1),
            access=Out(ClauseAccess(geometry)),
            streams=Out(StreamAccess(geometry)),
            shared=In(geometry.config.lfsr_degree),
            load_shared=Out(1),
            **more_ports,
        )

    @staticmethod
    def clearing_cycles(g: Geometry) -> int:
        """The most cycles that it takes to make the memories ready after a reset."""
        streams = g.config.n_pools * (len(g.config.bank_polynomials) + Sampler.swap_cycles(g))
        changes_of_state = 7 + Guard.WAKING_CYCLES
        return g.stored_words + streams + Banks.LATENCY + changes_of_state

    def circuit(self) -> Module:
        m = Module()
        g, access, words, at = self.geometry, self.access, self.words, Progress(self.geometry)
        next_seed = self._starting_state(m, at)
        m.d.sync += self.reply.valid.eq(0)
        m.d.comb += [
            access.column.eq(at.place[: g.column_bits]),
            access.row.eq(at.place[g.column_bits :]),
            access.fetch.eq(at.reads | at.masks),
            access.store.eq(self.busy & ~at.reads),
            access.blank.eq(self._is_blanking()),
            # A read puts back each LFSR state that it shifts out.
            self.streams.shift_in.eq(
                Mux(self.clearing, next_seed, Mux(at.reads, self.streams.shift_out, words.payload))
            ),
        ]
        with m.FSM(name="port") as fsm:
            self._clearing_states(m, at)
            self._packet_states(m, at)
            self._clause_states(m, at)
            self._stream_states(m, at)
        m.d.comb += self.busy.eq(~fsm.ongoing("IDLE"))
        return m

    def _is_blanking(self) -> ValueLike:
        return self.clearing if self.geometry.preload is None else 0

    def _after_last_clause(self, m: Module) -> None:
        m.next = "SEED"

    def _while_idle(self, m: Module, at: Progress) -> None:
        with m.If(self.start):
            m.next = "HEADER"

    def _starting_state(self, m: Module, at: Progress) -> Value:
        """The state for the next LFSR, after reset."""
        g, degree = self.geometry, self.geometry.config.lfsr_degree
        if g.preload is not None:
            pools = (select(at.stream, [Const(state, degree) for state in pool]) for pool in g.preload.streams.tolist())
            return wire(m, "trained_state", select(self.streams.bank, pools))
        next_seed = Signal(degree, init=lfsr.seed_states(self.seed, 2, degree)[1])
        with m.If(self.clearing & self.streams.shift):
            m.d.sync += next_seed.eq(_seed_after(m, next_seed))
        return next_seed

    def _clearing_states(self, m: Module, at: Progress) -> None:
        g, access, streams = self.geometry, self.access, self.streams
        n_streams, n_pools = len(g.config.bank_polynomials), g.config.n_pools
        with m.State("WAKE"):
            m.d.sync += [self.clearing.eq(1), at.masks.eq(g.preload is not None)]
            with m.If(self.awake):
                m.next = "BLANK"
        with m.State("BLANK"):
            m.d.comb += [access.open.eq(1), access.step.eq(1)]
            m.d.sync += access.weight.eq(1)
            with m.If(access.free):
                m.d.sync += at.place.eq(at.place + 1)
                with m.If(is_last(at.place, g.rows * g.columns)):
                    self._after_last_clause(m)
        with m.State("SEED"):
            m.d.comb += [access.step.eq(1), streams.want.eq(1), streams.shift.eq(streams.present)]
            with m.If(streams.present):
                m.d.sync += at.stream.eq(wrapped(at.stream, n_streams))
                with m.If(is_last(at.stream, n_streams)):
                    m.d.sync += streams.bank.eq(wrapped(streams.bank, n_pools))
                    with m.If(is_last(streams.bank, n_pools)):
                        m.next = "FINISH"

    def _packet_states(self, m: Module, at: Progress) -> None:
        """The states that every packet, and the clearing, begin or end with."""
        access, header = self.access, HEADER(self.words.payload)
        with m.State("FINISH"):
            m.d.comb += access.step.eq(1)
            with m.If(access.free):
                m.next = "DRAIN"
        with m.State("DRAIN"):
            with m.If(access.settled):
                m.d.sync += [self.clearing.eq(0), access.dropped.eq(0), at.stream.eq(0)]
                m.next = "IDLE"
        with m.State("IDLE"):
            self._while_idle(m, at)
        with m.State("HEADER"):
            m.d.comb += self.words.ready.eq(1)
            m.d.comb += self.edits.eq(opcode_is(header.op, [Op.WRITE_CLAUSE, Op.WRITE_WEIGHTS], self.OPS))
            m.d.sync += [
                at.reads.eq(opcode_is(header.op, [op for op in self.OPS if op.name.startswith("READ")], self.OPS)),
                at.masks.eq(opcode_is(header.op, [Op.MASK_CLAUSE], self.OPS)),
                access.dropped.eq(header.drop),
            ]
            if self.geometry.config.n_pools > 1:
                m.d.sync += self.streams.bank.eq(header.argument)
            self._dispatch(m, header.op)

    def _dispatch(self, m: Module, op: Value) -> None:
        """Go from the header to the first state of its kind of packet."""
        with m.If(opcode_is(op, [Op.WRITE_STREAMS, Op.READ_STREAMS], self.OPS)):
            m.next = "SWAP"
        with m.Else():
            m.next = "CLAUSE"

    def _clause_states(self, m: Module, at: Progress) -> None:
        """A write shifts each word in and then stores it. A read fetches each word and then shifts it out."""
        g, access, words = self.geometry, self.access, self.words

        def next_word() -> None:
            m.d.sync += at.word.eq(wrapped(at.word, g.words))
            with m.If(is_last(at.word, g.words)):
                m.next = "DRAIN"

        with m.State("CLAUSE"):
            m.d.comb += words.ready.eq(1)
            m.d.sync += [at.clause.eq(words.payload), access.weight.eq(words.payload[ARGUMENT_SHIFT:])]
            with m.If(words.valid):
                m.next = "LOCATE"
        with m.State("LOCATE"):
            m.d.sync += at.place.eq(self.streams.bank * (g.groups * g.columns) + at.clause)
            m.next = "OPEN"
        with m.State("OPEN"):
            m.d.comb += access.open.eq(1)
            with m.If(at.masks):
                m.next = "FINISH"
            with m.Elif(at.reads):
                m.next = "STEP"
            with m.Else():
                m.next = "SHIFT"
        with m.State("STEP"):
            m.d.comb += access.step.eq(1)
            m.next = "SETTLE"
        with m.State("SETTLE"):
            with m.If(access.settled & (self.reply_room | ~at.reads)):
                m.next = "SHIFT"
                with m.If(at.reads & (at.word == 0)):
                    self._send_header(m, Op.WRITE_CLAUSE, Mux(access.old_dropped, int(Flag.DROP), 0))
                    m.next = "WEIGHT"
                with m.Elif(~at.reads):
                    next_word()
        with m.State("WEIGHT"):
            with m.If(self.reply_room):
                send(m, self.reply, at.clause | access.old_weight.shift_left(ARGUMENT_SHIFT))
                m.next = "SHIFT"
        with m.State("SHIFT"):
            with m.If(self._shift(m, at)):
                m.next = "STEP"
                with m.If(at.reads):
                    next_word()

    def _stream_states(self, m: Module, at: Progress) -> None:
        streams, words = self.streams, self.words
        with m.State("SWAP"):
            m.d.comb += streams.want.eq(1)
            with m.If(streams.present & (self.reply_room | ~at.reads)):
                with m.If(at.reads):
                    self._send_header(m, Op.WRITE_STREAMS)
                m.next = "STREAMS"
        with m.State("STREAMS"):
            at_shared = at.stream == len(self.geometry.config.bank_polynomials)
            # A move sets every LFSR at once, so it is decided a cycle ahead.
            moving = Signal(name="moving_stream")
            m.d.sync += moving.eq(~moving & Mux(at.reads, self.reply_room, words.valid))
            with m.If(moving):
                m.d.comb += [streams.shift.eq(~at_shared), self.load_shared.eq(at_shared & ~at.reads)]
                m.d.comb += words.ready.eq(~at.reads)
                m.d.sync += at.stream.eq(at.stream + 1)
                with m.If(at.reads):
                    send(m, self.reply, Mux(at_shared, self.shared, streams.shift_out), last=at_shared)
                with m.If(at_shared):
                    m.next = "DRAIN"

    def _send_header(self, m: Module, op: Op, flags: ValueLike = 0) -> None:
        send(m, self.reply, self.streams.bank.shift_left(ARGUMENT_SHIFT) | flags | int(op))

    def _shift(self, m: Module, at: Progress) -> Value:
        """Move a few automata between the packet and the banks' word register. The result marks a word's last move.

        A word of the packet is several parts, and a word of the banks several shifts; one part goes with one shift.
        """
        g, words, reply, access = self.geometry, self.words, self.reply, self.access
        bits, count = g.config.state_bits, g.automata_per_shift
        slot = slot_bits(bits)
        shifts, parts = g.lanes // count, WORD // (slot * count)
        shift = Signal(index_bits(shifts))
        part = Signal(index_bits(parts))
        in_padding = Signal()  # past the clause's last literal, where the banks' last word has spare lanes
        last_literal = wire(m, "last_literal", is_last(at.word, g.words) & (shift == g.last_lanes // count - 1))
        last_part = wire(m, "last_part", is_last(part, parts) | last_literal)

        incoming = select(part, chunks(words.payload, slot * count))
        outgoing = Cat(Cat(state, Const(0, slot - bits)) for state in chunks(access.shift_out, bits))
        m.d.comb += [
            access.shift_in.eq(Cat(field[:bits] for field in chunks(incoming, slot))),
            access.shift.eq(in_padding | Mux(at.reads, self.reply_room, words.valid)),
            words.ready.eq(~at.reads & ~in_padding & last_part),
        ]
        with m.If(access.shift):
            m.d.sync += shift.eq(wrapped(shift, shifts))
            m.d.sync += in_padding.eq((in_padding | last_literal) & ~is_last(shift, shifts))
            with m.If(~in_padding):
                m.d.sync += part.eq(Mux(last_part, 0, part + 1))
                m.d.sync += [reply.valid.eq(at.reads & last_part), reply.p.last.eq(last_literal)]
                for i, field in enumerate(chunks(reply.p.data, slot * count)):
                    m.d.sync += field.eq(Mux(part == i, outgoing, Mux(part == 0, 0, field)))
        return access.shift & is_last(shift, shifts)


def _seed_after(m: Module, state: Value) -> Value:
    """`lfsr.next_seed_state` as logic."""
    left, right, last = lfsr.seed_shifts(len(state))
    state = wire(m, "seed_left", state ^ state.shift_left(left), len(state))
    state = wire(m, "seed_right", state ^ state.shift_right(right))
    return state ^ state.shift_left(last)
