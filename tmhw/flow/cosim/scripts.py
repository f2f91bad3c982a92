"""What `verify` puts each kind of core through, with the engine's answers to every step."""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmhw.engine import native
from tmhw.flow.cores.base import Core
from tmhw.flow.cosim import differences
from tmhw.flow.cosim.actions import Action, Command, Control, Send
from tmhw.flow.host import packets
from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, FULL_REWARD, Error, Flag, Op, header
from tmhw.model.machine import Machine
from tmhw.model.voter import decide

STALL_PERCENT = 30
_TIMED_STEPS = 200


@dataclass(frozen=True, eq=False)
class Trial:
    """`labels` are class numbers. The whole state is read back after each step in `checkpoints`, and at the end.

    Without `load`, the core starts blank and only a little of its state is read.
    """

    inputs: NDArray[Any]
    labels: NDArray[Any]
    seed: int = 0
    checkpoints: Collection[int] = ()
    load: bool = True


def script(core: Core, trial: Trial) -> Iterator[Action]:
    yield Control(Command.RESET)
    if core.kind == "frozen":
        yield from _frozen(core, trial)
    else:
        yield from (_Bandit if core.kind == "bandit" else _Learner)(core, trial).actions()


def _frozen(core: Core, trial: Trial) -> Iterator[Action]:
    sums = native.class_sums(core.voter, core.bits(trial.inputs))
    winners, timed = decide(sums, core.voter.sum_clamp), min(len(sums), _TIMED_STEPS)
    differs = functools.partial(differences.of_result, core)
    for stall, count in [(STALL_PERCENT, len(sums)), (0, timed)]:
        yield Control(Command.STALL, stall, trial.seed)
        for i in range(count):
            sample = packets.sample(core, trial.inputs[i])
            yield Send(
                sample, packets.result(core, sums[i], winners[i]), differs, i + 1, not stall and i in (0, timed - 1)
            )
            if stall and i == count // 2 and len(sample) > 1:
                yield Send(sample[:-1])


class _BusScript:
    """What the learner and the bandit have in common. `machine` is the engine's side of the comparison."""

    machine: Machine

    def __init__(self, core: Core, trial: Trial) -> None:
        self.core, self.trial, self.config = core, trial, core.design.geometry.config
        self.bits, self.rng = core.bits(trial.inputs), np.random.RandomState(trial.seed)
        self.registers = {register.name: register for register in core.design.registers}
        self.active: NDArray[Any] | None = None
        self.step = self.trained = 0

    def actions(self) -> Iterator[Action]:
        self.machine = Machine(self.config, self.core.design.seed)
        yield from self.glance()
        for register in self.registers.values():
            yield self.read(register.name, 0 if register.name == "STATUS" else register.reset)
        yield self.write("ERRORS", Error.RESET)
        yield from self.work()
        yield self.barrier()
        yield self.read("STEPS", self.trained)
        yield self.read("ERRORS", 0)
        yield from self.read_back() if self.trial.load else self.glance()

    def work(self) -> Iterator[Action]:
        raise NotImplementedError

    def read(self, name: str, value: int) -> Control:
        return Control(Command.READ, self.registers[name].address, value, name)

    def write(self, name: str, value: int) -> Control:
        return Control(Command.WRITE, self.registers[name].address, value, name)

    def state_read(self, read: packets.Packet, write: packets.Packet) -> Send:
        return Send(read, write, functools.partial(differences.of_state, self.config), self.step)

    def barrier(self) -> Send:
        """A read whose reply shows that all before it is done."""
        return self.state_read([header(Op.READ_STREAMS)], packets.streams(self.machine, 0))

    def read_back(self) -> Iterator[Send]:
        return (self.state_read(*pair) for pair in packets.state(self.machine, self.active))

    def glance(self) -> list[Send]:
        reads = list(self.read_back())
        return [reads[0], *reads[self.machine.weights.size - 1 : self.machine.weights.size + self.config.n_banks]]

    def stepped(self) -> Iterator[Send]:
        if self.step in self.trial.checkpoints:
            yield from self.read_back()

    def errors(self, expected: int) -> Iterator[Action]:
        yield self.barrier()
        yield self.read("ERRORS", expected)
        yield self.write("ERRORS", expected)

    def malformed(self, op: Op, sample: packets.Packet) -> Iterator[Action]:
        """Each must set its error bit and change nothing."""
        raw = self.core.raw
        wiped = packets.streams(Machine(dataclasses.replace(self.config, n_clauses=2), self.trial.seed + 1), 0)
        for packet, error in [
            ([header(op), *sample[:-1]], Error.SHORT),
            ([header(op), *sample, *sample], Error.LONG),
            ([header(op, self.config.n_classes), *sample], Error.RANGE),
            ([0x7F, *sample], Error.OPCODE),
            ([*wiped[:-1], 0], Error.RANGE),
            *[([header(op), *sample[:-1], 0x7FFFFFFF], Error.RANGE)] * bool(raw and raw.bits < 31),
        ]:
            yield Send(packet)
            yield from self.errors(error)


