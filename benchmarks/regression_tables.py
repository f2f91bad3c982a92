"""The real tables on which regression is measured."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd
import rdata
from sklearn.datasets import load_diabetes

#: At most so many rows of a table are used, since the peer is slow.
MAX_ROWS = 10_000


def tables(data: Path, mlbench: Path) -> dict[str, tuple[pd.DataFrame, np.ndarray]]:
    ozone = rdata.read_rda(mlbench / "Ozone.rda", default_encoding="ascii")["Ozone"].rename(columns=str)
    frames = {
        "Diabetes: progression": (load_diabetes(as_frame=True).frame, "target"),
        "Ozone: daily maximum": (ozone.astype(float).dropna(subset="V4"), "V4"),
        "Covertype: elevation": (pd.read_csv(data / "covertype_sample.csv.gz"), "Elevation"),
        "Adult: age": (pd.read_csv(data / "adult.csv.gz"), "age"),
    }
    chosen = {name: (frame.sample(frac=1, random_state=0)[:MAX_ROWS], y) for name, (frame, y) in frames.items()}
    return {name: (frame.drop(columns=y), frame[y].to_numpy(float)) for name, (frame, y) in chosen.items()}
