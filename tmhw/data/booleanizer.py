"""Choosing the thresholds and categories that turn raw columns into bits."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tmhw._util.checks import one_of, whole
from tmhw._util.json_values import JsonObject, plain
from tmhw.data.blocks import TableBits
from tmhw.data.columns import Columns, TableLike, channel_names
from tmhw.data.cuts import Labels, equal_count_cuts, spread_cuts
from tmhw.data.encoding import UNSEEN_MODES, Column, Encoding, all_bits
from tmhw.data.values import as_numbers, categories_in, holds_numbers, whole_scale
from tmhw.errors import InputError

MAX_BITS_PER_COLUMN = 1024
_ROWS_FOR_A_MEDIAN = 10_000
PIXEL_THRESHOLD = 75  #: What the commands use on images unless told otherwise.


@dataclasses.dataclass(eq=False, repr=False)
class Booleanizer(TransformerMixin, BaseEstimator):
    """Turns columns of numbers and categories into bits.

    A column of numbers gives one bit for each threshold, and a column of categories one bit for each value. A column
    that has missing values gives one more bit, which marks them. If the input that is fitted holds only 0 and 1, it
    passes through unchanged, and any other value is an error from then on.

    In an array of signals or images, the last axis holds the channels. A channel is treated as one column, so it has
    the same thresholds at every place. A classifier with a 2-D window takes (samples, height, width) as one channel.

    Parameters
    ----------
    n_bits : int
        The most thresholds that a column of numbers gets.
    strategy : "labels", "quantile", "distinct" or "spread"
        "quantile" cuts a column into bins of equal counts and tests ``x > threshold``. "labels" does the same, but
        moves up to half of the thresholds to where y changes sharply, as it may in a tail. "distinct" spreads the
        thresholds evenly over the distinct values but the smallest, and tests ``x >= threshold``. "spread" is for a
        novelty detector: its thresholds reach far beyond the values, and a missing value always counts as the median.
    thresholds : number, list, dict or None
        Explicit thresholds, tested as ``x > threshold``: for every numeric column, or by column name or position.
    categorical : list or None
        Names or positions of columns to treat as categories. Text columns always are.
    unseen : "error", "warn" or "ignore"
        What to do with a new category, or a missing value in a column that had none. Under the last two, a missing
        number counts as the column's median, and anything else sets no bit.
    """

    n_bits: int = 16
    _: dataclasses.KW_ONLY
    strategy: str = "labels"
    thresholds: ArrayLike | Mapping[str | int, ArrayLike] | None = None
    categorical: Iterable[str | int] | None = None
    unseen: str = "warn"

    def fit(self, X: TableLike, y: ArrayLike | None = None) -> Booleanizer:
        """Choose each column's bits. `y` holds the rows' classes or targets, if they have any."""
        whole("n_bits", self.n_bits, 1, MAX_BITS_PER_COLUMN)
        one_of("strategy", self.strategy, ("labels", "quantile", "distinct", "spread"))
        one_of("unseen", self.unseen, UNSEEN_MODES)
        table = Columns.of(X)
        if table.sample_shape is None:
            heeds_labels = self.strategy == "labels" and y is not None and np.asarray(y).size == table.shape[0]
            return self._adopt(self._fit_table(table, y if heeds_labels else None))
        channels = table.channels or channel_names(table.sample_shape[-1])
        return self._adopt(self._fit_table(table.by_channel(channels)).repeated(table.sample_shape, table.names))

    def _fit_table(self, table: Columns, y: ArrayLike | None = None) -> Encoding:
        width = table.shape[1]
        named = [self.categorical] if isinstance(self.categorical, str) else self.categorical
        categorical = table.categorical | {_position(table, key) for key in (() if named is None else named)}
        if isinstance(self.thresholds, Mapping):
            explicit = {_position(table, key): _ascending(value) for key, value in self.thresholds.items()}
        else:
            explicit = {} if self.thresholds is None else dict.fromkeys(range(width), _ascending(self.thresholds))
        if not categorical and not explicit and _is_bits(table):
            return Encoding.of_bits(width, table.names)
        labels = None if y is None else Labels(y)
        columns = [
            _fit_categories(table.name(i), values)
            if i in categorical or not holds_numbers(values, table.name(i))
            else self._fit_numbers(table.name(i), values, explicit.get(i), labels)
            for i, values in enumerate(table.values)
        ]
        if not any(column.n_bits for column in columns):  # a machine needs one bit, even if it never changes
            columns[0] = Column(columns[0].name, (float(table.values[0][0]),))
        return Encoding(tuple(columns), named=table.names is not None)

    def _fit_numbers(
        self, name: str, values: NDArray[Any], explicit: tuple[float, ...] | None, labels: Labels | None
    ) -> Column:
        is_exact = values.dtype.kind in "iu" and values.dtype.itemsize <= 4  # as floats, pixels take far more room
        numbers = values if is_exact else as_numbers(values, name)
        missing, inclusive = np.isnan(numbers), explicit is None and self.strategy == "distinct"
        present = numbers[~missing]
        thresholds = explicit or tuple(self._thresholds(numbers, present, labels).astype(float).tolist())
        sample = present[:: 1 + len(present) // _ROWS_FOR_A_MEDIAN]
        is_spread = self.strategy == "spread"
        scale = 1 if is_exact else whole_scale(np.append(sample, () if explicit or is_spread else thresholds))
        column = Column(name, thresholds, inclusive, missing=bool(missing.any()) and not is_spread, scale=scale)
        if column.missing or not len(sample):
            return column
        median = np.partition(sample, len(sample) // 2)[len(sample) // 2]
        return dataclasses.replace(
            column, typical=int(np.searchsorted(thresholds, median, "right" if inclusive else "left"))
        )

    def _thresholds(
        self, numbers: NDArray[np.number], present: NDArray[np.number], labels: Labels | None
    ) -> NDArray[np.number]:
        if self.strategy == "spread":
            return spread_cuts(present, self.n_bits)
        distinct, counts = np.unique(present, return_counts=True)
        if self.strategy == "distinct":
            rest = distinct[1:]
            return rest if len(rest) <= self.n_bits else rest[np.arange(self.n_bits) * len(rest) // self.n_bits]
        if labels is None:
            return distinct[equal_count_cuts(counts, self.n_bits)]
        return distinct[labels.cuts(numbers, distinct, counts, self.n_bits)]

    def _adopt(self, encoding: Encoding) -> Booleanizer:
        self._encoding = encoding
        describe_input(self, encoding)
        return self

    def transform(self, X: TableLike) -> NDArray[np.uint8]:
        """The bits, as a dense array of (rows, bits). A classifier takes sparse input without this step."""
        check_is_fitted(self)
        return self._encoding.transform(X, self.unseen)

    @property
    def thresholds_(self) -> list[NDArray[np.float64]]:
        """Each column's thresholds; none for a column of categories."""
        check_is_fitted(self)
        return [np.array(column.thresholds) for column in self._encoding.columns]

    def get_feature_names_out(self, input_features: Iterable[str] | None = None) -> NDArray[np.object_]:
        """Each bit in words, such as ``petal_width > 1.7``."""
        check_is_fitted(self)
        names = self._encoding.names if input_features is None else list(input_features)
        if len(names) != len(self._encoding.columns):
            raise InputError(f"input_features should have length equal to {len(self._encoding.columns)}")
        if self._encoding.named and names != self._encoding.names:
            raise InputError("input_features is not equal to feature_names_in_")
        return np.array(self._encoding.bit_names(names), object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = []
        return tags


# The rest of the package uses these functions, so that Booleanizer's public methods stay few.


def encoding_of(booleanizer: Booleanizer) -> Encoding:
    """What a fitted booleanizer has learnt."""
    return booleanizer._encoding


def table_bits(booleanizer: Booleanizer, X: TableLike) -> TableBits:
    """What `transform` gives, except that the bits of a sparse matrix stay sparse."""
    table = Columns.of(X)
    if table.is_sparse:
        return booleanizer._encoding.encode_sparse(table, booleanizer.unseen)
    return dense_bits(booleanizer, table)


def dense_bits(booleanizer: Booleanizer, X: TableLike) -> NDArray[np.uint8]:
    """What `transform` gives, as an array even if scikit-learn is set to give data frames."""
    return booleanizer._encoding.transform(X, booleanizer.unseen)


def booleanizer_of(encoding: Encoding, like: Booleanizer | None = None) -> Booleanizer:
    """A fitted booleanizer with this encoding, and with the parameters of `like`."""
    return copy.copy(like or Booleanizer())._adopt(encoding)


def fitted_copy(booleanizer: Booleanizer, n_bits: int) -> Booleanizer:
    """A copy of a fitted booleanizer, for a model that was trained elsewhere on `n_bits` bits."""
    check_is_fitted(booleanizer)
    if booleanizer._encoding.n_bits != n_bits:
        raise InputError(f"the booleanizer gives {booleanizer._encoding.n_bits} bits, but the model takes {n_bits}")
    return copy.deepcopy(booleanizer)


def booleanizer_to_json(booleanizer: Booleanizer) -> JsonObject:
    settings = {name: plain(value) for name, value in booleanizer.get_params().items()}
    if isinstance(booleanizer.thresholds, Mapping):  # its keys may be numbers, which JSON's may not
        settings["thresholds"] = {"by_column": [plain(pair) for pair in booleanizer.thresholds.items()]}
    return {"settings": settings, "encoding": dataclasses.asdict(booleanizer._encoding)}


def booleanizer_from_json(stored: JsonObject) -> Booleanizer:
    settings = dict(stored["settings"])
    if isinstance(settings.get("thresholds"), dict):
        settings["thresholds"] = dict(settings["thresholds"]["by_column"])
    return Booleanizer(**settings)._adopt(Encoding.from_json(stored["encoding"]))


def describe_input(estimator: BaseEstimator, encoding: Encoding) -> None:
    """Set the attributes by which scikit-learn knows an estimator's input."""
    estimator.n_features_in_ = len(encoding.columns)
    vars(estimator).pop("feature_names_in_", None)
    if encoding.named:
        estimator.feature_names_in_ = np.array(encoding.names, object)


def _is_bits(table: Columns) -> bool:
    matrix = table.values.matrix.data if table.is_sparse else table.matrix()
    if matrix is not None:
        return all_bits(matrix)
    columns = ((values, table.name(i)) for i, values in enumerate(table.values))
    return all(holds_numbers(*column) and all_bits(as_numbers(*column)) for column in columns)


def _position(table: Columns, key: object) -> int:
    if not isinstance(key, str):
        return whole("a column's position", key, 0, table.shape[1] - 1)
    if key not in (table.names or ()):
        raise InputError(f"there is no column named {key!r}")
    return (table.names or []).index(key)


def _ascending(thresholds: ArrayLike) -> tuple[float, ...]:
    values = np.asarray(thresholds)
    if values.dtype.kind not in "iuf" or values.ndim > 1 or not 0 < values.size <= MAX_BITS_PER_COLUMN:
        raise InputError(f"thresholds must be 1 to {MAX_BITS_PER_COLUMN} numbers a column; got {thresholds!r}")
    return tuple(np.unique(values.astype(np.float64)).tolist())


def _fit_categories(name: str, values: NDArray[Any]) -> Column:
    found = categories_in(values)
    categories = sorted(text for text in found if text is not None)
    if len(categories) > MAX_BITS_PER_COLUMN:
        raise InputError(
            f"column {name!r} has {len(categories):,} categories; the limit is {MAX_BITS_PER_COLUMN:,}. "
            "If it is an identifier or free text, leave it out"
        )
    return Column(name, categories=tuple(categories), missing=None in found)
