"""Environments: rows of context, and the reward that each arm would give for each."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import svds
from sklearn.preprocessing import scale

from tmhw._util.checks import one_of, real
from tmhw.data.booleanizer import PIXEL_THRESHOLD, Booleanizer, encoding_of
from tmhw.data.columns import Columns, as_numbers
from tmhw.data.read import dataset
from tmhw.errors import InputError

RANK = ITEMS = 10


@dataclass(frozen=True, eq=False)
class Task:
    """Playing arm `best[row]` earns 1 on that row, and any other 0."""

    name: str
    X: Columns
    best: NDArray[np.intp]
    arms: list[str]
    images: bool = False

    def booleanizer(self, **settings: Any) -> Booleanizer:
        """Fitted on every row's context, which shows no reward."""
        return Booleanizer(**settings, thresholds=PIXEL_THRESHOLD if self.images else None).fit(self.X)

    def features(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        """These rows for the baselines: numbers standardised, categories one-hot, pixels from 0 to 1."""
        table = self.X.take(rows)
        if self.images:
            return np.asarray(table.values).T / 255
        booleanizer = self.booleanizer(n_bits=1)
        bits, parts, at = booleanizer.transform(table), [], 0
        for column, values in zip(encoding_of(booleanizer).columns, table.values, strict=True):
            at += column.n_bits
            if column.categories is not None:
                parts.append(bits[:, at - column.n_bits : at])
            elif column.thresholds:
                parts.append(np.nan_to_num(scale(as_numbers(values, column.name)))[:, None])
        return np.hstack([*parts, np.zeros((len(rows), 0 if parts else 1))])


def of_labels(name: str, X: Columns, labels: NDArray[Any], images: bool = False) -> Task:
    arms, best = np.unique(labels, return_inverse=True)
    if len(arms) < 2:
        raise InputError(f"{name} has only one class, so there is nothing to choose")
    return Task(name, X, best, [str(arm) for arm in arms], images)


def table(path: Path, options: dataset.ReadOptions, name: str | None = None) -> Task:
    """A labelled table or IDX images: an arm for each class."""
    data = dataset.for_training(path, options)
    assert data.y is not None
    return of_labels(name or path.name.partition(".")[0], data.X, data.y, data.images)


def noisy_xor(noise: float = 0.4, rows: int = 5000, seed: int = 0) -> Task:
    """Twelve bits; the best arm is the XOR of the first two, flipped with probability `noise`."""
    rng = np.random.RandomState(seed)
    X = rng.randint(2, size=(rows, 12))
    flipped = rng.random_sample(rows) < real("noise", noise, 0, 1)
    return of_labels("noisy_xor" if noise else "clean_xor", Columns(X.T), X[:, 0] ^ X[:, 1] ^ flipped)


def recommender(name: str, users: NDArray[Any], items: NDArray[Any], ratings: NDArray[Any], context: str) -> Task:
    """The paper's scenario 2: the ten most rated items are the arms, and a user's best is their top one.

    With `context` "arms", as in the paper, contexts are a rank-10 SVD of those same ratings, and so give the reward
    away. With "others" they are an SVD of the ratings of all other items.
    """
    names, columns = np.unique(items, return_inverse=True)
    _, rows = np.unique(users, return_inverse=True)
    latest = len(rows) - 1 - np.unique((rows * len(names) + columns)[::-1], return_index=True)[1]
    matrix = sparse.csr_matrix((ratings[latest].astype(float), (rows[latest], columns[latest])))
    order = np.argsort(-np.bincount(columns), kind="stable")
    arms, others = np.sort(order[:ITEMS]), order[ITEMS:]
    matrix = matrix[(matrix[:, arms] > 0).getnnz(axis=1) > 0]
    if len(arms) < 2 or matrix.shape[0] < 2:
        raise InputError(f"{name} needs at least two items, and two users with a positive rating or a click")
    rewards = matrix[:, arms].toarray()
    if one_of("context", context, ("arms", "others")) == "arms":
        left, values, _ = np.linalg.svd(rewards, full_matrices=False)
    elif min(matrix.shape[0], len(others)) <= RANK:
        raise InputError(f"{name} has too few users or other items for contexts of rank {RANK} from those alone")
    else:
        left, values, _ = svds(matrix[:, others], RANK, random_state=0)
    # Ten items have rank 10 at most, so the ratings equal their reconstruction. Rounding removes the SVD's noise.
    return Task(name, Columns((left * values).round(9).T), rewards.argmax(axis=1), [str(n) for n in names[arms]])


def ratings_log(path: Path, options: dataset.ReadOptions, context: str = "arms") -> Task:
    """User, item and rating in the first three columns, as in MovieLens 100K's u.data."""
    users, items, ratings = dataset.log_columns(path, options, ["0", "1"], "2")
    return recommender(path.name.partition(".")[0], users, items, ratings, context)


def click_log(path: Path, options: dataset.ReadOptions, context: str = "arms") -> Task:
    """A row a visitor, with columns Recommendation and Reward, as in the Simulated Article data."""
    items, clicks = dataset.log_columns(path, options, ["Recommendation"], "Reward")
    return recommender(path.name.partition(".")[0], np.arange(len(items)), items, clicks, context)


def complete_rows(task: Task) -> Task:
    """Without the rows that miss a value, as in the paper."""
    present = [values != None if values.dtype == object else ~np.isnan(values) for values in task.X.values]  # noqa: E711
    rows = np.flatnonzero(np.all(present, axis=0))
    return dataclasses.replace(task, X=task.X.take(rows), best=task.best[rows])
