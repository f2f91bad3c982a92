# amaranth: UnusedElaboratable=no
"""Everything that fixes a bandit core: its policy, packets and registers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from tmhw.hw.bandit.adaptive import AdaptiveSequencer
from tmhw.hw.bandit.sequencer import REWARD_BITS, TAG_BITS, BanditSequencer
from tmhw.hw.bandit.trend import TREND_WORDS
from tmhw.hw.bus.protocol import Field, Flag, Op, Packet, words_for
from tmhw.hw.bus.regmap import Register
from tmhw.hw.learning.design import LearningDesign
from tmhw.hw.learning.image_port import Section
from tmhw.hw.learning.packets import NO_FLAGS, sample_limits, written
from tmhw.hw.learning.registers import common_registers
from tmhw.hw.learning.restarting_port import RestartingStatePort
from tmhw.hw.learning.sequencer import Sequencer
from tmhw.hw.learning.state_port import StatePort
from tmhw.model.config import FULL_REWARD
from tmhw.model.trend import FULL_RATE, MAX_PATIENCE, Trend

MAX_REPLAYS = 255


@dataclass(frozen=True)
class Replay:
    """The policy that the core plays."""

    exploration: int  #: Epsilon times 65536.
    replays: int  #: Steps from the history after each reward.
    history: int  #: Entries that each arm remembers.
    pending: int  #: Decisions that can wait for their rewards; a power of two.


@dataclass(frozen=True)
class BanditDesign(LearningDesign):
    """The bandit, which decides, takes rewards and replays them.

    A decision takes `result_latency` cycles, and as many more as the number of the arm that it picks.
    """

    answers_when_blank = True  # It learns only from its own decisions.

    replay: Replay = field(kw_only=True)
    #: For a preloaded core, each arm's entries, oldest first, as `HistoryRam` stores them.
    entries: Sequence[Sequence[int]] | None = field(default=None, kw_only=True, compare=False)

    @property
    def own_packets(self) -> list[Packet]:
        config, limits = self.geometry.config, sample_limits(self.raw)
        arms, context_words = config.n_banks, words_for(config.n_features)
        reward, reward_limits = f"reward from 0 to {FULL_REWARD}", (Field(0, FULL_REWARD),)
        decision = "with SUMS, each arm's vote; then the arm in 15:0 and a tag in 31:16"
        age, age_limits = "age of an entry, 0 for the newest", (Field(0, (1 << REWARD_BITS) - 1),)
        entry = "the number of entries; then that entry's reward and context bits, or zeros"
        remembered = f"{reward}; then context bits"
        images = self.fingerprint is not None
        remember_flags = Flag.DROP if images else NO_FLAGS
        remembered += "; with DROP it acts as FORGET" * images
        packets = [
            Packet(Op.DECIDE, 1 + self.sample_words, "0", 1, Flag.SUMS, "sample", decision, limits, limits),
            Packet(Op.REWARD, 2, "tag", 1 << TAG_BITS, NO_FLAGS, reward, first_word=reward_limits),
            written(Op.REMEMBER, 2 + context_words, "arm", arms, remember_flags, remembered, first_word=reward_limits),
            written(Op.FORGET, 1, "arm", arms, NO_FLAGS, "none"),
            Packet(Op.READ_HISTORY, 2, "arm", arms, NO_FLAGS, age, entry, age_limits),
        ]
        if images:
            place, reply = "place, 0 for the oldest of a full history", "its REMEMBER packet, with DROP if it is empty"
            places = (Field(0, self.replay.history - 1),)
            packets.append(Packet(Op.READ_ENTRY, 2, "arm", arms, NO_FLAGS, place, reply, places))
        return packets

    @property
    def image_sections(self) -> list[Section]:
        return [*super().image_sections, Section(Op.READ_ENTRY, self.geometry.config.n_banks, self.replay.history)]

    @property
    def registers(self) -> list[Register]:
        replay = self.replay
        return [
            *common_registers(self.geometry, kind=2, fingerprint=self.fingerprint),
            Register("EPSILON", 0x40, "rw", "The chance of exploring, times 65536", replay.exploration, 1 << 16),
            Register("REPLAYS", 0x44, "rw", "Replayed steps after each reward", replay.replays, MAX_REPLAYS),
            Register("HISTORY", 0x48, "const", "Entries that each arm remembers", replay.history),
            Register("PENDING", 0x4C, "const", "Decisions that can wait for a reward", replay.pending),
        ]

    def sequencer(self) -> Sequencer:
        return BanditSequencer(
            self.geometry, self.raw, self.registers, self.replay.history, self.replay.pending, self.entries
        )

    @property
    def sequencer_latency(self) -> int:
        return BanditSequencer.LATENCY

    @property
    def lessons_per_step(self) -> int:
        return 1

    @property
    def most_steps_per_packet(self) -> int:
        return 1 + self.replay.replays


@dataclass(frozen=True)
class AdaptiveDesign(BanditDesign):
    """The bandit of the adaptive policy. Its geometry must have a growing margin."""

    patience: int = field(kw_only=True)
    trend: Trend = field(kw_only=True)  #: After reset.

    @property
    def own_packets(self) -> list[Packet]:
        words = (
            "the mean reward times 2^31; the count of rewards in 15:0 and of misses in 31:16; shortfall; "
            "restarts in 15:0, the tally in 23:16, the phase in 25:24 and false alarms in 27:26"
        )
        rate = (Field(0, FULL_RATE),)
        return [
            *super().own_packets,
            written(Op.WRITE_TREND, 1 + TREND_WORDS, "0", 1, NO_FLAGS, words, first_word=rate),
            Packet(Op.READ_TREND, 1, "0", 1, NO_FLAGS, "none", "the WRITE_TREND packet that restores it"),
        ]

    @property
    def image_sections(self) -> list[Section]:
        return [*super().image_sections, Section(Op.READ_TREND, 1)]

    @property
    def registers(self) -> list[Register]:
        meaning = "It tests the arms once rewards have fallen short by this many; 0 is never"
        return [*super().registers, Register("PATIENCE", 0x50, "rw", meaning, self.patience, MAX_PATIENCE)]

    def sequencer(self) -> Sequencer:
        sizes = self.replay.history, self.replay.pending
        return AdaptiveSequencer(self.geometry, self.raw, self.registers, *sizes, self.entries, self.trend)

    def state_port(self) -> StatePort:
        return RestartingStatePort(self.geometry, self.seed)

    @property
    def sequencer_latency(self) -> int:
        return AdaptiveSequencer.LATENCY

    @property
    def most_steps_per_packet(self) -> int:
        """A reward that causes a restart takes as long as the clearing after a reset."""
        return max(super().most_steps_per_packet, 2 + (self.result_latency + self.clearing_cycles) // self.longest_step)
