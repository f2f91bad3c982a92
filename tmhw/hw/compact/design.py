# amaranth: UnusedElaboratable=no
"""Everything that fixes a compact learner, and the sizes and cycle counts that follow without synthesis."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from tmhw.hw.bus.protocol import WORD, Op, Packet
from tmhw.hw.bus.receiver import Receiver
from tmhw.hw.bus.regmap import Register
from tmhw.hw.compact.core import CompactCircuit
from tmhw.hw.compact.layout import Layout
from tmhw.hw.compact.port import CYCLES_PER_WORD, PacketPort
from tmhw.hw.compact.unfolder import Thresholder
from tmhw.hw.compact.watcher import watch_registers
from tmhw.hw.learning.design import LearnerDesign
from tmhw.hw.learning.guard import Guard
from tmhw.hw.lib.ram import Memory
from tmhw.model.lfsr import WORD_BITS
from tmhw.model.watch import MAX_RANK, Schedule

#: The cycles in which the matcher changes state, for a clause and for each row of places.
_CLAUSE_OVERHEAD, _ROW_OVERHEAD = 6, 4
#: In trained models, a row of places is left after about this many literals, and this share of the clauses learns.
_USUAL_LITERALS_A_ROW, _USUAL_SHARE_TAUGHT = 2, 0.03


@dataclass(frozen=True)
class CompactDesign(LearnerDesign):
    """The learner that is built for area. It has the packets and registers of the fast one.

    Its cycles depend on the model and the sample. The bounds here hold for any, and are far above what is usual.
    """

    keeps_streams = True
    guarded_bits = 1
    cycles_per_request_word = 3

    in_spram: bool = field(default=False, kw_only=True)

    @property
    def layout(self) -> Layout:
        return Layout(self.geometry, self.in_spram)

    @property
    def folding_options(self) -> dict[str, int]:
        return {"lanes": self.geometry.lanes}

    @property
    def updated_lanes(self) -> int:
        return 1

    def circuit(self) -> CompactCircuit:
        ops = [packet.op for packet in self.packets]
        port = PacketPort(self.layout, ops, self.fingerprint, self.seed, self.raw is not None)
        receiver = Receiver(self.packets, self.queue_words, is_slow=True)
        return CompactCircuit(receiver, port, Guard(self.first_standing, self.guarded_bits), self.registers, self.raw)

    @property
    def queue_words(self) -> int:
        return max(packet.length for packet in self.packets)

    @property
    def reply_queue_words(self) -> int:
        return 1

    @property
    def shared_memories(self) -> list[Memory]:
        return [Memory(WORD, self.request_queue_words), *self.layout.memories, *self.threshold_memories]

    @property
    def threshold_memories(self) -> list[Memory]:
        return Thresholder.memories(self.raw, self.layout)

    # Cycles

    def prediction_cycles(self, literals: float, worst: bool = False) -> int:
        """For clauses that include so many literals on average."""
        config = self.geometry.config
        voting = config.n_banks * config.n_clauses * (1 + (config.max_output if worst else (1 + config.max_output) / 2))
        evaluating = self.layout.stored_clauses * self._matching(literals, worst)
        return int(self._taking_sample + evaluating + voting + CYCLES_PER_WORD * (1 + config.n_banks * worst))

    def training_cycles(self, literals: float, worst: bool = False) -> int:
        """The same for a training step that gives no result."""
        config, layout, lessons = self.geometry.config, self.layout, self.lessons_per_step
        pools, matching = min(lessons, config.n_pools), self._matching(literals, worst)
        choosing = pools * config.choices_per_clause * (WORD_BITS + 3) + lessons * (1 + config.max_output)
        finding = 2 * (matching + layout.window.n_places * worst) * (config.window is not None)
        feedback = (4 if worst else 2) * config.n_literals + finding + matching * worst + config.n_banks + 12
        taught = lessons * (1 if worst else _USUAL_SHARE_TAUGHT) * feedback
        streams = 2 * (pools + 1) * (layout.n_streams + 1) * WORD
        return int(self._taking_sample + config.n_clauses * (pools * matching + choosing + taught) + streams)

    def _matching(self, literals: float, worst: bool) -> float:
        tried = literals if worst or self.geometry.config.counts_failures else min(literals, _USUAL_LITERALS_A_ROW)
        rows = self.layout.window.place_rows * (tried + _ROW_OVERHEAD) * (1 if worst else 0.7)
        return (
            self.layout.words + literals * (self.geometry.lanes > 1) * (1 if worst else 0.4) + rows + _CLAUSE_OVERHEAD
        )

    @property
    def _taking_sample(self) -> int:
        if self.raw:
            return 3 * (self.geometry.config.n_features + self.sample_words) + 20
        return self.sample_words * CYCLES_PER_WORD + 20

    @property
    def clearing_cycles(self) -> int:
        blanking = self.geometry.preload is None
        return Guard.WAKING_CYCLES + 2 + blanking * self.image_words * (CYCLES_PER_WORD + 1)

    @property
    def result_latency(self) -> int:
        return self.prediction_cycles(self.geometry.config.n_literals, worst=True)

    @property
    def longest_step(self) -> int:
        return self.training_cycles(self.geometry.config.n_literals, worst=True)

    @property
    def longest_step_with_result(self) -> int:
        return self.result_latency + self.longest_step

    @property
    def longest_silence(self) -> int:
        config = self.geometry.config
        slowest = max(
            self.longest_step_with_result, config.n_banks + config.n_clauses + self.queue_words * CYCLES_PER_WORD
        )
        return self.clearing_cycles + 2 * CYCLES_PER_WORD * self.image_words + self.request_queue_words * slowest


@dataclass(frozen=True)
class DetectorDesign(CompactDesign):
    """The compact core of a novelty detector."""

    schedule: Schedule = field(kw_only=True)

    @property
    def own_packets(self) -> list[Packet]:
        predict, train = super().own_packets
        reply = "with SUMS, the score; then the decision, or 2 before phase 2; none with QUIET"
        watch = replace(predict, op=Op.WATCH, flags=train.flags, reply=reply)
        return [predict, replace(train, argument="0 or 1, which is not used"), watch]

    @property
    def registers(self) -> list[Register]:
        level = {"doc": "The alarm level", "loadable": True}
        common = [replace(one, **level) if one.name == "MARGIN" else one for one in super().registers]  # type: ignore[arg-type]
        return common + watch_registers(self.layout, self.schedule)

    def prediction_cycles(self, literals: float, worst: bool = False) -> int:
        measuring = self.layout.stored_clauses * (self._matching(literals, True) + 1)
        return int(self._taking_sample + measuring + 2 * (CYCLES_PER_WORD + MAX_RANK * worst))

    def training_cycles(self, literals: float, worst: bool = False) -> int:
        config, streams = self.geometry.config, 2 * (self.layout.n_streams + 1) * WORD
        return self.prediction_cycles(literals, worst) + 2 * config.n_clauses + 4 * config.n_literals + streams + 20
