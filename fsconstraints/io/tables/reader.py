"""Reads a table of data, a table of attributes or nested cases from a file in any format."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd

from fsconstraints.core.checks import one_of
from fsconstraints.core.errors import Error, suggest
from fsconstraints.core.featureset import Catalog
from fsconstraints.io.files import File
from fsconstraints.io.tables.cells import (
    Spelling,
    TextColumn,
    attribute_cells,
    decimal_mark,
    is_number,
    tidy,
)
from fsconstraints.io.tables.column_types import typed_table, unnamed_column
from fsconstraints.io.tables.files import Content, reading
from fsconstraints.io.tables.formats import restore_digits, with_gaps
from fsconstraints.io.tables.header import fold
from fsconstraints.io.tables.layout import Layout, NoHeader, find_layout
from fsconstraints.io.tables.notices import on_totals
from fsconstraints.io.tables.parsing import parse
from fsconstraints.io.tables.records import is_records, records_in
from fsconstraints.io.tables.sheets import Rank, as_attributes, as_data, sheet_as_text
from fsconstraints.io.tables.table import FileTable, ReadOptions, has_row_labels
from fsconstraints.io.tables.totals import stored_totals
from fsconstraints.runtime.clock import progress


def read_table(
    file: File,
    target: str | None = None,
    *,
    decimal: str | None = None,
    day_first: bool | None = None,
    missing: Collection[str] | str = (),
    categorical: Collection[str] | str = (),
    sheet: str | None = None,
    header: bool | Literal["auto"] = "auto",
) -> pd.DataFrame:
    """Read a table from a file as people save it.

    It may be delimited text, a workbook, Parquet, Feather, ORC, Stata, SAS, SPSS, ARFF or JSON
    records, and may be compressed. The options settle what a file leaves unclear, and an error asks
    for them when they are needed. Notices, such as a totals row left out, are logged as warnings.

    Parameters
    ----------
    file : str or Path
        The file, or "-" for standard input.
    target : str, default=None
        A column that must exist. Its name also marks the header row.
    decimal : {".", ","}, default=None
        The decimal mark, where the values leave it open.
    day_first : bool, default=None
        Whether 01/02/2024 is in February, where no date shows the order.
    missing : str or collection of str, default=()
        Further words that mark a missing value.
    categorical : str or collection of str, default=()
        Columns to read as categories, even if they look like numbers.
    sheet : str, default=None
        The workbook's sheet. By default, the visible one that looks most like the table.
    header : bool or "auto", default="auto"
        Whether the table has a row of names. Without one, the columns are x0, x1 and so on.

    Returns
    -------
    DataFrame
        The table, with numbers, dates, booleans and text in their own types.
    """
    spelling = Spelling(decimal, day_first, _words(missing))
    if not isinstance(header, bool) and header != "auto":
        raise Error(f"header is True, False or 'auto', not {header!r}.")
    hints = ReadOptions(
        target, spelling, _words(categorical), sheet=None if sheet is None else str(sheet),
        header=None if header == "auto" else header,
    )  # fmt: skip
    table, notices = read_data(file, hints)
    for notice in notices:
        progress.warning(notice)
    return table.frame


def read_data(file: File, hints: ReadOptions) -> tuple[FileTable, list[str]]:
    """Read a table of data, and return it with notices."""
    with reading(file, hints.spelling.missing | hints.earlier.missing) as (content, notices):
        return _table_in(content, hints, notices), notices


def read_cases(
    file: File, hints: ReadOptions, worded: Collection[str] = ()
) -> tuple[pd.DataFrame | list[dict[str, Any]], Spelling, list[str]]:
    """Read nested records if the file is JSON, or else a table whose `worded` columns stay text."""
    with reading(file, hints.spelling.missing | hints.earlier.missing) as (content, notices):
        if not (isinstance(content, str) and is_records(content)):
            hints = replace(hints, categorical={*hints.categorical, *worded})
            table = _table_in(content, hints, notices)
            return table.frame, table.spelling, notices
        is_spelled = hints.spelling != Spelling()
        if hints.categorical or hints.sheet or hints.header is False or is_spelled:
            raise Error(
                "It is JSON, so the options for reading a table do not apply. Use a schema."
            )
        return records_in(content), Spelling(), notices


def _table_in(content: Content, hints: ReadOptions, notices: list[str]) -> FileTable:
    try:
        table, spelling = _located(content, hints, as_data(hints.target), notices)
    except NoHeader as error:
        raise Error(
            f"{error} Add a header, or pass --no-header (header=False in Python) to call them "
            "x0, x1 and so on. If these are the names, pass --header."
        ) from None
    if isinstance(table, Layout):
        layout = replace(table, names=checked_names(table.names, hints))
        saved = typed_table(layout, spelling, hints, notices)
    else:
        saved = FileTable(
            _from_stored_types(table, hints, notices), None, Spelling(missing=spelling.missing)
        )
    for name in hints.categorical:
        saved.frame[name] = saved.frame[name].astype("category")
    return saved


def _located(
    content: Content, hints: ReadOptions, rank: Rank, notices: list[str]
) -> tuple[Layout | pd.DataFrame, Spelling]:
    """Return a frame, or the table's layout in a text, and the spelling with any decimal mark."""
    spelling, from_sheet = hints.spelling, isinstance(content, bytes)
    if spelling.decimal is not None:
        one_of("decimal mark", spelling.decimal, [".", ","])
    if isinstance(content, bytes):
        content, mark = sheet_as_text(content, hints.sheet, rank, spelling, hints.earlier, notices)
    elif hints.sheet is not None:
        raise Error("It is no workbook, so it has no sheets. Leave out --sheet.")
    elif isinstance(content, str) and is_records(content):
        records = records_in(content)
        if len(records) == 1 and all(isinstance(v, dict | list) for v in records[0].values()):
            raise Error("It is one JSON object, not records. Save it with an object for each row.")
        content = pd.DataFrame(records)
        restore_digits(content, content, lambda name: [record.get(name) for record in records])
    if not isinstance(content, str):
        if hints.header is False:
            raise Error("Its format stores the columns' names. Leave out --no-header.")
        return content, spelling
    layout = find_layout(content, hints.target, hints.header, hints.needed is not None)
    if not from_sheet:
        mark = spelling.decimal or decimal_mark(chain.from_iterable(layout.sample))
    return replace(layout, from_sheet=from_sheet), replace(spelling, decimal=mark)


