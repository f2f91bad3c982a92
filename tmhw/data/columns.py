"""One form for every kind of table: arrays, lists, data frames and parsed files."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw.data.sparse import SparseColumns
from tmhw.data.values import column_of
from tmhw.errors import InputError

if TYPE_CHECKING:  # pandas is optional
    from pandas import DataFrame, Series

#: Rounds of a bandit that have no context get one column of this name, which is always 0.
NO_CONTEXT = "no context"


@dataclass(frozen=True, eq=False)
class Columns:
    """`values[i]` is column i.

    `values` is a list of arrays, a transposed 2-D array when they share a type, or `SparseColumns`.
    Images and signals are tables too, with a column for each value of a sample, in C order.
    """

    values: Any
    names: list[str] | None = None
    categorical: frozenset[int] = field(default_factory=frozenset)  #: columns known to be categories
    sample_shape: tuple[int, ...] | None = None  #: the shape of one image or signal
    channels: list[str] | None = None  #: the names of its channels; None means one for each place on its last axis

    @classmethod
    def of(cls, X: TableLike) -> Columns:
        """The columns of whatever a user passes as X."""
        if isinstance(X, Columns):
            return X
        if hasattr(X, "iloc") and hasattr(X, "columns"):
            return cls._of_pandas(X)
        if is_whole_array(X, 2):
            return cls(np.asarray(X).T)
        if is_whole_array(X, 3) or is_whole_array(X, 4):
            return cls.of_samples(np.asarray(X))
        if isinstance(X, np.ndarray) and X.dtype.names and X.ndim == 1 and len(X):  # as numpy.genfromtxt gives
            return cls([_column_of_array(X[name]) for name in X.dtype.names], list(X.dtype.names))
        if isinstance(X, np.ma.MaskedArray) and X.mask.any():
            X = X.filled(np.nan) if X.dtype.kind == "f" else np.where(X.mask, None, X.data)  # type: ignore[call-overload]
        from sklearn.utils import check_array  # slow to import, and files do not need it

        names = _text_names(getattr(X, "columns", None))
        matrix = check_array(
            X, accept_sparse=["csc", "csr"], dtype=None, ensure_all_finite="allow-nan", allow_nd=True, input_name="X"
        )
        if matrix.ndim > 2:
            return cls.of_samples(matrix)
        if not isinstance(matrix, np.ndarray):
            return cls(SparseColumns(matrix), names)
        if isinstance(X, list | tuple) and matrix.dtype.kind not in "biu":  # NumPy has forced one type on all columns
            return cls(_stacked([column_of(column) for column in zip(*X, strict=True)]))
        return cls(_stacked([*map(_column_of_array, matrix.T)]) if matrix.dtype == object else matrix.T, names)

    @classmethod
    def of_samples(cls, samples: NDArray[Any], channels: list[str] | None = None) -> Columns:
        """The columns of an array of images or signals."""
        if samples.ndim > 4 or 0 in samples.shape:
            raise InputError(
                "X must be a table, signals shaped (samples, steps, channels), or images shaped "
                f"(samples, height, width[, channels]), with no empty axis; got the shape {samples.shape}"
            )
        return cls(samples.reshape(len(samples), -1).T, sample_shape=samples.shape[1:], channels=channels)

    @classmethod
    def _of_pandas(cls, frame: DataFrame) -> Columns:
        names = _text_names(frame.columns)
        if 0 in frame.shape:
            raise InputError(f"X must have at least one row and one column; got shape {frame.shape}")
        for name, dtype in frame.dtypes.items():
            if dtype.kind in "mM":
                raise InputError(f"column {name!r} holds dates or durations; turn them into numbers first")
        types = set(frame.dtypes)
        if len(types) == 1 and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in types):
            return cls(frame.to_numpy().T, names)
        series = [frame.iloc[:, i] for i in range(frame.shape[1])]
        categorical = frozenset(i for i, column in enumerate(series) if column.dtype.name == "category")
        return cls([*map(_column_of_series, series)], names, categorical)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values[0]), len(self.values)

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.values, SparseColumns)

    def name(self, index: int) -> str:
        return self.names[index] if self.names else f"x{index}"

    def matrix(self) -> NDArray[Any] | None:
        """The table as one (rows, columns) array of numbers, if it is stored so."""
        return self.values.T if isinstance(self.values, np.ndarray) and self.values.dtype.kind in "biuf" else None

    def take(self, rows: ArrayLike) -> Columns:
        """The same columns with only these rows."""
        rows = np.asarray(rows)
        if self.is_sparse:
            return replace(self, values=SparseColumns(self.values.matrix[rows]))
        values = self.values.T[rows].T if isinstance(self.values, np.ndarray) else [v[rows] for v in self.values]
        return replace(self, values=values)

    def by_channel(self, channels: list[str]) -> Columns:
        """A table with a column for each of these channels, and a row for each place of each sample."""
        matrix = self.values.T if isinstance(self.values, np.ndarray) else np.column_stack(self.values)
        categorical = frozenset(i % len(channels) for i in self.categorical)
        return Columns(matrix.reshape(-1, len(channels)).T, channels, categorical)


def channel_names(count: int) -> list[str]:
    """What the channels of an array are called."""
    return [f"c{i}" for i in range(count)]


#: What a user may pass as X: an array, nested lists, a data frame or a sparse matrix. The commands pass `Columns`.
TableLike: TypeAlias = ArrayLike | Columns


def is_whole_array(values: object, dimensions: int) -> bool:
    """Whether this is a plain array of whole numbers, in which scikit-learn's slow checks can find no fault."""
    return type(values) is np.ndarray and values.ndim == dimensions and values.dtype.kind in "biu" and values.size > 0


def _text_names(names: Collection[object] | None) -> list[str] | None:
    if names is None or not all(isinstance(name, str) for name in names):
        return None
    return [str(name) for name in names]


def _column_of_array(values: NDArray[Any]) -> NDArray[Any]:
    return column_of(values.tolist()) if values.dtype == object else values


def _column_of_series(series: Series) -> NDArray[Any]:
    if series.dtype.name in ("str", "string"):  # This makes a Python string for each word, and not for each row.
        codes, words = series.factorize()
        return _decoded(words.to_numpy(object), codes)
    if series.dtype.name == "category":
        return _decoded(_column_of_series(series.cat.categories.to_series()), series.cat.codes.to_numpy())
    if series.dtype.kind == "f":
        return series.to_numpy(getattr(series.dtype, "numpy_dtype", None), na_value=np.nan)
    if series.dtype.kind in "biu" and not series.hasnans:
        return series.to_numpy(getattr(series.dtype, "numpy_dtype", None))
    return _column_of_array(series.to_numpy(object))


def _decoded(categories: NDArray[Any], codes: NDArray[np.integer]) -> NDArray[Any]:
    """The code of a gap is -1, so it picks the None that is put last."""
    return (column_of([*categories, None]) if (codes < 0).any() else categories)[codes]


def _stacked(columns: list[NDArray[Any]]) -> NDArray[Any] | list[NDArray[Any]]:
    """Columns of one type as one array, which is quicker to work on."""
    return np.array(columns) if len({column.dtype for column in columns}) == 1 else columns
