# amaranth: UnusedElaboratable=no
"""Everything that fixes a core that learns, and the sizes and cycle counts that follow without synthesis.

Cycle counts are with no stalls. The tests hold them to the simulated core.
"""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass

from tmhw.hw.bus.protocol import Packet
from tmhw.hw.bus.receiver import Receiver
from tmhw.hw.bus.regmap import Register
from tmhw.hw.datapath.datapath import Datapath
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.head import head_class
from tmhw.hw.input.raw_format import RawInput
from tmhw.hw.input.sample_buffer import sample_words
from tmhw.hw.learning.core import LearningCircuit
from tmhw.hw.learning.learner import LearnerSequencer
from tmhw.hw.learning.packets import learner_packets, state_packets
from tmhw.hw.learning.registers import common_registers
from tmhw.hw.learning.sequencer import Sequencer
from tmhw.hw.learning.state_port import StatePort
from tmhw.hw.lib.fifo import Fifo

_NEXT_STEP = 1  # the datapath is ready in the cycle after a step's last work


@dataclass(frozen=True)
class LearningDesign(ABC):
    """A kind of core that learns says what its own packets, registers and sequencer are. The rest is shared."""

    geometry: Geometry
    seed: int = 0  #: Gives the random streams their states after reset.
    raw: RawInput | None = None  #: The input stage, if there is one.

    @property
    @abstractmethod
    def own_packets(self) -> list[Packet]:
        """The packets that the sequencer carries out."""

    @property
    @abstractmethod
    def registers(self) -> list[Register]:
        """The whole register map."""

    @abstractmethod
    def sequencer(self) -> Sequencer:
        """A new circuit for the sequencer."""

    @property
    @abstractmethod
    def sequencer_latency(self) -> int:
        """The cycles that the sequencer adds to a result, before and after the datapath's."""

    @property
    @abstractmethod
    def lessons_per_step(self) -> int:
        """The banks that learn in a training step."""

    @property
    def most_steps_per_packet(self) -> int:
        return 1

    def datapath(self) -> Datapath:
        """A new circuit for the datapath."""
        return Datapath(self.geometry)

    def circuit(self) -> LearningCircuit:
        """A new circuit for the whole core."""
        return LearningCircuit(
            self.sequencer(), self.datapath(), self.packets, self.registers, self.queue_words, self.seed
        )

    @property
    def queue_words(self) -> int:
        """The receiver holds the longest packet, or two samples so that one can arrive while the other is used."""
        return max(2 * (1 + self.sample_words), *(packet.length for packet in self.packets))

    @property
    def sample_words(self) -> int:
        return sample_words(self.geometry.config.n_features, self.raw)

    @functools.cached_property
    def packets(self) -> list[Packet]:
        return self.own_packets + state_packets(self.geometry.config)

    @property
    def result_latency(self) -> int:
        """From the last beat of a sample, on an idle core, to the last beat of its result."""
        gathering = 1 + self.sample_words
        evaluating = Datapath.evaluation_cycles(self.geometry, self.geometry.config.n_banks)
        return Receiver.LATENCY + gathering + evaluating + self.sequencer_latency + Fifo.LATENCY

    @property
    def longest_step(self) -> int:
        """The most cycles between training steps that give no result."""
        g, lessons = self.geometry, self.lessons_per_step
        return self._interval(Datapath.evaluation_cycles(g, lessons) + lessons * Datapath.longest_lesson(g))

    @property
    def clearing_cycles(self) -> int:
        """The most cycles after reset before the first packet is acted on."""
        return StatePort.clearing_cycles(self.geometry)

    @property
    def longest_silence(self) -> int:
        """A generous bound on the cycles that can pass with no transfer: a queue full of the slowest packets."""
        g = self.geometry
        slowest_steps = self.most_steps_per_packet * (self.longest_step + 16) + self.result_latency
        slowest_state_packet = 8 * g.words * g.lanes + 100
        queued = 2 * max(packet.length for packet in self.packets)
        return self.clearing_cycles + queued * max(slowest_steps, slowest_state_packet)

    def _interval(self, datapath_cycles: int) -> int:
        """Between steps that follow each other: the datapath's time, or that of gathering a sample if it is longer."""
        return max(datapath_cycles, 1 + self.sample_words) + _NEXT_STEP


@dataclass(frozen=True)
class LearnerDesign(LearningDesign):
    """The learner, which classifies and trains."""

    @property
    def own_packets(self) -> list[Packet]:
        return learner_packets(self.geometry.config, self.sample_words, self.raw)

    @property
    def registers(self) -> list[Register]:
        return common_registers(self.geometry, kind=1)

    def sequencer(self) -> Sequencer:
        return LearnerSequencer(self.geometry, self.raw, self.registers)

    @property
    def sequencer_latency(self) -> int:
        return head_class(self.geometry).LATENCY

    @property
    def lessons_per_step(self) -> int:
        return min(2, self.geometry.config.n_banks)

    @property
    def prediction_interval(self) -> int:
        """Between the results of predictions that come back to back and ask for no sums."""
        return self._interval(Datapath.evaluation_cycles(self.geometry, self.geometry.config.n_banks))
