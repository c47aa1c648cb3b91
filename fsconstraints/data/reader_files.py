"""A file's content: text for delimited files and spreadsheets, a frame for Parquet."""

from __future__ import annotations

import gzip
import io
import os
import sys
import zipfile
import zlib
from pathlib import Path

import pandas as pd

from fsconstraints.data.reader_layout import fold
from fsconstraints.errors import Error
from fsconstraints.text import decode

MAX_UNPACKED_BYTES = 2 * 2**30

File = str | os.PathLike[str]
"""A path, or "-" for standard input."""


def load(file: File, target: str | None, notices: list[str]) -> str | pd.DataFrame:
    """The first bytes tell the format, as standard input has no name and names can be wrong."""
    try:
        data = sys.stdin.buffer.read() if str(file) == "-" else Path(file).expanduser().read_bytes()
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
    unpacked = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as packed:
            while block := packed.read(2**24):
                unpacked.write(block)
                _check_size(unpacked.tell())
    except (OSError, EOFError, zlib.error):
        raise Error("The gzip file is damaged or cut short. Fetch or pack it again.") from None
    return unpacked.getvalue()


def _parquet(data: bytes) -> pd.DataFrame:
    try:
        return pd.read_parquet(io.BytesIO(data))
    except ImportError:
        raise Error("Reading Parquet needs pyarrow: run `pip install pyarrow`.") from None
    except (OSError, ValueError, NotImplementedError) as error:
        raise Error(f"The Parquet file cannot be read: {error}") from None


def _sheet_as_text(data: bytes, target: str | None, notices: list[str]) -> str:
    """The first sheet that names the target, as tab-separated text, to be read like any other."""
    from python_calamine import CalamineError

    try:
        if data.startswith(b"PK"):
            _check_size(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).filelist))
        book = pd.read_excel(
            io.BytesIO(data), None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except (CalamineError, zipfile.BadZipFile):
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
