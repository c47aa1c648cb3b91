"""The user's facts about features (cost, group, ...), matched to the columns by name."""

from __future__ import annotations

import numbers
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.errors import Error, suggest
from fsconstraints.core.featureset import Value
from fsconstraints.core.text import listed
from fsconstraints.io.tables.cells import Spelling
from fsconstraints.io.tables.header import fold
from fsconstraints.io.tables.reader import read_attributes

Attributes = pd.DataFrame | pd.Series | Mapping[str, Any] | str | os.PathLike[str] | None
Cells = list[tuple[str, object]]
"""One attribute as given: the row's name and its cell."""

_DECIMAL = re.compile(r"[+-]?(\d{1,100}\.?\d{0,100}|\.\d{1,100})([eE][+-]?\d{1,3})?", re.ASCII)


def attribute_values(
    attributes: Attributes, names: Sequence[str], derived: Collection[str] = ()
) -> tuple[dict[str, dict[str, Value]], list[str]]:
    """Each attribute's exact value for each of the named features, and notices.

    The `derived` features need no row. Rows that describe no feature keep their cells, so that a
    rule may test for a value that only other tables' features have.
    """
    if attributes is None:
        return {}, []
    columns, notices = _read(attributes, names)
    if not columns:
        raise Error(
            "The attributes have no column beside the feature names. Add one, such as cost."
        )
    for cells in columns.values():
        _refuse_repeats((row for row, _ in cells), "have more than one row for")
    rows = list(dict.fromkeys(row for cells in columns.values() for row, _ in cells))
    feature_of = _match(rows, names)
    values = {
        attribute: {
            feature_of.get(row, row): _exact(cell, attribute, row)
            for row, cell in cells
            if row in feature_of or _is_value(cell)
        }
        for attribute, cells in columns.items()
    }
    own = [name for name in names if name not in derived]
    return values, [*notices, *_match_notices(feature_of, rows, own)]


def row_names(attributes: Attributes, names: Sequence[str]) -> set[str]:
    """The names that the attributes have a row for, whether or not they are among `names`."""
    columns = {} if attributes is None else _read(attributes, names)[0]
    return {row for cells in columns.values() for row, _ in cells}


def _read(attributes: object, names: Sequence[str]) -> tuple[dict[str, Cells], list[str]]:
    """The cells of each attribute, from a file or any container, and the reader's notices."""
    notices: list[str] = []
    if isinstance(attributes, str | os.PathLike):
        attributes, notices = read_attributes(attributes, names, Spelling())
    if isinstance(attributes, pd.Series):
        if attributes.name is None:
            raise Error('The attributes Series has no name. Give it one: series.rename("cost").')
        attributes = {attributes.name: attributes}
    if isinstance(attributes, pd.DataFrame):
        attributes = _indexed_by_name(attributes, names)
    elif not isinstance(attributes, Mapping):
        raise Error(
            f"Attributes cannot be a {type(attributes).__name__}. Give a DataFrame, a named "
            'Series, a path, or a mapping such as {"cost": {"age": 1}}.'
        )
    columns = [(str(attribute), column) for attribute, column in attributes.items()]
    _refuse_repeats((attribute for attribute, _ in columns), "have more than one column named")
    return {attribute: _cells(attribute, column) for attribute, column in columns}, notices


