"""The time of `tmhw predict` on Iris, beside that of importing NumPy. The two take turns in fresh processes."""

from __future__ import annotations

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tmhw.data.read.dataset import IRIS

RUNS = 21


def cost(*command: object) -> tuple[float, float]:
    """Seconds on the clock, and of all threads."""
    start, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


if __name__ == "__main__":
    program = Path(sys.executable).with_name("tmhw")
    with tempfile.TemporaryDirectory() as folder:
        cost(program, "train", IRIS, "-o", model := Path(folder, "iris.npz"))
        turns = np.array(
            [[cost(program, "predict", model, IRIS), cost(sys.executable, "-c", "import numpy")] for _ in range(RUNS)]
        )
    seconds, cpu = np.median(turns[:, 0] / turns[:, 1], axis=0)
    print(
        f"predict takes {np.median(turns[:, 0, 0]):.2f} s. "
        f"As a ratio to importing NumPy: time {seconds:.2f}, CPU time {cpu:.2f}"
    )
