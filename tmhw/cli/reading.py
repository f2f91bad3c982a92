"""From flags to the rows of a file, as a trained model takes them."""

from __future__ import annotations

import codecs
import dataclasses
from argparse import Namespace
from pathlib import Path
from typing import Any

from tmhw.data.dataset import Dataset
from tmhw.data.read import dataset
from tmhw.data.read.files import about
from tmhw.data.read.options import ReadOptions
from tmhw.data.segments import Segmenting
from tmhw.errors import InputError
from tmhw.model.trained import TrainedModel
from tmhw.sound.detection import is_sound_file


def given(args: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name, None) is not None}


def reading(args: Namespace) -> ReadOptions:
    try:
        codecs.lookup(args.encoding or "utf-8")
    except LookupError:
        raise InputError(f"--encoding {args.encoding!r} is no encoding that Python knows") from None
    names = [field.name for field in dataclasses.fields(ReadOptions)]
    return ReadOptions(**given(args, *names))


def segmenting(args: Namespace, trained: TrainedModel | None = None) -> Segmenting | None:
    """How to cut the rows into samples: as the flags say, and otherwise as the model's training file was cut."""
    known = trained.segmenting if trained else None
    length = known.length if known and args.segment is None else args.segment
    if length is None:
        if args.hop is not None:
            raise InputError("--hop needs --segment")
        return None
    if trained and trained.encoding.grid != (length, 1):
        takes = f"samples of the shape {trained.encoding.shape}" if trained.encoding.shape else "single rows"
        raise InputError(f"--segment {length} does not suit this model, which takes {takes}")
    return Segmenting(length, (known.hop if known else length) if args.hop is None else args.hop)


def rows_in(path: Path, trained: TrainedModel, args: Namespace, labels: bool = False) -> Dataset:
    """A file's rows in the model's columns. With `labels`, those too if the file has them."""
    if front_end := trained.front_end:
        from tmhw.sound import files

        clips = files.clips_at(path, reading(args), labels and path.is_dir())
        return Dataset(front_end.table_of(files.read_clips(clips.paths, front_end.framing.rate)), clips.labels)
    if is_sound_file(path):
        raise InputError(f"{path} is sound, and this model was not trained on sound")
    segments = segmenting(args, trained)
    rows = dataset.for_model(
        path, reading(args), trained.encoding, trained.origin, trained.answers, labels, bool(segments)
    )
    with about(path):
        return segments.cut(rows) if segments and (rows.places or args.segment) else rows
