"""A `Dataset` of a Dask DataFrame, whose features are never all in memory at once.

The target, groups, time and weights of all rows are read into memory. So the rows are split by
the same code as those of a pandas frame, whatever the partitions. `train` is then cut down to a
sample, on which every model is fitted, and `all_train` keeps all the training rows for sums.
"""

from __future__ import annotations

import functools
import numbers
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints, Numbers
from fsconstraints.core.checks import whole
from fsconstraints.core.errors import Error
from fsconstraints.core.pairwise import Pairwise
from fsconstraints.data import outcomes
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.partition_types import MOST_LABELS, ColumnType, find_types
from fsconstraints.data.partitioned_table import PartitionedTable
from fsconstraints.data.partitions import Partitions
from fsconstraints.data.splits import sampling_chances
from fsconstraints.data.table import DENSE_CELLS, Table, Values, is_partitioned, positions_of
from fsconstraints.data.tiles import measured_now
from fsconstraints.runtime.clock import progress

_SAMPLE_ROWS = 10_000, 150_000
"""The least and the most rows of the default sample, which otherwise has `DENSE_CELLS` cells."""
_FEWEST_SAMPLE_ROWS = 100
_HEAD_ROWS, _NEARLY_ALL = 1000, 0.9
_FEW_LABELS = 10
_WERE_NO_TEXT = {
    "astype(float)": re.compile(r"-?\d+\.\d+|-?\d(\.\d+)?E-\d+"),
    "dask.dataframe.to_datetime": re.compile(r"\d{4}-\d\d-\d\d"),
}


