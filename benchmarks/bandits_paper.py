"""The comparison of Seraj, Sharma and Granmo, with fresh learners in each of 10 runs, and their ablation."""

from __future__ import annotations

import argparse
from pathlib import Path

import bandit_tasks

from tmhw._util.files import csv_text, replacing, write_text
from tmhw.bandit import experiment
from tmhw.bandit.experiment import Entrant

SEEDS = range(100, 110)
#: The authors' clauses, T, s, state bits and rounds.
SETTINGS = {
    "iris": (1200, 1000, 8, 10, 1000),
    "cancer": (650, 300, 5, 10, 1000),
    "noisy_xor": (1000, 700, 5, 8, 1000),
    "adult": (1200, 800, 5, 8, 2000),
    "shuttle": (1200, 800, 5, 8, 2000),
    "covertype": (1200, 800, 5, 8, 2000),
    "mnist": (5000, 4000, 5, 8, 1000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    results = []
    for name, (clauses, margin, s, state_bits, rounds) in SETTINGS.items():
        machine = {"n_clauses": clauses, "T": margin, "s": s, "state_bits": state_bits, "boost_true_positive": False}
        bits = {"n_bits": 10, "strategy": "distinct"}
        entrants = [Entrant(policy, policy, machine, bits) for policy in ("epsilon", "thompson")]
        entrants += [Entrant(policy, policy) for policy in ("replay", "linucb", "tree", "logistic", "network")]
        results += experiment.compare(bandit_tasks.load(name, args.data), entrants, rounds, SEEDS, args.jobs)
        rows = [result.row() for result in results]
        print(
            f"| {name} | " + " | ".join(f"{r['regret']:.0f} ± {r['error']:.0f}" for r in rows[-7:]) + " |", flush=True
        )
        write_text(args.output / "regret.csv", csv_text([list(rows[0]), *(list(row.values()) for row in rows)]))
        with replacing(args.output / "regret.png") as file:
            file.write(experiment.picture(results))


if __name__ == "__main__":
    main()
