"""Least squares on all rows of a partitioned table, from sums over the partitions.

A least squares fit depends only on the means and covariances of its columns and targets. Two
passes sum those. They are then turned into a few made-up rows that have exactly these means and
covariances, on which every fit, test and search runs as it does on a table in memory.
"""

from __future__ import annotations

import functools
import math
from dataclasses import replace

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.table import Table
from fsconstraints.data.target import Target
from fsconstraints.evaluation.linear.coding import MOST_LEVELS, Coding
from fsconstraints.evaluation.linear.model import LinearModels
from fsconstraints.evaluation.linear.plan import CodingPlan
from fsconstraints.evaluation.linear.weights import counted_rows

_MOST_COLUMNS = 4000
_CONSTANT = 1e-13
"""A column whose variance is under this share of its mean square counts as constant."""


def fits_all_rows(dataset: Dataset, plan: CodingPlan) -> bool:
    """Whether a table has a sample, and yet its linear models can be fitted to all its rows."""
    width = np.clip(dataset.table.levels, 1, MOST_LEVELS).sum()
    is_least_squares = dataset.task == "regression" and plan.name == "plain"
    return dataset.is_sampled and is_least_squares and bool(width <= _MOST_COLUMNS)


def linear_models(
    table: Table,
    target: Target,
    used: Ints,
    weights: Floats | None,
    ridge: float = 0.0,
    plan: CodingPlan | None = None,
) -> LinearModels:
    """`LinearModels.of` for any table. Rows in partitions are only for `fits_all_rows`."""
    if table.in_memory:
        table.check_dense(len(table.values))
        return LinearModels.of(table, target, used, weights, ridge, plan)
    rows, own, repeats = counted_rows(table.n_rows, weights)
    if len(rows) < table.n_rows:
        table, target = table.take(rows), target.take(rows)
    by_row, total = () if weights is None else (own,), float(own.sum())
    coding = _centred_coding(table, used, by_row, repeats)
    units, centres = Table(list(target.outputs), np.zeros(0, np.int64), len(rows)).rough_scales()
    outputs = target.outputs.T / units - centres
    products = table.summed(functools.partial(_products, coding), outputs, *by_row) / total

    width = coding.start[-1]
    means = np.delete(products[width], width)
    squares = np.delete(np.delete(products, width, axis=0), width, axis=1)
    made_up, spreads = _standard_rows(squares - np.outer(means, means), np.diag(squares))
    Y = ((centres + means[width:])[:, None] + spreads[width:, None] * made_up[width:]) * units[
        :, None
    ]
    models = LinearModels.of(
        Table(list(made_up[:width]), np.zeros(width, np.int64), made_up.shape[1]),
        Target(Y[0], several=Y if len(Y) > 1 else None),
        np.arange(width),
        None,
    )
    owner = np.repeat(np.arange(len(table.values)), np.diff(coding.start))
    design = models.design._replace(
        total_rows=total, start=coding.start, owner=owner, ridge=ridge / total
    )
    coding.centres[:] += means[:width]
    coding.spreads[:] = np.where(spreads[:width] > 0, spreads[:width], np.inf)
    return replace(models, design=design, coding=coding)


def _centred_coding(table: Table, used: Ints, by_row: tuple[Floats, ...], repeats: bool) -> Coding:
    """The plain coding, with each number about its mean, which is what a gap then gets."""
    numbers, sums = used[table.levels[used] == 0], np.zeros((4, 0))
    units = centres = sums[0]
    if len(numbers):
        own = table.pick(numbers.tolist())
        units, centres = own.rough_scales()
        sums = own.summed(functools.partial(_moments, units, centres), *by_row)
    gaps, gap_weights, present, totals = sums
    levels = table.level_counts(used[table.levels[used] > 0], *by_row)
    coding = Coding.outline(len(table.values), numbers, gap_weights if repeats else gaps, levels)
    coding.centres[:], first = 0, coding.start[numbers]
    coding.units[first], coding.centres[first] = (
        units,
        centres + totals / np.maximum(present, 1e-300),
    )
    return coding


def _moments(units: Floats, centres: Floats, table: Table, weights: Floats | None = None) -> Floats:
    """For each number: its gaps, their weight, the weight of its values, and their weighted sum."""
    weights = np.ones(table.n_rows) if weights is None else weights
    values = table.block(np.arange(len(units)))
    values /= units[:, None]
    values -= centres[:, None]
    gaps, lost = np.zeros((2, len(units)))
    if (missing := ~np.isfinite(values)).any():
        values[missing], gaps, lost = 0, missing.sum(axis=1), missing @ weights
    return np.array([gaps, lost, weights.sum() - lost, values @ weights])


def _products(
    coding: Coding, table: Table, outputs: Floats, weights: Floats | None = None
) -> Floats:
    """The weighted inner products of the coded columns, a column of ones, and the targets."""
    columns = np.vstack([coding(table), outputs.T])
    if weights is not None:
        columns *= np.sqrt(weights)
    return np.asarray(columns @ columns.T)


def _standard_rows(covariances: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """Rows whose columns have mean 0, variance 1 and these correlations, and the true spreads.

    As everywhere, the array has a row for each column. A constant has zeros, and a spread of 0.
    """
    variances = np.diag(covariances)
    spreads = np.sqrt(np.where(variances > np.maximum(_CONSTANT * squares, 1e-30), variances, 0))
    scales = np.divide(1, spreads, out=np.zeros(len(spreads)), where=spreads > 0)
    values, vectors = np.linalg.eigh(covariances * np.outer(scales, scales))
    root = vectors * np.sqrt(np.maximum(values, 0)) * (spreads > 0)[:, None]
    return np.hstack([root, -root]) * math.sqrt(len(root)), spreads
