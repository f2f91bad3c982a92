"""Area, clock rate and cycles of the reference cores. Each row is verified against the engine before it is measured."""

from __future__ import annotations

import argparse
import functools
import tempfile
from pathlib import Path

import numpy as np

import tmhw
from tmhw.bandit import TsetlinBandit
from tmhw.data.dataset import Dataset
from tmhw.data.read import dataset
from tmhw.data.read.options import ReadOptions
from tmhw.flow.cores.base import Estimator
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.cosim import verify
from tmhw.flow.synth import synth

XILINX, ECP5, ICE40 = "xc7a200t", "ecp5-85f", "ice40-hx8k"


def measure(
    title: str,
    model: Estimator,
    options: CoreOptions,
    parts: list[str],
    data: Dataset | None = None,
    samples: int = 200,
) -> None:
    core = core_for(model, options)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "core.v"
        source.write_text(core.verilog())
        rows = (core.inputs(data.X), core.trained.answers.numbers(data.y, len(data.y))) if data else ()
        checked = verify.verify(core, [source], verify.trial_for(core, samples, 0, *rows))
        print(title, checked, flush=True)
        if checked["mismatches"]:
            raise SystemExit(1)
        for part in parts:
            print("   ", synth.synthesize(core, source, part, timeout=7200).report(), flush=True)


def small(folder: Path) -> None:
    """Labels are noise, so the vote never reaches its margin and feedback never fades."""
    rng = np.random.RandomState(0)
    X, y = rng.randint(2, size=(500, 27)), rng.randint(2, size=500)
    for clauses, parts in [(20, [XILINX, ECP5, ICE40]), (200, [XILINX, ECP5])]:
        model = tmhw.TsetlinClassifier(clauses, 10, 3.9, state_bits=4, weighted=False, epochs=5).fit(X, y)
        measure(f"{clauses} clauses", model, CoreOptions(), parts)
        if ICE40 in parts:
            measure(f"{clauses} clauses, one a cycle", model, CoreOptions(clauses_per_cycle=1), [ICE40])
            measure(f"{clauses} clauses, no images", model, CoreOptions(images=False), [XILINX])


@functools.cache
def images(folder: Path) -> list[Dataset]:
    paths = [folder, *folder.glob("t10k-images*")]
    return [dataset.for_training(path, ReadOptions()) for path in paths]


def mnist_model(folder: Path, clauses: int, margin: int, **more: int) -> tmhw.TsetlinClassifier:
    train, test = images(folder)
    pixels = tmhw.Booleanizer(thresholds=75)
    model = tmhw.TsetlinClassifier(clauses, margin, 8.0, weighted=True, epochs=20, booleanizer=pixels, **more)
    print(f"{clauses} clauses a class: test accuracy", model.fit(train.X, train.y).score(test.X, test.y), flush=True)
    return model


def mnist(folder: Path) -> None:
    model = mnist_model(folder, 100, 200)
    for lanes in (784, 196, 56):
        measure(f"{lanes} lanes", model, CoreOptions(lanes=lanes), [XILINX], images(folder)[0], 500)


def mnist_ecp5(folder: Path) -> None:
    model = mnist_model(folder, 20, 60, state_bits=6)
    measure("32 lanes", model, CoreOptions(lanes=32), [ECP5], images(folder)[0])


def bandit(folder: Path) -> None:
    booleanizer = tmhw.Booleanizer().fit(dataset.for_training(dataset.IRIS, ReadOptions()).X)
    for policy in ("adaptive", "replay"):
        measure(f"Iris, {policy}", TsetlinBandit(3, policy, booleanizer=booleanizer), CoreOptions(), [XILINX, ECP5])


if __name__ == "__main__":
    groups = {group.__name__: group for group in (small, mnist, mnist_ecp5, bandit)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with MNIST's IDX files")
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(groups)} (default: all)")
    args = parser.parse_args()
    for name in args.groups or groups:
        groups[name](args.data)
