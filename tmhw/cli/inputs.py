"""From flags to data and estimators."""

from __future__ import annotations

import codecs
import dataclasses
from argparse import Namespace
from pathlib import Path
from typing import Any, overload

from tmhw.bandit import TsetlinBandit
from tmhw.data.booleanizer import PIXEL_THRESHOLD, Booleanizer
from tmhw.data.encoding import all_bits
from tmhw.data.read import dataset, idx
from tmhw.errors import InputError
from tmhw.estimators.classifier import TsetlinClassifier
from tmhw.estimators.regressor import TsetlinRegressor
from tmhw.estimators.supervised import Supervised, SupervisedEstimator
from tmhw.loading import load
from tmhw.model.trained import Model, trained_model

MACHINE = ("n_clauses", "T", "s", "state_bits", "boost_true_positive", "epochs")
_CLASSIFIER = (
    "weighted",
    "weight_bits",
    "min_weight",
    "max_literals",
    "tolerance",
    "coalesced",
    "window",
    "dilation",
    "positions",
    "clause_drop",
    "init",
    "bank_per_class",
)


def given(args: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name, None) is not None}


def reading(args: Namespace) -> dataset.ReadOptions:
    try:
        codecs.lookup(args.encoding or "utf-8")
    except LookupError:
        raise InputError(f"--encoding {args.encoding!r} is no encoding that Python knows") from None
    names = [field.name for field in dataclasses.fields(dataset.ReadOptions)]
    return dataset.ReadOptions(separator=args.sep, **given(args, *names))


def training_data(args: Namespace) -> dataset.Dataset:
    """The rows of DATA, in the form that the machine of these flags learns from."""
    if args.segment is not None and args.window and len(args.window) > 1:
        raise InputError("segments are signals, so --window needs a single length, such as 4")
    data = dataset.for_training(args.data, reading(args))
    if args.window is None or not data.images:
        return data
    if len(args.window) == 1 and data.image_shape and data.X.values.dtype == "u1":
        size = args.window[0]
        raise InputError(f"{args.data} holds images, so --window needs a height and a width, such as {size}x{size}")
    # Pixels that are bits already, or that are not bytes, have no use for the usual threshold.
    is_bytes = data.X.values.dtype == "u1" and not all_bits(data.X.values)
    return dataclasses.replace(data.shaped(), images=is_bytes)


def classifier(args: Namespace, images: bool) -> TsetlinClassifier:
    return TsetlinClassifier(**_parameters(args, images))


def regressor(args: Namespace, images: bool) -> TsetlinRegressor:
    for name in given(args, "coalesced", "window", "dilation", "positions", "bank_per_class", "class_weight"):
        raise InputError(f"--regress cannot be combined with --{name.replace('_', '-')}")
    return TsetlinRegressor(**_parameters(args, images), target_range=args.target_range and tuple(args.target_range))


def _parameters(args: Namespace, images: bool) -> dict[str, Any]:
    settings = given(args, "n_bits", "strategy", "thresholds", "unseen")
    if images and not settings.keys() - {"unseen"}:
        settings["thresholds"] = PIXEL_THRESHOLD
    return given(args, *MACHINE, *_CLASSIFIER) | {"booleanizer": Booleanizer(**settings), "random_state": args.seed}


def bandit_settings(args: Namespace, policy: str) -> dict[str, Any]:
    """The flags that were given and that belong to this policy."""
    own = {"replay": ["replays"], "adaptive": ["replays", "patience"]}.get(policy, [])
    return given(args, *MACHINE, "epsilon", "history", "refit", *own)


@overload
def model(path: Path, args: Namespace) -> Supervised: ...
@overload
def model(path: Path, args: Namespace, bandit: bool) -> Supervised | TsetlinBandit: ...
def model(path: Path, args: Namespace, bandit: bool = False) -> Supervised | TsetlinBandit:
    """The model in a file. It may be a bandit only if `bandit` says that the command takes those too."""
    loaded = load(path)
    if not bandit and isinstance(loaded, TsetlinBandit):
        raise InputError(f"{path} holds a bandit, and `tmhw {args.command}` does not take one")
    return loaded


def rows_for(
    model: Model, path: Path, args: Namespace, labels: bool = False, training: bool = False
) -> dataset.Dataset:
    """A file's rows in the model's columns. With `labels`, those too if the file has them."""
    assert isinstance(model, SupervisedEstimator | TsetlinBandit)
    booleanizer = model.booleanizer if isinstance(model, TsetlinBandit) else model.booleanizer_
    if args.unseen and booleanizer:
        booleanizer.unseen = args.unseen
    if training and path.is_dir():
        path = idx.find_images(path, test=False) or path
    trained = trained_model(model)
    classes = trained.labels if labels and isinstance(model, SupervisedEstimator) else None
    options = dataclasses.replace(reading(args), regress=trained.scale is not None)
    return dataset.for_model(path, options, trained.encoding, classes, trained.origin)


def labelled(model: Model, path: Path, args: Namespace, training: bool = False) -> dataset.Dataset:
    data = rows_for(model, path, args, True, training)
    if data.y is None:
        origin = trained_model(model).origin
        known = f", which was {origin.label_name!r} in training" if origin and origin.label_name else ""
        raise InputError(f"{path} has no column of labels{known}. Add it, or name it with --label")
    return data


def test_file(args: Namespace) -> Path | None:
    """--test, or else the test images beside the training images."""
    return args.test or (idx.find_images(args.data, test=True) if args.data.is_dir() else None)


def check_output(output: Path, *inputs: Path | None) -> None:
    """Refuse now what would fail, or destroy an input, after the work is done."""
    if output.is_dir():
        raise InputError(f"{output} is a folder; -o needs the name of a file")
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"-o {output} would overwrite an input")
    output.parent.mkdir(parents=True, exist_ok=True)
