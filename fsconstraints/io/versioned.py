"""The envelope of every stored file: a JSON header that names its format and version.

The header starts a JSON object, or is the manifest of a zip archive that holds a fitted model.
"""

from __future__ import annotations

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from fsconstraints.core import __version__
from fsconstraints.core.errors import Error
from fsconstraints.core.text import decode
from fsconstraints.io.files import File, as_path, check_ending, writable, write_whole

T = TypeVar("T")

_MANIFEST = "manifest.json"
_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, RuntimeError, ArithmeticError)
_BAD_ARCHIVE = (zipfile.BadZipFile, zlib.error, EOFError, *_DAMAGE)


@dataclass(frozen=True)
class Format:
    """One kind of stored file. `version` is the one written, and every earlier one is read."""

    kind: str
    version: int
    what: str = "a saved model"
    """What messages call it."""
    advice: str = "Name another file."
    """What to do about a file of another kind."""
    max_bytes: int = 2**32
    version_key: str = "format_version"

    @property
    def head(self) -> dict[str, Any]:
        """The keys with which the header starts."""
        return {"format": self.kind, self.version_key: self.version}

    def parse(self, file: File, content: bytes) -> dict[str, Any]:
        """Return the JSON object in `content`, if it is of this kind and of a known version."""
        try:
            record = dict(json.loads(decode(content)))
        except _DAMAGE:
            record = {}
        if not isinstance(kind := record.get("format"), str):
            raise Error(f"{file} is not {self.what}, or is cut short. {self.advice}")
        if kind != self.kind:
            raise Error(
                f"{file} is not {self.what} that can be used here: it holds the format "
                f"{kind!r:.60}, not {self.kind!r}. {self.advice}"
            )
        if (found := record.get(self.version_key)) not in range(1, self.version + 1):
            raise Error(
                f"{file} has format version {found!r:.20}, and this release reads up to "
                f"{self.version}. Upgrade fsconstraints."
            )
        return record

    def _unreadable(self, file: File, error: OSError) -> Error:
        return Error(f"Cannot read {file} as {self.what}: {error.strerror}.")


class JsonFormat(Format):
    """A file that holds a single JSON object."""

    def check_target(self, file: File, inputs: Collection[File] = ()) -> None:
        """Refuse a path that cannot be written or may hold a table. Call it before a search."""
        check_ending(file, self.what, ".json")
        writable(file, inputs)

    def load(self, file: File, build: Callable[[dict[str, Any]], T]) -> T:
        """Return what `build` makes of the object. Its failure is reported as damage."""
        try:
            with as_path(file).open("rb") as stream:
                content = stream.read(self.max_bytes + 1)
        except OSError as error:
            raise self._unreadable(file, error) from None
        if len(content) > self.max_bytes:
            raise Error(
                f"{file} is over {self.max_bytes >> 20} MiB, the limit for {self.what}. "
                "Is it the table, by mistake?"
            )
        record = self.parse(file, content)
        try:
            return build(record)
        except _DAMAGE as error:
            raise _damaged(file, error) from None


class ModelFormat(Format):
    """A zip archive of a JSON manifest and binary members. `io.codec` turns a model into those."""

    def check_target(self, file: File, inputs: Collection[File] = ()) -> None:
        """Refuse a path that cannot be written or holds another file. Call it before a fit."""
        target = writable(file, inputs)
        if not target.exists() or not target.stat().st_size:
            return
        with suppress(OSError, *_BAD_ARCHIVE), zipfile.ZipFile(target) as archive:
            if self.version_key in json.loads(archive.read(_MANIFEST)):
                return
        raise Error(f"{file} exists and is not {self.what}. {self.advice}")

    def write(self, file: File, manifest: Mapping[str, Any], members: Mapping[str, bytes]) -> None:
        self.check_target(file)
        text = json.dumps(self.head | {"library_version": __version__, **manifest})
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for name, data in {_MANIFEST: text.encode(), **members}.items():
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 1)
        write_whole(file, content.getvalue())

    @contextmanager
    def read(self, file: File) -> Iterator[tuple[dict[str, Any], dict[str, bytes]]]:
        """Yield the manifest and the members. A failure to use them is reported as damage."""
        path = as_path(file)
        try:
            with zipfile.ZipFile(path) as archive:
                fits = sum(member.file_size for member in archive.infolist()) <= self.max_bytes
                members = {name: archive.read(name) for name in archive.namelist() if fits}
            manifest = members.pop(_MANIFEST)
        except OSError as error:
            raise self._unreadable(file, error) from None
        except _BAD_ARCHIVE:
            raise Error(
                f"{file} is not {self.what}, is cut short, or unpacks to over "
                f"{self.max_bytes >> 30} GiB."
            ) from None
        try:
            yield self.parse(file, manifest), members
        except Error:
            raise
        except _DAMAGE as error:
            raise _damaged(file, error) from None


def _damaged(file: File, error: Exception) -> Error:
    cause = f". {error}" if isinstance(error, Error) else f" ({error!r:.200})."
    return Error(f"{file} is damaged{cause} Use an unedited copy.")
