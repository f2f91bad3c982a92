"""The paper's baselines. Each has a model for each arm, and `choose` and `update` on a vector of numbers."""

from __future__ import annotations

import warnings

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy import special
from scipy.linalg import blas
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

Vector = NDArray[np.float64]


class _Baseline:
    epsilon = 0.0

    def __init__(self, n_arms: int, n_features: int, seed: int) -> None:
        self.rng = np.random.RandomState(seed)
        self.n_arms = n_arms
        self.contexts: list[list[Vector]] = [[] for _ in range(n_arms)]
        self.rewards: list[list[int]] = [[] for _ in range(n_arms)]

    def choose(self, x: Vector) -> int:
        if self.rng.random_sample() < self.epsilon:
            return int(self.rng.randint(self.n_arms))
        scores = self.scores(x)
        return int(self.rng.choice(np.flatnonzero(scores == scores.max())))

    def update(self, x: Vector, arm: int, reward: float) -> None:
        self.contexts[arm].append(x)
        self.rewards[arm].append(int(reward if reward in (0, 1) else self.rng.random_sample() < reward))

    def scores(self, x: Vector) -> Vector:
        return np.array([self.score(x, arm) for arm in range(self.n_arms)])

    def score(self, x: Vector, arm: int) -> float:
        raise NotImplementedError

    def base_rate(self, arm: int) -> float:
        """A draw from the posterior of an arm's mean reward: the score until it has seen both outcomes."""
        wins = sum(self.rewards[arm])
        return float(self.rng.beta(1 + wins, 1 + len(self.rewards[arm]) - wins))


class LinUCB(_Baseline):
    """Li, Chu, Langford and Schapire's disjoint model, with an intercept."""

    def __init__(self, n_arms: int, n_features: int, seed: int, alpha: float = 0.1) -> None:
        super().__init__(n_arms, n_features, seed)
        self.alpha = alpha
        self.inverses = [np.eye(n_features + 1, order="F") for _ in range(n_arms)]  # only the upper halves are kept
        self.moments = np.zeros((n_arms, n_features + 1))

    def score(self, x: Vector, arm: int) -> float:
        x = np.append(x, 1)
        solved = blas.dsymv(1, self.inverses[arm], x)
        return float(solved @ self.moments[arm] + self.alpha * np.sqrt(max(solved @ x, 0)))

    def update(self, x: Vector, arm: int, reward: float) -> None:
        x = np.append(x, 1)
        solved = blas.dsymv(1, self.inverses[arm], x)
        self.inverses[arm] = blas.dsyr(-1 / (1 + solved @ x), solved, a=self.inverses[arm], overwrite_a=True)
        self.moments[arm] += reward * x


class DiscountedLinUCB(_Baseline):
    """LinUCB in which every round shrinks the weight of all that came before, after Russac, Vernade and Cappé."""

    def __init__(self, n_arms: int, n_features: int, seed: int, alpha: float = 0.1, discount: float = 0.998) -> None:
        super().__init__(n_arms, n_features, seed)
        self.alpha, self.discount, self.ridge = alpha, discount, np.eye(n_features + 1)
        self.squares = np.zeros((n_arms, n_features + 1, n_features + 1))
        self.moments = np.zeros((n_arms, n_features + 1))

    def scores(self, x: Vector) -> Vector:
        x = np.append(x, 1)
        solved = np.linalg.solve(self.squares + self.ridge, x[None, :, None])[..., 0]
        return (solved * self.moments).sum(axis=1) + self.alpha * np.sqrt(np.maximum(solved @ x, 0))

    def update(self, x: Vector, arm: int, reward: float) -> None:
        x = np.append(x, 1)
        self.squares *= self.discount
        self.moments *= self.discount
        self.squares[arm] += np.outer(x, x)
        self.moments[arm] += reward * x


class Logistic(_Baseline):
    """Epsilon-greedy. An arm is fitted again to its whole history whenever that has grown by 5%."""

    epsilon = 0.1

    def __init__(self, n_arms: int, n_features: int, seed: int) -> None:
        super().__init__(n_arms, n_features, seed)
        self.models = [LogisticRegression(warm_start=True) for _ in range(n_arms)]
        self.fitted_on = [0] * n_arms

    def score(self, x: Vector, arm: int) -> float:
        model = self.models[arm]
        return special.expit(model.coef_[0] @ x + model.intercept_[0]) if self.fitted_on[arm] else self.base_rate(arm)

    def update(self, x: Vector, arm: int, reward: float) -> None:
        super().update(x, arm, reward)
        rewards = self.rewards[arm]
        if len(rewards) >= 1.05 * self.fitted_on[arm] and 0 < sum(rewards) < len(rewards):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                self.models[arm].fit(np.array(self.contexts[arm]), rewards)
            self.fitted_on[arm] = len(rewards)


class Network(_Baseline):
    """Epsilon-greedy, with 64 hidden units. Each reward brings a step on it and 31 entries of the arm's history."""

    epsilon = 0.1

    def __init__(self, n_arms: int, n_features: int, seed: int) -> None:
        super().__init__(n_arms, n_features, seed)
        self.models = [MLPClassifier((64,), learning_rate_init=0.005, random_state=self.rng) for _ in range(n_arms)]

    def score(self, x: Vector, arm: int) -> float:
        if not self.rewards[arm]:
            return 1.0
        (hidden, output), (hidden_bias, output_bias) = self.models[arm].coefs_, self.models[arm].intercepts_
        return special.expit(np.maximum(x @ hidden + hidden_bias, 0) @ output + output_bias)[0]

    def update(self, x: Vector, arm: int, reward: float) -> None:
        super().update(x, arm, reward)
        batch = [-1, *self.rng.randint(len(self.rewards[arm]), size=31)]
        X, y = (np.array([history[arm][i] for i in batch]) for history in (self.contexts, self.rewards))
        self.models[arm].partial_fit(X, y, classes=None if len(self.rewards[arm]) > 1 else [0, 1])


class TreeBootstrap(_Baseline):
    """Elmachtoub, McNellis, Oh and Petrik: every round, a new tree on a bootstrap of each arm's history."""

    def score(self, x: Vector, arm: int) -> float:
        rewards = self.rewards[arm]
        if not 0 < sum(rewards) < len(rewards):
            return self.base_rate(arm)
        copies = np.bincount(self.rng.randint(len(rewards), size=len(rewards)), minlength=len(rewards))
        tree = DecisionTreeClassifier(random_state=self.rng)
        with sklearn.config_context(skip_parameter_validation=True):
            tree.fit(np.array(self.contexts[arm], np.float32), np.array(rewards), copies, check_input=False)
        return float(tree.tree_.predict(x[None].astype(np.float32))[0, 1])


BASELINES = {
    "linucb": LinUCB,
    "discounted": DiscountedLinUCB,
    "tree": TreeBootstrap,
    "logistic": Logistic,
    "network": Network,
}