def _indexed_by_name(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The names are in the index or the first column, whichever holds more of them."""
    if frame.shape[1] < 2:
        return frame
    known = set(map(fold, names))
    in_index, in_column = (
        len(known.intersection(fold(str(row)) for row in rows))
        for rows in (frame.index, frame.iloc[:, 0])
    )
    unlabelled = isinstance(frame.index, pd.RangeIndex)
    if unlabelled and 0 < in_column < in_index and frame.iloc[:, 0].is_unique:
        raise Error(
            "Both the attributes' row numbers and their first column could be feature names. "
            "Use frame.set_index(column) for the column, or frame.rename(index=str) for the rows."
        )
    if in_column > in_index or (unlabelled and in_column == in_index):
        return frame.iloc[:, 1:].set_axis(pd.Index(frame.iloc[:, 0]))
    return frame


def _cells(attribute: str, column: object) -> Cells:
    if isinstance(column, pd.Series):
        # Iterating the array keeps float32 cells at their own precision.
        pairs: Iterable[tuple[Any, object]] = zip(column.index, column.array, strict=True)
    elif isinstance(column, Mapping):
        pairs = column.items()
    else:
        raise Error(
            f"The attribute {attribute!r} must map feature names to values, such as "
            f'{{"age": 1}}, but it is a {type(column).__name__}. Values are never matched by '
            "position."
        )
    return [(str(row), cell) for row, cell in pairs if pd.isna(row) is not True]


def _refuse_repeats(labels: Iterable[str], problem: str) -> None:
    for label, count in Counter(labels).items():
        if count > 1:
            raise Error(f"The attributes {problem} {label!r}. Keep one of them.")


def _match(rows: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """The feature that each row describes. Rows that describe none are left out."""
    exact = set(names)
    feature_of = {row: row for row in rows if row in exact}
    spare_rows = _by_fold(row for row in rows if row not in feature_of)
    for key, features in _by_fold(name for name in names if name not in feature_of).items():
        near = spare_rows.get(key, [])
        if len(near) == len(features) == 1:
            feature_of[near[0]] = features[0]
        elif near:
            raise Error(
                f"It is not clear which of the attribute rows {_some(near)} describes which of "
                f"the columns {_some(features)}. Spell the names as the table does."
            )
    if not feature_of:
        raise Error(
            f"No row of the attributes ({_some(rows) or 'there are none'}) names a feature "
            f"({_some(names)}). Put the feature names in the first column, or a frame's index."
        )
    return feature_of


def _by_fold(labels: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for label in labels:
        groups[fold(label)].append(label)
    return groups


def _match_notices(
    feature_of: Mapping[str, str], rows: Sequence[str], names: Sequence[str]
) -> list[str]:
    notices = []
    if near := [f"{row!r} to {name!r}" for row, name in feature_of.items() if row != name]:
        notices.append(f"Attribute rows were matched ignoring case and spacing: {listed(near)}.")
    described = set(feature_of.values())
    if absent := [name for name in names if name not in described]:
        notices.append(f"The attributes have no row for {_some(absent)}, so theirs are empty.")
        for row in [row for row in rows if row not in feature_of][:20]:
            if hint := suggest(row, absent):
                notices.append(f"The attribute row {row!r} names no feature.{hint}")
    return notices


def _some(labels: Sequence[str]) -> str:
    return listed(list(map(repr, labels)))


def _is_value(cell: Any) -> bool:
    if isinstance(cell, numbers.Real | Decimal):
        return isinstance(cell, numbers.Rational) or bool(np.isfinite(float(cell)))
    return bool(cell.strip()) if isinstance(cell, str) else pd.api.types.is_list_like(cell)


def _exact(cell: Any, attribute: str, row: str) -> Value:
    if isinstance(cell, str):
        text = cell.strip()
        return Fraction(text) if _DECIMAL.fullmatch(text) else text or None
    if pd.api.types.is_list_like(cell):
        return ";".join(sorted(map(str, cell))) or None
    if pd.isna(cell) is True:
        return None
    if isinstance(cell, numbers.Integral | np.bool_):
        return Fraction(int(cell))
    if isinstance(cell, Fraction):
        return cell
    if isinstance(cell, numbers.Real | Decimal):
        if not np.isfinite(float(cell)):
            raise Error(
                f"The {attribute!r} of {row!r} is {cell}. Give a finite number, or forbid the "
                "feature in the rules."
            )
        return as_fraction(cell)
    return str(cell)


def as_fraction(number: numbers.Real | Decimal | float) -> Fraction:
    """Convert a finite number as written. Floats keep 15 digits, so that 0.1 + 0.2 is 0.3."""
    return Fraction(f"{number:.15g}" if isinstance(number, float) else str(number))
