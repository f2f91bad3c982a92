"""train and predict, for sound and vibration."""

from __future__ import annotations

import time
from argparse import Namespace

import numpy as np
from sklearn.base import clone

from tmhw._util import outputs
from tmhw._util.files import csv_text, replacing, write_text
from tmhw._util.json_values import JsonObject
from tmhw._util.text import fields, table
from tmhw.answers.base import Values
from tmhw.answers.classes import Classes
from tmhw.cli import inputs, searching
from tmhw.cli.output import Outcome
from tmhw.data.columns import Columns
from tmhw.data.splitting import Splitter
from tmhw.errors import InputError
from tmhw.estimators.classifier import TsetlinClassifier
from tmhw.estimators.novelty import TsetlinNoveltyDetector
from tmhw.estimators.search_space import memory_bits
from tmhw.model.trained import trained_model
from tmhw.sound import events, files
from tmhw.sound.detection import is_sound_file
from tmhw.sound.filter_bank import FilterBank, are_steady
from tmhw.sound.lessons import NO_WORD

#: Machines that fit the compact core on an iCE40 UP5K. A flag replaces any of these settings.
_FOR_STEADY: JsonObject = {"coalesced": True, "n_clauses": 56, "max_literals": 16, "weight_bits": 7, "epochs": 20}
_FOR_EVENTS: JsonObject = _FOR_STEADY | {"n_clauses": 280, "s": 5.0, "window": (3,), "dilation": 2, "positions": False}
_MARGIN_PER_CLAUSE = 3
#: A board's microphone can give these rates exactly. Words and the like have little above half of the first.
_HIGHEST_RATE_OF_EVENTS, _HIGHEST_STEADY_RATE = 15_625, 31_250
#: A search for a part leaves these block RAMs to a board's filter bank, and to the events that it keeps.
_BRAMS_TO_HEAR = 6
#: The flags that mean nothing for sound, by where their values go.
_NOT_FOR_SOUND = {
    "regress": "--regress", "segment": "--segment", "hop": "--hop", "n_bits": "--bits", "strategy": "--strategy",
    "thresholds": "--thresholds", "class_weight": "--class-weight", "unseen": "--unseen",
}  # fmt: skip


def _refuse_other_flags(args: Namespace) -> None:
    for name, flag in _NOT_FOR_SOUND.items():
        if getattr(args, name, None) not in (None, False):
            raise InputError(f"{flag} does not apply to sound")


