"""The file that holds a saved model: a zip of a JSON manifest and named members."""

from __future__ import annotations

import io
import json
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from fsconstraints import __version__
from fsconstraints.core.errors import Error
from fsconstraints.io.files import File, as_path, writable, write_whole
from fsconstraints.io.versioned import check_version

MAX_BYTES = 2**32

_MANIFEST = "manifest.json"
_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, RuntimeError, ArithmeticError)


@dataclass(frozen=True)
class Format:
    """One kind of model. `version` is the one written, and every earlier one is read."""

    kind: str
    version: int

    def check_target(self, file: File, inputs: Collection[File] = ()) -> None:
        """Call it before a long fit. A slip must not replace a table or a rules file."""
        target = writable(file, inputs)
        if target.exists() and target.stat().st_size and not _is_model(target):
            raise Error(f"{file} exists and is not a saved model. Name another file.")

    def write(self, file: File, manifest: Mapping[str, Any], members: Mapping[str, bytes]) -> None:
        self.check_target(file)
        head = {"format": self.kind, "format_version": self.version, "library_version": __version__}
        content, text = io.BytesIO(), json.dumps(head | dict(manifest))
        with zipfile.ZipFile(content, "w") as archive:
            for name, data in {_MANIFEST: text.encode(), **members}.items():
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 1)
        write_whole(file, content.getvalue())

    @contextmanager
    def read(self, file: File) -> Iterator[tuple[dict[str, Any], dict[str, bytes]]]:
        """The manifest and the members. Whatever fails to make sense of them is called damage."""
        manifest, members = _contents(file)
        kind, version = manifest.get("format"), manifest.get("format_version")
        if kind != self.kind:
            raise Error(f"{file} holds the format {kind!r:.60}, not {self.kind!r}.")
        check_version(file, version, self.version)
        try:
            yield manifest, members
        except Error:
            raise
        except _DAMAGE as error:
            raise Error(f"{file} is damaged ({error!r:.200}). Use an unedited copy.") from None


def stored_labels(classes: Any) -> dict[str, Any]:
    """An array of class labels as JSON values and their type, from which NumPy rebuilds it."""
    values = (classes.astype(str) if classes.dtype.kind == "M" else classes).tolist()
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    if odd := [value for value in values if not isinstance(value, str | int | float)]:
        raise Error(f"A class such as {odd[0]!r:.60} cannot be saved. Use text or numbers.")
    return {"type": classes.dtype.str, "values": values}


def _is_model(file: File) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return "format_version" in json.loads(archive.read(_MANIFEST))
    except (OSError, zipfile.BadZipFile, zlib.error, *_DAMAGE):
        return False


def _contents(file: File) -> tuple[dict[str, Any], dict[str, bytes]]:
    path = as_path(file)
    try:
        with zipfile.ZipFile(path) as archive:
            fits = sum(member.file_size for member in archive.infolist()) <= MAX_BYTES
            members = {name: archive.read(name) for name in archive.namelist() if fits}
        return dict(json.loads(members.pop(_MANIFEST))), members
    except OSError as error:
        raise Error(f"Cannot read the model {file}: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, *_DAMAGE):
        raise Error(
            f"{file} is not a saved model, is cut short, or unpacks to over {MAX_BYTES >> 30} GiB."
        ) from None
