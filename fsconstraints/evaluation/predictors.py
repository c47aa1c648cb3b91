"""The named models after their fit, as plain values that predict from a table's typed columns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Floats
from fsconstraints.data.encoding import Encoder
from fsconstraints.data.table import Table

Predictor = Callable[[Table], Floats]
"""Takes a table. Returns each row's quantity or risk, or a column for each class or target."""


@dataclass(frozen=True, eq=False)
class SameForAll:
    """The prediction of a model that has nothing to learn from."""

    value: Floats

    def __call__(self, table: Table) -> Floats:
        return np.full((table.n_rows, *self.value.shape), self.value)


@dataclass(frozen=True, eq=False)
class EachTarget:
    """A model for each of several targets."""

    parts: tuple[Predictor, ...]

    def __call__(self, table: Table) -> Floats:
        return np.column_stack([part(table) for part in self.parts])


@dataclass(frozen=True, eq=False)
class OnEncoded:
    """A model of the encoder's matrix, with one output for a quantity or one for each class."""

    encoder: Encoder
    model: Callable[[Floats], Floats]
    places: Floats | None = None
    """For each class that the training rows had, its flag among all the target's classes."""
    scale: tuple[float, float] = (0.0, 1.0)
    """The mean and spread that were taken out of a quantity."""

    def __call__(self, table: Table) -> Floats:
        outputs = self.model(self.encoder(table))
        if self.places is not None:
            return outputs @ self.places
        return self.scale[0] + self.scale[1] * outputs[:, 0]


@dataclass(frozen=True, eq=False)
class Affine:
    """Weighted sums of the columns or, with `softmax`, the probabilities of which they are logs."""

    coefficients: Floats
    intercepts: Floats
    softmax: bool = False

    def __call__(self, X: Floats) -> Floats:
        # The layout of an array decides how a product is rounded, and saving changes the layout.
        sums = X @ np.ascontiguousarray(self.coefficients) + self.intercepts
        return softmax(sums) if self.softmax else sums


@dataclass(frozen=True, eq=False)
class NearestRows:
    """Scikit-learn's nearest neighbours, which keep the training rows."""

    estimator: Any

    def __call__(self, X: Floats) -> Floats:
        predict = getattr(self.estimator, "predict_proba", self.estimator.predict)
        return np.asarray(predict(X)).reshape(len(X), -1)


def softmax(sums: NDArray[Any]) -> NDArray[Any]:
    """Turn logits into probabilities along the last axis."""
    odds = np.exp(sums - sums.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))
