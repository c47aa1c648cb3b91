"""The work that a worker does: cross-validate a pipeline, or fit it again on all rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.target import Target
from fsconstraints.evaluation import metrics
from fsconstraints.evaluation.metrics import Weights
from fsconstraints.evaluation.model import SetEvaluator
from fsconstraints.evaluation.named import Predict
from fsconstraints.rl.automl.combining import combined, fit_weights, row_losses, with_prior
from fsconstraints.rl.automl.fitting import Data, Fitted, fit
from fsconstraints.rl.automl.space import Pipeline
from fsconstraints.rl.automl.training_set import Stopping
from fsconstraints.rl.automl.workers import Failure
from fsconstraints.runtime.clock import Clock

Columns = tuple[int, ...]
"""Positions in the data's matrix."""

_FEWEST_TO_RACE = 50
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
class Trial:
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
    """The rounds and the rate_factor that a refit is to repeat."""
    failure: str = ""


@dataclass(frozen=True, eq=False)
class Evaluate:
    """Fold by fold, for as long as the pipeline may still match the losses in `bar`."""

    pipeline: Pipeline
    columns: Columns
    seconds: float = math.inf
    bar: Floats | None = None

    def __call__(self, data: Data) -> Trial:
        clock, truth, scores = Clock(self.seconds), data.truth, list[Floats]()
        learner = _Learner(data, self.pipeline, np.array(self.columns), Stopping(), clock, [])
        metric = metrics.ACCURACY if data.n_classes else metrics.NEGATIVE_MAE
        case = SetEvaluator(learner, Target(data.y), None, metric)
        for done, fold in enumerate(data.folds, 1):
            predicted = _finite(case.evaluate(*fold).predictions)
            scores.append(predicted.reshape(len(predicted), -1))
            member = _member(data, learner.models, np.vstack(scores), truth)
            predictions = member.calibrated(np.vstack(scores))
            losses = row_losses(truth[: len(predictions)], predictions)
            trial = Trial(self.pipeline, self.columns, "dropped", self._mean(losses), clock.elapsed)
            if done < len(data.folds) and self.bar is not None:
                if _is_beaten(losses, self.bar):
                    return trial
                if clock.elapsed * len(data.folds) / done > _PATIENCE * self.seconds:
                    return replace(trial, status="too slow", loss=math.inf)
        course = learner.stopping.best, learner.stopping.rate_factor or 1.0
        return replace(
            trial, status="scored", predictions=predictions, member=member, course=course
        )

    def outcome(self, result: Trial | Failure) -> Trial:
        if isinstance(result, Trial):
            return result
        trial = Trial(self.pipeline, self.columns, "failed", failure=result.cause)
        return replace(trial, status="too slow") if result.timed_out else trial

    def _mean(self, losses: Floats) -> float:
        """Over all rows, supposing that it stays as far from the bar as it is."""
        harder = 0 if self.bar is None else self.bar.mean() - self.bar[: len(losses)].mean()
        return float(losses.mean() + harder)


def _is_beaten(losses: Floats, bar: Floats) -> bool:
    behind = losses - bar[: len(losses)]
    error = behind.std() / math.sqrt(len(behind))
    return len(losses) >= _FEWEST_TO_RACE and bool(behind.mean() > 1.3 * error)


@dataclass(frozen=True, eq=False)
class Refit:
    """On all rows of `data`, or else of the worker's own."""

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


@dataclass(frozen=True, eq=False)
class _Learner:
    """A pipeline as the model evaluator takes it, for each fold in turn. It keeps the models."""

    data: Data
    pipeline: Pipeline
    columns: Ints
    stopping: Stopping
    clock: Clock
    models: list[Fitted]

    def predictor(self, train: Ints, weights: Weights) -> Predict:
        data, folds = self.data, self.data.folds[len(self.models) :]
        clock = self.clock.share(0.9 / len(folds))
        model = fit(data, self.pipeline, self.columns, (train, folds[0][1]), self.stopping, clock)
        self.models.append(model)
        return lambda rows: model(data.X[rows]) if data.n_classes else model(data.X[rows])[:, 0]


def _finite(predictions: Floats | None) -> Floats:
    if predictions is None or not np.isfinite(predictions).all():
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
