"""The two ways in which a log makes every estimate wrong: its chances are not what it says, or it was learnt from."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.ensemble import ExtraTreesClassifier

from tmhw.bandit.log import Log, chances_in
from tmhw.bandit.settings import reward_units
from tmhw.bandit.trained import TrainedBandit
from tmhw.engine.native import Bits
from tmhw.errors import InputError

#: A log is refused if one that is sound would look so less often than this.
_CHANCE = 1e-4
_MOST_ROUNDS = 20_000
#: A stretch of rounds with so many bits of information does not come twice by chance.
_TELLING_BITS = 64


def check_equal_chances(log: Log, bits: Bits, agreement: NDArray[np.float64] | None = None) -> None:
    """Refuse a log that has no probabilities, if its arms were not played at random.

    `agreement` is, for each round, the chance that some policy gives to the logged arm.
    """
    if log.probabilities is not None:
        return
    arms, chance = np.unique(list(map(str, log.arms)), return_inverse=True)[1], chances_in(log)[0]
    counts = np.bincount(arms, minlength=round(1 / chance))
    tails = [stats.chisquare(counts).pvalue, _chance_of_guessing(bits[-_MOST_ROUNDS:], arms[-_MOST_ROUNDS:], chance)]
    if agreement is not None:
        tails.append(stats.binom.sf(np.floor(agreement.sum()) - 1, len(log), chance))
    if min(tails) < _CHANCE:
        raise InputError(
            "the log has no probabilities, and its arms were clearly not played with equal chances, so any estimate "
            "from it would be wrong. Log each arm's probability, or name their column with --probability-column"
        )


def _chance_of_guessing(bits: Bits, arms: NDArray[np.intp], chance: float) -> float:
    """How likely it is that arms which do not depend on the contexts could be guessed from them so well."""
    forest = ExtraTreesClassifier(20, min_samples_leaf=10, max_leaf_nodes=256, random_state=0).fit(bits[::2], arms[::2])
    right = np.count_nonzero(forest.predict(bits[1::2]) == arms[1::2])
    return float(stats.binom.sf(right - 1, len(arms) // 2, chance))


def check_not_learnt(bandit: TrainedBandit, log: Log, bits: Bits, played: NDArray[np.integer]) -> None:
    """Refuse a log that shares a long stretch of some arm's rounds with the bandit's history."""
    limits = bandit.settings.reward_range
    rewards = np.array([reward_units(reward, limits) for reward in log.rewards.clip(*limits).tolist()], np.uint16)
    for arm in np.unique(played[played >= 0]):
        parts = [(bits[played == arm], rewards[played == arm]), bandit.history.entries(arm)]
        rows = [np.column_stack([np.packbits(contexts, axis=1), paid]) for contexts, paid in parts]
        _, kinds, counts = np.unique(np.vstack(rows), return_inverse=True, return_counts=True, axis=0)
        logged, learnt = np.split(kinds.ravel().astype(np.uint32), [len(rows[0])])
        surprise = np.log2(len(kinds) / counts)
        if _shares_a_stretch(logged, learnt, surprise) or _shares_a_stretch(learnt, logged, surprise):
            raise InputError(
                "the bandit has learnt from rounds of this log, so an estimate from it would flatter the bandit. "
                "Evaluate it on later rounds"
            )


def _shares_a_stretch(one: NDArray[np.uint32], other: NDArray[np.uint32], surprise: NDArray[np.float64]) -> bool:
    information, text = np.append(0, surprise[one].cumsum()), other.tobytes()
    starts = np.linspace(0, len(one), 16, endpoint=False).astype(int)
    ends = np.searchsorted(information, information[starts] + _TELLING_BITS)
    return any(one[start:end].tobytes() in text for start, end in zip(starts, ends, strict=True) if end <= len(one))
