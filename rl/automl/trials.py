"""The work that a worker does: cross-validate a pipeline, or fit it again on all rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation.intervals import paired_z
from fsconstraints.evaluation.scorer import run_folds
from fsconstraints.rl.automl.combining import combined, fit_weights, row_losses, with_prior
from fsconstraints.rl.automl.fitting import Data, Fitted, fit
from fsconstraints.rl.automl.space import Pipeline
from fsconstraints.rl.automl.training_set import Stopping
from fsconstraints.rl.automl.workers import Failure
from fsconstraints.runtime.clock import Clock

Columns = tuple[int, ...]
"""Positions in the data's matrix."""

_FEWEST_TO_RACE, _BEATEN = 50, 1.3
"""On so many rows, a pipeline that is so many standard errors behind is dropped."""
_LEAST_TRUST = 0.02
_PATIENCE = 1.5
"""A pipeline that is on course to take this many times its seconds is given up."""


@dataclass(frozen=True, eq=False)
class Member:
    """A pipeline's fitted models, whose calibrated predictions are averaged."""

    models: tuple[Fitted, ...]
    shares: Floats
    calibration: Floats | None = None
    """For classes, the weights of the scores and of the prior."""
    log_prior: Floats | None = None

    def __call__(self, X: Floats) -> Floats:
        pairs = zip(self.shares, self.models, strict=True)
        return np.asarray(sum(share * self.calibrated(model(X)) for share, model in pairs))

    def calibrated(self, scores: Floats) -> Floats:
        if self.calibration is None or self.log_prior is None:
            return scores
        return combined(with_prior(scores, self.log_prior), self.calibration)


@dataclass(frozen=True, eq=False)
class PipelineTrial:
    """The outcome of cross-validating one pipeline on one set of columns."""

    pipeline: Pipeline
    columns: Columns
    status: Literal["scored", "dropped", "too slow", "failed"]
    loss: float = math.inf
    """The mean over the validation rows. It is an estimate if the pipeline was dropped."""
    seconds: float = 0.0
    predictions: Floats | None = None
    """For the validation rows, each by the model that did not learn from it."""
    member: Member | None = None
    course: tuple[int, float] = (1, 1.0)
    """The number of rounds and the factor on the learning rate, so that a refit matches them."""
    failure: str = ""
    share_done: float = 1.0
    """The share of the folds that were fitted."""

    @property
    def whole_seconds(self) -> float:
        """About how long all folds take."""
        return self.seconds / self.share_done


@dataclass(frozen=True, eq=False)
class Evaluate:
    """A job that cross-validates a pipeline, as long as it may still match the losses in `bar`."""

    pipeline: Pipeline
    columns: Columns
    seconds: float = math.inf
    bar: Floats | None = None

    def __call__(self, data: Data) -> PipelineTrial:
        clock, stopping, truth, n = Clock(self.seconds), Stopping(), data.truth, len(data.folds)
        columns, models, scores = np.array(self.columns), list[Fitted](), list[Floats]()

        def after_fold(k: int) -> PipelineTrial:
            fold, share = data.folds[k], clock.share(0.9 / (n - k))
            models.append(fit(data, self.pipeline, columns, fold, stopping, share))
            scores.append(_finite(models[-1](data.X[fold[1]])))
            member = _member(data, models, np.vstack(scores), truth)
            predictions = member.calibrated(np.vstack(scores))
            losses = row_losses(truth[: len(predictions)], predictions)
            trial = PipelineTrial(
                self.pipeline, self.columns, "scored", self._mean(losses), clock.elapsed
            )
            if k + 1 < n and self.bar is not None:
                cut = replace(trial, share_done=(k + 1) / n)
                behind = paired_z(losses - self.bar[: len(losses)])
                if len(losses) >= _FEWEST_TO_RACE and behind > _BEATEN:
                    return replace(cut, status="dropped")
                if cut.whole_seconds > _PATIENCE * self.seconds:
                    return replace(cut, status="too slow", loss=math.inf)
            course = stopping.best, stopping.rate_factor or 1.0
            return replace(trial, predictions=predictions, member=member, course=course)

        return run_folds(after_fold, n, lambda done: any(t.member is None for t in done))[0][-1]

    def outcome(self, result: PipelineTrial | Failure) -> PipelineTrial:
        if isinstance(result, PipelineTrial):
            return result
        trial = PipelineTrial(self.pipeline, self.columns, "failed", failure=result.cause)
        if result.timed_out:
            return replace(trial, status="too slow", seconds=2 * min(self.seconds, 1e9))
        return trial

    def _mean(self, losses: Floats) -> float:
        """Estimate the mean loss on all rows, if the gap to `bar` stays as it is so far."""
        harder = 0 if self.bar is None else self.bar.mean() - self.bar[: len(losses)].mean()
        return float(losses.mean() + harder)


@dataclass(frozen=True, eq=False)
class Refit:
    """A job that fits a pipeline on all rows of `data`, or else of the worker's own data."""

    pipeline: Pipeline
    columns: Columns
    course: tuple[int, float]
    data: Data | None = None

    def __call__(self, data: Data) -> Fitted:
        data, stopping = self.data or data, Stopping(*self.course)
        rows, clock = np.arange(len(data.y)), Clock()
        fitted = fit(data, self.pipeline, np.array(self.columns), (rows, rows[:0]), stopping, clock)
        _finite(fitted(data.X[:100]))
        return fitted


def _finite(predictions: Floats) -> Floats:
    if not np.isfinite(predictions).all():
        raise ArithmeticError("the predictions are not finite")
    return predictions


def _member(data: Data, models: list[Fitted], scores: Floats, truth: Floats) -> Member:
    shares = np.full(len(models), 1 / len(models))
    if not data.n_classes:
        return Member(tuple(models), shares)
    # A penalty in step with the rows seen so far keeps the first folds comparable with the bar.
    prior, start, penalty = data.log_prior, np.array([1.0, 0]), len(scores) / len(truth)
    weights = fit_weights(with_prior(scores, prior), truth[: len(scores)], start, penalty)
    if weights[0] < _LEAST_TRUST:  # On few rows the folds mirror each other, which is no signal.
        weights = np.array([_LEAST_TRUST, 1])
    return Member(tuple(models), shares, weights, prior)
