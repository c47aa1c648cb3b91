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
from fsconstraints.evaluation.scorer import Features, Pace, Scorer, Trial
from fsconstraints.io.files import as_path
from fsconstraints.io.versioned import Format
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search.blackbox.staleness import best_sets, check, scorer_of_version_0_1

_FORMAT = Format(
    "fsconstraints checkpoint",
    version=1,
    what="a checkpoint",
    advice="It was left as it is. Name another file for the checkpoint.",
    version_key="version",
)
_LONGEST_HEADER = 1000
_RESCORING_SHARE = 0.5
_OTHER_SCORER = "other data, folds, or another model or function"


class Checkpoint(dict[Features, Trial]):
    """The trials of a checkpoint file, by set. A trial that is stored is appended to the file.

    A failure is logged but not read back, as its cause may have been mended since. A repeat of the
    header marks the scores above it as outdated.
    """

    def __init__(
        self, path: str | os.PathLike[str], catalog: Catalog, scorer: Scorer, rules_digest: str
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise Error(f"The checkpoint must be a file's path, not {path!r}.")
        self._path, self._catalog, self._scorer = as_path(path), catalog, scorer
        self._header = _FORMAT.head | {"inputs": scorer.digest(), "rules": rules_digest}
        self.notices: list[str] = []
        self.unchecked: set[Features] = set()
        """The sets whose stored scores came from the user's own code and were not checked."""
        self._author = scorer
        """The scorer that gave the latest scores in the file."""
        self._outdated: dict[Features, Trial] = {}
        self._other_rows = False
        """Whether the latest scores used rows that are now held out."""
        with self._errors():
            self._open()

    def verify(self, valid: Callable[[Features], bool], clock: Clock) -> None:
        """Check the stored scores of valid sets, and replace them if they are outdated.

        The file is refused if the user's own code now gives other scores.
        """
        trials = [trial for trial in self.values() if trial.folds and valid(trial.features)]
        found = check(trials, self._author, clock)
        change = found if isinstance(found, tuple) else None
        if change and self._scorer.runs_user_code:
            raise self._refusal(f"is a checkpoint for {_OTHER_SCORER}: {self._described(*change)}")
        if change or self._author is not self._scorer:  # A library or the folds have changed.
            if self._other_rows:
                self.notices.append(
                    f"{self._path} was scored on rows that are now held out, as copied rows now "
                    "stay together. The search started afresh, so that the holdout stays unseen."
                )
            self._start_over()
            self._append(self._header)
        elif isinstance(found, set) and found and self._scorer.runs_user_code:
            self.unchecked = found
        self._rescore(valid, clock.share(_RESCORING_SHARE))

    def _rescore(self, valid: Callable[[Features], bool], clock: Clock) -> None:
        """Score the best outdated sets again, so that they compete with those of the search."""
        best = best_sets([trial for trial in self._outdated.values() if valid(trial.features)])
        pace, n_scored = Pace(clock), 0
        for features in best:
            if features not in self and not clock.expired:
                progress.info("Scoring the checkpoint's best sets again")
                (self[features],) = self._scorer.run([(Trial(features), None)], pace)
                n_scored += 1
        if n_scored:
            self.notices.append(
                f"The model or its folds have changed since {self._path} was written, as they may "
                f"in an upgrade. The best stored sets ({n_scored}) were scored again and took part."
            )

    def _start_over(self) -> None:
        if not self._other_rows:
            self._outdated = dict(self) or self._outdated
        self._author, self._other_rows = self._scorer, False
        self.clear()

    def _described(self, stored: Trial, fresh: Trial) -> str:
        names = ", ".join(self._catalog.numbered(stored.features))
        folds = fresh.folds[: len(stored.folds)]
        now = f"fails ({fresh.failure:.200})" if fresh.failure else f"scores {_mean(folds)}"
        then = _mean(stored.folds[: len(folds) or None])
        return f"the set {{{names}}} scored {then}, and now {now}"

    def __setitem__(self, features: Features, trial: Trial) -> None:
        super().__setitem__(features, trial)
        names = [self._catalog.names[j] for j in features]
        self._append({"features": names, "folds": trial.folds, "failure": trial.failure})

    def _append(self, record: Mapping[str, Any]) -> None:
        with self._errors(), self._path.open("ab") as file:
            file.write(_line(record))

    def _open(self) -> None:
        if self._path.exists() and not self._path.is_file():
            raise self._refusal("is not a plain file")
        with self._path.open("a+b") as file:
            file.seek(0)
            first, own = file.readline(_LONGEST_HEADER), _line(self._header)
            if own.startswith(first) and first != own:  # New, or killed within its first line.
                file.write(own[len(first) :])
                return
            self._compare(_FORMAT.parse(self._path, first))
            *lines, torn = file.read().split(b"\n")
            for number, line in enumerate(lines, 2):
                if line == own.rstrip():
                    self._start_over()
                elif line.startswith(b'{"format"'):
                    raise self._refusal(f"is a checkpoint for {_OTHER_SCORER}")
                else:
                    trial = self._trial(line, number)
                    super().__setitem__(trial.features, trial)
            if torn:
                file.truncate(file.tell() - len(torn))

    def _compare(self, found: Mapping[str, Any]) -> None:
        """Refuse a header that was written for other inputs or other rules."""
        inputs, expected = found.get("inputs"), self._header["inputs"]
        if inputs is None:  # Version 0.1 wrote "scorer", which differs if it covers user code.
            self._author, self._other_rows = scorer_of_version_0_1(self._scorer)
            expected = expected if self._author is self._scorer else self._author.digest()
            inputs = expected if self._scorer.runs_user_code else found.get("scorer")
        if inputs != expected:
            raise self._refusal(f"is a checkpoint for {_OTHER_SCORER}")
        if found.get("rules") != self._header["rules"]:
            raise self._refusal("is a checkpoint for other rules")

    def _trial(self, line: bytes, number: int) -> Trial:
        try:
            record = json.loads(line)
            features = tuple(sorted({self._catalog.index[name] for name in record["features"]}))
            folds, failure = tuple(map(float, record["folds"])), record["failure"]
            sound = len(folds) <= self._author.n_folds and all(map(math.isfinite, folds))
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
