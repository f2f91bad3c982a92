# amaranth: UnusedElaboratable=no
"""The frozen core: a fixed model that classifies a sample in every cycle."""

from __future__ import annotations

import itertools

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.ports import CoreCircuit
from tmhw.hw.bus.slicer import Slicer
from tmhw.hw.frozen.design import CLASS_BITS, FixedModel, FrozenDesign
from tmhw.hw.frozen.steps import Step, steps_of
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.fifo import Fifo
from tmhw.hw.lib.logic import delayed, index_bits, is_last, stage, transfers, wire

_INPUT_REGISTER = 1  # the cycle that a sample spends in the registers that gather its beats


def result_layout(d: FixedModel) -> data.StructLayout:
    """A result as it waits in the queue."""
    sums = data.ArrayLayout(signed(d.sum_bits), d.n_sums)
    return data.StructLayout({"last": 1, "winner": d.class_bits, "sums": sums})


def reply_from(m: Module, d: FixedModel, results: stream.Interface, replies: stream.Interface) -> None:
    """Offer each result of the queue with its fields at their full widths, in one beat or in several."""
    if d.result_beats > 1:
        m.submodules.slicer = slicer = Slicer(d.result_bits, d.result_beat_bits)
        wiring.connect(m, slicer.narrow, wiring.flipped(replies))
        replies = slicer.wide
    sums = [wire(m, f"sum_{bank}", results.p.sums[bank], d.field_bits) for bank in range(d.n_sums)]
    m.d.comb += [
        results.ready.eq(replies.ready),
        replies.valid.eq(results.valid),
        replies.p.last.eq(results.p.last),
        replies.p.data.eq(Cat(wire(m, "winner", results.p.winner, CLASS_BITS), *sums)),
    ]


class Classify(Block):
    """The model as a pipeline that never stalls: the steps in a row.

    Members
    -------
    sample : In
        The input of the first step. A new one can come in every cycle.
    result : Out
        The outputs of the last step: the class in the lowest bits, and then each bank's sum.
    """

    keeps_its_ports = True

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        super().__init__(sample=In(len(steps[0].inputs[0])), result=Out(sum(map(len, steps[-1].outputs))))

    def circuit(self) -> Module:
        m = Module()
        for step in self.steps:
            m.submodules[step.name] = step
        for before, after in itertools.pairwise(self.steps):
            m.d.comb += [sink.eq(source) for source, sink in zip(before.outputs, after.inputs, strict=True)]
        m.d.comb += [self.steps[0].inputs[0].eq(self.sample), self.result.eq(Cat(self.steps[-1].outputs))]
        return m


class FrozenCircuit(CoreCircuit):
    """A Tsetlin Machine whose model is fixed in logic.

    The pipeline never stalls. Instead, requests are held back while the queue of results still has room for all that
    is in the pipeline.

    A request's `last` marks the end of a batch, and comes out with that sample's result. In the middle of a sample it
    drops the sample, and sets `error` until reset.
    """

    def __init__(self, design: FrozenDesign) -> None:
        self.design = design
        super().__init__(design.stream_bits, design.result_beat_bits, with_registers=False)

    @staticmethod
    def latency(design: FrozenDesign) -> int:
        """Cycles from a sample's last beat to its result's last."""
        return _INPUT_REGISTER + design.pipeline + Fifo.LATENCY + design.slicing_cycles

    @staticmethod
    def queue(d: FrozenDesign) -> Fifo:
        """A new circuit for the queue of results."""
        return Fifo(result_layout(d), Fifo.LATENCY + 2, reserve=_INPUT_REGISTER + d.pipeline + 1)

    def circuit(self) -> Module:
        m = Module()
        d, request = self.design, self.requests.p
        m.submodules.classify = classify = Classify(steps_of(d))
        m.submodules.results = results = self.queue(d)

        beat = Signal(index_bits(d.beats))
        taken = wire(m, "taken", transfers(self.requests))
        last_beat = wire(m, "last_beat", is_last(beat, d.beats))
        with m.If(taken):
            m.d.sync += beat.eq(Mux(last_beat | request.last, 0, beat + 1))
            m.d.sync += self.error.eq(self.error | (request.last & ~last_beat))
        parts = [stage(m, f"beat_{i}", request.data, beat == i if d.beats > 1 else None) for i in range(d.beats)]

        cycles = _INPUT_REGISTER + d.pipeline
        m.d.comb += [
            self.requests.ready.eq(results.room),
            classify.sample.eq(Cat(parts)),
            results.write.valid.eq(delayed(m, "valid", taken & last_beat, cycles, reset=True)),
            results.write.payload.eq(Cat(delayed(m, "last", request.last, cycles), classify.result)),
        ]
        reply_from(m, d, results.read, self.replies)
        return m
