"""A workbook's sheet as delimited text, to be read like any other table."""

from __future__ import annotations

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from functools import reduce
from itertools import chain
from typing import IO, Any
from xml.etree import ElementTree

from fsconstraints.core.errors import Error, suggest
from fsconstraints.io.tables.cells import CURRENCY_SIGNS, Spelling, decimal_mark, is_number
from fsconstraints.io.tables.files import check_size
from fsconstraints.io.tables.header import fold

MAX_WORKBOOK_CELLS = 50_000_000

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,7})(\d{1,10})["'][^<>/]*>""")
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

Grid = list[list[Any]]
Merge = tuple[tuple[int, int], tuple[int, int]]
"""The row and column of a merged range's first cell, and of its last."""
Rank = Callable[[Grid], tuple[int, ...]]
"""How much a sheet looks like the table that is wanted."""


def sheet_as_text(
    data: bytes,
    name: str | None,
    rank: Rank,
    given: Spelling,
    earlier: Spelling,
    notices: list[str],
) -> tuple[str, str | None]:
    """The named sheet or else the best visible one, and the decimal mark of its text cells."""
    import python_calamine as calamine

    try:
        is_ods = data.startswith(b"PK") and "mimetype" in _checked_parts(data)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        if name is not None and name not in book.sheet_names:
            hint = suggest(name, book.sheet_names) or f" It has {book.sheet_names}."
            raise Error(f"The workbook has no sheet named {name!r}.{hint}")
        names = [name] if name is not None else [
            about.name
            for about in book.sheets_metadata
            if about.typ == calamine.SheetTypeEnum.WorkSheet
            and about.visible == calamine.SheetVisibleEnum.Visible
        ]  # fmt: skip
        sheets = [book.get_sheet_by_name(each, load_merged_cells=not is_ods) for each in names]
        _check_cells(sum((sheet.end[0] + 1) * (sheet.end[1] + 1) for sheet in sheets if sheet.end))
        grids: dict[str, Grid] = {}
        for sheet in filter(lambda sheet: sheet.end, sheets):
            grids[sheet.name] = grid = sheet.to_python(False, preserve_errors=True)
            merges = _ods_merges(data, sheet.name) if is_ods else sheet.merged_cell_ranges
            for merge in sorted(merges):  # From the top, as a range fills the rows below.
                _spread(grid, merge)
    except (
        calamine.CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError,
        ElementTree.ParseError,
    ):  # fmt: skip
        raise Error("It is no workbook, or a damaged or locked one. Save it as CSV.") from None
    if not grids:
        return "", None
    chosen = max(grids, key=lambda each: rank(grids[each]))
    if len(grids) > 1:
        notices.append(
            f"Of the workbook's {len(grids)} sheets, {chosen!r} was read. "
            "For the data, --sheet names another."
        )
    return _as_text(grids[chosen], given, earlier, notices)


def as_data(target: str | None) -> Rank:
    """Rank sheets as data: best is the first long one that names the target, then the largest."""

    def rank(grid: Grid) -> tuple[int, ...]:
        filled = [len(row) - row.count("") for row in grid]
        widest = max(filled)
        wide = [row for row, count in zip(grid, filled, strict=True) if 2 * count > widest]
        naming = [
            target is not None and fold(target) in (fold(str(cell)) for cell in row)
            for row in wide[:50]
        ]
        in_header = any(naming[:1])
        return widest > 1, any(naming), in_header, min(len(wide), 50) * in_header or sum(filled)

    return rank


def as_attributes(features: Collection[str]) -> Rank:
    """Rank sheets as attributes, by whether they name features and whether they hold numbers."""
    known = set(map(fold, features))

    def rank(grid: Grid) -> tuple[int, ...]:
        columns = zip(*grid, strict=True)
        named = max(len(known.intersection(fold(str(c)) for c in set(cs))) for cs in columns)
        has_numbers = any(isinstance(cell, int | float) for cell in chain.from_iterable(grid))
        return named > 1, has_numbers, named

    return rank


