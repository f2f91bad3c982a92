"""What stands in for a host on a board with a microphone."""

from __future__ import annotations

from dataclasses import dataclass

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.board.bridge import ORDERS
from tmhw.hw.board.frames import MAX_PASSES
from tmhw.hw.bus.ports import beat
from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, WORD, Op, words_for
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import is_last, stage, transfers, wire, wrapped
from tmhw.hw.lib.ram import Memory, Ram
from tmhw.hw.sound.ear import Ear
from tmhw.hw.sound.features import bits_in_a_frame
from tmhw.hw.sound.microphone import I2S
from tmhw.model.bands import Framing
from tmhw.model.watch import NOT_YET

BYTE = 8
_BYTES_A_WORD = WORD // BYTE


@dataclass(frozen=True)
class Hearing:
    """A sample lies in a RAM as the bytes of its rows, and then a byte for its class. The newest follows the kept."""

    framing: Framing
    cycles_a_clock: int
    #: Whether each frame is a row of the sample, as it is under a window. Otherwise the sample is one row.
    has_rows: bool
    #: The bits of a class's number. It is 0 for a novelty detector.
    label_bits: int
    #: The labelled events that it can keep.
    capacity: int = 0

    @property
    def rows(self) -> int:
        return self.framing.frames if self.has_rows else 1

    @property
    def row_bits(self) -> int:
        return bits_in_a_frame(self.framing) * self.framing.frames // self.rows

    @property
    def row_bytes(self) -> int:
        return -(-self.row_bits // BYTE)

    @property
    def sample_bytes(self) -> int:
        return 1 + self.rows * self.row_bytes

    @property
    def memory(self) -> Memory:
        return Memory(BYTE, (self.capacity + 1) * self.sample_bytes, True)


class Listener(Block):
    """Has the core judge each sample that the ear gives, and reports that. It also keeps samples and replays them.

    Members
    -------
    pins : Out
        To the microphone.
    orders : In
        From the host.
    may_start, busy : In, Out
        Nobody else needs the core or the line; and it has them.
    requests, replies : Out, In
        To and from the core.
    reports : Out
        For each sample, a word with its span and a word with the core's decision.
    relearn, is_learning, has_learnt : In, Out, Out
        A detector's core has been made blank; it has not yet set its level since; and a pulse when it has.

    States
    ------
    IDLE
        Waits for a sample, or for an order to learn.
    COLLECT
        Stores the sample.
    WAIT
        Waits for its turn with the core.
    LABEL
        Reads the class of a kept sample.
    HEADER
        Sends the first word of a packet.
    READ
        Reads a byte.
    SHIFT
        Shifts that into the next word, or zeros after the end of a row.
    SEND
        Sends the word.
    REPORT
        Reports the span.
    ANSWER
        Takes the core's decision, and reports it unless the sample was replayed.
    NEXT
        Goes on to the next kept sample, or back to the place of the newest.
    """

    def __init__(self, hearing: Hearing) -> None:
        self.hearing, words = hearing, stream.Signature(beat())
        turns = {"orders": In(ORDERS), "may_start": In(1), "busy": Out(1)}
        detector = {"relearn": In(1), "is_learning": Out(1), "has_learnt": Out(1)}
        super().__init__(pins=Out(I2S), **turns, requests=Out(words), replies=In(words), reports=Out(words), **detector)

    def circuit(self) -> Module:
        m = Module()
        hearing, orders, requests, replies = self.hearing, self.orders, self.requests, self.replies
        m.submodules.ear = ear = Ear(hearing.framing, hearing.cycles_a_clock)
        m.submodules.samples = samples = Ram(BYTE, hearing.memory.depth, block=True)
        wiring.connect(m, ear.pins, wiring.flipped(self.pins))
        at, newest = Signal.like(samples.w_addr, name="at"), Signal.like(samples.w_addr, name="newest")
        listening, recording, passes = Signal(init=1), Signal(), Signal(range(MAX_PASSES + 1))
        row, byte = Signal(range(hearing.rows)), Signal(range(_BYTES_A_WORD * words_for(hearing.row_bits)))
        label, word = Signal(BYTE, reset_less=True), Signal(WORD, reset_less=True)
        replaying = stage(m, "replaying", passes.any(), reset=True)
        m.d.comb += [samples.w_addr.eq(at), samples.r_addr.eq(at), requests.p.data.eq(word)]
        has_byte, collected, is_complete = self._bytes_of(m, ear)

        with m.FSM(name="listen") as fsm:
            with m.State("IDLE"):
                m.d.comb += ear.wanted.eq(listening)
                with m.If(ear.begins):
                    m.d.sync += at.eq(at + 1)
                    m.next = "COLLECT"
                with m.Elif(replaying):
                    m.d.sync += at.eq(0)
                    m.next = "LABEL"
            with m.State("COLLECT"), m.If(has_byte):
                m.d.comb += [samples.w_en.eq(1), samples.w_data.eq(collected)]
                m.d.sync += at.eq(Mux(is_complete, newest, at + 1))
                with m.If(is_complete):
                    m.next = "WAIT"
            with m.State("WAIT"):
                m.d.comb += [samples.w_en.eq(1), samples.w_data.eq(label)]
                with m.If(~listening):
                    m.next = "IDLE"
                with m.Elif(self.may_start):
                    m.next = "LABEL"
            with m.State("LABEL"):
                m.d.comb += samples.r_en.eq(1)
                m.d.sync += at.eq(at + 1)
                m.next = "HEADER"
            with m.State("HEADER"):
                training = Op.TRAIN | samples.r_data[: hearing.label_bits] << ARGUMENT_SHIFT
                opening = Mux(replaying, training, Op.PREDICT) if hearing.label_bits else Op.WATCH
                m.d.comb += [requests.valid.eq(1), requests.p.data.eq(opening)]
                with m.If(requests.ready):
                    m.next = "READ"
            in_row = stage(m, "in_row", byte < hearing.row_bytes)
            with m.State("READ"):
                m.d.comb += samples.r_en.eq(1)
                m.next = "SHIFT"
            with m.State("SHIFT"):
                m.d.sync += [word.eq(Cat(word[BYTE:], Mux(in_row, samples.r_data, 0))), at.eq(at + in_row)]
                m.d.sync += byte.eq(wrapped(byte, _BYTES_A_WORD * words_for(hearing.row_bits)))
                m.next = "READ"
                with m.If(byte[:2].all()):
                    m.next = "SEND"
            with m.State("SEND"):
                m.d.comb += [requests.valid.eq(1), requests.p.last.eq(~byte.any() & is_last(row, hearing.rows))]
                with m.If(requests.ready):
                    m.d.sync += row.eq(Mux(byte.any(), row, wrapped(row, hearing.rows)))
                    m.next = "READ"
                    with m.If(requests.p.last):
                        m.next = "REPORT"
            with m.State("REPORT"):
                m.d.comb += self.reports.valid.eq(~replaying)
                with m.If(self.reports.ready | replaying):
                    m.next = "ANSWER"
            with m.State("ANSWER"):
                m.d.comb += [self.reports.valid.eq(replies.valid & ~replaying), self.reports.p.last.eq(1)]
                m.d.comb += replies.ready.eq(self.reports.ready | replaying)
                with m.If(transfers(replies)):
                    m.next = "NEXT"
            with m.State("NEXT"):
                m.next = "IDLE"
                with m.If(replaying & (at != newest)):
                    m.next = "LABEL"
                with m.Elif(replaying):
                    m.d.sync += [passes.eq(passes - 1), replaying.eq(passes[1:].any())]
                with m.Elif(recording):
                    m.d.sync += [newest.eq(at), recording.eq(0)]
                with m.Else():
                    m.d.sync += at.eq(newest)
        m.d.comb += self.reports.p.data.eq(Mux(fsm.ongoing("ANSWER"), replies.p.data, ear.span))
        is_aside = fsm.ongoing("IDLE") | fsm.ongoing("COLLECT") | fsm.ongoing("WAIT")
        m.d.comb += self.busy.eq(~is_aside | passes.any())

        with m.If(orders.listen | orders.record | self.relearn):
            m.d.sync += listening.eq(1)
        with m.Elif(orders.stop):
            m.d.sync += listening.eq(0)
        if hearing.label_bits:
            self._obey(m, at, newest, recording, label, passes)
        else:
            self._follow_phases(m, fsm.ongoing("ANSWER") & transfers(replies))
        return m

    def _bytes_of(self, m: Module, ear: Ear) -> tuple[Value, Value, Value]:
        """Whether a byte of the ear's bits is complete, that byte, and whether it is the sample's last."""
        bits, place, byte = ear.bits, Signal(range(BYTE)), Signal(BYTE, reset_less=True)
        ends = wire(m, "ends_byte", place.all() | (bits.p.ends_frame if self.hearing.has_rows else bits.p.ends_sample))
        with m.If(bits.valid):
            m.d.sync += place.eq(Mux(ends, 0, place + 1))
            for i in range(BYTE):
                m.d.sync += byte[i].eq(Mux(place == i, bits.p.value, byte[i] & place.any()))
        return stage(m, "has_byte", bits.valid & ends, reset=True), byte, stage(m, "is_complete", bits.p.ends_sample)

    def _obey(self, m: Module, at: Signal, newest: Signal, recording: Signal, label: Signal, passes: Signal) -> None:
        orders, hearing = self.orders, self.hearing
        has_room = stage(m, "has_room", newest != hearing.capacity * hearing.sample_bytes)
        m.d.comb += orders.accepted.eq(Mux(orders.record, has_room, newest.any()))
        with m.If(orders.record):
            m.d.sync += [recording.eq(has_room), label.eq(orders.number)]
        with m.Elif(orders.stop):
            m.d.sync += recording.eq(0)
        with m.If(orders.learn & newest.any()):
            m.d.sync += passes.eq(orders.number)
        with m.If(orders.forget):
            m.d.sync += [newest.eq(0), at.eq(0)]

    def _follow_phases(self, m: Module, is_answered: Value) -> None:
        m.d.sync += self.has_learnt.eq(0)
        with m.If(is_answered):
            m.d.sync += self.is_learning.eq(self.replies.p.data[:2] == NOT_YET)
            m.d.sync += self.has_learnt.eq(self.is_learning & ~self.replies.p.data[1])
        with m.If(self.relearn):
            m.d.sync += self.is_learning.eq(1)
