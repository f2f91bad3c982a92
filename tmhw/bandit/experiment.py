"""Independent seeded runs of a policy on a task, and their table and picture."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tmhw._util import figures
from tmhw._util.checks import one_of, whole
from tmhw._util.parallel import run_jobs
from tmhw.bandit.baselines import BASELINES
from tmhw.bandit.policy import POLICIES, TsetlinBandit
from tmhw.bandit.tasks import Task
from tmhw.data.booleanizer import Booleanizer

MAX_ROUNDS = 10_000_000


class Policy(Protocol):
    """A `TsetlinBandit`, or one of the baselines."""

    def choose(self, context: NDArray[Any], /) -> int: ...

    def update(self, context: NDArray[Any], arm: int, reward: float, /) -> None: ...


@dataclass(frozen=True)
class Entrant:
    """A policy or baseline under a name, with its settings and, for a Tsetlin policy, the booleanizer's."""

    name: str
    policy: str
    settings: dict[str, Any] = field(default_factory=dict)
    booleanizer: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Result:
    """`regret` is cumulative wrong picks, as (runs, rounds). `last` is the last run's bandit, if a Tsetlin one."""

    task: str
    name: str
    regret: NDArray[Any]
    last: TsetlinBandit | None = None

    def row(self) -> dict[str, object]:
        runs, rounds = self.regret.shape
        mean, error = (float(values[-1]) for values in self.curve())
        return {"task": self.task, "policy": self.name, "runs": runs, "rounds": rounds, "regret": mean, "error": error}

    def curve(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The mean and its standard error."""
        runs = len(self.regret)
        return self.regret.mean(axis=0), self.regret.std(axis=0, ddof=min(1, runs - 1)) / np.sqrt(runs)


def rows_for(task: Task, rounds: int, seed: int) -> NDArray[Any]:
    """The row of each round, drawn with replacement. Every entrant with this seed meets the same rows."""
    return np.random.RandomState(seed).randint(len(task.best), size=whole("rounds", rounds, 1, MAX_ROUNDS))


def play(learner: Policy, contexts: Iterable[NDArray[Any]], best: Iterable[int]) -> NDArray[np.int32]:
    """Play a round for each context, and give the number of wrong picks so far after each."""
    wrong = []
    for context, right in zip(contexts, best, strict=True):
        arm = learner.choose(context)
        learner.update(context, arm, float(arm == right))
        wrong.append(arm != right)
    return np.cumsum(wrong, dtype=np.int32)


def run(
    task: Task, entrant: Entrant, booleanizer: Booleanizer | None, rounds: int, seed: int
) -> tuple[NDArray[np.int32], TsetlinBandit | None]:
    """One run with a fresh learner: its regret curve, and the learner if it is a Tsetlin one."""
    rows = rows_for(task, rounds, seed)
    distinct, places = np.unique(rows, return_inverse=True)
    if booleanizer is None:
        contexts: NDArray[Any] = task.features(distinct)
        learner: Policy = BASELINES[entrant.policy](len(task.arms), contexts.shape[1], seed, **entrant.settings)
    else:
        contexts = booleanizer.transform(task.X.take(distinct))
        settings: dict[str, Any] = entrant.settings | {"booleanizer": booleanizer, "random_state": seed}
        learner = TsetlinBandit(len(task.arms), entrant.policy, **settings)
    regret = play(learner, (contexts[place] for place in places), task.best[rows].tolist())
    return regret, learner if isinstance(learner, TsetlinBandit) else None


def compare(
    task: Task, entrants: list[Entrant], rounds: int, seeds: range, jobs: int = 1, scheduler: str | None = None
) -> list[Result]:
    """Every entrant on every seed. The results do not depend on where the runs are made."""
    calls = []
    for entrant in entrants:
        tsetlin = one_of("policy", entrant.policy, (*POLICIES, *BASELINES)) in POLICIES
        booleanizer = task.booleanizer(**entrant.booleanizer) if tsetlin else None
        calls += [(task, entrant, booleanizer, rounds, seed) for seed in seeds]
    done = iter(run_jobs(run, calls, task.name, jobs, scheduler))
    results = []
    for entrant in entrants:
        curves = []
        for _ in seeds:
            curve, learner = next(done)
            curves.append(curve)
        results.append(Result(task.name, entrant.name, np.array(curves), learner))
    next(done, None)  # lets the workers go
    return results


def picture(results: list[Result]) -> bytes:
    """A PNG with a panel a task: mean regret, with a band of one standard error."""
    tasks = list(dict.fromkeys(result.task for result in results))
    names = list(dict.fromkeys(result.name for result in results))
    figure, panels = figures.grid(len(tasks))
    for result in results:
        panel, (mean, error) = panels[tasks.index(result.task)], result.curve()
        at = np.unique(np.linspace(0, len(mean) - 1, 500).astype(int))
        colour = f"C{names.index(result.name)}"
        panel.plot(at + 1, mean[at], color=colour, label=result.name)
        panel.fill_between(at + 1, (mean - error)[at], (mean + error)[at], color=colour, alpha=0.25, linewidth=0)
        panel.set(title=result.task, xlabel="round", ylabel="wrong picks")
    panels[0].legend()
    return figures.png(figure)
