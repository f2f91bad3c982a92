"""The eight tasks of the bandit benchmarks, from a folder of data."""

from __future__ import annotations

import dataclasses
from pathlib import Path

import numpy as np

from tmhw.bandit import tasks
from tmhw.data.read.options import ReadOptions

TABLES = {"iris": "iris", "cancer": "breast_cancer", "adult": "adult", "covertype": "covertype_sample"}
NAMES = [*TABLES, "shuttle", "mnist", "clean_xor", "noisy_xor"]


def load(name: str, folder: Path) -> tasks.Task:
    if name.endswith("xor"):
        return tasks.noisy_xor(0.4 if name == "noisy_xor" else 0)
    if name == "mnist":
        return tasks.table(folder, ReadOptions(), name)
    path = folder / f"{TABLES.get(name, name)}.csv.gz"
    return complete_rows(tasks.table(path, ReadOptions(drop_unlabelled=True), name))


def complete_rows(task: tasks.Task) -> tasks.Task:
    """Without the rows that miss a value, as in the paper."""
    present = [values != None if values.dtype == object else ~np.isnan(values) for values in task.X.values]  # noqa: E711
    rows = np.flatnonzero(np.all(present, axis=0))
    return dataclasses.replace(task, X=task.X.take(rows), best=task.best[rows])
