"""One form for every kind of table: arrays, lists, data frames and parsed files."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw.data.sparse import SparseColumns
from tmhw.errors import InputError

if TYPE_CHECKING:  # pandas is optional
    from pandas import DataFrame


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
        from sklearn.utils import check_array  # slow to import, and files do not need it

        names = _text_names(getattr(X, "columns", None))
        matrix = check_array(
            X, accept_sparse=["csc", "csr"], dtype=None, ensure_all_finite="allow-nan", allow_nd=True, input_name="X"
        )
        if matrix.ndim > 2:
            return cls.of_samples(matrix)
        return cls(matrix.T if isinstance(matrix, np.ndarray) else SparseColumns(matrix), names)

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
        values = [
            s.to_numpy(float, na_value=np.nan) if s.dtype.kind in "biuf" else s.astype(object).to_numpy(na_value=None)
            for s in series
        ]
        return cls(values, names, frozenset(i for i, s in enumerate(series) if s.dtype.name == "category"))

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


def _is_missing(value: object) -> bool:
    return value is None or (isinstance(value, Real) and value != value) or (isinstance(value, str) and not value)


def _number_in(value: str | float) -> float | None:
    try:
        return float(value)
    except ValueError:
        return None


def holds_numbers(values: NDArray[Any]) -> bool:
    """Whether most of a column's values, the missing aside, are numbers."""
    if values.dtype.kind in "biuf":
        return True
    present = [value for value in values.tolist() if not _is_missing(value)]
    return 2 * sum(_number_in(value) is not None for value in present) >= len(present)


def as_numbers(values: NDArray[Any], name: str) -> NDArray[np.float64]:
    """A column as floats, with NaN where a value is missing."""
    if values.dtype.kind not in "biuf":
        numbers = [np.nan if _is_missing(value) else _number_in(value) for value in values.tolist()]
        if None in numbers:
            row = numbers.index(None)
            raise InputError(
                f"column {name!r} holds numbers, but row {row} has {values.tolist()[row]!r}. Use NaN or None for a "
                "missing value, or list the column in Booleanizer(categorical=...)"
            )
        values = np.array(numbers)
    if np.isinf(values).any():
        raise InputError(f"column {name!r} holds infinity, in row {np.isinf(values).argmax()}")
    return values.astype(np.float64, copy=False)


def category_text(value: object) -> str | None:
    """A value as the name of its category, or None if it is missing. 3 and 3.0 are the same category."""
    if _is_missing(value):
        return None
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
