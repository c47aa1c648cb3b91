"""A black-box quality: whatever gives a set one score for each of a fixed list of folds."""

from __future__ import annotations

import math
import numbers
import statistics
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from fsconstraints.errors import Error
from fsconstraints.featureset import Catalog, FeatureSet
from fsconstraints.quality.fingerprint import fingerprint

Features = tuple[int, ...]
"""Feature numbers, ascending."""

_SPREADS = 2.0


class Trial(NamedTuple):
    """A set's scores on the first folds, or on all, and why the next one failed."""

    features: Features
    folds: tuple[float, ...] = ()
    failure: str | None = None


@dataclass(frozen=True)
class Race:
    """A score to beat. Folds differ more than sets do, so sets are compared fold by fold."""

    to_beat: float
    reference: tuple[float, ...]
    """Another set's score on every fold."""
    spread: float
    """How much the difference between two sets usually varies from fold to fold."""

    def estimate(self, folds: Sequence[float]) -> float:
        lead = statistics.fmean(folds) - statistics.fmean(self.reference[: len(folds)])
        return statistics.fmean(self.reference) + lead

    def lost(self, folds: Sequence[float]) -> bool:
        if not 0 < len(folds) < len(self.reference):
            return False
        doubt = self.spread * math.sqrt(1 / len(folds) - 1 / len(self.reference))
        return self.estimate(folds) + _SPREADS * doubt < self.to_beat


Job = tuple[Trial, Race | None]


class Scorer(Protocol):
    @property
    def name(self) -> str:
        """What the score is, for people."""

    @property
    def n_folds(self) -> int: ...

    def run(self, jobs: Sequence[Job]) -> Generator[Trial]:
        """Each trial in order, continued until it is complete, fails or loses its race."""

    def digest(self) -> str:
        """Equal only for scorers that give equal scores, as far as that can be told."""


def continued(job: Job, n_folds: int, score: Callable[[int], float]) -> Trial:
    """`score` takes a fold's number. It may fail in any way, as it runs the user's code."""
    trial, race = job
    folds = list(trial.folds)
    while len(folds) < n_folds and not (race and race.lost(folds)):
        try:
            value = score(len(folds))
        except Exception as error:
            return Trial(trial.features, tuple(folds), f"{type(error).__name__}: {error}")
        if not math.isfinite(value):
            return Trial(trial.features, tuple(folds), f"the score is {value}")
        folds.append(value)
    return Trial(trial.features, tuple(folds))


@dataclass(frozen=True)
class FunctionScorer:
    """The user's function of a set. It runs in this process, one call at a time."""

    catalog: Catalog
    function: Callable[[FeatureSet], float]
    name = "function"
    n_folds = 1

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise Error(f"Give a function from a set to its score, not {self.function!r}.")

    def run(self, jobs: Sequence[Job]) -> Generator[Trial]:
        for job in jobs:
            yield self._continued(job)

    def digest(self) -> str:
        return fingerprint(self.catalog.names, self.function)

    def _continued(self, job: Job) -> Trial:
        features = self.catalog.numbered(job[0].features)
        return continued(job, 1, lambda _: as_score(self.function(features)))


def as_score(value: object) -> float:
    if not isinstance(value, numbers.Number) and getattr(value, "ndim", None) != 0:
        raise TypeError(f"a score must be one number, not {type(value).__name__}")
    return float(value)  # type: ignore[arg-type]
