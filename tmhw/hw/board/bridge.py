"""A core's packets and registers on a serial line."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.board.frames import MAX_PASSES, Mark
from tmhw.hw.board.uart import FrameReceiver, FrameSender
from tmhw.hw.bus.ports import RegisterAccess, beat
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import select, stage, wire

_ORDERED_BY = {"listen": Mark.LISTEN, "record": Mark.RECORD, "learn": Mark.LEARN, "forget": Mark.FORGET}
#: What a host tells a listener. Each is a pulse, and `number` goes with it.
ORDERS = wiring.Signature(
    dict.fromkeys((*_ORDERED_BY, "stop"), Out(1)) | {"number": Out(MAX_PASSES.bit_length()), "accepted": In(1)}
)


class SerialBridge(Block):
    """Hands the words of packets on in both directions, and answers the host's other frames itself.

    Members
    -------
    rx, tx : In, Out
        The line.
    requests, replies, registers : Out, In, Out
        To and from the core.
    resets, saves, orders : Out
        Pulses for the host's commands.
    busy, saved : In
        The flash or the listener has the core, so the host must wait; and the last save succeeded.
    idle, reporting : Out, In
        Nothing of the host's is under way; and the replies are a listener's reports.
    """

    def __init__(self, cycles_per_bit: int) -> None:
        self.cycles_per_bit, words = cycles_per_bit, stream.Signature(beat())
        core = {"requests": Out(words), "replies": In(words), "registers": Out(RegisterAccess())}
        commands = {"resets": Out(1), "saves": Out(1), "orders": Out(ORDERS), "saved": In(1)}
        super().__init__(rx=In(1), tx=Out(1), **core, **commands, busy=In(1), idle=Out(1), reporting=In(1))

    def circuit(self) -> Module:
        m = Module()
        m.submodules.receiver = receiver = FrameReceiver(self.cycles_per_bit)
        m.submodules.sender = sender = FrameSender(self.cycles_per_bit)
        frames, registers, replies = receiver.frames, self.registers, self.replies
        mark = frames.p.mark

        def is_a(kind: Mark) -> Value:
            return mark[6:] == kind >> 6

        def commands(kinds: int) -> Value:
            return is_a(Mark.PING) & (mark & kinds).any()

        owes_answer, answering, succeeded = Signal(), Signal(), Signal()
        obeys = wire(m, "obeys", frames.valid & ~is_a(Mark.PACKET) & ~self.busy)
        m.d.comb += [
            receiver.line.eq(self.rx),
            self.requests.valid.eq(frames.valid & is_a(Mark.PACKET)),
            self.requests.payload.eq(Cat(frames.p.word, mark[0])),
            frames.ready.eq(Mux(is_a(Mark.PACKET), self.requests.ready, ~self.busy)),
            registers.read_index.eq(mark),
            registers.write_index.eq(mark),
            registers.write_data.eq(frames.p.word),
            registers.write.eq(obeys & is_a(Mark.WRITE)),
            self.saves.eq(obeys & commands(Mark.SAVE)),
            *(getattr(self.orders, name).eq(obeys & commands(kind)) for name, kind in _ORDERED_BY.items()),
            self.orders.stop.eq(
                frames.valid & (is_a(Mark.PACKET) | is_a(Mark.PING)) & ~commands(Mark.LISTEN | Mark.RECORD)
            ),
            self.orders.number.eq(frames.p.word),
            self.idle.eq(~frames.valid & ~owes_answer),
        ]
        m.d.sync += self.resets.eq(obeys & commands(Mark.RESET))
        with m.If(obeys):
            m.d.sync += [
                owes_answer.eq(1),
                succeeded.eq(Mux(is_a(Mark.PING), self.orders.accepted, registers.write_accepted)),
            ]
        with m.Elif(sender.done & answering):
            m.d.sync += owes_answer.eq(0)
        with m.If(~sender.busy):
            m.d.sync += answering.eq(owes_answer)

        at = sender.at

        def bit_of(word: Value) -> Value:
            """The word's bytes are the frame's first to fourth, so the fourth wraps round to 0."""
            return select(Cat(at.bit, at.byte[:2]), word.rotate_left(8))

        flag = Mux(answering, Mux(commands(Mark.SAVE), self.saved, succeeded), replies.p.last)
        of_mark = select(at.bit, Mux(answering, Mark.ANSWER, Mux(self.reporting, Mark.EVENT, Mark.PACKET)) | flag)
        of_word = Mux(answering, bit_of(registers.read_data), bit_of(replies.p.data))
        m.d.comb += [
            sender.start.eq(Mux(owes_answer, ~self.busy, replies.valid)),
            sender.value.eq(stage(m, "next_bit", Mux(at.byte == 0, of_mark, of_word))),
            replies.ready.eq(sender.done & ~answering),
            self.tx.eq(sender.line),
        ]
        return m
