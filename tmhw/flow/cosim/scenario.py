"""What `verify` puts a core through, with the engine's answer to every step. Each kind of core adds its own part."""

from __future__ import annotations

import abc
import dataclasses
import functools
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from tmhw.flow.cosim import mismatch
from tmhw.flow.cosim.commands import Action, Command, Control, Send
from tmhw.flow.host import image, packets
from tmhw.flow.host.packets import Integers, Mask, Packet
from tmhw.hw.bus.protocol import Error, Op, header
from tmhw.hw.learning.design import LearningDesign
from tmhw.model.machine import Machine

STALL_PERCENT = 30
#: The most steps over which a core's rate is measured.
TIMED_STEPS = 200
_UNKNOWN_OPCODE = 0x7F


@dataclass(frozen=True, eq=False)
class Trial:
    """The samples for one run of a scenario. `inputs` are bits or raw codes, and `labels` are class numbers.

    The whole state is read back after each step in `checkpoints`, and at the end. Without `load`, the core stays
    blank at first, and only a little of its state is read.
    """

    inputs: Integers
    labels: Integers
    seed: int = 0
    checkpoints: Collection[int] = ()
    load: bool = True


class LearningScenario(abc.ABC):
    """The start, the end and the tools of a scenario for a core that learns.

    `machine` is the engine's side of the comparison. It holds what the core should hold after the actions given so far.
    """

    def __init__(self, design: LearningDesign, trial: Trial) -> None:
        self.raw, self.trial, self.config = design.raw, trial, design.geometry.config
        self.bits, self.rng = packets.bits_of(design.raw, trial.inputs), np.random.RandomState(trial.seed)
        self.registers = {register.name: register for register in design.registers}
        self.design, preload = design, design.geometry.preload
        self.preloaded = preload is not None
        self.machine = preload.copy() if preload else Machine(self.config, design.seed)
        self.active: Mask | None = None
        self.step = 0
        self.training_steps = 0  #: What the register STEPS should hold.

    def actions(self) -> Iterator[Action]:
        yield Control(Command.RESET)
        yield from self.spot_check()
        for register in self.registers.values():
            yield self.read(register.name, 0 if register.name == "STATUS" else register.reset)
        yield self.write("ERRORS", Error.RESET)
        yield from self.work()
        yield self.barrier()
        yield self.read("STEPS", self.training_steps)
        yield self.read("ERRORS", 0)
        yield from self.read_back() if self.trial.load else self.spot_check()
        if self.trial.load and self.design.fingerprint is not None:
            yield from self.images(self.design.fingerprint)

    @abc.abstractmethod
    def work(self) -> Iterator[Action]:
        """The part of the scenario that is particular to a kind of core. It begins with a core fresh from reset."""

    def sample(self, row: int) -> Packet:
        return packets.sample(self.raw, self.trial.inputs[row], self.config.window)

    def read(self, name: str, expected: int) -> Control:
        return Control(Command.READ, self.registers[name].address, expected, name)

    def write(self, name: str, value: int) -> Control:
        return Control(Command.WRITE, self.registers[name].address, value, name)

    def barrier(self) -> Send:
        """A read whose reply shows that all before it is done."""
        return self._state_read([header(Op.READ_STREAMS)], packets.streams(self.machine, 0))

    def read_back(self) -> Iterator[Send]:
        """Read and compare the whole state."""
        return (self._state_read(read, reply) for read, reply in packets.state(self.machine, self.active))

    def spot_check(self) -> list[Send]:
        """Read and compare the first clause, the last clause, the streams, and any weights of the first two clauses."""
        reads, clauses = list(self.read_back()), self.config.n_pools * self.config.n_clauses
        return [reads[0], *reads[clauses - 1 : clauses + self.config.n_pools + 2]]

    def checkpoint(self) -> Iterator[Send]:
        """Read the state back if the trial asks for that after this step."""
        if self.step in self.trial.checkpoints:
            yield from self.read_back()

    def expect_errors(self, expected: int) -> Iterator[Action]:
        """Require exactly these bits in ERRORS, and clear them."""
        yield self.barrier()
        yield self.read("ERRORS", expected)
        yield self.write("ERRORS", expected)

    def load(self, transfers: list[Packet]) -> Iterator[Action]:
        """Send model.bin. A core that takes images must then say that it holds a model."""
        yield from map(Send, transfers)
        if self.design.fingerprint is not None:
            yield self.barrier()
            yield self.read("MODEL", 1)

    def reset_again(self) -> Iterator[Action]:
        """Reset a preloaded core. It must keep its automata and weights, and start its streams again."""
        assert self.design.geometry.preload is not None
        yield self.barrier()
        yield Control(Command.RESET)
        self.machine.streams[:] = self.design.geometry.preload.streams
        self.machine.shared_stream[:] = self.design.geometry.preload.shared_stream
        self.training_steps = 0
        yield from self.expect_errors(Error.RESET)

    def image_contents(self) -> Iterator[Packet]:
        """The packets inside the frame of the image that the core should give now."""
        return (write for _, write in packets.state(self.machine, self.active))

    def images(self, fingerprint: int) -> Iterator[Action]:
        """Read the model as an image. Then send images with a fault, after each of which the core must hold no model.

        To be quick, those hold only the first streams. The core cannot know that, since their checksums are right.
        """
        config = self.machine.config
        saved = image.framed(config, fingerprint, self.image_contents())
        yield Send([header(Op.READ_IMAGE)], saved, functools.partial(mismatch.of_words, "the image"), self.step)

        other = dataclasses.replace(config, T=config.T % 2 + 1, s=1.0 + (config.s == 1))
        streams = packets.streams(self.machine, 0)
        sound, frame = image.framed(other, fingerprint, [streams]), len(streams)
        first_clause = next(iter(self.image_contents()))
        cases = [
            ([image.framed(other, fingerprint ^ 1 << int(self.rng.randint(32)), [streams])], Error.MODEL | Error.RANGE),
            ([[*sound[:-1], sound[-1] ^ 1 << int(self.rng.randint(32))]], Error.MODEL),
            ([sound[:-1]], Error.MODEL | Error.SHORT),
            ([sound[:-frame]], Error.MODEL),
            ([sound[-frame:]], Error.MODEL),
            ([first_clause], 0),
        ]
        for turn, (transfers, error) in enumerate(cases):
            # A sound image may come as one transfer, or packet by packet.
            yield from self.load([sound[:frame], streams, sound[-frame:]] if turn % 2 else [sound])
            yield from map(Send, transfers)
            yield from self.expect_errors(error)
            yield self.read("MODEL", 0)
        yield self.read("MARGIN", other.T)
        yield self.read("THRESHOLD", other.threshold)

    def malformed_packets(self, op: Op, sample: Packet) -> Iterator[Action]:
        """Send each kind of malformed packet. Each must set its error bit and change nothing."""
        other_streams = packets.streams(Machine(dataclasses.replace(self.config, n_clauses=2), self.trial.seed + 1), 0)
        cases = [
            ([header(op), *sample[:-1]], Error.SHORT),
            ([header(op), *sample, *sample], Error.LONG),
            ([header(op, self.config.n_classes), *sample], Error.RANGE),
            ([_UNKNOWN_OPCODE, *sample], Error.OPCODE),
            ([*other_streams[:-1], 0], Error.RANGE),
        ]
        if self.raw and self.raw.bits < 31:
            cases.append(([header(op), *sample[:-1], 0x7FFFFFFF], Error.RANGE))
        for packet, error in cases:
            yield Send(packet)
            yield from self.expect_errors(error)

    def _state_read(self, read: Packet, reply: Packet) -> Send:
        return Send(read, reply, functools.partial(mismatch.of_state, self.config), self.step)