def train(args: Namespace) -> Outcome:
    _refuse_other_flags(args)
    outputs.check_output(args.output, outputs.MODEL, args.data, args.test)
    fits = searching.fits_part(args, _BRAMS_TO_HEAR)
    clips, held_out = files.clips_at(args.data, inputs.reading(args), not args.novelty), None
    if args.test:
        held_out = files.clips_at(args.test, inputs.reading(args), not args.novelty)
    elif args.holdout:
        numbers, strata = Columns.of(np.arange(len(clips.paths))[:, None]), clips.labels
        splitter = Splitter(numbers, np.zeros(numbers.shape[0]) if strata is None else strata, Classes, clips.groups)
        clips, held_out = map(clips.take, splitter.hold_out(args.holdout, args.seed))
    rate = min(files.rate_and_seconds(path)[0] for path in clips.paths)
    steady = args.steady
    if steady is None:
        steady = args.novelty or are_steady(files.read_clips(clips.paths[:: 1 + len(clips.paths) // 100], rate), rate)
    rate = min(rate, _HIGHEST_STEADY_RATE if steady else _HIGHEST_RATE_OF_EVENTS) if args.rate is None else args.rate
    bank = FilterBank(rate, steady=steady).settled(steady)
    sounds, test_sounds = (files.read_clips(some.paths if some else [], bank.rate) for some in (clips, held_out))

    start, model, found = time.perf_counter(), _estimator(args, bank), None
    labels = np.zeros(0) if clips.labels is None else clips.labels
    if isinstance(model, TsetlinClassifier) and _searches(args):
        found = searching.best_model(args, clone(model).set_params(reject=None), sounds, labels, clips.groups, fits)
        model.set_params(**found.settings)
    model.fit(sounds, labels, groups=clips.groups)
    seconds, trained = round(time.perf_counter() - start, 2), trained_model(model)
    (model if args.novelty else model.set_params(n_jobs=1, verbose=False)).save(args.output)

    report: dict[str, object] = {"clips": len(sounds), "rate": bank.rate, "signal": "steady" if steady else "events"}
    report |= {"frame_ms": round(1000 * bank.framing.frame_seconds, 1), **trained.answers.summary()}
    report |= {"clauses": model.n_clauses, "model_memory_bits": memory_bits(trained.machine.config), "seconds": seconds}
    if held_out:
        samples = [bank.samples_in(sound) for sound in test_sounds]
        answers: Values = model.predict(np.concatenate(samples))
        truth = answers if held_out.labels is None else np.repeat(held_out.labels, list(map(len, samples)))
        report["held_out_clips"] = len(samples)
        report |= {f"held_out_{name}": score for name, score in trained.answers.scores(answers, truth).items()}
    report["model"] = str(args.output)
    lines = [fields(report).replace("held out", "held-out")]
    if found:
        lines += searching.add_commands(args, report, found.model, found.settings)
    return Outcome(report, "\n".join(lines))


def _searches(args: Namespace) -> bool:
    """The usual machines suit most sound, so a search must be asked for, or be given a limit."""
    return bool(args.auto or args.part or args.max_memory_bits)


def _estimator(args: Namespace, bank: FilterBank) -> TsetlinClassifier | TsetlinNoveltyDetector:
    if args.novelty:
        settings = inputs.given(args, "n_clauses", "false_alarm_rate", "s", "state_bits", "epochs")
        return TsetlinNoveltyDetector(**settings, front_end=bank, random_state=args.seed)
    usual = _FOR_STEADY if bank.steady else _FOR_EVENTS
    usual = usual | {"T": _MARGIN_PER_CLAUSE * (args.n_clauses or usual["n_clauses"])}
    given = ({} if _searches(args) else usual) | inputs.parameters(args, TsetlinClassifier)
    own = {"front_end": bank, "reject": args.reject, "random_state": args.seed, "n_jobs": args.jobs, "verbose": True}
    return TsetlinClassifier().set_params(**given | own)


def predict(args: Namespace, model: inputs.Predictor, bank: FilterBank) -> Outcome:
    """The events of one recording with their times, or one answer for each clip of a folder or a table."""
    _refuse_other_flags(args)
    trained = trained_model(model)
    if is_sound_file(args.data):
        found = list(events.events_in(args.data, bank, model.class_sums))
        sums = np.array([event.sums for event in found], np.int32).reshape(len(found), trained.voter.n_banks)
        places: list[dict[str, object]] = [{"start": event.start, "end": event.end} for event in found]
    elif args.plot:
        raise InputError("--plot draws one recording, and not a folder or a table of them")
    else:
        paths = files.clips_at(args.data, inputs.reading(args), needs_labels=False).paths
        sums = np.concatenate([model.class_sums(files.read_clips([path], bank.rate)) for path in paths])
        places = [{"file": str(path)} for path in paths]
    labels = trained.answers.printable(trained.answers.predict(sums))
    listed = [row for row, label in enumerate(labels) if label != NO_WORD or not is_sound_file(args.data)]
    rows = [places[row] | {"label": labels[row]} for row in listed]
    if args.plot:
        png = events.picture(args.data, bank, [found[row] for row in listed], [labels[row] for row in listed])
        with replacing(args.plot) as file:
            file.write(png)
    if not args.output:
        return Outcome({"events" if is_sound_file(args.data) else "clips": rows}, table(rows) if rows else "no events")
    titles = [*(["start", "end"] if is_sound_file(args.data) else ["file"]), "label"]
    lines = [[*row.values(), *own] for row, own in zip(rows, sums[listed].tolist(), strict=True)]
    write_text(args.output, csv_text([[*titles, *map(trained.answers.sum_title, trained.bank_labels)], *lines]))
    report = {"rows": len(rows), "output": str(args.output)}
    return Outcome(report, fields(report))
