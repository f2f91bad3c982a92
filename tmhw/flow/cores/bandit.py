"""The bandit core: it chooses arms, and learns on the chip from rewards that may come late."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from tmhw._util.checks import whole
from tmhw.bandit.arms import Arm
from tmhw.bandit.history import History
from tmhw.bandit.settings import Settings, reward_units
from tmhw.bandit.trained import TrainedBandit
from tmhw.data.columns import TableLike
from tmhw.data.encoding import Encoding
from tmhw.errors import InputError
from tmhw.flow.cores.base import DriverCall, Estimator
from tmhw.flow.cores.learning import LearningCore
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cosim.bandit_scenario import AdaptiveScenario, BanditScenario
from tmhw.flow.cosim.commands import Action
from tmhw.flow.cosim.scenario import Trial
from tmhw.flow.host import packets, requests
from tmhw.flow.host.image import as_bytes
from tmhw.flow.host.packets import Packet
from tmhw.flow.host.requests import Request
from tmhw.flow.synth import fitting
from tmhw.hw.bandit.design import AdaptiveDesign, BanditDesign, Replay
from tmhw.hw.bandit.sequencer import REWARD_BITS, TAG_BITS
from tmhw.hw.bus.protocol import Op, header
from tmhw.hw.datapath.contents import as_words
from tmhw.hw.datapath.geometry import Geometry
from tmhw.model.trained import TrainedModel
from tmhw.model.trend import Trend

_USUAL_PENDING = 16


def _history_of(trained: TrainedModel) -> History:
    return cast(TrainedBandit, trained).history


class BanditCore(LearningCore):
    kind = "bandit"
    made_from = "bandit"
    own_options = ("lanes", "clauses_per_cycle", "pending", "preload", "images")
    template_folders = ("bandit", "learning", "common")
    rate_name = "cycles_per_round"
    steps_per_rate = 2  # A round is a decision and its reward.

    design: BanditDesign

    def __init__(self, estimator: Estimator, options: CoreOptions) -> None:
        super().__init__(estimator, options)
        self.options = dataclasses.replace(self.options, pending=self.design.replay.pending)

    @classmethod
    def suits(cls, trained: TrainedModel) -> bool:
        return isinstance(trained, TrainedBandit)

    @property
    def settings(self) -> Settings:
        return cast(TrainedBandit, self.trained).settings

    def make_design(self, geometry: Geometry, seed: int) -> BanditDesign:
        bandit = cast(TrainedBandit, self.trained)
        if self.settings.policy == "thompson":
            raise InputError("the bandit core plays 'adaptive', 'replay' and 'epsilon'; this bandit is 'thompson'")
        pending = _USUAL_PENDING if self.options.pending is None else whole("pending", self.options.pending, 2, 1024)
        if pending & (pending - 1):
            raise InputError(f"pending must be a power of two; got {pending}")
        replay = Replay(self.settings.exploration, self.settings.replays, bandit.history.capacity, pending)
        entries = None
        if geometry.preload is not None:
            rings = map(bandit.history.entries, range(geometry.config.n_banks))
            entries = [
                [int(reward) | context << REWARD_BITS for context, reward in zip(as_words(bits), rewards, strict=True)]
                for bits, rewards in rings
            ]
        if not self.settings.adapts:
            return BanditDesign(geometry, seed, self.raw, replay=replay, entries=entries)
        trend, patience = Trend.of(bandit.trend) if geometry.preload else Trend(), self.settings.patience
        geometry = dataclasses.replace(geometry, growing_margin=True)
        return AdaptiveDesign(geometry, seed, self.raw, replay=replay, entries=entries, patience=patience, trend=trend)

    def smaller_model(self, model: str, logic_share: float | None) -> str:
        """Halve the clauses and the history, until a blank bandit of that size fits."""
        clauses, history = self.design.geometry.config.n_clauses, self.design.replay.history
        while clauses > 2 or history > 1:
            clauses, history = max(2, clauses // 4 * 2), max(1, history // 2)
            config = dataclasses.replace(self.design.geometry.config, n_clauses=clauses)
            geometry = dataclasses.replace(self.design.geometry, config=config, preload=None)
            replay = dataclasses.replace(self.design.replay, history=history)
            design = dataclasses.replace(self.design, geometry=geometry, replay=replay, entries=None)
            if fitting.fitting_design(design, self.part, self.memories_beside(design)):
                return f"tmhw bandit DATA --save {model} --clauses {clauses} --history {history}"
        return "no bandit with so many arms and input bits fits this part"

    @property
    def cycles_per_step(self) -> int:
        return (self.design.result_latency + (1 + self.design.replay.replays) * self.design.longest_step) // 2

    def scenario(self, trial: Trial) -> Iterator[Action]:
        scenario = AdaptiveScenario if self.settings.adapts else BanditScenario
        return scenario(self.design, trial, self.estimator, self.transfers(self.image())).actions()

    def driver_calls(self, X: TableLike) -> list[DriverCall]:
        reward = DriverCall("reward_int", "5, 1000", None, as_bytes([header(Op.REWARD, 5), 1000]))
        return [*super().driver_calls(X), *self.asking_calls(X, "decide", "sample, &tag, sums", Op.DECIDE), reward]

    def built_in(self, trained: TrainedModel) -> dict[str, object]:
        rule = super().built_in(trained)
        return {"history": _history_of(trained).capacity, **rule}

    def load_packets(self, trained: TrainedModel) -> Iterator[Packet]:
        yield from super().load_packets(trained)
        yield from packets.history(_history_of(trained))
        if self.settings.adapts:
            yield packets.trend(Trend.of(cast(TrainedBandit, trained).trend))

    def fill(self, trained: TrainedModel, contents: list[Packet]) -> None:
        super().fill(trained, contents)
        packets.replay_history(_history_of(trained), contents)
        for packet in contents:
            if packet[0] == header(Op.WRITE_TREND):
                cast(TrainedBandit, trained).trend[:] = packets.read_trend(packet)

    def read_back(self) -> Request[TrainedModel]:
        machine = super().read_back()

        def finish(replies: list[Packet]) -> TrainedModel:
            trained = machine.finish(replies[: machine.reply_count])
            packets.read_history(_history_of(trained), replies[machine.reply_count : len(reads)])
            for reply in replies[len(reads) :]:
                cast(TrainedBandit, trained).trend[:] = packets.read_trend(reply)
            return trained

        reads = [message.packet for message in machine.messages] + packets.history_reads(_history_of(self.trained))
        return requests.ask(reads + [[header(Op.READ_TREND)]] * self.settings.adapts, finish)

    def choose(self, context: ArrayLike) -> Request[tuple[Arm, int]]:
        row = np.reshape(context, (1, -1))
        inputs = self.inputs(row) if self.raw else Encoding.check_bits(row)
        if not self.raw and inputs.shape[1] != self.voter.n_features:
            raise InputError(f"this core takes contexts of {self.voter.n_features} bits; got {inputs.shape[1]}")
        packet = [header(Op.DECIDE), *packets.sample(self.raw, inputs[0])]
        arms = np.asarray(self.trained.answers.labels).tolist()

        def arm_and_tag(replies: list[Packet]) -> tuple[Arm, int]:
            tag, position = packets.tag_and_arm(replies[0][0])
            return arms[position], tag

        return requests.ask([packet], arm_and_tag)

    def reward(self, tag: int, reward: float) -> Request[None]:
        value = reward_units(reward, self.settings.reward_range)
        return requests.tell([[header(Op.REWARD, whole("tag", tag, 0, (1 << TAG_BITS) - 1)), value]])
