"""The default policy against tuned baselines and Vowpal Wabbit, and its speed. Run it in the peers' environment."""

from __future__ import annotations

import argparse
import time
from pathlib import Path
from typing import Any

import bandit_tasks
import numpy as np
import vowpalwabbit
from pyTsetlinMachine.tm import MultiClassTsetlinMachine
from workloads import memory_mb

from tmhw.bandit import TsetlinBandit, experiment
from tmhw.bandit.baselines import BASELINES
from tmhw.bandit.experiment import Entrant
from tmhw.bandit.tasks import Task

SEEDS = range(100, 105)  # the defaults were chosen on seeds 0 to 11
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


def regret(folder: Path, jobs: int) -> None:
    BASELINES["vw"] = VowpalWabbit
    print("| Task | replay | LinUCB | Vowpal Wabbit | logistic | tree |")
    for name in bandit_tasks.NAMES:
        task, small = bandit_tasks.load(name, folder), name in ("iris", "cancer")
        entrants = [Entrant("replay", "replay")]
        entrants += [Entrant("linucb", "linucb", {"alpha": alpha}) for alpha in (0.1, 0.3, 1.0)]
        entrants += [Entrant("vw", "vw", {"explorer": explorer}) for explorer in EXPLORERS]
        entrants += [Entrant(policy, policy) for policy in ("logistic", "tree")[: 1 + small]]
        rows = [result.row() for result in experiment.compare(task, entrants, 1000 if small else 5000, SEEDS, jobs)]
        best = [
            min((row for row in rows if row["policy"] == policy), key=lambda row: row["regret"])
            for policy in dict.fromkeys(row["policy"] for row in rows)
        ]
        print(f"| {name} | " + " | ".join(f"{r['regret']:.0f} ± {r['error']:.0f}" for r in best) + " |", flush=True)


def rate(learner: Any, contexts: Any, task: Task, rows: np.ndarray) -> float:
    start = time.process_time()
    experiment.play(learner, contexts, task.best[rows].tolist())
    return len(rows) / (time.process_time() - start)


def speed(folder: Path) -> None:
    task = bandit_tasks.load("shuttle", folder)
    rows = experiment.rows_for(task, 102_000, SEEDS[0])
    bits, arms = task.booleanizer().transform(task.X.take(rows)), len(task.arms)
    bandit, windows = TsetlinBandit(arms), []
    for part in np.split(np.arange(len(rows)), 102):
        windows.append((rate(bandit, bits[part], task, rows[part]), memory_mb("VmRSS")))
    ours = len(windows) / sum(1 / window[0] for window in windows)
    print(f"replay on Shuttle: {ours:,.0f} decisions/s")
    features = task.features(rows[:20_000])
    for form, contexts in [("NumPy rows", features), ("ready-made text", [VowpalWabbit.text(x) for x in features])]:
        theirs = max(rate(VowpalWabbit(arms, 0, 0, explorer), contexts, task, rows[:20_000]) for explorer in EXPLORERS)
        print(f"  {ours / theirs:.1f} times Vowpal Wabbit's {theirs:,.0f} from {form}")
    for at in (1, 100):
        print(f"  from round {at * 1000:,}: {windows[at][0]:,.0f}/s, {windows[at][1]:.1f} MB resident")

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
    parser.add_argument("what", choices=["regret", "speed"])
    parser.add_argument("data", type=Path)
    args = parser.parse_args()
    regret(args.data, 1) if args.what == "regret" else speed(args.data)
