"""What `verify` puts a bandit core through."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import cast

import numpy as np

from tmhw.bandit import TsetlinBandit
from tmhw.bandit.trained import TrainedBandit
from tmhw.flow.cosim import mismatch
from tmhw.flow.cosim.commands import Action, Command, Control, Send
from tmhw.flow.cosim.scenario import STALL_PERCENT, TIMED_STEPS, LearningScenario, Rig, Trial
from tmhw.flow.host import packets
from tmhw.flow.host.packets import Packet
from tmhw.hw.bandit.design import BanditDesign
from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, Error, Flag, Op, header
from tmhw.model.config import FULL_REWARD, MAX_T
from tmhw.model.trained import Model, trained_model, with_trained
from tmhw.model.trend import (
    FIRST_TALLY,
    FULL_RATE,
    LAST_TALLY,
    MARGIN_PER_MISS,
    MAX_ALARMS,
    MAX_COUNT,
    MAX_SHORTFALL,
    MAX_TALLY,
    MISSES_IN_A_ROW,
    TALLY_STEP,
    YOUTH,
    Phase,
    Trend,
)

#: Tags and the ages of entries are 16-bit fields.
_FIELD_VALUES = 1 << 16


class BanditScenario(LearningScenario):
    """Timed rounds, and then every row under stalls, with rewards that are late, lost, fractional or wrongly tagged.

    An arm earns the full reward if it is the row's label.
    """

    def __init__(self, design: BanditDesign, trial: Trial, estimator: Model, image: list[Packet]) -> None:
        super().__init__(design, trial)
        self.estimator, self.image, self.replay = estimator, image, design.replay
        trained = cast(TrainedBandit, trained_model(estimator))
        self.trained = trained.copy() if trial.load or self.preloaded else trained.blank()
        self.bandit = cast(TsetlinBandit, with_trained(estimator, self.trained))
        self.next_tag = 0
        #: The row and the arm of each decision that can still be rewarded, by its tag.
        self.waiting: dict[int, tuple[int, int]] = {}

    def work(self) -> Iterator[Action]:
        count = len(self.bits)
        self.machine = self.trained.machine
        if self.trial.load and not self.preloaded:
            yield from self.load(self.image)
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
        arm = self.bandit.arms.index(self.bandit.choose(self.bits[row]))
        reply = packets.result(votes if flags else votes[:0], arm | tag % _FIELD_VALUES << ARGUMENT_SHIFT)
        self.waiting[tag] = row, arm
        self.waiting.pop(tag - self.replay.pending, None)
        self.next_tag, self.step = tag + 1, self.step + 1
        describe = functools.partial(
            mismatch.of_result, packets.read_result, decision="tag and arm", show=packets.tag_and_arm
        )
        yield Send([header(Op.DECIDE, 0, flags), *self.sample(row)], reply, describe, self.step, timed)
        yield from self.checkpoint()

    def rigged_step(self, rig: Rig) -> Iterator[Action]:
        yield from self.decide(0, 0)
        _, arm = self.waiting[self.next_tag - 1]
        yield from rig(arm)
        self.bandit = cast(TsetlinBandit, with_trained(self.estimator, self.trained))
        yield from self.reward(self.next_tag - 1, FULL_REWARD * int(self.bandit.votes(self.bits[0])[arm] < 0))
        yield from self.first_clauses(arm)

    def reward(self, tag: int, reward: int | None = None) -> Iterator[Action]:
        row, arm = self.waiting.pop(tag)
        if reward is None:
            fractional = self.rng.randint(8) == 0
            reward = self.rng.randint(FULL_REWARD) if fractional else FULL_REWARD * int(arm == self.trial.labels[row])
        (low, high), is_testing = self.bandit.reward_range, Trend.of(self.trained.trend).phase != Phase.WATCHING
        self.bandit.update(self.bits[row], self.bandit.arms[arm], min(high, low + (high - low) * reward / FULL_REWARD))
        self.step += 1
        self.training_steps += (1 + self.replay.replays) * (not is_testing)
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
        yield from packets.history_entries(self.trained.history)

    def read_back(self) -> Iterator[Send]:
        """After the machine, read every entry of each arm's history, and the empty place beyond it."""
        yield from super().read_back()
        if not self.step:
            return  # The history has not been loaded yet.
        empty = [0, *packets.bit_words(np.zeros(self.config.n_features, np.uint8))]
        for arm in range(self.config.n_banks):
            contexts, rewards = self.trained.history.entries(arm)
            entries = [[int(reward), *packets.bit_words(bits)] for bits, reward in zip(contexts, rewards, strict=True)]
            for age, entry in enumerate([*reversed(entries), empty][:_FIELD_VALUES]):
                describe = functools.partial(mismatch.of_words, f"history of arm {arm} at age {age}")
                yield Send([header(Op.READ_HISTORY, arm), age], [len(entries), *entry], describe, self.step)


