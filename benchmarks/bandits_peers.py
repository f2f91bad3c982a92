"""The policies against tuned baselines and Vowpal Wabbit, and its speed. Run it in the peers' environment."""

from __future__ import annotations

import argparse
import dataclasses
import time
from pathlib import Path
from typing import Any

import bandit_tasks
import numpy as np
import vowpalwabbit
from pyTsetlinMachine.tm import MultiClassTsetlinMachine
from workloads import memory_mb

from tmhw.bandit import TsetlinBandit, experiment, tasks
from tmhw.bandit.baselines import BASELINES
from tmhw.bandit.experiment import Entrant
from tmhw.bandit.tasks import Task

SEEDS = range(3000, 3005)  # the defaults were chosen on seeds below 2000
ALPHAS = (0.1, 0.3, 1.0)
EXPLORERS = ["--epsilon 0.05", "--cover 3", "--bag 5"]


class VowpalWabbit:
    def __init__(self, n_arms: int, n_features: int, seed: int, explorer: str) -> None:
        self.model = vowpalwabbit.Workspace(f"--cb_explore {n_arms} {explorer} --random_seed {seed} --quiet")
        self.rng = np.random.RandomState(seed)

    @staticmethod
    def text(x: np.ndarray) -> str:
        return "| " + " ".join(f"{i}:{x[i]:.5g}" for i in np.flatnonzero(x))

    def choose(self, x: Any) -> int:
        self.context = x if isinstance(x, str) else self.text(x)
        self.chances = self.model.predict(self.context)
        left = self.rng.random_sample()
        for arm, chance in enumerate(self.chances):
            left -= chance
            if left < 0:
                return arm
        return int(np.argmax(self.chances))

    def update(self, x: Any, arm: int, reward: float) -> None:
        self.model.learn(f"{arm + 1}:{-reward}:{self.chances[arm]} {self.context}")


class PeerThompson:
    """Algorithm 2, warm, on pyTsetlinMachine, where an arm is two banks."""

    def __init__(self, n_arms: int, n_bits: int, clauses: int, margin: int, s: float) -> None:
        self.rng, self.history = np.random.RandomState(0), [([], []) for _ in range(n_arms)]
        self.models = [
            MultiClassTsetlinMachine(clauses, margin, s, 0, 10, indexed=False, weighted_clauses=True)
            for _ in range(n_arms)
        ]
        for model in self.models:
            model.fit(np.zeros((2, n_bits), np.uint32), np.arange(2), epochs=0)

    def choose(self, x: np.ndarray) -> int:
        for model, (contexts, rewards) in zip(self.models, self.history, strict=True):
            if rewards:
                rows = self.rng.randint(len(rewards), size=len(rewards))
                model.fit(np.array(contexts)[rows], np.array(rewards)[rows], epochs=1, incremental=True)
        return int(np.argmax([model.predict(x[None])[0] + self.rng.random_sample() for model in self.models]))

    def update(self, x: np.ndarray, arm: int, reward: float) -> None:
        self.history[arm][0].append(x)
        self.history[arm][1].append(int(reward))


def tuned(task: Task, entrants: list[Entrant], rounds: int, figure: str) -> list[Entrant]:
    """The best entrant of each policy, on seeds of their own."""
    rivals = [one for one in entrants if sum(other.policy == one.policy for other in entrants) > 1]
    rows = [result.row() for result in experiment.compare(task, rivals, rounds, range(3 if task.is_clean else 6))]
    sign = -1 if figure == "late_best_share" else 1
    losses = {id(one): sign * row[figure] for one, row in zip(rivals, rows, strict=True)}
    policies = dict.fromkeys(one.policy for one in entrants)
    return [min((e for e in entrants if e.policy == policy), key=lambda e: losses.get(id(e), 0)) for policy in policies]


def print_row(title: str, task: Task, entrants: list[Entrant], rounds: int, figure: str, seeds: range = SEEDS) -> None:
    error, scale = {"regret": ("error", 1), "late_best_share": ("late_error", 100)}.get(figure, ("drift_error", 1))
    entrants = tuned(task, entrants, rounds, figure)
    rows = [result.row() for result in experiment.compare(task, entrants, rounds, seeds)]
    cells = (f"{scale * row[figure]:.{scale // 100}f} ± {scale * row[error]:.{scale // 100}f}" for row in rows)
    print(f"| {title} | {' | '.join(cells)} |", [entrant.settings for entrant in entrants[2:]], flush=True)


def field(discounts: tuple[float, ...] = ()) -> list[Entrant]:
    entrants = [Entrant(policy, policy) for policy in ("adaptive", "replay")]
    entrants += [Entrant("linucb", "linucb", {"alpha": alpha}) for alpha in ALPHAS]
    entrants += [Entrant("discounted", "discounted", {"alpha": a, "discount": d}) for a in ALPHAS for d in discounts]
    return entrants + [Entrant("vw", "vw", {"explorer": explorer}) for explorer in EXPLORERS]


