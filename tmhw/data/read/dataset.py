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
from tmhw.data.columns import Columns, category_text
from tmhw.data.encoding import Encoding
from tmhw.data.labels import held_out_rows
from tmhw.data.origin import Origin
from tmhw.data.read import arrays, idx, signals
from tmhw.data.read.source import read_bytes
from tmhw.data.read.table import Table, name_key, parse_table
from tmhw.data.read.values import (
    ReadOptions,
    is_numeric,
    labelled_rows,
    read_labels,
    read_numbers,
    read_words,
    refuse_identifier,
)
from tmhw.data.segments import Segmenting, Segments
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


def split(data: Dataset, share: float, seed: int) -> tuple[Dataset, Dataset]:
    """Rows to train on and rows held out: `share` of each class, but never all of one. Groups stay whole."""
    assert data.y is not None
    share = real("the held-out share", share, 0, 0.9)
    if data.segments:
        trained, held = data.segments.split(data.y, share, seed)
        return data.take(trained), data.take(held)
    held = held_out_rows(data.y, share, seed)
    return data.take(~held), data.take(held)


def for_training(path: Path, options: ReadOptions) -> Dataset:
    """A table, an npz, an IDX image file or a folder of them. The label is the last column unless one is named."""
    _check_segment_flags(options)
    source = _open(path, options, test=False)
    if isinstance(source, Dataset):
        if source.y is None and not source.images:
            raise InputError(f"{path} has no labels; save them with numpy.savez(path, X=samples, y=labels)")
        if source.y is None:
            raise InputError(f"{path} has no label file beside it, named as in train-labels-idx1-ubyte")
        return source
    with about(path):
        label = source.width - 1 if options.label is None else source.find(options.label, "--label")
        ignored = {source.find(key, "--ignore") for key in options.ignore}
        groups, all_lines = _group_columns(source, options, label), source.lines
        features = [i for i in range(source.width) if i != label and i not in ignored and i not in groups]
        if not features:
            raise InputError(f"it has no column but the label (separator {source.separator!r}); is --sep needed?")
        source = labelled_rows(source, label, options)
        X = features_in(source, features, options)
        origin = Origin(source.names[label] if source.names else None, source.width, label, features)
        y = read_labels(source, label, options)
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
    source = _open(path, options, test=True)
    if isinstance(source, Dataset):
        if classes is not None and source.y is not None and not source.images:
            with about(path):
                source = dataclasses.replace(source, y=_as_classes(source.y.astype(str), classes, "y"))
        return source if encoding.shape is None else source.shaped()
    how = _segmenting(source, options, encoding, origin)
    wants = encoding
    if how:
        wants = dataclasses.replace(encoding.of_one_place, named=bool(origin and origin.label_name))
    if options.layout.header is None and _header_is_data(source, wants):
        layout = dataclasses.replace(options.layout, header=False)
        return for_model(path, dataclasses.replace(options, layout=layout), encoding, classes, origin)
    with about(path):
        features, label = _line_up(source, options, wants, origin, how.groups if how else [])
        all_lines = source.lines
        if classes is not None and label is not None:
            source = labelled_rows(source, label, options)
        X = features_for(source, features, options, wants)
        y = None
        if classes is not None and label is not None:
            texts = read_words(source, label, options, [str(category_text(value)) for value in classes.tolist()])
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


def _check_segment_flags(options: ReadOptions) -> None:
    if options.segment is None and (options.hop is not None or options.group):
        raise InputError(f"{'--group' if options.group else '--hop'} needs --segment")


def _group_columns(table: Table, options: ReadOptions, label: int | None = None) -> list[int]:
    groups = list(dict.fromkeys(table.find(key, "--group") for key in options.group))
    if label in groups:
        raise InputError(f"--group {table.name(label)!r} is the column of labels; name another with --label")
    return groups


def _segmenting(table: Table, options: ReadOptions, encoding: Encoding, origin: Origin | None) -> Segmenting | None:
    """How to cut this table for a model: as its training file was cut, unless the options say otherwise."""
    known = origin.segmenting if origin else None
    length = known.length if known and options.segment is None else options.segment
    if length is None:
        _check_segment_flags(options)
        return None
    if encoding.grid != (length, 1):
        takes = f"samples of the shape {encoding.shape}" if encoding.shape else "single rows"
        raise InputError(f"--segment {length} does not suit this model, which takes {takes}")
    groups = _group_columns(table, options) if options.group or not origin else _known_groups(table, origin)
    return Segmenting(length, (known.hop if known else length) if options.hop is None else options.hop, groups, None)


