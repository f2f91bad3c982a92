"""A compact learner's packets, a bit at a time."""

from __future__ import annotations

import enum
import struct
import zlib
from collections.abc import Sequence

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.checker import AFTER_REFUSED_IMAGE
from tmhw.hw.bus.header import HEADER, opcode_is
from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, MARGIN_FIELD_BITS, WORD, Flag, Op, header, slot_bits
from tmhw.hw.bus.receiver import WORDS
from tmhw.hw.compact.layout import Layout
from tmhw.hw.compact.stepper import results, step_layout
from tmhw.hw.compact.store import COMMANDS, cursor_layout, found_layout, once_at, stream_bits_of
from tmhw.hw.compact.unfolder import BITS
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import chunks, index_bits, pulses, select, stage, wire
from tmhw.hw.lib.ram import Ram
from tmhw.model import lfsr

#: The bits of a reply, lowest first, with marks on the last bit of a word and on that of the reply.
REPLY_BITS = pulses(data.StructLayout({"value": 1, "ends_word": 1, "ends_reply": 1}))
#: A bit takes two cycles: one for the store to read, and one to move it.
CYCLES_PER_WORD = 2 * WORD
_CRC_POLYNOMIAL = 0xEDB88320
_READS = (Op.READ_CLAUSE, Op.READ_STREAMS, Op.READ_WEIGHTS, Op.READ_IMAGE)


class Part(enum.Enum):
    """The kinds of packet in an image, in their order there."""

    BEGIN = 0
    CLAUSE = 1
    STREAMS = 2
    WEIGHTS = 3
    END = 4


