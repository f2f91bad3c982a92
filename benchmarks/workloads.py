"""Time one library on one workload, and print the figures as JSON. `speed.py` runs this in a fresh process.

It runs both in tmhw's environment and in the peers', so it imports only NumPy at the top.
"""

from __future__ import annotations

import argparse
import gzip
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

WORKLOADS: dict[str, dict[str, Any]] = {
    "W1": {"rows": 20_000, "epochs": 3, "clauses": 200, "T": 15, "s": 10.0, "weighted": False, "boost": True},
    "W2": {"rows": 10_000, "epochs": 1, "clauses": 2000, "T": 5000, "s": 10.0, "weighted": True, "boost": True},
    "W3": {"rows": 5_000, "epochs": 200, "clauses": 10, "T": 15, "s": 3.9, "weighted": False, "boost": False},
}


def images(folder: Path, part: str, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Pixel > 75. More rows than there are repeat the images. Built in place, so loading leaves no memory peak."""
    with gzip.open(folder / f"{part}-labels-idx1-ubyte.gz") as file:
        labels = np.frombuffer(file.read(), np.uint8, offset=8)
    X = np.empty((rows, 784), np.uint8)
    with gzip.open(folder / f"{part}-images-idx3-ubyte.gz") as file:
        for row in range(rows):
            if row % len(labels) == 0:
                file.seek(16)
            X[row] = np.frombuffer(file.read(784), np.uint8) > 75
    return X, np.resize(labels, rows).astype(np.uint32)


def noisy_xor(rows: int, noise: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.RandomState(seed)
    X = rng.randint(2, size=(rows, 12)).astype(np.uint8)
    return X, (X[:, 0] ^ X[:, 1] ^ (rng.random_sample(rows) < noise)).astype(np.uint32)


class Tmhw:
    def __init__(self, w: dict[str, Any], seed: int, threads: int) -> None:
        import tmhw

        # A bank for each of two classes too, as the peers have.
        self.model = tmhw.TsetlinClassifier(
            w["clauses"], w["T"], w["s"], weighted=w["weighted"], boost_true_positive=w["boost"], epochs=w["epochs"],
            bank_per_class=True, n_jobs=threads, random_state=seed,
        )  # fmt: skip
        self.fit, self.predict, self.update = self.model.fit, self.model.predict, self.model.partial_fit


class PyTsetlinMachine:
    def __init__(self, w: dict[str, Any], seed: int, threads: int) -> None:
        from pyTsetlinMachine.tm import MultiClassTsetlinMachine

        self.epochs, self.seed = w["epochs"], seed
        self.model = MultiClassTsetlinMachine(
            w["clauses"], w["T"], w["s"], boost_true_positive_feedback=int(w["boost"]), indexed=False,
            weighted_clauses=w["weighted"],
        )  # fmt: skip
        self.predict = self.model.predict

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.model.fit(X, y, epochs=self.epochs)

    def update(self, X: np.ndarray, y: np.ndarray) -> None:
        self.model.fit(X, y, epochs=1, incremental=True)


class Tmu:
    update = None

    def __init__(self, w: dict[str, Any], seed: int, threads: int) -> None:
        from tmu.models.classification.vanilla_classifier import TMClassifier

        self.epochs = w["epochs"]
        self.model = TMClassifier(
            w["clauses"], w["T"], w["s"], boost_true_positive_feedback=int(w["boost"]),
            weighted_clauses=w["weighted"], seed=seed + 1,
        )  # fmt: skip

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        X = X.astype(np.uint32)
        for _ in range(self.epochs):
            self.model.fit(X, y)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model.predict(X.astype(np.uint32))


LIBRARIES = {"tmhw": Tmhw, "pyTsetlinMachine": PyTsetlinMachine, "tmu": Tmu}


def seconds(work: Callable[[], object], clock: Callable[[], float], at_least: float = 1.0) -> float:
    """The median time of one call, over as many calls as fill `at_least` seconds."""
    times: list[float] = []
    total = 0.0
    while total < at_least:
        start = clock()
        work()
        times.append(clock() - start)
        total += times[-1]
    return float(np.median(times))


def memory_mb(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=LIBRARIES)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--fashion", type=Path, required=True)
    parser.add_argument("--train-only", action="store_true")
    for name, default in [("seed", 0), ("threads", 1), ("times-rows", 1), ("times-clauses", 1)]:
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    w = dict(WORKLOADS[args.workload])
    w["rows"] *= args.times_rows
    w["clauses"] *= args.times_clauses
    w["T"] *= args.times_clauses
    if args.workload == "W3":
        (X, y), (X_test, y_test) = noisy_xor(w["rows"], 0.4, 0), noisy_xor(5000, 0, 1)
    else:
        (X, y), (X_test, y_test) = images(args.fashion, "train", w["rows"]), images(args.fashion, "t10k", 10_000)
    if args.seed:  # pyTsetlinMachine takes no seed, so a seed also reorders the rows, for every library
        order = np.random.RandomState(args.seed).permutation(len(y))
        X, y = X[order], y[order]
    library = LIBRARIES[args.library](w, args.seed, args.threads)
    Path("/proc/self/clear_refs").write_text("5")  # restart the peak from the present size
    baseline = memory_mb("VmRSS")
    # CPU time leaves out what other programs take. It is too slow to read around one sample, and adds up threads.
    cpu, wall = time.process_time, time.perf_counter
    samples, start = w["rows"] * w["epochs"], wall()
    result = {"train": samples / seconds(lambda: library.fit(X, y), cpu, 1e-9)}
    result["train_by_wall_clock"] = samples / (wall() - start)
    result["accuracy"] = float(np.mean(library.predict(X_test) == y_test))
    result["memory_mb"] = memory_mb("VmHWM") - baseline
    if args.workload == "W1" and not args.train_only:
        result["predict"] = len(X_test) / seconds(lambda: library.predict(X_test), cpu)
        rows = iter(np.resize(np.arange(len(X_test)), 1 << 21))
        result["predict_one"] = 1 / seconds(lambda: library.predict(X_test[(i := next(rows)) : i + 1]), wall)
        if library.update:
            result["update_one"] = 1 / seconds(lambda: library.update(X[(i := next(rows)) : i + 1], y[i : i + 1]), wall)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
