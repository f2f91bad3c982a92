"""What the learner and the bandit share: the buses, the datapath and the state port, round a sequencer."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus import axilite
from tmhw.hw.bus.protocol import STATE_BIT, WORD, Error
from tmhw.hw.bus.receiver import Receiver
from tmhw.hw.bus.top import Top
from tmhw.hw.datapath.datapath import Datapath, step_signature
from tmhw.hw.datapath.vote import tally_signature
from tmhw.hw.learning.design import BusDesign
from tmhw.hw.learning.state_port import REPLY, WORDS, StatePort
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.fifo import Fifo
from tmhw.hw.lib.lfsr import Lfsr
from tmhw.hw.lib.logic import stage, wire
from tmhw.model import lfsr


class Sequencer(Block):
    """Turns a core's own packets into steps of the datapath.

    It is `between` packets when its next word is a header, and `idle` when no work is left either. `draws` shows
    the shared stream, and `draw` consumes it. Each name in `SETTINGS` is a port fed by the register of that name.
    """

    SETTINGS: tuple[str, ...] = ("freeze",)
    DRAWS = 1

    def __init__(self, design: BusDesign) -> None:
        self.design, g = design, design.geometry
        settings = {r.name.lower(): In(r.width) for r in design.registers if r.name.lower() in self.SETTINGS}
        super().__init__(
            {"words": In(WORDS), "reply": Out(REPLY), "step": Out(step_signature(g)), "tally": In(tally_signature(g))}
            | {"between": Out(1), "idle": Out(1), "draws": In(self.DRAWS * lfsr.WORD_BITS), "draw": Out(1)}
            | {"bad_tag": Out(1), **settings}
        )


class Shell(Top):
    """A core's top level. Packets take effect in order, and every output comes from a register."""

    def __init__(self, sequencer: Sequencer) -> None:
        self.sequencer = sequencer
        super().__init__(WORD, WORD, {f"s_axil_{name}": port for name, port in axilite.PORTS.items()})

    @staticmethod
    def reply_queue(design: BusDesign) -> Fifo:
        # The reserve holds one result, and the words that were on their way when `room` was read.
        longest = design.geometry.config.n_banks + 1
        return Fifo(WORD + 1, longest, reserve=longest + 2)

    def circuit(self) -> Module:
        m = self.clocked()
        design = self.sequencer.design
        g, degree = design.geometry, design.geometry.config.lfsr_degree
        m.submodules.receiver = receiver = Receiver(design)
        m.submodules.sequencer = sequencer = self.sequencer
        m.submodules.datapath = datapath = Datapath(g, design.probe)
        m.submodules.state_port = port = StatePort(g, design.seed)
        m.submodules.replies = replies = self.reply_queue(design)
        m.submodules.registers = registers = axilite.RegisterFile(design.registers)
        m.submodules.shared_stream = shared = Lfsr(
            lfsr.shared_polynomial(degree), len(sequencer.draws), start=lfsr.first_state(design.seed, degree)
        )
        wiring.connect(m, sequencer.step, datapath.step)
        wiring.connect(m, datapath.tally, sequencer.tally)
        wiring.connect(m, port.access, datapath.access)
        wiring.connect(m, port.streams, datapath.streams)
        self.expose(m, "s_axis", receiver, ("tdata", "tlast", "tvalid", "tready"))
        self.expose(m, "s_axil", registers, axilite.PORTS)

        for_port = wire(m, "for_port", port.busy | sequencer.between & receiver.data[STATE_BIT] & receiver.valid)
        idle = wire(m, "idle", sequencer.idle & datapath.idle)
        steps = Signal(32)
        with m.If(stage(m, "stepped", datapath.step.valid & datapath.step.ready & datapath.step.learn, reset=True)):
            m.d.sync += steps.eq(steps + 1)
        m.d.sync += self.error.eq((registers.errors & ~int(Error.RESET) & 63).any())
        m.d.comb += [
            port.start.eq(for_port & idle),
            port.words.data.eq(receiver.data),
            port.words.valid.eq(receiver.valid),
            sequencer.words.data.eq(receiver.data),
            sequencer.words.valid.eq(receiver.valid & ~for_port),
            receiver.ready.eq(Mux(for_port, port.words.ready, sequencer.words.ready)),
            port.reply.room.eq(replies.room),
            sequencer.reply.room.eq(replies.room),
            replies.write.eq(port.reply.valid | sequencer.reply.valid),
            replies.w_data.eq(Mux(port.reply.valid, *(Cat(r.data, r.last) for r in (port.reply, sequencer.reply)))),
            Cat(self.m_axis_tdata, self.m_axis_tlast).eq(replies.data),
            self.m_axis_tvalid.eq(replies.valid),
            replies.ready.eq(self.m_axis_tready),
            sequencer.draws.eq(shared.bits),
            shared.leap.eq(sequencer.draw),
            shared.load.eq(port.load_shared),
            shared.new_state.eq(receiver.data),
            port.shared.eq(shared.state),
            datapath.margin.eq(registers.margin),
            datapath.threshold.eq(registers.threshold),
            registers.status.eq(stage(m, "status", Cat(~idle | port.busy | ~receiver.empty, port.clearing))),
            registers.set_errors.eq(Cat(receiver.error, sequencer.bad_tag)),
            registers.steps.eq(steps),
        ]
        m.d.comb += [getattr(sequencer, name).eq(getattr(registers, name)) for name in sequencer.SETTINGS]
        return m
