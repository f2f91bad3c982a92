"""Taking in and giving out a whole model as one image with a checksum."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.checker import AFTER_REFUSED_IMAGE
from tmhw.hw.bus.crc import RESIDUE, Crc32
from tmhw.hw.bus.header import HEADER, opcode_is
from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, MARGIN_FIELD_BITS, WORD, Flag, Op, frame_words, header
from tmhw.hw.bus.receiver import WORDS
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.learning.sequencer import REPLY
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import index_bits, is_last, select, transfers, wire, wrapped


class Section(NamedTuple):
    """A part of an image: the replies to a read of every index under every argument. Some reads take no index."""

    read: Op
    arguments: int
    indices: int | None = None


class ImagePort(Block):
    """Carries out the packets that begin and end an image, and READ_IMAGE. It passes all others on.

    The packets inside an image take effect as they always do, while this block adds up their checksum. To give out an
    image, it asks for every part of the model as a host would, and joins the replies into one packet.

    Members
    -------
    incoming, outgoing : In, Out
        The packets, from the receiver and to the rest of the core.
    between_packets, idle : In
        The rest of the core takes a header next; and it also has no work left.
    busy : Out
        It is at work on a packet.
    answers, reply, reply_room : In, Out, In
        The replies of the rest of the core, all words for the host, and whether their queue has room.
    sent : In
        The last word of `reply`, from the cycle after it.
    answer_room : Out
        The rest of the core may send a word. While an image goes out, that is only when the checksum can take one.
    margin, threshold : In
        The registers MARGIN and THRESHOLD.
    load_settings : Out
        Gives those registers the values in the incoming word.
    spoilt : Out
        An image begins or ends badly, or a header says that the receiver has dropped the frame of one.
    sound, failed : Out
        An image has ended, with the right checksum or without.

    States
    ------
    PASS
        Passes packets on, until one of its own comes.
    TAKE
        Takes the packet that begins or ends an image.
    CHECK
        Judges the checksum.
    FRAME
        Sends the packet that begins or ends an image.
    ASK
        Gives the header of a read to the rest of the core.
    INDEX
        Gives it the read's second word.
    NEXT
        Moves on to the next read.
    FLUSH
        Waits for the last reply.
    """

    def __init__(self, geometry: Geometry, fingerprint: int, sections: Sequence[Section], ops: Sequence[Op]) -> None:
        self.geometry, self.fingerprint, self.sections, self.ops = geometry, fingerprint, sections, ops
        super().__init__(
            incoming=In(WORDS),
            outgoing=Out(WORDS),
            between_packets=In(1),
            idle=In(1),
            busy=Out(1),
            answers=In(REPLY),
            reply=Out(REPLY),
            reply_room=In(1),
            margin=In(geometry.margin_bits),
            threshold=In(geometry.config.draw_bits + 1),
            load_settings=Out(1),
            sent=In(WORD),
            answer_room=Out(1),
            spoilt=Out(1),
            sound=Out(1),
            failed=Out(1),
        )

    def circuit(self) -> Module:
        m = Module()
        incoming, outgoing, reply = self.incoming, self.outgoing, self.reply
        first = HEADER(incoming.payload)
        m.submodules.checksum = checksum = Crc32(
            struct.pack("<2I", header(Op.WRITE_STREAMS, 0, Flag.BEGIN), self.fingerprint)
        )
        saving = Signal()  # READ_IMAGE is being answered
        loading = Signal()  # an image has begun, and has not ended
        ending = Signal(reset_less=True)  # the frame at hand is an image's end
        frame_length = frame_words(self.geometry.config)
        word = Signal(index_bits(frame_length))  # of the frame
        last_word = is_last(word, frame_length)
        # A word that comes in waits until it has been added to the checksum. One that goes out is added afterwards.
        summing, added, adding_sent = checksum.word, Signal(), Signal()
        may_take = wire(m, "may_take", ~loading | added)
        m.d.sync += added.eq(loading & ~transfers(incoming) & (added | transfers(summing)))
        m.d.sync += adding_sent.eq(
            (saving & reply.valid & ~reply.p.last & ~checksum.restart) | (adding_sent & ~summing.ready)
        )
        request, indexed, last_request, advance = self._reads(m)

        at_header = wire(m, "at_header", self.between_packets & incoming.valid)
        asks = wire(m, "asks", opcode_is(first.op, [Op.READ_IMAGE], self.ops))
        is_mine = wire(m, "is_mine", at_header & (asks | first.begin | first.end))
        # The news of a refused image takes effect in its turn, so its packet waits for all earlier work.
        has_news = wire(m, "has_news", at_header & incoming.payload[AFTER_REFUSED_IMAGE])
        waits = wire(m, "waits", is_mine | (has_news & ~self.idle) | ~may_take)
        own = Signal(reset_less=True)  # a word of a frame goes out
        index_next = Signal()
        m.d.comb += self.answer_room.eq(self.reply_room & ~(saving & (self.answers.valid | adding_sent)))
        with m.FSM(name="image") as fsm:
            with m.State("PASS"):
                m.d.comb += [outgoing.valid.eq(incoming.valid & ~waits), incoming.ready.eq(outgoing.ready & ~waits)]
                m.d.comb += self.spoilt.eq(has_news & self.idle)
                m.d.sync += ending.eq(first.end)
                with m.If(is_mine & self.idle):
                    # The receiver gives the header and the fingerprint of an image as one word.
                    m.d.sync += [saving.eq(asks), word.eq(first.begin)]
                    m.next = "TAKE"
            with m.State("TAKE"):
                m.d.comb += [incoming.ready.eq(may_take), self.spoilt.eq(~saving)]
                with m.If(saving & may_take):
                    m.d.sync += loading.eq(0)
                    m.next = "FRAME"
                with m.Elif(transfers(incoming)):
                    m.d.sync += [word.eq(wrapped(word, frame_length)), loading.eq(loading | ~ending)]
                    m.d.comb += self.load_settings.eq(~ending & last_word)
                    with m.If(last_word):
                        m.next = "CHECK"
            with m.State("CHECK"):
                m.d.comb += self.sound.eq(ending & loading & (checksum.value == RESIDUE))
                m.d.comb += self.failed.eq(ending & ~self.sound)
                m.d.sync += loading.eq(~ending)
                m.next = "PASS"
            with m.State("FRAME"):
                m.d.comb += own.eq(self.reply_room & ~adding_sent)
                with m.If(own):
                    m.d.sync += word.eq(wrapped(word, frame_length))
                    with m.If(last_word & ending):
                        m.d.sync += saving.eq(0)
                        m.next = "PASS"
                    with m.Elif(last_word):
                        m.next = "ASK"
            with m.State("ASK"):
                m.d.comb += outgoing.valid.eq(1)
                with m.If(outgoing.ready & indexed):
                    m.next = "INDEX"
                with m.Elif(outgoing.ready):
                    m.next = "NEXT"
            with m.State("INDEX"):
                m.d.comb += [outgoing.valid.eq(1), index_next.eq(1)]
                with m.If(outgoing.ready):
                    m.next = "NEXT"
            with m.State("NEXT"):
                m.d.comb += advance.eq(1)
                m.next = "ASK"
                with m.If(last_request):
                    m.next = "FLUSH"
            with m.State("FLUSH"):
                m.d.sync += ending.eq(1)
                with m.If(self.idle):
                    m.next = "FRAME"

        settings = self.margin | self.threshold.shift_left(MARGIN_FIELD_BITS)
        opening = Mux(word == 1, self.fingerprint, settings)
        closing = Mux(last_word, checksum.value, 0)
        frame_header = Mux(ending, int(Flag.END), int(Flag.BEGIN)) | header(Op.WRITE_STREAMS)
        frame_word = Mux(word == 0, frame_header, Mux(ending, closing, opening))
        # The blocks behind look only at the bits of a read that can matter, so the others need no multiplexer.
        asking, matter = wire(m, "asking", select(index_next, request), WORD), self._bits_of_a_read()
        asked = Cat(Mux(saving, asking[i], bit) if i in matter else bit for i, bit in enumerate(incoming.payload))
        m.d.comb += [
            self.busy.eq(~fsm.ongoing("PASS")),
            outgoing.payload.eq(asked),
            reply.valid.eq(self.answers.valid | own),
            reply.p.data.eq(Mux(fsm.ongoing("FRAME"), frame_word, self.answers.p.data)),
            reply.p.last.eq(Mux(saving, fsm.ongoing("FRAME") & ending & last_word, self.answers.p.last)),
            checksum.restart.eq((word == 1) & ~ending & (own | transfers(incoming))),
            summing.valid.eq(adding_sent | (loading & incoming.valid & ~added & ~fsm.ongoing("CHECK"))),
            summing.payload.eq(Mux(saving, self.sent, incoming.payload)),
        ]
        return m

    def _bits_of_a_read(self) -> set[int]:
        """The bits that hold the opcode, the argument or the index of a read."""
        argument = index_bits(max(part.arguments for part in self.sections))
        index = index_bits(max(part.indices or 1 for part in self.sections))
        return {*range(max(index, max(self.ops).bit_length())), *range(ARGUMENT_SHIFT, ARGUMENT_SHIFT + argument)}

    def _reads(self, m: Module) -> tuple[list[Value], Value, Value, Signal]:
        """Count through the reads that make up an image.

        The results are the two words of the read at hand, whether it has the second, whether it is the last, and a
        signal that moves on to the next.
        """
        sections = self.sections
        section = Signal(index_bits(len(sections)))
        argument = Signal(index_bits(max(part.arguments for part in sections)))
        index = Signal(index_bits(max(part.indices or 1 for part in sections)))
        last_index = select(section, [is_last(index, part.indices or 1) for part in sections])
        last_argument = select(section, [is_last(argument, part.arguments) for part in sections])
        advance = Signal()
        with m.If(advance):
            m.d.sync += index.eq(Mux(last_index, 0, index + 1))
            with m.If(last_index):
                m.d.sync += argument.eq(Mux(last_argument, 0, argument + 1))
            with m.If(last_index & last_argument):
                m.d.sync += section.eq(wrapped(section, len(sections)))
        read = select(section, [Const(part.read, 8) for part in sections]) | argument.shift_left(ARGUMENT_SHIFT)
        indexed = select(section, [Const(part.indices is not None) for part in sections])
        return [read, index], indexed, last_index & last_argument & is_last(section, len(sections)), advance
