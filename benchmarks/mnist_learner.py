"""Measures a learner that `make mnist` wrote: its accuracy, its cycles under Verilator, its area and its clock rate."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

import tmhw
from tmhw.data.read import dataset
from tmhw.data.read.options import ReadOptions
from tmhw.flow.bundle.read import read_bundle
from tmhw.flow.synth.synth import synthesize
from tmhw.model.machine import first_difference
from tmhw.model.trained import trained_model, with_trained
from tmhw.sim import SimulatedCore

_PREDICTIONS = 300


def cycles_to_train(core: SimulatedCore, model: tmhw.TsetlinClassifier, X: np.ndarray, y: np.ndarray) -> float:
    """Train the core and the model on the same rows, require the same state of both, and give the mean cycles."""
    start = core.cycles
    core.train(X, y)
    cycles = core.cycles - start
    model.partial_fit(X, y, classes=np.arange(10))
    if difference := first_difference(trained_model(model).machine, trained_model(core.read_back()).machine):
        raise SystemExit(f"the core differs from the engine in the {difference}")
    return cycles / len(X)


def pixels_and_digits(path: Path, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    data = dataset.for_training(path, ReadOptions())
    return np.column_stack(data.X.values).reshape(-1, *shape), data.y


def main(bundle: Path, folder: Path, steps: int) -> None:
    core, verilog = read_bundle(bundle)
    model = tmhw.load(bundle / "model.npz")
    shape = core.encoding.shape or (len(core.encoding.columns),)
    test = pixels_and_digits(next(folder.glob("t10k-images*")), shape)
    print(f"test accuracy: {model.score(*test):.2%}", flush=True)

    X, y = (array[:steps] for array in pixels_and_digits(folder, shape))
    with SimulatedCore(bundle, "verilator") as simulated:
        blank = with_trained(model, core.trained.blank())
        simulated.load(blank)
        from_blank = cycles_to_train(simulated, blank, X, y)
        simulated.load()
        start = simulated.cycles
        simulated.predict(test[0][:_PREDICTIONS])
        predicting = (simulated.cycles - start) / _PREDICTIONS
        trained = cycles_to_train(simulated, model, X, y)
    print(f"cycles a prediction: {predicting:.0f}")
    print(f"cycles a sample over {steps:,} steps, which equal the engine's: {from_blank:.0f} from blank, ", end="")
    print(f"{trained:.0f} from the trained model", flush=True)

    result = synthesize(core, verilog, core.options.part, timeout=7200)
    print(result.report())
    if result.routing:
        clock_mhz = core.options.clock_mhz or result.routing.fmax_mhz
        print(f"at {clock_mhz:g} MHz, predictions a second: {clock_mhz * 1e6 / predicting:,.0f}")
        print(f"training samples a second, from the trained model: {clock_mhz * 1e6 / trained:,.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("data", type=Path, help="a folder with MNIST's IDX files")
    parser.add_argument("--steps", type=int, default=5000)
    args = parser.parse_args()
    main(args.bundle, args.data, args.steps)
