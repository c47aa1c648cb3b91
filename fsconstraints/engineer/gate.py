"""Whether new features help a model on rows that their search never saw."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error
from fsconstraints.data.dataset import Dataset
from fsconstraints.engineer.finishing import finished
from fsconstraints.engineer.head import Head
from fsconstraints.engineer.network import Contest
from fsconstraints.engineer.sample import Sample
from fsconstraints.engineer.trees import Tree
from fsconstraints.evaluation.spec import ModelScore
from fsconstraints.runtime.clock import Clock
from fsconstraints.runtime.progress import quietly

Choices = Sequence[Sequence[Tree]]

_DRAWS = 40
_REPEATS = 4


@dataclass(frozen=True, eq=False)
class Fold:
    train: Ints
    """In random order. The sample has the first of them."""
    test: Ints
    sample: Sample
    seed: int
    units: Ints
    """Each test row's unit. Rows of one group, or near in time, are not independent."""
    beside: Callable[[Sequence[Tree], Ints], list[int]]
    """As `Sourcing.beside`."""

    def columns(self, trees: Sequence[Tree]) -> list[int]:
        """The table's columns that the rules leave a model with these formulas."""
        return self.beside(trees, self.sample.ranked)

    def draws(self) -> list[Ints]:
        """Positions among the test rows: first all of them, then bootstrap samples."""
        rows, rng = np.arange(len(self.test)), np.random.default_rng(self.seed)
        units = self.units if self.units.max() >= 2 else rows
        copies = rng.multinomial(n := units.max() + 1, np.full(n, 1 / n), _DRAWS)
        return [rows, *(rows.repeat(each[units]) for each in copies)]


class Gate(Protocol):
    metric: str

    def scores(self, fold: Fold, choices: Choices, clock: Clock) -> Floats:
        """For each choice of formulas and each of the fold's draws. Higher is better."""


def lead(scores: Floats, others: Floats) -> float:
    """By how many standard errors the first scores are ahead. NaN if either is undefined."""
    ahead = scores - others
    draws = ahead[1:][np.isfinite(ahead[1:])]
    return float(ahead[0] / (draws.std() + 1e-300)) if len(draws) > 1 else np.nan


def linear_scores(fold: Fold, trees: Sequence[Tree], clock: Clock | None = None) -> Floats:
    """Those of a constant, of the formulas alone, and of the formulas with the table."""
    sample, n = fold.sample, fold.sample.n_train
    designs = sample.bare().design([]), sample.bare().design(trees), sample.design(trees)
    Y = sample.Y[:n]
    predicted = np.array([Head(each[:, :n], Y, clock).predict(each[:, n:]) for each in designs])
    return _by_draw(((predicted - sample.Y[n:]) ** 2).sum(axis=2), fold)


def _by_draw(squared_errors: Floats, fold: Fold) -> Floats:
    """The share of the target's variance that is explained."""
    variance = fold.sample.Y.var(axis=0).sum() or 1.0
    means = [squared_errors[:, draw].mean(axis=1) for draw in fold.draws()]
    return np.asarray(1 - np.column_stack(means) / variance)


class NetworkGate:
    metric = "R2 of a small network"

    def scores(self, fold: Fold, choices: Choices, clock: Clock) -> Floats:
        sample = fold.sample
        width = len(sample.context) + max(map(len, choices))
        tables = np.zeros((len(choices), len(sample.Y), width), np.float32)
        for table, trees in zip(tables, choices, strict=True):
            table[:, : len(sample.context) + len(trees)] = sample.as_given(trees).T
            table[:, np.flatnonzero(~np.isin(sample.owners, fold.columns(trees)))] = 0
        contest = Contest(tables, sample.Y.astype(np.float32), sample.n_train)
        repeats = _REPEATS if sample.n_train < 1000 else _REPEATS // 2
        errors = contest.errors(repeats, np.random.default_rng(fold.seed), clock)
        return _by_draw(errors.astype(np.float64), fold)


class ModelGate:
    """The user's model, on the table as it will get it."""

    def __init__(self, spec: ModelScore, dataset: Dataset) -> None:
        from fsconstraints.evaluation.model import ModelEvaluator

        self._spec, self._dataset = spec, dataset
        judge = ModelEvaluator(dataset, spec)
        self.metric = f"{judge.metric(dataset.train).name} of {judge.name}"

    def scores(self, fold: Fold, choices: Choices, clock: Clock) -> Floats:
        found = []
        for trees in choices:
            clock.check()
            with quietly():  # They would come once for each fit.
                found.append(self._scores(fold, trees))
        self._check_heeded(choices, found)
        return np.array(found)

    def _check_heeded(self, choices: Choices, found: Sequence[list[float]]) -> None:
        from sklearn.compose import ColumnTransformer

        steps = [step for _, step in getattr(self._spec.estimator, "steps", ())]
        drops = any(isinstance(s, ColumnTransformer) and s.remainder == "drop" for s in steps)
        if drops and len(set(map(len, choices))) > 1 and all(each == found[0] for each in found):
            raise Error(
                "The pipeline scores the same with and without new columns. Give its "
                'ColumnTransformer remainder="passthrough", or a scaler as the remainder.'
            )

    def _scores(self, fold: Fold, trees: Sequence[Tree]) -> list[float]:
        from fsconstraints.evaluation.model import ModelEvaluator

        dataset, rows = self._dataset, np.r_[fold.train, fold.test]
        table = pd.DataFrame(dataset.original(dataset.columns, rows))
        table = table.set_axis(list(dataset.columns), axis=1).reset_index(drop=True)
        made = finished(trees, dataset, fold.train).compute(table)
        target = pd.Series(dataset.original_target(rows)).infer_objects()
        wider = Dataset(
            pd.concat([table, made], axis=1), target,
            task=dataset.task, random_state=dataset.random_state, n_jobs=dataset.n_jobs,
        )  # fmt: skip
        judge = ModelEvaluator(wider, self._spec)
        train, test = np.split(np.arange(len(rows)), [len(fold.train)])
        plain = [dataset.names[j] for j in fold.columns(trees)]
        features = [wider.names.index(name) for name in (*plain, *made.columns)]
        try:
            evaluation = judge.for_set(features, judge.metric(test)).evaluate(train, test)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise Error(
                f"{judge.name} fails on this table: {error}\nIt and its scoring must suit "
                f"{dataset.task}, and it must itself encode any text and fill any gaps."
            ) from error
        scores = []
        for draw in fold.draws():
            try:
                scores.append(evaluation.rescore(draw))
            except ValueError:  # A scorer that needs every class.
                scores.append(np.nan)
        return scores