def regret(folder: Path) -> None:
    print("| Task | adaptive | replay | LinUCB | Vowpal Wabbit | logistic | tree |")
    for name in bandit_tasks.NAMES:
        small = name in ("iris", "cancer")
        entrants = field() + [Entrant(policy, policy) for policy in ("logistic", "tree")[: 1 + small]]
        print_row(name, bandit_tasks.load(name, folder), entrants, 1000 if small else 5000, "regret")


def clicks(folder: Path) -> None:
    print("| Best picks in rounds 15,000 to 20,000 | adaptive | replay | LinUCB | discounted | Vowpal Wabbit |")
    for xor, pays, runs in [(False, (0.6, 0.3), 10), (False, (0.06, 0.03), 40), (True, (0.6, 0.3), 10)]:
        task, seeds = tasks.clicks(xor, pays), range(SEEDS[0], SEEDS[0] + runs)
        print_row(f"{task.name} {pays}", task, field((0.998,)), 20_000, "late_best_share", seeds)


def drift(folder: Path) -> None:
    print("| Wrong picks in 5,000 rounds after drift | adaptive | replay | LinUCB | discounted | Vowpal Wabbit |")
    tables = [bandit_tasks.load(name, folder) for name in ("iris", "shuttle")]
    for task in [*tables, tasks.clicks(False, (0.6, 0.3)), tasks.clicks(False, (0.06, 0.03))]:
        drifting = dataclasses.replace(task, drift=5000)
        print_row(f"{task.name} {task.pays}", drifting, field((0.99, 0.998)), 10_000, "regret_after_drift")


def rate(learner: Any, contexts: Any, task: Task, rows: np.ndarray) -> float:
    start = time.process_time()
    experiment.play(learner, task, contexts, rows, 0)
    return len(rows) / (time.process_time() - start)


def against_vowpal_wabbit(task: Task) -> None:
    """The median of three turns, each with fresh learners. Vowpal Wabbit has its fastest explorer."""
    rows, arms = experiment.rows_for(task, 20_000, SEEDS[0]), len(task.arms)
    bits, features = task.booleanizer().transform(task.X.take(rows)), task.features(rows)
    forms = {"NumPy rows": features, "ready-made text": [VowpalWabbit.text(x) for x in features]}
    ours, theirs = {"adaptive": [], "replay": []}, {form: [] for form in forms}
    for _ in range(3):
        for policy, rates in ours.items():
            rates.append(rate(TsetlinBandit(arms, policy), bits, task, rows))
        for form, contexts in forms.items():
            theirs[form].append(max(rate(VowpalWabbit(arms, 0, 0, way), contexts, task, rows) for way in EXPLORERS))
    for policy, rates in ours.items():
        ratios = (
            f"{np.median(np.divide(rates, theirs[form])):.1f} times Vowpal Wabbit's from {form}" for form in forms
        )
        print(f"{policy} on {task.name}: {np.median(rates):,.0f} decisions/s, {', '.join(ratios)}")


def speed(folder: Path) -> None:
    task = bandit_tasks.load("shuttle", folder)
    against_vowpal_wabbit(task)
    against_vowpal_wabbit(tasks.clicks(False, (0.6, 0.3)))
    rows = experiment.rows_for(task, 102_000, SEEDS[0])
    bits = task.booleanizer().transform(task.X.take(rows))
    bandit, windows = TsetlinBandit(len(task.arms), "adaptive"), []
    for part in np.split(np.arange(len(rows)), 102):
        windows.append((rate(bandit, bits[part], task, rows[part]), memory_mb("VmRSS")))
    for at in (1, 100):
        print(f"adaptive from round {at * 1000:,}: {windows[at][0]:,.0f}/s, {windows[at][1]:.1f} MB resident")

    task = bandit_tasks.load("iris", folder)
    rows = experiment.rows_for(task, 500, SEEDS[0])
    bits = task.booleanizer(n_bits=10, strategy="distinct").transform(task.X.take(rows))
    theirs = rate(PeerThompson(3, bits.shape[1], 1200, 1000, 8.0), bits, task, rows)
    for clauses in (1200, 2400):
        bandit = TsetlinBandit(3, "thompson", n_clauses=clauses, T=1000, s=8, state_bits=10, boost_true_positive=False)
        ours = rate(bandit, bits, task, rows)
        print(
            f"thompson on Iris, {clauses} clauses an arm: {ours / theirs:.1f} times pyTsetlinMachine's {theirs:.0f}/s"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parts = {part.__name__: part for part in (regret, clicks, drift, speed)}
    parser.add_argument("what", choices=parts)
    parser.add_argument("data", type=Path)
    args = parser.parse_args()
    BASELINES["vw"] = VowpalWabbit
    parts[args.what](args.data)
