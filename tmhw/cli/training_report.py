"""What `train` says about the model that it made."""

from __future__ import annotations

import warnings

import numpy as np

from tmhw._util.text import cell
from tmhw.data.dataset import Dataset
from tmhw.estimators.defaults import usual_epochs
from tmhw.estimators.search_space import memory_bits
from tmhw.estimators.supervised import SupervisedEstimator, predictions_on
from tmhw.model.trained import trained_model


def summary(
    model: SupervisedEstimator, data: Dataset, held_out: Dataset | None, seconds: float, about: dict[str, object]
) -> dict[str, object]:
    trained = trained_model(model)
    config = trained.machine.config
    inputs_of = trained.encoding.of_one_place if trained.encoding.shape else trained.encoding
    report: dict[str, object] = {
        "rows": data.X.shape[0],
        "columns": data.X.shape[1],
        "bits": trained.encoding.n_bits,
        "label": data.origin and data.origin.label_name,
        **trained.answers.summary(),
        "effective_s": round(model.effective_s_, 4),
        "category_columns": [column.name for column in inputs_of.columns if column.categories is not None],
        "clauses": config.n_clauses,
        "T": config.T,
        "epochs": usual_epochs(len(data.y), config.n_banks) if model.epochs is None else model.epochs,
    }
    if trained.encoding.shape:
        report |= {"sample_shape": list(trained.encoding.shape), "channels": list(trained.encoding.channels)}
    if model.early_stopping:
        report |= {"epochs": len(model.validation_scores_), "best_epoch": model.best_epoch_}
    report |= {"model_memory_bits": memory_bits(config), "seconds": round(seconds, 2)}
    report |= about | _scores(model, data, "training")
    if held_out:
        report |= {"held_out_rows": held_out.X.shape[0]} | _scores(model, held_out, "held_out")
        if held_out.places and held_out.places.groups:
            report["held_out_groups"] = list(dict.fromkeys(next(iter(held_out.places.groups.values()))))
    return report


def _scores(model: SupervisedEstimator, data: Dataset, rows: str) -> dict[str, float]:
    scores = model.ANSWERS.scores(predictions_on(model, data.X), data.y)
    return {f"{rows}_{name}": score for name, score in scores.items()}


def recalls(model: SupervisedEstimator, data: Dataset, title: str) -> list[dict[str, object]]:
    """For each label that the model has, its rows in `data` and the share of them that the model finds."""
    predictions, labels = predictions_on(model, data.X), trained_model(model).answers.labels
    rows: list[dict[str, object]] = []
    missed = []
    for label in [] if labels is None else labels.tolist():
        members = data.y == label
        recall = round(float(np.mean(predictions[members] == label)), 4) if members.any() else None
        rows.append({"class": label, f"{title} rows": int(members.sum()), "recall": recall})
        if members.any() and not (predictions == label).any():
            missed.append(cell(label))
    if missed:
        advice = "" if model.get_params()["class_weight"] else ". --class-weight balanced shows rare classes more often"
        warnings.warn(f"on the {title} rows, the model never predicts {', '.join(missed)}{advice}", stacklevel=1)
    return rows
