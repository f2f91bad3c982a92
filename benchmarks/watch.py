"""Lets the simulated core that `make watch` wrote adapt to each new wearer, and scores it before and after.

The core learns from the first quarter of each of a wearer's recordings, and is scored on the rest.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import tmhw
from tmhw.sim import SimulatedCore

SEGMENT, HOP, PASSES = 128, 64, 10
ADAPTING_T = 800  #: Twice the T of training, which adapted best on the subjects that were left out of 1 to 7.
CHANNELS = ["ax", "ay", "az", "wx", "wy", "wz"]


class Segments(NamedTuple):
    X: np.ndarray  #: (segments, steps, channels)
    y: np.ndarray


def segments(rows: pd.DataFrame) -> Segments:
    X, y = [], []
    for _, recording in rows.groupby("recording"):
        readings = recording[CHANNELS].to_numpy()
        for start in range(0, len(recording) - SEGMENT + 1, HOP):
            X.append(readings[start : start + SEGMENT])
            y.append(recording.exercise.iloc[0])
    return Segments(np.array(X), np.array(y))


def wearers(rows: pd.DataFrame) -> Iterator[tuple[int, Segments, Segments]]:
    """Each subject, with the segments to adapt on and those to score. No reading is in both."""
    for subject, own in rows.groupby("subject"):
        recordings = own.groupby("recording")
        is_early = recordings.cumcount() < recordings.exercise.transform("size") // 4
        yield subject, segments(own[is_early]), segments(own[~is_early])


def lessons(early: Segments) -> Segments:
    """Ten shuffled passes, one after another."""
    shuffler = np.random.RandomState(0)
    order = np.concatenate([shuffler.permutation(len(early.y)) for _ in range(PASSES)])
    return Segments(early.X[order], early.y[order])


def adapt(core: SimulatedCore, model: tmhw.TsetlinClassifier, early: Segments, late: Segments) -> tuple[float, float]:
    """The core's accuracy before and after. The engine takes the same steps, and must end with the same model."""
    core.load(model)
    core.write("MARGIN", model.set_params(T=ADAPTING_T).T)
    before = np.mean(core.predict(late.X) == late.y)
    core.train(*lessons(early))
    after = np.mean(core.predict(late.X) == late.y)
    on_chip, in_software = core.read_back(), model.partial_fit(*lessons(early))
    if not all(np.array_equal(getattr(on_chip, name), getattr(in_software, name)) for name in ("states_", "weights_")):
        raise SystemExit("the core did not learn what the engine learnt")
    return before, after


def main(bundle: Path, data: Path) -> None:
    scores = []
    with SimulatedCore(bundle, "verilator") as core:
        for subject, early, late in wearers(pd.read_csv(data)):
            before, after = adapt(core, tmhw.load(bundle / "model.npz"), early, late)
            print(f"subject {subject}: {before:.1%} before, {after:.1%} after {len(early.y)} segments", flush=True)
            scores.append((before, after))
    before, after = np.mean(scores, axis=0)
    print(f"mean: {before:.2%} before, {after:.2%} after. The core and the engine learnt the same bits")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("data", type=Path, help="the new wearers' recordings, as watch_data.py writes them")
    args = parser.parse_args()
    main(args.bundle, args.data)
