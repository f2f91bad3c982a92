"""A search of algorithm and architecture parameters for the most accurate design within a budget."""

from __future__ import annotations

import hashlib
import itertools
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import joblib
from sklearn.base import clone

from tmhw import __version__
from tmhw._util import figures
from tmhw._util.files import csv_text, replacing, write_text
from tmhw._util.parallel import run_jobs
from tmhw.data.dataset import Dataset
from tmhw.data.segments import Segmenting
from tmhw.data.splitting import split
from tmhw.errors import BudgetError, InputError, require
from tmhw.estimators.classifier import TsetlinClassifier
from tmhw.estimators.supervised import predictions_on
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.synth.parts import part_named
from tmhw.flow.synth.synth import synthesize
from tmhw.logic.shrinking import shrink
from tmhw.model.trained import with_origin

MAX_POINTS = 10_000
#: The parameters of one design, and then its measurements, as they are kept in JSON.
Point = dict[str, Any]
_ARCHITECTURE = ("lanes", "clauses_per_cycle", "pipeline")
_OF_THE_FLOW = ("n_bits", "keep", "lut_budget")


@dataclass(frozen=True)
class Search:
    """`grid` gives values to try for parameters of the classifier or of `CoreOptions`, and for `_OF_THE_FLOW`."""

    base: TsetlinClassifier
    grid: dict[str, list[Any]]
    core: str
    part: str
    max_luts: int | None = None
    max_brams: float | None = None
    validation: float = 0.25
    segmenting: Segmenting | None = None  #: How the data was cut, for the models to remember.


def _trained(search: Search, point: Point, data: Dataset) -> TsetlinClassifier:
    parameters = {name: value for name, value in point.items() if name not in _ARCHITECTURE + _OF_THE_FLOW}
    model = clone(search.base).set_params(**parameters, booleanizer__n_bits=point["n_bits"]).fit(data.X, data.y)
    model = with_origin(model, data.origin, search.segmenting)
    if luts := point.get("lut_budget"):
        width = part_named(search.part).lut_inputs
        return shrink(
            model, data.X, data.y, luts=luts, lut_inputs=width, validation=(data.X, data.y), groups=data.places
        ).model
    if point.get("keep") is None:
        return model
    settings = {"max_literals": model.max_literals, "keep": point["keep"], "weight_bits": 2}
    return shrink(model, data.X, data.y, validation=(data.X, data.y), **settings).model


def measure(search: Search, point: Point, train: Dataset, validation: Dataset) -> Point:
    """Train, score and synthesize one design. One whose memory is plainly over budget is not synthesized."""
    try:
        model = _trained(search, point, train)
    except BudgetError:
        unmeasured = dict.fromkeys(("validation_accuracy", "luts", "cells", "ffs", "brams", "cycles"))
        return point | unmeasured | {"within_budget": False}
    architecture = {name: point[name] for name in _ARCHITECTURE if name in point}
    core = core_for(model, CoreOptions(search.core, part=search.part, **architecture))
    accuracy = float((predictions_on(model, validation.X) == validation.y).mean())
    row = point | {"validation_accuracy": round(accuracy, 6), "luts": None, "cells": None, "ffs": None}
    row |= {"brams": core.brams, "cycles": core.sweep_cycles}
    if core.brams > 1.5 * (core.part.brams if search.max_brams is None else search.max_brams) + 2:
        return row | {"within_budget": False}
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "core.v").write_text(core.verilog())
        area = synthesize(core, Path(folder) / "core.v", search.part, route=False)
    limits = {"luts": search.max_luts, "brams": search.max_brams}
    within = area.fits and all(limit is None or area.used[name] <= limit for name, limit in limits.items())
    return row | {name: area.used.get(name) for name in ("luts", "cells", "ffs", "brams")} | {"within_budget": within}


def sweep(
    search: Search, data: Dataset, folder: Path, jobs: int = 1, scheduler: str | None = None
) -> tuple[list[Point], Point | None, TsetlinClassifier | None]:
    """Measure every design, and return all their rows, the best one's row and the best one's model.

    Each row is kept in `folder` as soon as it is measured. Its file is named by a hash of the data and the settings, so
    a search that is run again reuses just the rows that still hold.
    """
    require("analysis", "matplotlib")
    points = [
        dict(zip(search.grid, values, strict=True))
        for values in itertools.islice(itertools.product(*search.grid.values()), MAX_POINTS + 1)
    ]
    if len(points) > MAX_POINTS:
        raise InputError(f"the sweep has over {MAX_POINTS:,} designs, the limit")
    train, validation = split(data, search.validation, cast(int, search.base.random_state))
    settings = {name: repr(value) for name, value in search.base.get_params().items()}
    common = [__version__, settings, search.core, search.part, search.max_luts, search.max_brams, search.validation]
    common.append(joblib.hash([repr(list(v)) if v.dtype == object else v for v in (*data.X.values, data.y)]))
    files = [
        folder / "rows" / f"{hashlib.sha256(json.dumps([common, p]).encode()).hexdigest()[:24]}.json" for p in points
    ]
    missing = [(point, file) for point, file in zip(points, files, strict=True) if not file.exists()]
    calls = [(search, point, train, validation) for point, _ in missing]
    for row, (_, file) in zip(run_jobs(measure, calls, "sweep", jobs, scheduler), missing, strict=True):
        write_text(file, json.dumps(row))
    rows = [json.loads(file.read_text()) for file in files]
    within = [row for row in rows if row["within_budget"]]
    best = min(within, key=lambda row: (-row["validation_accuracy"], row["luts"], row["cycles"]), default=None)
    write_text(folder / "sweep.csv", csv_text([[*rows[0], "chosen"], *([*row.values(), row is best] for row in rows)]))
    with replacing(folder / "sweep.png") as picture:
        picture.write(_picture(rows, best, search))
    model = best and _trained(search, {name: best[name] for name in search.grid}, train)
    if model:
        model.save(folder / "best.npz")
    else:
        (folder / "best.npz").unlink(missing_ok=True)
    return rows, best, model or None


def _picture(rows: list[Point], best: Point | None, search: Search) -> bytes:
    figure, (panel,) = figures.grid(1)
    for label, marker, chosen in [
        ("within budget", "o", [row for row in rows if row["within_budget"]]),
        ("over budget", "x", [row for row in rows if row["luts"] and not row["within_budget"]]),
        ("chosen", "*", [best] if best else []),
    ]:
        points = [row["luts"] for row in chosen], [row["validation_accuracy"] for row in chosen]
        panel.scatter(*points, marker=marker, s=160 if marker == "*" else 30, label=label)
    if "lut_budget" in search.grid:  # The line joins each design to the next larger one that is more accurate.
        measured = sorted((row["luts"], row["validation_accuracy"]) for row in rows if row["luts"])
        front = [point for at, point in enumerate(measured) if all(point[1] > other[1] for other in measured[:at])]
        panel.plot([luts for luts, _ in front], [accuracy for _, accuracy in front], color="grey", zorder=0)
    if search.max_luts:
        panel.axvline(search.max_luts, color="grey", linestyle="--")
    panel.set(xlabel=f"LUTs after synthesis, {search.part}", ylabel="validation accuracy")
    panel.legend()
    return figures.png(figure)
