"""What the bandit's adaptive policy knows of its rewards as a whole. docs/bandits.md explains the rules."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tmhw._util.checks import whole
from tmhw.model.config import FULL_REWARD, MAX_T

#: The mean reward is kept with this many more fractional bits than a reward has.
RATE_EXTRA_BITS = 16
FULL_RATE = FULL_REWARD << RATE_EXTRA_BITS
MAX_COUNT = 0xFFFF  #: `rewards` and `misses` stop here.
MAX_PATIENCE = 0xFFFF
MARGIN_PER_MISS = 8
_MAX_WORD = 0xFFFFFFFF


class Trend(NamedTuple):
    """The state that all arms share. The defaults are those of a blank bandit."""

    rate: int = FULL_RATE // 2  #: The mean reward.
    rewards: int = 0  #: How many have come. The more there are, the less each moves `rate`.
    misses: int = 0  #: How many new entries were taught as unrewarded.
    shortfall: int = 0  #: How far the latest rewards have fallen short, in the units of a reward.
    restarts: int = 0  #: How often the bandit has started again. It wraps at 32 bits.

    @classmethod
    def of(cls, cells: NDArray[np.int64]) -> Trend:
        """The trend in an array that the kernels update in place."""
        return cls(*cells.tolist())

    def cells(self) -> NDArray[np.int64]:
        return np.array(self, np.int64)

    def checked(self) -> Trend:
        limits = FULL_RATE, MAX_COUNT, MAX_COUNT, _MAX_WORD, _MAX_WORD
        for name, value, limit in zip(self._fields, self, limits, strict=True):
            whole(f"the trend's {name}", value, 0, limit)
        return self

    def margin(self, T: int) -> int:
        """The margin in force. It grows with the misses, so that steps shrink where rewards are noisy."""
        return min(MAX_T, T + MARGIN_PER_MISS * self.misses)
