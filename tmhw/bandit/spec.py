"""The specification of the policies, in plain Python. The kernels and the bandit core must equal it bit for bit."""

from __future__ import annotations

import dataclasses

import numpy as np

from tmhw.bandit.settings import Settings
from tmhw.engine import spec
from tmhw.engine.spec import Array
from tmhw.model import lfsr
from tmhw.model.config import FULL_REWARD
from tmhw.model.machine import Machine
from tmhw.model.trend import MAX_COUNT, MAX_SHORTFALL, MAX_TALLY, RATE_EXTRA_BITS, Phase, Trend


class PlainBandit:
    """The policies "replay", "epsilon" and "thompson". Arms are positions, and a reward of 1 is `FULL_REWARD`."""

    #: The 16-bit draws that every choice and every step takes from the shared stream.
    DRAWS = 2

    def __init__(self, settings: Settings, n_features: int) -> None:
        self.settings, self.machine = settings, Machine(settings.config(n_features), settings.random_state)
        #: Each arm's contexts and rewards, newest first.
        self.history: list[list[tuple[Array, int]]] = [[] for _ in range(settings.n_arms)]

    def draws(self) -> list[int]:
        return spec.uniform(lfsr.shared_polynomial(), self.machine.shared_stream, 0, self.DRAWS, 1 << 16).tolist()

    def scores(self, x: Array) -> Array:
        """Each arm's vote, with empty clauses firing."""
        include = spec.includes(self.machine.states(), self.machine.config.depth)
        votes = spec.vote(self.machine.weights, spec.clause_outputs(include, spec.literals(x), learning=True))
        return votes.clip(-self.settings.T, self.settings.T) if self.settings.policy == "thompson" else votes

    def choose(self, x: Array, available: Array) -> int:
        """One of the `available` arms: any of them when exploring, and otherwise one with the best score."""
        if self.settings.policy == "thompson":
            self.bootstrap()
        scores, (pick, coin, *_) = self.scores(x), self.draws()
        arms = np.flatnonzero(available & ((coin < self.settings.exploration) | (scores == scores[available].max())))
        return int(arms[spec.scaled(pick, len(arms))])

    def update(self, x: Array, arm: int, reward: int) -> None:
        self.history[arm] = [(x, reward), *self.history[arm]][: self.settings.history]
        for step in range(0 if self.settings.policy == "thompson" else 1 + self.settings.replays):
            self.step(arm, newest=step == 0)

    def step(self, arm: int, newest: bool) -> None:
        """Learn from the arm's newest entry, or from any of them. A fractional reward is the chance of a reward."""
        pick, coin = self.draws()
        x, reward = self.history[arm][0 if newest else spec.scaled(pick, len(self.history[arm]))]
        spec.train_bank(self.machine, arm, x, coin >> 1 < reward)

    def bootstrap(self) -> None:
        """Algorithm 2: each arm trains on as many entries as it has, drawn with replacement."""
        if self.settings.refit == "fresh":
            self.machine.forget()
        for arm, entries in enumerate(self.history):
            for _ in range(self.settings.epochs * len(entries)):
                self.step(arm, newest=False)


class PlainAdaptiveBandit(PlainBandit):
    """The policy "adaptive"."""

    DRAWS = 3
    trend = Trend()

    def scores(self, x: Array) -> Array:
        """The votes with a bonus, which is about the margin over the square root of the arm's number of entries."""
        margin = self.trend.margin(self.settings.T)
        return super().scores(x) + [margin >> (len(entries).bit_length() + 1) // 2 for entries in self.history]

    def choose(self, x: Array, available: Array) -> int:
        """During a test, the third draw says whether the choice is among the arms that do not have the best score."""
        if self.trend.phase == Phase.WATCHING:
            return super().choose(x, available)
        scores, (pick, _, side) = self.scores(x), self.draws()
        is_best = available & (scores == scores[available].max())
        tries_others = side >> 13 < Phase(self.trend.phase).share_of_others and (is_best != available).any()
        arms = np.flatnonzero(available & ~is_best if tries_others else is_best)
        return int(arms[spec.scaled(pick, len(arms))])

    def update(self, x: Array, arm: int, reward: int) -> None:
        trend, patience = self.trend, self.settings.patience
        if trend.phase != Phase.WATCHING:
            return self.test(x, arm, reward)
        usual = trend.rate >> RATE_EXTRA_BITS
        shortfall = max(0, min(MAX_SHORTFALL, trend.shortfall + usual - (usual >> 2) - reward)) if patience else 0
        weight_bits = (trend.rewards | 4).bit_length() - 1  # a running mean, with the count rounded to a power of two
        rate = trend.rate + ((reward << RATE_EXTRA_BITS) - trend.rate >> weight_bits)
        rewards, tally = min(MAX_COUNT, trend.rewards + 1), 0 if reward else min(MAX_TALLY, trend.tally + 1)
        self.trend = trend._replace(rate=rate, rewards=rewards, shortfall=shortfall, tally=tally).after_alarm(patience)
        return super().update(x, arm, reward)

    def test(self, x: Array, arm: int, reward: int) -> None:
        """An outcome during a test is remembered, but not yet learnt. It takes the draws of a choice."""
        scores, (_, coin, _) = self.scores(x), self.draws()
        self.history[arm] = [(x, reward), *self.history[arm]][: self.settings.history]
        if trend := self.trend.after_test(coin >> 1 < reward, scores[arm] == scores.max()):
            self.trend = trend
        else:
            self.machine.forget()
            self.history = [entries[: self.trend.kept_entries] for entries in self.history]
            self.trend = self.trend.restarted()

    def step(self, arm: int, newest: bool) -> None:
        pick, coin, keep = self.draws()
        age = spec.scaled(spec.scaled(pick, pick), len(self.history[arm]))  # squaring favours recent entries
        x, reward = self.history[arm][0 if newest else age]
        rewarded, usual = coin >> 1 < reward, self.trend.rate >> RATE_EXTRA_BITS
        if not rewarded and spec.scaled(keep, FULL_REWARD - usual) > usual:
            return  # misses are kept at the odds of a reward, so that neither outcome is taught more often
        config = self.machine.config
        self.machine.config = dataclasses.replace(config, T=self.trend.margin(config.T))
        spec.train_bank(self.machine, arm, x, rewarded)
        self.machine.config = config
        if newest and not rewarded:
            self.trend = self.trend._replace(misses=min(MAX_COUNT, self.trend.misses + 1))
