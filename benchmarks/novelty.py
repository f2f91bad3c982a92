"""The novelty detector beside an isolation forest, nearest neighbours and half-space trees, on tables of ADBench."""

from __future__ import annotations

import argparse
import pickle
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from river import anomaly
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from threadpoolctl import threadpool_limits

import tmhw
from tmhw.engine import native
from tmhw.model.trained import trained_model
from tmhw.model.watch import Schedule, Watch

MOST_TRAINING_ROWS = 3000
#: Trains on the first rows with a seed, and gives the model and the second rows' scores, higher for the stranger.
Method = Callable[[np.ndarray, np.ndarray, int], tuple[object, np.ndarray]]


def detector(train: np.ndarray, test: np.ndarray, seed: int) -> tuple[object, np.ndarray]:
    model = tmhw.TsetlinNoveltyDetector(random_state=seed).fit(train)
    return model, -model.score_samples(test)


def forest(train: np.ndarray, test: np.ndarray, seed: int) -> tuple[object, np.ndarray]:
    model = IsolationForest(random_state=seed).fit(train)
    return model, -model.score_samples(test)


def neighbours(train: np.ndarray, test: np.ndarray, seed: int) -> tuple[object, np.ndarray]:
    scaler = StandardScaler().fit(train)
    model = NearestNeighbors(n_neighbors=5).fit(scaler.transform(train))
    return model, model.kneighbors(scaler.transform(test))[0].mean(axis=1)


def half_space_trees(train: np.ndarray, test: np.ndarray, seed: int) -> tuple[object, np.ndarray]:
    scaler = MinMaxScaler().fit(train)
    model = anomaly.HalfSpaceTrees(window_size=min(250, len(train) // 2), seed=seed)
    for row in scaler.transform(train).tolist():
        model.learn_one(dict(enumerate(row)))
    return model, np.array([model.score_one(dict(enumerate(row))) for row in scaler.transform(test).tolist()])


METHODS: dict[str, Method] = {one.__name__: one for one in (detector, forest, neighbours, half_space_trees)}


def split(path: Path, seed: int, spoilt: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Half of the normal rows train. The share `spoilt` of anomalies joins them, but at most half of those."""
    with np.load(path) as table:
        X, y = table["X"].astype(float), table["y"].ravel()
    rng = np.random.RandomState(seed)
    normal, strange = (rng.permutation(np.flatnonzero(y == kind)) for kind in (0, 1))
    count = min(MOST_TRAINING_ROWS, len(normal) // 2)
    joining = min(round(count * spoilt / (1 - spoilt)), len(strange) // 2)
    train, test = rng.permutation([*normal[:count], *strange[:joining]]), [*normal[count:], *strange[joining:]]
    return X[train], X[test], y[test]


def false_alarms_on_a_chip(model: tmhw.TsetlinNoveltyDetector, train: np.ndarray, normal: np.ndarray) -> float:
    """A blank core learns from the training rows, sets its level on up to half of the others, and watches the rest."""
    trained = trained_model(model).blank()
    level_samples = min(trained.answers.rows_to_set_the_level, len(normal) // 2)
    watch = Watch(Schedule(len(train), level_samples, trained.answers.rank_of_level(level_samples)), 1)
    native.Trainer(trained.machine).train(native.pack_samples(trained.bits(train)), np.zeros(len(train), int))
    scores = [0] * len(train) + native.class_sums(trained.voter, trained.bits(normal))[:, 0].tolist()
    return float(np.mean([watch.step(score)[0] for score in scores][len(train) + level_samples :]))


def measure(tables: list[Path], seeds: int, methods: list[str]) -> None:
    figures: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for path in tables:
        for seed in range(seeds):
            (train, test, y), spoilt = split(path, seed, 0), split(path, seed, 0.05)
            for name in methods:
                start = time.process_time()
                model, scores = METHODS[name](train, test, seed)
                own = {"seconds": time.process_time() - start, "AUROC": roc_auc_score(y, scores)}
                own["kB"] = len(pickle.dumps(model)) / 1000
                own["AUROC with 5% anomalies"] = roc_auc_score(spoilt[2], METHODS[name](*spoilt[:2], seed)[1])
                if isinstance(model, tmhw.TsetlinNoveltyDetector):
                    own["false alarms"] = np.mean(scores[y == 0] >= model.level_)
                    own["false alarms on a chip"] = false_alarms_on_a_chip(model, train, test[y == 0])
                for figure, value in own.items():
                    figures[name, figure][path.stem].append(value)
    for (name, figure), by_table in figures.items():
        each = [(np.median if figure == "seconds" else np.mean)(values) for values in by_table.values()]
        print(f"{name}, {figure}: {np.mean(each):.4g}   ", *(f"{value:.3g}" for value in each))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder whose folder novelty has npz files with X and y")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    args = parser.parse_args()
    with threadpool_limits(1):
        measure(sorted((args.data / "novelty").glob("*.npz")), args.seeds, args.methods)
