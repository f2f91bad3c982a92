"""When the latest frames make a sample for the machine."""

from __future__ import annotations

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.protocol import WORD
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import above, pulses, stage, wire
from tmhw.hw.sound.filters import LEVEL_BITS, LEVELS
from tmhw.model import bands
from tmhw.model.bands import Framing, Span

LENGTH_BITS = bands.LONGEST_EVENT.bit_length()
#: So many frames, of which the newest has this number.
SPAN = data.StructLayout({"length": LENGTH_BITS, "now": WORD - LENGTH_BITS})


def span_in(word: int, framing: Framing) -> Span:
    """What a word of that layout stands for."""
    now, length = divmod(word, 1 << LENGTH_BITS)
    return Span(now + 1 - length, now - bands.PAUSE * (not framing.steady), now)


class Finder(Block):
    """Counts the hops of a steady signal. In any other, it tracks the quiet level and finds the end of each event.

    Members
    -------
    levels : In
        Those of each frame.
    spans : Out
        The frames of an event, with the pause that ended it; or those of a hop.
    """

    def __init__(self, framing: Framing) -> None:
        self.framing = framing
        super().__init__(levels=In(LEVELS), spans=Out(pulses(SPAN)))

    def circuit(self) -> Module:
        m = Module()
        ended = stage(m, "ended", self.levels.valid & self.levels.p.band.all(), reset=True)
        judging, now = stage(m, "judging", ended, reset=True), self.spans.p.now
        with m.If(stage(m, "judged", judging, reset=True)):
            m.d.sync += now.eq(now + 1)
        m.d.sync += self.spans.valid.eq(0)
        (self._count_hops if self.framing.steady else self._find_events)(m, judging)
        return m

    def _count_hops(self, m: Module, judging: Value) -> None:
        frames_to_go = Signal(range(bands.MAX_FRAMES), init=self.framing.frames - 1)
        m.d.sync += self.spans.p.length.eq(self.framing.frames)
        with m.If(judging):
            m.d.sync += frames_to_go.eq(Mux(frames_to_go.any(), frames_to_go - 1, self.framing.hop - 1))
            m.d.sync += self.spans.valid.eq(~frames_to_go.any())

    def _find_events(self, m: Module, judging: Value) -> None:
        level, length, pause = self.levels.p.level, self.spans.p.length, Signal(range(bands.PAUSE + 1))
        loudest, quiet = Signal(LEVEL_BITS), Signal(LEVEL_BITS + bands.QUIET_FRACTION_BITS)
        with m.If(self.levels.valid & (level > loudest)):
            m.d.sync += loudest.eq(level)
        fine, is_warm = wire(m, "fine", loudest << bands.QUIET_FRACTION_BITS), Signal()
        bound = stage(m, "bound", quiet[bands.QUIET_FRACTION_BITS :] + bands.ABOVE_QUIET)
        is_active = stage(m, "is_active", (loudest > bound) & above(loudest, self.framing.faintest - 1))
        rises = stage(m, "rises", fine > quiet)
        with m.If(self.spans.valid):
            m.d.sync += [length.eq(0), pause.eq(0)]
        with m.If(judging):
            m.d.sync += [loudest.eq(0), is_warm.eq(is_warm | (self.spans.p.now[:3] == bands.WARM_UP - 1))]
            with m.If(~is_warm | (length == bands.LONGEST_EVENT)):
                m.d.sync += [quiet.eq(fine), length.eq(0), pause.eq(0)]
            with m.Else():
                m.d.sync += quiet.eq(Mux(rises, quiet + 1, quiet + fine >> 1))
                with m.If(is_active | length.any()):
                    m.d.sync += [length.eq(length + 1), pause.eq(Mux(is_active, 0, pause + 1))]
                    m.d.sync += self.spans.valid.eq(~is_active & (pause == bands.PAUSE - 1))