def _from_stored_types(frame: pd.DataFrame, hints: ReadOptions, notices: list[str]) -> pd.DataFrame:
    """Tidy a frame from a format that stores types. A named index becomes columns."""
    if not len(frame):
        raise Error("The table has a header but no rows.")
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named)
    if has_row_labels(frame) and hints.needed is None:
        notices.append("The row index has no name, so it is no column.")
    frame = frame.set_axis(checked_names([str(name) for name in frame.columns], hints), axis=1)
    if missing := hints.spelling.missing | hints.earlier.missing:
        frame = pd.DataFrame({name: with_gaps(values, missing) for name, values in frame.items()})
    if hints.needed is None and (totals := stored_totals(frame)):
        notices += on_totals("row", [row + 1 for row in totals])
        frame = frame.iloc[np.delete(np.arange(len(frame)), totals)].copy()
        for name in frame.select_dtypes("category"):
            frame[name] = frame[name].cat.remove_unused_categories()
        frame = frame if has_row_labels(frame) else frame.reset_index(drop=True)
    return frame


def read_attributes(
    file: File, features: Collection[str], spelling: Spelling
) -> tuple[pd.DataFrame, list[str]]:
    """Read a table of attributes, and return it with notices.

    Its index is the column that names the most features.
    """
    with reading(file, spelling.missing) as (content, notices):
        known = set(map(fold, features))
        hints = ReadOptions(spelling=spelling, header=True)
        layout, spelling = _located(content, hints, as_attributes(features), notices)
        if not isinstance(layout, Layout):
            frame = _from_stored_types(layout, replace(hints, needed=()), notices)
            named = {n: len(known.intersection(fold(str(c)) for c in frame[n])) for n in frame}
            best = max(named, key=named.__getitem__)
            has_key = named[best] and not has_row_labels(frame)
            return frame.set_index(best) if has_key else frame, notices
        checked_names(layout.names, ReadOptions())
        cells, lines = parse(layout, text=range(len(layout.names)))
        matches = {j: len(known.intersection(map(fold, cells[j]))) for j in cells}
        key = max(cells, key=lambda j: (matches[j], bool(layout.names[j])))
        if fold(layout.names[key]) in known and any(map(is_number, layout.names)):
            raise Error("Its first row holds values. Add a header, such as feature,cost.")
        columns = {}
        for j, name in enumerate(layout.names):
            column = TextColumn.of(name, cells[j], lines, spelling)
            if name and j != key:
                columns[name] = attribute_cells(column, spelling, notices)
            elif j > key and any(column.texts):
                raise unnamed_column(j)
    rows = pd.Index([tidy(name) or None for name in cells[key]])
    return pd.DataFrame(columns, index=rows), notices


def _words(words: Collection[str] | str) -> frozenset[str]:
    return frozenset([words] if isinstance(words, str) else map(str, words))


def checked_names(names: Sequence[str], hints: ReadOptions) -> list[str]:
    """Check that the names are distinct and include the target, and return them.

    A name that differs from the target or from a model's column only in case, spaces or underscores
    takes that spelling.
    """
    Catalog(name or f"\0{j}" for j, name in enumerate(names))  # It refuses a repeated name.
    known = {*filter(None, [hints.target]), *(hints.needed or ())}
    for absent in sorted(known.difference(names)):
        near = [name for name in names if fold(name) == fold(absent) and name not in known]
        if len(near) == 1:
            names = [absent if name in near else name for name in names]
    for wanted in (hints.target, *hints.categorical):
        if wanted is not None and wanted not in names:
            shown = ", ".join(repr(name[:30]) for name in names[:8])
            listing = f" The header has {shown}{', ...' if len(names) > 8 else '.'}"
            if hints.header is None and all(map(is_number, names)):
                listing += " If that is a row of values, pass --no-header."
            raise Error(f"No column is named {wanted!r}.{suggest(wanted, names) or listing}")
    return list(names)
