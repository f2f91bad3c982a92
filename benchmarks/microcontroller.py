"""C models that only predict, beside emlearn's random forests: accuracy, flash on a Cortex-M0, and instructions.

Each side gives its smallest model that comes near a default forest on validation rows. Both take the same integers.
"""

from __future__ import annotations

import argparse
import itertools
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import emlearn
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from tables import read_table

import tmhw
from tmhw.flow.bundle.c_folder import c_folder_of
from tmhw.flow.render import c_bytes

TABLES = ("breast_cancer", "shuttle", "digits", "Vehicle", "Satellite")
#: The goal is a default forest's accuracy less this, or with half as many errors again if that is nearer.
SLACK, MOST_ROWS, TIMED_ROWS = 0.02, 12_000, 200
SIZES = (2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
M0 = [
    "--target=thumbv6m-none-eabi",
    "-mcpu=cortex-m0",
    "-Os",
    "-ffreestanding",
    "-ffunction-sections",
    "-fdata-sections",
]
LINKING = ["-nostdlib", "-fuse-ld=lld", "-Wl,--gc-sections,-e,classify,--unresolved-symbols=ignore-all"]
MAIN = """#include <stdint.h>
#include <stdio.h>
int classify(const %s *readings);
int main(void) {
    %s row[%d];
    while (fread(row, sizeof row, 1, stdin) == 1) printf("%%d\\n", classify(row));
}"""
OURS = """#include "tm_model.c"
int classify(const int32_t *readings) {
    uint32_t sample[TM_MODEL_SAMPLE_WORDS];
    tm_model_booleanize_int(readings, sample);
    return tm_model_predict(NULL, sample, NULL);
}"""


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray


class Measured(NamedTuple):
    flash: int
    accuracy: float
    instructions: int


def parts_of(name: str, args: argparse.Namespace, seed: int) -> list[Rows]:
    """Rows for training, validation and the test. Fractions become integers, as a sensor gives them."""
    frame, labels = read_table(name, args.data, args.mlbench)
    rows = np.random.RandomState(seed).permutation(len(labels))[:MOST_ROWS]
    X, y = frame.fillna(frame.median()).to_numpy()[rows], np.unique(labels[rows], return_inverse=True)[1]
    X = np.rint(X if (X % 1 == 0).all() else X / np.abs(X).max(axis=0) * 10_000).astype(np.int16)
    training, others = train_test_split(np.arange(len(y)), test_size=0.4, random_state=seed)
    return [Rows(X[part], y[part]) for part in (training, *np.array_split(others, 2))]


def measured(files: dict[str, str], reading: str, classes: np.ndarray, test: Rows, clang: str) -> Measured:
    """Calls of the compiler's own helpers, such as for division, are not counted on either side."""
    with tempfile.TemporaryDirectory() as folder:

        def run(*command: str, rows: np.ndarray = test.X) -> subprocess.CompletedProcess[bytes]:
            readings = rows.astype(reading.removesuffix("_t")).tobytes()
            return subprocess.run(command, cwd=folder, input=readings, capture_output=True, check=True)

        for name, text in (files | {"main.c": MAIN % (reading, reading, test.X.shape[1])}).items():
            Path(folder, name).write_text(text)
        for header in ("math.h", "stdlib.h", "stdio.h"):  # emlearn includes these, and the small target has none.
            Path(folder, "small").mkdir(exist_ok=True)
            Path(folder, "small", header).write_text("#include <stddef.h>\n")
        paths = [f"-I{emlearn.includedir}"]
        run(
            clang,
            *M0,
            *LINKING,
            *paths,
            "-Ismall",
            "-w",
            "-Wno-implicit-function-declaration",
            "classify.c",
            "-o",
            "small.elf",
        )
        run("gcc", "-O2", "-w", *paths, "main.c", "classify.c", "-o", "host", "-lm")
        counted = run("valgrind", "--tool=callgrind", "--toggle-collect=classify", "./host", rows=test.X[:TIMED_ROWS])
        instructions = int(re.search(rb"Collected : (\d+)", counted.stderr)[1]) // len(test.X[:TIMED_ROWS])
        accuracy = np.mean(classes[np.array(run("./host").stdout.split(), int)] == test.y)
        return Measured(sum(map(int, run("size", "small.elf").stdout.split()[6:8])), accuracy, instructions)


def forest(training: Rows, validation: Rows, test: Rows, goal: float, clang: str) -> Measured:
    """The forest with the fewest nodes, in the smaller of emlearn's two forms."""
    shapes = itertools.product((1, 2, 3, 5, 8, 12, 20, 40, 100), (4, 8, 16, 32, 64, 128, 256, None))
    tried = (
        RandomForestClassifier(trees, max_leaf_nodes=leaves, random_state=0).fit(*training) for trees, leaves in shapes
    )
    good = [one for one in tried if one.score(*validation) >= goal]
    best, results = min(good, key=lambda one: sum(tree.tree_.node_count for tree in one.estimators_)), []
    for method in ("inline", "loadable"):
        code = emlearn.convert(best, method=method).save(name="forest", include_proba=False)
        code += f"\nint classify(const int16_t *readings) {{ return forest_predict(readings, {test.X.shape[1]}); }}"
        results.append(measured({"classify.c": code}, "int16_t", best.classes_, test, clang))
    return min(results)


def machines(training: Rows) -> Iterator[Iterator[tmhw.TsetlinClassifier]]:
    """Some families of models, each from its smallest to its largest."""
    classes = len(np.unique(training.y))
    for bits, literals in itertools.product((3, 8), (3, 6)):
        usual = {"booleanizer": tmhw.Booleanizer(bits), "calibrate": False, "weight_bits": 7}
        large = tmhw.TsetlinClassifier(200, 400, 3, weighted=True, max_literals=literals, **usual).fit(*training)
        yield (tmhw.shrink(large, *training, keep=size * classes // 2, validation=training).model for size in SIZES)
        shared = (size * classes // 2 for size in SIZES)
        yield (
            tmhw.TsetlinClassifier(size, 4 * size, 3, coalesced=True, max_literals=2 * literals, **usual).fit(*training)
            for size in shared
        )
        fuzzy = {"s": 3 * literals, "tolerance": literals, "max_literals": 4 * literals, "weighted": True}
        yield (
            tmhw.TsetlinClassifier(size, int(12 * (size * literals) ** 0.5), **fuzzy, **usual).fit(*training)
            for size in SIZES
        )


def tsetlin(training: Rows, validation: Rows, test: Rows, goal: float, clang: str) -> Measured | None:
    best, least = None, np.inf
    for family in machines(training):
        for model in family:
            c = c_folder_of(model, "tm_model", predict_only=True, raw_scale=1).c
            if (size := sum(map(c_bytes, [*c.constant, c.readings.all_integers]))) >= least:
                break
            if model.score(*validation) >= goal:
                best, least = (c, model.classes_), size
                break
    return best and measured(best[0].files() | {"classify.c": OURS}, "int32_t", best[1], test, clang)


def main(args: argparse.Namespace) -> None:
    for name in args.tables:
        runs = []
        for seed in range(args.splits):
            training, validation, _ = parts = parts_of(name, args, seed)
            errors = 1 - RandomForestClassifier(random_state=0).fit(*training).score(*validation)
            goal = 1 - errors - min(SLACK, max(errors / 2, 0.001))
            runs.append([side(*parts, goal, args.clang) or Measured(np.inf, 0, np.inf) for side in (tsetlin, forest)])
        (ours, theirs), ratios = np.median(runs, axis=0), np.median([one[0] / other[0] for one, other in runs])
        print(
            f"| {name} | {ours[1]:.1%} and {theirs[1]:.1%} | {ours[0]:,.0f} and {theirs[0]:,.0f} | {ratios:.2f} "
            f"| {ours[2]:,.0f} and {theirs[2]:,.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("mlbench", type=Path)
    parser.add_argument("--clang", default="clang", help="a Clang for Arm, with LLD beside it")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--splits", type=int, default=3)
    main(parser.parse_args())
