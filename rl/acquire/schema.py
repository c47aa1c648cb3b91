"""The fields of a table or of nested records, and the levels that lists make of them."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Ints
from fsconstraints.core.errors import Error
from fsconstraints.core.featureset import Catalog, Value
from fsconstraints.data.schema import guess_kind

LISTS = (list, tuple, np.ndarray)
Kind = Literal["number", "date", "category", "text", "list"]
Keys = tuple[str, ...]

MAX_DEPTH = 100
MAX_FIELDS = 5000

_ITEM = "item"


@dataclass(frozen=True)
class Field:
    """A value or a list that can be bought."""

    name: str
    """Its path, as rules spell it: `atoms.bonds.charge`."""
    keys: Keys
    """The way to it in a record or an item. It is empty for an item that is a plain value."""
    kind: Kind
    within: str | None = None
    """The list whose items have it."""


@dataclass(frozen=True, eq=False)
class Level:
    """The records, or the items of one list. They share a layer of the network."""

    fields: tuple[Field, ...]
    numbers: Ints
    """The feature number of each field."""
    parent: int = 0
    column: int = 0
    """Where in the parent level the list stands."""
    opener: int = 0
    """The feature number of that list."""


@dataclass(frozen=True)
class Schema:
    """All the fields of the cases, and the attributes that rules can use."""

    fields: tuple[Field, ...]
    attributes: Mapping[str, tuple[Value, ...]] = dataclasses.field(default_factory=dict)
    """Each attribute's values by feature number."""

    @functools.cached_property
    def catalog(self) -> Catalog:
        names = [field.name for field in self.fields]
        by_name = (dict(zip(sorted(names), v, strict=True)) for v in self.attributes.values())
        return Catalog(names, dict(zip(self.attributes, by_name, strict=True)))

    @functools.cached_property
    def levels(self) -> list[Level]:
        """The records and each list, parents first. The fields of each are in name order."""
        members: dict[str | None, list[Field]] = {None: []}
        for field in sorted(self.fields, key=lambda field: field.name):
            members.setdefault(field.within, []).append(field)
        levels: list[Level] = []
        waiting = [(members[None], 0, 0)]
        for position, (fields, parent, column) in enumerate(waiting):
            numbers = np.array([self.catalog.index[field.name] for field in fields], np.int64)
            opener = int(levels[parent].numbers[column]) if position else 0
            levels.append(Level(tuple(fields), numbers, parent, column, opener))
            lists = [(j, field.name) for j, field in enumerate(fields) if field.name in members]
            waiting += [(members[name], position, j) for j, name in lists]
        return levels

    @property
    def is_flat(self) -> bool:
        return len(self.levels) == 1

    def worded(self, unread: Collection[str] = ()) -> list[str]:
        """The top fields that a table's reader must not take for numbers."""
        words = (field for field in self.levels[0].fields if field.kind in ("category", "text"))
        return [field.name for field in words if field.name not in unread]

    def without(self, names: Sequence[str]) -> Schema:
        """Return the schema without these fields and all that their lists hold."""
        gone = set(names)
        for field in self.fields:
            gone |= {field.name} if field.within in gone else set()
        return Schema(tuple(field for field in self.fields if field.name not in gone))


def infer(cases: pd.DataFrame | Sequence[Mapping[str, Any]], skip: Sequence[str] = ()) -> Schema:
    """The schema that the values suggest. The fields named in `skip` are not looked at."""
    fields: list[Field] = []
    for key, values in _by_key(cases).items():
        for field in _fields(values, key, (key,), None, skip, 0):
            fields.append(field)
            if len(fields) > MAX_FIELDS:
                raise Error(
                    f"There are over {MAX_FIELDS:,} fields, such as {field.name!r}. If keys hold "
                    "data, such as dates or names, make a list of objects of them."
                )
    return Schema(tuple(fields))


def _by_key(objects: Any) -> dict[str, Any]:
    if isinstance(objects, pd.DataFrame):
        return {str(key): column for key, column in objects.items()}
    columns: dict[str, list[Any]] = {}
    for item in objects:
        for key, value in item.items():
            columns.setdefault(key, []).append(value)
    if odd := [key for key in columns if not isinstance(key, str)]:
        raise Error(f"The keys of a record must be text, and {odd[0]!r} is not.")
    return columns


def _fields(
    values: Any, name: str, keys: Keys, within: str | None, skip: Sequence[str], depth: int
) -> Iterator[Field]:
    if name in skip:
        return
    if depth > MAX_DEPTH:
        raise Error(f"The field {name!r:.60} is nested over {MAX_DEPTH} deep. Flatten it.")
    nested = _nested(values, name)
    if not nested:
        yield Field(name, keys, guess_kind(as_column(values, name)), within)
    elif isinstance(nested[0], Mapping):
        for key, inner in _by_key(nested).items():
            yield from _fields(inner, f"{name}.{key}", (*keys, key), within, skip, depth + 1)
    else:
        yield Field(name, keys, "list", within)
        items = [item for value in nested for item in value if not is_missing(item)]
        inner = name if items and isinstance(items[0], Mapping) else f"{name}.{_ITEM}"
        if items:
            yield from _fields(items, inner, (), name, skip, depth + 1)


def _nested(values: Any, name: str) -> list[Any]:
    """The values if they are objects or lists, and nothing if they are plain."""
    if isinstance(values, pd.Series) and values.dtype != object:
        return []
    if not any(issubclass(kind, (Mapping, *LISTS)) for kind in set(map(type, values))):
        return []
    present = [value for value in values if not is_missing(value)]
    shapes = {_shape(value): value for value in present}
    if len(shapes) > 1:
        (first, one), (second, other), *_ = shapes.items()
        raise Error(
            f"The field {name!r} is {first} in one place ({one!r:.40}) and {second} in another "
            f"({other!r:.40}). Give it one shape."
        )
    return present


def _shape(value: object) -> str:
    if isinstance(value, Mapping):
        return "an object"
    return "a list" if isinstance(value, LISTS) else "a plain value"


def is_missing(value: Any) -> bool:
    """Whether a value is None or one of the marks that NumPy and pandas use for a gap."""
    is_nan = isinstance(value, float | np.floating) and value != value
    return is_nan or value is None or value is pd.NA or value is pd.NaT


def as_column(values: Any, name: str) -> pd.Series[Any]:
    """One field's values as a Series, with their types unchanged."""
    return values if isinstance(values, pd.Series) else pd.Series(values, dtype=object, name=name)