def _known_groups(table: Table, origin: Origin) -> list[int]:
    """Where the training file's columns of groups are in this one. A file of one recording needs none."""
    how, width = origin.segmenting, table.width
    if how is None:
        return []
    if table.names and how.group_names:
        found = [index for name in how.group_names for index in table.named(name)[:1]]
    elif width in (origin.width, origin.width - 1) and width > len(origin.features):
        found = [index - (width < origin.width and index > origin.label) for index in how.groups]
    else:
        found = []
    if len(found) < len(how.groups) and width > len(origin.features) + len(found):
        wanted = ", ".join(map(repr, how.group_names or how.groups))
        warnings.warn(
            f"the training file was grouped by {wanted}, which this file does not have in full. "
            "If it holds several recordings, name their column with --group",
            stacklevel=2,
        )
    return found


def features_in(table: Table, features: list[int], options: ReadOptions) -> Columns:
    """These columns, each as numbers or as categories, whichever it holds."""
    forced = {table.find(key, "--categorical") for key in options.categorical}
    kept = forced | {table.find(key, "--keep") for key in options.keep}
    numeric = [i for i in features if i not in forced and is_numeric(table, i, options)]
    values = read_numbers(table, numeric, options)
    values |= {i: read_words(table, i, options) for i in features if i not in values}
    for i in features:
        if i not in kept and len(features) > 1:
            refuse_identifier(table.name(i), values[i])
    categorical = frozenset(at for at, i in enumerate(features) if values[i].dtype == object)
    return Columns([values[i] for i in features], table.names and [table.names[i] for i in features], categorical)


def features_for(table: Table, features: list[int], options: ReadOptions, encoding: Encoding) -> Columns:
    """These columns, each as what the encoding has in its place."""
    wanted = list(zip(features, encoding.columns, strict=True))
    values = read_numbers(table, [i for i, column in wanted if column.categories is None], options)
    values |= {i: read_words(table, i, options, c.categories) for i, c in wanted if c.categories is not None}
    return Columns([values[i] for i in features], encoding.names if encoding.named else None)


def places_of(table: Table, encoding: Encoding, free: list[int]) -> list[int]:
    """Where the encoding's columns are: by their names if both sides have names, and otherwise the `free` ones."""
    if not (encoding.named and table.names):
        if len(free) != len(encoding.columns):
            raise InputError(
                f"it has {len(free)} columns, but the model takes {len(encoding.columns)}; "
                "name those to leave out with --ignore or --label"
            )
        return free
    exact, features = {name: i for i, name in enumerate(table.names)}, []
    for name in encoding.names:
        found = [exact[name]] if name in exact else table.named(name)
        if len(found) != 1 or found[0] in features:
            raise InputError(
                f"the model needs a column {name!r}, which is not among {', '.join(map(repr, table.names[:30]))}. "
                "To take the columns by position, give --skip-rows 1 --no-header"
            )
        features += found
    return features


def table_in(path: Path, options: ReadOptions) -> Table:
    """The table in a file that can hold nothing else."""
    data = read_bytes(path)
    with about(path):
        return parse_table(data, options.layout)


@contextmanager
def about(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _open(path: Path, options: ReadOptions, test: bool) -> Table | Dataset:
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
            return Dataset(*arrays.parse_arrays(data))
    if idx.is_idx(data):
        pixels = idx.parse_idx(data, path)
        table, labels = Columns(pixels.reshape(len(pixels), -1).T), idx.labels_for(path, len(pixels))
        return Dataset(table, labels, images=True, image_shape=pixels.shape[1:] if pixels.ndim > 2 else None)
    with about(path):
        return parse_table(data, options.layout)


def _header_is_data(table: Table, encoding: Encoding) -> bool:
    """A few rows of words cannot show whether the first is a header, but the model's categories can."""
    found = {name_key(name) for name in table.names or ()}
    categories = {name_key(word) for column in encoding.columns for word in column.categories or ()}
    return bool(found & categories) and not found & {name_key(name) for name in encoding.names}


def _line_up(
    table: Table, options: ReadOptions, encoding: Encoding, origin: Origin | None, groups: list[int]
) -> tuple[list[int], int | None]:
    """Where the model's columns are in the table, and the label if it is there."""
    label = None if options.label is None else table.find(options.label, "--label")
    ignored = {table.find(key, "--ignore") for key in options.ignore}
    free = [i for i in range(table.width) if i not in ignored and i != label]
    if encoding.named and table.names:
        features = places_of(table, encoding, free)
        spare = sorted(set(free) - set(features))
        if label is None:
            label_name = origin and origin.label_name
            label = next(iter(table.named(label_name) if label_name else spare[-1:]), None)
        return features, label
    if origin and len(free) == table.width == origin.width:
        return origin.features, origin.label
    if origin and len(free) == table.width == origin.width - 1:
        return [i - (i > origin.label) for i in origin.features], None
    free = [i for i in free if i not in groups]
    if label is None and len(free) == len(encoding.columns) + 1:
        label = free.pop()
    return places_of(table, encoding, free), label
