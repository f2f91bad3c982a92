"""A bandit's parameters: their defaults for each policy, and their limits."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real

import numpy as np

from tmhw._util.checks import one_of, real, whole
from tmhw._util.json_values import JsonObject
from tmhw.answers.head import MAX_CLASSES, ArgmaxHead
from tmhw.bandit.history import MAX_HISTORY
from tmhw.errors import InputError
from tmhw.model.config import FULL_REWARD, MAX_SEED, Config
from tmhw.model.trend import MAX_PATIENCE

_LARGEST_REWARD = 1e300


#: The parameters in which each policy departs from the defaults of `Settings`, unless the user sets them.
DEFAULTS: dict[str, JsonObject] = {
    "replay": {"replays": 12, "history": 2048},
    "epsilon": {"epsilon": 0.1},
    "thompson": {"history": MAX_HISTORY},
    "adaptive": {"replays": 16, "history": 8192, "n_clauses": 300, "s": 5.0, "patience": 12},
}
POLICIES = tuple(DEFAULTS)
#: The adaptive policy's s makes long clauses, which suit a few noisy bits. On many bits, this budget keeps them short.
_ADAPTIVE_LITERALS = 8


@dataclass(frozen=True)
class Settings:
    """`TsetlinBandit` explains these. Here every one has a value."""

    n_arms: int
    policy: str
    refit: str
    epochs: int
    T: int
    state_bits: int
    boost_true_positive: bool
    random_state: int
    reward_range: tuple[float, float]
    epsilon: float = 0.0
    replays: int = 0
    history: int = 1
    n_clauses: int = 200
    s: float = 2.0
    patience: int = 0

    def __post_init__(self) -> None:
        if self.replays and self.policy not in ("replay", "adaptive"):
            raise InputError(f"replays belongs to the policies 'replay' and 'adaptive', not to {self.policy!r}")
        if self.patience and not self.adapts:
            raise InputError(f"patience belongs to the policy 'adaptive', not to {self.policy!r}")
        shape = self._config(1, 2)
        checked = {
            "n_arms": whole("n_arms", self.n_arms, 2, MAX_CLASSES),
            "epsilon": real("epsilon", self.epsilon, 0, 1),
            "replays": whole("replays", self.replays, 0, 255),
            "history": whole("history", self.history, 1, MAX_HISTORY),
            "refit": one_of("refit", self.refit, ("warm", "fresh")),
            "epochs": whole("epochs", self.epochs, 1, 1000),
            "random_state": whole("random_state", self.random_state, 0, MAX_SEED),
            "patience": whole("patience", self.patience, 0, MAX_PATIENCE),
            "reward_range": _checked_range(self.reward_range),
            **{name: getattr(shape, name) for name in ("n_clauses", "T", "s", "state_bits", "boost_true_positive")},
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @property
    def adapts(self) -> bool:
        return self.policy == "adaptive"

    @property
    def exploration(self) -> int:
        """Epsilon in units of 1/65,536."""
        return round(self.epsilon * (1 << 16))

    def config(self, n_features: int) -> Config:
        """The machine, which has a bank for each arm. Stored bandits depend on each value here."""
        return self._config(n_features, self.n_arms)

    def _config(self, n_features: int, n_arms: int) -> Config:
        rule = self.n_clauses, self.T, self.s, self.state_bits, True, self.boost_true_positive
        budget = _ADAPTIVE_LITERALS if self.adapts else None
        return Config(n_features, ArgmaxHead(n_arms), *rule, 12, 1, budget, tolerance=None, coalesced=False)


def reward_units(reward: float, reward_range: tuple[float, float]) -> int:
    """A reward as its place in the range, from 0 to `FULL_REWARD`."""
    low, high = reward_range
    if type(reward) is not float or not low <= reward <= high:
        reward = real("reward", reward.item() if isinstance(reward, np.bool_) else reward, low, high)
    return round((reward - low) / (high - low) * FULL_REWARD)


def _checked_range(limits: object) -> tuple[float, float]:
    pair = list(limits) if isinstance(limits, tuple | list | np.ndarray) else []
    numbers = [float(limit) for limit in pair if isinstance(limit, Real)]
    if not len(pair) == len(numbers) == 2 or not -_LARGEST_REWARD <= numbers[0] < numbers[1] <= _LARGEST_REWARD:
        raise InputError(f"reward_range must be two finite numbers, the lower one first; got {limits!r}")
    return numbers[0], numbers[1]
