"""Chooses the rows on which the quick models are fitted."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.splits import sampling_chances
from fsconstraints.evaluation.quick.sample import Sample
from fsconstraints.evaluation.quick.scores import QuickScores

_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 30_000, 12_000_000, 2000
_ROWS_TESTED = 900
"""Cross-validation is repeated, up to three times, until about so many rows have been tested."""


def quick_scores(
    dataset: Dataset,
    weights: Floats | None,
    features: Ints,
    most: int = _MOST_ROWS,
    columns: Sequence[int] | None = None,
) -> QuickScores:
    """The quick models on at most about `most` rows. Too few rows to split raise `Error`.

    With `columns`, the table has only those, and `features` are places among them.
    """
    table, target, design = dataset.table, dataset.target, dataset.design
    if columns is None:
        most = min(most, max(_MOST_CELLS // max(len(features), 1), _FEWEST_ROWS))
    else:
        table = table.pick(columns)
    if dataset.n_rows > most or (weights is not None and not weights.all()):
        rows, weights = _thinned(dataset, weights, most)
        table, target, design = table.take(rows), target.take(rows), design.take(rows)
    repeats = min(max(round(_ROWS_TESTED / table.n_rows), 1), 3)
    sample = Sample.of(table, target, design, weights, features, dataset.random_state, repeats)
    return QuickScores(sample, dataset.n_jobs)


def _thinned(dataset: Dataset, weights: Floats | None, most: int) -> tuple[Ints, Floats]:
    """About `most` rows that have weight. Rare classes keep more rows, at a lower weight."""
    weights = np.ones(dataset.n_rows) if weights is None else weights
    counted = int(np.count_nonzero(weights))
    chances = sampling_chances(dataset.target.strata, dataset.n_rows, most, counted)
    drawn = np.random.default_rng(dataset.random_state).random(dataset.n_rows) < chances
    rows = np.flatnonzero(drawn & (weights > 0))
    return rows, weights[rows] / np.minimum(chances[rows], 1)
