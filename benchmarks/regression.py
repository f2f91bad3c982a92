"""TsetlinRegressor beside pyTsetlinMachine's regressor of the same size and a random forest, on real tables."""

from __future__ import annotations

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import rdata
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import root_mean_squared_error

import tmhw
from tmhw.estimators.search import search

MAX_ROWS = 10_000  # the peer is slow
GRID = list(itertools.product([2000, 4000, 8000], [1.5, 2.0, 3.0]))
SEEDS = range(5)


def tables(data: Path, mlbench: Path) -> dict[str, tuple[pd.DataFrame, np.ndarray]]:
    ozone = rdata.read_rda(mlbench / "Ozone.rda", default_encoding="ascii")["Ozone"].rename(columns=str)
    frames = {
        "Diabetes: progression": (load_diabetes(as_frame=True).frame, "target"),
        "Ozone: daily maximum": (ozone.astype(float).dropna(subset="V4"), "V4"),
        "Covertype: elevation": (pd.read_csv(data / "covertype_sample.csv.gz"), "Elevation"),
        "Adult: age": (pd.read_csv(data / "adult.csv.gz"), "age"),
    }
    chosen = {name: (frame.sample(frac=1, random_state=0)[:MAX_ROWS], y) for name, (frame, y) in frames.items()}
    return {name: (frame.drop(columns=y), frame[y].to_numpy(float)) for name, (frame, y) in chosen.items()}


def save_bits(path: Path, X: pd.DataFrame, y: np.ndarray) -> None:
    """Both libraries get the same bits. The last quarter of the rows is scored."""
    cut = len(y) * 3 // 4
    bits = tmhw.Booleanizer(10, unseen="ignore").fit(X[:cut]).transform(X)
    np.savez(path, X=bits[:cut], y=y[:cut], scored_X=bits[cut:], scored_y=y[cut:])


def fits(python: str, library: str, path: Path, settings: list[tuple[int, float, int]]) -> np.ndarray:
    """An RMSE and a time for each setting, from one fresh process."""
    command = [python, Path(__file__).with_name("regression_fits.py"), library, path, json.dumps(settings)]
    return np.array(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))


def compare(name: str, X: pd.DataFrame, y: np.ndarray, pythons: dict[str, str], folder: Path) -> None:
    cut, validation, test = len(y) * 3 // 4, folder / "validation.npz", folder / "test.npz"
    save_bits(validation, X[:cut], y[:cut])
    save_bits(test, X, y)
    chosen = {
        library: GRID[fits(python, library, validation, [(*each, 0) for each in GRID])[:, 0].argmin()]
        for library, python in pythons.items()
    }
    runs = np.array([[fits(pythons[who], who, test, [(*chosen[who], seed)])[0] for who in pythons] for seed in SEEDS])
    ours, theirs = np.median(runs[:, :, 0], axis=0)
    numbers, blank = pd.get_dummies(X), tmhw.TsetlinRegressor(booleanizer=tmhw.Booleanizer(unseen="ignore"))
    forests = (RandomForestRegressor(random_state=seed).fit(numbers[:cut], y[:cut]) for seed in SEEDS)
    forest = np.median([root_mean_squared_error(y[cut:], model.predict(numbers[cut:])) for model in forests])
    searches = (search(blank.set_params(random_state=seed), X[:cut], y[:cut]).model for seed in SEEDS)
    auto = np.median([root_mean_squared_error(y[cut:], model.predict(X[cut:])) for model in searches])
    rate = np.median(runs[:, 1, 1] / runs[:, 0, 1])
    cells = [name, f"{len(y):,}", f"{ours:.4g}", f"{theirs:.4g}", f"{ours / theirs:.2f}", f"{rate:.1f}"]
    print(f"| {' | '.join(cells)} | {auto:.4g} | {forest:.4g} |", chosen, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("mlbench", type=Path)
    parser.add_argument("--peers", required=True, help="the Python of the peers' environment")
    args = parser.parse_args()
    print("| Table: target | Rows | tmhw | pyTsetlinMachine | RMSE ratio | Rate ratio | `--auto` | Random forest |")
    with tempfile.TemporaryDirectory() as folder:
        for name, (X, y) in tables(args.data, args.mlbench).items():
            compare(name, X, y, {"tmhw": sys.executable, "pyTsetlinMachine": args.peers}, Path(folder))
