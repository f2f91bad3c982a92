"""Off-policy evaluation: what a bandit would have earned on the rounds of another policy's log.

The estimators are those of Li, Chu, Langford and Wang (replay), Horvitz and Thompson (inverse propensity scores),
Swaminathan and Joachims (self-normalised), and Dudík, Langford and Li (doubly robust).
"""

from __future__ import annotations

import warnings
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.linear_model import Ridge

from tmhw._util.checks import real, whole
from tmhw.bandit.contexts import bits_of_many
from tmhw.bandit.log import Log, arms_as, chances_in
from tmhw.bandit.log_checks import check_equal_chances, check_not_learnt
from tmhw.bandit.policy import TsetlinBandit
from tmhw.bandit.trained import TrainedBandit
from tmhw.engine.native import Bits
from tmhw.errors import InputError
from tmhw.model.config import MAX_SEED
from tmhw.model.trained import trained_model

Numbers = NDArray[np.float64]

#: Rounds that count as fewer than so many of equal weight give no estimate.
_ENOUGH_ROUNDS = 20
#: Nor does a log that is silent on more than this share of the bandit's choices.
_MOST_UNSEEN = 0.1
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

    The bandit does not change. A log that it has learnt from is refused, and so is one without probabilities whose
    arms were not played at random. An estimate that the log cannot support is NaN, and a warning says why.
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
    agreement, rewards = (played >= 0) * chances[rounds, played], log.rewards
    check_not_learnt(cast(TrainedBandit, trained_model(bandit)), log, bits, played)
    check_equal_chances(log, bits, agreement)
    weights = agreement / chances_in(log)
    unseen, count = _unseen_share(log, played, chances, weights), _effective_count(weights)
    if unseen > _MOST_UNSEEN:
        warnings.warn(
            f"there are no estimates: the log had no chance of {min(unseen, 1):.0%} of the bandit's choices, or else "
            "its probabilities are wrong",
            stacklevel=2,
        )
    elif count < _ENOUGH_ROUNDS:
        warnings.warn(
            f"there are no estimates: the log's rounds count as only {count:.0f} for this bandit", stacklevel=2
        )

    modelled = _modelled_rewards(bits, played, rewards, bandit.n_arms, rng)
    replayed = rewards[rng.random_sample(len(log)) * weights.max() < weights]
    terms = {
        "replay": (replayed, len(replayed)),
        "ips": (weights * rewards, count),
        "snips": (_self_normalised(weights, rewards), count),
        "doubly_robust": ((chances * modelled).sum(axis=1) + weights * (rewards - modelled[rounds, played]), count),
    }
    limits = min(bandit.reward_range[0], rewards.min()), max(bandit.reward_range[1], rewards.max())
    return {name: _mean_of(*both, unseen, limits, confidence) for name, both in terms.items()}


def _mean_of(terms: Numbers, count: float, unseen: float, limits: tuple[float, float], confidence: float) -> Estimate:
    """The terms count as `count` rounds of equal weight, and say nothing of the share `unseen` of the choices."""
    if count < _ENOUGH_ROUNDS or unseen > _MOST_UNSEEN:
        return Estimate(np.nan, np.nan, np.nan)
    mean, z, span = float(terms.mean()), stats.t.ppf((1 + confidence) / 2, count - 1), limits[1] - limits[0]
    # As in Wilson's interval, a few rounds of each extreme are allowed for, though none may have been seen.
    pull = z**2 / (count + z**2)
    middle = mean + pull * (sum(limits) / 2 - mean)
    reach = np.hypot(z * terms.std(ddof=1) / np.sqrt(len(terms)), pull * span / 2) + unseen * max(span, *np.abs(limits))
    return Estimate(mean, float(min(mean, middle - reach)), float(max(mean, middle + reach)))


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


def _unseen_share(log: Log, played: NDArray[np.integer], chances: Numbers, weights: Numbers) -> float:
    """The share of the bandit's choices that the log had no chance of. If there are none, the weights average 1."""
    never_played = chances[:, np.bincount(played[played >= 0], minlength=chances.shape[1]) == 0].sum(axis=1)
    passed_over = (1 - weights) * (chances_in(log) == 1)
    miss, error = abs(weights.mean() - 1), weights.std() / np.sqrt(len(weights))
    return float(max(np.maximum(never_played, passed_over).mean(), miss * (miss > 3 * error and weights.any())))
