"""Fit one library's regressor with each of some settings, and print the figures as JSON.

`regression.py` runs this both in tmhw's environment and in the peers'.
"""

from __future__ import annotations

import json
import sys
import time

import numpy as np

CLAUSES, EPOCHS = 1000, 30


def fit(library: str, rows: dict[str, np.ndarray], T: int, s: float, seed: int) -> tuple[float, float]:
    """The RMSE, and the seconds of training. The seed also orders the rows, since pyTsetlinMachine takes none."""
    order = np.random.RandomState(seed).permutation(len(rows["y"]))
    X, y = rows["X"][order], rows["y"][order]
    if library == "tmhw":
        from tmhw import TsetlinRegressor

        model, options = TsetlinRegressor(CLAUSES, T, s, weighted=True, epochs=EPOCHS, random_state=seed), {}
    else:
        from pyTsetlinMachine.tm import RegressionTsetlinMachine

        model, options = RegressionTsetlinMachine(CLAUSES, T, s, weighted_clauses=True), {"epochs": EPOCHS}
    start = time.process_time()
    model.fit(X, y, **options)
    seconds = time.process_time() - start
    return float(np.sqrt(np.mean((model.predict(rows["scored_X"]) - rows["scored_y"]) ** 2))), seconds


if __name__ == "__main__":
    library, path, settings = sys.argv[1:]
    print(json.dumps([fit(library, dict(np.load(path)), *each) for each in json.loads(settings)]))
