"""A log of trials in JSON Lines, from which a search resumes without repeating a fit."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from fsconstraints.errors import Error
from fsconstraints.featureset import Catalog
from fsconstraints.files import as_path
from fsconstraints.quality.scorer import Features, Trial
from fsconstraints.versioned import check_version

_FORMAT, _VERSION = "fsconstraints checkpoint", 1
_LONGEST_HEADER = 1000
_CAUSES = {"scorer": "other data, folds, or another model or function", "rules": "other rules"}


class Checkpoint(dict[Features, Trial]):
    """The trials in a file. One that is stored here is appended there at once."""

    def __init__(
        self, path: str | os.PathLike[str], catalog: Catalog, n_folds: int, digests: dict[str, str]
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise Error(f"The checkpoint must be a file's path, not {path!r}.")
        self._path, self._catalog, self._n_folds = as_path(path), catalog, n_folds
        with self._errors():
            self._open({"format": _FORMAT, "version": _VERSION, **digests})

    def __setitem__(self, features: Features, trial: Trial) -> None:
        super().__setitem__(features, trial)
        names = [self._catalog.names[j] for j in features]
        with self._errors(), self._path.open("ab") as file:
            file.write(_line({"features": names, "folds": trial.folds, "failure": trial.failure}))

    def _open(self, header: dict[str, Any]) -> None:
        if self._path.exists() and not self._path.is_file():
            raise self._refusal("is not a plain file")
        with self._path.open("a+b") as file:
            file.seek(0)
            first, own = file.readline(_LONGEST_HEADER), _line(header)
            if own.startswith(first) and first != own:  # New, or killed within its first line.
                file.write(own[len(first) :])
                return
            self._compare(first, header)
            *lines, torn = file.read().split(b"\n")
            for number, line in enumerate(lines, 2):
                trial = self._trial(line, number)
                super().__setitem__(trial.features, trial)
            if torn:
                file.truncate(file.tell() - len(torn))

    def _compare(self, line: bytes, header: Mapping[str, Any]) -> None:
        try:
            found = json.loads(line)
        except (ValueError, RecursionError):
            found = None
        if not isinstance(found, dict) or found.get("format") != _FORMAT:
            raise self._refusal("is no checkpoint, so it was left as it is")
        check_version(self._path, found.get("version"), _VERSION)
        for key, cause in _CAUSES.items():
            if found.get(key) != header[key]:
                raise self._refusal(f"is a checkpoint for {cause}")

    def _trial(self, line: bytes, number: int) -> Trial:
        try:
            record = json.loads(line)
            features = tuple(sorted({self._catalog.index[name] for name in record["features"]}))
            folds, failure = tuple(map(float, record["folds"])), record["failure"]
            sound = len(folds) <= self._n_folds and all(map(math.isfinite, folds))
            if sound and isinstance(failure, str | None):
                return Trial(features, folds, failure)
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            pass
        raise self._refusal(f"is damaged in line {number}")

    def _refusal(self, what: str) -> Error:
        return Error(f"{self._path} {what}. Name another file for the checkpoint.")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._refusal(f"cannot be written: {error.strerror}") from None


def _line(record: Mapping[str, Any]) -> bytes:
    return json.dumps(record).encode() + b"\n"
