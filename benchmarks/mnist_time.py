"""The CPU time that a fuzzy machine and the strict 2,000-clause one need to reach 98.0% on MNIST's test images.

The fuzzy machine's settings are chosen first, on the training images alone.
"""

from __future__ import annotations

import argparse
import math
import statistics
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from workloads import images

import tmhw

Settings = dict[str, int]
Data = tuple[np.ndarray, np.ndarray]

TARGET = 0.98
VALIDATION_TARGET = 0.979  # a little lower, since a sixth of the training images are held out
STRICT = {"n_clauses": 2000, "T": 5000, "s": 10, "weighted": True}
CANDIDATES = [
    dict(zip(("n_clauses", "T", "s", "max_literals", "tolerance", "state_bits"), values, strict=True))
    for values in [
        (200, 32, 128, 80, 16, 5),
        (300, 32, 128, 80, 12, 5),
        (300, 40, 85, 80, 12, 6),
        (400, 40, 85, 60, 8, 5),
        (400, 40, 170, 40, 10, 5),
        (400, 50, 200, 80, 20, 5),
    ]
]


class Result(NamedTuple):
    seconds: float  #: Infinite if the target was not reached.
    epochs: int
    accuracy: float

    def __str__(self) -> str:
        outcome = f"{self.seconds:.2f} s" if math.isfinite(self.seconds) else "short of the target"
        return f"{self.accuracy:.2%} after {self.epochs} epochs, {outcome}"


def time_to_reach(target: float, settings: Settings, seed: int, train: Data, held_out: Data, max_epochs: int) -> Result:
    """Train until the accuracy first reaches the target. Shuffling and scoring are not timed."""
    model = tmhw.TsetlinClassifier(random_state=seed).set_params(**settings)
    shuffler, seconds = np.random.RandomState(seed), 0.0
    for epoch in range(1, max_epochs + 1):
        order = shuffler.permutation(len(train[1]))
        X, y = train[0][order], train[1][order]
        start = time.process_time()
        model.partial_fit(X, y, classes=np.arange(10))
        seconds += time.process_time() - start
        accuracy = model.score(*held_out)
        if accuracy >= target:
            return Result(seconds, epoch, accuracy)
    return Result(math.inf, max_epochs, accuracy)


def choose(X: np.ndarray, y: np.ndarray) -> Settings:
    """The candidate that is the quickest to do well on the last 10,000 training images, having learnt from the rest."""
    train, validation = (X[:50_000], y[:50_000]), (X[50_000:], y[50_000:])
    seconds = []
    for settings in CANDIDATES:
        result = time_to_reach(VALIDATION_TARGET, settings, 0, train, validation, max_epochs=20)
        print(f"validation, {settings}: {result}", flush=True)
        seconds.append(result.seconds)
    return CANDIDATES[int(np.argmin(seconds))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with MNIST's gzipped IDX files")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    train, test = images(args.data, "train", 60_000), images(args.data, "t10k", 10_000)
    machines = {"fuzzy": choose(*train), "strict": STRICT}
    print(f"chosen: {machines['fuzzy']}")
    times: dict[str, list[float]] = {name: [] for name in machines}
    for seed in range(args.seeds):
        for name, settings in machines.items():
            result = time_to_reach(TARGET, settings, seed, train, test, max_epochs=100)
            print(f"test, {name}, seed {seed}: {result}", flush=True)
            times[name].append(result.seconds)
    fuzzy, strict = statistics.median(times["fuzzy"]), statistics.median(times["strict"])
    print(
        f"median time to {TARGET:.1%}: fuzzy {fuzzy:.2f} s, strict {strict:.2f} s, {strict / fuzzy:.1f} times as long"
    )


if __name__ == "__main__":
    main()