class _Learner(_BusScript):
    def work(self) -> Iterator[Action]:
        count = len(self.bits)
        self.frozen, self.trainer = False, native.Trainer(self.machine)
        for i in range(min(4, count)):
            yield from self.sample(i, Op.TRAIN, Flag.SUMS)
        if self.trial.load:
            self.machine = self.core.model._machine.copy()
            self.trainer = native.Trainer(self.machine)
            yield from map(Send, packets.load(self.core.model))
        yield self.barrier()
        timed = min(count, _TIMED_STEPS) if self.trial.load else 0
        for i in range(timed + bool(timed)):
            yield from self.sample(i % count, Op.TRAIN, Flag.QUIET if 0 < i < timed else 0, timed=i in (0, timed))
        yield Control(Command.STALL, STALL_PERCENT, self.trial.seed)
        for i in range(count):
            for event in range(1, 6):
                if i == count * (3 + event) // 10:
                    yield from self.event(event, packets.sample(self.core, self.trial.inputs[i]))
            if self.rng.randint(8) == 0:
                yield from self.sample(i, Op.PREDICT, self.rng.randint(2) * Flag.SUMS)
            if self.rng.randint(8) == 0:
                yield from self.sample(i, Op.TRAIN, Flag.QUIET)
            yield from self.sample(i, Op.TRAIN, Flag.SUMS)

    def event(self, number: int, sample: packets.Packet) -> Iterator[Action]:
        yield self.barrier()
        if number == 1:
            yield from self.malformed(Op.TRAIN, sample)
        elif number == 2:
            margin = int(self.rng.randint(1, min(2 * self.config.T, self.registers["MARGIN"].high) + 1))
            threshold = self.rng.randint(1, 9) / 8 * (1 << self.config.draw_bits)
            config = dataclasses.replace(self.config, T=margin, s=(1 << self.config.draw_bits) / max(1, threshold))
            self.machine.config = config
            self.trainer = native.Trainer(self.machine)
            yield self.write("MARGIN", config.T)
            yield self.write("THRESHOLD", config.threshold)
        elif number in (3, 4):
            self.frozen = number == 3
            yield self.write("FREEZE", self.frozen)
        elif self.trial.load:
            self.active = self.rng.random_sample(self.machine.weights.shape) < 0.75
            yield from map(Send, packets.mask(self.active))

    def sample(self, i: int, op: Op, flags: int, timed: bool = False) -> Iterator[Action]:
        core, bits, label = self.core, self.bits[i : i + 1], self.trial.labels[i : i + 1]
        sums = native.class_sums(self.machine.voter(), bits)[0]
        reply = packets.result(core, sums if flags & Flag.SUMS else sums[:0], int(decide(sums, self.config.sum_clamp)))
        packet = [header(op, label[0] if op == Op.TRAIN else 0, flags), *packets.sample(core, self.trial.inputs[i])]
        self.step += 1
        differs = functools.partial(differences.of_result, core)
        yield Send(packet, None if flags & Flag.QUIET else reply, differs, self.step, timed)
        if op == Op.TRAIN and not self.frozen:
            self.trainer.train(native.pack_samples(bits), label, active=self.active)
            self.trained += 1
        yield from self.stepped()


