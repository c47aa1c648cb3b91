"""What a search maximises, in whole numbers, so that every engine compares the same values."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Floats, Ints, Numbers
from fsconstraints.evaluation.linear.design import Regression

VALUE_RANGE = 2**46
"""No good set's value is larger, which leaves a float's last bits to absorb errors in bounds."""

_STORE_BYTES = 256 * 2**20
_FEWEST_ROWS = 256
WHOLE = 400
"""Up to this many features, one pass over all pairs is cheaper than rows on demand."""


class RowStore:
    """The rows of a square matrix that a search has asked for, in one array that kernels read."""

    def __init__(self, n: int, dtype: type, compute: Callable[[Ints], NDArray[Any]]) -> None:
        self.slot = np.full(n, -1, np.int64)
        """Where each feature's row is in `data`, or -1."""
        capacity = max(_FEWEST_ROWS, _STORE_BYTES // (n * np.dtype(dtype).itemsize))
        self.data: NDArray[Any] = np.empty(
            (min(n, capacity), n), dtype
        )  # Untouched pages are free.
        self.overflowed = False
        self._used = 0
        self._compute = compute
        if n <= WHOLE:
            self.slot, self._used = np.arange(n), n
            self.data[:] = compute(self.slot)

    def load(self, features: Numbers) -> None:
        """Make sure of these rows. Where room runs out, all others are forgotten."""
        wanted = np.asarray(features, np.int64)
        new = wanted[self.slot[wanted] < 0]
        if self._used + len(new) > len(self.data):
            new = wanted
            self.slot[:], self._used, self.overflowed = -1, 0, True
            if 2 * len(new) > len(self.data):
                self.data = np.empty_like(self.data, shape=(2 * len(new), len(self.slot)))
        for start in range(0, len(new), WHOLE):
            part = new[start : start + WHOLE]
            self.data[self._used : self._used + len(part)] = self._compute(part)
            self.slot[part] = np.arange(self._used, self._used + len(part))
            self._used += len(part)

    def rows(self, features: Numbers) -> NDArray[Any]:
        self.load(features)
        return self.data[self.slot[np.asarray(features, np.int64)]]


@dataclass(eq=False)
class PairTerms:
    """What each pair of selected features adds."""

    store: RowStore
    block: Callable[[Numbers, Numbers], Floats]
    ceiling: Floats
    """No term in a feature's row is larger. Unless the terms are dense, none is positive."""
    paired: Ints
    """The features that can have a term other than zero."""
    dense: bool
    diagonal: Floats = field(default_factory=lambda: np.empty(0))
    """Makes dense terms concave. It is worked out once a search turns out to be hard."""


class ValueScale(NamedTuple):
    """How the loss of a fit becomes a value of the objective: `step * round(units * fit)`."""

    units: float
    step: float
    rows: float
    """The fit is `-rows * log(loss)` or, if this is 0, the drop from the null loss."""


@dataclass(frozen=True, eq=False)
class FitTerm:
    """What the fit of a set's own linear model adds."""

    design: Regression
    scale: ValueScale
    alone: Floats
    """What each feature's fit adds on its own, which guides heuristics."""
    threads: int
    convexity: float = 0.0
    """No eigenvalue of the design's Gram matrix is smaller."""


@dataclass(frozen=True, eq=False)
class Objective:
    """A set's value: the sum of its features' terms, its pairs' terms and its bonuses."""

    linear: Floats
    """What each feature adds."""
    bonuses: Mapping[int, int]
    """What each of some literals adds when it is true."""
    pairs: PairTerms | None
    least: float
    most: float
    """Every set's value lies between `least` and `most`."""
    unit: float = 1.0
    """What 1 stands for in the user's terms."""
    fit: FitTerm | None = None

    @property
    def dense(self) -> bool:
        """Whether every feature's worth depends on every other."""
        return self.fit is not None or (self.pairs is not None and self.pairs.dense)

    @property
    def alone(self) -> Floats:
        """What each feature adds to an empty set."""
        return self.linear if self.fit is None else self.linear + self.fit.alone

    @classmethod
    def of_weights(cls, linear: Floats) -> Objective:
        return cls(linear, {}, None, linear[linear < 0].sum(), linear[linear > 0].sum())
