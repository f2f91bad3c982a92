"""The compact core of a novelty detector, which can learn, set its level and watch with no host."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tmhw._util.checks import whole
from tmhw.answers.alarms import Alarms
from tmhw.data.columns import TableLike
from tmhw.engine import native
from tmhw.errors import InputError
from tmhw.flow.cores.base import DriverCall
from tmhw.flow.cores.compact import CompactCore
from tmhw.flow.cores.learner import LearnerScenario
from tmhw.flow.cosim import mismatch
from tmhw.flow.cosim.commands import Action, Send
from tmhw.flow.cosim.scenario import Rig, Trial
from tmhw.flow.host import packets, requests
from tmhw.flow.host.requests import Request
from tmhw.hw.bus.protocol import Flag, Op, header
from tmhw.hw.compact.design import DetectorDesign
from tmhw.hw.datapath.geometry import Geometry
from tmhw.model.trained import TrainedModel
from tmhw.model.watch import MAX_RANK, MAX_SAMPLES, Phase, Schedule, Watch

_USUAL_LEARN_SAMPLES = 3000


class DetectorCore(CompactCore):
    own_options = (*CompactCore.own_options, "learn_samples", "level_samples")
    template_folders = ("detector", *CompactCore.template_folders)
    inner_blocks = (*CompactCore.inner_blocks, "watcher")

    design: DetectorDesign

    @classmethod
    def suits(cls, trained: TrainedModel) -> bool:
        return isinstance(trained.answers, Alarms)

    def make_design(self, geometry: Geometry, seed: int) -> DetectorDesign:
        alarms, learn, level = self.trained.answers, self.options.learn_samples, self.options.level_samples
        assert isinstance(alarms, Alarms)
        if geometry.preload is not None and (learn, level) != (None, None):
            raise InputError(
                "a core that holds the trained detector only watches; to learn on the chip, add --no-preload"
            )
        learn = whole("--learn-samples", _USUAL_LEARN_SAMPLES if learn is None else learn, 1, MAX_SAMPLES)
        most = min(MAX_SAMPLES, int(MAX_RANK / alarms.false_alarm_rate) - 1)
        level = whole("--level-samples", alarms.rows_to_set_the_level if level is None else level, 1, most)
        schedule = Schedule(learn, level, alarms.rank_of_level(level))
        return DetectorDesign(geometry, seed, self.raw, in_spram=self._chosen.in_spram, schedule=schedule)

    def smaller_model(self, model: str, logic_share: float | None) -> str:
        clauses, bits = self.voter.weights.shape[1], max(len(column.thresholds) for column in self.encoding.columns)
        return f"tmhw train DATA -o {model} --novelty --clauses {max(2, clauses // 2)} --bits {max(2, bits // 2)}"

    def scenario(self, trial: Trial) -> Iterator[Action]:
        return DetectorScenario(self, trial).actions()

    def driver_calls(self, X: TableLike) -> list[DriverCall]:
        return [*super().driver_calls(X), *self.asking_calls(X[:2], "watch", "sample, sums", Op.WATCH)]  # type: ignore[index]

    def watch(self, X: TableLike) -> Request[NDArray[np.generic]]:
        samples, meaning = (
            ([header(Op.WATCH), *self._sample(row)] for row in self.inputs(X)),
            self.trained.answers.meaning,
        )
        return requests.ask(samples, lambda replies: meaning(np.ravel(replies), np.zeros((len(replies), 1), int)))


class DetectorScenario(LearnerScenario):
    """Before the learner's scenario, a short run through each phase that the core has."""

    def work(self) -> Iterator[Action]:
        yield from self.watched_rows()
        yield from super().work()

    def watched_rows(self) -> Iterator[Action]:
        many = self.trial.thorough
        schedule = Schedule(2 + 4 * many, 3 + 6 * many, 2 + many, 2)
        watch = Watch(schedule, self.config.T, Phase(self.registers["PHASE"].reset))
        yield from (self.write(name.upper(), value) for name, value in schedule._asdict().items())
        for turn in range(schedule.learn_samples + schedule.level_samples + 3 + 20 * many):
            row, frozen = turn % len(self.bits), turn % 5 == 1 and many
            score = int(native.class_sums(self.machine.voter(), self.bits[row : row + 1])[0, 0])
            if watch.phase == Phase.WATCHING and turn % 3 == 0:  # The level is put right at the score, or just above.
                watch.level = max(1, score + turn % 2)
                yield self.write("MARGIN", watch.level)
            yield self.write("FREEZE", frozen)
            yield from self.watch_row(watch, row, score, frozen, [Flag.SUMS, 0, Flag.SUMS, Flag.QUIET][turn % 4])
        watch.level = self.registers["MARGIN"].high
        yield from (self.write("MARGIN", watch.level), self.write("FREEZE", 1))
        yield from self.watch_row(watch, 0, int(native.class_sums(self.machine.voter(), self.bits[:1])[0, 0]), True, 0)
        yield from (
            self.write(name.upper(), self.registers[name.upper()].reset)
            for name in (*schedule._fields, "margin", "freeze")
        )

    def watch_row(self, watch: Watch, row: int, score: int, frozen: bool, flags: int) -> Iterator[Action]:
        decision, learns = watch.step(score, frozen)
        reply = None if flags & Flag.QUIET else packets.result(np.array([score] * bool(flags & Flag.SUMS)), decision)
        self.step += 1
        yield Send(
            [header(Op.WATCH, 0, flags), *self.sample(row)],
            reply,
            functools.partial(mismatch.of_result, packets.read_result),
            self.step,
        )
        if learns:
            self.trainer.train(native.pack_samples(self.bits[row : row + 1]), np.zeros(1, np.int32))
        self.training_steps, self.has_model = self.training_steps + learns, True
        yield self.barrier()
        yield from (self.read("PHASE", watch.phase), self.read("SCORE", score), self.read("MARGIN", watch.level))
        yield from self.pins(False, self.preloaded and self.design.fingerprint is not None, watch.alarm)
        yield from self.checkpoint()

    def rigged_step(self, rig: Rig) -> Iterator[Action]:
        """The rigged clauses are the farthest of all, so the others are dropped."""
        self.active = np.zeros(self.machine.include.shape[:2], bool)
        yield from map(Send, packets.mask(self.active))
        yield from super().rigged_step(rig)
