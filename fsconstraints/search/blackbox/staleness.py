"""Finds out whether stored scores still hold, by scoring a few of their sets again."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fsconstraints.evaluation.scorer import Pace, Scorer, Trial
from fsconstraints.runtime.clock import Clock, progress

_FEWEST, _SHARE = 3, 0.1
"""The check may score this many sets, or this share of them."""
_MOST_IF_QUICK, _QUICK_SECONDS = 8, 2
_REPEATS = 6
_SPREADS = 10
_ROUNDING = 1e-9


class Change(NamedTuple):
    stored: Trial
    fresh: Trial


def first_change(trials: Sequence[Trial], scorer: Scorer, clock: Clock) -> Change | None:
    """A stored trial whose score is different now, if one is found.

    The best set is tried first, and then those that add the most features. A scorer that is
    noisy has changed only if a stored score lies far outside the spread of fresh ones.
    """
    rounding = _ROUNDING * float(np.median([abs(trial.folds[0]) for trial in trials] or [0]))
    pace, patience = Pace(clock), Clock(_QUICK_SECONDS)
    for done, stored in enumerate(_covering(trials)):
        most = max(_FEWEST if patience.expired else _MOST_IF_QUICK, _SHARE * len(trials))
        if done >= most or (done and clock.expired):
            break
        progress.info("Checking the checkpoint's scores")
        if change := _change(stored, scorer, pace, rounding):
            return change
    return None


def _change(stored: Trial, scorer: Scorer, pace: Pace, rounding: float) -> Change | None:
    change, shifts = None, list[float]()
    for _ in range(_REPEATS):
        (fresh,) = scorer.run([(Trial(stored.features), None)], pace)
        if fresh.failure is None:
            if not (n := min(len(fresh.folds), len(stored.folds))):  # The time is up.
                break
            shifts.append(statistics.fmean(fresh.folds[:n]) - statistics.fmean(stored.folds[:n]))
            noise = statistics.stdev(shifts) if len(shifts) > 1 else 0
            if abs(statistics.fmean(shifts)) <= rounding + _SPREADS * noise:
                return None
        change = Change(stored, fresh)
    return change


def _covering(trials: Sequence[Trial]) -> Iterator[Trial]:
    """The best trial, and then each time the best of those that add the most features."""
    left = sorted(trials, key=lambda trial: (-len(trial.folds), -sum(trial.folds)))
    covered: set[int] = set()
    for done in range(len(trials)):
        trial = max(left, key=lambda trial: len(set(trial.features) - covered) if done else 0)
        if done >= _FEWEST and covered.issuperset(trial.features):
            return
        left.remove(trial)
        covered.update(trial.features)
        yield trial
