"""The bandit core: it chooses arms, and learns on the chip from rewards that may come late."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from tmhw._util.checks import real, whole
from tmhw.bandit import TsetlinBandit
from tmhw.bandit.history import History
from tmhw.bandit.trained import TrainedBandit
from tmhw.data.encoding import Encoding
from tmhw.errors import InputError
from tmhw.flow.cores.base import Estimator
from tmhw.flow.cores.learning import LearningCore
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cosim import mismatch
from tmhw.flow.cosim.commands import Action, Command, Control, Send
from tmhw.flow.cosim.scenario import STALL_PERCENT, TIMED_STEPS, LearningScenario, Rig, Trial
from tmhw.flow.host import packets, requests
from tmhw.flow.host.packets import Packet
from tmhw.flow.host.requests import Request
from tmhw.hw.bandit.design import BanditDesign, Replay
from tmhw.hw.bandit.sequencer import REWARD_BITS
from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, Error, Flag, Op, header
from tmhw.hw.datapath.contents import as_words
from tmhw.hw.datapath.geometry import Geometry
from tmhw.model.config import FULL_REWARD
from tmhw.model.trained import TrainedModel, with_trained

_USUAL_PENDING = 16
#: Tags and the ages of entries are 16-bit fields.
_FIELD_VALUES = 1 << 16


def _history_of(trained: TrainedModel) -> History:
    return cast(TrainedBandit, trained).history


def _tag_and_arm(decision: int) -> tuple[int, int]:
    return divmod(decision, 1 << ARGUMENT_SHIFT)


class BanditCore(LearningCore):
    kind = "bandit"
    made_from = "bandit"
    own_options = ("lanes", "clauses_per_cycle", "pending", "preload")
    template_folders = ("bandit", "learning", "common")
    rate_name = "cycles_per_round"
    steps_per_rate = 2  # A round is a decision and its reward.
    other_way_to_fit = " or less --history"

    design: BanditDesign

    def __init__(self, estimator: Estimator, options: CoreOptions) -> None:
        super().__init__(estimator, options)
        self.options = dataclasses.replace(self.options, pending=self.design.replay.pending)

    @classmethod
    def suits(cls, trained: TrainedModel) -> bool:
        return isinstance(trained, TrainedBandit)

    def make_design(self, geometry: Geometry, seed: int) -> BanditDesign:
        bandit = cast(TrainedBandit, self.trained)
        if bandit.policy == "thompson":
            raise InputError("the bandit core plays the policies 'replay' and 'epsilon'; this bandit is 'thompson'")
        pending = _USUAL_PENDING if self.options.pending is None else whole("pending", self.options.pending, 2, 1024)
        if pending & (pending - 1):
            raise InputError(f"pending must be a power of two; got {pending}")
        replay = Replay(bandit.exploration, bandit.replays, bandit.history.capacity, pending)
        entries = None
        if geometry.preload is not None:
            rings = map(bandit.history.entries, range(geometry.config.n_banks))
            entries = [
                [int(reward) | context << REWARD_BITS for context, reward in zip(as_words(bits), rewards, strict=True)]
                for bits, rewards in rings
            ]
        return BanditDesign(geometry, seed, self.raw, replay=replay, entries=entries)

    @property
    def cycles_per_step(self) -> int:
        return (self.design.result_latency + (1 + self.design.replay.replays) * self.design.longest_step) // 2

    def scenario(self, trial: Trial) -> Iterator[Action]:
        return BanditScenario(self, trial).actions()

    def built_in(self, trained: TrainedModel) -> dict[str, object]:
        rule = super().built_in(trained)
        return {"history": _history_of(trained).capacity, **rule}

    def load_packets(self, trained: TrainedModel) -> Iterator[Packet]:
        yield from super().load_packets(trained)
        yield from packets.history(_history_of(trained))

    def fill(self, trained: TrainedModel, contents: list[Packet]) -> None:
        super().fill(trained, contents)
        packets.replay_history(_history_of(trained), contents)

    def read_back(self) -> Request[TrainedModel]:
        machine = super().read_back()

        def finish(replies: list[Packet]) -> TrainedModel:
            trained = machine.finish(replies[: machine.reply_count])
            packets.read_history(_history_of(trained), replies[machine.reply_count :])
            return trained

        reads = [message.packet for message in machine.messages] + packets.history_reads(_history_of(self.trained))
        return requests.ask(reads, finish)

    def choose(self, context: ArrayLike) -> Request[tuple[int, int]]:
        row = np.reshape(context, (1, -1))
        inputs = self.inputs(row) if self.raw else Encoding.check_bits(row)
        if not self.raw and inputs.shape[1] != self.voter.n_features:
            raise InputError(f"this core takes contexts of {self.voter.n_features} bits; got {inputs.shape[1]}")
        packet = [header(Op.DECIDE), *packets.sample(self.raw, inputs[0])]
        return requests.ask([packet], lambda replies: _tag_and_arm(replies[0][0])[::-1])

    def reward(self, tag: int, reward: float) -> Request[None]:
        value = round(real("reward", reward, 0, 1) * FULL_REWARD)
        return requests.tell([[header(Op.REWARD, whole("tag", tag, 0, _FIELD_VALUES - 1)), value]])


class BanditScenario(LearningScenario):
    """Timed rounds, and then every row under stalls, with rewards that are late, lost, fractional or wrongly tagged.

    An arm earns the full reward if it is the row's label.
    """

    def __init__(self, core: BanditCore, trial: Trial) -> None:
        super().__init__(core.design, trial)
        self.core, self.replay = core, core.design.replay
        self.trained = core.trained.copy() if trial.load or core.options.preload else core.trained.blank()
        self.bandit = cast(TsetlinBandit, with_trained(core.estimator, self.trained))
        self.next_tag = 0
        #: The row and the arm of each decision that can still be rewarded, by its tag.
        self.waiting: dict[int, tuple[int, int]] = {}

    def work(self) -> Iterator[Action]:
        count = len(self.bits)
        self.machine = self.trained.machine
        if self.trial.load and not self.preloaded:
            yield from self.load(self.core.image())
        yield self.barrier()
        if self.trial.load:
            last = min(count, TIMED_STEPS // 4)
            for i in range(last + 1):
                yield from self.decide(i % count, 0, timed=i in (0, last))
                yield from self.reward(self.next_tag - 1)
        yield Control(Command.STALL, STALL_PERCENT, self.trial.seed)
        for row in range(count):
            yield from self.decide(row, Flag.SUMS)
            for tag in self.rng.permutation(list(self.waiting)):
                if self.rng.randint(4) == 0:
                    yield from self.reward(int(tag))
            if row == count // 2:
                yield from self.malformed_packets(Op.DECIDE, self.sample(row))
                yield from self.wrong_tags()

    def decide(self, row: int, flags: int, timed: bool = False) -> Iterator[Action]:
        votes, tag = self.bandit.votes(self.bits[row]), self.next_tag
        arm = self.bandit.choose(self.bits[row])
        reply = packets.result(votes if flags else votes[:0], arm | tag % _FIELD_VALUES << ARGUMENT_SHIFT)
        self.waiting[tag] = row, arm
        self.waiting.pop(tag - self.replay.pending, None)
        self.next_tag, self.step = tag + 1, self.step + 1
        describe = functools.partial(mismatch.of_result, packets.read_result, decision="tag and arm", show=_tag_and_arm)
        yield Send([header(Op.DECIDE, 0, flags), *self.sample(row)], reply, describe, self.step, timed)
        yield from self.checkpoint()

    def rigged_step(self, rig: Rig) -> Iterator[Action]:
        yield from self.decide(0, 0)
        _, arm = self.waiting[self.next_tag - 1]
        yield from rig(arm)
        self.bandit = cast(TsetlinBandit, with_trained(self.core.estimator, self.trained))
        yield from self.reward(self.next_tag - 1, FULL_REWARD * int(self.bandit.votes(self.bits[0])[arm] < 0))
        yield from self.first_clauses(arm)

    def reward(self, tag: int, reward: int | None = None) -> Iterator[Action]:
        row, arm = self.waiting.pop(tag)
        if reward is None:
            fractional = self.rng.randint(8) == 0
            reward = self.rng.randint(FULL_REWARD) if fractional else FULL_REWARD * int(arm == self.trial.labels[row])
        self.bandit.update(self.bits[row], arm, reward / FULL_REWARD)
        self.step += 1
        self.training_steps += 1 + self.replay.replays
        yield Send([header(Op.REWARD, tag % _FIELD_VALUES), reward])
        yield from self.checkpoint()

    def wrong_tags(self) -> Iterator[Action]:
        """Reward a decision that is yet to come, one that has expired, and one that has had its reward."""
        oldest = self.next_tag - self.replay.pending
        answered = [tag for tag in range(oldest, self.next_tag) if tag not in self.waiting]
        for tag in [self.next_tag, oldest - 1, *answered[-1:]]:
            yield Send([header(Op.REWARD, tag % _FIELD_VALUES), FULL_REWARD])
            yield from self.expect_errors(Error.TAG)

    def image_contents(self) -> Iterator[Packet]:
        yield from super().image_contents()
        yield from packets.history_entries(_history_of(self.trained))

    def read_back(self) -> Iterator[Send]:
        """After the machine, read every entry of each arm's history, and the empty place beyond it."""
        yield from super().read_back()
        if not self.step:
            return  # The history has not been loaded yet.
        empty = [0, *packets.bit_words(np.zeros(self.config.n_features, np.uint8))]
        for arm in range(self.config.n_banks):
            contexts, rewards = _history_of(self.trained).entries(arm)
            entries = [[int(reward), *packets.bit_words(bits)] for bits, reward in zip(contexts, rewards, strict=True)]
            for age, entry in enumerate([*reversed(entries), empty][:_FIELD_VALUES]):
                describe = functools.partial(mismatch.of_words, f"history of arm {arm} at age {age}")
                yield Send([header(Op.READ_HISTORY, arm), age], [len(entries), *entry], describe, self.step)
