"""The learner: a classifier or a regressor that goes on training on the chip."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from tmhw.bandit.trained import TrainedBandit
from tmhw.data.columns import TableLike
from tmhw.engine import native
from tmhw.flow.cores.base import DriverCall
from tmhw.flow.cores.learning import LearningCore
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cosim import mismatch
from tmhw.flow.cosim.commands import Action, Command, Control, Send
from tmhw.flow.cosim.scenario import STALL_PERCENT, TIMED_STEPS, LearningScenario, Rig, Trial
from tmhw.flow.host import packets, requests
from tmhw.flow.host.image import as_bytes
from tmhw.flow.host.packets import Integers
from tmhw.flow.host.requests import Request
from tmhw.hw.bus.protocol import Error, Flag, Op, header
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.head import head_class
from tmhw.hw.learning.design import LearnerDesign, learner_design
from tmhw.model.trained import TrainedModel

_STEPS_FROM_BLANK = 4


class LearnerCore(LearningCore):
    kind = "learner"
    own_options: ClassVar[tuple[str, ...]] = ("lanes", "clauses_per_cycle", "places_per_cycle", "preload", "images")
    template_folders: ClassVar[tuple[str, ...]] = ("learner", "learning", "common")
    rate_name = "cycles_per_training_sample"
    uses_labels = True

    design: LearnerDesign

    @classmethod
    def suits(cls, trained: TrainedModel) -> bool:
        if not trained.can_learn or isinstance(trained, TrainedBandit) or not trained.voter.head.adds_votes:
            return False
        return trained.machine.config.coalesced or trained.voter.window is None

    def make_design(self, geometry: Geometry, seed: int) -> LearnerDesign:
        head_class(geometry)  # A head that it lacks is refused here.
        return learner_design(geometry, seed, self.raw, self.options.places_per_cycle)

    def open_options(self) -> CoreOptions:
        return dataclasses.replace(super().open_options(), core=None, preload=self.options.preload and None)

    def stored_image(self) -> packets.Packet:
        return self.image() if self.options.images else []

    def smaller_model(self, model: str, logic_share: float | None) -> str:
        flags = ["--auto", "--part", self.options.part, *self.trained.answers.training_flags]
        return f"tmhw train DATA -o {model} {' '.join(flags)}"

    def decision_figures(self) -> dict[str, int]:
        return super().decision_figures() | {
            "cycles_per_prediction": self.design.prediction_interval,
            "most_cycles_per_quiet_training_step": self.design.longest_step,
        }

    @property
    def usual_cycles(self) -> dict[str, int]:
        return {"predictions": self.design.prediction_interval, "training_steps": self.cycles_per_step}

    @property
    def cycles_per_step(self) -> int:
        return (self.design.prediction_interval + self.design.longest_step) // 2

    def scenario(self, trial: Trial) -> Iterator[Action]:
        return LearnerScenario(self, trial).actions()

    def driver_calls(self, X: TableLike) -> list[DriverCall]:
        label = self.voter.n_classes - 1
        lesson = as_bytes([header(Op.TRAIN, label, Flag.QUIET), *self._sample(self.inputs(X)[0])])
        predictions = self.asking_calls(X, "predict", "sample, sums", Op.PREDICT)
        return [*super().driver_calls(X), *predictions, DriverCall("train", f"sample, {label}", 0, lesson)]

    def classify(self, X: TableLike) -> Request[list[tuple[Integers, int]]]:
        samples = ([header(Op.PREDICT, 0, Flag.SUMS), *self._sample(row)] for row in self.inputs(X))
        return requests.ask(samples, lambda replies: [packets.read_result(reply) for reply in replies])

    def train(self, X: TableLike, y: ArrayLike) -> Request[None]:
        rows = self.inputs(X)
        return requests.tell(
            [header(Op.TRAIN, label, Flag.QUIET), *self._sample(row)]
            for label, row in zip(self.trained.answers.numbers(y, len(rows)), rows, strict=True)
        )

    def _sample(self, row: Integers) -> packets.Packet:
        return packets.sample(self.raw, row, self.voter.window)


class LearnerScenario(LearningScenario):
    """A few steps from the start, timed steps on the loaded model, and then every row under stalls and disturbances."""

    def __init__(self, core: LearnerCore, trial: Trial) -> None:
        super().__init__(core.design, trial)
        self.core, self.trainer, self.frozen = core, native.Trainer(self.machine), False

    def work(self) -> Iterator[Action]:
        count = len(self.bits)
        for row in range(min(_STEPS_FROM_BLANK, count)):
            yield from self.send_row(row, Op.TRAIN, Flag.SUMS)
        if self.preloaded:
            yield from self.reset_again()
        elif self.trial.load:
            self.machine = self.core.trained.machine.copy()
            yield from self.load(self.core.transfers(self.core.image()))
        self.trainer = native.Trainer(self.machine)
        yield self.barrier()
        if self.trial.load:
            last = min(count, TIMED_STEPS)
            for i in range(last + 1):
                timed = i in (0, last)
                yield from self.send_row(i % count, Op.TRAIN, 0 if timed else Flag.QUIET, timed)
        yield Control(Command.STALL, STALL_PERCENT, self.trial.seed)
        # Each disturbance comes after so many tenths of the rows.
        disturbances = {4: self.malformed, 5: self.change_T_and_s, 6: self.freeze, 7: self.thaw, 8: self.drop_clauses}
        for row in range(count):
            for tenths, disturb in disturbances.items():
                if row == count * tenths // 10:
                    yield self.barrier()
                    yield from disturb()
            if self.rng.randint(8) == 0:
                yield from self.send_row(row, Op.PREDICT, self.rng.randint(2) * Flag.SUMS)
            if self.rng.randint(8) == 0:
                yield from self.send_row(row, Op.TRAIN, Flag.QUIET)
            yield from self.send_row(row, Op.TRAIN, Flag.SUMS)

    def rigged_step(self, rig: Rig) -> Iterator[Action]:
        sums = native.class_sums(self.machine.voter(), self.bits[:1])[0]
        bank = int(sums.argmin())
        yield from rig(pool := self.config.pool_of(bank))
        self.trainer = native.Trainer(self.machine)
        highest = self.config.n_classes - 1
        far_answer = 0 if self.config.head.decide(sums) == highest else highest
        yield from self.send_row(0, Op.TRAIN, Flag.QUIET, label=bank if len(sums) > 1 else far_answer)
        yield from self.first_clauses(pool)

    def reset_after_use(self) -> Iterator[Action]:
        """Then train the first clause, since what the core notes about a clause cannot be read back."""
        yield from super().reset_after_use()
        yield self.write("ERRORS", Error.RESET)
        yield self.choose_first_clauses(0)
        self.trainer = native.Trainer(self.machine)
        yield from self.send_row(
            0, Op.TRAIN, Flag.SUMS, label=0 if self.config.n_banks > 1 else self.config.n_classes - 1
        )
        yield from self.first_clauses(0)

    def malformed(self) -> Iterator[Action]:
        return self.malformed_packets(Op.TRAIN, self.sample(len(self.bits) * 4 // 10))

    def change_T_and_s(self) -> Iterator[Action]:
        margin = int(self.rng.randint(1, min(2 * self.config.T, self.registers["MARGIN"].high) + 1))
        certain = 1 << self.config.draw_bits
        threshold = self.rng.randint(1, 9) / 8 * certain
        self.machine.config = config = dataclasses.replace(self.config, T=margin, s=certain / max(1, threshold))
        self.trainer = native.Trainer(self.machine)
        yield self.write("MARGIN", config.T)
        yield self.write("THRESHOLD", config.threshold)

    def freeze(self) -> Iterator[Action]:
        self.frozen = True
        yield self.write("FREEZE", 1)

    def thaw(self) -> Iterator[Action]:
        self.frozen = False
        yield self.write("FREEZE", 0)

    def drop_clauses(self) -> Iterator[Action]:
        if self.trial.load:
            self.active = self.rng.random_sample(self.machine.include.shape[:2]) < 0.75
            yield from map(Send, packets.mask(self.active))

    def send_row(self, row: int, op: Op, flags: int, timed: bool = False, label: int | None = None) -> Iterator[Action]:
        """Send one row, expect the result from before the update, and make the same update in the engine."""
        bits, labels = self.bits[row : row + 1], np.array([self.trial.labels[row] if label is None else label])
        sums = native.class_sums(self.machine.voter(), bits)[0]
        reply = packets.result(sums if flags & Flag.SUMS else sums[:0], int(self.machine.config.head.decide(sums)))
        packet = [header(op, labels[0] if op == Op.TRAIN else 0, flags), *self.sample(row)]
        self.step += 1
        describe = functools.partial(mismatch.of_result, packets.read_result)
        yield Send(packet, None if flags & Flag.QUIET else self.guarded(reply), describe, self.step, timed)
        was_refused = not self.has_model and not flags & Flag.QUIET
        if op == Op.TRAIN and not self.frozen:
            self.trainer.train(native.pack_samples(bits), labels, active=self.active)
            self.training_steps += 1
            self.has_model = True
        if was_refused:
            yield from self.expect_errors(Error.NO_MODEL)
        yield from self.checkpoint()
