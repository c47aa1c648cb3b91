"""Some columns of a table that was read, as the content of a new file."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from fsconstraints.data.reader import Saved
from fsconstraints.data.reader_cells import is_number
from fsconstraints.data.reader_files import arrow
from fsconstraints.errors import Error
from fsconstraints.text import inert


def check_format(path: Path) -> None:
    """Refuse a name that shows no known format. Call it before a long search."""
    if path.suffix.lower() == ".parquet":
        arrow("Writing Parquet")
    elif path.suffix.lower() != ".csv":
        raise Error(f"The table's name must end in .csv or .parquet, and {str(path)!r} does not.")


def table_file(table: Saved, names: Sequence[str], path: Path) -> tuple[bytes, list[str]]:
    """Every row of these columns, in the format that the path names, and notices."""
    if path.suffix.lower() == ".csv":
        return _as_csv(table, names)
    content = io.BytesIO()
    table.frame[list(names)].to_parquet(content)
    return content.getvalue(), []


def _as_csv(table: Saved, names: Sequence[str]) -> tuple[bytes, list[str]]:
    cells, header = table.cells(names).copy(), list(map(_inert, names))
    marked = [name for name in names if _inert(name) != name]
    for name in names:
        if table.frame[name].dtype.kind not in "biufMm":
            texts = cells[name].astype(object).map(str, na_action="ignore")
            cells[name] = texts.map(_inert, na_action="ignore")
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


def _inert(text: str) -> str:
    return text if is_number(text) or text.strip() in ("-", "--", "+") else inert(text)
