"""What every core that learns has round its sequencer."""

from __future__ import annotations

from amaranth import Cat, Module, Mux
from amaranth.lib import wiring

from tmhw.hw.bus.header import HEADER, opcode_is
from tmhw.hw.bus.ports import CoreCircuit, beat
from tmhw.hw.bus.protocol import WORD, Error, Packet
from tmhw.hw.bus.receiver import Receiver
from tmhw.hw.bus.register_file import RegisterFile
from tmhw.hw.bus.regmap import Register
from tmhw.hw.datapath.plan import DatapathPlan
from tmhw.hw.learning.guard import Guard
from tmhw.hw.learning.image_port import ImagePort
from tmhw.hw.learning.sequencer import REPLY, Sequencer
from tmhw.hw.learning.state_port import StatePort
from tmhw.hw.learning.status import connect_images, connect_status
from tmhw.hw.lib.fifo import Fifo
from tmhw.hw.lib.lfsr import Lfsr
from tmhw.hw.lib.logic import stage, transfers, wire
from tmhw.model import lfsr


class LearningCircuit(CoreCircuit):
    """A Tsetlin Machine that learns on the chip. Packets take effect in the order in which they arrive.

    The receiver checks each packet, and hands it to the state port if it loads or reads the model, or else to the
    sequencer, which gives steps to the datapath. The state port waits until all earlier work is done. An image
    port, if there is one, stands between the receiver and those two. Every reply passes the guard.
    """

    def __init__(
        self,
        sequencer: Sequencer,
        datapath: DatapathPlan,
        state_port: StatePort,
        image_port: ImagePort | None,
        guard: Guard,
        packets: list[Packet],
        registers: list[Register],
        queue_words: int,
    ) -> None:
        self.sequencer, self.datapath, self.state_port = sequencer, datapath, state_port
        self.packets, self.register_map, self.queue_words = packets, registers, queue_words
        self.image_port, self.guard = image_port, guard
        super().__init__(WORD, WORD, with_registers=True, with_images=image_port is not None)

    def circuit(self) -> Module:
        m = Module()
        g = self.datapath.geometry
        degree, longest_result = g.config.lfsr_degree, g.config.n_banks + 1
        m.submodules.receiver = receiver = Receiver(self.packets, self.queue_words)
        m.submodules.sequencer = sequencer = self.sequencer
        m.submodules.datapath = datapath = self.datapath.circuit()
        m.submodules.state_port = port = self.state_port
        # The reserve holds one result, and the words that were on their way when `room` was read.
        m.submodules.reply_queue = queue = Fifo(beat(), longest_result, reserve=longest_result + 2 + Guard.LATENCY)
        m.submodules.guard = guard = self.guard
        m.submodules.register_file = registers = RegisterFile(self.register_map)
        first_state = lfsr.first_state(port.seed, degree) if g.preload is None else int(g.preload.shared_stream[0])
        m.submodules.shared_stream = shared = Lfsr(
            lfsr.shared_polynomial(degree), len(sequencer.draws), start=first_state
        )
        wiring.connect(m, wiring.flipped(self.requests), receiver.requests)
        wiring.connect(m, queue.read, wiring.flipped(self.replies))
        wiring.connect(m, wiring.flipped(self.registers), registers.access)
        for name, member in datapath.signature.members.items():
            for user in (sequencer, port):
                if member.is_signature and name in user.signature.members:
                    wiring.connect(m, getattr(user, name), getattr(datapath, name))

        # Each packet goes to the state port or to the sequencer.
        image, unguarded = self.image_port, REPLY.create(path=("unguarded",))
        words, answers = (image.outgoing, image.answers) if image else (receiver.words, unguarded)
        names_port = opcode_is(HEADER(words.payload).op, port.OPS, [packet.op for packet in self.packets])
        for_port = wire(m, "for_port", port.busy | (sequencer.between_packets & words.valid & names_port))
        idle = wire(m, "idle", sequencer.idle & datapath.idle)
        m.d.comb += [
            port.start.eq(for_port & idle),
            port.words.payload.eq(words.payload),
            port.words.valid.eq(words.valid),
            sequencer.words.payload.eq(words.payload),
            sequencer.words.valid.eq(words.valid & ~for_port),
            words.ready.eq(Mux(for_port, port.words.ready, sequencer.words.ready)),
        ]

        # The two never reply at the same time.
        m.d.comb += [
            port.reply_room.eq(image.answer_room if image else queue.room),
            sequencer.reply_room.eq(port.reply_room),
            answers.valid.eq(port.reply.valid | sequencer.reply.valid),
            answers.payload.eq(Mux(port.reply.valid, port.reply.payload, sequencer.reply.payload)),
        ]

        m.d.comb += [
            sequencer.draws.eq(shared.bits),
            shared.leap.eq(sequencer.take_draws),
            shared.load.eq(port.load_shared),
            shared.new_state.eq(words.payload),
            port.shared.eq(shared.state),
        ]

        busy, errors = ~idle | port.busy | ~receiver.empty, Mux(sequencer.bad_tag, int(Error.TAG), 0)
        if image:
            m.submodules.image_port = image
            wiring.connect(m, receiver.words, image.incoming)
            m.d.comb += [
                image.between_packets.eq(sequencer.between_packets & ~port.busy),
                image.idle.eq(idle & ~port.busy),
                unguarded.valid.eq(image.reply.valid),
                unguarded.payload.eq(image.reply.payload),
                guard.spoilt.eq(image.spoilt | (receiver.refused_image & image.idle & ~image.busy)),
                image.sent.eq(guard.guarded),
                image.reply_room.eq(queue.room),
                image.margin.eq(registers.margin),
                image.threshold.eq(registers.threshold),
            ]
            connect_images(m, self, registers, guard, receiver, image)
            busy, errors = busy | image.busy, errors | Mux(image.failed, int(Error.MODEL), 0)

        starts_step = transfers(datapath.steps)
        if sequencer.ADAPTS:
            m.d.comb += [
                port.blank_again.eq(sequencer.wants_blank & datapath.idle),
                sequencer.being_blanked.eq(port.busy),
            ]
            starts_step = sequencer.take_draws  # a step that is left out counts too

        stepped = stage(m, "stepped", starts_step & datapath.steps.p.learn, reset=True)
        has_stepped = stage(m, "has_stepped", 1, stepped, reset=True)
        errors |= Mux((sequencer.reply.valid & ~guard.answers) | (stepped & guard.damaged), int(Error.NO_MODEL), 0)
        m.d.comb += [
            port.awake.eq(guard.awake),
            guard.edited.eq(port.edits),
            guard.trained.eq(has_stepped & datapath.steps.ready),
            guard.unguarded.valid.eq(unguarded.valid),
            guard.unguarded.payload.eq(unguarded.p.data),
            queue.write.valid.eq(stage(m, "replying", unguarded.valid, reset=True)),
            queue.write.payload.eq(Cat(guard.guarded, stage(m, "ends_reply", unguarded.p.last))),
        ]

        connect_status(m, self, registers, guard, receiver, Cat(busy, port.clearing), errors, stepped)
        m.d.comb += [
            datapath.margin.eq(sequencer.margin_in_force if sequencer.ADAPTS else registers.margin),
            datapath.threshold.eq(registers.threshold),
            *(getattr(sequencer, name).eq(getattr(registers, name)) for name in sequencer.SETTINGS),
        ]
        return m
