"""Taking in and giving out a whole model as one image with a checksum."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.crc import RESIDUE, Crc32
from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, HEADER, MARGIN_FIELD_BITS, Flag, Op, header, opcode_is
from tmhw.hw.bus.receiver import WORDS
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.learning.packets import frame_words
from tmhw.hw.learning.sequencer import REPLY
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import index_bits, is_last, select, stage, transfers, wire, wrapped
from tmhw.hw.lib.ram import Ram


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
    refused : In
        The receiver has dropped a part of an image.
    busy : Out
        It is at work on a packet.
    answers, reply, reply_room : In, Out, In
        The replies of the rest of the core, all words for the host, and whether their queue has room.
    margin, threshold : In
        The registers MARGIN and THRESHOLD.
    load_settings : Out
        Gives those registers the values in the incoming word.
    whole : Out
        The last image was whole, and no clause or weight has been written from outside since.
    failed : Out
        Sets the MODEL bit of ERRORS.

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
            refused=In(1),
            busy=Out(1),
            answers=In(REPLY),
            reply=Out(REPLY),
            reply_room=In(1),
            margin=In(geometry.margin_bits),
            threshold=In(geometry.config.draw_bits + 1),
            load_settings=Out(1),
            whole=Out(1),
            failed=Out(1),
        )

    def circuit(self) -> Module:
        m = Module()
        incoming, outgoing, reply = self.incoming, self.outgoing, self.reply
        first = HEADER(incoming.payload)
        m.submodules.checksum = checksum = Crc32()
        saving = Signal()  # READ_IMAGE is being answered
        loading = Signal()  # an image has begun, and has not ended
        ending = Signal(reset_less=True)  # the frame at hand is an image's end
        frame_length = frame_words(self.geometry.config)
        word = Signal(index_bits(frame_length))  # of the frame
        last_word = is_last(word, frame_length)
        sound, spoilt = Signal(), Signal()
        request, indexed, last_request, advance = self._reads(m)

        at_header = wire(m, "at_header", self.between_packets & incoming.valid)
        asks = wire(m, "asks", opcode_is(first.op, [Op.READ_IMAGE], self.ops))
        is_mine = wire(m, "is_mine", at_header & (asks | first.begin | first.end))
        own = Signal(reset_less=True)  # a word of a frame goes out
        index_next = Signal()
        with m.FSM(name="image") as fsm:
            with m.State("PASS"):
                m.d.comb += [outgoing.valid.eq(incoming.valid & ~is_mine), incoming.ready.eq(outgoing.ready & ~is_mine)]
                m.d.comb += spoilt.eq(at_header & opcode_is(first.op, [Op.WRITE_CLAUSE, Op.WRITE_WEIGHTS], self.ops))
                m.d.sync += ending.eq(first.end)
                with m.If(is_mine & self.idle):
                    m.d.sync += saving.eq(asks)
                    m.next = "TAKE"
            with m.State("TAKE"):
                m.d.comb += [incoming.ready.eq(1), spoilt.eq(~saving), checksum.restart.eq(~ending & (word == 0))]
                with m.If(saving):
                    m.d.sync += loading.eq(0)
                    m.next = "FRAME"
                with m.Elif(incoming.valid):
                    m.d.sync += word.eq(wrapped(word, frame_length))
                    m.d.comb += self.load_settings.eq(~ending & last_word)
                    with m.If(last_word):
                        m.next = "CHECK"
            with m.State("CHECK"):
                with m.If(~checksum.word.valid):
                    m.d.comb += sound.eq(ending & loading & (checksum.value == RESIDUE))
                    m.d.comb += self.failed.eq(ending & ~sound)
                    m.d.sync += loading.eq(~ending)
                    m.next = "PASS"
            with m.State("FRAME"):
                # Every second cycle is left out, so that the checksum has taken the last word.
                m.d.comb += own.eq(self.reply_room & ~checksum.word.valid)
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
        m.d.comb += [
            self.busy.eq(~fsm.ongoing("PASS")),
            outgoing.payload.eq(Mux(saving, select(index_next, request), incoming.payload)),
            reply.valid.eq(self.answers.valid | own),
            reply.p.data.eq(Mux(fsm.ongoing("FRAME"), frame_word, self.answers.p.data)),
            reply.p.last.eq(Mux(saving, fsm.ongoing("FRAME") & ending & last_word, self.answers.p.last)),
            checksum.word.valid.eq(stage(m, "summing", Mux(saving, reply.valid, transfers(incoming)), reset=True)),
            checksum.word.payload.eq(stage(m, "summed", Mux(saving, reply.p.data, incoming.payload))),
        ]
        self._remember(m, sound, spoilt | self.refused)
        return m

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

    def _remember(self, m: Module, sound: Value, spoilt: Value) -> None:
        """Keep `whole`. In a preloaded core it must outlast a reset, as the model does, so it is in a memory."""
        if self.geometry.preload is None:
            m.d.sync += self.whole.eq((self.whole | sound) & ~spoilt)
            return
        m.submodules.verdict = verdict = Ram(1, 2, contents=[1, 1])
        m.d.comb += [verdict.w_en.eq(sound | spoilt), verdict.w_data.eq(~spoilt), verdict.r_en.eq(~verdict.w_en)]
        has_read = stage(m, "has_read", 1, verdict.r_en, reset=True)
        m.d.sync += self.whole.eq(has_read & verdict.r_data)
