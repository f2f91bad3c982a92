"""`tmhw train --regress` with no other flag, beside the plain regressor and default gradient boosting."""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from r_tables import r_table
from regression import tables
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split

import tmhw
from tmhw.cli import main

#: No default was chosen on these. Each has its package, its target, and the columns that are left out.
OTHER_TABLES = {
    "BostonHousing": ("mlbench", "medv", ["b"]),
    "Servo": ("mlbench", "Class", []),
    "concrete": ("modeldata", "compressive_strength", []),
    "Sacramento": ("modeldata", "price", ["zip"]),
    "biomass": ("modeldata", "HHV", ["sample", "dataset"]),
    "SLID": ("carData", "wages", []),
}
SEEDS = range(3)


def compare(X: pd.DataFrame, y: np.ndarray, seed: int, folder: Path) -> dict[str, float]:
    """The R² of each learner on a quarter of the rows."""
    taught, scored = train_test_split(np.arange(len(y)), test_size=0.25, random_state=seed)
    for name, rows in (("train.csv", taught), ("test.csv", scored)):
        X.assign(target=y).iloc[rows].to_csv(folder / name, index=False)
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as report:
        main(f"train train.csv --regress --test test.csv --seed {seed} -o model.npz --json".split())
    learners = {
        "plain": (tmhw.TsetlinRegressor(random_state=seed), X),
        "boosting": (HistGradientBoostingRegressor(random_state=seed), pd.get_dummies(X)),
    }
    scores = {"command": json.loads(report.getvalue())["held_out_r2"]}
    for name, (model, rows) in learners.items():
        scores[name] = model.fit(rows.iloc[taught], y[taught]).score(rows.iloc[scored], y[scored])
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("mlbench", type=Path, help="mlbench's folder of data, with modeldata and carData beside it")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    every = tables(args.data, args.mlbench)
    for name, (package, target, others) in OTHER_TABLES.items():
        frame = r_table(args.mlbench.parents[1], package, name).dropna(subset=target)
        every[name] = frame.drop(columns=[target, *others]), frame[target].to_numpy(float)
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            {"table": name} | compare(*table, seed, Path(folder)) for name, table in every.items() for seed in SEEDS
        ]
    medians = pd.DataFrame(rows).groupby("table", sort=False).median()
    means = {"mean of the four": medians[:4].mean(), "mean of the six": medians[4:].mean()}
    print(pd.concat([medians, pd.DataFrame(means).T]).round(3))
