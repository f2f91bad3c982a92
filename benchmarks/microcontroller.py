"""C models that only predict, beside emlearn's random forests: accuracy, flash on a Cortex-M0, and instructions.

Each side gives its smallest model that comes near a default forest on validation rows. Both take the same integers.
"""

from __future__ import annotations

import argparse
import itertools
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import emlearn
import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from tables import read_table

import tmhw
from tmhw.flow.bundle.c_folder import c_folder_of
from tmhw.flow.render import c_bytes

TABLES = ("breast_cancer", "shuttle", "digits", "Vehicle", "Satellite")
#: The goal is a default forest's accuracy less this, or with half as many errors again if that is nearer.
SLACK, MOST_ROWS, TIMED_ROWS = 0.02, 8000, 200
#: Folds are taken until they score so many rows, since on fewer the smallest model to pass is only the luckiest.
SCORED_ROWS = 1000
SIZES = (2, 4, 6, 10, 16, 24, 40, 64)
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
int classify(const int32_t *readings) { return tm_model_predict_readings(readings, NULL); }"""


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray


class Measured(NamedTuple):
    flash: int
    accuracy: float
    instructions: int


class Fold(NamedTuple):
    training: Rows
    validation: Rows


def parts_of(name: str, args: argparse.Namespace) -> tuple[list[Fold], Rows]:
    """Folds of three quarters of the rows, and the rest for the test. Fractions become integers, as a sensor's are."""
    frame, labels = read_table(name, args.data, args.mlbench)
    rows = np.random.RandomState(0).permutation(len(labels))[:MOST_ROWS]
    X, y = frame.fillna(frame.median()).to_numpy()[rows], np.unique(labels[rows], return_inverse=True)[1]
    X = np.rint(X if (X % 1 == 0).all() else X / np.abs(X).max(axis=0) * 10_000).astype(np.int16)
    test, *parts = np.array_split(np.arange(len(y)), 4)
    pairs = [(np.setdiff1d(np.concatenate(parts), part), part) for part in parts[: -(-SCORED_ROWS // len(test))]]
    return [Fold(*(Rows(X[part], y[part]) for part in pair)) for pair in pairs], Rows(X[test], y[test])


def score(models: Sequence[ClassifierMixin], folds: list[Fold]) -> float:
    return np.mean([model.score(*fold.validation) for model, fold in zip(models, folds, strict=True)])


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
            Path(folder, "small", header).write_text("#include <stddef.h>\n#define NAN 0\n")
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


def forest(folds: list[Fold], test: Rows, goal: float, clang: str) -> Measured:
    """The forest with the fewest leaves, in the smaller of emlearn's two forms."""
    shapes = itertools.product((1, 2, 3, 5, 8, 12, 20, 40, 100), (4, 8, 16, 32, 64, 128, 256, None))
    good = []
    for trees, leaves in shapes:
        if trees * (leaves or 1000) < min((len(one) * (one.max_leaf_nodes or 1000) for one in good), default=np.inf):
            models = [
                RandomForestClassifier(trees, max_leaf_nodes=leaves, random_state=0).fit(*one.training) for one in folds
            ]
            good += models[:1] * int(score(models, folds) >= goal)
    best, results = good[-1], []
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


def tsetlin(folds: list[Fold], test: Rows, goal: float, clang: str) -> Measured | None:
    best, least = None, np.inf
    for family in zip(*(machines(fold.training) for fold in folds), strict=True):
        for models in zip(*family, strict=True):
            model = models[0]
            c = c_folder_of(model, "tm_model", predict_only=True, raw_scale=1).c
            if (size := sum(map(c_bytes, [*c.constant[:-1], *c.tests[:-1]]))) >= least:
                break
            if score(models, folds) >= goal:
                best, least = (c, model.classes_), size
                break
    return best and measured(best[0].files() | {"classify.c": OURS}, "int32_t", best[1], test, clang)


def main(args: argparse.Namespace) -> None:
    np.seterr(under="ignore")  # emlearn makes that an error for the whole process.
    for name in args.tables:
        folds, test = parts_of(name, args)
        errors = 1 - score([RandomForestClassifier(random_state=0).fit(*fold.training) for fold in folds], folds)
        goal = 1 - errors - min(SLACK, max(errors / 2, 0.001))
        ours, theirs = (
            side(folds, test, goal, args.clang) or Measured(np.inf, 0, np.inf) for side in (tsetlin, forest)
        )
        print(
            f"| {name} | {ours[1]:.1%} and {theirs[1]:.1%} | {ours[0]:,.0f} and {theirs[0]:,.0f} "
            f"| {ours[0] / theirs[0]:.2f} | {ours[2]:,.0f} and {theirs[2]:,.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("mlbench", type=Path)
    parser.add_argument("--clang", default="clang", help="a Clang for Arm, with LLD beside it")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    main(parser.parse_args())