class PacketPort(Block):
    """Carries out every packet. A packet that writes and the reply that restores it are alike, and share their states.

    To give out an image, it goes through all the parts of the model by itself. To make the machine blank after a reset,
    it does the same, and writes constants.

    Members
    -------
    awake : In
        The memories can be read.
    busy, clearing : Out
        It is at work; and that work is what follows a reset.
    words : In
        The packets.
    reply, reply_room : Out, In
        Bits for the host, and whether one can go.
    commands, at, found, new_* : Out, In, In, Out
        To and from the store.
    codes : Out
        A sample's words, for an input stage.
    bits, complete : Out, In
        Otherwise its bits, for the unfolder; and that the sample has ended.
    step, results : Out, In
        To and from the stepper.
    freeze, margin, threshold : In
        The registers FREEZE, MARGIN and THRESHOLD.
    load_settings : Out
        Gives the last two the values in the incoming word.
    spoilt, sound, failed, edits : Out
        An image begins or ends; it has ended with the right checksum, or without; and a clause or weight is written.

    States
    ------
    WAKE
        Waits until the memories can be read.
    IDLE
        Waits for a packet.
    BANK
        Goes to the bank that the header names.
    CLAUSE
        Goes to the clause that the second word names.
    HEADER
        Moves a header.
    INDEX
        Moves a clause's number and weight.
    STATES
        Moves the states of its automata.
    WEIGHTS
        Moves its weight in each bank.
    BODY
        Moves the states of the streams, or the words of a frame.
    JUDGE
        Judges the checksum.
    NEXT_CLAUSE
        After a packet, goes on to the next clause of the whole model.
    NEXT_BANK
        Goes on to the next bank, or to the next kind of packet.
    SAMPLE
        Hands on a sample.
    STEP
        Sends the words of the result, until the step is done.
    """

    def __init__(self, layout: Layout, ops: Sequence[Op], fingerprint: int | None, seed: int, raw: bool) -> None:
        self.layout, self.ops, self.fingerprint, self.seed, self.raw = layout, ops, fingerprint, seed, raw
        config = layout.config
        host = {"words": In(WORDS), "reply": Out(REPLY_BITS), "reply_room": In(1)}
        store = {"commands": Out(COMMANDS), "at": In(cursor_layout(layout)), "found": In(found_layout(layout))}
        store |= {"new_state": Out(config.state_bits), "new_weight": Out(layout.weight_shape), "new_dropped": Out(1)}
        sample = {"codes": Out(WORDS), "bits": Out(BITS), "complete": In(1)}
        stepper = {"step": Out(stream.Signature(step_layout(layout))), "results": In(results(layout))}
        settings = {"freeze": In(1), "margin": In(layout.geometry.margin_bits), "threshold": In(config.draw_bits + 1)}
        events = dict.fromkeys(("busy", "clearing", "load_settings", "spoilt", "sound", "failed", "edits"), Out(1))
        super().__init__(awake=In(1), **host, **store, **sample, **stepper, **settings, **events)

    def circuit(self) -> Module:
        m = Module()
        self._add_registers(m)
        with m.FSM(name="port") as fsm:
            self._opening_states(m)
            self._word_states(m)
            self._whole_model_states(m)
            self._sample_states(m)
        m.d.comb += [self.busy.eq(~fsm.ongoing("IDLE")), self.clearing.eq(fsm.ongoing("WAKE") | self._blanking)]
        self._checksum(m, fsm.ongoing("BODY"))
        return m

    def _add_registers(self, m: Module) -> None:
        """What the states share, with the logic that is the same in all of them."""
        at, word, config = self.at, self.words.payload, self.layout.config
        self._part = Signal(Part, name="part")
        self._giving = Signal(name="giving")  # the words go to the host
        self._whole_model = Signal(name="whole_model")  # it goes through every part by itself
        self._masks, self._loading = Signal(name="masks"), Signal(name="loading")
        self._moving = Signal(name="moving")  # the state is one that moves a word
        self._checksum_bit, self._wrong = Signal(name="checksum_bit"), Signal(name="wrong_checksum")
        can_blank = self.layout.geometry.preload is None
        self._blanking = wire(m, "blanking", self._whole_model & ~self._giving & can_blank)
        self._taking = wire(m, "taking", ~self._whole_model & ~self._giving)

        has_read = Signal()
        self._tick = wire(m, "tick", has_read & Mux(self._giving, self.reply_room, self._blanking | self.words.valid))
        m.d.sync += has_read.eq(self._moving & ~self._tick)
        self._ends_word = wire(m, "ends_word", self._tick & at.bit.all())

        slot = slot_bits(config.state_bits)
        self._slot_bit = at.bit[: index_bits(slot)]
        incoming_slot = wire(m, "incoming_slot", select(at.bit[index_bits(slot) :], chunks(word, slot)))
        self._incoming_bit = wire(m, "incoming_bit", select(self._slot_bit, incoming_slot))
        self._seed_bit = self._blank_stream_bit(m)
        first_weight = Mux(at.bank[0] ^ at.clause[0], -1, 1) if config.coalesced else 1
        m.d.comb += [
            self.new_state.eq(Mux(self._blanking, config.depth // 2 - 1, incoming_slot)),
            self.new_weight.eq(Mux(self._blanking, first_weight, word if config.coalesced else word[ARGUMENT_SHIFT:])),
            self.commands.next_bit.eq(self._tick),
            self.reply.valid.eq(self._tick & self._giving),
            self.reply.p.ends_word.eq(at.bit.all()),
            self.codes.payload.eq(word),
            self.bits.value.eq(self._incoming_bit),
        ]

    def _is(self, part: Part) -> Value:
        exists = self.layout.config.coalesced if part == Part.WEIGHTS else True
        exists &= self.fingerprint is not None or part != Part.BEGIN
        return self._part == part if exists else Const(0)

    def _move(self, m: Module, outgoing: Value) -> None:
        """Move one word. It is `outgoing` if it goes to the host, and is taken at its end if it comes from there."""
        self._move_bits(m, select(self.at.bit, _extended(outgoing)))

    def _move_bits(self, m: Module, outgoing_bit: Value) -> None:
        m.d.comb += [self._moving.eq(1), self.reply.p.value.eq(outgoing_bit)]
        m.d.comb += self.words.ready.eq(self._ends_word & self._taking)

    def _end_packet(self, m: Module, is_last_word: Value) -> None:
        m.d.comb += self.reply.p.ends_reply.eq(is_last_word & (~self._whole_model | self._is(Part.END)))
        with m.If(self._ends_word & is_last_word):
            m.next = "IDLE"
            with m.If(self._is(Part.END) & self._taking):
                m.next = "JUDGE"
            with m.Elif(self._whole_model & ~self._is(Part.END)):
                m.next = "NEXT_CLAUSE"

    def _opening_states(self, m: Module) -> None:
        words, do, at, step, first = self.words, self.commands, self.at, self.step.p, HEADER(self.words.payload)
        takes_images = self.fingerprint is not None

        def op_is(*ops: Op) -> Value:
            return (
                opcode_is(first.op, [op for op in ops if op in self.ops], self.ops)
                if {*ops} & {*self.ops}
                else Const(0)
            )

        with m.State("WAKE"):
            m.d.sync += [self._part.eq(Part.CLAUSE), self._whole_model.eq(1)]
            with m.If(self.awake):
                m.next = "HEADER" if self.layout.geometry.preload is None else "IDLE"
        with m.State("IDLE"), m.If(words.valid):
            frames = (first.begin | first.end) & takes_images
            m.d.comb += self.spoilt.eq((words.payload[AFTER_REFUSED_IMAGE] & takes_images) | frames)
            m.d.sync += [
                self._giving.eq(op_is(*_READS)),
                self._whole_model.eq(op_is(Op.READ_IMAGE)),
                self._masks.eq(op_is(Op.MASK_CLAUSE)),
                self.new_dropped.eq(first.drop),
                step.answers.eq(~first.quiet),
                step.with_sums.eq(first.sums),
                step.learns.eq(op_is(Op.TRAIN, Op.WATCH) & ~self.freeze),
                step.label.eq(first.argument),
            ]
            if Op.WATCH in self.ops:
                m.d.sync += step.watches.eq(op_is(Op.WATCH))
            with m.If(frames):
                m.d.sync += self._loading.eq(self._loading | first.begin)
            with m.Elif(~op_is(Op.WRITE_CLAUSE, Op.WRITE_STREAMS, Op.WRITE_WEIGHTS)):
                m.d.sync += self._loading.eq(0)  # No image holds such a packet.
            by_op = Mux(op_is(Op.WRITE_WEIGHTS, Op.READ_WEIGHTS), Part.WEIGHTS, Part.CLAUSE)
            by_op = Mux(op_is(Op.WRITE_STREAMS, Op.READ_STREAMS), Part.STREAMS, by_op)
            m.d.sync += self._part.eq(
                Mux(first.begin | op_is(Op.READ_IMAGE), Part.BEGIN, Mux(first.end, Part.END, by_op))
            )
            with m.If(op_is(Op.PREDICT, Op.TRAIN, Op.WATCH)):
                m.d.comb += words.ready.eq(1)
                m.next = "SAMPLE"
            with m.Elif(frames | op_is(Op.READ_IMAGE)):
                m.d.comb += [do.home.eq(1), words.ready.eq(~frames)]
                m.next = "HEADER"
            with m.Else():
                m.next = "BANK"
        with m.State("BANK"), once_at(m, at.bank, first.argument, do.next_bank):
            m.d.comb += words.ready.eq(self._giving | self._masks)
            m.next = "HEADER"
            with m.If(words.ready & ~self._is(Part.STREAMS)):
                m.next = "CLAUSE"
        with m.State("CLAUSE"), m.If(words.valid), once_at(m, at.clause, words.payload, do.next_clause):
            m.d.comb += [words.ready.eq(self._giving | self._masks), do.write_dropped.eq(self._masks)]
            with m.If(self._masks):
                m.next = "IDLE"
            with m.Elif(self._giving):
                m.next = "HEADER"
            with m.Else():
                m.next = "INDEX"

    def _word_states(self, m: Module) -> None:
        config, do, at, found = self.layout.config, self.commands, self.at, self.found
        is_clause, has_index = self._is(Part.CLAUSE), self._is(Part.CLAUSE) | self._is(Part.WEIGHTS)
        writes = self._tick & ~self._giving
        with m.State("HEADER"):
            op = Mux(is_clause, Op.WRITE_CLAUSE, Mux(self._is(Part.WEIGHTS), Op.WRITE_WEIGHTS, Op.WRITE_STREAMS))
            flags = {
                Flag.DROP: is_clause & found.dropped,
                Flag.BEGIN: self._is(Part.BEGIN),
                Flag.END: self._is(Part.END),
            }
            for flag, is_set in flags.items():
                op |= Mux(is_set, int(flag), 0)
            self._move(m, op | (at.bank << ARGUMENT_SHIFT if config.n_pools > 1 else 0))
            with m.If(self._ends_word):
                # The receiver gives the header and the fingerprint of an image as one word.
                m.d.comb += do.next_stream.eq(self._is(Part.BEGIN) & self._taking)
                m.next = "BODY"
                with m.If(has_index & self._taking):
                    m.next = "CLAUSE"
                with m.Elif(has_index):
                    m.next = "INDEX"
        with m.State("INDEX"):
            magnitude = is_clause if config.coalesced else found.weight
            self._move(m, at.clause | magnitude << ARGUMENT_SHIFT)
            m.d.comb += [do.write_dropped.eq(writes & is_clause), self.edits.eq(self._taking)]
            m.d.comb += do.write_weight.eq(writes & (not config.coalesced))
            with m.If(self._ends_word):
                m.next = "STATES"
                if config.coalesced:
                    with m.If(~is_clause):
                        m.next = "WEIGHTS"
        with m.State("STATES"):
            in_padding = Signal()  # past the last literal, in the packet's last word
            self._move_bits(m, select(self._slot_bit, _extended(found.state)) & ~in_padding)
            ends_slot = self._tick & self._slot_bit.all() & ~in_padding
            m.d.comb += [
                do.read_states.eq(self._giving),
                do.write_state.eq(writes & ends_slot),
                do.next_literal.eq(ends_slot),
            ]
            m.d.sync += in_padding.eq((in_padding | (ends_slot & at.last_literal)) & ~self._ends_word)
            self._end_packet(m, in_padding | at.last_literal)
        if config.coalesced:
            with m.State("WEIGHTS"):
                self._move(m, found.weight)
                m.d.comb += [do.write_weight.eq(writes), do.next_bank.eq(self._ends_word)]
                self._end_packet(m, at.last_bank)
        with m.State("BODY"):
            settings = select(at.bit, _extended(self.margin | self.threshold << MARGIN_FIELD_BITS))
            opening = Mux(at.stream == 0, select(at.bit, Const(self.fingerprint or 0, WORD)), settings)
            closing = at.at_shared & self._checksum_bit
            self._move_bits(m, Mux(self._is(Part.BEGIN), opening, Mux(self._is(Part.END), closing, found.stream_bit)))
            m.d.comb += [
                do.write_stream.eq(writes & self._is(Part.STREAMS)),
                do.stream_bit.eq(Mux(self._blanking, self._seed_bit, self._incoming_bit)),
                do.next_stream.eq(self._ends_word),
                self.load_settings.eq(self._ends_word & self._taking & self._is(Part.BEGIN)),
            ]
            self._end_packet(m, at.at_shared)
        with m.State("JUDGE"):
            m.d.comb += [self.sound.eq(self._loading & ~self._wrong), self.failed.eq(~self.sound)]
            m.d.sync += self._loading.eq(0)
            m.next = "IDLE"

    def _blank_stream_bit(self, m: Module) -> Value:
        layout, config, at = self.layout, self.layout.config, self.at
        if layout.geometry.preload is not None:
            return Const(0)
        shared, *own = lfsr.seed_states(self.seed, config.n_pools * layout.n_streams + 1, config.lfsr_degree)
        pools = [own[first : first + layout.n_streams] for first in range(0, len(own), layout.n_streams)]
        if layout.in_spram:  # That is in an FPGA for certain, so the table can be the initial contents of a RAM.
            bits = stream_bits_of(layout, np.array(pools), shared)
            m.submodules.seeds = seeds = Ram(1, len(bits), True, bits)
            m.d.comb += [seeds.r_en.eq(1), seeds.r_addr.eq(Cat(at.bit, at.stream, at.bank))]
            return seeds.r_data
        words = [select(at.stream, [Const(state, WORD) for state in (*pool, shared)]) for pool in pools]
        return select(at.bit, select(at.bank, words))

    def _whole_model_states(self, m: Module) -> None:
        config, do, at = self.layout.config, self.commands, self.at
        has_index = self._is(Part.CLAUSE) | self._is(Part.WEIGHTS)
        with m.State("NEXT_CLAUSE"):
            m.d.comb += do.next_clause.eq(has_index)
            m.next = "NEXT_BANK"
            with m.If(has_index & ~at.last_clause):
                m.next = "HEADER"
        with m.State("NEXT_BANK"):
            has_banks = ~self._is(Part.BEGIN) & (config.n_pools > 1)
            after_streams = Part.WEIGHTS if config.coalesced else Part.END
            following = Mux(self._is(Part.STREAMS), after_streams, self._part + 1)
            m.d.comb += do.next_bank.eq(has_banks)
            m.next = "HEADER"
            with m.If(~has_banks | at.last_bank):
                m.d.sync += self._part.eq(following)
                with m.If(self._blanking & (following == Part.END)):
                    m.d.sync += self._whole_model.eq(0)
                    m.next = "IDLE"

    def _sample_states(self, m: Module) -> None:
        with m.State("SAMPLE"):
            if self.raw:
                m.d.comb += [self.codes.valid.eq(self.words.valid), self.words.ready.eq(self.codes.ready)]
            else:
                self._move_bits(m, Const(0))
                m.d.comb += [self.bits.valid.eq(self._tick), self.bits.boundary.eq(self._ends_word)]
            with m.If(self.complete):
                m.d.sync += self._giving.eq(1)
                m.next = "STEP"
        with m.State("STEP"):
            m.d.comb += self.step.valid.eq(1)
            with m.If(self.results.valid):
                self._move(m, self.results.p.value)
                m.d.comb += [self.results.ready.eq(self._ends_word), self.reply.p.ends_reply.eq(self.results.p.last)]
            with m.If(self.step.ready):
                m.next = "IDLE"

    def _checksum(self, m: Module, in_body: Value) -> None:
        """The CRC-32 of zlib, as a shift register. In an image's last word it only shifts, and so gives itself out."""
        if self.fingerprint is None:
            return
        beginning = struct.pack("<2I", header(Op.WRITE_STREAMS, 0, Flag.BEGIN), self.fingerprint)
        register, was_wrong = Signal(WORD, reset_less=True, name="checksum"), Signal(name="was_wrong")
        # Each bit is added in the cycle after it has moved.
        adding = stage(m, "adding", self._tick, reset=True)
        in_last_word = stage(m, "in_last_word", in_body & self._is(Part.END) & self.at.at_shared)
        restarting = stage(m, "restarting", self._is(Part.BEGIN) & (self.at.stream == 0))
        given, taken = stage(m, "given_bit", self.reply.p.value), stage(m, "taken_bit", self._incoming_bit)
        differs = wire(m, "differs", Mux(self._giving, given, taken) == register[0])
        m.d.comb += [self._checksum_bit.eq(~register[0]), self._wrong.eq(was_wrong | (in_last_word & differs))]
        with m.If(adding):
            with m.If(restarting):
                m.d.sync += [register.eq(~zlib.crc32(beginning)), was_wrong.eq(0)]
            with m.Else():
                m.d.sync += register.eq(register[1:] ^ Mux(~differs & ~in_last_word, _CRC_POLYNOMIAL, 0))
                m.d.sync += was_wrong.eq(self._wrong)


def _extended(value: Value) -> list[Value]:
    """The bits of a word that holds this value."""
    fill = value[-1] if value.shape().signed else Const(0)
    return [*value[:WORD], *[fill] * (WORD - len(value))]
