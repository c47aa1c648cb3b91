"""Which files in a folder hold its table. Rows that are lost or repeated get a message."""

from __future__ import annotations

import filecmp
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from fsconstraints.core.errors import Error
from fsconstraints.core.text import listed

_ENDINGS = ".parquet", ".parq", ".pq"
_TRANSACTION_LOGS = {
    "_delta_log": "Delta Lake",
    ".hoodie": "Hudi",
    "metadata/*.metadata.json": "Iceberg",
}
_HIDDEN = re.compile(r"\..*|_[^=]*|\$RECYCLE\.BIN", re.DOTALL)
"""As in Spark, a name such as `_day=1` is not hidden, because it gives a column."""
_IN_ICLOUD = re.compile(r"\.(.+)\.icloud")


def parquet_files(folder: Path, notices: list[str]) -> list[Path]:
    """The files in the order of their names, in which part-2 comes before part-10."""
    found = [folder]
    if folder.is_dir():
        _refuse_transactions(folder, "It is")
        inner = folder.resolve()
        while "=" in inner.name or inner.name == "data":  # Iceberg keeps its rows in `data`.
            _refuse_transactions(inner := inner.parent, "It is part of")
        found = sorted(_files_in(folder, (), notices), key=_natural_order)
    files, others = list[Path](), list[Path]()
    for file in found:
        is_parquet = file.suffix.lower() in _ENDINGS or _start_of(file).startswith(b"PAR1")
        (files if is_parquet else others).append(file)
    if not files:
        raise Error("It holds no Parquet files. Name a table's file, or a folder of such files.")
    if others:
        names = listed([str(file.relative_to(folder)) for file in others])
        notices.append(f"These files are not Parquet, and are not read: {names}.")
    return files


def on_copies(files: Iterable[Path]) -> Iterator[str]:
    """Point out files that stand beside a copy of themselves."""
    first_like: dict[tuple[Path, int, bytes], Path] = {}
    pairs = []
    for file in files:
        first = first_like.setdefault((file.parent, file.stat().st_size, _start_of(file)), file)
        if first != file and filecmp.cmp(first, file, shallow=False):
            pairs.append(f"{first.name} and {file.name}")
    if pairs:
        yield f"These files are the same, so their rows count twice: {listed(pairs)}."


def _start_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(4096)


def _files_in(folder: Path, above: tuple[Path, ...], notices: list[str]) -> Iterator[Path]:
    """Follow links, except those back to a folder that this one lies in."""
    if (real := folder.resolve()) in above:
        return
    for path in folder.iterdir():
        if absent := _IN_ICLOUD.fullmatch(path.name):
            raise Error(f"{absent[1]} is in iCloud, and not on this machine. Download it first.")
        if path.name == "_temporary" and any(part.is_file() for part in path.rglob("part-*")):
            notices.append(
                "The files in _temporary are not read. They are from a job that has not "
                "finished, so rows may be missing."
            )
        if _HIDDEN.fullmatch(path.name):
            continue
        if path.is_dir():
            _refuse_transactions(path, f"{path.name} is")
            yield from _files_in(path, (*above, real), notices)
        elif path.is_file():
            yield path
        elif not path.exists():
            raise Error(f"{path.name} is a link that leads nowhere. Mend it, or remove it.")


def _refuse_transactions(folder: Path, subject: str) -> None:
    for log, program in _TRANSACTION_LOGS.items():
        if any(folder.glob(log)):
            raise Error(
                f"{subject} a table of {program}, whose files may hold deleted rows. Export it as "
                "plain Parquet, or load it as a Dask DataFrame in Python."
            )


def _natural_order(file: Path) -> tuple[list[int | str], Path]:
    pieces = re.split(r"(\d+)", str(file))
    return [int(piece) if k % 2 else piece for k, piece in enumerate(pieces)], file
