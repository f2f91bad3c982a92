"""A trained bandit as one plain value."""

from __future__ import annotations

import copy
import dataclasses
from dataclasses import dataclass
from typing import Self

from tmhw.bandit.history import History
from tmhw.model.trained import TrainedModel


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainedBandit(TrainedModel):
    """A machine with a bank for each arm, what the arms have seen, and how they are played. Labels are arm numbers."""

    history: History
    #: "replay", "epsilon" or "thompson".
    policy: str
    #: The chance of a uniform pick, in units of 1/65,536.
    exploration: int
    #: The entries of its history that an arm trains on again after each reward.
    replays: int

    def copy(self) -> Self:
        return dataclasses.replace(super().copy(), history=copy.deepcopy(self.history))

    def blank(self) -> Self:
        empty = History(len(self.labels), self.history.capacity, self.history.n_features)
        return dataclasses.replace(super().blank(), history=empty)
