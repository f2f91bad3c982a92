"""predict. It is often run on a few rows, so whatever is slow to import waits until it is needed."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
from argparse import Namespace
from collections.abc import Iterator

import tmhw
from tmhw._util import outputs
from tmhw._util.files import csv_text, write_text
from tmhw._util.text import cell, fields
from tmhw.answers.base import Label, Sums
from tmhw.cli.output import Outcome
from tmhw.cli.reading import rows_in
from tmhw.data.dataset import Dataset
from tmhw.engine import native
from tmhw.errors import InputError
from tmhw.estimators.stored_models import load_trained
from tmhw.model.trained import TrainedModel


def predict(args: Namespace) -> Outcome:
    if args.output:
        if args.output.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet"):
            raise InputError(f"predictions are written as CSV, so {args.output} needs another ending")
        outputs.check_output(args.output, outputs.PREDICTIONS, args.data, args.model)
    if args.plot:
        outputs.check_output(args.plot, outputs.PICTURE, args.data, args.model)
    trained = load_trained(args.model)
    if trained is None:
        tmhw.load(args.model)  # This refuses a kind that is unknown.
        raise InputError(f"{args.model} holds a bandit, and `tmhw predict` does not take one")
    if trained.front_end:
        from tmhw.cli import sound

        return sound.predict(args, model := tmhw.load(args.model), model.front_end_)
    if args.plot:
        raise InputError("--plot applies to a model of sound")
    trained = dataclasses.replace(trained, unseen=args.unseen or trained.unseen)
    with _without_pandas():
        data = rows_in(args.data, trained, args)
    sums = native.class_sums(trained.voter, trained.bits(data.X))
    exact = trained.answers.predict(sums)
    labels = trained.answers.printable(exact)
    if args.output:
        return _written(args, trained, data, labels, sums)
    return Outcome({"predictions": exact.tolist()}, "\n".join(cell(str(label)) for label in labels))


def _written(args: Namespace, trained: TrainedModel, data: Dataset, labels: list[Label], sums: Sums) -> Outcome:
    names = [
        (trained.target_name or "label") if trained.answers.is_taught else "verdict",
        *map(trained.answers.sum_title, trained.bank_labels),
    ]
    columns = [labels, *sums.T.tolist()]
    if trained.answers.is_taught:
        from tmhw.estimators.supervised import columns_beside_answers

        model = tmhw.load(args.model)
        model.booleanizer_.unseen = "ignore"  # The sums have met whatever was unseen.
        beside = {name: values.tolist() for name, values in columns_beside_answers(model, data.X).items()}
    else:
        from tmhw.logic.deviations import explanations

        beside = {"why": ["; ".join(map(str, one.deviations)) for one in explanations(trained, data.X)]}
    for name, values in (beside | {name: values.tolist() for name, values in data.spare.items()}).items():
        names, columns = [*names, name], [*columns, values]
    if cut := data.segments:
        names += ["first line", "last line", *cut.groups]
        columns += [values.tolist() for values in (cut.first_lines, cut.last_lines, *cut.groups.values())]
    write_text(args.output, csv_text([names, *map(list, zip(*columns, strict=True))]))
    report = {"rows": len(labels), "output": str(args.output)}
    return Outcome(report, fields(report))


class _PandasRefuser:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


@contextlib.contextmanager
def _without_pandas() -> Iterator[None]:
    """Arrow imports pandas if it can, only to ask whether a value is a frame. That takes longer than all the rest."""
    sys.meta_path.insert(0, refuser := _PandasRefuser())
    try:
        yield
    finally:
        sys.meta_path.remove(refuser)
