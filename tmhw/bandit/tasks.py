"""Environments: rows of context, and the reward that each arm would give for each."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import svds
from sklearn.preprocessing import scale

from tmhw._util.checks import one_of, real
from tmhw.bandit.log import chances_in, log_of
from tmhw.bandit.log_checks import check_equal_chances
from tmhw.data.booleanizer import PIXEL_THRESHOLD, Booleanizer, dense_bits, encoding_of
from tmhw.data.columns import Columns
from tmhw.data.origin import Origin
from tmhw.data.read import dataset, files, logs
from tmhw.data.read.cells import name_key
from tmhw.data.read.options import ReadOptions
from tmhw.data.values import as_numbers
from tmhw.errors import InputError

RANK = ITEMS = 10


@dataclass(frozen=True, eq=False)
class Task:
    """Rows that are drawn with replacement. On each, arm `best[row]` pays, and the others do not, or less often."""

    name: str
    X: Columns
    best: NDArray[np.intp]
    arms: list[str]
    images: bool = False
    #: For each row and arm, whether it is as good as the best one. None if no row has a tie.
    tied: NDArray[np.bool_] | None = None
    #: The chance that the best arm pays, and that any other does.
    pays: tuple[float, float] = (1.0, 0.0)
    #: After so many rounds, each arm takes the part of the one before it.
    drift: int | None = None
    #: The layout of the file that the rows are from.
    origin: Origin | None = None

    @property
    def is_clean(self) -> bool:
        return self.pays == (1, 0)

    def booleanizer(self, **settings: Any) -> Booleanizer:
        """Fitted on every row's context, which shows no reward."""
        return Booleanizer(**settings, thresholds=PIXEL_THRESHOLD if self.images else None).fit(self.X)

    def features(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        """These rows for the baselines: numbers standardised, categories one-hot, pixels from 0 to 1."""
        table = self.X.take(rows)
        if self.images:
            return np.asarray(table.values).T / 255
        booleanizer = self.booleanizer(n_bits=1)
        bits, parts, at = dense_bits(booleanizer, table), [], 0
        for column, values in zip(encoding_of(booleanizer).columns, table.values, strict=True):
            at += column.n_bits
            if column.categories is not None:
                parts.append(bits[:, at - column.n_bits : at])
            elif column.thresholds:
                parts.append(np.nan_to_num(scale(as_numbers(values, column.name)))[:, None])
        return np.hstack([*parts, np.zeros((len(rows), 0 if parts else 1))])


@dataclass(frozen=True, eq=False)
class ReplayTask(Task):
    """A log, replayed as by Li and others. `best` is the logged arm, and only a round that picks it counts."""

    rewards: NDArray[np.float64] = field(kw_only=True)
    #: The chance of using each row, which evens out the chances that the arms had.
    acceptance: NDArray[np.float64] = field(kw_only=True)


def of_labels(name: str, X: Columns, labels: NDArray[Any], images: bool = False) -> Task:
    arms, best = np.unique(labels, return_inverse=True)
    if len(arms) < 2:
        raise InputError(f"{name} has only one class, so there is nothing to choose")
    return Task(name, X, best, [str(arm) for arm in arms], images)


def table(path: Path, options: ReadOptions, name: str | None = None) -> Task:
    """A labelled table or IDX images: an arm for each class."""
    data = dataset.for_training(path, options)
    assert data.y is not None
    names = {name_key(name or "") for name in [*(data.X.names or ()), data.origin and data.origin.label_name]}
    if options.label is None and all(names.intersection(logs.USUAL_NAMES[role]) for role in ("arm", "reward")):
        raise InputError(
            f"{path} looks like a log of arms and rewards. To learn from it, give --warm-start or --task clicks; "
            "to play it as a table whose labels are the arms, give --label"
        )
    task = of_labels(name or path.name.partition(".")[0], data.X, data.y, data.images)
    return dataclasses.replace(task, origin=data.origin)


def noisy_xor(noise: float = 0.4, rows: int = 5000, seed: int = 0) -> Task:
    """Twelve bits; the best arm is the XOR of the first two, flipped with probability `noise`."""
    rng = np.random.RandomState(seed)
    X = rng.randint(2, size=(rows, 12))
    flipped = rng.random_sample(rows) < real("noise", noise, 0, 1)
    return of_labels("noisy_xor" if noise else "clean_xor", Columns(X.T), X[:, 0] ^ X[:, 1] ^ flipped)


def clicks(xor: bool, pays: tuple[float, float] = (0.06, 0.03)) -> Task:
    """Five arms and eight random bits. The best arm is x0 + 2 x1, or with `xor`, (x0 ^ x2) + 2 (x1 ^ x3)."""
    x = np.arange(256) >> np.arange(8)[:, None] & 1
    best = (x[0] ^ x[2]) + 2 * (x[1] ^ x[3]) if xor else x[0] + 2 * x[1]
    return Task("xor_clicks" if xor else "linear_clicks", Columns(x), best, list("01234"), pays=pays)


def recommender(name: str, users: NDArray[Any], items: NDArray[Any], ratings: NDArray[Any], context: str) -> Task:
    """The paper's scenario 2: the ten most rated items are the arms, and any with a user's top rating pays.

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
        raise InputError(f"{name} needs at least two items, and two users with a positive rating")
    rewards = matrix[:, arms].toarray()
    if one_of("context", context, ("arms", "others")) == "arms":
        left, values, _ = np.linalg.svd(rewards, full_matrices=False)
    elif min(matrix.shape[0], len(others)) <= RANK:
        raise InputError(f"{name} has too few users or other items for contexts of rank {RANK} from those alone")
    else:
        left, values, _ = svds(matrix[:, others], RANK, random_state=0)
    # Ten items have rank 10 at most, so the ratings equal their reconstruction. Rounding removes the SVD's noise,
    # and adding 0 turns -0 into 0.
    contexts, tied = Columns((left * values).round(9).T + 0.0), rewards == rewards.max(axis=1, keepdims=True)
    return Task(name, contexts, rewards.argmax(axis=1), [str(n) for n in names[arms]], tied=tied)


def ratings_log(path: Path, options: ReadOptions, context: str = "others") -> Task:
    """User, item and rating in the first three columns, as in MovieLens 100K's u.data."""
    users, items, ratings = logs.ratings(path, options)
    return recommender(path.name.partition(".")[0], users, items, ratings, context)


def click_log(path: Path, options: ReadOptions, roles: logs.Roles) -> ReplayTask:
    """A log with a row for each round, such as the Simulated Article data."""
    rounds = logs.read(path, options, roles)
    log = log_of(rounds, path)
    if not ((log.rewards >= 0) & (log.rewards <= 1)).all():
        raise InputError(f"{path} has rewards from {log.rewards.min():g} to {log.rewards.max():g}; a task needs 0 to 1")
    with files.about(path):
        check_equal_chances(log, dense_bits(Booleanizer().fit(log.contexts), log.contexts))
    task = of_labels(path.name.partition(".")[0], log.contexts, np.array(log.arms, object))
    acceptance = chances_in(log).min() / chances_in(log)
    return ReplayTask(
        task.name, task.X, task.best, task.arms, origin=rounds.origin, rewards=log.rewards, acceptance=acceptance
    )
