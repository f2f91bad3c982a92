"""train."""

from __future__ import annotations

import argparse
import shlex
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tmhw._util import outputs
from tmhw._util.checks import real
from tmhw._util.text import fields, table
from tmhw.answers.base import UNSURE
from tmhw.cli import inputs, sound, training_report
from tmhw.cli.flags import SEARCH, searches
from tmhw.cli.novelty import train_detector
from tmhw.cli.output import Outcome
from tmhw.data.dataset import Dataset
from tmhw.data.splitting import Splitter
from tmhw.data.values import category_text
from tmhw.errors import InputError, require
from tmhw.estimators.classifier import TsetlinClassifier, rows_for_least_lead, set_least_lead
from tmhw.estimators.regressor import TsetlinRegressor
from tmhw.estimators.search import search
from tmhw.estimators.search_space import STRATEGY, THRESHOLDS, Settings
from tmhw.estimators.supervised import SupervisedEstimator, check_rule
from tmhw.estimators.weights import ClassWeight
from tmhw.model.config import Config
from tmhw.model.trained import trained_model, with_origin
from tmhw.sound.detection import is_sound

#: The flags of the settings that a search can choose, where the flag is not simply the setting's name.
_FLAGS = {"n_clauses": "--clauses", THRESHOLDS: "--bits", STRATEGY: "--strategy"}


def train(args: Namespace) -> Outcome:
    if is_sound(args.data):
        return sound.train(args)
    if args.steady is not None or args.rate is not None:
        raise InputError(f"{'--steady' if args.rate is None else '--rate'} applies to sound, and {args.data} is none")
    if args.novelty:
        return train_detector(args)
    kind: type[SupervisedEstimator] = TsetlinRegressor if args.regress else TsetlinClassifier
    _check_flags(args, kind)  # a bad flag is refused before the data is read
    fits, segmenting = _fits_part(args), inputs.segmenting(args)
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
        fixed = [*inputs.given(args, *model.get_params(deep=False))]
        fixed += [f"booleanizer__{name}" for name in inputs.given(args, "n_bits", "strategy")]
        fixed = [name for name in fixed if name not in ("class_weight", "reject")]
        limits = {"max_memory_bits": args.max_memory_bits, "fits": fits, "is_thrifty": not args.auto}
        model, chosen, score = search(model, data.X, data.y, fixed=fixed, groups=data.places, **limits)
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
        report |= {"chosen": chosen, "train_command": _train_command(args, chosen, kind().get_params())}
        lines.append(f"To train this model again:\n  {report['train_command']}")
    if args.part:
        report["verilog_command"] = _verilog_command(args, trained_model(model).machine.config)
        lines.append(f"To write its learner core:\n  {report['verilog_command']}")
    return Outcome(report, "\n".join(lines))


def _check_flags(args: Namespace, kind: type[SupervisedEstimator]) -> None:
    model = inputs.estimator(args, kind)
    check_rule(model.set_params(n_clauses=args.n_clauses or 2) if searches(args) else model)
    real("--reject", args.reject or 0, 0, 0.9)
    if args.regress and args.segment is not None:
        raise InputError("--regress cannot be combined with --segment, since a segment is a run of one class")
    if args.auto and args.window:
        raise InputError("--auto cannot be combined with --window; `tmhw sweep` searches lists of settings with one")
    if args.auto and args.early_stopping:
        raise InputError("--auto chooses the epochs itself, so it cannot be combined with --early-stopping")


def _flag(name: str) -> str:
    return _FLAGS.get(name, "--" + name.replace("_", "-"))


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


# Searching for a part. The flow is imported only here, since plain training must work without Amaranth.


def _ram_share(args: Namespace) -> float:
    return 1.0 if args.ram_share is None else real("--ram-share", args.ram_share, 0.01, 1)


def _fits_part(args: Namespace) -> Callable[[Config], bool] | None:
    if args.part is None:
        return None
    require("hw", "amaranth", "jinja2")
    from tmhw.flow.synth.fitting import compact_fits, fastest_folding
    from tmhw.flow.synth.parts import part_named

    part, share = part_named(args.part), _ram_share(args)
    return lambda config: compact_fits(config, part, share) or fastest_folding(config, part, share) is not None


def _verilog_command(args: Namespace, config: Config) -> str:
    from tmhw.flow.synth.fitting import fastest_folding
    from tmhw.flow.synth.parts import part_named

    model = f"./{args.output}" if str(args.output).startswith("-") else str(args.output)
    words = ["tmhw", "verilog", model, "-o", str(Path("rtl", args.output.stem)), "--part", args.part]
    if _ram_share(args) < 1:  # left to itself, that command would take more of the RAM to go faster
        folding = fastest_folding(config, part_named(args.part), _ram_share(args))
        fast = folding and ["--lanes", str(folding.lanes), "--clauses-per-cycle", str(folding.clauses_per_cycle)]
        words += fast or ["--core", "compact"]
    return shlex.join(words)


def _train_command(args: Namespace, chosen: Settings, defaults: Settings) -> str:
    """The user's own command, with the chosen settings in place of the flags of the search."""
    search_flags = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for one in SEARCH:
        search_flags.add_argument(*one.names, **one.options)
    own = search_flags.parse_known_args(args.words[1:])[1]
    flags = []
    for name, value in chosen.items():
        if value is False and defaults.get(name):
            flags.append(f"--no-{name}")
        elif value is not None and value is not False:
            flags += [_flag(name)] if value is True else [_flag(name), str(value)]
    end = own.index("--") if "--" in own else len(own)
    return shlex.join(["tmhw", "train", *own[:end], *flags, *own[end:]])
