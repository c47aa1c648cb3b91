"""Cuts a measure on pairs of features into tiles whose sums fit in memory."""

from __future__ import annotations

import math

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.pairwise import Block, Pairwise
from fsconstraints.data.table import Table

_MOST_AT_ONCE = 2000


def measured_now(pairs: Pairwise) -> Pairwise:
    """Make the passes for all pairs, so that they take none of a search's time limit.

    With thousands of features, tiles are still computed only when a search reads them.
    """
    if pairs.n <= _MOST_AT_ONCE:
        pairs.among(np.arange(pairs.n))
    return pairs


class Tiles:
    """A `Block` that calls `compute` on parts of the pairs.

    A pair of features needs the product of their `widths` in cells, and a tile has about
    `most_cells`. In a partitioned table each tile costs a pass, so the tiles are fixed squares
    that are computed once. A sparse table computes only the pairs that are asked for.
    """

    def __init__(self, table: Table, widths: Ints, most_cells: int, compute: Block) -> None:
        self._fixed, self._widths = not table.is_sparse, widths
        self._most, self._compute = most_cells, compute
        self._tiles = _runs(widths, math.isqrt(most_cells))
        self._known: dict[tuple[int, int], Floats] = {}

    def __call__(self, rows: Ints, columns: Ints) -> Floats:
        out = np.empty((len(rows), len(columns)))
        if self._fixed:
            for a, down in _grouped(self._tiles[rows]):
                for b, across in _grouped(self._tiles[columns]):
                    top, left = self._tiles.searchsorted([a, b])
                    at = np.ix_(rows[down] - top, columns[across] - left)
                    out[np.ix_(down, across)] = self._tile(a, b)[at]
            return out
        widest = self._most // int(self._widths[rows].max(initial=1))
        for _, across in _grouped(_runs(self._widths[columns], widest)):
            height = self._most // int(self._widths[columns[across]].sum())
            for _, down in _grouped(_runs(self._widths[rows], height)):
                out[down[0] : down[-1] + 1, across[0] : across[-1] + 1] = self._compute(
                    rows[down], columns[across]
                )
        return out

    def _tile(self, a: int, b: int) -> Floats:
        """Of a tile on the diagonal, only the upper triangle need be right."""
        if a > b:
            return self._tile(b, a).T
        if (a, b) not in self._known:
            found = self._compute(*(np.flatnonzero(self._tiles == k) for k in (a, b)))
            self._known[a, b] = np.triu(found) + np.triu(found, 1).T if a == b else found
        return self._known[a, b]


def _runs(widths: Ints, most: int) -> Ints:
    """Number runs of neighbours whose widths add up to about `most`."""
    return np.asarray((np.cumsum(widths) - widths) // max(most, 1))


def _grouped(numbers: Ints) -> list[tuple[int, Ints]]:
    return [(k, np.flatnonzero(numbers == k)) for k in np.unique(numbers).tolist()]
