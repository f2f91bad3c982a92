"""The way in: a packet is checked whole before any word of it is acted on."""

from __future__ import annotations

from collections.abc import Callable

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.ports import beat
from tmhw.hw.bus.protocol import FLAGS_SHIFT, HEADER, WORD, Error, Field, Flag, Packet, bit_of
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.fifo import Fifo
from tmhw.hw.lib.logic import above, one_hot_select, stage, wire

#: The words of well-formed packets. Each opcode has a fixed length, so they need no mark at a packet's end.
WORDS = stream.Signature(WORD)
_CHECKING_STAGES = 2


class Receiver(Block):
    """Holds each packet until its last word has been checked, and drops it whole if it is malformed.

    The blocks behind it can therefore count words and check nothing. A word is registered as it arrives. Its fields
    are judged in the next cycle, and the verdict falls in the one after.

    Within an image, a packet needs no mark at its end, so the whole image can come as one transfer. After a fault,
    the rest of that transfer is dropped.

    Members
    -------
    requests : In
        Any packets. `ready` comes from a register.
    words : Out
        The words of the well-formed ones.
    error : Out
        For one cycle, the bit of ERRORS for the first fault of a dropped packet, with MODEL if that ends an image.
    empty : Out
        No word is inside.
    """

    LATENCY = _CHECKING_STAGES + Fifo.LATENCY  #: From a packet's last beat to its header coming out.

    def __init__(self, packets: list[Packet], queue_words: int) -> None:
        self.packets, self.queue_words = packets, queue_words
        super().__init__(
            requests=In(stream.Signature(beat())),
            words=Out(WORDS),
            error=Out(Error.MODEL.bit_length()),
            empty=Out(1),
        )

    def circuit(self) -> Module:
        m = Module()
        packets, requests = self.packets, self.requests
        m.submodules.queue = queue = Fifo(WORD, self.queue_words, reserve=_CHECKING_STAGES + 1)
        wiring.connect(m, queue.read, wiring.flipped(self.words))
        m.d.comb += requests.ready.eq(queue.room)
        word, last = stage(m, "word", requests.p.data), stage(m, "last", requests.p.last)
        arrived = stage(m, "arrived", requests.valid & requests.ready, reset=True)

        # The fields and the length. `named` and `kind` have a bit for each kind of packet.
        header = HEADER(word)
        in_body = Signal()
        in_image = Signal()
        count = Signal(range(max(packet.length for packet in packets)), reset_less=True)
        after_header = stage(m, "after_header", ~in_body, arrived)
        named = wire(m, "named", Cat(self._names(header, packet) for packet in packets))
        kind = stage(m, "kind", named, arrived & ~in_body)
        known = one_hot_select(named, (_has_only(header.flags, packet.flags >> FLAGS_SHIFT) for packet in packets))
        bad_argument = one_hot_select(named, (above(header.argument, packet.arguments - 1) for packet in packets))
        bad_body = one_hot_select(kind, (_bad_body(packet, word, after_header) for packet in packets))
        unknown = stage(m, "unknown", ~in_body & ~known)
        out_of_range = stage(m, "out_of_range", Mux(in_body, bad_body, bad_argument))

        def is_complete(counts: Callable[[Packet], bool]) -> Value:
            """Whether this word is the last that its packet should have, if the packet is one that counts."""
            in_header = [named[i] for i, packet in enumerate(packets) if counts(packet) and packet.length == 1]
            later = [kind[i] & (count == packet.length - 1) for i, packet in enumerate(packets) if counts(packet)]
            return Mux(in_body, Cat(later).any(), Cat(in_header).any())

        runs_on = wire(
            m,
            "runs_on",
            is_complete(lambda packet: packet.frames == Flag.BEGIN)
            | (in_image & is_complete(lambda packet: packet.in_images)),
        )
        with m.If(arrived):
            m.d.sync += [in_body.eq(~last & ~runs_on), count.eq(Mux(in_body, count + 1, 1))]

        # The verdict.
        checking, ends = stage(m, "checking", arrived, reset=True), stage(m, "ends", last)
        should_end = stage(m, "should_end", is_complete(lambda packet: True))
        too_long = stage(m, "too_long", is_complete(lambda packet: True) & ~last & ~runs_on)
        too_short = wire(m, "too_short", ends & ~should_end)
        dropping = Signal()  # an earlier word of this transfer was at fault
        wrong_length = Mux(too_short, int(Error.SHORT), Mux(too_long, int(Error.LONG), 0))
        fault = wire(m, "fault", Mux(unknown, int(Error.OPCODE), Mux(out_of_range, int(Error.RANGE), wrong_length)))
        good = wire(m, "good", ~dropping & ~unknown & ~out_of_range & ~too_short & ~too_long)
        with m.If(checking):
            m.d.sync += dropping.eq(~good & ~ends)

        def is_one_that(counts: Callable[[Packet], object]) -> Value:
            return Cat(kind[i] for i, packet in enumerate(packets) if counts(packet)).any()

        frames, continues = is_one_that(lambda packet: packet.frames), is_one_that(lambda packet: packet.in_images)
        breaks_image = wire(m, "breaks_image", Mux(good, in_image & ~frames & ~continues, in_image | frames))
        if any(packet.frames for packet in packets):
            with m.If(checking):
                begins = is_one_that(lambda packet: packet.frames == Flag.BEGIN)
                m.d.sync += in_image.eq(good & (begins | (in_image & continues)))
        m.d.sync += self.error.eq(Mux(checking & ~dropping, fault | Mux(breaks_image, int(Error.MODEL), 0), 0))
        m.d.comb += [
            queue.write.payload.eq(stage(m, "checked_word", word)),
            queue.write.valid.eq(checking & ~dropping),
            queue.commit.eq(checking & should_end),
            queue.discard.eq(checking & ~good),
            self.empty.eq(queue.empty & ~arrived & ~checking),
        ]
        return m

    def _names(self, header: data.View, packet: Packet) -> Value:
        """Whether a header is one of this kind of packet. A header with both flags of a frame is of neither kind."""
        frames = [other.frames for other in self.packets if other.op == packet.op and other.frames]
        flags = [header.as_value()[bit_of(flag)] == (flag == packet.frames) for flag in frames]
        return Cat(header.op == packet.op, *flags).all()


def _has_only(flags: Value, allowed: int) -> Value:
    return ~Cat(flag for place, flag in enumerate(flags) if not allowed >> place & 1).any()


def _bad_body(packet: Packet, word: Value, after_header: Value) -> Value:
    """Whether a word after the header holds a value that the core cannot store."""
    if packet.length <= 2 or packet.first_word == packet.later_words:
        return _breaks(packet.first_word, word)
    return Mux(after_header, _breaks(packet.first_word, word), _breaks(packet.later_words, word))


def _breaks(limits: tuple[Field, ...], word: Value) -> Value:
    faults = []
    for field in limits:
        bits = word[field.offset : field.offset + field.width]
        value = bits.as_signed() if field.low < 0 else bits
        faults += [above(value, field.high), ~above(value, field.low - 1)]
    return Cat(faults).any() if faults else Const(0)