def _spread(grid: Grid, merge: Merge) -> None:
    """Give each cell of a merged range its value. A title, alone in its row, stays one cell."""
    (top, left), (bottom, right) = merge
    if top < len(grid) and left < len(grid[top]):
        first = grid[top]
        width = 1 if first.count("") >= len(first) - 1 else len(first[left : right + 1])
        for row in grid[top : bottom + 1]:
            row[left : left + width] = [first[left]] * width


def _ods_merges(data: bytes, name: str) -> Iterator[Merge]:
    """Read the merged ranges of an OpenDocument sheet, which calamine does not report."""
    content = zipfile.ZipFile(io.BytesIO(data)).read("content.xml")
    if b"-spanned" not in content:
        return
    tables = ElementTree.fromstring(content).iter(_ODS + "table")
    top = 0
    for row in next(t for t in tables if t.get(_ODS + "name") == name).iter(_ODS + "table-row"):
        left = 0
        for cell in row:
            rows, columns = (_count(cell, f"{side}-spanned") for side in ("rows", "columns"))
            if rows * columns > 1:
                yield (top, left), (top + rows - 1, left + columns - 1)
            left += _count(cell, "columns-repeated")
        top += _count(row, "rows-repeated")


def _count(element: ElementTree.Element, what: str) -> int:
    return max(int(element.get(f"{_ODS}number-{what}", 1)), 1)


def _as_text(
    grid: Grid, given: Spelling, earlier: Spelling, notices: list[str]
) -> tuple[str, str | None]:
    """Write the sheet as delimited text, and return it with its decimal mark.

    Numeric cells get the decimal mark of the text cells, so that both are read back alike.
    """
    from python_calamine import CellError

    columns = list(zip(*grid, strict=True))
    words = [{cell for cell in column if isinstance(cell, str)} for column in columns]
    mark = given.decimal or decimal_mark(chain.from_iterable(words)) or earlier.decimal
    errors: list[str] = []

    def spelled(cell: Any, among_text: bool) -> Any:
        if isinstance(cell, CellError):
            errors.append(cell.value)
            return ""
        if not isinstance(cell, float):
            return cell
        text = repr(cell).removesuffix(".0")
        if among_text and text[-4:-3] == "." and "e" not in text:
            text += "0"  # No text cell can make 1.2340 look like thousands.
        return text.replace(".", mark or ".")

    mixed = [
        any(is_number(word.strip(f"{CURRENCY_SIGNS}%() ")) for word in column) for column in words
    ]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=";" if mark == "," else "\t", lineterminator="\n")
    writer.writerows(map(spelled, row, mixed) for row in grid)
    if failed := [error for error in errors if error != "#N/A"]:
        notices.append(f"{len(failed):,} cell(s) with an error such as {failed[0]} count as gaps.")
    return text.getvalue(), mark


def _check_cells(cells: int, where: str = "") -> None:
    if cells > MAX_WORKBOOK_CELLS:
        raise Error(
            f"The workbook spans over {MAX_WORKBOOK_CELLS:,} cells{where}. "
            "Delete stray cells, or save the sheet as CSV."
        )


def _checked_parts(data: bytes) -> list[str]:
    """List the parts of a zipped workbook, and refuse it if it spans too many cells.

    A sheet is read as a full grid, so one far cell in a tiny file could exhaust the memory.
    """
    archive, cells = zipfile.ZipFile(io.BytesIO(data)), 0
    check_size(sum(part.file_size for part in archive.filelist))
    for part in archive.filelist:
        with archive.open(part) as sheet:
            column, row = _far_corner(sheet)
        cells += row * reduce(lambda number, letter: 26 * number + letter - 64, column, 0)
        _check_cells(cells, f", with values out to column {column.decode()} and row {row:,}")
    return archive.namelist()


def _far_corner(sheet: IO[bytes]) -> tuple[bytes, int]:
    """Return the letters of the last column and the number of the last row that have values."""
    column, row, tail = b"", 0, b""
    while block := sheet.read(2**20):
        if found := _FILLED_CELL.findall(tail + block):
            columns, rows = map(set, zip(*found, strict=True))
            column = max(column, *columns, key=lambda letters: (len(letters), letters))
            row = max(row, *map(int, rows))
        tail = block[-1000:]
    return column, row
