"""The eight tasks of the bandit benchmarks, from a folder of data."""

from __future__ import annotations

from pathlib import Path

from tmhw.bandit import tasks
from tmhw.data.read.dataset import ReadOptions

TABLES = {"iris": "iris", "cancer": "breast_cancer", "adult": "adult", "covertype": "covertype_sample"}
NAMES = [*TABLES, "shuttle", "mnist", "clean_xor", "noisy_xor"]


def load(name: str, folder: Path) -> tasks.Task:
    if name.endswith("xor"):
        return tasks.noisy_xor(0.4 if name == "noisy_xor" else 0)
    if name == "mnist":
        return tasks.table(folder, ReadOptions(), name)
    path = folder / f"{TABLES.get(name, name)}.csv.gz"
    return tasks.complete_rows(tasks.table(path, ReadOptions(drop_unlabelled=True), name))
