"""Columns that give the target away: its copy under its own name, or under another."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.data.table import Table, encode, type_column
from fsconstraints.data.target import MOST_CLASSES, Target
from fsconstraints.runtime.parallel import by_blocks

_ROUNDS = (48, 0.5), (400, 0.25), (20_000, 0.05)
"""How many rows each round reads, and the largest error with which a column passes it.

An error of 1 is that of a column of noise. Few columns get beyond the first round.
"""

_STRICTER_FOR_QUANTITIES = 5


def is_copy(column: pd.Series[Any], y: pd.Series[Any]) -> bool:
    """Whether a column is the target itself, perhaps relabelled or rescaled."""
    known = y.notna().to_numpy() & column.notna().to_numpy()
    column, y = column[known], y[known]
    (codes, labels), (own_codes, own_labels) = encode(column), encode(y)
    if len(labels) < 2 or not np.array_equal(codes, own_codes):
        return False
    if np.array_equal(labels, own_labels):
        return True
    if len(labels) == 2 and labels.dtype.kind in "iuf" and own_labels.dtype.kind in "biuf":
        # `X["dose"] > 0` inherits the name, yet two doses predict it legitimately.
        return set(labels) == set(own_labels)
    if len(labels) <= min(MOST_CLASSES, len(codes) / 2):
        return True
    # Any two columns of distinct values match one to one, so the order has to match too.
    theirs, own = type_column(column), type_column(y)
    if theirs.levels or own.levels:
        return len(labels) <= len(codes) / 2 or list(map(str, labels)) == list(map(str, own_labels))
    steps = np.diff(own.values[np.argsort(theirs.values)].astype(np.float64))
    shifted = np.isin(own.values, theirs.values).mean() > 0.5  # As a rising series is, in time.
    return bool((steps >= 0).all() or (steps <= 0).all()) and not shifted


def sole_predictors(table: Table, features: Ints, target: Target) -> Ints:
    """Those of the features that alone predict the target almost perfectly.

    With the rows in the order of such a column, neighbours have nearly the same target. That holds
    for any relabelling, scale or pattern of gaps, and needs no model.
    """
    rng = np.random.default_rng(0)
    drawn = rng.choice(table.n_rows, min(table.n_rows, _ROUNDS[-1][0]), replace=False)
    evidence = 5 + math.log2(len(features) + 1)  # More columns give chance more tries.
    for size, error in _ROUNDS:
        if not len(features):
            break
        rows = drawn[:size] if target.classes is None else _balanced(drawn, target.values, size)
        least = evidence if size == _ROUNDS[-1][0] else -math.inf
        features = _passing(table.take(rows), features, target.take(rows), error, least)
    return features


def _balanced(rows: Ints, classes: Floats, size: int) -> Ints:
    """Some of the rows, in their order, with as many of each class as it has to give."""
    order = np.argsort(classes[rows], kind="stable")
    ordered = classes[rows[order]]
    place = np.arange(len(rows)) - ordered.searchsorted(ordered)
    chosen = rows[np.sort(order[np.argsort(place, kind="stable")[:size]])]
    return np.random.default_rng(0).permutation(chosen)


def _passing(table: Table, features: Ints, target: Target, error: float, least: float) -> Ints:
    """The features in whose order the target changes at most `error` times as often as by chance.

    `least` is how many changes between neighbours a column must avoid to count.
    """
    y, n = target.values, table.n_rows
    by_target = np.argsort(y, kind="stable")
    below, up_to = y[by_target].searchsorted(y), y[by_target].searchsorted(y, "right")
    ranks, n_values = (below + up_to) / 2, len(np.unique(y))
    unlike = n - np.mean(up_to - below)  # How often the target changes in a random order.
    final = least > 0

    def is_low(changes: Any, by_chance: Any, needed: Any) -> Flags:
        avoidable = by_chance - needed
        return np.asarray((changes - needed <= error * avoidable) & (avoidable >= least))

    def passes(block: Ints) -> Flags:
        values, coded = table.block(block), table.levels[block] > 0
        values[coded] = np.sin(values[coded])  # The order of the codes is that of the rows.
        order = np.argsort(values, axis=1, kind="stable" if final else None)
        sorts_classes = is_low(_changes(y[order]), unlike, n_values - 1)
        if target.classes is not None:
            return sorts_classes
        jumps = (np.diff(ranks[order]) ** 2).mean(axis=1)
        limit = error / _STRICTER_FOR_QUANTITIES if final else error
        follows = (jumps <= limit * 2 * ranks.var()) & (unlike >= 2 * least)
        # Bands of the target leave more of it open, so they are told by their clean cuts.
        values[np.isnan(values)] = np.inf
        cuts = _changes(np.take_along_axis(values, order, axis=1))
        bands = is_low(_changes(values[:, by_target]), _changes(values), cuts)
        bands &= (cuts >= 1 + final) & (2 * cuts < n)
        return np.asarray(follows | bands | (sorts_classes & (4 * n_values <= n)))

    return features[np.concatenate(by_blocks(passes, features, n, 1))]


def _changes(block: Floats) -> Ints:
    """How many neighbours differ in each row of the block."""
    return np.asarray((block[:, 1:] != block[:, :-1]).sum(axis=1))
