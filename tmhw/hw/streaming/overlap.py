"""From a signal that goes on to the segments that a model was trained on."""

from __future__ import annotations

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.ports import beat
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import is_last, transfers, wire, wrapped
from tmhw.hw.lib.ram import Ram


class Overlap(Block):
    """Begins a segment at every hop. It sends again the beats that two segments share, or drops those between them.

    After a TLAST the signal starts afresh.

    Members
    -------
    signal, segments : In, Out
        The beats as they come, and one whole segment after another.

    States
    ------
    PASS
        Hands on new beats.
    FETCH
        Reads the first of the shared beats.
    BETWEEN
        Sends the shared beats, or drops beats.
    """

    def __init__(self, width: int, length: int, hop: int) -> None:
        """`length` and `hop` count beats, and differ."""
        self.length, self.hop, beats = length, hop, stream.Signature(beat(width))
        super().__init__(signal=In(beats), segments=Out(beats))

    def circuit(self) -> Module:
        m = Module()
        signal, segments, shared = self.signal, self.segments, self.length - self.hop
        count = Signal(range(max(self.length, -shared)))
        with m.FSM(name="overlap") as fsm:
            with m.State("PASS"):
                m.d.comb += [segments.valid.eq(signal.valid), segments.payload.eq(signal.payload)]
                m.d.comb += signal.ready.eq(segments.ready)
                with m.If(transfers(signal)):
                    m.d.sync += count.eq(Mux(signal.p.last, 0, wrapped(count, self.length)))
                    with m.If(is_last(count, self.length) & ~signal.p.last):
                        m.next = "FETCH" if shared > 0 else "BETWEEN"
            if shared > 0:
                with m.State("FETCH"):
                    m.next = "BETWEEN"
                with m.State("BETWEEN"), m.If(segments.ready):
                    m.d.sync += count.eq(count + 1)
                    with m.If(is_last(count, shared)):
                        m.next = "PASS"
            else:
                with m.State("BETWEEN"):
                    m.d.comb += signal.ready.eq(1)
                    with m.If(signal.valid):
                        m.d.sync += count.eq(count + 1)
                        with m.If(is_last(count, -shared) | signal.p.last):
                            m.d.sync += count.eq(0)
                            m.next = "PASS"
        if shared > 0:
            self._keep_shared(m, shared, fsm.ongoing("FETCH"), fsm.ongoing("BETWEEN"))
        return m

    def _keep_shared(self, m: Module, shared: int, fetching: Value, repeating: Value) -> None:
        """A ring of the latest beats. Reading all of it leaves its place where it was."""
        m.submodules.ring = ring = Ram(len(self.signal.p.data), shared)
        oldest, repeats = Signal(range(shared)), wire(m, "repeats", repeating & self.segments.ready)
        following = wire(m, "following", wrapped(oldest, shared))
        m.d.comb += [ring.w_en.eq(transfers(self.signal)), ring.w_addr.eq(oldest), ring.w_data.eq(self.signal.p.data)]
        m.d.comb += [ring.r_en.eq(fetching | repeats), ring.r_addr.eq(Mux(fetching, oldest, following))]
        with m.If(ring.w_en | repeats):
            m.d.sync += oldest.eq(following)
        with m.If(repeating):
            m.d.comb += [self.segments.valid.eq(1), self.segments.p.data.eq(ring.r_data)]
