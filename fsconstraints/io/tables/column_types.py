"""Gives each column of a delimited text its type, and leaves out rows of totals."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.errors import Error
from fsconstraints.io.tables.cells import (
    Spelling,
    TextColumn,
    as_labels,
    data_values,
    decimal_mark,
    is_number,
    lossless_values,
    numpy_typed,
)
from fsconstraints.io.tables.dates import century_of, day_order, is_date
from fsconstraints.io.tables.layout import Layout
from fsconstraints.io.tables.notices import on_doubts, on_skipped
from fsconstraints.io.tables.parsing import numbers_or_text
from fsconstraints.io.tables.table import FileTable, ReadOptions
from fsconstraints.io.tables.totals import labelled_totals, unlabelled_total


def typed_table(
    layout: Layout, found: Spelling, hints: ReadOptions, notices: list[str]
) -> FileTable:
    """Parse the rows, and make each column numbers, dates, booleans or text.

    `found` is the spelling that the user gave or the first rows showed. When reading for a saved
    model, every row is kept, and columns that the model does not use are left uninterpreted.
    """
    names, spelling, for_model = (
        layout.names,
        found.or_else(hints.earlier),
        hints.needed is not None,
    )
    unused = {j for j, name in enumerate(names) if for_model and name not in (hints.needed or ())}
    categorical = {names.index(name) for name in hints.categorical}
    cells, lines = numbers_or_text(layout, spelling, categorical | unused)
    raw = [
        TextColumn.of(name, cells[j], lines, spelling) if cells[j].dtype.kind == "O" else cells[j]
        for j, name in enumerate(names)
    ]
    if found.decimal is None and _later_commas(raw):
        return typed_table(layout, replace(found, decimal=","), hints, notices)
    rows = np.arange(len(lines))
    if not for_model and (totals := labelled_totals(raw, spelling)):
        rows = np.delete(rows, list(totals))
        raw = [column.take(rows) for column in raw]
    if found.day_first is None:
        spelling = Spelling(day_first=_day_order(raw)).or_else(spelling)
    columns, shown = {}, spelling
    for j, (name, column) in enumerate(zip(names, raw, strict=True)):
        values: Any = column
        if isinstance(column, TextColumn):
            is_used = j not in unused
            values = (
                _interpreted(column, spelling, hints, notices)
                if is_used
                else lossless_values(column)
            )
            shown = shown.or_else(_shown_by(column, values))
        if name or (for_model and j == 0 and not pd.isna(values).all()):
            columns[name] = values
        elif pd.isna(values).all():
            continue
        elif not columns and pd.Index(values).is_unique:
            notices.append(f"Column {j + 1} has no name and was left out as the row index.")
        else:
            raise unnamed_column(j)
    if not for_model and (total := unlabelled_total(list(columns.values()))) is not None:
        others = np.delete(np.arange(len(rows)), total)
        rows, columns = rows[others], {name: v.take(others) for name, v in columns.items()}
    frame = pd.DataFrame({name: numpy_typed(v) for name, v in columns.items()}, copy=False)
    notices += on_skipped(layout, np.delete(lines, rows).tolist())
    table = FileTable(frame, layout, spelling=shown, rows=rows if len(rows) < len(lines) else None)
    notices += () if for_model else on_doubts(table, layout, hints)
    return table


def _interpreted(
    column: TextColumn, spelling: Spelling, hints: ReadOptions, notices: list[str]
) -> Any:
    """Return a text column's values. One that is no feature stays text if its kinds are mixed."""
    if column.name in hints.categorical:
        return column.as_text()
    if column.name and column.name not in hints.unchecked:
        values = data_values(column, spelling, notices, hints.fixed_kinds)
        is_label = column.name in (hints.target, hints.label) and values.dtype.kind == "O"
        return as_labels(column, notices).as_text() if is_label else values
    try:
        return data_values(column, spelling, [])
    except Error:
        return column.as_text()


def _later_commas(columns: Sequence[Any]) -> bool:
    """Whether a column of numbers shows decimal commas, which the first rows did not."""
    return decimal_mark(chain.from_iterable(_texts_like(columns, is_number))) == ","


def _day_order(columns: Sequence[Any]) -> bool | None:
    """Whether the day is first, if all the columns of dates that show it agree."""
    orders = set(map(day_order, _texts_like(columns, is_date))) - {None}
    return orders.pop() if len(orders) == 1 else None


def _texts_like(columns: Sequence[Any], test: Callable[[str], bool]) -> list[list[str]]:
    """The distinct texts of each text column in which one of the first three passes the test."""
    return [c.texts for c in columns if isinstance(c, TextColumn) and any(map(test, c.texts[:3]))]


def _shown_by(column: TextColumn, values: Any) -> Spelling:
    """Return the decimal mark or the century that this column's texts show."""
    if values.dtype.kind == "f":
        return Spelling(decimal=decimal_mark(column.texts[:100]))
    start = century_of(column.texts) if values.dtype.kind == "M" else None
    return Spelling(centuries={column.name: start} if start else {})


def unnamed_column(position: int) -> Error:
    return Error(f"Column {position + 1} has values but no name. Name it in the header.")
