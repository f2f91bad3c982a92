"""What the bandit's adaptive policy knows of its rewards as a whole. docs/bandits.md explains the rules."""

from __future__ import annotations

import enum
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
MAX_SHORTFALL = 0xFFFFFFFF
#: Until so many rewards have come, a shortfall shows only how unevenly they arrive.
YOUTH = 256
#: Each false alarm shifts the patience left by so many bits, up to so many times.
BITS_PER_ALARM, MAX_ALARMS = 3, 3
#: Where the mean reward is at least `SURE_REWARD`, so many misses in a row raise the alarm too.
SURE_REWARD, MISSES_IN_A_ROW = FULL_REWARD * 15 // 16, 8
#: A test's tally starts at the first of these. Above the second, the best arms have changed; below 0, they have not.
FIRST_TALLY, LAST_TALLY, MAX_TALLY = 40, 104, 255
#: A reward for a best arm takes the first from the tally, and a reward for another arm adds it. Where the mean reward
#: is at least `COMMON_REWARD`, that adds the second, so that a lead which has merely vanished is noticed too.
TALLY_STEP, LARGER_TALLY_STEP, COMMON_REWARD = 4, 5, FULL_REWARD * 3 // 8
#: The entries that each arm keeps when a test ends in a restart. Most of them came during the test.
KEPT_ENTRIES = 64


class Phase(enum.IntEnum):
    """After the first phase, the bandit also tries the arms that it thinks worse, and leaves its machine alone."""

    WATCHING = 0  #: `tally` counts the misses in a row.
    WAITING = 1  #: For the outcomes of the test's own choices, which show as two in a row of other arms.
    TESTING = 2  #: `tally` weighs the rewards of the other arms against those of the best.
    COLLAPSED = 3  #: Sure rewards have stopped. `tally` counts the rewards of other arms.

    @property
    def share_of_others(self) -> int:
        """The eighths of the choices that go to an arm that does not have the best score."""
        return (0, 4, 4, 7)[self]


class Trend(NamedTuple):
    """The state that all arms share. The defaults are those of a blank bandit."""

    rate: int = FULL_RATE // 2  #: The mean reward.
    rewards: int = 0  #: How many have come. The more there are, the less each moves `rate`.
    misses: int = 0  #: How many new entries were taught as unrewarded.
    shortfall: int = 0  #: How far the latest rewards have fallen short, in the units of a reward.
    restarts: int = 0  #: How often the bandit has started again. It wraps at 16 bits.
    tally: int = 0  #: See `Phase`.
    phase: int = Phase.WATCHING.value
    false_alarms: int = 0

    @classmethod
    def of(cls, cells: NDArray[np.int64]) -> Trend:
        """The trend in an array that the kernels update in place."""
        return cls(*cells.tolist())

    def cells(self) -> NDArray[np.int64]:
        return np.array(self, np.int64)

    def checked(self) -> Trend:
        limits = FULL_RATE, MAX_COUNT, MAX_COUNT, MAX_SHORTFALL, MAX_COUNT, MAX_TALLY, max(Phase), MAX_ALARMS
        for name, value, limit in zip(self._fields, self, limits, strict=True):
            whole(f"the trend's {name}", value, 0, limit)
        return self

    def margin(self, T: int) -> int:
        """The margin in force. It grows with the misses, so that steps shrink where rewards are noisy."""
        return min(MAX_T, T + MARGIN_PER_MISS * self.misses)

    def after_test(self, is_rewarded: bool, is_best: bool) -> Trend | None:
        """The trend after an outcome during a test, or None if the best arms have changed."""
        if self.phase == Phase.WAITING:
            if is_best or not self.tally:
                return self._replace(tally=int(not is_best))
            return self._replace(phase=Phase.TESTING.value, tally=FIRST_TALLY)
        if not is_rewarded:
            return self
        if self.phase == Phase.COLLAPSED:
            return self.after_false_alarm() if is_best else None if self.tally else self._replace(tally=1)
        step = LARGER_TALLY_STEP if self.rate >> RATE_EXTRA_BITS >= COMMON_REWARD else TALLY_STEP
        tally = self.tally + (-TALLY_STEP if is_best else step)
        return None if tally > LAST_TALLY else self.after_false_alarm() if tally < 0 else self._replace(tally=tally)

    def after_false_alarm(self) -> Trend:
        alarms = min(MAX_ALARMS, self.false_alarms + 1)
        return self._replace(shortfall=0, tally=0, phase=Phase.WATCHING.value, false_alarms=alarms)

    def after_alarm(self, patience: int) -> Trend:
        """The trend once the latest reward has been looked at: a test begins if rewards have fallen."""
        scale = BITS_PER_ALARM * self.false_alarms
        has_collapsed = self.rate >> RATE_EXTRA_BITS >= SURE_REWARD and self.tally >> scale >= MISSES_IN_A_ROW
        if not patience or not (has_collapsed or self.shortfall >> scale > patience * FULL_REWARD):
            return self
        if self.rewards < YOUTH:
            return self.after_false_alarm()
        return self._replace(phase=(Phase.COLLAPSED if has_collapsed else Phase.WAITING).value, tally=0)

    def restarted(self) -> Trend:
        return Trend(restarts=(self.restarts + 1) & MAX_COUNT, false_alarms=self.false_alarms)

    @property
    def kept_entries(self) -> int:
        """The entries that each arm keeps if this test ends in a restart."""
        return 1 if self.phase == Phase.COLLAPSED else KEPT_ENTRIES
