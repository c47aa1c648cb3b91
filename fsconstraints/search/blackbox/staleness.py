"""Finds out whether a checkpoint's scores still hold, and which sets to score again if not."""

from __future__ import annotations

import copy
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fsconstraints.data.splits import hold_out
from fsconstraints.evaluation.scorer import Features, FunctionScorer, Pace, Scorer, Trial
from fsconstraints.runtime.clock import Clock, progress

_FEWEST, _SHARE = 3, 0.1
"""The check may score this many sets, or this share of them."""
_MOST_IF_QUICK, _QUICK_SECONDS = 8, 2
_REPEATS = 6
_SPREADS = 10
_ROUNDING = 1e-9
_BEST = 15

Change = tuple[Trial, Trial]
"""A stored trial, and a fresh one of the same set."""


def scorer_of_version_0_1(scorer: Scorer) -> tuple[Scorer, bool]:
    """Return the scorer with the splits of version 0.1, which let copied rows fall on both sides.

    The flag says whether those splits trained on rows that are now held out.
    """
    if isinstance(scorer, FunctionScorer):
        return scorer, False
    from fsconstraints.evaluation.validation import CrossValidation

    assert isinstance(scorer, CrossValidation)
    now, evaluator = scorer.evaluator.dataset, copy.copy(scorer.evaluator)
    if now.design.copies is None:
        return scorer, False
    then = evaluator.dataset = copy.copy(now)
    then.design, then.notices = replace(now.design, copies=None), []
    if now.holdout is not None:
        then.train, then.test = hold_out(then.design, now.holdout, now.random_state)
    return CrossValidation(evaluator), bool(np.isin(now.test, then.train).any())


def best_sets(trials: Sequence[Trial]) -> list[Features]:
    """Return the best sets, and the best of those that share at most half with each other."""
    ranked = [trial.features for trial in _best_first(trials) if trial.folds]
    apart: list[Features] = []
    for features in ranked:
        if len(apart) < _BEST and all(
            4 * len(set(features) & set(other)) <= len(features) + len(other) for other in apart
        ):
            apart.append(features)
    return list(dict.fromkeys(apart + ranked[:_BEST]))


def first_change(trials: Sequence[Trial], scorer: Scorer, clock: Clock) -> Change | None:
    """Score a few stored sets again, and return the first whose score has changed, if any.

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
        change = stored, fresh
    return change


def _covering(trials: Sequence[Trial]) -> Iterator[Trial]:
    """The best trial, and then each time the best of those that add the most features."""
    left = _best_first(trials)
    covered: set[int] = set()
    for done in range(len(trials)):
        trial = max(left, key=lambda trial: len(set(trial.features) - covered) if done else 0)
        if done >= _FEWEST and covered.issuperset(trial.features):
            return
        left.remove(trial)
        covered.update(trial.features)
        yield trial


def _best_first(trials: Sequence[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: (-len(trial.folds), -sum(trial.folds)))