class AdaptiveScenario(BanditScenario):
    """Then rounds from trends that a short run would never reach: each counter at its limit, and each end of a test."""

    def work(self) -> Iterator[Action]:
        yield from super().work()
        patience, half = self.trained.settings.patience * FULL_REWARD, FULL_RATE // 2
        short_by = 3 * FULL_REWARD // 8  # what no reward adds at a rate of a half
        last_growth = (MAX_T - self.config.T) // MARGIN_PER_MISS
        trends = [
            Trend(half, MAX_COUNT, MAX_COUNT, max(0, patience - short_by)),
            Trend(0, MAX_COUNT - 1, last_growth),
            Trend(FULL_RATE, 7, MAX_COUNT - 1),
            Trend(half, YOUTH - 2, 5, patience),
            Trend(half, YOUTH - 1, 5, min(MAX_SHORTFALL, 8 * patience), false_alarms=1),
            Trend(half, YOUTH, 5, MAX_SHORTFALL - 1, tally=MAX_TALLY, false_alarms=MAX_ALARMS),
            Trend(FULL_RATE, MAX_COUNT, tally=MISSES_IN_A_ROW - 1),
            Trend(half, YOUTH, tally=1, phase=Phase.WAITING),
            Trend(half // 2, YOUTH, tally=FIRST_TALLY, phase=Phase.TESTING),
        ]
        if self.trial.thorough:
            for bit in range(MAX_COUNT.bit_length()):
                trends.append(
                    Trend(int(self.rng.randint(FULL_RATE)), 1 << bit, 1 << bit, (1 << 2 * bit) % (patience + 1))
                )
        if self.trial.load:
            for phase, tally in [(Phase.TESTING, 0), (Phase.TESTING, LAST_TALLY - TALLY_STEP), (Phase.COLLAPSED, 1)]:
                trends += [Trend(half, YOUTH, 5, 9, MAX_COUNT - i, tally, phase, i) for i in range(2)]
        for trend in trends:
            yield from self.set_trend(trend)
            for row, reward in enumerate([0, FULL_REWARD // 3, FULL_REWARD]):
                yield from self.decide(row % len(self.bits), Flag.SUMS)
                yield from self.reward(self.next_tag - 1, reward)
                yield self.read_trend()

    def set_trend(self, trend: Trend) -> Iterator[Action]:
        self.trained.trend[:] = trend
        yield Send(packets.trend(trend))

    def read_trend(self) -> Send:
        describe = functools.partial(mismatch.of_words, "the trend")
        return Send([header(Op.READ_TREND)], packets.trend(Trend.of(self.trained.trend)), describe, self.step)

    def rigged_step(self, rig: Rig) -> Iterator[Action]:
        yield from self.set_trend(Trend(FULL_RATE))  # at this rate no step is left out
        yield from super().rigged_step(rig)

    def image_contents(self) -> Iterator[Packet]:
        yield from super().image_contents()
        yield packets.trend(Trend.of(self.trained.trend))

    def read_back(self) -> Iterator[Send]:
        yield from super().read_back()
        if self.step:
            yield self.read_trend()
