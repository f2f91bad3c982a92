"""The engine beside its peers, each in a fresh process, taking turns. Every figure is the median of the turns."""

from __future__ import annotations

import argparse
import functools
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median

from workloads import WORKLOADS

Figures = dict[str, float]
Turn = Callable[..., Figures]

RATES = {
    "train": "training",
    "predict": "batch prediction",
    "predict_one": "one prediction",
    "update_one": "one update",
}


def run_turn(args: argparse.Namespace, library: str, workload: str, *flags: object) -> Figures:
    python = sys.executable if library == "tmhw" else args.peers
    command = [python, Path(__file__).with_name("workloads.py"), library, workload, "--fashion", args.fashion, *flags]
    return json.loads(subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout.splitlines()[-1])


def medians(turns: list[Figures]) -> Figures:
    return {key: median(figures[key] for figures in turns) for key in turns[0]}


def compare(turn: Turn, workload: str, turns: int) -> None:
    """A ratio is taken within each pair of turns, since the machine's speed drifts."""
    pairs = [
        [turn(library, workload, "--seed", seed) for library in ("tmhw", "pyTsetlinMachine")] for seed in range(turns)
    ]
    ours, theirs = (medians([pair[side] for pair in pairs]) for side in (0, 1))
    for key in [key for key in RATES if key in ours]:
        ratios = [one[key] / other[key] for one, other in pairs]
        print(
            f"{workload} {RATES[key]}: {ours[key]:,.0f}/s, {median(ratios):.1f} times pyTsetlinMachine's "
            f"{theirs[key]:,.0f}/s (from {min(ratios):.1f} to {max(ratios):.1f})"
        )
    accuracies = [mean(pair[side]["accuracy"] for pair in pairs) for side in (0, 1)]
    print(f"{workload} mean accuracy: {accuracies[0]:.2%} against {accuracies[1]:.2%}")
    print(f"{workload} peak memory: {ours['memory_mb']:.1f} MB against {theirs['memory_mb']:.1f} MB", flush=True)


def scale(turn: Turn, turns: int) -> None:
    """W1 on two threads, at ten times its size, and beside tmu."""

    def training(library: str, *flags: object) -> Figures:
        return medians([turn(library, "W1", "--train-only", *flags) for _ in range(turns)])

    usual, two = training("tmhw"), training("tmhw", "--threads", 2)
    print(f"W1 training on two threads: {two['train_by_wall_clock'] / usual['train_by_wall_clock']:.2f} times one")
    for what, samples in [("rows", 10), ("clauses", 1)]:
        large = training("tmhw", f"--times-{what}", 10)
        time, size = samples * usual["train"] / large["train"], large["memory_mb"] / usual["memory_mb"]
        print(f"W1 with ten times the {what}: {time:.1f} times the time, {size:.1f} times the memory", flush=True)
    tmu = training("tmu")
    print(f"W1 beside tmu: training {usual['train'] / tmu['train']:.0f} times; its accuracy {tmu['accuracy']:.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fashion", type=Path, required=True, help="a folder with Fashion-MNIST's gzipped IDX files")
    parser.add_argument("--peers", required=True, help="the Python of the peers' environment")
    parser.add_argument("--turns", type=int, default=5, help="fresh runs of each library (default: 5)")
    parser.add_argument("--only", nargs="+", choices=[*WORKLOADS, "scale"], help="run only these parts")
    args = parser.parse_args()
    if not (args.fashion / "train-images-idx3-ubyte.gz").is_file():
        parser.error(f"Fashion-MNIST is not in {args.fashion}; Debian's package is dataset-fashion-mnist")
    turn = functools.partial(run_turn, args)
    for part in args.only or [*WORKLOADS, "scale"]:
        if part == "scale":
            scale(turn, args.turns)
        else:
            compare(turn, part, args.turns)


if __name__ == "__main__":
    main()
