"""Variance inflation factors of numbers and categories.

A feature's factor is 1 / (1 - R²), where R² is the most that the other features explain of it or,
for a category, of any contrast of its levels. Gaps in a number are filled with its mean, whatever
the set, so adding a feature can only raise a factor. A pair with too few shared rows counts as
uncorrelated.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from fsconstraints.core.arrays import Floats, Ints, Numbers
from fsconstraints.data.association import DIGITS, FEWEST_SHARED, Overlap, centred
from fsconstraints.data.products import Terms, summed_pairs
from fsconstraints.data.table import Table, Values, level_codes

_LEVELS = 64
_SINGULAR = 1e-11

_Basis = tuple[Values, Floats | None]
"""Numbers with mean 0 and length 1, or a category's codes and a row of contrasts for each level.

Looked up by the codes, the contrasts are centred and orthonormal.
"""


@dataclass(frozen=True, eq=False)
class Gram:
    """The inner products of some features, which give their factors without the table."""

    matrix: Floats
    """Only the lower triangle is filled."""
    owners: Ints
    """The feature of each row. A category has several, and a constant none."""

    def __call__(self, features: Numbers) -> float:
        """The largest factor among these features."""
        rows = np.flatnonzero(np.isin(self.owners, features))
        return Gram(self.matrix[np.ix_(rows, rows)], self.owners[rows]).largest()

    def largest(self) -> float:
        """The largest factor among all its features."""
        widths = Counter(self.owners.tolist()).values()
        if len(widths) < 2:
            return 1.0
        spectrum, vectors = np.linalg.eigh(self.matrix, UPLO="L")
        if spectrum[0] < _SINGULAR:
            return math.inf
        inverse = (vectors / spectrum) @ vectors.T
        factors = [
            inverse[a, a] if b == a + 1 else np.linalg.eigvalsh(inverse[a:b, a:b])[-1]
            for a, b in itertools.pairwise(itertools.accumulate(widths, initial=0))
        ]
        return float(f"{max(factors):.{DIGITS}g}")


class Inflation:
    """Remembers each pair's inner products, so that a set costs no pass over the rows."""

    def __init__(self, table: Table) -> None:
        self._table, self._overlap = table, Overlap(table)
        self._bases: dict[int, _Basis | None] = {}
        self._products: dict[tuple[int, int], Floats | float] = {}

    def __call__(self, features: Numbers) -> float:
        """The largest factor among these features."""
        return self.gram(features).largest()

    def gram(self, features: Numbers) -> Gram:
        """The inner products of these features."""
        bases = {j: basis for j in sorted(map(int, features)) if (basis := self._kept_basis(j))}
        places: dict[int, int | slice] = {}
        owners: list[int] = []
        for j, (_, contrasts) in bases.items():
            start = len(owners)
            owners += [j] * (1 if contrasts is None else contrasts.shape[1])
            places[j] = start if contrasts is None else slice(start, len(owners))
        matrix = np.eye(len(owners))
        for n, i in enumerate(order := list(bases)):
            for j in order[:n]:
                if (i, j) not in self._products:
                    self._products[i, j] = self._product(i, j, bases[i], bases[j])
                matrix[places[i], places[j]] = self._products[i, j]
        return Gram(matrix, np.array(owners, np.int64))

    def _kept_basis(self, j: int) -> _Basis | None:
        if j not in self._bases:
            self._bases[j] = self._basis(j)
        return self._bases[j]

    def _basis(self, j: int) -> _Basis | None:
        """None for a constant."""
        column = self._table.column(j)
        if not column.levels:
            filled = np.nan_to_num(centred(column.values[None])[0])
            return (filled / math.sqrt((filled * filled).sum()), None) if filled.any() else None
        codes = level_codes(column.values, _LEVELS)
        return (codes, found) if (found := _contrasts(np.bincount(codes))).size else None

    def _product(self, i: int, j: int, own: _Basis, other: _Basis) -> Floats | float:
        thin = any(self._overlap.too_few(np.array([i]), np.array([j])))
        return 0.0 if thin else _product(*own, *other)


class SummedInflation(Inflation):
    """For a partitioned table. One pass sums the products of all pairs, and no column is kept.

    In place of its values, a basis has the feature's terms in those sums.
    """

    @functools.cached_property
    def _sums(self) -> tuple[Ints, Floats, Floats]:
        """The layout of the terms, their centred products, and the rows that features share."""
        terms, every = Terms.of(self._table, _LEVELS), np.arange(len(self._table.values))
        (n, a, b, _, _, ab), shared = summed_pairs(self._table, terms, every, every)
        means = np.diag(a) / np.maximum(np.diag(n), 1)
        means[np.count_nonzero(terms.layout[1] == 0) :] = 0  # Contrasts centre the levels.
        products = ab - a * means - means[:, None] * b + n * np.outer(means, means)
        constant = np.diag(products) <= _SINGULAR * np.diag(ab)
        return terms.layout, products * ~constant, shared

    def _basis(self, j: int) -> _Basis | None:
        (first, levels), squares = self._sums[0][:, j], np.diag(self._sums[1])
        terms = np.arange(first, first + max(levels, 1))
        if not levels:
            return (terms, None) if squares[first] else None
        return (terms, found) if (found := _contrasts(squares[terms])).size else None

    def _product(self, i: int, j: int, own: _Basis, other: _Basis) -> Floats | float:
        _, products, shared = self._sums
        if shared[i, j] < min(FEWEST_SHARED, self._table.n_rows):
            return 0.0
        left, right = (
            np.diag(products)[terms] ** -0.5 if contrasts is None else contrasts
            for terms, contrasts in (own, other)
        )
        return np.asarray(left.T @ products[np.ix_(own[0], other[0])] @ right)


def _contrasts(sizes: Values) -> Floats:
    """Centred and orthonormal contrasts of levels that have these sizes."""
    roots = np.sqrt(sizes)[:, None]
    return np.asarray(np.linalg.qr(roots, mode="complete").Q[:, 1:] / roots)


def _product(a: Values, of_a: Floats | None, b: Values, of_b: Floats | None) -> Floats | float:
    """The inner products of two features, each given with its contrasts."""
    if of_a is None:
        return float((a * b).sum()) if of_b is None else _product(b, of_b, a, of_a)
    if of_b is None:
        return np.bincount(a, b) @ of_a
    cells = np.bincount(a * len(of_b) + b, minlength=len(of_a) * len(of_b))
    return of_a.T @ cells.reshape(len(of_a), -1) @ of_b
