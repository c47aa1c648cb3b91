"""Chooses the columns that models read, where a sparse table has too many to make them dense."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from fsconstraints.core.arrays import Ints
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.table import DENSE_CELLS
from fsconstraints.quality import filters

_MOST_CELLS = 50_000_000
"""Up to this many cells, models read every column, as they do in a dense table."""
_LENGTHS = 100, 2000
_FROM_A_GROUP, _MOST_BUDGETS = 3, 50
_PRICES = 0, 1 / 16, 1 / 8, 1 / 4, 1 / 2


def shortlist_length(dataset: Dataset) -> int | None:
    """How many columns go on the shortlist, or None if the table needs none."""
    length = int(np.clip(DENSE_CELLS // dataset.n_rows, *_LENGTHS))
    width = len(dataset.names)
    is_vast = dataset.table.is_sparse and width > length and dataset.n_rows * width > _MOST_CELLS
    return length if is_vast else None


def shortlist(
    dataset: Dataset,
    features: Ints,
    length: int,
    groups: Iterable[Sequence[int]],
    budgets: Iterable[Mapping[int, float]],
) -> Ints:
    """The features that rank best alone on these rows, by `mi` or by `f`, in sorted order.

    The rules may demand a member of each of the `groups`, so the best few of each are added. Each
    of the `budgets` has the share of it that features use. Where the best features exceed it, the
    best cheaper ones are added too. All this at most doubles the `length`.
    """
    ranks = np.full(len(dataset.names), np.inf)
    for quality in filters.mi, filters.f:
        order = features[np.argsort(-quality(dataset, features).scores[features], kind="stable")]
        ranks[order] = np.minimum(ranks[order], np.arange(len(order)))
    order = features[np.argsort(ranks[features], kind="stable")]
    chosen = set(best := order[:length].tolist())
    smallest_first = sorted(filter(None, groups), key=len)
    of_groups = (sorted(own, key=ranks.__getitem__)[:_FROM_A_GROUP] for own in smallest_first)
    exceeded = (own for own in budgets if sum(own.get(j, 0) for j in best) > 1)
    cheaper = _cheaper(order, itertools.islice(exceeded, _MOST_BUDGETS), max(length // 10, 5))
    for more in itertools.chain(itertools.islice(of_groups, length // 6 + 1), cheaper, of_groups):
        if len(chosen) >= 2 * length:
            break
        chosen.update(j for j in more if ranks[j] < np.inf)
    return np.array(sorted(chosen), np.int64)


def _cheaper(order: Ints, budgets: Iterable[Mapping[int, float]], n: int) -> Iterator[list[int]]:
    """For each budget and each of several prices, the first `n` features that cost no more."""
    for budget in budgets:
        shares = np.array([budget.get(j, 0) for j in order.tolist()])
        for most in _PRICES:
            yield order[shares <= most][:n].tolist()
