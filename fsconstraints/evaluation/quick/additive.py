"""Least squares on a few curves of each feature: steady on few rows, and quick to update."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.evaluation.quick.sample import CURVES, Sample
from fsconstraints.runtime.parallel import one_blas_thread

_RIDGE_ROWS = np.array([2.0, 20.0, 20.0])
"""Each curve is shrunk as if by so many rows of zeros. The first is the straight one."""


class AdditiveModel:
    """Says what each feature would add to a set, or what a set would lose without it."""

    @one_blas_thread()
    def __init__(self, sample: Sample) -> None:
        self.sample, n = sample, sample.n_rows
        shares = (sample.weights / n).astype(np.float32)
        self._curves = curves = np.array(sample.curves)
        self._shares, self._ridge = shares, _RIDGE_ROWS / n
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
        self._present = np.asarray(curves.any(axis=2))
        self._cross = np.asarray(
            self._flat @ (sample.Y * shares[:, None]).astype(np.float32), float
        )
        self._rows: dict[int, Floats] = {}

    @one_blas_thread()
    def gains(self, features: Sequence[int], among: Ints) -> tuple[float, Floats]:
        """What these features explain, and what each feature `among` would add, beyond chance."""
        n, at = self.sample.n_rows, _places(among)
        cross, present = self._cross[at], self._present[among]
        own = np.tile(np.diag(1 + self._ridge), (len(among), 1, 1))
        explained = 0.0
        if len(features):
            chosen, gram = _places(features), self._gram(features)
            factor = np.linalg.inv(np.linalg.cholesky(self._ridged(gram[:, chosen])))
            overlap, along = factor @ gram[:, at], factor @ self._cross[chosen]
            cross = cross - overlap.T @ along
            blocks = overlap.T.reshape(len(among), CURVES, len(chosen))
            own -= blocks @ blocks.transpose(0, 2, 1)
            explained = float((along**2).sum())
        cross = cross.reshape(len(among), CURVES, cross.shape[1])
        gains = (cross * np.linalg.solve(own, cross)).sum(axis=(1, 2))
        chance = max(1 - explained, 0.01) / n * (present / (1 + self._ridge))
        explained -= self._present[list(features)].sum() * (1 - explained) / n
        return explained, gains - chance.sum(axis=1)

    @one_blas_thread()
    def losses(self, features: Sequence[int]) -> Floats:
        """What the set would lose without each of its features."""
        chosen = _places(features)
        inverse = np.linalg.inv(self._ridged(self._gram(features)[:, chosen]))
        beta, each = (
            (inverse @ self._cross[chosen]).reshape(len(features), CURVES, -1),
            range(len(features)),
        )
        blocks = inverse.reshape(len(features), CURVES, -1, CURVES)[each, :, each]
        return np.asarray((beta * np.linalg.solve(blocks, beta)).sum(axis=(1, 2)))

    @one_blas_thread()
    def predict(self, features: Sequence[int], train: Ints, test: Ints) -> Floats:
        """Fit to the `train` rows alone."""
        sample, curves = self.sample, self._flat[_places(features)]
        X, weights = curves[:, train].astype(np.float64), sample.weights[train]
        shares = weights / (weights.sum() or 1)
        centre, level = X @ shares, shares @ sample.Y[train]
        X -= centre[:, None]
        weighted = X * shares
        beta = np.linalg.solve(self._ridged(weighted @ X.T), weighted @ sample.Y[train])
        return np.asarray((curves[:, test].T - centre) @ beta + level)

    def _ridged(self, gram: Floats) -> Floats:
        return np.asarray(gram + np.diag(np.tile(self._ridge + 1e-5, len(gram) // CURVES)))

    def _gram(self, features: Sequence[int]) -> Floats:
        if new := [j for j in features if j not in self._rows]:
            rows = (self._flat[_places(new)] * self._shares) @ self._flat.T
            self._rows.update(zip(new, rows.reshape(len(new), CURVES, -1), strict=True))
        return np.vstack([self._rows[j] for j in features], dtype=np.float64)


def _places(features: Sequence[int] | Ints) -> Ints:
    return (CURVES * np.asarray(features, np.int64)[:, None] + np.arange(CURVES)).ravel()
