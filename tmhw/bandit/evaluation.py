"""Off-policy evaluation: what a bandit would have earned on the rounds of another policy's log.

The estimators are those of Li, Chu, Langford and Wang (replay), Horvitz and Thompson (inverse propensity scores),
Swaminathan and Joachims (self-normalised), and Dudík, Langford and Li (doubly robust).
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.linear_model import Ridge

from tmhw._util.checks import real, whole
from tmhw.bandit.contexts import bits_of_many
from tmhw.bandit.log import Log, arms_as, chances_in, doubt_of_equal_chances
from tmhw.bandit.policy import TsetlinBandit
from tmhw.engine.native import Bits
from tmhw.errors import InputError
from tmhw.model.config import MAX_SEED

Numbers = NDArray[np.float64]

#: Below these, the normal approximation behind the intervals is not to be trusted.
_ENOUGH_ROWS, _ENOUGH_OF_EACH_OUTCOME = 100, 10
#: The weights' mean should be 1. It is in doubt if it misses that by this many standard errors, and by 2%.
_WEIGHT_ERRORS = 4
_RIDGE_PENALTY = 30.0


class Estimate(NamedTuple):
    """A mean reward a round, and the ends of its confidence interval."""

    value: float
    low: float
    high: float


def evaluate(
    bandit: TsetlinBandit, log: Log, *, confidence: float = 0.95, random_state: int = 0
) -> dict[str, Estimate]:
    """The mean reward of the bandit as it is now, by "replay", "ips", "snips" and "doubly_robust".

    The bandit does not change, and must not have learnt from these rounds. There is a warning for each way in which
    the log cannot support the estimates. An estimate that no round bears on is NaN.
    """
    confidence = real("confidence", confidence, 0.5, 0.9999)
    rng = np.random.RandomState(whole("random_state", random_state, 0, MAX_SEED))
    if len(log) < 2:
        raise InputError(f"an estimate needs at least two rounds; the log has {len(log)}")
    bits = bits_of_many(log.contexts, bandit.booleanizer)
    positions = {arm: position for position, arm in enumerate(bandit.arms)}
    played = np.array([positions.get(arm, -1) for arm in arms_as(log, bandit.arms)])
    if (played < 0).all():
        raise InputError(
            f"no arm in the log, such as {log.arms[0]!r}, is among the bandit's, such as {bandit.arms[0]!r}"
        )
    chances, rounds = np.array([bandit.probabilities(row) for row in bits]), np.arange(len(log))
    weights, rewards = (played >= 0) * chances[rounds, played] / chances_in(log), log.rewards
    for doubt in _doubts(bandit, log, played, chances, weights):
        warnings.warn(f"the log may not support the estimates: {doubt}", stacklevel=2)

    modelled = _modelled_rewards(bits, played, rewards, bandit.n_arms, rng)
    terms = {
        "replay": rewards[rng.random_sample(len(log)) * weights.max() < weights],
        "ips": weights * rewards,
        "snips": _self_normalised(weights, rewards),
        "doubly_robust": (chances * modelled).sum(axis=1) + weights * (rewards - modelled[rounds, played]),
    }
    return {name: _mean_of(values, confidence) for name, values in terms.items()}


def _mean_of(terms: Numbers, confidence: float) -> Estimate:
    if len(terms) < 2:
        return Estimate(np.nan, np.nan, np.nan)
    mean = float(terms.mean())
    reach = float(stats.t.ppf((1 + confidence) / 2, len(terms) - 1) * terms.std(ddof=1) / np.sqrt(len(terms)))
    return Estimate(mean, mean - reach, mean + reach)


def _self_normalised(weights: Numbers, rewards: Numbers) -> Numbers:
    """Terms whose mean is the weighted mean reward, and whose spread is its spread by the delta method."""
    if not weights.any():
        return np.empty(0)
    value = weights @ rewards / weights.sum()
    return value + weights * (rewards - value) / weights.mean()


def _modelled_rewards(
    bits: Bits, played: NDArray[np.integer], rewards: Numbers, n_arms: int, rng: np.random.RandomState
) -> Numbers:
    """Each arm's reward in each round, by a ridge regression that was fitted on the other half of the rounds."""
    modelled, halves = np.empty((len(bits), n_arms)), rng.permutation(len(bits)) % 2 == 0
    for half in (halves, ~halves):
        modelled[~half], others = rewards[half].mean(), bits[~half].astype(np.float32)
        for arm in range(n_arms):
            if (own := half & (played == arm)).sum() >= 2:
                model = Ridge(_RIDGE_PENALTY).fit(bits[own].astype(np.float32), rewards[own])
                modelled[~half, arm] = model.predict(others)
    return modelled


def _effective_count(weights: Numbers) -> float:
    """As many rounds of equal weight would be as informative."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def _doubts(
    bandit: TsetlinBandit, log: Log, played: NDArray[np.integer], chances: Numbers, weights: Numbers
) -> Iterator[str]:
    counts = np.bincount(played[played >= 0], minlength=bandit.n_arms)
    for arm in np.flatnonzero((counts == 0) & chances.any(axis=0))[:1]:
        yield f"the bandit plays {bandit.arms[arm]!r} in {chances[:, arm].mean():.1%} of rounds, and the log never does"
    if doubt := doubt_of_equal_chances(log):
        yield doubt
    if (effective := _effective_count(weights)) < _ENOUGH_ROWS:
        yield f"its {len(log):,} rounds count as only {effective:.0f} for this bandit"
    else:
        above_and_below = (log.rewards > log.rewards.min(), log.rewards < log.rewards.max())
        if (rarer := min(_effective_count(weights * side) for side in above_and_below)) < _ENOUGH_OF_EACH_OUTCOME:
            yield f"the rounds that bear on this bandit hold the rarer outcome only about {rarer:.0f} times"
    if abs(weights.mean() - 1) > max(0.02, _WEIGHT_ERRORS * weights.std() / np.sqrt(len(weights))):
        yield (
            f"the weights have a mean of {weights.mean():.2f} where 1 is expected. Either its probabilities are wrong, "
            "or it had no chance of some choices that the bandit makes"
        )
