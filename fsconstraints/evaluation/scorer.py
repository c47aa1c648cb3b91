"""The black-box qualities, which score a set on each fold, and the loop over the folds."""

from __future__ import annotations

import math
import numbers
import statistics
import sys
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

from fsconstraints.core.errors import Error
from fsconstraints.core.featureset import Catalog, FeatureSet
from fsconstraints.io.fingerprint import fingerprint
from fsconstraints.runtime.clock import Clock

T = TypeVar("T")
Features = tuple[int, ...]
"""Feature numbers, ascending."""

_STANDARD_ERRORS = 2.0
_OVERTIME = 0.1
"""The share of a time limit by which a fit may be expected to overrun it."""
_BRIEF_SECONDS = 0.5
"""A set that needs fewer seconds than this is always finished."""


class Trial(NamedTuple):
    """A set's scores on the first folds, or on all, and why the next one failed."""

    features: Features
    folds: tuple[float, ...] = ()
    failure: str | None = None


@dataclass(frozen=True)
class Race:
    """A score that a set must beat, so that a hopeless set can be given up after a few folds.

    Folds differ more than sets do, so sets are compared fold by fold.
    """

    to_beat: float
    reference: tuple[float, ...]
    """Another set's score on every fold."""
    spread: float
    """How much the difference between two sets usually varies from fold to fold."""

    def estimate(self, folds: Sequence[float]) -> float:
        """Predict a set's mean over all folds from its scores on the first ones."""
        lead = statistics.fmean(folds) - statistics.fmean(self.reference[: len(folds)])
        return statistics.fmean(self.reference) + lead

    def lost(self, folds: Sequence[float]) -> bool:
        """Whether these first scores show that the set will not beat the score."""
        if not 0 < len(folds) < len(self.reference):
            return False
        error = self.spread * math.sqrt(1 / len(folds) - 1 / len(self.reference))
        return self.estimate(folds) + _STANDARD_ERRORS * error < self.to_beat


Job = tuple[Trial, Race | None]
"""A trial to continue, and the score below which it may be given up early."""


class Pace:
    """Decides whether there is time for another fit, because a running fit cannot be stopped.

    It uses the time of day rather than a `Clock`, as it may be sent to workers on other machines.
    """

    def __init__(self, clock: Clock) -> None:
        self._end = time.time() + clock.remaining + _OVERTIME * (clock.elapsed + clock.remaining)
        self._seconds = 0.0

    def allows(self, folds_left: int) -> bool:
        """Whether there is time to start another fit."""
        brief = self._seconds * folds_left < _BRIEF_SECONDS
        return brief or time.time() + self._seconds < self._end + _BRIEF_SECONDS

    def timed(self, score: Callable[[int], float], fold: int) -> float:
        """Score a fold, and note how long that took."""
        start, n_modules = time.perf_counter(), len(sys.modules)
        try:
            return score(fold)
        finally:
            if len(sys.modules) == n_modules:  # A fit that imports says nothing about the next.
                self._seconds = time.perf_counter() - start


class Scorer(Protocol):
    """Whatever scores sets for a black-box search: a cross-validated model, or a function."""

    @property
    def name(self) -> str:
        """What the score is, for people."""

    @property
    def n_folds(self) -> int: ...

    @property
    def runs_user_code(self) -> bool:
        """Whether the scores depend on code of the user's, which the digest cannot cover."""

    def run(self, jobs: Sequence[Job], pace: Pace) -> Generator[Trial]:
        """Continue each trial in turn, until it is complete, fails, loses or is out of time."""

    def digest(self) -> str:
        """Hash the data, the folds, and the names and settings of the model and scoring."""


def run_folds(
    evaluate: Callable[[int], T],
    n_folds: int,
    stop: Callable[[list[T]], bool] = lambda results: False,
    done: Sequence[T] = (),
    catch: type[Exception] | tuple[()] = (),
) -> tuple[list[T], Exception | None]:
    """The cross-validation loop: call `evaluate` with the number of each fold after those `done`.

    It ends early once `stop` holds for the results so far, or on an exception of the kind to
    `catch`. Return the results, and that exception or None.
    """
    results = list(done)
    try:
        while len(results) < n_folds and not stop(results):
            results.append(evaluate(len(results)))
    except catch as error:
        return results, error
    return results, None


def continue_trial(job: Job, n_folds: int, score: Callable[[int], float], pace: Pace) -> Trial:
    """Score a set's remaining folds. `score` takes a fold's number, and may fail in any way."""
    trial, race = job

    def stop(scores: list[float]) -> bool:
        failed = not all(map(math.isfinite, scores[-1:]))
        return failed or bool(race and race.lost(scores)) or not pace.allows(n_folds - len(scores))

    scores, error = run_folds(lambda k: pace.timed(score, k), n_folds, stop, trial.folds, Exception)
    failure = None if error is None else f"{type(error).__name__}: {error}"
    if scores and not math.isfinite(scores[-1]):
        failure = f"the score is {scores.pop()}"
    return Trial(trial.features, tuple(scores), failure)


@dataclass(frozen=True)
class FunctionScorer:
    """The user's function of a set. It runs in this process, one call at a time."""

    catalog: Catalog
    function: Callable[[FeatureSet], float]
    name = "function"
    n_folds = 1
    runs_user_code = True

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise Error(f"Give a function from a set to its score, not {self.function!r}.")

    def run(self, jobs: Sequence[Job], pace: Pace) -> Generator[Trial]:
        return (self._trial(job, pace) for job in jobs)

    def digest(self) -> str:
        return fingerprint(self.catalog.names)

    def _trial(self, job: Job, pace: Pace) -> Trial:
        features = self.catalog.numbered(job[0].features)
        return continue_trial(job, 1, lambda _: as_score(self.function(features)), pace)


def as_score(value: object) -> float:
    """Convert what a user's function returned to a float, or raise if it is not one number."""
    if not isinstance(value, numbers.Number) and getattr(value, "ndim", None) != 0:
        raise TypeError(f"a score must be one number, not {type(value).__name__}")
    return float(value)  # type: ignore[arg-type]
