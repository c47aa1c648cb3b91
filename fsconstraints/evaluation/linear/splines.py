"""Restricted cubic splines: the curved columns that go beside a number's own values."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fsconstraints.core.arrays import Floats

_THREE_KNOTS, _FOUR_KNOTS = (0.1, 0.5, 0.9), (0.05, 0.35, 0.65, 0.95)
_ROWS_FOR_FOUR_KNOTS = 100
_FEWEST_ROWS = 20
_FEWEST_VALUES_WITHOUT_TIES = 10
_LEAST_NEW_SHARE = 1e-10


@dataclass(frozen=True, eq=False)
class Spline:
    """Curves that are cubic between the knots, and straight lines beyond the outer two.

    On the training rows they are uncorrelated with each other and with the number itself. So the
    number's own coefficient is the slope of the straight line through the whole fitted curve.
    """

    knots: Floats
    mix: Floats
    """A row for each curve: its coefficients for 1, the number, and each truncated cubic."""

    @classmethod
    def fit(cls, values: Floats, weights: Floats) -> Spline | None:
        """Place the knots at quantiles of values without gaps. Return None if too few differ."""
        if weights.sum() < _FEWEST_ROWS:
            return None
        shares = _FOUR_KNOTS if weights.sum() >= _ROWS_FOR_FOUR_KNOTS else _THREE_KNOTS
        knots = np.unique(np.quantile(values, shares, weights=weights, method="inverted_cdf"))
        if len(knots) < 3 and len(distinct := np.unique(values)) >= _FEWEST_VALUES_WITHOUT_TIES:
            knots = np.quantile(distinct, _THREE_KNOTS, method="inverted_cdf")
        if len(knots) < 3:
            return None
        basis = _basis(values, knots) * np.sqrt(weights / weights.sum())
        if not np.isfinite(sizes := np.einsum("ij,ij->i", basis, basis)).all():
            return None
        triangle = np.asarray(np.linalg.qr(basis.T, mode="r"))
        new = np.diag(triangle)
        kept = int(np.cumprod(new**2 > _LEAST_NEW_SHARE * sizes[: len(new)]).sum())
        if kept < 3:
            return None
        mix = np.zeros((kept, len(knots)))
        mix[:, :kept] = np.linalg.inv(triangle[:kept, :kept] * np.sign(new[:kept, None])).T
        return cls(knots, mix[2:])

    def __call__(self, values: Floats) -> Floats:
        """A row for each curve. A gap gets 0, which is the curve's mean."""
        known = np.isfinite(values)
        return np.asarray(self.mix @ _basis(np.where(known, values, 0), self.knots) * known)


@np.errstate(over="ignore", invalid="ignore")
def _basis(values: Floats, knots: Floats) -> Floats:
    """1, the number and the restricted cubics, on a scale where the outer knots are 0 and 1."""
    x, at = ((each - knots[0]) / (knots[-1] - knots[0]) for each in (values, knots))
    inside, last = np.minimum(x, 1), at[-2]
    cubes = np.maximum(inside - at[:-1, None], 0) ** 3
    reach = 1 - at[:-2, None]
    # Beyond the last knot the line is drawn directly, because large cubes would not cancel.
    beyond = 3 * reach * (last - at[:-2, None]) * (x - inside)
    return np.vstack([np.ones(len(x)), x, cubes[:-1] - cubes[-1] * reach / (1 - last) + beyond])
