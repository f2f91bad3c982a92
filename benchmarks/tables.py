"""The plain and the searching classifier beside a random forest and gradient boosting, all with their defaults."""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import rdata
from sklearn.base import ClassifierMixin
from sklearn.datasets import load_digits, load_wine
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import tmhw

#: docs/benchmarks.md credits every table.
CSV_TABLES = ("iris", "breast_cancer", "shuttle", "adult", "covertype_sample")
SKLEARN_TABLES = {"wine": load_wine, "digits": load_digits}
#: The tables of the R package mlbench, each with its column of labels.
MLBENCH_TABLES = {
    "Glass": "Type",
    "Sonar": "Class",
    "Ionosphere": "Class",
    "Soybean": "Class",
    "PimaIndiansDiabetes": "diabetes",
    "Vehicle": "Class",
    "Vowel": "Class",
    "DNA": "Class",
    "Satellite": "classes",
    "LetterRecognition": "lettr",
}
#: One split of a smaller table than this leaves so few test rows that its result is mostly chance. It gets several.
FEW_ROWS, SPLITS_OF_FEW_ROWS = 2000, 4
LEARNERS = {
    "plain": tmhw.TsetlinClassifier,
    "search": tmhw.TsetlinClassifierCV,
    "forest": RandomForestClassifier,
    "boosting": HistGradientBoostingClassifier,
}


class Table(NamedTuple):
    name: str
    seed: int
    X_train: pd.DataFrame
    X_test: pd.DataFrame
    y_train: np.ndarray
    y_test: np.ndarray


def read_table(name: str, data: Path, mlbench: Path) -> tuple[pd.DataFrame, np.ndarray]:
    if name in SKLEARN_TABLES:
        frame, label = SKLEARN_TABLES[name](as_frame=True).frame, "target"
    elif name in MLBENCH_TABLES:
        frame, label = rdata.read_rda(mlbench / f"{name}.rda", default_encoding="ascii")[name], MLBENCH_TABLES[name]
    else:
        frame = pd.read_csv(data / f"{name}.csv.gz", na_values="?")
        label = frame.columns[-1]
    frame = frame.rename(columns=str).dropna(subset=[label])
    # Every learner gets the same columns of numbers, since a forest takes no categories.
    X = pd.get_dummies(frame.drop(columns=label), drop_first=name == "DNA").astype(float)
    return X, frame[label].to_numpy().astype(str)


def tables(names: list[str], data: Path, mlbench: Path, seed: int) -> Iterator[Table]:
    for name in names:
        X, y = read_table(name, data, mlbench)
        for own in range(seed, seed + (SPLITS_OF_FEW_ROWS if len(y) < FEW_ROWS else 1)):
            yield Table(name, own, *train_test_split(X, y, test_size=0.25, stratify=y, random_state=own))


def measure(model: ClassifierMixin, table: Table) -> dict[str, float]:
    """The accuracy in percent and the log loss on the held-out rows, and the CPU seconds that `fit` took."""
    start = time.process_time()
    model.fit(table.X_train, table.y_train)
    seconds, loss = (
        time.process_time() - start,
        log_loss(table.y_test, model.predict_proba(table.X_test), labels=model.classes_),
    )
    return {"accuracy": 100 * model.score(table.X_test, table.y_test), "log loss": loss, "seconds": seconds}


def compare(table: Table) -> list[dict[str, object]]:
    return [
        {"table": table.name, "learner": name} | measure(learner(random_state=table.seed), table)
        for name, learner in LEARNERS.items()
    ]


def balanced(table: Table) -> None:
    search = tmhw.TsetlinClassifierCV(random_state=table.seed, class_weight="balanced")
    search.fit(table.X_train, table.y_train)
    score = balanced_accuracy_score(table.y_test, search.predict(table.X_test))
    print(f"{table.name}, class_weight='balanced': balanced accuracy {100 * score:.2f}; {search.best_params_}")


def main() -> None:
    names = [*SKLEARN_TABLES, *MLBENCH_TABLES, *CSV_TABLES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the tables as NAME.csv.gz")
    parser.add_argument("mlbench", type=Path, help="the folder with the .rda files of the R package mlbench")
    parser.add_argument("--tables", nargs="+", choices=names, default=names, metavar="NAME")
    parser.add_argument("--seed", type=int, default=0, help="of the first split and its learners")
    parser.add_argument("--balanced", action="store_true", help="report balanced accuracy with class weights instead")
    args = parser.parse_args()
    warnings.simplefilter("ignore", pd.errors.PerformanceWarning)
    warnings.filterwarnings("ignore", ".*had none in training")
    with threadpool_limits(1):
        if args.balanced:
            for table in tables(args.tables, args.data, args.mlbench, args.seed):
                balanced(table)
            return
        splits = [row for table in tables(args.tables, args.data, args.mlbench, args.seed) for row in compare(table)]
    rows = pd.DataFrame(splits).pivot_table(index="table", columns="learner", sort=False)
    rows["times the forest's", "search"] = rows.seconds.search / rows.seconds.forest
    print(rows.round(2).to_string(), rows.mean().round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
