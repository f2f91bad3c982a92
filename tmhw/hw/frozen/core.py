# amaranth: UnusedElaboratable=no
"""The frozen core: a fixed model that classifies a sample every clock."""

from __future__ import annotations

import itertools

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.top import Top
from tmhw.hw.frozen.design import CLASS_BITS, FrozenDesign
from tmhw.hw.frozen.steps import steps_of
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.fifo import Fifo
from tmhw.hw.lib.logic import chunks, index_bits, is_last, stage, wire


class Classify(Block):
    """The steps in a row. `result` is the class, then each sum, `design.pipeline` cycles after `sample`."""

    keeps_its_ports = True

    def __init__(self, design: FrozenDesign) -> None:
        self.steps = steps_of(design)
        super().__init__({"sample": In(design.sample_bits), "result": Out(sum(map(len, self.steps[-1].outputs)))})

    def circuit(self) -> Module:
        m = Module()
        for step in self.steps:
            m.submodules[step.name] = step
        for before, after in itertools.pairwise(self.steps):
            m.d.comb += [sink.eq(source) for source, sink in zip(before.outputs, after.inputs, strict=True)]
        m.d.comb += [self.steps[0].inputs[0].eq(self.sample), self.result.eq(Cat(self.steps[-1].outputs))]
        return m


class Frozen(Top):
    """The pipeline never stalls: TREADY falls while the output queue still has room for all that is in it.

    TLAST marks the end of a batch and goes out with that sample's result. In mid-sample it drops the sample and
    sets `error` until reset.
    """

    def __init__(self, design: FrozenDesign) -> None:
        self.design = design
        super().__init__(design.stream_bits, design.result_bits)

    @staticmethod
    def latency(design: FrozenDesign) -> int:
        """Cycles from a sample's last beat to its result."""
        return 1 + design.pipeline + Fifo.LATENCY

    @staticmethod
    def queue(d: FrozenDesign) -> Fifo:
        return Fifo(1 + d.class_bits + d.voter.n_banks * d.sum_bits, Fifo.LATENCY + 2, reserve=d.pipeline + 2)

    def circuit(self) -> Module:
        m = self.clocked()
        d = self.design
        m.submodules.classify = classify = Classify(d)
        m.submodules.results = results = self.queue(d)
        beat = Signal(index_bits(d.beats))
        taken = wire(m, "taken", self.s_axis_tvalid & self.s_axis_tready)
        complete = wire(m, "complete", is_last(beat, d.beats))
        with m.If(taken):
            m.d.sync += beat.eq(Mux(complete | self.s_axis_tlast, 0, beat + 1))
            m.d.sync += self.error.eq(self.error | self.s_axis_tlast & ~complete)
        parts = [stage(m, f"beat_{i}", self.s_axis_tdata, beat == i if d.beats > 1 else 1) for i in range(d.beats)]
        valid, last = taken & complete, self.s_axis_tlast
        for i in range(d.pipeline + 1):
            valid, last = stage(m, f"valid_{i}", valid, reset=True), stage(m, f"last_{i}", last)
        winner, sums = results.data[1 : 1 + d.class_bits], chunks(results.data[1 + d.class_bits :], d.sum_bits)
        fields = [wire(m, f"sum_{i}", value.as_signed(), d.field_bits) for i, value in enumerate(sums)]
        m.d.comb += [
            classify.sample.eq(Cat(parts)),
            results.write.eq(valid),
            results.w_data.eq(Cat(last, classify.result)),
            results.ready.eq(self.m_axis_tready),
            self.s_axis_tready.eq(results.room),
            self.m_axis_tvalid.eq(results.valid),
            self.m_axis_tlast.eq(results.data[0]),
            self.m_axis_tdata.eq(Cat(wire(m, "winner", winner, CLASS_BITS), *fields)),
        ]
        return m
