"""From a file to typed columns and labels: for training, or lined up with what a model was trained on."""

from __future__ import annotations

import copy
import dataclasses
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw._util.checks import real
from tmhw.data.columns import Columns
from tmhw.data.encoding import Encoding
from tmhw.data.labels import held_out_rows
from tmhw.data.origin import Habits, Origin
from tmhw.data.read import arrays, delimited, doubts, idx, sheets, signals
from tmhw.data.read.features import features_for, features_in
from tmhw.data.read.header import Expected
from tmhw.data.read.matching import expected_by, line_up
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.source import read_bytes
from tmhw.data.read.table import Table
from tmhw.data.read.words import labelled_rows, read_labels, read_words
from tmhw.data.scale import TargetScale
from tmhw.data.segments import Segmenting, Segments
from tmhw.data.values import category_text
from tmhw.errors import InputError

if TYPE_CHECKING:  # scikit-learn is slow to import, and reading a file does not need it
    from tmhw.data.booleanizer import Booleanizer

IRIS = Path(__file__).parents[1] / "iris.csv"


class Predictor(Protocol):
    """A fitted estimator."""

    booleanizer_: Booleanizer

    def predict(self, X: Columns) -> NDArray[Any]: ...


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows of a file: their features, their labels, and where both stood."""

    X: Columns
    y: Any  #: an array of labels, or None if the file has none
    origin: Origin | None = None
    images: bool = False
    #: The shape of an image in an IDX file. X holds a plain table of their pixels, which only a window needs shaped.
    image_shape: tuple[int, ...] | None = None
    #: Where the rows came from, if they are segments of a file of sensor readings.
    segments: Segments | None = None

    def shaped(self) -> Dataset:
        """The same rows, with IDX images in their shape."""
        if self.image_shape is None:
            return self
        return dataclasses.replace(self, X=Columns.of_samples(self.X.values.T.reshape(-1, *self.image_shape)))

    def take(self, rows: ArrayLike) -> Dataset:
        rows = np.asarray(rows)
        y, segments = None if self.y is None else self.y[rows], self.segments and self.segments.take(rows)
        return dataclasses.replace(self, X=self.X.take(rows), y=y, segments=segments)

    def accuracy(self, model: Predictor) -> float:
        """The share of these rows that `model` gets right."""
        return float(np.mean(self.predictions(model) == self.y))

    def predictions(self, model: Predictor) -> NDArray[Any]:
        """A category that the model never saw sets no bit here, since held-out rows may well have one."""
        lenient = copy.copy(model)
        lenient.booleanizer_ = copy.copy(model.booleanizer_).set_params(unseen="ignore")
        return lenient.predict(dataclasses.replace(self.X, names=None))


def split(data: Dataset, share: float, seed: int, regress: bool = False) -> tuple[Dataset, Dataset]:
    """Rows to train on and rows held out: `share` of each class, but never all of one. Groups stay whole.

    For regression, rows with similar targets stand for a class.
    """
    assert data.y is not None
    share = real("the held-out share", share, 0, 0.9)
    if data.segments:
        trained, held = data.segments.split(data.y, share, seed)
        return data.take(trained), data.take(held)
    held = held_out_rows(TargetScale.strata(data.y) if regress else data.y, share, seed)
    return data.take(~held), data.take(held)


def for_training(path: Path, options: ReadOptions) -> Dataset:
    """A table, an npz, an IDX image file or a folder of them. The label is the last column unless one is named."""
    signals.check_segment_flags(options)
    source = _open(path, options, Expected(), test=False)
    if isinstance(source, Dataset):
        if source.y is None and not source.images:
            raise InputError(f"{path} has no labels; save them with numpy.savez(path, X=samples, y=labels)")
        if source.y is None:
            raise InputError(f"{path} has no label file beside it, named as in train-labels-idx1-ubyte")
        return source
    with about(path):
        label = source.width - 1 if options.label is None else source.find(options.label, "--label")
        ignored = {source.find(key, "--ignore") for key in options.ignore}
        groups, all_lines = signals.group_columns(source, options, label), source.lines
        features = [i for i in range(source.width) if i != label and i not in ignored and i not in groups]
        if not features:
            raise InputError(f"it has no column but the label (separator {source.separator!r}); is --sep needed?")
        if options.label is None:
            doubts.warn_of_another_label(source, features)
        source = labelled_rows(source, label, options)
        X, habits, targets = features_in(source, features, options, label if options.regress else None)
        origin = Origin(source.names[label] if source.names else None, source.width, label, features, habits=habits)
        y = read_labels(source, label, options) if targets is None else targets
        if options.segment is None:
            return Dataset(X, y, origin)
        hop = options.segment if options.hop is None else options.hop
        how = Segmenting(options.segment, hop, groups, source.names and [source.names[i] for i in groups])
        X, labels, segments = signals.cut(source, all_lines, X, y, how, options)
        kept = {source.find(key, "--keep") for key in [*options.keep, *options.categorical]}
        signals.warn_of_bookkeeping(X, {at for at, i in enumerate(features) if i in kept})
        if lost := sorted(set(y.tolist()) - set(np.asarray(labels).tolist())):
            warnings.warn(f"no run of the class {lost[0]!r} is as long as a segment, so it is not learnt", stacklevel=2)
        return Dataset(X, labels, dataclasses.replace(origin, segmenting=how), segments=segments)


def for_model(
    path: Path,
    options: ReadOptions,
    encoding: Encoding,
    classes: NDArray[Any] | None = None,
    origin: Origin | None = None,
) -> Dataset:
    """The columns that `encoding` wants, in its order. Given `classes`, also the labels if the file has them."""
    options, wants = options.following(origin.habits if origin else Habits()), encoding
    if encoding.shape and (options.segment is not None or (origin and origin.segmenting)):
        wants = dataclasses.replace(encoding.of_one_place, named=bool(origin and origin.label_name))
    class_names = (
        [] if classes is None or options.regress else [str(category_text(value)) for value in classes.tolist()]
    )
    source = _open(path, options, expected_by(wants, origin, class_names, options), test=True)
    if isinstance(source, Dataset):
        if classes is not None and source.y is not None and not source.images and not options.regress:
            with about(path):
                source = dataclasses.replace(source, y=_as_classes(source.y.astype(str), classes, "y"))
        return source if encoding.shape is None else source.shaped()
    how = signals.segmenting_for(source, options, encoding, origin)
    with about(path):
        features, label = line_up(source, options, wants, origin, how.groups if how else [])
        all_lines = source.lines
        answers = None if classes is None else label
        if answers is not None:
            source = labelled_rows(source, answers, options)
        y: NDArray[Any] | None
        X, y = features_for(source, features, options, wants, answers if options.regress else None)
        if classes is not None and label is not None and y is None:
            texts = read_words(source, label, options, class_names)
            y = _as_classes(
                texts, classes, f"column {source.name(label)!r}", ". Name the column of labels with --label"
            )
        if how is None:
            return Dataset(X, y)
        # Labels end a segment even if they are not asked for, so that every command sees the same segments.
        marks = read_words(source, label, options) if y is None and label is not None else y
        X, marks, segments = signals.cut(source, all_lines, X, marks, how, options)
        return Dataset(X, None if y is None else marks, segments=segments)


def _as_classes(texts: NDArray[Any], classes: NDArray[Any], where: str, advice: str = "") -> NDArray[np.object_]:
    by_text = {category_text(value): value for value in classes.tolist()}
    if classes.dtype.kind == "b":  # an array's True is read as 1
        by_text |= {"0": False, "1": True}
    if by_text.keys().isdisjoint(texts):
        raise InputError(
            f"no label in {where}, such as {str(texts[0])!r}, is among the model's classes: "
            f"{', '.join(map(str, list(by_text)[:10]))}{advice}"
        )
    return np.array([by_text.get(text, text) for text in texts.tolist()], object)


def table_in(path: Path, options: ReadOptions) -> Table:
    """The table in a file that can hold nothing else."""
    return _parse_table(path, read_bytes(path), options, Expected())


def _parse_table(path: Path, data: bytes, options: ReadOptions, expected: Expected) -> Table:
    with about(path):
        if data.startswith(sheets.PARQUET_MAGIC) and b"\0" in data:  # a column's name may begin with those letters
            return sheets.parse_parquet(data)
        if data.startswith(sheets.WORKBOOK_MAGIC):
            return sheets.parse_workbook(data, options, expected)
        return delimited.parse(data, options, expected)


@contextmanager
def about(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _open(path: Path, options: ReadOptions, expected: Expected, test: bool) -> Table | Dataset:
    if path.is_dir():
        images = idx.find_images(path, test)
        if images is None:
            raise InputError(f"{path} is a folder with no {'t10k' if test else 'train'}-images-idx3-ubyte file in it")
        path = images
    data = read_bytes(path)
    if (idx.is_idx(data) or arrays.is_numpy(data)) and (options.segment, options.hop, *options.group) != (None, None):
        raise InputError(f"--segment, --hop and --group cut a table of readings, but {path} holds whole samples")
    if arrays.is_numpy(data):
        with about(path):
            if options.label is not None or options.ignore or options.categorical:
                raise InputError("--label, --ignore and --categorical name columns of a table, and this holds arrays")
            return Dataset(*arrays.parse_arrays(data, options.regress))
    if idx.is_idx(data):
        pixels = idx.parse_idx(data, path)
        table, labels = Columns(pixels.reshape(len(pixels), -1).T), idx.labels_for(path, len(pixels))
        return Dataset(table, labels, images=True, image_shape=pixels.shape[1:] if pixels.ndim > 2 else None)
    return _parse_table(path, data, options, expected)
