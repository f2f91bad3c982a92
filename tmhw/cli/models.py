"""rules and shrink."""

from __future__ import annotations

import dataclasses
import itertools
from argparse import Namespace
from typing import cast

from tmhw._util import outputs
from tmhw._util.files import replacing
from tmhw._util.text import cell, fields, table
from tmhw.cli import inputs
from tmhw.cli.output import Outcome
from tmhw.errors import InputError
from tmhw.estimators.classifier import TsetlinClassifier
from tmhw.estimators.supervised import SupervisedEstimator
from tmhw.flow.synth.parts import part_named
from tmhw.logic import pictures, shrinking
from tmhw.logic import rules as logic
from tmhw.logic.deviations import explanations
from tmhw.model.trained import trained_model


def rules(args: Namespace) -> Outcome:
    model = inputs.model(args.model, args, bandit=args.explain is None)
    if args.order != "weight" and args.explain is not None:
        raise InputError(f"--order {args.order} cannot be combined with --explain")
    if args.plot:
        outputs.check_output(args.plot, outputs.PICTURE, args.data, args.model)
    if args.dnf:
        return dnf_outcome(logic.simplified_dnf(model))
    data = inputs.rows_for(model, args.data, args, labels=args.explain is None) if args.data else None
    report: dict[str, object] = {}
    if args.explain is None:
        found = logic.extract_rules(model, data.X if data else None, data.y if data else None, order=args.order)
    elif not data or args.explain >= data.X.shape[0]:
        raise InputError(f"--explain {args.explain} needs --data with at least {args.explain + 1} rows")
    elif not isinstance(model, SupervisedEstimator):
        (alarm,) = explanations(trained_model(model), data.X.take([args.explain]))
        return Outcome(vars(alarm) | {"deviations": [one._asdict() for one in alarm.deviations]}, str(alarm))
    else:
        why = logic.explain(model, data.X.take([args.explain]))
        found = [dataclasses.replace(rule, support=None) for rule in why.rules]
        report = {"prediction": why.prediction, "sums": why.sums}
    trained = trained_model(model)
    lines, shown, listed = [fields(report)] if report else [], [], []
    for label, group in itertools.groupby(found, lambda rule: rule.label):
        lines.append(trained.answers.rules_title(cell(label)))
        for rule in itertools.islice(group, args.top):
            measures = {"support": rule.support, "precision": rule.precision}
            shares = [f"{name} {value:.3f}" for name, value in measures.items() if value is not None]
            if rule.importance is not None:
                shares.append(f"importance {rule.importance:.4f}")
            if rule.places:
                shares.append(_places_text(rule.places))
            listed.append(rule)
            lines.append(f"  {rule}" + (f"  # {', '.join(shares)}" if shares else ""))
            parts = {name: [part._asdict() for part in getattr(rule, name)] for name in ("conditions", "failed")}
            shown.append(vars(rule) | parts | {"text": str(rule)})
    if args.plot:
        sample = trained.bits(data.X.take([args.explain]))[0] if data and report else None
        if report and trained.voter.n_banks > 1:  # The deciding clauses are those that the winning class weighs.
            listed = [rule for rule in listed if rule.label == report["prediction"]] or listed
        png = pictures.picture(trained, listed, sample)
        with replacing(args.plot) as file:
            file.write(png)
    if report and len(shown) < len(found):
        lines.append(f"# Another {len(found) - len(shown):,} rules hold too; --top shows more.")
    if found and (window := trained.voter.window):
        lines.append(f"# A place is the {' and '.join(logic.place_names(window))} of the window's first tap, from 0.")
    if found and trained.front_end:
        frame = 1000 * trained.front_end.framing.frame_seconds
        lines.append(
            f"# Steps are frames of {frame:.3g} ms. A value is in dB, and a band's is against its frame's mean."
        )
    if found and trained.voter.tolerance is not None:
        lines.append("# A rule's vote stops at 0, however many of its conditions fail.")
    if note := trained.answers.rules_note():
        lines.append(f"# {note}")
    return Outcome(report | {"rules": shown}, "\n".join(lines) or "no clause can fire")


def _places_text(places: tuple[tuple[int, ...], ...]) -> str:
    named = [f"t {place[0]}" if len(place) == 1 else f"row {place[0]} col {place[1]}" for place in places[:3]]
    return f"matched at {', '.join(named)}" + (f" and {len(places) - 3:,} more" if len(places) > 3 else "")


def dnf_outcome(expressions: dict[logic.Label, list[tuple[logic.Condition, ...]]]) -> Outcome:
    texts = {str(label): logic.dnf_text(terms) for label, terms in expressions.items()}
    return Outcome({"dnf": texts}, "\n".join(f"{cell(label)}: {text}" for label, text in texts.items()))


def shrink(args: Namespace) -> Outcome:
    outputs.check_output(args.output, outputs.MODEL, args.model, args.data, args.test)
    model, test = inputs.model(args.model, args), inputs.test_file(args)
    if not isinstance(model, SupervisedEstimator):
        raise InputError("a novelty detector cannot be shrunk; train it with fewer --clauses or --bits")
    data = inputs.labelled(model, args.data, args, training=True)
    data = data.shaped() if args.shifts else data
    scored = test and inputs.labelled(model, test, args)
    settings = inputs.given(args, "max_literals", "weight_bits", "powers_of_two", "fine_tune")
    settings |= inputs.given(args, "luts", "shifts", "raw", "raw_scale")
    if args.part:
        settings["lut_inputs"] = part_named(args.part).lut_inputs
    settings |= {
        "keep": args.kept,
        "validation": scored and (scored.X, scored.y),
        "groups": data.places,
        "verbose": True,
    }
    result = shrinking.shrink(cast(TsetlinClassifier, model).set_params(n_jobs=-1), data.X, data.y, **settings)
    result.model.save(args.output)
    report = {"before": vars(result.before), "after": vars(result.after)}
    text = table([{"": when} | row for when, row in report.items()])
    where = "test" if test else "held-out"
    measure = "Accuracy" if trained_model(model).answers.has_classes else "Accuracy, which for a regressor is R²,"
    core = f" Its frozen core takes at most about {result.luts:,} LUTs." if result.luts else ""
    about = {"accuracy_on": where, "luts": result.luts}
    return Outcome(report | about, f"{text}\n{measure} is on the {where} data.{core} Wrote {args.output}")
