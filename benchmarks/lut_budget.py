"""`shrink(luts=N)` beside pruning to the same budget, and whether synthesis stays within that budget."""

from __future__ import annotations

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split
from tables import CSV_TABLES, FEW_ROWS, MLBENCH_TABLES, SKLEARN_TABLES, SPLITS_OF_FEW_ROWS, read_table

import tmhw
from tmhw.errors import BudgetError
from tmhw.estimators.supervised import frozen_like
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.synth.parts import part_named
from tmhw.flow.synth.synth import synthesize
from tmhw.logic.budget import Budget
from tmhw.logic.pruning import Pruning, pruned
from tmhw.model.trained import trained_model

BUDGETS = (100, 300, 1000)
FAMILIES = ("xc7a35t", "ecp5-25f", "ice40-hx8k")
SYNTHESIZED = ("breast_cancer", "wine", "Vehicle")
MOST_ROWS = 12_000


def pruned_to(model: tmhw.TsetlinClassifier, X: object, y: np.ndarray, luts: int) -> tmhw.TsetlinClassifier:
    """What `shrink(max_literals=6, weight_bits=1, keep=K)` gives for the largest K that fits."""
    trained = trained_model(model)
    steps = Pruning(6, luts, 1, False, True, False, 7.0, Budget(luts, 6, None).fullness)
    rows, labels = trained.bits(X), trained.answers.numbers(y, len(y))
    return frozen_like(model, *pruned(trained.voter, trained.encoding, rows, labels, steps, lambda: None))


def accuracies(X: object, y: np.ndarray, seed: int) -> dict[int, tuple[float, float]]:
    """For each budget that is large enough, the held-out accuracy of truth tables and of pruning."""
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.25, random_state=seed, stratify=y)
    X, y, found = X[:MOST_ROWS], y[:MOST_ROWS], {}
    model = tmhw.TsetlinClassifier().fit(X, y)
    for luts in BUDGETS:
        try:
            tables = tmhw.shrink(model, X, y, luts=luts, validation=(X_test, y_test)).after.accuracy
        except BudgetError:
            continue
        found[luts] = tables, pruned_to(model, X, y, luts).score(X_test, y_test)
    return found


def synthesized_luts(model: tmhw.TsetlinClassifier, X: object, y: np.ndarray, luts: int, part: str) -> float:
    small = tmhw.shrink(model, X, y, luts=luts, lut_inputs=part_named(part).lut_inputs, validation=(X, y)).model
    core = core_for(small, CoreOptions("frozen", part=part))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "core.v")).write_text(core.verilog())
        return synthesize(core, path, part, route=False).used["luts"]


def compare_accuracy(names: list[str], data: Path, mlbench: Path) -> None:
    gains: dict[int, list[float]] = {luts: [] for luts in BUDGETS}
    for name in names:
        X, y = read_table(name, data, mlbench)
        runs = [accuracies(X, y, seed) for seed in range(SPLITS_OF_FEW_ROWS if len(y) < FEW_ROWS else 1)]
        means = {luts: 100 * np.mean([run[luts] for run in runs], axis=0) for luts in runs[0]}
        print(name, *(f"| {luts}: {ours:.1f} and {theirs:.1f}" for luts, (ours, theirs) in means.items()), flush=True)
        for luts, (ours, theirs) in means.items():
            gains[luts].append(ours - theirs)
    for luts, points in gains.items():
        print(
            f"{luts} LUTs, {len(points)} tables: {np.mean(points):+.1f} points on average, {min(points):+.1f} at worst"
        )


def check_synthesis(data: Path, mlbench: Path) -> None:
    for name, luts in zip(SYNTHESIZED, BUDGETS, strict=True):
        X, y = read_table(name, data, mlbench)
        model = tmhw.TsetlinClassifier().fit(X, y)
        used = {part: synthesized_luts(model, X, y, luts, part) for part in FAMILIES}
        print(name, luts, used, flush=True)
        if max(used.values()) > luts:
            raise SystemExit("synthesis is over the budget")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the tables as NAME.csv.gz")
    parser.add_argument("mlbench", type=Path, help="the folder with the .rda files of the R package mlbench")
    parser.add_argument("--tables", nargs="+", default=[*CSV_TABLES, *SKLEARN_TABLES, *MLBENCH_TABLES])
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    compare_accuracy(args.tables, args.data, args.mlbench)
    check_synthesis(args.data, args.mlbench)
