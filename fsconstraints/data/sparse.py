"""A `Dataset` of a SciPy sparse matrix, or of a frame whose columns are mostly sparse."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints, Numbers
from fsconstraints.core.pairwise import Block
from fsconstraints.data.association import Association
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.sparse_table import SparseTable
from fsconstraints.data.summed_association import SummedAssociation
from fsconstraints.data.table import Table, Values, as_frame, is_gap, type_column

_FEWEST_CELLS = 1_000_000
"""A smaller table is quicker to work on in its dense form."""


def stays_sparse(X: Any) -> bool:
    """Whether this table is sparse, and large enough to gain from staying so."""
    if isinstance(X, pd.DataFrame):
        return X.size > _FEWEST_CELLS and 2 * sum(map(_is_sparse, X.dtypes)) > X.shape[1]
    is_matrix = hasattr(X, "tocsc") and X.ndim == 2
    return bool(is_matrix and X.dtype.kind in "biuf" and X.shape[0] * X.shape[1] > _FEWEST_CELLS)


class SparseDataset(Dataset):
    """Its `table` is a `SparseTable`."""

    def original(self, names: Iterable[str], rows: Ints) -> Any:
        names = list(names)
        self.table.take(rows).check_dense(len(names))
        if not self._from_array:
            return super().original(names, rows)
        columns = self._matrix[:, [self._position[name] for name in names]]
        return as_frame(columns[self._source_rows(rows)]).to_numpy()

    def column_kinds(self, features: Numbers) -> list[tuple[str, Values]]:
        if self._from_array:
            return [("number", np.zeros(0))] * len(features)
        return super().column_kinds(features)

    @functools.cached_property
    def _frame(self) -> pd.DataFrame:  # type: ignore[override]
        """For a matrix, only the names of its columns. Those are never names of formulas."""
        return pd.DataFrame(np.empty((0, len(self._position))), columns=list(self._position))

    def _blocks_of(self, method: str) -> Block:
        """Spearman's correlation is Pearson's of the ranks, unless gaps change those by pair."""
        table, every = self.table, np.arange(len(self.names))
        if method == "pearson" or not isinstance(table, SparseTable):
            return super()._blocks_of(method)
        if table.count(is_gap, every[table.levels == 0]).any():
            table.check_dense(len(every))
            return Association(table, method, self.n_jobs)
        return SummedAssociation(table.ranked())

    def _open(self, X: Any) -> None:
        if isinstance(X, pd.DataFrame):
            return super()._open(X)
        from scipy.sparse import csc_array

        self._matrix = csc_array(X, copy=True)
        self._matrix.sum_duplicates()
        self._from_array, self._position = True, {f"x{j}": j for j in range(X.shape[1])}
        return None

    @property
    def _n_given(self) -> int:
        return int(self._matrix.shape[0]) if self._from_array else len(self._frame)

    @property
    def _index(self) -> pd.Index | None:
        return pd.RangeIndex(self._n_given) if self._from_array else self._frame.index

    def _column(self, name: str) -> pd.Series[Any]:
        if self._from_array:
            return pd.Series(self._matrix[:, [self._position[name]]].toarray()[:, 0], name=name)
        column = super()._column(name)
        return pd.Series(np.asarray(column), name=name) if _is_sparse(column.dtype) else column

    def _typed(self) -> tuple[Table, dict[int, str]]:
        positions = [self._position[name] for name in self.names]
        if self._from_array:
            matrix = self._matrix[:, positions].astype(np.float64)
            fills, levels = np.zeros(len(positions)), np.zeros(len(positions), np.int64)
        else:
            matrix, fills, levels = _of_frame(self._frame, positions)
        columns = np.arange(len(positions))
        return SparseTable(columns, levels, self._n_given, matrix=matrix, fills=fills), {}


def _is_sparse(dtype: Any) -> bool:
    return isinstance(dtype, pd.SparseDtype) and dtype.kind in "biuf"


def _of_frame(frame: pd.DataFrame, positions: list[int]) -> tuple[Any, Floats, Ints]:
    """The stored cells of these columns as a matrix, with the columns' fills and levels."""
    from scipy.sparse import csc_array

    fills, levels = np.full(len(positions), np.nan), np.zeros(len(positions), np.int64)
    series, values, rows = [column for _, column in frame.items()], [], []
    for j, position in enumerate(positions):
        if _is_sparse((column := series[position]).dtype):
            array: Any = column.array
            fills[j] = np.nan if pd.isna(array.fill_value) else array.fill_value
            values.append(array.sp_values)
            rows.append(array.sp_index.indices)
        else:
            typed = type_column(column)
            levels[j] = typed.levels
            values.append(typed.values)
            rows.append(np.arange(len(frame), dtype=np.int32))
    starts = np.cumsum([0, *map(len, rows)])
    cells = np.concatenate(values, dtype=np.float64), np.concatenate(rows), starts
    return csc_array(cells, shape=(len(frame), len(positions))), fills, levels
