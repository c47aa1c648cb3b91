"""Chooses the columns that models read, where a sparse table has too many to make them dense."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from fsconstraints.core.arrays import Ints
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.table import DENSE_CELLS
from fsconstraints.quality import filters

_MOST_CELLS = 50_000_000
"""Up to this many cells, models read every column, as they do in a dense table."""
_LENGTHS = 100, 2000
_FROM_A_GROUP = 3


def shortlist_length(dataset: Dataset) -> int | None:
    """How many columns go on the shortlist, or None if the table needs none."""
    length = int(np.clip(DENSE_CELLS // dataset.n_rows, *_LENGTHS))
    width = len(dataset.names)
    is_vast = dataset.table.is_sparse and width > length and dataset.n_rows * width > _MOST_CELLS
    return length if is_vast else None


def shortlist(
    dataset: Dataset, features: Ints, length: int, groups: Iterable[Sequence[int]]
) -> Ints:
    """The features that rank best alone on these rows, by `mi` or by `f`, in sorted order.

    The rules may demand a member of each of the `groups`. So the best few of each are added, and
    the smallest groups go first.
    """
    ranks = np.full(len(dataset.names), np.inf)
    for quality in filters.mi, filters.f:
        order = features[np.argsort(-quality(dataset, features).scores[features], kind="stable")]
        ranks[order] = np.minimum(ranks[order], np.arange(len(order)))
    chosen = set(features[np.argsort(ranks[features], kind="stable")[:length]].tolist())
    for group in sorted(filter(None, groups), key=len):
        if len(chosen) < 2 * length:
            best = sorted(group, key=ranks.__getitem__)[:_FROM_A_GROUP]
            chosen.update(j for j in best if ranks[j] < np.inf)
    return np.array(sorted(chosen), np.int64)
