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
from fsconstraints.engineer.evolution import HIDDEN
from fsconstraints.engineer.finishing import finished
from fsconstraints.engineer.merit import LinearBaseline
from fsconstraints.engineer.sample import SearchRows
from fsconstraints.engineer.trees import Tree
from fsconstraints.evaluation.intervals import bootstrap_rows
from fsconstraints.evaluation.model import ModelEvaluator
from fsconstraints.evaluation.network import NetworkStack, Singles
from fsconstraints.evaluation.spec import ModelScore
from fsconstraints.runtime.clock import Clock
from fsconstraints.runtime.progress import quietly

Choices = Sequence[Sequence[Tree]]

_DRAWS, _REPEATS = 40, 4
_PATIENCE, _EPOCHS = 10, 200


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


class NetworkGate:
    """Scores formulas by a small network, where the user has named no model."""

    metric = "R2 of a small network"

    def scores(self, fold: Fold, choices: Choices, clock: Clock) -> Floats:
        sample = fold.sample
        width = len(sample.context) + max(map(len, choices))
        tables = np.zeros((len(choices), len(sample.Y), width), np.float32)
        for table, trees in zip(tables, choices, strict=True):
            table[:, : len(sample.context) + len(trees)] = sample.design(trees, outliers=True).T
            table[:, np.flatnonzero(~np.isin(sample.owners, fold.columns(trees)))] = 0
        repeats = _REPEATS if sample.n_train < 1000 else _REPEATS // 2
        Y, rng = sample.Y.astype(np.float32), np.random.default_rng(fold.seed)
        errors = network_errors(tables, Y, sample.n_train, repeats, rng, clock)
        return _by_draw(errors.astype(np.float64), fold)


def network_errors(
    tables: Singles, Y: Singles, n_train: int, repeats: int, rng: np.random.Generator, clock: Clock
) -> Singles:
    """Return each table's error on each row after `n_train`, over `repeats` early-stopped networks.

    Every table gets the same starting weights, batches and stopping rows.
    """
    repeat = np.tile(np.arange(repeats), len(tables))
    orders = rng.permuted(np.tile(np.arange(n_train), (repeats, 1)), axis=1)[repeat]
    stopping, training = np.split(orders, [max(1, n_train // 5)], axis=1)
    networks = NetworkStack(len(repeat), (tables.shape[2], *HIDDEN, Y.shape[1]), rng)
    networks.select(repeat)
    X, active = tables.repeat(repeats, axis=0), np.arange(len(repeat))
    lowest, since = np.full(len(repeat), np.inf), np.zeros(len(repeat), np.int64)
    errors = np.zeros((len(repeat), len(Y) - n_train), np.float32)
    for _ in range(_EPOCHS):
        clock.check()
        networks.epoch(X, Y, training[active])
        first = networks.first_layer(X[np.arange(len(X))[:, None], stopping[active]])
        loss = networks.errors(first, Y[stopping[active]]).mean(axis=1)
        since[active] = np.where(loss < 0.999 * lowest[active], 0, since[active] + 1)
        if (better := loss < lowest[active]).any():
            tested = networks.errors(networks.first_layer(X[:, n_train:]), Y[n_train:])
            errors[active[better]], lowest[active[better]] = tested[better], loss[better]
        if not (going := since[active] < _PATIENCE).any():
            break
        if not going.all():
            networks.select(going)
            X, active = X[going], active[going]
    return np.asarray(errors.reshape(len(tables), repeats, -1).mean(axis=1))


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
