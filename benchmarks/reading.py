"""Reading a large table beside pandas, and encoding text beside scikit-learn. Each turn is a fresh process."""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from workloads import memory_mb

from tmhw.data.read.options import ReadOptions

ROWS = 1_000_000

Work = Callable[[], object]


def write_floats(path: Path) -> None:
    rng = np.random.RandomState(0)
    table = np.column_stack([rng.randn(ROWS, 30), rng.randint(3, size=ROWS)])
    header = ",".join([*(f"x{i}" for i in range(30)), "label"])
    np.savetxt(path, table, ["%.6f"] * 30 + ["%d"], ",", header=header, comments="")
    pd.read_csv(path).to_parquet(path.with_suffix(".parquet"))


def words() -> pd.DataFrame:
    rng, names = np.random.RandomState(0), np.array([letter * 5 for letter in "abcdefghijklmnopqrst"], object)
    return pd.DataFrame({f"c{i}": names[rng.randint(20, size=ROWS // 5)] for i in range(10)})


def tmhw_reading(path: Path) -> Work:
    from tmhw.data.read import dataset

    return lambda: dataset.for_training(path, ReadOptions())


def pandas_reading(path: Path) -> Work:
    return lambda: pd.read_csv(path)


def tmhw_reading_parquet(path: Path) -> Work:
    return tmhw_reading(path.with_suffix(".parquet"))


def pandas_reading_parquet(path: Path) -> Work:
    return lambda: pd.read_parquet(path.with_suffix(".parquet"))


def booleanizing(path: Path) -> Work:
    from tmhw import Booleanizer

    table = words()
    return lambda: Booleanizer().fit_transform(table)


def one_hot_encoding(path: Path) -> Work:
    from sklearn.preprocessing import OneHotEncoder

    table = words()
    return lambda: OneHotEncoder().fit_transform(table)


def cost(prepare: Callable[[Path], Work], path: Path) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of all threads, and the process's peak memory."""
    work, start, cpu = prepare(path), time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - start, time.process_time() - cpu, memory_mb("VmHWM")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=6)
    runs = parser.parse_args().runs
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh:
        file = Path(folder, "floats.csv")
        fresh.submit(write_floats, file).result()
        readers = [(tmhw_reading, pandas_reading), (tmhw_reading_parquet, pandas_reading_parquet)]
        for pair in [*readers, (booleanizing, one_hot_encoding)]:
            # Whichever runs second finds the other's memory ready for use, so the two take turns to go first.
            orders = (pair if run % 2 else pair[::-1] for run in range(runs))
            turns = [{one: fresh.submit(cost, one, file).result() for one in order} for order in orders]
            costs = np.array([[turn[one] for one in pair] for turn in turns])
            seconds, cpu, memory = np.median(costs[:, 0] / costs[:, 1], axis=0)
            own = np.median(costs[:, 0], axis=0)
            print(
                f"{pair[0].__name__} takes {own[0]:.2f} s and {own[2]:.0f} MB. As a ratio to {pair[1].__name__}: "
                f"time {seconds:.2f}, CPU time {cpu:.2f}, peak memory {memory:.2f}"
            )
