"""Independent seeded runs of a policy on a task, and their table and picture."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from tmhw._util import figures
from tmhw._util.checks import one_of, whole
from tmhw._util.parallel import run_jobs
from tmhw.bandit.baselines import BASELINES
from tmhw.bandit.policy import TsetlinBandit
from tmhw.bandit.settings import POLICIES
from tmhw.bandit.tasks import ReplayTask, Task
from tmhw.data.booleanizer import Booleanizer, dense_bits
from tmhw.errors import InputError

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
    """`regret` is cumulative wrong picks, as (runs, rounds). `last` is the last run's bandit, if a Tsetlin one.

    In a replayed log, nobody knows the best arm. The regret is then the reward that was not earned.
    """

    task: Task
    name: str
    regret: NDArray[Any]
    last: TsetlinBandit | None = None

    def row(self) -> dict[str, object]:
        """A line of the table. A single run has no standard error."""
        (runs, rounds), task, total = self.regret.shape, self.task, self.regret[:, -1]
        row = {"task": task.name, "policy": self.name, "runs": runs, "rounds": rounds, **_figure("regret", total, "")}
        if isinstance(task, ReplayTask):
            return row | _figure("reward", 1 - total / rounds, "reward_")
        if not task.is_clean:
            late = max(1, rounds // 4)
            row |= _figure("late_best_share", 1 - self._regret_from(rounds - late) / late, "late_")
        if task.drift is not None:
            row |= _figure("regret_after_drift", self._regret_from(task.drift), "drift_")
        return row

    def curve(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The mean and its standard error, which is NaN for a single run."""
        return _mean_and_error(self.regret)

    def _regret_from(self, first: int) -> NDArray[Any]:
        return self.regret[:, -1] - (self.regret[:, first - 1] if first else 0)


def _mean_and_error(runs: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    mean = runs.mean(axis=0)
    return mean, runs.std(axis=0, ddof=1) / np.sqrt(len(runs)) if len(runs) > 1 else mean * np.nan


def _figure(name: str, runs: NDArray[Any], prefix: str) -> dict[str, object]:
    mean, error = _mean_and_error(runs)
    return {name: float(mean), f"{prefix}error": float(error) if len(runs) > 1 else None}


def rows_for(task: Task, rounds: int, seed: int) -> NDArray[Any]:
    """The row of each round, drawn with replacement. Every entrant with this seed meets the same rows."""
    rng, rounds = np.random.RandomState(seed), whole("rounds", rounds, 1, MAX_ROUNDS)
    if isinstance(task, ReplayTask):  # a logged round happened once, so it is met at most once
        order = rng.permutation(len(task.best))
        return order[rng.random_sample(len(order)) < task.acceptance[order]]
    return rng.randint(len(task.best), size=rounds)


def play(learner: Policy, task: Task, contexts: Iterable[NDArray[Any]], rows: NDArray[Any], seed: int) -> NDArray[Any]:
    """Play a round for each context, and give the number of wrong picks so far after each."""
    luck, n_arms, wrong = np.random.RandomState([seed, 1]).random_sample(len(rows)).tolist(), len(task.arms), []
    for turn, (context, row, best) in enumerate(zip(contexts, rows.tolist(), task.best[rows].tolist(), strict=True)):
        arm = learner.choose(context)
        part = arm if task.drift is None or turn < task.drift else (arm - 1) % n_arms
        wrong.append(part != best and (task.tied is None or not task.tied[row, part]))
        learner.update(context, arm, float(luck[turn] < task.pays[int(wrong[-1])]))
    return np.cumsum(wrong, dtype=np.int32)


def replay(
    learner: Policy, task: ReplayTask, contexts: Iterable[NDArray[Any]], rows: NDArray[Any], rounds: int
) -> NDArray[Any]:
    """Go through these rows until so many rounds have counted, and give the reward missed so far after each."""
    missed = []
    for context, arm, reward in zip(contexts, task.best[rows].tolist(), task.rewards[rows].tolist(), strict=True):
        if learner.choose(context) == arm:
            learner.update(context, arm, reward)
            missed.append(1 - reward)
            if len(missed) == rounds:
                break
    if not missed:
        raise InputError(f"{task.name} is too short to replay: a run never picked the arm that was logged")
    return np.cumsum(missed)


def run(
    task: Task, entrant: Entrant, booleanizer: Booleanizer | None, rounds: int, seed: int
) -> tuple[NDArray[Any], TsetlinBandit | None]:
    """One run with a fresh learner: its regret curve, and the learner if it is a Tsetlin one."""
    rows = rows_for(task, rounds, seed)
    distinct, places = np.unique(rows, return_inverse=True)
    if booleanizer is None:
        contexts: NDArray[Any] = task.features(distinct)
        learner: Policy = BASELINES[entrant.policy](len(task.arms), contexts.shape[1], seed, **entrant.settings)
    else:
        contexts = dense_bits(booleanizer, task.X.take(distinct))
        settings: dict[str, Any] = entrant.settings | {"booleanizer": booleanizer, "random_state": seed}
        learner = cast(Policy, TsetlinBandit(len(task.arms), entrant.policy, **settings))
    met = (contexts[place] for place in places)
    regret = (
        replay(learner, task, met, rows, rounds)
        if isinstance(task, ReplayTask)
        else play(learner, task, met, rows, seed)
    )
    return regret, learner if isinstance(learner, TsetlinBandit) else None


def compare(
    task: Task, entrants: list[Entrant], rounds: int, seeds: Sequence[int], jobs: int = 1, scheduler: str | None = None
) -> list[Result]:
    """Every entrant on every seed. The results do not depend on where the runs are made."""
    calls = []
    for entrant in entrants:
        tsetlin = one_of("policy", entrant.policy, (*POLICIES, *BASELINES)) in POLICIES
        booleanizer = task.booleanizer(**entrant.booleanizer) if tsetlin else None
        calls += [(task, entrant, booleanizer, rounds, seed) for seed in seeds]
    done, runs, lasts = iter(run_jobs(run, calls, task.name, jobs, scheduler)), [], []
    for _ in entrants:
        curves = []
        for _ in seeds:
            curve, learner = next(done)
            curves.append(curve)
        runs.append(curves)
        lasts.append(learner)
    next(done, None)  # lets the workers go
    played = min(len(curve) for curves in runs for curve in curves)  # a log can run out
    regrets = (np.array([curve[:played] for curve in curves]) for curves in runs)
    return [Result(task, one.name, regret, last) for one, regret, last in zip(entrants, regrets, lasts, strict=True)]


def picture(results: list[Result]) -> bytes:
    """A PNG with a panel a task: mean regret, with a band of one standard error."""
    tasks = list(dict.fromkeys(result.task.name for result in results))
    names = list(dict.fromkeys(result.name for result in results))
    figure, panels = figures.grid(len(tasks))
    for result in results:
        panel, (mean, error) = panels[tasks.index(result.task.name)], result.curve()
        at = np.unique(np.linspace(0, len(mean) - 1, 500).astype(int))
        colour = f"C{names.index(result.name)}"
        panel.plot(at + 1, mean[at], color=colour, label=result.name)
        panel.fill_between(at + 1, (mean - error)[at], (mean + error)[at], color=colour, alpha=0.25, linewidth=0)
        panel.set(title=result.task.name, xlabel="round", ylabel="wrong picks")
    panels[0].legend()
    return figures.png(figure)
