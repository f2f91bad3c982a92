# amaranth: UnusedElaboratable=no
"""The streaming core: a fixed convolutional model that takes a pixel in every cycle."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring

from tmhw.hw.bus.ports import CoreCircuit
from tmhw.hw.frozen.core import Classify, reply_from, result_layout
from tmhw.hw.lib.fifo import Fifo
from tmhw.hw.lib.logic import delayed, index_bits, is_last, stage, transfers, wire
from tmhw.hw.streaming.design import StreamingDesign
from tmhw.hw.streaming.lines import Slide
from tmhw.hw.streaming.overlap import Overlap
from tmhw.hw.streaming.steps import FRAME, input_stage, steps_of


class StreamingCircuit(CoreCircuit):
    """A convolutional Tsetlin Machine whose model is fixed in logic. A request is one pixel, or one time step.

    Nothing inside ever stalls. Instead, requests are held back while the queue of results still has room for every
    frame that is under way.

    The core counts a frame's pixels. A request's `last` marks the end of a batch, and comes out with that frame's
    result. In the middle of a frame it drops the frame, and sets `error` until reset.
    """

    def __init__(self, design: StreamingDesign) -> None:
        self.design = design
        super().__init__(design.stream_bits, design.result_beat_bits, with_registers=False)

    @staticmethod
    def latency(d: StreamingDesign) -> int:
        """Cycles from a frame's last pixel to its result's first beat leaving the queue."""
        before_slide = 1 + bool(d.raw)
        return before_slide + Slide.LATENCY + sum(step.delay for step in steps_of(d)) + d.turns - 1 + Fifo.LATENCY

    @classmethod
    def queue(cls, d: StreamingDesign) -> Fifo:
        """A new circuit for the queue of results."""
        under_way = (cls.latency(d) - Fifo.LATENCY) // d.beats + 1
        return Fifo(result_layout(d), Fifo.LATENCY + 2, reserve=under_way)

    def circuit(self) -> Module:
        m = Module()
        d, requests = self.design, self.requests
        if d.hop != d.beats:
            m.submodules.overlap = overlap = Overlap(
                d.stream_bits, d.beats * d.beats_per_pixel, d.hop * d.beats_per_pixel
            )
            wiring.connect(m, wiring.flipped(requests), overlap.signal)
            requests = overlap.segments
        request = requests.p
        m.submodules.slide = slide = Slide(d.window, d.beats_per_pixel > 1)
        m.submodules.classify = classify = Classify(steps_of(d))
        m.submodules.results = results = self.queue(d)

        arrived, cycles = transfers(requests), 1
        if d.beats_per_pixel > 1:
            pixel, arrived, torn = self._gather(m, requests)
        else:
            pixel, torn = stage(m, "pixel", request.data[: d.pixel_bits]), None
        if thresholds := input_stage(d):
            m.submodules.thresholds = thresholds
            m.d.comb += thresholds.inputs[0].eq(pixel)
            pixel, cycles = thresholds.outputs[0], cycles + thresholds.delay
        frame = FRAME(classify.result[-FRAME.size :])
        m.d.comb += [
            requests.ready.eq(results.room),
            slide.pixel.valid.eq(delayed(m, "valid", arrived, cycles, reset=True)),
            slide.pixel.p.last.eq(delayed(m, "last", request.last, cycles)),
            slide.pixel.p.bits.eq(pixel),
            classify.sample.eq(Cat(slide.view, slide.place)),
            results.write.valid.eq(frame.valid),
            results.write.payload.eq(Cat(frame.ends_batch, classify.result[: -FRAME.size])),
        ]
        if torn is not None:
            m.d.comb += slide.pixel.p.torn.eq(delayed(m, "torn", torn, cycles))
        m.d.sync += self.error.eq(self.error | slide.cut_short)
        reply_from(m, d, results.read, self.replies)
        return m

    def _gather(self, m: Module, requests: stream.Interface) -> tuple[Value, Value, Value]:
        """Add the registers that gather a pixel's beats.

        The results are the pixel, whether its last beat is being taken, and whether that beat comes too early.
        """
        d, request = self.design, requests.p
        beat = Signal(index_bits(d.beats_per_pixel))
        taken = wire(m, "taken", transfers(requests))
        last_beat = wire(m, "last_beat", is_last(beat, d.beats_per_pixel))
        with m.If(taken):
            m.d.sync += beat.eq(Mux(last_beat | request.last, 0, beat + 1))
        parts = [stage(m, f"beat_{i}", request.data, beat == i, reset=True) for i in range(d.beats_per_pixel)]
        return Cat(parts)[: d.pixel_bits], taken & (last_beat | request.last), ~last_beat
