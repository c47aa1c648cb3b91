"""Whether new features help a model on rows that their search never saw.

A gate's `scores` have a row for each choice of formulas, and a column for each of the fold's
`draws`. Higher is better.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.table import Table
from fsconstraints.engineer.baseline import LinearBaseline
from fsconstraints.engineer.finishing import finished
from fsconstraints.engineer.sample import SearchRows
from fsconstraints.engineer.trees import Tree
from fsconstraints.evaluation.boosting import boost
from fsconstraints.evaluation.intervals import bootstrap_rows
from fsconstraints.evaluation.model import ModelEvaluator
from fsconstraints.evaluation.spec import ModelScore
from fsconstraints.runtime.clock import Clock
from fsconstraints.runtime.silence import quietly

Choices = Sequence[Sequence[Tree]]

_DRAWS = 100
_ROUNDS, _FEWEST_ROUNDS, _MOST_TREES, _TOTAL_RATE = 60, 15, 180, 5.0
"""Each class has trees of its own, so many classes get fewer rounds at a higher rate."""


@dataclass(frozen=True, eq=False)
class Fold:
    """Training and test rows, and the sample of them that a search and a gate work on."""

    train: Ints
    """In random order. The sample has the first of them."""
    test: Ints
    sample: SearchRows
    seed: int
    units: Ints
    """Each test row's unit. Rows of one group, or near in time, are not independent."""
    beside: Callable[[Sequence[Tree], Ints], list[int]]
    """Gives the columns that the rules allow beside some formulas, favouring them as ranked."""

    def columns(self, trees: Sequence[Tree]) -> list[int]:
        """The table's columns that the rules leave a model with these formulas."""
        return self.beside(trees, self.sample.ranked)

    def draws(self) -> list[Ints]:
        """Positions among the test rows: first all of them, then bootstrap samples."""
        rows, rng = np.arange(len(self.test)), np.random.default_rng(self.seed)
        units = self.units if self.units.max() >= 2 else rows
        return [rows, *islice(bootstrap_rows(units, rng), _DRAWS)]


def linear_scores(fold: Fold, trees: Sequence[Tree], clock: Clock | None = None) -> Floats:
    """Score a constant, and linear models of the formulas alone and with the table."""
    sample, n = fold.sample, fold.sample.n_train
    designs = sample.bare().design([]), sample.bare().design(trees), sample.design(trees)
    Y = sample.Y[:n]
    predicted = np.array(
        [LinearBaseline(each[:, :n], Y, clock).predict(each[:, n:]) for each in designs]
    )
    return _by_draw(((predicted - sample.Y[n:]) ** 2).sum(axis=2), fold)


def _by_draw(squared_errors: Floats, fold: Fold) -> Floats:
    """Return the share of the target's variance that is explained, on each of the draws."""
    variance = fold.sample.Y.var(axis=0).sum() or 1.0
    means = [squared_errors[:, draw].mean(axis=1) for draw in fold.draws()]
    return np.asarray(1 - np.column_stack(means) / variance)


class LinearGate:
    """Scores formulas by ridge or logistic regression."""

    metric = "R2 of a linear model"

    def scores(self, fold: Fold, choices: Choices, clock: Clock) -> Floats:
        sample, n, errors = fold.sample, fold.sample.n_train, []
        for trees in choices:
            clock.check()
            allowed = np.r_[np.isin(sample.owners, fold.columns(trees)), np.ones(len(trees), bool)]
            design = sample.design(trees, outliers=True)[allowed]
            predicted = LinearBaseline(design[:, :n], sample.Y[:n], clock).predict(design[:, n:])
            errors.append(np.square(predicted - sample.Y[n:]).sum(axis=1))
        return _by_draw(np.array(errors), fold)


