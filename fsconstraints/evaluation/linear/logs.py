"""The logarithm that stands in for a skewed number, such as a laboratory value or an income."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.data.encoding import unit_of

_LEAST_SKEWNESS = 1.0
_MOST_VALUES_OF_A_SCALE = 10


@dataclass(frozen=True)
class Logarithm:
    """The logarithm to base 2, so that a coefficient is the effect of a doubling."""

    shift: float
    """What is added first: the least value above 0 if the training rows have zeros, else 0."""
    floor: float
    """Half the least sum in the training rows. Anything lower counts as this, to stay finite."""

    @classmethod
    def fit(cls, values: Floats, weights: Floats) -> Logarithm | None:
        """Fit to values without gaps, if a logarithm suits them. Otherwise return None.

        It suits them if there are many distinct ones, none is negative, and the upper tail is long.
        """
        if len(distinct := np.unique(values)) <= _MOST_VALUES_OF_A_SCALE or distinct[0] < 0:
            return None
        scaled, shares = values / unit_of(values), weights / weights.sum()
        centred = scaled - scaled @ shares
        if centred**3 @ shares <= _LEAST_SKEWNESS * (centred**2 @ shares) ** 1.5:
            return None
        shift = 0.0 if distinct[0] else float(distinct[1])
        return cls(shift, float(distinct[0] + shift) / 2)

    def __call__(self, values: Floats) -> Floats:
        """Take the logarithm of each value. A gap stays NaN."""
        logs = np.log2(np.maximum(values + self.shift, self.floor))
        return np.where(np.isfinite(values), logs, np.nan)

    def label(self, name: str) -> str:
        return f"log2({name} + {self.shift:g})" if self.shift else f"log2({name})"
