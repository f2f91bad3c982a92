"""What `verify` puts a core through, with the engine's answer to every step. Each kind of core adds its own part."""

from __future__ import annotations

import abc
import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np

from tmhw.flow.cosim import limits, mismatch
from tmhw.flow.cosim.commands import Action, Command, Control, Send
from tmhw.flow.host import image, packets
from tmhw.flow.host.packets import Integers, Mask, Packet
from tmhw.hw.bus.protocol import NO_ANSWER, Error, Field, Op, header
from tmhw.hw.bus.regmap import Register
from tmhw.hw.learning.design import LearningDesign
from tmhw.model import lfsr
from tmhw.model.config import MAX_S
from tmhw.model.machine import Machine

STALL_PERCENT = 30
_HEAVY_STALL_PERCENT = 80
_SLOW_WORDS = 200
#: A core that clears itself faster may be done before a host has read STATUS.
_CYCLES_TO_SEE_CLEARING = 40
#: The most steps over which a core's rate is measured.
TIMED_STEPS = 200
#: From this many samples on, a trial that probes tries every bit of each comparison, and not just its limits.
THOROUGH_SAMPLES = 50
#: More cycles than it takes a packet's fault to reach ERRORS and the pin `error`.
SETTLING = Control(Command.WAIT, 0, 8)
_UNKNOWN_OPCODE = 0x7F

#: Given a pool, prepares its next training step.
Rig = Callable[[int], Iterator[Action]]


