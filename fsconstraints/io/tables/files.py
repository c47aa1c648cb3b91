"""A file's content: text, the bytes of a workbook, or a frame for formats that store types."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from fsconstraints.core.errors import Error
from fsconstraints.core.text import decode
from fsconstraints.io.files import File, as_path
from fsconstraints.io.tables import formats

MAX_UNPACKED_BYTES = 2 * 2**30

_USUAL_PACKING = 20
_MOST_LAYERS = 3
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_UNREAD = {
    rb"RD[XA]\d\n|X\n\0\0\0[\2\3]": "an R data file",
    rb"\x89HDF\r\n": "an HDF5 file",
    rb"SQLite format 3\0": "an SQLite database",
    rb"\x93NUMPY": "a NumPy array",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file",
    rb"\x80[\2-\5]": "a pickle",
    rb"\xff{4}": "an Arrow stream",
    rb"Obj\x01": "an Avro file",
    rb"%PDF-": "a PDF document",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7z or RAR archive",
}

Content = str | bytes | pd.DataFrame


@contextmanager
def reading(file: File, missing: Collection[str] = ()) -> Iterator[tuple[Content, list[str]]]:
    """Give a file's content and a list for notices. The file is named in each notice and error."""
    name = "standard input" if str(file) == "-" else str(file)
    notices: list[str] = []
    try:
        yield _load(file, missing, notices), notices
    except Error as error:
        raise Error(f"{name}: {error}") from None
    notices[:] = [f"{name}: {notice}" for notice in notices]


def _load(file: File, missing: Collection[str], notices: list[str]) -> Content:
    """Read and unpack the file. Its first bytes tell the format, as its name may be wrong.

    A workbook stays bytes, as the caller has yet to choose a sheet.
    """
    if str(file) == "-" and sys.stdin is None:
        raise Error("It is closed. Pipe a table in, or name a file.")
    try:
        if str(file) != "-" and as_path(file).is_dir():  # Windows would say "Permission denied".
            raise Error("It is a folder, and one file is needed here.")
        data = sys.stdin.buffer.read() if str(file) == "-" else as_path(file).read_bytes()
    except OSError as error:
        raise Error(f"The file cannot be read: {error.strerror}.") from None
    data = _unpacked(data)
    if data.startswith((_ZIP, _OLD_EXCEL)):
        return data
    if (frame := formats.binary_table(data, missing, notices)) is not None:
        return frame
    for start, kind in _UNREAD.items():
        if re.match(start, data):
            raise Error(f"It is {kind}, which cannot be read. Save the table as CSV or Parquet.")
    text = decode(data)
    return formats.arff_table(text) if formats.ARFF_START.match(text) else text


def check_size(unpacked: int) -> None:
    if unpacked > MAX_UNPACKED_BYTES:
        raise Error(
            f"The file unpacks to more than {MAX_UNPACKED_BYTES / 2**30:g} GiB. "
            "Use a sample of its rows, or save it as Parquet."
        )


def _zstd() -> Any:
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


def _from_zip(file: io.BytesIO) -> Any:
    archive = zipfile.ZipFile(file)
    if _WORKBOOK_PARTS.intersection(archive.namelist()):
        return None
    return archive.open(_only(part.filename for part in archive.filelist if not part.is_dir()))


def _from_tar(file: io.BytesIO) -> Any:
    archive = tarfile.TarFile(fileobj=file)
    return archive.extractfile(_only(part.name for part in archive if part.isfile()))


def _only(paths: Iterable[str]) -> str:
    """The one file of an archive, not counting hidden files and a readme."""
    extra = (".", "readme", "license", "licence")
    files = [path for path in paths if not PurePosixPath(path).name.lower().startswith(extra)]
    if len(files) != 1:
        raise Error(
            f"The archive holds {len(files):,} files, not one: {files[:5]}. "
            "Unpack it, and name the table."
        )
    return files[0]


_PACKINGS: dict[str, tuple[bytes, Callable[[io.BytesIO], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bz2": (rb"BZh[1-9]1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\0", lzma.open),
    "zstd": (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", lambda file: _zstd().open(file)),
    "zip": (_ZIP, _from_zip),
    "tar": (rb"(?s).{257}ustar(?:\x0000|  \0)", _from_tar),
}
"""How each kind of packed file starts, and what opens it."""


def _unpacked(data: bytes) -> bytes:
    for _ in range(_MOST_LAYERS + 1):
        kind = next((kind for kind, (start, _) in _PACKINGS.items() if re.match(start, data)), None)
        if kind is None or (inner := _unpack(data, kind)) is None:
            return data
        data = inner
    raise Error(f"The file is packed more than {_MOST_LAYERS} times over. Unpack it.")


def _unpack(data: bytes, kind: str) -> bytes | None:
    """Unpack one layer. Return None for a workbook, which is also a zip archive.

    If the content is unusually large, its size is checked before it is held in memory.
    """
    own = _zstd().ZstdError if kind == "zstd" else lzma.LZMAError
    damage = OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile, tarfile.TarError, own
    try:
        if (packed := _PACKINGS[kind][1](io.BytesIO(data))) is None:
            return None
        with packed:
            head = packed.read(min(_USUAL_PACKING * len(data), MAX_UNPACKED_BYTES))
            while packed.read(2**20):
                check_size(packed.tell())
            packed.seek(len(head))
            return bytes(head + packed.read())
    except damage:
        raise Error(
            f"The {kind} file is damaged, locked or cut short. Fetch or pack it again."
        ) from None
