"""Least squares on a few curves of each feature: steady on few rows, and quick to update."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.evaluation.quick.sample import CURVES, Sample
from fsconstraints.runtime.parallel import one_blas_thread

_RIDGE_ROWS = np.array([2.0, 20.0, 20.0])
"""Each curve is shrunk as if by so many rows of zeros. The first is the straight one."""
_STIFFNESS = np.array([1.0, 4.0, 4.0])
"""How a further penalty falls on each curve."""


class Effects(NamedTuple):
    """What single features do to a set's fit. The last axis of the first two is the output."""

    explained: Floats
    """By the set itself."""
    changes: Floats
    """By how much each feature raises the fit when it is in."""
    overlaps: Floats
    """The share of each feature that the set's other features explain."""


class AdditiveModel:
    """Says what each feature would add to a set, or what a set would lose without it."""

    @one_blas_thread()
    def __init__(self, sample: Sample, n_fitted: int) -> None:
        """The shrinkage suits fits of about `n_fitted` rows."""
        self.sample, n = sample, sample.n_rows
        shares = (sample.weights / n).astype(np.float32)
        curves = np.array(sample.curves)
        self._shares, self._ridge = shares, _RIDGE_ROWS / n_fitted
        for k in range(CURVES):
            own = curves[:, k]
            own -= (own @ shares)[:, None]
            before = np.einsum("jn,jn,n->j", own, own, shares)
            for earlier in range(k):
                overlap = np.einsum("jn,jn,n->j", own, curves[:, earlier], shares)
                own -= overlap[:, None] * curves[:, earlier]
            left = np.einsum("jn,jn,n->j", own, own, shares)
            scales = np.where(left > 1e-4 * before + 1e-12, np.maximum(left, 1e-12) ** -0.5, 0)
            own *= scales[:, None]
        self._flat = curves.reshape(-1, n)
        self._present = np.asarray(curves.any(axis=2))[sample.slots]
        self.freedom: Floats = (self._present / (1 + self._ridge)).sum(axis=1)
        """Each feature's degrees of freedom."""
        self._cross = self._covariances(sample.Y)
        self._rows: dict[int, Floats] = {}

    def beside(self, Y: Floats) -> AdditiveModel:
        """The same curves, fitted to other outputs of the same rows."""
        other = copy.copy(self)
        other._cross = self._covariances(Y)
        return other

    def gains(self, features: Sequence[int], among: Ints) -> tuple[float, Floats]:
        """What these features explain, and what each feature `among` would add, beyond chance."""
        n, joining = self.sample.n_rows, self.joining(features, among)
        explained = float(joining.explained.sum())
        chance = max(1 - explained, 0.01) * self.freedom[among] / n
        explained -= self._present[list(features)].sum() * (1 - explained) / n
        return explained, joining.changes.sum(axis=1) - chance

    def losses(self, features: Sequence[int]) -> Floats:
        """What the set would lose without each of its features."""
        gram = self._ridged(self._gram(features, self._curves_of(features)))
        return np.asarray(self.leaving(features, gram).changes.sum(axis=1))

    @one_blas_thread()
    def joining(self, features: Sequence[int], among: Ints) -> Effects:
        """What each feature `among` would add to the set."""
        at = self._curves_of(among)
        cross, own = self._cross[at], np.tile(np.diag(1 + self._ridge), (len(among), 1, 1))
        explained = np.zeros(cross.shape[1])
        if len(features):
            chosen, gram = self._curves_of(features), self._gram(features)
            factor = np.linalg.inv(np.linalg.cholesky(self._ridged(gram[:, chosen])))
            overlap, along = factor @ gram[:, at], factor @ self._cross[chosen]
            cross = cross - overlap.T @ along
            blocks = overlap.T.reshape(len(among), CURVES, len(chosen))
            own -= blocks @ blocks.transpose(0, 2, 1)
            explained = (along**2).sum(axis=0)
        cross = cross.reshape(len(among), CURVES, cross.shape[1])
        return Effects(explained, _quadratic(own, cross), 1 + self._ridge[0] - own[:, 0, 0])

    @one_blas_thread()
    def leaving(self, features: Sequence[int], gram: Floats | None = None) -> Effects:
        """What the set would lose without each of its features. `gram` is theirs, if known."""
        chosen, each = self._curves_of(features), range(len(features))
        inverse = np.asarray(np.linalg.inv(self._among(features) if gram is None else gram), float)
        beta = inverse @ self._cross[chosen]
        blocks = inverse.reshape(len(features), CURVES, -1, CURVES)[each, :, each]
        losses = _quadratic(blocks, beta.reshape(len(features), CURVES, -1))
        overlaps = 1 + self._ridge[0] - 1 / blocks[:, 0, 0]
        return Effects((beta * self._cross[chosen]).sum(axis=0), losses, overlaps)

    @one_blas_thread()
    def changes(self, features: Ints, inside: Flags, flipped: Flags) -> Floats:
        """For each row of `flipped` and each output, the change in what a set explains.

        The set is `features[inside]`, and a row flags those of `features` that join or leave it.
        Once the Gram matrix is swept on the set, a change needs only the block of those features.
        """
        gram, cross = self._among(features), self._cross[self._curves_of(features)]
        own = _places(np.flatnonzero(inside))
        inverse = np.linalg.inv(gram[np.ix_(own, own)])
        slopes, beta = inverse @ gram[own], inverse @ cross[own]
        cross, swept = cross - gram[own].T @ beta, gram - gram[own].T @ slopes
        cross[own], swept[own], swept[:, own] = beta, slopes, slopes.T
        swept[np.ix_(own, own)] = -inverse
        changes, counts = np.zeros((len(flipped), cross.shape[1])), flipped.sum(axis=1)
        for count in np.unique(counts[counts > 0]).tolist():
            at = _places(np.nonzero(flipped[counts == count])[1]).reshape(-1, count * CURVES)
            changes[counts == count] = _quadratic(swept[at[:, :, None], at[:, None]], cross[at])
        return changes

    @one_blas_thread()
    def shrunk(self, features: Ints, penalty: float) -> tuple[Floats, Floats]:
        """A ridge fit of many features: its predictions, and each one's squared coefficients."""
        at = self._curves_of(features)
        penalties = np.diag(np.tile(penalty * _STIFFNESS, len(features)))
        beta = np.linalg.solve(self._among(features) + penalties, self._cross[at])
        energies = np.square(beta).reshape(len(features), -1).sum(axis=1)
        return np.asarray(self._flat[at].T @ beta, float), energies

    @one_blas_thread()
    def predict(self, features: Sequence[int], train: Ints, test: Ints) -> Floats:
        """Fit to the `train` rows alone."""
        sample, curves = self.sample, self._flat[self._curves_of(features)]
        X, weights = curves[:, train].astype(np.float64), sample.weights[train]
        shares = weights / (weights.sum() or 1)
        centre, level = X @ shares, shares @ sample.Y[train]
        X -= centre[:, None]
        weighted = X * shares
        beta = np.linalg.solve(self._ridged(weighted @ X.T), weighted @ sample.Y[train])
        return np.asarray((curves[:, test].T - centre) @ beta + level)

    def _curves_of(self, features: Sequence[int] | Ints) -> Ints:
        """The places of these features' curves among all curves."""
        return _places(self.sample.slots[np.asarray(features, np.int64)])

    def _ridged(self, gram: Floats) -> Floats:
        return np.asarray(gram + np.diag(np.tile(self._ridge + 1e-5, len(gram) // CURVES)))

    @one_blas_thread()
    def _covariances(self, Y: Floats) -> Floats:
        return np.asarray(self._flat @ (Y * self._shares[:, None]).astype(np.float32), float)

    def _among(self, features: Sequence[int] | Ints) -> Floats:
        curves = self._flat[self._curves_of(features)] * np.sqrt(self._shares)
        return self._ridged(np.asarray(curves @ curves.T, float))

    def _gram(self, features: Sequence[int], columns: Ints | slice = slice(None)) -> Floats:
        if new := [j for j in features if j not in self._rows]:
            rows = (self._flat[self._curves_of(new)] * self._shares) @ self._flat.T
            self._rows.update(zip(new, rows.reshape(len(new), CURVES, -1), strict=True))
        return np.vstack([self._rows[j][:, columns] for j in features], dtype=np.float64)


def _quadratic(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray((vectors * np.linalg.solve(matrices, vectors)).sum(axis=1))


def _places(slots: Ints) -> Ints:
    return (CURVES * slots[:, None] + np.arange(CURVES)).ravel()
