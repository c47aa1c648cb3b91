"""Gives each column of a partitioned table one type, and each category one list of levels."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fsconstraints.core.errors import Error
from fsconstraints.data.partitions import Partitions
from fsconstraints.data.table import Values, encode, is_plain, kind_of, type_column

MOST_LABELS = 100_000
"""Text with more different values than this is left out, as its levels would fill the memory."""

_WORDS = {"number": "numbers", "date": "dates", "duration": "durations", "category": "text"}


@dataclass(frozen=True, eq=False)
class ColumnType:
    """How to turn one column of any partition into numbers or codes."""

    name: str
    kind: str = "number"
    """One of "number", "date", "duration" and "category"."""
    labels: pd.Index | None = None
    """A category's levels in order of appearance, or None if it has too many."""

    @property
    def has_too_many_levels(self) -> bool:
        return self.kind == "category" and self.labels is None

    @property
    def levels(self) -> int:
        """The number of levels, as in a `Table`. Too many levels count as one."""
        return int(self.has_too_many_levels) if self.labels is None else len(self.labels)

    def read(self, series: pd.Series) -> Values:
        """The values of this column in one partition, as `type_column` gives them in memory."""
        if self.kind == "number" and is_plain(series.dtype):
            return series.to_numpy()
        if series.isna().all():
            return np.full(len(series), np.nan, np.float32)
        if self.has_too_many_levels:
            return np.where(series.isna(), np.float32(np.nan), np.float32(0))
        if self.labels is not None:
            codes, labels = encode(series)
            places = self.labels.get_indexer(pd.Index(labels, dtype=object))
            return np.append(np.where(places < 0, np.nan, places), np.nan).astype(np.float32)[codes]
        column = type_column(series)
        self.joined(ColumnType(self.name, "category" if column.levels else kind_of(series)))
        return column.values

    def joined(self, later: ColumnType) -> ColumnType:
        """The type of two runs of partitions together. Different kinds are refused."""
        if self.kind != later.kind:
            raise Error(
                f"The column {self.name!r} holds {_WORDS[self.kind]} in one partition and "
                f"{_WORDS[later.kind]} in another. Give it one type in all of them, or ignore it."
            )
        if self.labels is None or later.labels is None:
            return ColumnType(self.name, self.kind)
        return _category(self.name, self.labels.append(later.labels).unique())


def find_types(
    partitions: Partitions, empty: pd.DataFrame, names: Sequence[str]
) -> dict[str, ColumnType]:
    """Survey the table, whose `empty` frame has the types that Dask expects.

    Columns that should be plain numbers are not read now. Every later pass checks them.
    """
    plain = {str(name) for name, dtype in empty.dtypes.items() if is_plain(dtype)}
    unsure = [name for name in names if name not in plain]
    found = partitions.survey(functools.partial(_types_in, unsure), _joined, unsure)
    return {name: found.get(name, ColumnType(name)) for name in names}


def _category(name: str, labels: pd.Index) -> ColumnType:
    return ColumnType(name, "category", labels if len(labels) <= MOST_LABELS else None)


def _types_in(names: Sequence[str], frame: pd.DataFrame) -> dict[str, ColumnType]:
    """The type of each column that has any value in this partition."""
    found = {}
    for name in names:
        if (series := frame[name]).isna().all():
            continue
        if type_column(series).levels:
            found[name] = _category(name, pd.Index(encode(series)[1], dtype=object))
        else:
            found[name] = ColumnType(name, kind_of(series))
    return found


def _joined(
    first: Mapping[str, ColumnType], second: Mapping[str, ColumnType]
) -> dict[str, ColumnType]:
    both = {name: first[name].joined(second[name]) for name in first if name in second}
    return {**first, **second, **both}
