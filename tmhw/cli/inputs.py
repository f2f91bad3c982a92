"""From flags to data and estimators."""

from __future__ import annotations

import dataclasses
from argparse import Namespace
from pathlib import Path
from typing import Any, TypeVar, overload

from tmhw.answers.base import Answers
from tmhw.answers.classes import Classes
from tmhw.bandit import TsetlinBandit
from tmhw.cli.reading import given as given
from tmhw.cli.reading import reading as reading
from tmhw.cli.reading import rows_in
from tmhw.cli.reading import segmenting as segmenting
from tmhw.data.booleanizer import PIXEL_THRESHOLD, Booleanizer
from tmhw.data.dataset import Dataset
from tmhw.data.encoding import all_bits
from tmhw.data.read import dataset, idx
from tmhw.data.read.files import about
from tmhw.errors import InputError
from tmhw.estimators.novelty import TsetlinNoveltyDetector
from tmhw.estimators.supervised import SupervisedEstimator
from tmhw.loading import load
from tmhw.model.trained import Model, trained_model

MACHINE = ("n_clauses", "T", "s", "state_bits", "boost_true_positive", "epochs")
#: A model that answers for rows, which a bandit does not.
Predictor = SupervisedEstimator | TsetlinNoveltyDetector
Estimator = TypeVar("Estimator", bound=SupervisedEstimator)


def training_data(args: Namespace, answers: type[Answers] = Classes) -> Dataset:
    """The rows of DATA, in the form that the machine of these flags learns from."""
    if args.segment is not None and args.window and len(args.window) > 1:
        raise InputError("segments are signals, so --window needs a single length, such as 4")
    segments, rows = segmenting(args), dataset.for_training(args.data, reading(args), answers, args.segment or 0)
    with about(args.data):
        data = segments.cut(rows) if segments else rows
    if args.window is None or not data.images:
        return data
    if len(args.window) == 1 and data.image_shape and data.X.values.dtype == "u1":
        size = args.window[0]
        raise InputError(f"{args.data} holds images, so --window needs a height and a width, such as {size}x{size}")
    # Pixels that are bits already, or that are not bytes, have no use for the usual threshold.
    is_bytes = data.X.values.dtype == "u1" and not all_bits(data.X.values)
    return dataclasses.replace(data.shaped(), images=is_bytes)


def estimator(args: Namespace, kind: type[Estimator], images: bool = False) -> Estimator:
    """An estimator whose parameters are the flags of the same names."""
    settings = given(args, "n_bits", "strategy", "thresholds", "unseen")
    if images and not settings.keys() - {"unseen"}:
        settings["thresholds"] = PIXEL_THRESHOLD
    return kind().set_params(**parameters(args, kind), booleanizer=Booleanizer(**settings), random_state=args.seed)


def parameters(args: Namespace, kind: type[Estimator]) -> dict[str, Any]:
    flags = given(args, *kind().get_params().keys() - {"class_weight", "reject"})
    return {name: tuple(value) if type(value) is list else value for name, value in flags.items()}


def bandit_settings(args: Namespace, policy: str) -> dict[str, Any]:
    """The flags that were given and that belong to this policy."""
    own = {"replay": ["replays"], "adaptive": ["replays", "patience"]}.get(policy, [])
    return given(args, *MACHINE, "epsilon", "history", "refit", *own)


@overload
def model(path: Path, args: Namespace) -> Predictor: ...
@overload
def model(path: Path, args: Namespace, bandit: bool) -> Predictor | TsetlinBandit: ...
def model(path: Path, args: Namespace, bandit: bool = False) -> Predictor | TsetlinBandit:
    """The model in a file. It may be a bandit only if `bandit` says that the command takes those too."""
    loaded = load(path)
    if not bandit and isinstance(loaded, TsetlinBandit):
        raise InputError(f"{path} holds a bandit, and `tmhw {args.command}` does not take one")
    return loaded


def rows_for(model: Model, path: Path, args: Namespace, labels: bool = False, training: bool = False) -> Dataset:
    """A file's rows in the model's columns. With `labels`, those too if the file has them."""
    assert isinstance(model, Predictor | TsetlinBandit)
    booleanizer = model.booleanizer if isinstance(model, TsetlinBandit) else model.booleanizer_
    if args.unseen and booleanizer:
        booleanizer.unseen = args.unseen
    if training and path.is_dir():
        path = idx.find_images(path, test=False) or path
    return rows_in(path, trained_model(model), args, labels and isinstance(model, SupervisedEstimator))


def labelled(model: Model, path: Path, args: Namespace, training: bool = False) -> Dataset:
    data = rows_for(model, path, args, True, training)
    if data.y is None:
        name = trained_model(model).target_name
        known = f", which was {name!r} in training" if name else ""
        raise InputError(f"{path} has no column of labels{known}. Add it, or name it with --label")
    return data


def test_file(args: Namespace) -> Path | None:
    """--test, or else the test images beside the training images."""
    return args.test or (idx.find_images(args.data, test=True) if args.data.is_dir() else None)
