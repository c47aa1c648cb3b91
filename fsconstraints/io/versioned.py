"""What stored files share: the check of a format version, and the reading of a JSON record."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from fsconstraints.core.errors import Error
from fsconstraints.core.text import decode
from fsconstraints.io.files import File, as_path, check_ending, writable


def check_version(file: File, found: object, newest: int) -> None:
    """Versions count from 1, and a release reads every one up to that which it writes."""
    if found not in range(1, newest + 1):
        raise Error(
            f"{file} has format version {found!r:.20}, and this release reads up to {newest}. "
            "Upgrade fsconstraints."
        )


@dataclass(frozen=True)
class JsonFormat:
    """One kind of file that holds a single JSON object."""

    kind: str
    version: int
    what: str
    """What messages call it: "a saved result"."""
    advice: str
    """What to do about a file of another kind."""
    max_bytes: int

    @property
    def head(self) -> dict[str, Any]:
        """The keys with which a record starts."""
        return {"format": self.kind, "format_version": self.version}

    def check_target(self, file: File, inputs: Collection[File] = ()) -> None:
        """Call it before a long search. A slip must not replace a table."""
        check_ending(file, self.what, ".json")
        writable(file, inputs)

    def read(self, file: File) -> dict[str, Any]:
        """A record of this kind and of a known version. The caller checks its other keys."""
        data = self._bytes(file)
        try:
            record = json.loads(decode(data))
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict) or record.get("format") != self.kind:
            raise Error(f"{file} is not {self.what}, or is cut short. {self.advice}")
        check_version(file, record.get("format_version"), self.version)
        return record

    def _bytes(self, file: File) -> bytes:
        try:
            with as_path(file).open("rb") as stream:
                data = stream.read(self.max_bytes + 1)
        except OSError as error:
            raise Error(f"Cannot read {file} as {self.what}: {error.strerror}.") from None
        if len(data) > self.max_bytes:
            raise Error(
                f"{file} is over {self.max_bytes >> 20} MiB, the limit for {self.what}. "
                "Is it the table, by mistake?"
            )
        return data
