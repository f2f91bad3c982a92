"""The learner's sequencer: PREDICT and TRAIN."""

from __future__ import annotations

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring

from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, Flag, Op, bit_of
from tmhw.hw.datapath.vote import Argmax
from tmhw.hw.input.sample_buffer import SampleBuffer
from tmhw.hw.learning.shell import Sequencer
from tmhw.hw.lib.logic import index_bits, stage, wire
from tmhw.model.lfsr import WORD_BITS


class Learner(Sequencer):
    """Gathers the next sample while the datapath works on the last."""

    def circuit(self) -> Module:
        m = Module()
        g, words, step, tally, reply = self.design.geometry, self.words, self.step, self.tally, self.reply
        banks = g.config.n_banks
        m.submodules.buffer = buffer = SampleBuffer(g.config.n_features, self.design.raw)
        m.submodules.argmax = argmax = Argmax(g)
        wiring.connect(m, wiring.flipped(tally), argmax.tally)

        gathering = Signal()
        staged = Signal()
        header = wire(m, "header", words.valid & ~gathering & ~staged)
        label = stage(m, "label", words.data[ARGUMENT_SHIFT:][: index_bits(g.config.n_classes)], header)
        trains = stage(m, "trains", words.data[:2] == Op.TRAIN, header)
        quiet = stage(m, "quiet", words.data[bit_of(Flag.QUIET)], header)
        with_sums = stage(m, "with_sums", words.data[bit_of(Flag.SUMS)], header)
        m.d.comb += [words.ready.eq(~staged), buffer.data.eq(words.data), buffer.take.eq(words.valid & gathering)]
        m.d.comb += [step.sample.eq(buffer.sample), step.all_banks.eq(~quiet), step.learn.eq(trains & ~self.freeze)]
        m.d.comb += step.valid.eq(staged & Mux(quiet, ~self.freeze, reply.room))
        start = wire(m, "start", step.valid & step.ready)
        with m.If(header):
            m.d.sync += gathering.eq(1)
        with m.Elif(buffer.take & buffer.last):
            m.d.sync += [gathering.eq(0), staged.eq(1)]
        with m.Elif(start | staged & quiet & self.freeze):
            m.d.sync += staged.eq(0)

        if banks == 1:
            m.d.comb += step.target.eq(label)
        else:
            # These two stages settle while the sample is gathered.
            drawn = stage(m, "drawn", (self.draws * (banks - 1))[WORD_BITS:], shape=len(label))
            label_first = wire(m, "label_first", label <= drawn)
            m.d.sync += [step.target.eq(label_first), step.bank.eq(Mux(label_first, label, drawn))]
            m.d.sync += step.second_bank.eq(Mux(label_first, drawn + 1, label))
            m.d.comb += [step.pair.eq(1), self.draw.eq(start & step.learn)]

        sends_class = stage(m, "sends_class", ~quiet, start, reset=True)
        sends_sums = stage(m, "sends_sums", ~quiet & with_sums, start, reset=True)
        m.d.comb += [
            reply.valid.eq(argmax.valid & sends_class | tally.valid & sends_sums),
            reply.data.eq(Mux(argmax.valid, argmax.winner, tally.sum)),
            reply.last.eq(argmax.valid),
            self.between.eq(~gathering),
            self.idle.eq(~gathering & ~staged & ~argmax.valid),
        ]
        return m
