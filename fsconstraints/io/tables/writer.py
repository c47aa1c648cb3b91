"""Some columns of a table that was read, as the content of a new file."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from fsconstraints.core.errors import Error
from fsconstraints.core.text import inert
from fsconstraints.io.files import check_ending
from fsconstraints.io.tables.cells import is_number
from fsconstraints.io.tables.formats import arrow
from fsconstraints.io.tables.table import FileTable


def with_columns(table: FileTable, made: pd.DataFrame) -> FileTable:
    """The table with these columns after its own."""
    if taken := [name for name in made.columns if name in table.frame.columns]:
        raise Error(f"The table already has a column {taken[0]!r}. Drop or rename it.")
    frame = pd.concat([table.frame, made.set_axis(table.frame.index)], axis=1)
    return replace(table, frame=frame)


def check_format(path: Path) -> None:
    """Refuse a name that shows no known format. Call it before a long search."""
    check_ending(path, "a table", ".csv", ".parquet")
    if path.suffix.lower() == ".parquet":
        arrow("Writing Parquet")


def table_file(table: FileTable, names: Sequence[str], path: Path) -> tuple[bytes, list[str]]:
    """Every row of these columns, in the format that the path names, and notices."""
    if path.suffix.lower() == ".csv":
        return _as_csv(table, names)
    content = io.BytesIO()
    table.frame[list(names)].to_parquet(content)
    return content.getvalue(), []


def _as_csv(table: FileTable, names: Sequence[str]) -> tuple[bytes, list[str]]:
    cells, header = table.cells(names).copy(), list(map(inert_cell, names))
    marked = [name for name in names if inert_cell(name) != name]
    for name in names:
        if table.frame[name].dtype.kind not in "biufMm":
            texts = cells[name].astype(object).map(str, na_action="ignore")
            cells[name] = texts.map(inert_cell, na_action="ignore")
            marked += [name] * int((texts.notna() & (cells[name] != texts)).sum())
    text = pd.DataFrame(cells).to_csv(
        header=header,
        index=False,
        lineterminator="\n",
        sep=";" if table.layout and table.layout.separator == ";" else ",",  # For decimal commas.
        quoting=csv.QUOTE_MINIMAL if table.layout else csv.QUOTE_NONNUMERIC,
    )
    if not marked:
        return text.encode(), []
    return text.encode(), [
        f"{len(marked):,} cell(s), first in {marked[0]!r}, got a leading ' so that a spreadsheet "
        "does not run them as formulas. A .parquet file holds them unchanged."
    ]


def inert_cell(text: str) -> str:
    """Like `inert`, but numbers and lone signs, which run nothing, stay as they are."""
    return text if is_number(text) or text.strip() in ("-", "--", "+") else inert(text)
