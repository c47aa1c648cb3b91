"""The quick models as a black box, so that any method can search the default quality."""

from __future__ import annotations

from collections.abc import Generator, Sequence

from fsconstraints.evaluation.quick.scores import QuickScores
from fsconstraints.evaluation.scorer import Job, Pace, Trial
from fsconstraints.io.fingerprint import fingerprint

_SIDE_BY_SIDE = 2


class QuickScorer:
    """A `Scorer` of the share of the variance that a set explains in each fold."""

    name, runs_user_code = "auto", False

    def __init__(self, scores: QuickScores) -> None:
        self._scores, self.n_folds = scores, len(scores.sample.folds)

    def run(self, jobs: Sequence[Job], pace: Pace) -> Generator[Trial]:
        """A few sets go through the folds together, so that threads can share their fits."""
        for first in range(0, len(jobs), _SIDE_BY_SIDE):
            races = {trial.features: race for trial, race in jobs[first : first + _SIDE_BY_SIDE]}
            folds = {trial.features: list(trial.folds) for trial, _ in jobs[first:][: len(races)]}
            for fold in range(self.n_folds):
                due = [s for s in races if len(folds[s]) == fold]
                due = [s for s in due if not ((race := races[s]) and race.lost(folds[s]))]
                for features, score in zip(due, self._scores.fold_scores(due, fold), strict=True):
                    folds[features].append(score)
            yield from (Trial(features, tuple(own)) for features, own in folds.items())

    def digest(self) -> str:
        sample = self._scores.sample
        return fingerprint(self.name, sample.bins, sample.Y, sample.weights, sample.folds)
