"""Columns of any type as plain numbers, without copying a long table."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fsconstraints.core.arrays import Flags, Floats, Ints, Numbers
from fsconstraints.core.errors import Error
from fsconstraints.core.featureset import Catalog
from fsconstraints.runtime.parallel import by_blocks

MAX_LEVELS = 1024
"""A category's rarer levels share one code beyond this many, which bounds every cross table."""

MAX_SPARSE_CELLS = 500_000_000
"""A sparse table is refused where more cells than this would have to be made dense."""

DENSE_CELLS = 30_000_000
"""About so many cells of a sparse or partitioned table are given to a model."""

_LONG = 20_000
"""From this many rows a copy of a column costs more than asking pandas for a view of it."""

_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}

Values = NDArray[Any]
S = TypeVar("S")

CellTest = Callable[[Floats, Ints], Flags]
"""Tests values. With them come their columns' places among those that are being counted."""


class CellError(Error, TypeError):
    """A cell that holds a container. Scikit-learn's users expect a TypeError for it."""


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, or for a category its levels' codes from 0. A missing value is NaN."""

    values: Values
    levels: int = 0
    """How many levels a category has, or 0 for numbers."""


@dataclass(frozen=True, eq=False)
class Table:
    """A view of some rows of typed columns.

    This class holds dense columns in memory. Its subclasses hold them sparse, or in partitions.
    Code that asks for `summed`, `by_rows` or `count` serves all three without loading the table.
    """

    values: Any
    """A sequence with an entry for each column, which here is an array of its values."""
    levels: Ints
    """How many levels each category has in the whole column, or 0 for numbers."""
    n_rows: int
    rows: Ints | None = None
    """The rows in view, or None for all."""

    is_sparse: ClassVar[bool] = False

    @property
    def is_dense(self) -> bool:
        """Whether the rows in view are in memory as dense columns, so that `block` is cheap."""
        return True

    @property
    def in_memory(self) -> bool:
        """Whether the rows in view can be read without a pass over partitions."""
        return self.is_dense or self.is_sparse

    def take(self, rows: Ints) -> Self:
        """A view of these rows."""
        return replace(self, n_rows=len(rows), rows=rows if self.rows is None else self.rows[rows])

    def pick(self, columns: Sequence[int]) -> Self:
        """A view of these columns."""
        values = [self.values[j] for j in columns]
        return replace(self, values=values, levels=self.levels[list(columns)])

    def column(self, j: int) -> Column:
        """A copy of one column."""
        return Column(self.block([j])[0], int(self.levels[j]))

    def block(self, columns: Numbers) -> Floats:
        """A fresh array that has each of these columns as a row."""
        out = np.empty((len(columns), self.n_rows))
        for i, j in enumerate(np.asarray(columns).tolist()):
            out[i] = self.values[j] if self.rows is None else self.values[j][self.rows]
        return out

    def measure(self, of: Callable[[Floats], Values], columns: Ints, n_jobs: int = 1) -> Values:
        """One value for each of these columns. `of` is given a block of them at a time."""
        parts = by_blocks(lambda some: of(self.block(some)), columns, self.n_rows, n_jobs)
        return np.concatenate([np.zeros(0, bool), *parts])

    def summed(self, of: Callable[..., S], *by_row: Values) -> S:
        """Add up `of(rows, *their entries of by_row)` over blocks of rows. Here there is one.

        `of` returns an array, or a list or tuple of arrays, and must be fit to pickle.
        """
        return of(self, *by_row)

    def by_rows(self, of: Callable[[Table], Values]) -> Values:
        """Join `of(rows)`, which has an entry for each row, over blocks of rows."""
        return of(self)

    def count(self, test: CellTest, columns: Ints, n_jobs: int = 1) -> Ints:
        """For each of these columns, the number of rows whose value passes the test."""
        if not len(columns):
            return np.zeros(0, np.int64)
        work = functools.partial(_count, test, n_jobs if self.is_dense else 1)
        return self.pick(columns.tolist()).summed(work)

    def level_counts(self, columns: Ints, *weights: Floats) -> dict[int, Values]:
        """For each of these categories, the rows or their weight in the gaps and in each level."""
        found = self.pick(columns.tolist()).summed(_level_counts, *weights) if len(columns) else []
        return dict(zip(columns.tolist(), found, strict=True))

    def rough_scales(self) -> tuple[Floats, Floats]:
        """For each column a unit, and a typical value in that unit, to centre its sums on."""
        columns = range(len(self.values))
        units, centres = np.array([_rough_scale(self.block([j])[0]) for j in columns]).T
        return units, centres

    def check_dense(self, n_columns: int) -> None:
        """Raise `Error` if so many columns are too large to be made dense at once."""


