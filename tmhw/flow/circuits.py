# amaranth: UnusedElaboratable=no
# mypy: ignore-errors
"""The circuits' designs, one class for each kind of core."""

from dataclasses import dataclass

from tmhw.hw.bandit.sequencer import Bandit
from tmhw.hw.datapath.datapath import Probe
from tmhw.hw.frozen.core import Frozen as FrozenCircuit
from tmhw.hw.learning import timing
from tmhw.hw.learning.design import BusDesign, Replay
from tmhw.hw.learning.learner import Learner
from tmhw.hw.learning.shell import Shell

__all__ = ["AxiAdapter", "BanditDesign", "FrozenCircuit", "LearnerDesign", "LearningDesign", "Probe", "Replay"]


@dataclass(frozen=True)
class LearningDesign(BusDesign):
    result_latency = property(timing.result_latency)
    prediction_interval = property(timing.prediction_interval)
    longest_step = property(timing.longest_step)
    clearing_cycles = property(timing.clearing)
    longest_silence = property(timing.longest_silence)

    def circuit(self):
        return Shell((Bandit if self.replay else Learner)(self))


LearnerDesign = LearningDesign
BanditDesign = LearningDesign


def AxiAdapter(circuit):
    return circuit
