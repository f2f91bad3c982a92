# amaranth: UnusedElaboratable=no
"""Everything that fixes a core that learns, and the sizes and cycle counts that follow without synthesis.

Cycle counts are with no stalls. The tests hold them to the simulated core.
"""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from typing import ClassVar

from tmhw.data.raw import RawInput
from tmhw.errors import InputError
from tmhw.hw.bus.ports import CoreCircuit
from tmhw.hw.bus.protocol import RESTORED_BY, WORD, Op, Packet, frame_words
from tmhw.hw.bus.receiver import Receiver
from tmhw.hw.bus.regmap import Register
from tmhw.hw.coalesced.datapath import CoalescedPlan
from tmhw.hw.coalesced.tiling import Tiling
from tmhw.hw.datapath.datapath import SeparatePlan
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.head import head_class
from tmhw.hw.datapath.plan import DatapathPlan
from tmhw.hw.input.sample_buffer import sample_words
from tmhw.hw.learning.core import LearningCircuit
from tmhw.hw.learning.guard import Guard, Standing
from tmhw.hw.learning.image_port import ImagePort, Section
from tmhw.hw.learning.learner import LearnerSequencer
from tmhw.hw.learning.packets import image_packets, learner_packets, state_packets, weight_packets
from tmhw.hw.learning.registers import common_registers
from tmhw.hw.learning.sequencer import Sequencer
from tmhw.hw.learning.state_port import StatePort
from tmhw.hw.learning.weight_port import CoalescedStatePort
from tmhw.hw.lib.fifo import Fifo
from tmhw.hw.lib.logic import index_bits
from tmhw.hw.lib.ram import Memory

_NEXT_STEP = 1  # the datapath is ready in the cycle after a step's last work


