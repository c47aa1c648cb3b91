"""Checks the paths that users give, and writes output files safely."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fsconstraints.core.errors import Error

File = str | os.PathLike[str]
"""A path. An input may also be "-", for standard input."""


def as_path(file: File) -> Path:
    """Check that a file is given as a path, and expand a leading `~`."""
    if not isinstance(file, str | os.PathLike) or "\0" in os.fsdecode(file):
        raise Error(f"Give a file as its path, not as {file!r:.60}.")
    return Path(os.path.expanduser(file))  # noqa: PTH111 (`Path` raises on "~$book.xlsx")


def write_whole(file: File, content: bytes, inputs: Collection[File] = ()) -> None:
    """Write a file whole or not at all, and never over one of the inputs."""
    target = writable(file, inputs)
    partial = target.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with _writing(file), partial.open("xb") as stream:
            with suppress(OSError):  # A private file stays private.
                shutil.copymode(target, partial)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        with _writing(file):
            partial.replace(target)
    finally:
        with suppress(OSError):
            partial.unlink()


def writable(file: File, inputs: Collection[File] = ()) -> Path:
    """Check that a file can be written, and return its real path. Call it before long work."""
    path = as_path(file)
    target = Path(os.path.realpath(path))
    with _writing(file):
        if path.exists():
            _check_replaceable(path, inputs)
        if not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
            raise Error(f"The folder {path.parent} is missing or read-only. Name another place.")
    return target


def check_ending(file: File, what: str, *endings: str) -> None:
    """Refuse a name with another ending, so that a typo cannot replace another kind of file."""
    if as_path(file).suffix.lower() not in endings:
        allowed = " or ".join(endings)
        raise Error(f"The name of {what} must end in {allowed}, and {str(file)!r} does not.")


def _check_replaceable(path: Path, inputs: Collection[File]) -> None:
    for given in inputs:
        with suppress(OSError):
            status = os.fstat(0) if given == "-" else as_path(given).stat()
            if os.path.samestat(status, path.stat()):
                raise Error(f"Writing {path} would replace the input {given}. Name another file.")
    if not path.is_file():
        raise Error(f"{path} is a folder or a device. Name a file.")
    if not os.access(path, os.W_OK):
        raise Error(f"{path} is read-only. Name another file.")


@contextmanager
def _writing(file: File) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"Cannot write {file}: {error.strerror}. Name another place.") from None
