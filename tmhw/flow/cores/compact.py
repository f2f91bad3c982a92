"""The compact learner: the learner's behaviour in a fraction of its logic, at a fraction of its speed."""

from __future__ import annotations

from typing import ClassVar

from tmhw.bandit.trained import TrainedBandit
from tmhw.flow.cores.base import Core
from tmhw.flow.cores.learner import LearnerCore
from tmhw.flow.synth import fitting
from tmhw.flow.synth.needs import USABLE_LOGIC
from tmhw.hw.compact.design import CompactDesign
from tmhw.hw.compact.port import CYCLES_PER_WORD
from tmhw.hw.datapath.geometry import Geometry
from tmhw.model.machine import Machine
from tmhw.model.trained import TrainedModel


class CompactCore(LearnerCore):
    kind = "compact"
    own_options: ClassVar[tuple[str, ...]] = ("lanes", "preload", "images")
    template_folders: ClassVar[tuple[str, ...]] = ("compact", "learner", "learning", "common")
    inner_blocks: ClassVar[tuple[str, ...]] = ("store", "stepper", "matcher", "teacher", "dice")

    design: CompactDesign

    @classmethod
    def suits(cls, trained: TrainedModel) -> bool:
        return trained.can_learn and not isinstance(trained, TrainedBandit)

    def geometry_for(self, machine: Machine) -> Geometry:
        self._chosen = fitting.compact_design(
            machine.config, self.part, self.options.lanes, self.options.preload, machine
        )
        return self._chosen.geometry

    def make_design(self, geometry: Geometry, seed: int) -> CompactDesign:
        return CompactDesign(geometry, seed, self.raw, in_spram=self._chosen.in_spram)

    def fitted(self, usable_logic: float = USABLE_LOGIC) -> Core:
        return self

    def thrifty(self) -> Core:
        return self

    @property
    def memory_fits(self) -> bool:
        return super().memory_fits and fitting.has_room_for_automata(self.design)

    @property
    def _literals(self) -> float:
        """Those that a clause of the model includes, on average."""
        return float(self.voter.include_bits().sum(axis=-1).mean())

    def decision_figures(self) -> dict[str, int]:
        return {
            **({"sprams": self.design.layout.sprams} if self.design.in_spram else {}),
            "usual_cycles_per_prediction": self.usual_cycles["predictions"],
            "usual_cycles_per_training_step": self.cycles_per_step,
        }

    @property
    def usual_cycles(self) -> dict[str, int]:
        return {"predictions": self.design.prediction_cycles(self._literals), "training_steps": self.cycles_per_step}

    @property
    def cycles_per_step(self) -> int:
        return self.design.training_cycles(self._literals)

    @property
    def sweep_cycles(self) -> int:
        return self.cycles_per_step

    @property
    def cycles_per_state_word(self) -> int:
        return 2 * CYCLES_PER_WORD
