"""Finds out whether a checkpoint's scores still hold, and which sets to score again if not."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean, stdev

import numpy as np

from fsconstraints.data.splits import hold_out
from fsconstraints.evaluation.scorer import Features, FunctionScorer, Pace, Scorer, Trial
from fsconstraints.runtime.clock import Clock, progress

_FEWEST, _SHARE = 3, 0.1
"""The check may score this many sets, or this share of them."""
_MOST_IF_QUICK, _QUICK_SECONDS, _QUICK_SHARE = 8, 2, 0.25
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
    if isinstance(now.holdout, float):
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


def check(trials: Sequence[Trial], scorer: Scorer, clock: Clock) -> Change | set[Features]:
    """Score stored sets again. Return the first whose score has changed, or else those unchecked.

    The best set is tried first, and then those that add the most features. The user's own code may
    have changed for any set, so all are tried if that is quick. A scorer that is noisy has changed
    only if a stored score lies far outside the spread of fresh ones.
    """
    margin = _ROUNDING * float(np.median([abs(trial.folds[0]) for trial in trials] or [0]))
    pace, patience = Pace(clock), clock.share(_QUICK_SHARE, at_most=_QUICK_SECONDS)
    unchecked = {trial.features for trial in trials}
    if_quick = len(trials) if scorer.runs_user_code else _MOST_IF_QUICK
    for done, stored in enumerate(_covering(trials)):
        most = max(_FEWEST if patience.expired else if_quick, _SHARE * len(trials))
        if done >= most or (done and clock.expired):
            break
        progress.info("Checking the checkpoint's scores")
        change, shifts = None, list[float]()
        for _ in range(_REPEATS):
            (fresh,) = scorer.run([(Trial(stored.features), None)], pace)
            if fresh.failure is None:
                if not (n := min(len(fresh.folds), len(stored.folds))):  # The time is up.
                    break
                shifts.append(fmean(fresh.folds[:n]) - fmean(stored.folds[:n]))
                allowed = max(margin, _SPREADS * stdev(shifts) if len(shifts) > 1 else 0)
                if abs(fmean(shifts)) <= allowed:
                    change, margin = None, allowed
                    unchecked.remove(stored.features)
                    break
            change = stored, fresh
        if change:
            return change
    return unchecked


def _covering(trials: Sequence[Trial]) -> Iterator[Trial]:
    """The best trial, and then those that add the most features, and then the rest."""
    left = _best_first(trials)
    covered: set[int] = set()
    while left:
        trial = max(left, key=lambda trial: len(set(trial.features) - covered) if covered else 0)
        if covered.issuperset(trial.features):
            break
        left.remove(trial)
        covered.update(trial.features)
        yield trial
    yield from left


def _best_first(trials: Sequence[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: (-len(trial.folds), -sum(trial.folds)))
