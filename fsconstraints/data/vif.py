"""Variance inflation factors of numbers and categories.

A feature's factor is 1 / (1 - R²), where R² is the most that the other features explain of it or,
for a category, of any contrast of its levels. Gaps in a number are filled with its mean, whatever
the set, so adding a feature can only raise a factor. A pair with too few shared rows counts as
uncorrelated.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from fsconstraints.core.arrays import Floats, Ints, Numbers
from fsconstraints.data.association import DIGITS, Overlap, centred
from fsconstraints.data.table import Table, level_codes

_LEVELS = 64
_SINGULAR = 1e-11


@dataclass(frozen=True, eq=False)
class _Number:
    values: Floats
    """Mean 0 and length 1."""


@dataclass(frozen=True, eq=False)
class _Category:
    codes: Ints
    contrasts: Floats
    """A row for each level. Looked up by `codes`, the columns are centred and orthonormal."""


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
        self._bases: dict[int, _Number | _Category | None] = {}
        self._products: dict[tuple[int, int], Floats | float] = {}

    def __call__(self, features: Numbers) -> float:
        """The largest factor among these features."""
        return self.gram(features).largest()

    def gram(self, features: Numbers) -> Gram:
        """The inner products of these features."""
        bases = {j: basis for j in sorted(map(int, features)) if (basis := self._basis(j))}
        places: dict[int, int | slice] = {}
        owners: list[int] = []
        for j, basis in bases.items():
            size, width = len(owners), 1 if isinstance(basis, _Number) else basis.contrasts.shape[1]
            places[j] = size if isinstance(basis, _Number) else slice(size, size + width)
            owners += [j] * width
        matrix = np.eye(len(owners))
        for n, i in enumerate(order := list(bases)):
            for j in order[:n]:
                if (i, j) not in self._products:
                    thin = any(self._overlap.too_few(np.array([i]), np.array([j])))
                    self._products[i, j] = 0.0 if thin else _product(bases[i], bases[j])
                matrix[places[i], places[j]] = self._products[i, j]
        return Gram(matrix, np.array(owners, np.int64))

    def _basis(self, j: int) -> _Number | _Category | None:
        if j not in self._bases:
            make = _category if self._table.levels[j] else _number
            self._bases[j] = make(self._table.block([j])[0])
        return self._bases[j]


def _number(values: Floats) -> _Number | None:
    filled = np.nan_to_num(centred(values[None])[0])
    return _Number(filled / math.sqrt((filled * filled).sum())) if filled.any() else None


def _category(values: Floats) -> _Category | None:
    codes = level_codes(values, _LEVELS)
    roots = np.sqrt(np.bincount(codes))[:, None]
    contrasts = np.linalg.qr(roots, mode="complete").Q[:, 1:] / roots
    return _Category(codes, contrasts) if contrasts.size else None


def _product(a: _Number | _Category, b: _Number | _Category) -> Floats | float:
    if isinstance(a, _Number):
        return float((a.values * b.values).sum()) if isinstance(b, _Number) else _product(b, a)
    if isinstance(b, _Number):
        return np.bincount(a.codes, b.values) @ a.contrasts
    shape = len(a.contrasts), len(b.contrasts)
    cells = np.bincount(a.codes * shape[1] + b.codes, minlength=math.prod(shape)).reshape(shape)
    return a.contrasts.T @ cells @ b.contrasts
