"""A search of algorithm and architecture parameters for the most accurate design within a budget."""

from __future__ import annotations

import hashlib
import itertools
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
from sklearn.base import clone

from tmhw import __version__
from tmhw._util import figures
from tmhw._util.files import csv_text, replacing, write_text
from tmhw._util.parallel import run_jobs
from tmhw.data.read.dataset import Dataset, split
from tmhw.errors import InputError, require
from tmhw.estimators.classifier import TsetlinClassifier
from tmhw.flow.bundle.bundle import verilog_of
from tmhw.flow.cores.base import Core, Options
from tmhw.flow.synth.estimate import estimate
from tmhw.flow.synth.synth import synthesize
from tmhw.logic.shrinking import shrink

MAX_POINTS = 10_000
Point = dict[str, Any]
_ARCHITECTURE = ("lanes", "clauses_per_cycle", "pipeline")


@dataclass(frozen=True)
class Search:
    """`grid` gives values to try for parameters of the classifier or of `Options`, and for `n_bits` and `keep`."""

    base: TsetlinClassifier
    grid: dict[str, list[Any]]
    core: str
    part: str
    max_luts: int | None = None
    max_brams: float | None = None
    validation: float = 0.25


def _trained(search: Search, point: Point, data: Dataset) -> TsetlinClassifier:
    parameters = {name: value for name, value in point.items() if name not in (*_ARCHITECTURE, "keep", "n_bits")}
    model = clone(search.base).set_params(**parameters, booleanizer__n_bits=point["n_bits"]).fit(data.X, data.y)
    model._origin = data.origin
    if point.get("keep") is None:
        return model
    return shrink(model, data.X, data.y, max_literals=model.max_literals, keep=point["keep"], weight_bits=2).model


def measure(search: Search, point: Point, train: Dataset, validation: Dataset) -> Point:
    """Train, score and synthesize one design. One whose memory is plainly over budget is not synthesized."""
    model = _trained(search, point, train)
    core = Core(model, Options(search.core, part=search.part, **{k: point[k] for k in _ARCHITECTURE if k in point}))
    known = estimate(core)
    row = point | {"validation_accuracy": round(validation.accuracy(model), 6), "luts": None, "ffs": None}
    row |= {"brams": known["brams"], "cycles": known.get("most_cycles_per_training_step", known["latency_cycles"])}
    if known["brams"] > 1.5 * (known["part_brams"] if search.max_brams is None else search.max_brams) + 2:
        return row | {"within_budget": False}
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "core.v").write_text(verilog_of(core))
        area = synthesize(core, Path(folder) / "core.v", route=False)
    limits = [(area["luts"], search.max_luts), (area["brams"], search.max_brams)]
    within = area["fits"] and all(limit is None or used <= limit for used, limit in limits)
    return row | {name: area[name] for name in ("luts", "ffs", "brams")} | {"within_budget": within}


def sweep(
    search: Search, data: Dataset, folder: Path, jobs: int = 1, scheduler: str | None = None
) -> tuple[list[Point], Point | None, TsetlinClassifier | None]:
    """Every design's row, and the best one's row and model. Each row is kept in `folder` as soon as it is measured.

    A kept row is named by a hash of the data and of all that went into it, so a changed search reuses only what holds.
    """
    require("analysis", "matplotlib")
    points = [
        dict(zip(search.grid, values, strict=True))
        for values in itertools.islice(itertools.product(*search.grid.values()), MAX_POINTS + 1)
    ]
    if len(points) > MAX_POINTS:
        raise InputError(f"the sweep has over {MAX_POINTS:,} designs, the limit")
    train, validation = split(data, search.validation, search.base.random_state)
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
    if search.max_luts:
        panel.axvline(search.max_luts, color="grey", linestyle="--")
    panel.set(xlabel=f"LUTs after synthesis, {search.part}", ylabel="validation accuracy")
    panel.legend()
    return figures.png(figure)