class PartitionedDataset(Dataset):
    """`sample_rows` is about how many training rows are kept in memory for the models."""

    def __init__(self, X: Any, y: Any, *, sample_rows: int | None = None, **options: Any) -> None:
        if X.ndim != 2:
            raise Error("X must be a DataFrame, with one column for each feature.")
        self._asked_rows = sample_rows
        if sample_rows is not None:
            whole("sample_rows", sample_rows, _FEWEST_SAMPLE_ROWS)
        survival = outcomes.as_survival(y)
        named = [survival.time, survival.event] if survival else y if isinstance(y, list) else [y]
        self._first_target = named[0] if named and isinstance(named[0], str) else None
        super().__init__(X, y, **options)
        if isinstance(self.table, PartitionedTable):
            self._draw_sample(self.table)

    def association(self, method: str = "pearson") -> Pairwise:
        """Ranks are no sums over rows, so Spearman's correlation is that of the sample."""
        if self.table.is_dense:
            return super().association(method)
        if method != "spearman":
            return measured_now(super().association(method))
        if method not in self._associations:
            self._associations[method] = self.training().association(method)
            self._add_notice("Spearman's correlations are measured on the sample of the rows.")
        return self._associations[method]

    def subset(self, rows: Numbers) -> Dataset:
        part = super().subset(rows)
        part.all_train = np.flatnonzero(np.isin(rows, self.all_train))
        if self.sampling_weights is not None:
            part.sampling_weights = self.sampling_weights[np.asarray(rows)]
        return part

    def original(self, names: Iterable[str], rows: Ints) -> Any:
        names = list(names)
        labels = self._dask.columns[[self._position[name] for name in names]]
        return self._partitions.gather(names, self._source_rows(rows)).set_axis(labels, axis=1)

    def unread_columns(self) -> set[str]:
        """Text that has too many values, or is ignored and looks as if it had."""
        unread = {name for name, column in self._types.items() if column.has_too_many_levels}
        for name in self._position.keys() - self._types.keys():
            head = self._frame[name]
            if head.dtype.kind == "O" and head.astype(str).nunique() > _NEARLY_ALL * _HEAD_ROWS:
                unread.add(name)
        return unread

    def column_kinds(self, features: Numbers) -> list[tuple[str, Values]]:
        types = [self._types[self.names[j]] for j in features]
        return [(t.kind, np.asarray(() if t.labels is None else t.labels, object)) for t in types]

    @functools.cached_property
    def _frame(self) -> pd.DataFrame:  # type: ignore[override]
        """The first rows, which show whether a column follows the formula in its name."""
        rows = np.arange(min(self._n_given, _HEAD_ROWS))
        return self._partitions.gather(list(self._position), rows)

    def _open(self, X: Any) -> None:
        self._dask, self._from_array, self._position = X, False, positions_of(X._meta)
        if self._first_target is not None:  # A slip should not cost a pass.
            self._known(self._first_target, "use as the target")

    @property
    def _partitions(self) -> Partitions:
        return self._survey[0]

    @property
    def _types(self) -> dict[str, ColumnType]:
        return self._survey[1]

    @functools.cached_property
    def _survey(self) -> tuple[Partitions, dict[str, ColumnType]]:
        progress.info("Counting the rows of the partitions")
        names = [name for name in self._position if self.other_columns.get(name) != "ignored"]
        anchors = {*filter(None, [self._first_target])}
        anchors.update([name for name in names or self._position if name not in anchors][:1])
        partitions = Partitions(self._dask, sorted(anchors), self.n_jobs)
        types = find_types(partitions, self._dask._meta, names)
        if not partitions.n_rows:
            raise Error("The table has no rows.")
        return partitions, types

    @property
    def _n_given(self) -> int:
        return self._partitions.n_rows

    @property
    def _index(self) -> pd.Index | None:
        return None

    def _column(self, name: str) -> pd.Series[Any]:
        return self._partitions.gather([name], None)[name]

    def _series(self, given: Any, role: str) -> pd.Series[Any]:
        if not isinstance(given, str | numbers.Integral) and is_partitioned(given):
            given = given.compute()
        return super()._series(given, role)

    def _read_target(self, y: Any, task: str | None) -> Any:
        several = is_partitioned(y) and y.ndim == 2
        return super()._read_target(y.compute() if several else y, task)

    def _typed(self) -> tuple[Table, dict[int, str]]:
        types = [self._types[name] for name in self.names]
        for column in types:
            self._check_text(column)
        levels = np.array([column.levels for column in types], np.int64)
        table = PartitionedTable(types, levels, self._n_given, partitions=self._partitions)
        reason = f"text with over {MOST_LABELS:,} different values"
        unusable = {j: reason for j, column in enumerate(types) if column.has_too_many_levels}
        progress.info("Checking the columns of the partitions")
        return table.loaded() if table.n_rows <= self._sample_size else table, unusable

    def _check_text(self, column: ColumnType) -> None:
        """Refuse the text that Dask makes of decimals and dates. It would pass for a category."""
        dtype = self._dask.dtypes.iloc[self._position[column.name]]
        if column.kind != "category" or dtype != pd.StringDtype("pyarrow"):
            return
        labels = self._frame[column.name].dropna() if column.labels is None else column.labels
        for conversion, pattern in _WERE_NO_TEXT.items():
            if len(labels) > _FEW_LABELS and all(pattern.fullmatch(str(x)) for x in labels):
                raise Error(
                    f"The column {column.name!r} holds text such as {next(iter(labels))!r}, which "
                    f"is how Dask reads decimals and dates. Convert it with {conversion}, or "
                    'with astype("category") if these are codes.'
                )

    def _is_date(self, feature: int) -> bool:
        return self._types[self.names[feature]].kind in ("date", "duration")

    @property
    def _sample_size(self) -> int:
        return self._asked_rows or int(np.clip(DENSE_CELLS // len(self.names), *_SAMPLE_ROWS))

    def _draw_sample(self, table: PartitionedTable) -> None:
        """Keep a sample of the training rows. It depends on their order, and not on partitions."""
        progress.info("Drawing a sample of the rows")
        if len(self.all_train) > self._sample_size:
            strata = self.target.strata
            own = None if strata is None else strata[self.all_train]
            drawn, weights = _sampled(own, len(self.train), self._sample_size, self.random_state)
            self.train = self.all_train[drawn]
            if weights.min() < 1:
                self.sampling_weights = np.ones(self.n_rows)
                self.sampling_weights[self.train] = weights
            if not self.target.take(self.train).varies:
                raise Error("The target has one value in the sample. Raise sample_rows.")
        self.table = table.keeping(self.train)
        self._reset_caches()
        if self.is_sampled:
            self.notices.append(
                f"The table is in partitions, and a sample of {len(self.train):,} of its "
                f"{len(self.all_train):,} training rows is kept in memory for fitting models."
            )


def _sampled(strata: Ints | None, n_rows: int, size: int, seed: int) -> tuple[Ints, Floats]:
    """About `size` rows, with more than their share of any rare class, and the rows' weights.

    The weights restore the shares of the classes. They are 1 in the common classes and less in
    the rare ones, so no row ever counts as more evidence than it is.
    """
    chances = np.minimum(sampling_chances(strata, n_rows, size), 1)
    # This stream is apart from the one that thins the sample again for the quick models.
    drawn = np.flatnonzero(np.random.default_rng([seed, 1]).random(n_rows) < chances)
    return drawn, chances.min() / chances[drawn]
