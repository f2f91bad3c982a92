"""Convolutional machines: the speed of a small one beside tmu, and the accuracy of a large one."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
from workloads import images, seconds

Data = tuple[np.ndarray, np.ndarray]

WINDOW = (10, 10)
CLAUSES, T, S, MAX_LITERALS = 128, 400, 2.0, 24
TEST_ROWS = 5_000
#: Chosen on the last 10,000 of MNIST's training images, after learning from the other 50,000.
LARGE = {"n_clauses": 2000, "T": 5000, "s": 5, "max_literals": 32, "weight_bits": 10, "epochs": 30, "weighted": True}


def square_images(folder: Path, part: str, rows: int) -> Data:
    X, y = images(folder, part, rows)
    return X.reshape(-1, 28, 28), y


def time_library(library: str, folder: Path, rows: int, seed: int) -> dict[str, float]:
    """One epoch from blank, then predictions. Each library is given the type of array that it works on."""
    (X, y), (X_test, y_test) = square_images(folder, "train", rows), square_images(folder, "t10k", TEST_ROWS)
    if library == "tmu":
        from tmu.models.classification.coalesced_classifier import TMCoalescedClassifier

        X, X_test = X.astype(np.uint32), X_test.astype(np.uint32)
        model = TMCoalescedClassifier(
            CLAUSES, T, S, patch_dim=WINDOW, max_included_literals=MAX_LITERALS, weighted_clauses=True, seed=seed + 1
        )
    else:
        import tmhw

        model = tmhw.TsetlinClassifier(
            CLAUSES, T, S, coalesced=True, window=WINDOW, max_literals=MAX_LITERALS, epochs=1, random_state=seed
        )
    training = seconds(lambda: model.fit(X, y), time.process_time, 1e-9)
    start = time.process_time()
    predictions = model.predict(X_test)
    prediction = time.process_time() - start
    accuracy = float(np.mean(predictions == y_test))
    return {"training": rows / training, "prediction": TEST_ROWS / prediction, "accuracy": accuracy}


def compare(folder: Path, rows: int, peers: str, turns: int) -> None:
    """The two take turns in fresh processes, and a ratio is taken within each pair of turns."""

    def turn(python: str, library: str, seed: int) -> dict[str, float]:
        command = [python, __file__, "turn", str(folder), "--library", library, "--seed", str(seed)]
        command += ["--rows", str(rows)]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])

    pairs = [(turn(sys.executable, "tmhw", seed), turn(peers, "tmu", seed)) for seed in range(turns)]
    ours, theirs = ({key: median(pair[side][key] for pair in pairs) for key in pairs[0][0]} for side in (0, 1))
    for key in ("training", "prediction"):
        ratios = [one[key] / other[key] for one, other in pairs]
        print(
            f"{key}: {ours[key]:,.0f}/s, {median(ratios):.0f} times tmu's {theirs[key]:,.0f}/s "
            f"(from {min(ratios):.0f} to {max(ratios):.0f})"
        )
    print(f"accuracy: {ours['accuracy']:.2%} against {theirs['accuracy']:.2%}")


def train_large(folder: Path, seed: int) -> None:
    import tmhw

    train, test = square_images(folder, "train", 60_000), square_images(folder, "t10k", 10_000)
    model = tmhw.TsetlinClassifier(window=WINDOW, random_state=seed).set_params(**LARGE)
    took = seconds(lambda: model.fit(*train), time.process_time, 1e-9)
    print(f"{folder}: {model.score(*test):.2%} after the last epoch, in {took:.0f} CPU seconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "large", "turn"], help="`speed` runs `turn` for each library")
    parser.add_argument("data", type=Path, help="a folder with gzipped IDX files")
    parser.add_argument("--peers", default=".peers/bin/python", help="the Python of the peers' environment")
    parser.add_argument("--turns", type=int, default=3, help="fresh runs of each library (default: 3)")
    parser.add_argument("--rows", type=int, default=60_000, help="training images to time (default: 60000)")
    parser.add_argument("--library", choices=["tmhw", "tmu"], default="tmhw")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.part == "speed":
        compare(args.data, args.rows, args.peers, args.turns)
    elif args.part == "large":
        train_large(args.data, args.seed)
    else:
        print(json.dumps(time_library(args.library, args.data, args.rows, args.seed)))


if __name__ == "__main__":
    main()
