"""A `Table` whose rows stay in their partitions, but for a sample that is kept in memory."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints, Numbers
from fsconstraints.data.partition_types import ColumnType
from fsconstraints.data.partitions import Partitions, in_order, joined, release_memory
from fsconstraints.data.table import DENSE_CELLS, S, Table, Values

_BLOCK_CELLS = 1 << 20
"""A partition is worked on in blocks of rows that have about this many cells."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PartitionedTable(Table):
    """`values` has each column's `ColumnType`. A view of only sampled rows needs no pass."""

    partitions: Partitions
    sample_rows: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """The sorted positions of the rows that are kept in memory."""
    sample: dict[str, Values] = field(default_factory=dict)
    """Each column's values in those rows."""

    def keeping(self, rows: Ints) -> PartitionedTable:
        """The same view, with these sorted rows of it read into memory."""
        part = self.take(rows)
        assert part.rows is not None
        sample = dict(zip(self._names, part.loaded().values, strict=True))
        return replace(self, sample_rows=part.rows, sample=sample)

    def loaded(self) -> Table:
        """Read the whole view into memory, in one pass."""
        rows, undo = in_order(self.rows)
        work = functools.partial(_typed_columns, self.values)
        parts = self.partitions.reduce(work, joined, self._names, rows) if self.n_rows else []
        values = []
        for _ in self.values:  # Each piece is let go as soon as it is copied.
            pieces = [part.pop(0) for part in parts] or [np.zeros(0)]
            values.append(np.concatenate(pieces)[undo])
        release_memory()
        return Table(values, self.levels, self.n_rows)

    @property
    def is_dense(self) -> bool:
        return self._in_sample is not None

    def rough_scales(self) -> tuple[Floats, Floats]:
        """Those of the sample, whether or not it is in view."""
        values = [self.sample[name] for name in self._names]
        return Table(values, self.levels, len(self.sample_rows)).rough_scales()

    def block(self, columns: Numbers) -> Floats:
        """Read whole columns. If more are asked for later, the next ones are read with them."""
        if self._in_sample is not None:
            return self._in_sample.block(columns)
        wanted, held = np.asarray(columns, np.int64).tolist(), self.__dict__.get("_held")
        if wanted and (held is None or not held.keys() >= set(wanted)):
            ahead = 0 if held is None else DENSE_CELLS // max(self.n_rows, 1)
            following = range(len(self.values))[wanted[0] : wanted[0] + ahead]
            read = sorted({*wanted, *following})
            held = dict(zip(read, self.pick(read).loaded().values, strict=True))
            self.__dict__["_held"] = held
        values = [held[j] for j in wanted] if held else []
        return Table(values, self.levels[wanted], self.n_rows).block(range(len(wanted)))

    def measure(self, of: Callable[[Floats], Values], columns: Ints, n_jobs: int = 1) -> Values:
        if self._in_sample is not None:
            return self._in_sample.measure(of, columns, n_jobs)
        return Table.measure(self.pick(columns.tolist()), of, np.arange(len(columns)))

    def summed(self, of: Callable[..., S], *by_row: Values) -> S:
        if self._in_sample is not None:
            return of(self._in_sample, *by_row)
        rows, undo = in_order(self.rows)
        by_row = by_row if isinstance(undo, slice) else tuple(v[np.argsort(undo)] for v in by_row)
        work = functools.partial(_sum_of_blocks, of, self.values)
        total: S = self.partitions.reduce(work, _added, self._names, rows, by_row)
        return total

    def by_rows(self, of: Callable[[Table], Values]) -> Values:
        if self._in_sample is not None:
            return of(self._in_sample)
        rows, undo = in_order(self.rows)
        work = functools.partial(_list_of_blocks, of, self.values)
        return np.concatenate(self.partitions.reduce(work, joined, self._names, rows))[undo]

    @property
    def _names(self) -> list[str]:
        return [column.name for column in self.values]

    @functools.cached_property
    def _in_sample(self) -> Table | None:
        """This view as a table in memory, if all its rows are in the sample."""
        if not self.n_rows:
            return Table([np.zeros(0)] * len(self.values), self.levels, 0)
        if self.n_rows > 2 * len(self.sample_rows):  # A resample may repeat rows.
            return None
        rows = np.arange(self.n_rows) if self.rows is None else self.rows
        places = np.minimum(self.sample_rows.searchsorted(rows), len(self.sample_rows) - 1)
        if not np.array_equal(self.sample_rows[places], rows):
            return None
        return Table([self.sample[name] for name in self._names], self.levels, len(rows), places)


def _typed_columns(
    types: Sequence[ColumnType], frame: pd.DataFrame, places: Ints | None
) -> list[list[Values]]:
    """Copies of the columns, so that the partition itself can be freed."""
    columns = (column.read(frame[column.name]) for column in types)
    return [[values.copy() if places is None else values[places] for values in columns]]


def _blocks(
    types: Sequence[ColumnType], frame: pd.DataFrame, places: Ints | None
) -> Iterator[tuple[slice, Table]]:
    """A partition's rows in view as small tables, each with its place among those rows."""
    columns = [column.read(frame[column.name]) for column in types]
    levels = np.array([column.levels for column in types], np.int64)
    n, step = len(frame if places is None else places), _BLOCK_CELLS // max(len(types), 1) + 1
    for start in range(0, n, step):
        run = slice(start, min(start + step, n))
        at = run if places is None else places[run].astype(np.int64)
        yield run, Table([values[at] for values in columns], levels, run.stop - start)


def _sum_of_blocks(
    of: Callable[..., S],
    types: Sequence[ColumnType],
    frame: pd.DataFrame,
    places: Ints | None,
    *by_row: Values,
) -> S:
    blocks = _blocks(types, frame, places)
    return functools.reduce(_added, (of(table, *(v[run] for v in by_row)) for run, table in blocks))


def _list_of_blocks(
    of: Callable[[Table], Values],
    types: Sequence[ColumnType],
    frame: pd.DataFrame,
    places: Ints | None,
) -> list[Values]:
    return [of(table) for _, table in _blocks(types, frame, places)]


def _added(first: Any, second: Any) -> Any:
    """The sum of two arrays, or of two lists or tuples of them, place by place."""
    if isinstance(first, list | tuple):
        return type(first)(map(_added, first, second))
    return first + second
