"""train --novelty."""

from __future__ import annotations

import time
from argparse import Namespace

from tmhw._util import outputs
from tmhw._util.text import fields
from tmhw.answers.alarms import Alarms
from tmhw.cli import inputs
from tmhw.cli.output import Outcome
from tmhw.data.booleanizer import Booleanizer
from tmhw.data.splitting import Splitter
from tmhw.estimators.novelty import TsetlinNoveltyDetector
from tmhw.estimators.search_space import memory_bits
from tmhw.model.trained import trained_model, with_origin


def train_detector(args: Namespace) -> Outcome:
    outputs.check_output(args.output, outputs.MODEL, args.data, args.test)
    settings = inputs.given(args, "n_clauses", "false_alarm_rate", "s", "state_bits", "epochs")
    detector = TsetlinNoveltyDetector(**settings, random_state=args.seed)
    if cuts := inputs.given(args, "n_bits", "thresholds", "strategy", "unseen"):
        detector.set_params(booleanizer=Booleanizer(64, strategy="spread", unseen="ignore").set_params(**cuts))
    data, held_out = inputs.training_data(args, Alarms), None
    splitter = Splitter(data.X, data.y, Alarms, data.places)
    if args.holdout:
        data, held_out = map(data.take, splitter.hold_out(args.holdout, args.seed))
    start = time.perf_counter()
    detector = with_origin(detector.fit(data.X, groups=data.places), data.origin, inputs.segmenting(args))
    trained, seconds = trained_model(detector), round(time.perf_counter() - start, 2)
    if args.test:
        held_out = inputs.rows_for(detector, args.test, args)
    detector.save(args.output)

    rows, columns = data.X.shape
    report: dict[str, object] = {"rows": rows, "columns": columns, "bits": trained.encoding.n_bits}
    report |= trained.answers.summary() | {"clauses": detector.n_clauses, "split": splitter.description}
    report |= {"left_out": data.left_out, "model_memory_bits": memory_bits(trained.machine.config), "seconds": seconds}
    if held_out:
        alarms = Alarms.scores(detector.predict(held_out.X), held_out.y)["alarms"]
        report |= {"held_out_rows": held_out.X.shape[0], "held_out_alarms": alarms}
    report["model"] = str(args.output)
    return Outcome(report, fields(report).replace("held out", "held-out"))
