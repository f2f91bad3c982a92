"""The learner's sequencer."""

from __future__ import annotations

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring

from tmhw.hw.bus.header import HEADER, opcode_is
from tmhw.hw.bus.protocol import Op
from tmhw.hw.datapath.head import head_class
from tmhw.hw.input.sample_buffer import RowBuffer, SampleBuffer
from tmhw.hw.learning.sequencer import Sequencer
from tmhw.hw.lib.logic import stage, transfers, wire


class LearnerSequencer(Sequencer):
    """Carries out PREDICT and TRAIN. It gathers the next sample while the datapath works on the last."""

    def circuit(self) -> Module:
        m = Module()
        g, words, steps, reply = self.geometry, self.words, self.steps, self.reply
        m.submodules.buffer = buffer = self._buffer(m)
        m.submodules.head = head = head_class(g)(g)
        wiring.connect(m, wiring.flipped(self.tallies), head.tallies)

        gathering = Signal()  # the header has been taken, and the sample is arriving
        staged = Signal()  # the sample is whole, and waits for the datapath
        header, at_header = HEADER(words.payload), wire(m, "at_header", words.valid & ~gathering & ~staged)
        label = stage(m, "label", header.argument, at_header, shape=len(head.label))
        trains = stage(m, "trains", opcode_is(header.op, [Op.TRAIN], [Op.PREDICT, Op.TRAIN]), at_header)
        quiet, with_sums = stage(m, "quiet", header.quiet, at_header), stage(m, "with_sums", header.sums, at_header)
        start = wire(m, "start", transfers(steps))
        with m.If(at_header):
            m.d.sync += gathering.eq(1)
        with m.Elif(buffer.word.valid & buffer.last):
            m.d.sync += [gathering.eq(0), staged.eq(1)]
        with m.Elif(start | (staged & quiet & self.freeze)):  # a quiet step with no learning has nothing to do
            m.d.sync += staged.eq(0)
        m.d.comb += [
            words.ready.eq(~staged),
            buffer.word.payload.eq(words.payload),
            buffer.word.valid.eq(words.valid & gathering),
            # The head's lessons settle while the sample is gathered.
            head.label.eq(label),
            head.draw.eq(self.draws),
            steps.valid.eq(staged & Mux(quiet, ~self.freeze, self.reply_room)),
            steps.p.all_banks.eq(~quiet),
            steps.p.learn.eq(trains & ~self.freeze),
            steps.p.lessons.eq(head.lessons),
            self.take_draws.eq(start & steps.p.learn if head.uses_draw else 0),
        ]

        sends_class = stage(m, "sends_class", ~quiet, start, reset=True)
        sends_sums = stage(m, "sends_sums", ~quiet & with_sums, start, reset=True)
        m.d.comb += [
            reply.valid.eq((head.decision.valid & sends_class) | (self.tallies.valid & sends_sums)),
            reply.p.data.eq(Mux(head.decision.valid, head.decision.payload, self.tallies.p.sum)),
            reply.p.last.eq(head.decision.valid),
            self.between_packets.eq(~gathering),
            self.idle.eq(~gathering & ~staged & ~head.decision.valid),
        ]
        return m

    def _buffer(self, m: Module) -> SampleBuffer | RowBuffer:
        """What gathers the samples, connected to the datapath."""
        config = self.geometry.config
        if config.window is None:
            whole = SampleBuffer(config.n_features, self.raw)
            m.d.comb += self.steps.p.sample.eq(whole.sample)
            return whole
        by_row, rows = RowBuffer(config.window, self.raw), self.rows
        m.d.comb += [rows.valid.eq(by_row.whole), rows.p.row.eq(by_row.row), rows.p.bits.eq(by_row.bits)]
        return by_row