class TreeGate:
    """Scores formulas by LightGBM, whose finer bins show what the search's quick trees cannot."""

    metric = "R2 of boosted trees"

    def scores(self, fold: Fold, choices: Choices, clock: Clock) -> Floats:
        errors, Y = [], fold.sample.Y[fold.sample.n_train :]
        for trees in choices:
            clock.check()
            predicted = self._predicted(fold, trees).reshape(len(Y), -1)
            errors.append(np.square(predicted - Y).sum(axis=1))
        return _by_draw(np.array(errors), fold)

    def _predicted(self, fold: Fold, trees: Sequence[Tree]) -> Floats:
        sample, n = fold.sample, fold.sample.n_train
        train, test = np.split(np.arange(len(sample.Y)), [n])
        allowed = np.flatnonzero(np.isin(list(sample.names), fold.columns(trees)))
        if not (values := [*sample.table.block(allowed), *sample.block(trees)]):
            return np.tile(sample.Y[:n].mean(axis=0), (len(test), 1))
        levels = np.r_[sample.table.levels[allowed], np.zeros(len(trees), np.int64)]
        table, outputs = Table(values, levels, len(sample.Y)), sample.Y.shape[1]
        rounds = min(_ROUNDS, max(_FEWEST_ROUNDS, _MOST_TREES // outputs))
        model = boost(
            table, sample.target, train, rounds, fold.seed, learning_rate=_TOTAL_RATE / rounds,
            num_leaves=15, min_data_in_leaf=min(20, max(1, n // 10)), lambda_l2=1.0,
        )  # fmt: skip
        return model(table.take(test))


class ModelGate:
    """Scores formulas by the user's model, on the table as that model will get it."""

    def __init__(self, spec: ModelScore, dataset: Dataset) -> None:
        self._spec, self._dataset = spec, dataset
        evaluator = ModelEvaluator(dataset, spec)
        self.metric = f"{evaluator.metric(dataset.train).name} of {evaluator.name}"

    def scores(self, fold: Fold, choices: Choices, clock: Clock) -> Floats:
        found = []
        for trees in choices:
            clock.check()
            with quietly():  # They would come once for each fit.
                found.append(self._scores(fold, trees))
        self._check_columns_reach_model(choices, found)
        return np.array(found)

    def _check_columns_reach_model(self, choices: Choices, found: Sequence[list[float]]) -> None:
        from sklearn.compose import ColumnTransformer

        steps = [step for _, step in getattr(self._spec.estimator, "steps", ())]
        drops = any(isinstance(s, ColumnTransformer) and s.remainder == "drop" for s in steps)
        if drops and len(set(map(len, choices))) > 1 and all(each == found[0] for each in found):
            raise Error(
                "The pipeline scores the same with and without new columns. Give its "
                'ColumnTransformer remainder="passthrough", or a scaler as the remainder.'
            )

    def _scores(self, fold: Fold, trees: Sequence[Tree]) -> list[float]:
        dataset, rows = self._dataset, np.r_[fold.train, fold.test]
        table = pd.DataFrame(dataset.original(dataset.columns, rows))
        table = table.set_axis(list(dataset.columns), axis=1).reset_index(drop=True)
        made = finished(trees, dataset, fold.train).compute(table)
        target = pd.Series(dataset.original_target(rows)).infer_objects()
        wider = Dataset(
            pd.concat([table, made], axis=1), target,
            task=dataset.task, random_state=dataset.random_state, n_jobs=dataset.n_jobs,
        )  # fmt: skip
        evaluator = ModelEvaluator(wider, self._spec)
        train, test = np.split(np.arange(len(rows)), [len(fold.train)])
        plain = [dataset.names[j] for j in fold.columns(trees)]
        features = [wider.names.index(name) for name in (*plain, *made.columns)]
        try:
            evaluation = evaluator.for_set(features, evaluator.metric(test)).evaluate(train, test)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise Error(
                f"{evaluator.name} fails on this table: {error}\nIt and its scoring must suit "
                f"{dataset.task}, and it must itself encode any text and fill any gaps."
            ) from error
        return [evaluation.on_sample(draw) for draw in fold.draws()]
