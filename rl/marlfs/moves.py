"""Many small changes to one set, held as arrays so that each costs only the features it flips."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.evaluation.scorer import Features


def membership(features: Collection[int], n: int) -> Flags:
    flags = np.zeros(n, bool)
    flags[list(features)] = True
    return flags


@dataclass(frozen=True, eq=False)
class Moves:
    """Moves from the set `centre`, each of which adds and removes a few features."""

    centre: Ints
    flips: Ints
    """A row of features for each move."""
    signs: Ints
    """1 where the feature joins, -1 where it leaves, and 0 where the row is only padded."""

    @classmethod
    def to(cls, centre: Features, sets: Sequence[Features]) -> Moves:
        inside = set(centre)
        changes = [sorted(inside.symmetric_difference(features)) for features in sets]
        flips, signs = np.zeros((2, len(sets), max([1, *map(len, changes)])), np.int64)
        for row, changed in enumerate(changes):
            flips[row, : len(changed)] = changed
            signs[row, : len(changed)] = [-1 if j in inside else 1 for j in changed]
        return cls(np.array(centre, np.int64), flips, signs)

    @classmethod
    def each(cls, centre: Features, agents: Ints) -> Moves:
        """Each of these agents changes its mind, alone."""
        flips = agents[:, None]
        return cls(np.array(centre, np.int64), flips, np.where(np.isin(flips, centre), -1, 1))

    def __len__(self) -> int:
        return len(self.flips)

    def __getitem__(self, rows: Ints | Flags) -> Moves:
        return Moves(self.centre, self.flips[rows], self.signs[rows])

    def __add__(self, other: Moves) -> Moves:
        shape = len(self) + len(other), max(self.flips.shape[1], other.flips.shape[1])
        flips, signs = np.zeros((2, *shape), np.int64)
        for rows, part in ((slice(len(self)), self), (slice(len(self), None), other)):
            flips[rows, : part.flips.shape[1]] = part.flips
            signs[rows, : part.flips.shape[1]] = part.signs
        return Moves(self.centre, flips, signs)

    def combined(self, first: Ints, second: Ints) -> Moves:
        """Two moves at once, for each pair of rows that flip different features."""
        a, b = self[first], self[second]
        both = (a.flips[:, :, None] == b.flips[:, None]) * a.signs[:, :, None] * b.signs[:, None]
        flips, signs = np.hstack([a.flips, b.flips]), np.hstack([a.signs, b.signs])
        return Moves(self.centre, flips, signs)[~both.any(axis=(1, 2))]

    def flipped(self, row: int, sign: int) -> list[int]:
        features: list[int] = self.flips[row][self.signs[row] == sign].tolist()
        return features

    def result(self, row: int) -> Features:
        kept = set(self.centre.tolist()).difference(self.flipped(row, -1))
        return tuple(sorted(kept.union(self.flipped(row, 1))))

    def as_flags(self) -> tuple[Ints, Flags]:
        """The features that any resulting set may have, and a row of flags for each set."""
        features = np.union1d(self.centre, self.flips)
        flags = np.tile(np.isin(features, self.centre), (len(self), 1))
        flipped = np.nonzero(self.signs)
        flags[flipped[0], np.searchsorted(features, self.flips[flipped])] = self.signs[flipped] > 0
        return features, flags

    def totals(self, weights: NDArray[Any]) -> NDArray[Any]:
        """For each resulting set, the sum of its features' rows of `weights`."""
        totals = np.repeat(weights[self.centre].sum(axis=0, keepdims=True), len(self), axis=0)
        totals += np.einsum("mf,mf...->m...", self.signs.astype(weights.dtype), weights[self.flips])
        return totals

    def pair_totals(self, places: Ints, matrices: Floats) -> Floats:
        """For each resulting set, the sum of `matrices[places[i], places[j]]` over its i and j."""
        inside, flipped = places[self.centre], places[self.flips]
        used = np.bincount(inside, minlength=len(matrices))
        rows = np.flatnonzero(used)
        with_centre = np.einsum("i,ijk->jk", used[rows], matrices[rows])
        totals = used @ with_centre + 2 * np.einsum("mf,mfk->mk", self.signs, with_centre[flipped])
        for column in range(flipped.shape[1]):
            signs = self.signs * self.signs[:, column, None]
            totals += np.einsum("mf,mfk->mk", signs, matrices[flipped[:, column, None], flipped])
        return np.asarray(totals)
