"""What `train` says about the model that it made."""

from __future__ import annotations

import warnings

import numpy as np

from tmhw.cli.output import cell
from tmhw.data.read import dataset
from tmhw.estimators.classifier import TsetlinClassifier
from tmhw.estimators.search_space import memory_bits
from tmhw.estimators.supervised import Supervised
from tmhw.model.trained import trained_model


def summary(
    model: Supervised, data: dataset.Dataset, held_out: dataset.Dataset | None, seconds: float
) -> dict[str, object]:
    trained = trained_model(model)
    scale, config = trained.scale, trained.machine.config
    inputs_of = trained.encoding.of_one_place if trained.encoding.shape else trained.encoding
    report: dict[str, object] = {
        "rows": data.X.shape[0],
        "columns": data.X.shape[1],
        "bits": trained.encoding.n_bits,
        "label": data.origin and data.origin.label_name,
        **({"range": [scale.low, scale.high]} if scale else {"classes": trained.labels.tolist()}),
        "effective_s": round(model.effective_s_, 4),
        "category_columns": [column.name for column in inputs_of.columns if column.categories is not None],
        "clauses": config.n_clauses,
        "T": config.T,
        "epochs": model.epochs,
    }
    if trained.encoding.shape:
        report |= {"sample_shape": list(trained.encoding.shape), "channels": list(trained.encoding.channels)}
    if model.early_stopping:
        report |= {"epochs": len(model.validation_scores_), "best_epoch": model.best_epoch_}
    report |= {"model_memory_bits": memory_bits(config), "seconds": round(seconds, 2)}
    report |= _scores(model, data, "training")
    if held_out:
        report |= {"held_out_rows": held_out.X.shape[0]} | _scores(model, held_out, "held_out")
        if held_out.segments and held_out.segments.groups:
            report["held_out_groups"] = list(dict.fromkeys(next(iter(held_out.segments.groups.values()))))
    return report


def _scores(model: Supervised, data: dataset.Dataset, rows: str) -> dict[str, float]:
    if isinstance(model, TsetlinClassifier):
        return {f"{rows}_accuracy": round(data.accuracy(model), 4)}
    squared_error = np.mean((data.predictions(model) - data.y) ** 2)
    scores = {f"{rows}_rmse": float(f"{np.sqrt(squared_error):.5g}")}
    return scores | ({f"{rows}_r2": round(float(1 - squared_error / data.y.var()), 4)} if data.y.var() else {})


def recalls(model: TsetlinClassifier, data: dataset.Dataset, title: str) -> list[dict[str, object]]:
    """For each class, its rows in `data` and the share of them that the model finds."""
    predictions = data.predictions(model)
    rows: list[dict[str, object]] = []
    missed = []
    for label in model.classes_.tolist():
        members = data.y == label
        recall = round(float(np.mean(predictions[members] == label)), 4) if members.any() else None
        rows.append({"class": label, f"{title} rows": int(members.sum()), "recall": recall})
        if members.any() and not (predictions == label).any():
            missed.append(cell(label))
    if missed:
        advice = "" if model.class_weight else ". --class-weight balanced shows rare classes more often"
        warnings.warn(f"on the {title} rows, the model never predicts {', '.join(missed)}{advice}", stacklevel=1)
    return rows
