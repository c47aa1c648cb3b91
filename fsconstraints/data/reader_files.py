"""A file's content: text for delimited files and spreadsheets, a frame for Parquet."""

from __future__ import annotations

import gzip
import io
import re
import sys
import zipfile
import zlib
from functools import reduce
from importlib import import_module
from typing import IO, Any

import pandas as pd

from fsconstraints.data.reader_layout import check_width, fold
from fsconstraints.errors import Error
from fsconstraints.files import File, as_path
from fsconstraints.text import decode

MAX_UNPACKED_BYTES = 2 * 2**30
MAX_WORKBOOK_CELLS = 50_000_000
MAX_PARQUET_CELLS = 2_000_000_000

_USUAL_PACKING = 20
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,7})(\d{1,10})["'][^<>/]*>""")


def load(file: File, target: str | None, notices: list[str]) -> str | pd.DataFrame:
    """The first bytes tell the format, as standard input has no name and names can be wrong."""
    if str(file) == "-" and sys.stdin is None:
        raise Error("It is closed. Pipe a table in, or name a file.")
    try:
        data = sys.stdin.buffer.read() if str(file) == "-" else as_path(file).read_bytes()
    except OSError as error:
        raise Error(f"The file cannot be read: {error.strerror}.") from None
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data)
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        return _parquet(data)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _sheet_as_text(data, target, notices)
    return decode(data)


def _check_size(unpacked: int) -> None:
    if unpacked > MAX_UNPACKED_BYTES:
        raise Error(
            f"The file unpacks to more than {MAX_UNPACKED_BYTES / 2**30:g} GiB. "
            "Use a sample of its rows, or save it as Parquet."
        )


def _gunzip(data: bytes) -> bytes:
    """A file that unpacks unusually far is measured before it is kept."""
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as packed:
            head = packed.read(min(_USUAL_PACKING * len(data), MAX_UNPACKED_BYTES))
            while packed.read(2**20):
                _check_size(packed.tell())
            packed.seek(len(head))
            return head + packed.read()
    except (OSError, EOFError, zlib.error):
        raise Error("The gzip file is damaged or cut short. Fetch or pack it again.") from None


def arrow(purpose: str) -> Any:
    """pyarrow, which is an extra."""
    try:
        import_module("pyarrow.parquet")
        return import_module("pyarrow")
    except ImportError:
        raise Error(f"{purpose} needs pyarrow: pip install 'fsconstraints[parquet]'.") from None


def _parquet(data: bytes) -> pd.DataFrame:
    pyarrow = arrow("Reading Parquet")
    try:
        shape = pyarrow.parquet.read_metadata(io.BytesIO(data))
        check_width(shape.num_columns)
        if shape.num_rows * shape.num_columns > MAX_PARQUET_CELLS:
            raise Error(f"It has over {MAX_PARQUET_CELLS:,} cells. Use a sample of its rows.")
        return pd.read_parquet(io.BytesIO(data))
    except (OSError, ValueError, KeyError, TypeError, pyarrow.ArrowException) as error:
        raise Error(f"The Parquet file cannot be read: {' '.join(str(error).split())}") from None


def _check_workbook(data: bytes) -> None:
    """A sheet is read as a full grid, so one far cell in a tiny file can exhaust the memory."""
    archive, cells = zipfile.ZipFile(io.BytesIO(data)), 0
    _check_size(sum(part.file_size for part in archive.filelist))
    for part in archive.filelist:
        with archive.open(part) as sheet:
            column, row = _far_corner(sheet)
        cells += row * reduce(lambda number, letter: 26 * number + letter - 64, column, 0)
        if cells > MAX_WORKBOOK_CELLS:
            raise Error(
                f"The workbook spans over {MAX_WORKBOOK_CELLS:,} cells, with values out to column "
                f"{column.decode()} and row {row:,}. Delete stray cells, or save the sheet as CSV."
            )


def _far_corner(sheet: IO[bytes]) -> tuple[bytes, int]:
    column, row, tail = b"", 0, b""
    while block := sheet.read(2**20):
        if found := _FILLED_CELL.findall(tail + block):
            columns, rows = map(set, zip(*found, strict=True))
            column = max(column, *columns, key=lambda letters: (len(letters), letters))
            row = max(row, *map(int, rows))
        tail = block[-1000:]
    return column, row


def _sheet_as_text(data: bytes, target: str | None, notices: list[str]) -> str:
    """The first sheet that names the target, as tab-separated text, to be read like any other."""
    from python_calamine import CalamineError

    try:
        if data.startswith(b"PK"):
            _check_workbook(data)
        book = pd.read_excel(
            io.BytesIO(data), None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise Error(
            "The file is an archive, or a damaged or locked workbook. Unpack it, or save it as CSV."
        ) from None
    sheets = {name: sheet for name, sheet in book.items() if not sheet.empty}
    if not sheets:
        return ""

    def rank(name: str) -> tuple[bool, bool]:
        cells = (fold(str(cell)) for cell in sheets[name].head(50).to_numpy().flat)
        return sheets[name].shape[1] > 1, target is not None and fold(target) in cells

    chosen = max(sheets, key=rank)
    if len(sheets) > 1:
        notices.append(f"Of the workbook's {len(sheets)} sheets, {chosen!r} was read.")
    return sheets[chosen].to_csv(sep="\t", header=False, index=False, lineterminator="\n")