@dataclass(frozen=True)
class LearningDesign(ABC):
    """A kind of core that learns says what its own packets, registers and sequencer are. The rest is shared."""

    answers_when_blank: ClassVar[bool] = False
    #: Whether, if it is preloaded, its streams and DROP flags outlast a reset too.
    keeps_streams: ClassVar[bool] = False
    #: The bits of a reply that pass the guard at once.
    guarded_bits: ClassVar[int] = WORD
    cycles_per_request_word: ClassVar[int] = 1

    geometry: Geometry
    seed: int = 0  #: Gives the random streams their states after reset.
    raw: RawInput | None = None  #: The input stage, if there is one.
    tiling: Tiling | None = field(default=None, kw_only=True)  #: A machine with a window has one.
    #: What an image must bear. Without one, the core takes and gives its model only packet by packet.
    fingerprint: int | None = field(default=None, kw_only=True)

    @property
    def folding_options(self) -> dict[str, int]:
        """The options that give this folding."""
        return asdict(self.geometry.folding) | ({"places_per_cycle": self.tiling.places} if self.tiling else {})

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

    @property
    def datapath(self) -> DatapathPlan:
        return SeparatePlan(self.geometry)

    @property
    def shared_memories(self) -> list[Memory]:
        """The RAMs that any kind of core has for this machine: the datapath's, and the queues in and out."""
        requests = Memory(WORD, self.request_queue_words)
        replies = Memory(WORD + 1, self.reply_queue_words)
        return [ram._replace(depth=max(2, ram.depth)) for ram in (requests, replies, *self.datapath.memories)]

    @property
    def request_queue_words(self) -> int:
        return 1 << index_bits(self.queue_words + 3)

    @property
    def reply_queue_words(self) -> int:
        return 1 << index_bits(2 * self.geometry.config.n_banks + 4 + Guard.LATENCY)

    def state_port(self) -> StatePort:
        """A new circuit for the state port."""
        return StatePort(self.geometry, self.seed)

    @property
    def image_sections(self) -> list[Section]:
        """The reads whose replies make up an image, in order."""
        config = self.geometry.config
        sections = [Section(Op.READ_CLAUSE, config.n_pools, config.n_clauses), Section(Op.READ_STREAMS, config.n_pools)]
        return sections + [Section(Op.READ_WEIGHTS, 1, config.n_clauses)] * config.coalesced

    @property
    def image_words(self) -> int:
        """The length of the image that the core gives."""
        lengths = {packet.op: packet.length for packet in self.packets}
        reads = ((part.arguments * (part.indices or 1), RESTORED_BY[part.read]) for part in self.image_sections)
        return 2 * frame_words(self.geometry.config) + sum(count * lengths[write] for count, write in reads)

    def image_port(self) -> ImagePort | None:
        """A new circuit for the image port, if the core has one."""
        if self.fingerprint is None:
            return None
        return ImagePort(self.geometry, self.fingerprint, self.image_sections, [packet.op for packet in self.packets])

    def step_cycles(self, banks: int) -> int:
        """The most that the datapath takes for a training step which needs the sums of so many banks."""
        return self.datapath.evaluation_cycles(banks) + self.datapath.longest_feedback(self.lessons_per_step)

    @property
    def updated_lanes(self) -> int:
        """The automata that move in one cycle."""
        return self.geometry.lanes

    @property
    def first_standing(self) -> Standing:
        if self.geometry.preload is not None:
            return Standing.WHOLE
        return Standing.OWN if self.answers_when_blank else Standing.BLANK

    def circuit(self) -> CoreCircuit:
        """A new circuit for the whole core."""
        blocks = (
            self.sequencer(),
            self.datapath,
            self.state_port(),
            self.image_port(),
            Guard(self.first_standing, self.guarded_bits),
        )
        return LearningCircuit(*blocks, self.packets, self.registers, self.queue_words)

    @property
    def queue_words(self) -> int:
        """The receiver holds the longest packet, or two samples so that one can arrive while the other is used."""
        return max(2 * (1 + self.sample_words), *(packet.length for packet in self.packets))

    @property
    def sample_words(self) -> int:
        return sample_words(self.geometry.config.n_features, self.raw, self.geometry.config.window)

    @functools.cached_property
    def packets(self) -> list[Packet]:
        frames = [] if self.fingerprint is None else image_packets(self.geometry, self.fingerprint)
        weights = weight_packets(self.geometry.config) if self.geometry.config.coalesced else []
        return self.own_packets + state_packets(self.geometry.config) + frames + weights

    @property
    def result_latency(self) -> int:
        """From the last beat of a sample, on an idle core, to the last beat of its result."""
        gathering = 1 + self.sample_words
        evaluating = self.datapath.evaluation_cycles(self.geometry.config.n_banks)
        return Receiver.LATENCY + gathering + evaluating + self.sequencer_latency + Guard.LATENCY + Fifo.LATENCY

    @property
    def longest_step(self) -> int:
        """The most cycles between training steps that give no result."""
        return self._interval(self.step_cycles(self.lessons_per_step))

    @property
    def longest_step_with_result(self) -> int:
        """The most cycles between any training steps."""
        return self.longest_step

    @property
    def clearing_cycles(self) -> int:
        """The most cycles after reset before the first packet is acted on."""
        return StatePort.clearing_cycles(self.geometry)

    @property
    def longest_silence(self) -> int:
        """A generous bound on the cycles that can pass with no transfer: a queue full of the slowest packets.

        It also covers a whole image, for benches that see only whole packets.
        """
        g = self.geometry
        slowest_steps = self.most_steps_per_packet * (self.longest_step + 16) + self.result_latency
        slowest_state_packet = 8 * g.words * g.lanes + 100
        queued = 2 * max(packet.length for packet in self.packets)
        return self.clearing_cycles + 20 * self.image_words + queued * max(slowest_steps, slowest_state_packet)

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
        return common_registers(self.geometry, kind=1, fingerprint=self.fingerprint)

    def sequencer(self) -> Sequencer:
        return LearnerSequencer(self.geometry, self.raw, self.registers)

    @property
    def sequencer_latency(self) -> int:
        return head_class(self.geometry).LATENCY

    @property
    def lessons_per_step(self) -> int:
        return min(2, self.geometry.config.n_banks)

    @property
    def longest_step_with_result(self) -> int:
        """A step that gives a result evaluates every bank, and not just those that learn."""
        return self._interval(self.step_cycles(self.geometry.config.n_banks))

    @property
    def prediction_interval(self) -> int:
        """Between the results of predictions that come back to back and ask for no sums."""
        return self._interval(self.datapath.evaluation_cycles(self.geometry.config.n_banks))


@dataclass(frozen=True)
class CoalescedDesign(LearnerDesign):
    """The learner of a coalesced machine."""

    @property
    def datapath(self) -> DatapathPlan:
        return CoalescedPlan(self.geometry, self.tiling)

    def state_port(self) -> StatePort:
        return CoalescedStatePort(self.geometry, self.seed)


def learner_design(
    geometry: Geometry, seed: int = 0, raw: RawInput | None = None, places_per_cycle: int | None = None
) -> LearnerDesign:
    """The learner of any machine that has one."""
    config = geometry.config
    if config.window is None and places_per_cycle is not None:
        raise InputError("--places-per-cycle applies only to a model with a window")
    if config.coalesced:
        tiling = Tiling.choose(config.window, places_per_cycle) if config.window else None
        return CoalescedDesign(geometry, seed, raw, tiling=tiling)
    if config.window:
        raise InputError("a fast learner with a window must be coalesced; use --core compact or --core frozen")
    return LearnerDesign(geometry, seed, raw)
