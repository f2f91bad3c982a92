"""The engine beside its peers, each in a fresh process, taking turns. Ratios are of each library's best turn."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

RATES = {
    "train": "training",
    "predict": "batch prediction",
    "predict_one": "one prediction",
    "update_one": "one update",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fashion", type=Path, required=True, help="a folder with Fashion-MNIST's gzipped IDX files")
    parser.add_argument("--peers", required=True, help="the Python of the peers' environment")
    args = parser.parse_args()
    if not (args.fashion / "train-images-idx3-ubyte.gz").is_file():
        parser.error(f"Fashion-MNIST is not in {args.fashion}; Debian's package is dataset-fashion-mnist")

    def turn(library: str, workload: str, *flags: object) -> dict[str, float]:
        python = sys.executable if library == "tmhw" else args.peers
        command = [
            python,
            Path(__file__).with_name("workloads.py"),
            library,
            workload,
            "--fashion",
            args.fashion,
            *flags,
        ]
        return json.loads(
            subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout.splitlines()[-1]
        )

    for workload in ("W1", "W2", "W3"):
        turns = [
            [turn(library, workload, "--seed", seed) for library in ("tmhw", "pyTsetlinMachine")] for seed in range(3)
        ]
        ours, theirs = ({key: [t[side][key] for t in turns] for key in turns[0][side]} for side in (0, 1))
        for key in RATES.keys() & ours.keys():
            a, b = max(ours[key]), max(theirs[key])
            print(f"{workload} {RATES[key]}: {a:,.0f}/s, {a / b:.1f} times pyTsetlinMachine's {b:,.0f}/s")
        print(f"{workload} accuracy: {np.mean(ours['accuracy']):.2%} against {np.mean(theirs['accuracy']):.2%}")
        print(
            f"{workload} peak memory: {max(ours['memory_mb']):.1f} MB against {max(theirs['memory_mb']):.1f} MB",
            flush=True,
        )
        if workload == "W1":
            one, memory = max(ours["train"]), max(ours["memory_mb"])
            two = max(turn("tmhw", "W1", "--threads", 2)["train"] for _ in range(3))
            print(f"W1 training on two threads: {two / one:.2f} times one")
            for what, samples in [("rows", 10), ("clauses", 1)]:
                large = turn("tmhw", "W1", f"--times-{what}", 10)
                time, size = samples * one / large["train"], large["memory_mb"] / memory
                print(f"W1 with ten times the {what}: {time:.1f} times the time, {size:.1f} times the memory")
            tmu = turn("tmu", "W1")
            print(
                f"W1 beside tmu: training {one / tmu['train']:.0f} times; its accuracy {tmu['accuracy']:.2%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