class _Bandit(_BusScript):
    def work(self) -> Iterator[Action]:
        self.bandit, count = copy.deepcopy(self.core.model), len(self.bits)
        if self.trial.load:
            yield from map(Send, packets.load(self.bandit))
        else:
            self.bandit._start(self.config.n_features)
        self.machine, self.tag = self.bandit._machine, 0
        self.waiting: dict[int, tuple[int, int]] = {}
        yield self.barrier()
        timed = min(count, _TIMED_STEPS // 4) if self.trial.load else 0
        for i in range(timed + bool(timed)):
            yield from self.decide(i % count, 0, timed=i in (0, timed))
            yield from self.reward(self.tag - 1)
        yield Control(Command.STALL, STALL_PERCENT, self.trial.seed)
        for i in range(count):
            yield from self.decide(i, Flag.SUMS)
            for tag in self.rng.permutation(list(self.waiting)):
                if self.rng.randint(4) == 0:
                    yield from self.reward(int(tag))
            if i == count // 2:
                yield from self.malformed(Op.DECIDE, packets.sample(self.core, self.trial.inputs[i]))
                pending = self.core.design.replay.pending
                answered = [tag for tag in range(self.tag - pending, self.tag) if tag not in self.waiting]
                for tag in [self.tag, self.tag - pending - 1, *answered[-1:]]:
                    yield Send([header(Op.REWARD, tag % (1 << 16)), FULL_REWARD])
                    yield from self.errors(Error.TAG)

    def decide(self, i: int, flags: int, timed: bool = False) -> Iterator[Action]:
        core, votes = self.core, self.bandit.votes(self.bits[i])
        arm = self.bandit.choose(self.bits[i])
        reply = packets.result(core, votes if flags else votes[:0], arm | self.tag % (1 << 16) << ARGUMENT_SHIFT)
        self.waiting[self.tag] = i, arm
        self.waiting.pop(self.tag - core.design.replay.pending, None)
        self.tag, self.step = self.tag + 1, self.step + 1
        packet = [header(Op.DECIDE, 0, flags), *packets.sample(core, self.trial.inputs[i])]
        yield Send(packet, reply, functools.partial(differences.of_result, core), self.step, timed)
        yield from self.stepped()

    def reward(self, tag: int) -> Iterator[Action]:
        i, arm = self.waiting.pop(tag)
        reward = (
            self.rng.randint(FULL_REWARD) if self.rng.randint(8) == 0 else FULL_REWARD * (arm == self.trial.labels[i])
        )
        self.bandit.update(self.bits[i], arm, reward / FULL_REWARD)
        self.step, self.trained = self.step + 1, self.trained + 1 + self.core.design.replay.replays
        yield Send([header(Op.REWARD, tag % (1 << 16)), int(reward)])
        yield from self.stepped()

    def read_back(self) -> Iterator[Send]:
        yield from super().read_back()
        for arm in range(self.config.n_banks) if self.step else ():
            contexts, rewards = self.bandit._history.entries(arm)
            entries = [
                [int(r), *packets.bit_words(bits)] for bits, r in zip(contexts[::-1], rewards[::-1], strict=True)
            ]
            blank = [0, *packets.bit_words(np.zeros(self.config.n_features, bool))]
            for age, entry in enumerate([*entries, blank][: 1 << 16]):
                differs = functools.partial(differences.of_words, f"history of arm {arm} at age {age}")
                yield Send([header(Op.READ_HISTORY, arm), age], [len(entries), *entry], differs, self.step)
