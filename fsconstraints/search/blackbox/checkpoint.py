"""A log of trials in JSON Lines, from which a search resumes without repeating a fit."""

from __future__ import annotations

import json
import math
import os
import statistics
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from fsconstraints.core.errors import Error
from fsconstraints.core.featureset import Catalog
from fsconstraints.evaluation.scorer import Features, Scorer, Trial
from fsconstraints.io.files import as_path
from fsconstraints.io.versioned import Format
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.blackbox.staleness import first_change

_FORMAT = Format(
    "fsconstraints checkpoint",
    version=1,
    what="a checkpoint",
    advice="It was left as it is. Name another file for the checkpoint.",
    version_key="version",
)
_LONGEST_HEADER = 1000
_OTHER_SCORER = "other data, folds, or another model or function"


class Checkpoint(dict[Features, Trial]):
    """The trials in a file. One that is stored here is appended there at once.

    A failure is logged but not read back, as its cause may have been mended since.
    """

    def __init__(
        self, path: str | os.PathLike[str], catalog: Catalog, scorer: Scorer, rules_digest: str
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise Error(f"The checkpoint must be a file's path, not {path!r}.")
        self._path, self._catalog, self._scorer = as_path(path), catalog, scorer
        self._header = _FORMAT.head | {"inputs": scorer.digest(), "rules": rules_digest}
        self.notices: list[str] = []
        with self._errors():
            self._open(self._header)

    def verify(self, valid: Callable[[Features], bool], clock: Clock) -> None:
        """Score a few of the valid sets again, and refuse the file if their scores have changed."""
        trials = [trial for trial in self.values() if trial.folds and valid(trial.features)]
        if (change := first_change(trials, self._scorer, clock)) is None:
            return
        if not self._scorer.runs_user_code:  # The inputs are the same, so a library has changed.
            self.clear()
            self._append(self._header)
            self.notices.append(
                f"The model scores differently from when {self._path} was written, as it may "
                "after an upgrade, so the search started afresh."
            )
            return
        stored, fresh = change
        names = ", ".join(self._catalog.numbered(stored.features))
        folds = fresh.folds[: len(stored.folds)]
        now = f"fails ({fresh.failure:.200})" if fresh.failure else f"scores {_mean(folds)}"
        then = _mean(stored.folds[: len(folds) or None])
        raise self._refusal(
            f"is a checkpoint for {_OTHER_SCORER}: the set {{{names}}} scored {then}, and now {now}"
        )

    def __setitem__(self, features: Features, trial: Trial) -> None:
        super().__setitem__(features, trial)
        names = [self._catalog.names[j] for j in features]
        self._append({"features": names, "folds": trial.folds, "failure": trial.failure})

    def _append(self, record: Mapping[str, Any]) -> None:
        with self._errors(), self._path.open("ab") as file:
            file.write(_line(record))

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
                if line == own.rstrip():  # A search started afresh here.
                    self.clear()
                else:
                    trial = self._trial(line, number)
                    super().__setitem__(trial.features, trial)
            if torn:
                file.truncate(file.tell() - len(torn))

    def _compare(self, line: bytes, header: Mapping[str, Any]) -> None:
        found = _FORMAT.parse(self._path, line)
        # Older files have a "scorer" instead, which is the same digest unless it covers user code.
        older = header["inputs"] if self._scorer.runs_user_code else found.get("scorer")
        if found.get("inputs", older) != header["inputs"]:
            raise self._refusal(f"is a checkpoint for {_OTHER_SCORER}")
        if found.get("rules") != header["rules"]:
            raise self._refusal("is a checkpoint for other rules")

    def _trial(self, line: bytes, number: int) -> Trial:
        try:
            record = json.loads(line)
            features = tuple(sorted({self._catalog.index[name] for name in record["features"]}))
            folds, failure = tuple(map(float, record["folds"])), record["failure"]
            sound = len(folds) <= self._scorer.n_folds and all(map(math.isfinite, folds))
            if sound and isinstance(failure, str | None):
                return Trial(features, folds)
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


def _mean(folds: tuple[float, ...]) -> str:
    return f"{statistics.fmean(folds):.10g}"


def _line(record: Mapping[str, Any]) -> bytes:
    return json.dumps(record).encode() + b"\n"
