"""Least squares on all rows of a partitioned table, from sums over the partitions.

A least squares fit depends only on the means and covariances of its columns and targets. Two
passes sum those. They are then turned into a few made-up rows that have exactly these means and
covariances, on which every fit, test and search runs as it does on a table in memory.
"""

from __future__ import annotations

import functools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.table import Table
from fsconstraints.data.target import Target
from fsconstraints.evaluation.linear.coding import MOST_LEVELS, Coding
from fsconstraints.evaluation.linear.model import LinearModels
from fsconstraints.evaluation.linear.weights import counted_rows
from fsconstraints.runtime.clock import progress

_MOST_COLUMNS = 4000
_CONSTANT = 1e-13
"""A column whose variance is under this share of its mean square counts as constant."""


def summed_least_squares(
    dataset: Dataset, coding: str, weights: Floats | None
) -> SummedLeastSquares | None:
    """The sums of all training rows, if the table has a sample and its model needs only sums.

    `weights` has one for each row of the dataset, and must be the same in every call.
    """
    width = np.clip(dataset.table.levels, 1, MOST_LEVELS).sum()
    is_least_squares = dataset.task == "regression" and coding == "plain"
    if not (dataset.is_sampled and is_least_squares and width <= _MOST_COLUMNS):
        return None
    found: SummedLeastSquares = dataset.derived.setdefault(
        SummedLeastSquares, SummedLeastSquares(dataset, weights)
    )
    return found


class _Sums(NamedTuple):
    """What the passes found for all features. The targets follow the coding's columns."""

    gaps: Floats
    levels: dict[int, Floats]
    coding: Coding
    units: Floats
    means: Floats
    """In those units."""
    covariances: Floats
    spreads: Floats
    """The standard deviations, or 0 for a constant."""
    total_weight: float


class SummedLeastSquares:
    """Gives the linear models of any features. The passes are made once, when first needed."""

    def __init__(self, dataset: Dataset, weights: Floats | None) -> None:
        self._table, self._target, self._weights = dataset.table, dataset.target, weights
        self._rows = dataset.all_train

    def models(
        self, features: Ints, used: Ints, ridge: float, output: int | None = None
    ) -> LinearModels:
        """As `LinearModels.of`, for a table of these features. `used` are places among them.

        With an `output`, the models are those of that one of several targets.
        """
        sums, is_number = self._sums, self._table.levels[features[used]] == 0
        levels = {at: sums.levels[features[at]] for at in used[~is_number].tolist()}
        numbers = used[is_number]
        coding = Coding.outline(len(features), numbers, sums.gaps[features[numbers]], levels)
        owner = np.repeat(np.arange(len(features)), np.diff(coding.start))
        columns = np.arange(len(owner)) + (sums.coding.start[features] - coding.start[:-1])[owner]
        targets = np.arange(sums.coding.start[-1], len(sums.means))
        targets = targets if output is None else targets[[output]]
        at, width = np.append(columns, targets), len(columns)
        spreads = sums.spreads[at] * np.append(np.isin(owner, used), np.ones(len(targets)))
        coding.units[:], coding.centres[:] = sums.units[columns], sums.means[columns]
        coding.spreads[:] = np.where(spreads[:width] > 0, spreads[:width], np.inf)

        rows = _standard_rows(sums.covariances[np.ix_(at, at)], spreads)
        Y = ((sums.means[targets] + spreads[width:] * rows[width:].T) * sums.units[targets]).T
        table = Table(list(rows[:width]), np.zeros(width, np.int64), rows.shape[1])
        target = Target(Y[0], several=Y if len(Y) > 1 else None)
        models, total = LinearModels.of(table, target, np.arange(width), None), sums.total_weight
        design = models.design._replace(
            total_rows=total, start=coding.start, owner=owner, ridge=ridge / total
        )
        return replace(models, design=design, coding=coding)

    @functools.cached_property
    def _sums(self) -> _Sums:
        progress.info("Summing the rows for least squares")
        given = None if self._weights is None else self._weights[self._rows]
        counted, own, repeats = counted_rows(len(self._rows), given)
        rows, by_row, total = self._rows[counted], () if given is None else (own,), own.sum()
        del counted, own
        table, outputs = self._table.take(rows), self._target.outputs[:, rows]

        units, centres = table.rough_scales()
        moments = table.summed(functools.partial(_moments, units, centres), *by_row)
        gaps, numbers = moments[int(repeats)], np.flatnonzero(table.levels == 0)
        levels = table.level_counts(np.flatnonzero(table.levels), *by_row)
        coding = Coding.outline(len(units), numbers, gaps[numbers], levels)
        centres += moments[3] / np.maximum(moments[2], 1e-300)  # A gap gets this mean.
        coding.centres[:], first = 0, coding.start[numbers]
        coding.units[first], coding.centres[first] = units[numbers], centres[numbers]

        units, centres = Table(outputs, np.zeros(len(outputs), np.int64), len(rows)).rough_scales()
        work = functools.partial(_products, coding, units, centres)
        products = table.summed(work, outputs.T, *by_row) / total
        ones = coding.start[-1]
        means, squares = (np.delete(each, ones) for each in (products[ones], np.diag(products)))
        covariances = np.delete(np.delete(products, ones, 0), ones, 1) - np.outer(means, means)
        varies = np.diag(covariances) > np.maximum(_CONSTANT * squares, 1e-30)
        return _Sums(
            gaps, levels, coding, np.append(coding.units, units),
            np.append(coding.centres, centres) + means, covariances,
            np.sqrt(np.diag(covariances) * varies), float(total),
        )  # fmt: skip


def _moments(units: Floats, centres: Floats, table: Table, weights: Floats | None = None) -> Floats:
    """For each column: its gaps, their weight, the weight of its values, and their weighted sum."""
    weights = np.ones(table.n_rows) if weights is None else weights
    values = table.block(np.arange(len(units)))
    values /= units[:, None]
    values -= centres[:, None]
    gaps, lost = np.zeros((2, len(units)))
    if (missing := ~np.isfinite(values)).any():
        values[missing], gaps, lost = 0, missing.sum(axis=1), missing @ weights
    return np.array([gaps, lost, weights.sum() - lost, values @ weights])


def _products(
    coding: Coding,
    units: Floats,
    centres: Floats,
    table: Table,
    outputs: Floats,
    weights: Floats | None = None,
) -> Floats:
    """The weighted inner products of the coded columns, a column of ones, and the targets."""
    X, Y = coding(table), (outputs / units - centres).T
    if weights is not None:
        X, Y = X * np.sqrt(weights), Y * np.sqrt(weights)
    cross = Y @ X.T
    return np.block([[X @ X.T, cross.T], [cross, Y @ Y.T]])


def _standard_rows(covariances: Floats, spreads: Floats) -> Floats:
    """Rows whose columns have mean 0, variance 1 and the correlations of these covariances.

    As everywhere, the array has a row for each column. A column without a spread has zeros.
    """
    scales = np.divide(1, spreads, out=np.zeros(len(spreads)), where=spreads > 0)
    values, vectors = np.linalg.eigh(covariances * np.outer(scales, scales))
    root = vectors * np.sqrt(np.maximum(values, 0)) * (spreads > 0)[:, None]
    return np.asarray(np.hstack([root, -root]) * math.sqrt(len(root)))