def is_gap(values: Floats, _: Ints) -> Flags:
    """The `CellTest` for a missing value."""
    return np.isnan(values)


def is_finite(values: Floats, _: Ints) -> Flags:
    """The `CellTest` for a value that is neither missing nor infinite."""
    return np.isfinite(values)


def unit_of(values: Floats) -> Floats:
    """A power of two for each row. Dividing by it is exact, and keeps squares within range."""
    return np.asarray(np.ldexp(0.5, np.frexp(np.abs(values).max(axis=-1, keepdims=True))[1]))


def _count(test: CellTest, n_jobs: int, table: Table) -> Ints:
    def in_block(columns: Ints) -> Ints:
        return np.asarray(test(table.block(columns), columns[:, None]).sum(axis=1))

    return np.concatenate(by_blocks(in_block, np.arange(len(table.values)), table.n_rows, n_jobs))


def _level_counts(table: Table, weights: Floats | None = None) -> list[Values]:
    return [
        np.bincount(shifted_codes(table.block([j])[0]), weights, levels + 1)
        for j, levels in enumerate(table.levels.tolist())
    ]


def _rough_scale(values: Floats) -> tuple[float, float]:
    """The centre is one of the values, so that a constant becomes exactly 0."""
    if not len(finite := values[np.isfinite(values)]):
        return 1.0, 0.0
    unit, some = unit_of(finite).item(), np.sort(finite[:: 1 + len(finite) // 1000])
    return unit, some[len(some) // 2] / unit


def is_partitioned(X: Any) -> bool:
    """Whether this is a Dask DataFrame or Series."""
    return type(X).__module__.startswith(("dask.dataframe", "dask_expr"))


def refuse_partitions(X: Any) -> None:
    """Refuse a Dask collection, of which the caller would otherwise load every row."""
    if is_partitioned(X) or type(X).__module__.startswith("dask."):
        raise Error(
            "This needs a table in memory, and only Problem takes a Dask DataFrame. Give it a "
            "sample, as in X.sample(frac=0.01).compute(), or to apply a fitted model to every "
            "row, use X.map_partitions."
        )


def is_frame(X: Any) -> bool:
    """Whether the table names its columns. Those of an array are called x0, x1..."""
    return isinstance(X, pd.DataFrame) or (hasattr(X, "to_pandas") and hasattr(X, "columns"))


def as_frame(X: Any) -> pd.DataFrame:
    """The user's table as a frame, which shares the memory of a frame or an array."""
    if isinstance(X, pd.DataFrame):
        return X.copy(deep=False)
    refuse_partitions(X)
    if is_frame(X) and _is_polars(X):
        return pd.DataFrame({column.name: _from_polars(column) for column in X}, copy=False)
    if is_frame(X):
        return pd.DataFrame(X.to_pandas())
    if isinstance(X, str | os.PathLike):
        raise Error("X must be a table, not a path. Read the file with fsconstraints.read_table.")
    if hasattr(X, "toarray"):
        X = _dense(X)
    array = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    if array.ndim != 2:
        raise Error("X must be a DataFrame or a 2-d array, with one column for each feature.")
    return pd.DataFrame(array, columns=[f"x{j}" for j in range(array.shape[1])], copy=False)


def sparse_columns(matrix: Any, names: Collection[str]) -> pd.DataFrame:
    """Those of a sparse matrix's columns x0, x1... that have these names, as a dense frame."""
    found = {f"x{j}": j for j in range(matrix.shape[1]) if f"x{j}" in names}
    return as_frame(matrix.tocsc()[:, list(found.values())]).set_axis(list(found), axis=1)


def positions_of(frame: pd.DataFrame) -> dict[str, int]:
    """Each column's position by its name as text. A repeated name is refused."""
    return {name: j for j, name in enumerate(Catalog(map(str, frame.columns.tolist())).columns)}


def as_series(given: Any) -> pd.Series[Any] | None:
    """One column in any container, with its name if it has one. None if it is something else."""
    if isinstance(given, list | tuple) and given and pd.api.types.is_list_like(given[0]):
        given = pd.DataFrame(given)
    if is_frame(given):
        return as_frame(given).iloc[:, 0] if given.shape[1] == 1 else None
    if isinstance(given, pd.Series):
        return given
    if _is_polars(given):
        return _from_polars(given) if hasattr(given, "to_numpy") else None
    if hasattr(given, "__array__") and not hasattr(given, "ndim"):
        given = np.asarray(given)
    if isinstance(given, np.ndarray) and given.shape[1:] == (1,):
        given = given[:, 0]
    in_order = pd.api.types.is_list_like(given, allow_sets=False) and not hasattr(given, "toarray")
    return pd.Series(given) if in_order and getattr(given, "ndim", 1) == 1 else None


def _is_polars(given: object) -> bool:
    return type(given).__module__.startswith("polars.")


def _from_polars(column: Any) -> pd.Series[Any]:
    """By way of NumPy, as its own `to_pandas` needs pyarrow."""
    values = column.to_list() if column.dtype.is_nested() else column.to_numpy()
    if hasattr(column.dtype, "categories"):
        ordered = type(column.dtype).__name__ == "Enum"
        levels = column.dtype.categories.to_list() if ordered else None
        values = pd.Categorical(values, levels, ordered=ordered)
    return pd.Series(values, name=column.name or None, copy=False)


def _dense(matrix: Any) -> Any:
    if (cells := math.prod(matrix.shape)) > MAX_SPARSE_CELLS:
        raise Error(
            f"The sparse matrix has {cells:,} cells, and at most {MAX_SPARSE_CELLS:,} can be made "
            "dense. Sample its rows, or drop its rarest columns first."
        )
    return matrix.toarray(order="F")


def type_frame(frame: pd.DataFrame, positions: Sequence[int]) -> Table:
    """The frame's columns at these positions, typed."""
    values: dict[int, Values] = {}
    if len(frame) < _LONG:
        plain = [j for j, dtype in enumerate(frame.dtypes.tolist()) if is_plain(dtype)]
        numbers = frame if len(plain) == frame.shape[1] else frame.iloc[:, plain]
        values.update(zip(plain, numbers.to_numpy(np.float64).T, strict=True))
    levels = np.zeros(len(positions), np.int64)
    for j, position in enumerate(positions):
        if position not in values:
            column = type_column(frame.iloc[:, position])
            values[position], levels[j] = column.values, column.levels
    return Table([values[position] for position in positions], levels, len(frame))


def type_column(series: pd.Series[Any]) -> Column:
    """Booleans count as 0 and 1, dates and durations as seconds, and the rest as categories."""
    if is_plain(series.dtype):
        return Column(series.to_numpy())
    kind = pd.api.types.infer_dtype(series) if series.dtype == object else ""
    if series.dtype.kind == "c" or kind == "complex":
        raise Error(f"Column {series.name!r} holds complex numbers. Split it into real columns.")
    if series.dtype.kind in "biuf" or kind in _NUMBERS:
        return Column(series.to_numpy(np.float64, na_value=np.nan))
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if series.dtype.kind == "M" or kind in ("datetime", "datetime64", "date"):
        series = pd.to_datetime(series, utc=True) - pd.Timestamp("1970-01-01", tz="UTC")
    if series.dtype.kind == "m" or kind == "timedelta":
        return Column(pd.to_timedelta(series).dt.total_seconds().to_numpy(np.float64))
    codes, labels = encode(series)
    return Column(np.where(codes < 0, np.nan, codes), len(labels))


def kind_of(series: pd.Series[Any]) -> str:
    """The word "date" or "duration" for a column of times, and "number" for any other."""
    inferred = pd.api.types.infer_dtype(series)
    if inferred.startswith(("date", "period")):
        return "date"
    return "duration" if inferred.startswith("timedelta") else "number"


def encode(series: pd.Series[Any]) -> tuple[Ints, Values]:
    """Codes, -1 where missing, and their labels. Codes go by first appearance, not by spelling."""
    bare = isinstance(series.dtype, np.dtype) and series.dtype.kind not in "mM"
    try:
        codes, labels = pd.factorize(series.to_numpy() if bare else series.array)
    except TypeError:
        raise CellError(
            f"Column {series.name!r} holds lists or other containers, but each cell of the "
            "argument must be a string or a number. Convert the column, or leave it out."
        ) from None
    return codes.astype(np.int64, copy=False), np.asarray(labels)


def level_codes(values: Values, limit: int = MAX_LEVELS) -> Ints:
    """A category as codes without gaps. Missing is a level; the rarest past `limit` are pooled."""
    codes = shifted_codes(values)
    return level_places(np.bincount(codes), limit)[codes]


def shifted_codes(values: Values) -> Ints:
    """A category's codes from 1, with 0 for a missing value."""
    return np.where(np.isnan(values), 0, values + 1).astype(np.int64)


def level_places(counts: Values, limit: int = MAX_LEVELS) -> Ints:
    """Number levels from the commonest on. The rarest, past `limit`, share the last number."""
    place = np.empty(len(counts), np.int64)
    place[np.argsort(-counts, kind="stable")] = np.minimum(np.arange(len(counts)), limit - 1)
    return np.minimum(place, max(int(np.count_nonzero(counts)), 1) - 1)


def is_plain(dtype: object) -> bool:
    """Whether this is one of NumPy's own types of real numbers, which need no conversion."""
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"