@dataclass(frozen=True, eq=False)
class Trial:
    """The samples for one run of a scenario. `inputs` are bits or raw codes, and `labels` are class numbers.

    The whole state is read back after each step in `checkpoints`, and at the end. Without `load`, the core stays
    blank at first, and only a little of its state is read. With `probe`, the scenario also tries the limits of packets
    and registers and looks at the pins. A bundle's vectors leave that out, since they cannot expect a refusal.
    """

    inputs: Integers
    labels: Integers
    seed: int = 0
    checkpoints: Collection[int] = ()
    load: bool = True
    probe: bool = False

    @property
    def thorough(self) -> bool:
        return self.probe and len(self.inputs) >= THOROUGH_SAMPLES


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
        self.has_model = self.starts_with_model = self.preloaded or design.answers_when_blank
        self.active: Mask | None = None
        self.step = 0
        self.training_steps = 0  #: What the register STEPS should hold.

    def actions(self) -> Iterator[Action]:
        yield Control(Command.RESET)
        if self.trial.probe and self.design.clearing_cycles >= _CYCLES_TO_SEE_CLEARING:
            yield self.read("STATUS", self.registers["STATUS"].reset)
        yield from self.spot_check()
        for register in self.registers.values():
            yield self.read(register.name, 0 if register.name == "STATUS" else register.reset)
        yield self.write("ERRORS", Error.RESET)
        yield from self.work()
        if self.trial.thorough:
            yield from self.close_draws()
            yield from self.slow_reads()
        yield self.barrier()
        yield self.read("STEPS", self.training_steps)
        yield self.read("ERRORS", 0)
        yield from self.read_back() if self.trial.load else self.spot_check()
        if self.trial.load and self.design.fingerprint is not None:
            yield from self.images(self.design.fingerprint)
        if self.trial.probe:
            yield Control(Command.STALL, 0, self.trial.seed)
            yield from self.packet_limits()
            for register in self.registers.values():
                yield from self.register_limits(register)
        if self.trial.thorough and not self.preloaded:
            yield from self.reset_after_use()

    @abc.abstractmethod
    def work(self) -> Iterator[Action]:
        """The part of the scenario that is particular to a kind of core. It begins with a core fresh from reset."""

    @abc.abstractmethod
    def rigged_step(self, rig: Rig) -> Iterator[Action]:
        """Train once, on a pool whose vote is wrong enough for it to learn. `rig` changes `machine` just before."""

    def sample(self, row: int) -> Packet:
        return packets.sample(self.raw, self.trial.inputs[row], self.config.window)

    def read(self, name: str, expected: int) -> Control:
        return Control(Command.READ, self.registers[name].address, expected, name)

    def write(self, name: str, value: int) -> Control:
        return Control(Command.WRITE, self.registers[name].address, value, name)

    def guarded(self, reply: Packet) -> Packet:
        """What the core gives in place of this reply."""
        return reply if self.has_model else [NO_ANSWER] * len(reply)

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

    def pins(self, error: bool, has_model: bool, alarm: bool = False) -> Iterator[Control]:
        if self.trial.probe:
            yield Control(Command.PINS, 0, error | has_model << 1 | alarm << 2)

    def load(self, transfers: list[Packet]) -> Iterator[Action]:
        """Send model.bin. A core that takes images must then say that it holds a model."""
        yield from map(Send, transfers)
        self.has_model = True
        if self.design.fingerprint is not None:
            yield self.barrier()
            yield self.read("MODEL", 1)
            yield from self.pins(error=False, has_model=True)

    def reset_again(self) -> Iterator[Action]:
        """Reset a preloaded core. It must keep its automata and weights."""
        assert self.design.geometry.preload is not None
        yield self.barrier()
        yield Control(Command.RESET)
        if not self.design.keeps_streams:
            self.machine.streams[:] = self.design.geometry.preload.streams
            self.machine.shared_stream[:] = self.design.geometry.preload.shared_stream
        self.training_steps = 0
        yield from self.expect_errors(Error.RESET)

    def reset_after_use(self) -> Iterator[Action]:
        """Reset the core just after it has stored a clause that includes everything. No trace of that may remain."""
        self.machine.set_states(np.full_like(self.machine.states(), self.config.depth - 1))
        yield Send(next(packets.state(self.machine))[1])
        yield self.barrier()
        yield Control(Command.RESET)
        self.machine, self.active = Machine(self.config, self.design.seed), None
        self.has_model = self.starts_with_model
        yield from self.first_clauses(0)
        for register in self.registers.values():
            if register.name != "STATUS":
                yield self.read(register.name, register.reset)

    def choose_first_clauses(self, pool: int) -> Send:
        """Set a pool's stream so that the next draws that choose clauses are 0 and 1. Its state is its next bits."""
        self.machine.streams[pool, -1] = 1 << min(lfsr.WORD_BITS, self.config.lfsr_degree - 1)
        return Send(packets.streams(self.machine, pool))

    def image_contents(self) -> Iterator[Packet]:
        """The packets inside the frame of the image that the core should give now."""
        return (write for _, write in packets.state(self.machine, self.active))

    def images(self, fingerprint: int) -> Iterator[Action]:
        """Read the model as an image. Then send images with a fault, after each of which the core must give no answer.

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
            self.has_model = not error
            yield from self.expect_errors(error)
            yield self.read("MODEL", 0)
        # A sound image mends the model and clears the errors, even straight after a packet that was left unfinished.
        yield from (Send(sound[:-1]), Send(sound[: frame + 2] + sound))
        yield from self.load([])
        yield Send(first_clause)
        yield from self.expect_errors(0)
        yield self.read("MARGIN", other.T)
        yield self.read("THRESHOLD", other.threshold)

    def malformed_packets(self, op: Op, sample: Packet) -> Iterator[Action]:
        """Send each kind of malformed packet. Each must set its error bit and change nothing."""
        other_streams = packets.streams(Machine(dataclasses.replace(self.config, n_clauses=2), self.trial.seed ^ 1), 0)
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

    def packet_limits(self) -> Iterator[Action]:
        """Try each field of each packet at its limits and past them. The core holds no whole model by now."""
        probes = list(limits.probes(self.design.packets, self.trial.thorough))
        self.has_model &= self.design.fingerprint is None  # A frame that is dropped leaves it with none at all.
        for kind in sorted({probe.errors for probe in probes}):
            alike = [probe for probe in probes if probe.errors == kind]
            # One refusal too many would show among any number of packets, but one too few would not.
            groups = [alike] if kind & (Error.SHORT | Error.LONG) else [[probe] for probe in alike]
            for group in groups:
                yield from (Send(probe.packet) for probe in group)
                yield SETTLING
                what = group[0].what if len(group) == 1 else "packets with fields at their limits"
                yield dataclasses.replace(self.read("ERRORS", kind), register=f"ERRORS after {what}")
                if group is groups[0]:
                    yield from self.pins(error=True, has_model=False)
                yield self.write("ERRORS", kind)
        yield from self.expect_errors(0)
        yield self.read("STATUS", 0)
        yield from self.pins(error=False, has_model=False)

    def register_limits(self, register: Register) -> Iterator[Action]:
        """Write values at the register's limits and past them. One that is refused must change nothing."""
        if register.access in ("const", "ro") and self.trial.thorough:
            yield dataclasses.replace(self.write(register.name, 0), refused=True)
        if register.access == "rw":
            values = limits.values_to_try(Field(register.low, register.high), self.trial.thorough)
            for value in values:
                if register.low <= value <= register.high:
                    yield from (self.write(register.name, value), self.read(register.name, value))
            for value in values:
                if not register.low <= value <= register.high:
                    yield Control(Command.WRITE, register.address, value, f"{register.name}, given {value}", True)
            yield self.read(register.name, register.high)

    def close_draws(self) -> Iterator[Action]:
        """Train with 1/s draws that are THRESHOLD's nearest neighbours, so that each bit of the comparison decides."""
        config = self.config
        for threshold, draws in limits.rare_draws(config.draw_bits, min(config.n_literals, config.lfsr_degree - 1)):
            yield from self.rigged_step(functools.partial(self._rig, threshold, draws))
        yield self.barrier()

    def slow_reads(self) -> Iterator[Action]:
        """Read parts of the state, and take the replies so slowly that their queue is full in mid-reply."""
        reads = self.spot_check()
        yield Control(Command.STALL, _HEAVY_STALL_PERCENT, self.trial.seed)
        yield from reads * -(-_SLOW_WORDS // sum(len(read.reply or []) for read in reads))
        yield Control(Command.STALL, STALL_PERCENT, self.trial.seed)

    def first_clauses(self, pool: int) -> list[Send]:
        """The reads of a pool's first two clauses, of which one votes for and one against."""
        start = pool * self.config.n_clauses
        parts = itertools.islice(packets.state(self.machine, self.active), start, start + 2)
        return [self._state_read(read, reply) for read, reply in parts]

    def _rig(self, threshold: int, draws: list[int], pool: int) -> Iterator[Action]:
        """Have the pool's first two clauses chosen, with these draws next, and show each rare one by a step down.

        An LFSR's state is its next bits. A clause that includes every literal does not fire, so it can only forget.
        """
        machine, degree = self.machine, self.config.lfsr_degree
        machine.config = dataclasses.replace(machine.config, s=min(MAX_S, (1 << self.config.draw_bits) / threshold))
        states = machine.states()
        states[pool, :2] = self.config.depth - 1
        machine.set_states(states)
        if self.active is not None:
            self.active[pool, :2] = True
        for bit in range(self.config.draw_bits):
            machine.streams[pool, bit] = sum((draw >> bit & 1) << i for i, draw in enumerate(draws)) | 1 << degree - 1
        yield from (Send(read.reply or []) for read in self.first_clauses(pool))
        yield self.choose_first_clauses(pool)
        yield self.barrier()
        yield self.write("THRESHOLD", machine.config.threshold)

    def _state_read(self, read: Packet, reply: Packet) -> Send:
        return Send(read, self.guarded(reply), functools.partial(mismatch.of_state, self.config), self.step)
