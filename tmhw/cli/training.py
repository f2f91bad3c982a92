"""train."""

from __future__ import annotations

import time
from argparse import Namespace

import numpy as np

from tmhw._util import outputs
from tmhw._util.checks import real
from tmhw._util.text import fields, table
from tmhw.answers.base import UNSURE
from tmhw.cli import inputs, searching, sound, training_report
from tmhw.cli.flags import searches
from tmhw.cli.novelty import train_detector
from tmhw.cli.output import Outcome
from tmhw.data.dataset import Dataset
from tmhw.data.splitting import Splitter
from tmhw.data.values import category_text
from tmhw.errors import InputError
from tmhw.estimators.classifier import TsetlinClassifier, rows_for_least_lead, set_least_lead
from tmhw.estimators.regressor import TsetlinRegressor
from tmhw.estimators.supervised import SupervisedEstimator, check_rule
from tmhw.estimators.weights import ClassWeight
from tmhw.model.trained import with_origin
from tmhw.sound.detection import is_sound


def train(args: Namespace) -> Outcome:
    if is_sound(args.data):
        return sound.train(args)
    if args.steady is not None or args.rate is not None:
        raise InputError(f"{'--steady' if args.rate is None else '--rate'} applies to sound, and {args.data} is none")
    if args.novelty:
        return train_detector(args)
    kind: type[SupervisedEstimator] = TsetlinRegressor if args.regress else TsetlinClassifier
    _check_flags(args, kind)  # a bad flag is refused before the data is read
    fits, segmenting = searching.fits_part(args), inputs.segmenting(args)
    outputs.check_output(args.output, outputs.MODEL, args.data, args.test)
    data, held_out = inputs.training_data(args, kind.ANSWERS), None
    about: dict[str, object] = {"left_out": data.left_out}
    if args.holdout or args.early_stopping or searches(args):
        splitter = Splitter(data.X, data.y, kind.ANSWERS, data.places)
        about["split"] = splitter.description
    if args.holdout:
        data, held_out = map(data.take, splitter.hold_out(args.holdout, args.seed))
    model = inputs.estimator(args, kind, data.images).set_params(n_jobs=args.jobs, calibrate=True, verbose=True)
    if not held_out and (test := inputs.test_file(args)):  # and so is a bad test file, before training
        blank = inputs.estimator(args, kind, data.images).set_params(epochs=0, early_stopping=False).fit(data.X, data.y)
        held_out = inputs.labelled(with_origin(blank, data.origin, segmenting), test, args)
    if args.class_weight:
        model.set_params(class_weight=_class_weight(args.class_weight, data))

    if args.reject is not None:
        if UNSURE in data.y.tolist():
            raise InputError(f"a class is called {UNSURE!r}, which is what --reject prints; rename it")
        splitter = Splitter(data.X, data.y, kind.ANSWERS, data.places)
        data, for_least_lead = map(data.take, rows_for_least_lead(splitter, len(data.y)))

    start, chosen = time.perf_counter(), None
    if searches(args):
        model, chosen, score = searching.best_model(args, model, data.X, data.y, data.places, fits)
        about["validation_score"] = round(score, 4)
    else:
        model.fit(data.X, data.y, groups=data.places)
    if args.reject is not None:
        set_least_lead(model.set_params(reject=args.reject), for_least_lead.X)
    seconds = time.perf_counter() - start
    model = with_origin(model, data.origin, segmenting)
    model.set_params(n_jobs=1, verbose=False).save(args.output)

    report = training_report.summary(model, data, held_out, seconds, about) | {"model": str(args.output)}
    lines = [fields(report).replace("held out", "held-out")]
    if recalls := training_report.recalls(model, held_out or data, "held-out" if held_out else "training"):
        lines.append(table(recalls))
        report["recall"] = {str(label): recall for label, _, recall in (row.values() for row in recalls)}
    if chosen is not None:
        lines += searching.add_commands(args, report, model, chosen)
    return Outcome(report, "\n".join(lines))


def _check_flags(args: Namespace, kind: type[SupervisedEstimator]) -> None:
    model = inputs.estimator(args, kind)
    check_rule(model.set_params(n_clauses=args.n_clauses or 2) if searches(args) else model)
    real("--reject", args.reject or 0, 0, 0.9)
    if args.regress and args.segment is not None:
        raise InputError("--regress cannot be combined with --segment, since a segment is a run of one class")
    if args.auto and args.early_stopping:
        raise InputError("--auto chooses the epochs itself, so it cannot be combined with --early-stopping")


def _class_weight(texts: list[str], data: Dataset) -> ClassWeight:
    if texts == ["balanced"]:
        return "balanced"
    labels = {category_text(label): label for label in np.unique(data.y).tolist()}
    weights = {}
    for text in texts:
        name, _, weight = text.rpartition("=")
        try:
            weights[labels[name]] = float(weight)
        except (KeyError, ValueError):
            raise InputError(
                f"--class-weight must be balanced alone, or LABEL=NUMBER; got {text!r}. "
                f"The labels are {', '.join(map(repr, list(labels)[:10]))}"
            ) from None
    return weights
