"""A trained bandit as one plain value."""

from __future__ import annotations

import copy
import dataclasses
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tmhw.bandit.history import History
from tmhw.bandit.settings import Settings
from tmhw.model.trained import TrainedModel
from tmhw.model.trend import Trend


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainedBandit(TrainedModel):
    """A machine with a bank for each arm, what the arms have seen, and how they are played. Labels are their names."""

    history: History
    #: The cells of a `Trend`. Only the adaptive policy changes them.
    trend: NDArray[np.int64]
    settings: Settings

    def copy(self) -> Self:
        return dataclasses.replace(super().copy(), history=copy.deepcopy(self.history), trend=self.trend.copy())

    def blank(self) -> Self:
        empty = History(self.settings.n_arms, self.history.capacity, self.history.n_features)
        return dataclasses.replace(super().blank(), history=empty, trend=Trend().cells())
