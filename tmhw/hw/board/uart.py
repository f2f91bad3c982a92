"""Frames on a serial line."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from tmhw.hw.board.frames import FRAME
from tmhw.hw.bus.protocol import WORD
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import is_last, stage, wire, wrapped

#: Where the bit on the line lies in its frame.
PLACE = data.StructLayout({"bit": 3, "byte": 3})
FRAME_FIELDS = data.StructLayout({"mark": 8, "word": WORD})


def _bit_times(m: Module, cycles: int, running: Value, first: int) -> Signal:
    """High once in every `cycles` cycles while `running` is, and for the first time after `first`."""
    timer = Signal(range(cycles), reset_less=True)
    due = wire(m, "due", running & (timer == 0))
    m.d.sync += timer.eq(Mux(running, Mux(due, cycles - 1, timer - 1), first))
    return due


class FrameReceiver(Block):
    """Samples each bit in its middle, and shifts it straight into the frame.

    Members
    -------
    line : In
        From the host. It may change at any time.
    frames : Out
        A frame that is not taken before the next begins is withdrawn. The core then finds its packet too short.

    States
    ------
    IDLE
        Waits for a start bit.
    START
        Makes sure that it was no glitch.
    DATA
        Takes a byte.
    STOP
        Looks at the stop bit.
    BREAK
        Waits for the end of a break.
    """

    def __init__(self, cycles_per_bit: int) -> None:
        self.cycles_per_bit = cycles_per_bit
        super().__init__(line=In(1), frames=Out(stream.Signature(FRAME_FIELDS)))

    def circuit(self) -> Module:
        m = Module()
        frames, at, running = self.frames, Signal(PLACE), Signal()
        line = stage(m, "settled", stage(m, "sampled", self.line))
        due = _bit_times(m, self.cycles_per_bit, running, self.cycles_per_bit // 2 - 1)
        with m.If(frames.ready):
            m.d.sync += frames.valid.eq(0)
        with m.FSM(name="receive") as fsm:
            with m.State("BREAK"), m.If(line):
                m.d.sync += at.byte.eq(0)
                m.next = "IDLE"
            with m.State("IDLE"), m.If(~line):
                m.d.sync += frames.valid.eq(0)
                m.next = "START"
            with m.State("START"), m.If(due):
                m.next = "DATA"
                with m.If(line):
                    m.next = "IDLE"
            with m.State("DATA"), m.If(due):
                m.d.sync += frames.payload.eq(Cat(frames.payload.as_value()[1:], line))
                m.d.sync += at.bit.eq(at.bit + 1)
                with m.If(at.bit.all()):
                    m.next = "STOP"
            with m.State("STOP"), m.If(due):
                m.d.sync += [
                    at.byte.eq(wrapped(at.byte, FRAME.size)),
                    frames.valid.eq(line & is_last(at.byte, FRAME.size)),
                ]
                m.next = "BREAK"
                with m.If(line):
                    m.next = "IDLE"
        m.d.comb += running.eq(~fsm.ongoing("IDLE") & ~fsm.ongoing("BREAK"))
        return m


class FrameSender(Block):
    """Sends a frame that its user holds, by asking for one bit after another. It keeps no copy.

    Members
    -------
    start, busy, done : In, Out, Out
        Begins a frame unless one is under way; and a pulse as that ends.
    at, value : Out, In
        The place of a bit, and that bit a cycle later.
    line : Out
        To the host.

    States
    ------
    IDLE
        Waits for a frame.
    START
        Sends a start bit.
    DATA
        Sends a byte.
    STOP
        Sends a stop bit.
    """

    def __init__(self, cycles_per_bit: int) -> None:
        self.cycles_per_bit = cycles_per_bit
        super().__init__(start=In(1), busy=Out(1), done=Out(1), at=Out(PLACE), value=In(1), line=Out(1))

    def circuit(self) -> Module:
        m = Module()
        at, low = self.at, Signal()  # The register is the line's inverse, so that the line idles from configuration on.
        due = _bit_times(m, self.cycles_per_bit, self.busy, self.cycles_per_bit - 1)
        with m.FSM(name="send") as fsm:
            with m.State("IDLE"), m.If(self.start):
                m.next = "START"
            with m.State("START"), m.If(due):
                m.next = "DATA"
            with m.State("DATA"), m.If(due):
                m.d.sync += at.bit.eq(at.bit + 1)
                with m.If(at.bit.all()):
                    m.next = "STOP"
            with m.State("STOP"), m.If(due):
                m.d.sync += at.byte.eq(wrapped(at.byte, FRAME.size))
                m.d.comb += self.done.eq(is_last(at.byte, FRAME.size))
                m.next = "START"
                with m.If(self.done):
                    m.next = "IDLE"
        starting, sending = (stage(m, name.lower(), fsm.ongoing(name), reset=True) for name in ("START", "DATA"))
        m.d.sync += low.eq(starting | (sending & ~self.value))
        m.d.comb += [self.line.eq(~low), self.busy.eq(~fsm.ongoing("IDLE"))]
        return m
