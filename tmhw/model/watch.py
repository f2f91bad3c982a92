"""How a novelty detector runs with no host: it learns, sets its level, and then watches. This is the specification."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import NamedTuple

MAX_SAMPLES, MAX_RANK = (1 << 16) - 1, 255
#: The decision on a sample that comes before the level is set.
NOT_YET = 2


class Phase(enum.IntEnum):
    LEARNING = 0
    SETTING_LEVEL = 1
    WATCHING = 2


class Schedule(NamedTuple):
    """A core has each of these in a register."""

    learn_samples: int
    level_samples: int
    #: The level is just above the score of this rank among those samples, the highest being 1.
    level_rank: int
    #: While it watches, it learns from one in so many of the samples that raise no alarm. 0 is none.
    pace: int = 0


@dataclass
class Watch:
    schedule: Schedule
    level: int
    phase: Phase = Phase.LEARNING
    alarm: bool = False
    count: int = 0
    highest: list[int] = field(default_factory=list)

    def step(self, score: int, frozen: bool = False) -> tuple[int, bool]:
        """The decision on a sample of this score, and whether to learn it. While frozen, only `alarm` changes."""
        if self.phase == Phase.WATCHING:
            self.alarm = score >= self.level
            counts = not (frozen or self.alarm or not self.schedule.pace)
            return int(self.alarm), counts and self._has_counted(self.schedule.pace)
        if frozen:
            return NOT_YET, False
        if self.phase == Phase.LEARNING:
            self.phase = Phase(self.phase + self._has_counted(self.schedule.learn_samples))
            return NOT_YET, True
        rank = self.schedule.level_rank
        self.highest = sorted([score, *(self.highest if self.count else [0] * rank)], reverse=True)[:rank]
        if self._has_counted(self.schedule.level_samples):
            self.phase, self.level = Phase.WATCHING, self.highest[-1] + 1
        return NOT_YET, False

    def _has_counted(self, samples: int) -> bool:
        self.count = 0 if self.count + 1 >= samples else self.count + 1
        return not self.count
