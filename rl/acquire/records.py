"""Flattens records into one table for each level of their schema."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Flags, Ints
from fsconstraints.core.errors import Error, suggest
from fsconstraints.core.featureset import Catalog
from fsconstraints.data.schema import labels_in, numbers_in
from fsconstraints.data.table import as_frame
from fsconstraints.rl.acquire.schema import LISTS, Field, Schema, as_column, is_missing

Cases = pd.DataFrame | Sequence[Mapping[str, Any]]
Path = tuple[str | int, ...]
"""Keys and list positions, from a record down to one value."""


@dataclass(frozen=True, eq=False)
class Items:
    """All objects of one level, in the order of their parents.

    An empty list holds one `blank` item, so that every case can meet the same rules.
    """

    columns: dict[Field, pd.Series[Any]]
    """Each field's values, or a list's lengths."""
    starts: Ints
    """Where the items of each parent start, and where the last end."""
    blank: Flags
    case: Ints


def as_cases(X: Any) -> Cases:
    """Return records as they are, and any table as a frame with text labels."""
    if isinstance(X, Mapping | str):
        raise Error("X must be a table or a list of records. Put a single record in a list.")
    if isinstance(X, pd.Series) or not hasattr(X, "__len__"):
        X = list(X) if hasattr(X, "__iter__") else []
    if isinstance(X, list | tuple) and (not X or any(isinstance(row, Mapping) for row in X)):
        for position, record in enumerate(X):
            if not isinstance(record, Mapping):
                raise Error(f"Record {position} is {record!r:.40}, not an object with fields.")
        return X
    frame = as_frame(X)
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.ArrowDtype) and dtype.pyarrow_dtype.num_fields:  # It is nested.
            cells = pd.Series(frame.iloc[:, position].tolist(), dtype=object)
            frame.isetitem(position, cells.to_numpy())
    return frame.set_axis(Catalog(map(str, frame.columns)).columns, axis=1)


def keys_of(given: Cases) -> set[str]:
    return set(given.columns) if isinstance(given, pd.DataFrame) else set().union(*given)


def rows_of(given: Cases, rows: Ints) -> Cases:
    return given.iloc[rows] if isinstance(given, pd.DataFrame) else [given[i] for i in rows]


def check_present(schema: Schema, given: Cases, unread: Collection[str]) -> None:
    """Refuse cases that lack a whole column. A gap in one record is only a missing value."""
    wanted = {field.keys[0] for field in schema.levels[0].fields if field.name not in unread}
    if isinstance(given, pd.DataFrame):
        if absent := sorted(wanted.difference(given.columns)):
            hint = suggest(absent[0], set(given.columns) - wanted)
            raise Error(f"The table has no column {absent[0]!r}, which the model may buy.{hint}")
    elif wanted and any(given) and all(map(wanted.isdisjoint, given)):
        raise Error(f"No record has any field that the model may buy, such as {min(wanted)!r}.")


def flatten(schema: Schema, given: Cases, unread: Collection[str] = ()) -> list[Items]:
    """Return the values of each level. The fields in `unread` are left missing."""
    n, levels = len(given), list[Items]()
    lists: dict[tuple[int, int], list[Any]] = {}
    for position, level in enumerate(schema.levels):
        objects: Any = given
        starts, blank, case = np.arange(n + 1), np.zeros(n, bool), np.arange(n)
        if position:
            inner = lists.pop((level.parent, level.column))
            lengths = np.fromiter(map(len, inner), np.int64, len(inner))
            slots = np.maximum(lengths, 1)
            objects = list(itertools.chain.from_iterable(x if len(x) else [None] for x in inner))
            starts, blank = np.append(0, np.cumsum(slots)), np.repeat(lengths == 0, slots)
            case = np.repeat(levels[level.parent].case, slots)
        columns = {}
        for column, field in enumerate(level.fields):
            values = [None] * len(case) if field.name in unread else _values(objects, field)
            if field.kind == "list":
                lists[position, column] = [_as_list(value, field) for value in values]
                values = pd.Series(map(len, lists[position, column]), dtype=np.int64)
            columns[field] = as_column(values, field.name)
        levels.append(Items(columns, starts, blank, case))
    return levels


def paths_to(schema: Schema, levels: Sequence[Items], level: int, objects: Ints) -> list[Path]:
    """The way from its record to each of these objects."""
    if not level:
        return [()] * len(objects)
    starts, where = levels[level].starts, schema.levels[level]
    parents = np.searchsorted(starts, objects, "right") - 1
    keys = schema.levels[where.parent].fields[where.column].keys
    above = paths_to(schema, levels, where.parent, parents)
    places = (objects - starts[parents]).tolist()
    return [(*path, *keys, place) for path, place in zip(above, places, strict=True)]


def summary(schema: Schema, levels: Sequence[Items]) -> pd.DataFrame:
    """Return a row for each case, for rules to measure.

    Of the several values in a list, it holds the mean, or the first category by name.
    """
    columns: dict[str, Any] = {}
    cases = pd.RangeIndex(len(levels[0].case))
    for items in levels:
        for field, column in items.columns.items():
            if field.kind in ("category", "text"):
                codes, labels = labels_in(column)
                ordered, ranks = np.unique(np.array(labels, object), return_inverse=True)
                first = pd.Series(np.append(ranks, np.nan)[codes]).groupby(items.case).min()
                found = first.fillna(-1).to_numpy(np.int64)
                columns[field.name] = np.append(ordered, [None])[found]
            else:
                values = pd.Series(numbers_in(column, field.kind))
                columns[field.name] = values.groupby(items.case).mean() if field.within else values
    return pd.DataFrame({name: columns[name] for name in schema.catalog.columns}, cases)


def _values(objects: Any, field: Field) -> Any:
    keys = field.keys
    if isinstance(objects, pd.DataFrame):
        objects, keys = objects[keys[0]], keys[1:]
    for key in keys:
        objects = [
            item.get(key) if type(item) is dict else _get(item, key, field) for item in objects
        ]
    return objects


def _get(item: Any, key: str, field: Field) -> Any:
    if isinstance(item, Mapping):
        return item.get(key)
    if is_missing(item):
        return None
    raise Error(f"The field {field.name!r} stands in an object, but {item!r:.40} is in its place.")


def _as_list(value: Any, field: Field) -> Any:
    if isinstance(value, LISTS):
        return value
    if is_missing(value):
        return ()
    raise Error(f"The field {field.name!r} must be a list, not {value!r:.40}.")
