"""Finding where each packet ends, and whether it is well-formed."""

from __future__ import annotations

from collections.abc import Callable

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.header import HEADER
from tmhw.hw.bus.ports import beat
from tmhw.hw.bus.protocol import FLAGS_SHIFT, WORD, Error, Field, Flag, Op, Packet, bit_of, header
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import above, one_hot_select, pulses, stage, wire

#: No host may set this bit of a header. The checker sets it in the first packet after a frame that it has dropped.
AFTER_REFUSED_IMAGE = 15
#: The bits of a header that tell the beginning of an image from any other packet.
TELLS_THE_KIND = (1 << max(Op).bit_length()) - 1 | int(Flag.BEGIN | Flag.END)


class Checker(Block):
    """Judges each word of a packet. A word is registered as it arrives, and its verdict falls two cycles later.

    Within an image, a packet needs no mark at its end, so the whole image can come as one transfer. After a fault,
    the rest of that transfer is dropped.

    An image's header and fingerprint begin an image wherever they come, even in the middle of another packet. So a
    sound image gets through, whatever a host has left unfinished. Those two words are handed on as one header.

    Members
    -------
    arriving : In
        Any words. If the checker keeps no copies, each must hold for the two cycles after its pulse.
    checked, commit, discard : Out
        The words for a queue, and whether that queue is to release or to drop those of the packet so far.
    error : Out
        For one cycle, the bit of ERRORS for the first fault of a dropped packet, with MODEL if that ends an image.
    refused_image : Out
        The frame of an image has been dropped, and no packet has been released since.
    faultless : Out
        No packet has been dropped since the last image began.
    empty : Out
        No word is inside.
    """

    LATENCY = 2
    keeps_its_ports = True

    def __init__(self, packets: list[Packet], keeps_copies: bool = True) -> None:
        self.packets, self.keeps_copies = packets, keeps_copies
        super().__init__(
            arriving=In(pulses(beat())),
            checked=Out(pulses(WORD)),
            commit=Out(1),
            discard=Out(1),
            error=Out(len(Error)),
            refused_image=Out(1),
            faultless=Out(1),
            empty=Out(1),
        )

    def circuit(self) -> Module:
        m = Module()
        packets = self.packets
        word, last = self._later(m, "word", self.arriving.p.data), self._later(m, "last", self.arriving.p.last)
        arrived = stage(m, "arrived", self.arriving.valid, reset=True)

        # The fields and the length. `named` and `kind` have a bit for each kind of packet.
        first = HEADER(word)
        in_body = Signal()
        in_image = Signal()
        count = Signal(range(max(packet.length for packet in packets)), reset_less=True)
        opens = wire(m, "opens", arrived & self._is_fingerprint(m, word, last, arrived))
        after_header = stage(m, "after_header", ~in_body & ~opens, arrived)
        named = wire(m, "named", Cat(self._names(first, packet) for packet in packets))
        opening = Cat(Const(packet.frames == Flag.BEGIN) for packet in packets)
        kind = stage(m, "kind", Mux(opens, opening, named), opens | (arrived & ~in_body))
        known = one_hot_select(named, (_has_only(first.flags, packet.flags >> FLAGS_SHIFT) for packet in packets))
        bad_argument = one_hot_select(named, (above(first.argument, packet.arguments - 1) for packet in packets))
        bad_body = one_hot_select(kind, (_bad_body(packet, word, after_header) for packet in packets))
        unknown = stage(m, "unknown", ~opens & ~in_body & ~known)
        out_of_range = stage(m, "out_of_range", ~opens & Mux(in_body, bad_body, bad_argument))

        def is_complete(counts: Callable[[Packet], bool]) -> Value:
            """Whether this word is the last that its packet should have, if the packet is one that counts."""
            in_header = [named[i] for i, packet in enumerate(packets) if counts(packet) and packet.length == 1]
            later = [kind[i] & (count == packet.length - 1) for i, packet in enumerate(packets) if counts(packet)]
            return ~opens & Mux(in_body, Cat(later).any(), Cat(in_header).any())

        runs_on = wire(
            m,
            "runs_on",
            is_complete(lambda packet: packet.frames == Flag.BEGIN)
            | (in_image & is_complete(lambda packet: packet.in_images)),
        )
        with m.If(arrived):
            m.d.sync += [in_body.eq(~last & ~runs_on), count.eq(Mux(opens, 2, Mux(in_body, count + 1, 1)))]

        # The verdict.
        checking, ends = stage(m, "checking", arrived, reset=True), self._later(m, "ends", last)
        should_end = stage(m, "should_end", is_complete(lambda packet: True))
        too_long = stage(m, "too_long", is_complete(lambda packet: True) & ~last & ~runs_on)
        too_short = wire(m, "too_short", ends & ~should_end)
        dropping = Signal()  # an earlier word of this transfer was at fault
        wrong_length = Mux(too_short, int(Error.SHORT), Mux(too_long, int(Error.LONG), 0))
        fault = wire(m, "fault", Mux(unknown, int(Error.OPCODE), Mux(out_of_range, int(Error.RANGE), wrong_length)))
        good = wire(m, "good", ~dropping & ~unknown & ~out_of_range & ~too_short & ~too_long)
        with m.If(checking | opens):
            m.d.sync += dropping.eq(~opens & ~good & ~ends)

        def is_one_that(counts: Callable[[Packet], object]) -> Value:
            return Cat(kind[i] for i, packet in enumerate(packets) if counts(packet)).any()

        frames, continues = is_one_that(lambda packet: packet.frames), is_one_that(lambda packet: packet.in_images)
        begins = is_one_that(lambda packet: packet.frames == Flag.BEGIN)
        breaks_image = wire(m, "breaks_image", Mux(good, in_image & ~frames & ~continues, in_image | frames))
        running_on = (
            Signal()
        )  # this transfer has gone on past the end of a packet, so it should last to the image's end
        stops_early = wire(m, "stops_early", running_on & ends & continues)
        released = checking & good & should_end
        refused = wire(m, "refused", (self.refused_image & ~released) | (checking & ~good & frames))
        if any(packet.frames for packet in packets):
            m.d.sync += self.refused_image.eq(refused)
            with m.If(checking):
                m.d.sync += in_image.eq(good & (begins | (in_image & continues)))
                m.d.sync += running_on.eq(~ends & (running_on | should_end))
            m.d.sync += self.faultless.eq(opens | (self.faultless & (good | ~checking)))
            with m.If(opens):
                m.d.sync += running_on.eq(0)
        of_image = Mux(breaks_image | stops_early, int(Error.MODEL), 0)
        m.d.sync += self.error.eq(Mux(checking & ~dropping, fault | of_image, 0))

        news, opened = stage(m, "news", refused & ~in_body), stage(m, "opened", opens)
        checked = self._later(m, "checked_word", word)
        checked = Mux(opened, checked & (~TELLS_THE_KIND % (1 << WORD)) | self._opening_header, checked)
        m.d.comb += [
            self.checked.payload.eq(checked | news << AFTER_REFUSED_IMAGE),
            self.checked.valid.eq(checking & ~dropping),
            self.commit.eq(checking & should_end),
            self.discard.eq(opens | (checking & ~good)),
            self.empty.eq(~arrived & ~checking),
        ]
        return m

    def _later(self, m: Module, name: str, value: Value) -> Value:
        """A part of the arriving word, a cycle later."""
        return stage(m, name, value) if self.keeps_copies else value

    @property
    def _opening_header(self) -> int:
        return next((header(packet.op, 0, Flag.BEGIN) for packet in self.packets if packet.frames == Flag.BEGIN), 0)

    def _is_fingerprint(self, m: Module, word: Value, last: Value, arrived: Value) -> Value:
        """Whether `word` is the core's fingerprint, and the word before it was the header of an image."""
        for packet in self.packets:
            if packet.frames == Flag.BEGIN:
                after_opening = stage(m, "after_opening", (word == self._opening_header) & ~last, arrived, reset=True)
                return after_opening & stage(m, "is_fingerprint", self.arriving.p.data == packet.first_word[0].low)
        return Const(0)

    def _names(self, first: data.View, packet: Packet) -> Value:
        """Whether a header is one of this kind of packet. A header with both flags of a frame is of neither kind."""
        frames = [other.frames for other in self.packets if other.op == packet.op and other.frames]
        flags = [first.as_value()[bit_of(flag)] == (flag == packet.frames) for flag in frames]
        return Cat(first.op == packet.op, *flags).all()


def _has_only(flags: Value, allowed: int) -> Value:
    return ~Cat(flag for place, flag in enumerate(flags) if not allowed >> place & 1).any()


def _bad_body(packet: Packet, word: Value, after_header: Value) -> Value:
    """Whether a word after the header holds a value that the core cannot store."""
    if packet.frames == Flag.BEGIN:  # The right fingerprint is not judged here, since it starts the packet afresh.
        return after_header | _breaks(packet.later_words, word)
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
