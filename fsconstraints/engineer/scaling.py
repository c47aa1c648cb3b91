"""Rounding, clipping and standardising of values that may have gaps and long tails.

A block holds one column of the table, or one formula's values, in each of its rows.
"""

from __future__ import annotations

import math

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.data.encoding import Standard

LARGEST = 1e30
"""Values are clipped to this size, which leaves room to add them in single precision."""
TAIL = 0.02
"""The share of the values, on each side, that counts as a tail."""
_ROWS = 500


def rounded(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def round_quantiles(values: Floats, shares: tuple[float, ...]) -> list[float]:
    """Quantiles, rounded to a tenth or so of the spread."""
    low, high, *found = np.quantile(values, [0, 1, *shares]).tolist()
    spread = min(float(np.subtract(*np.quantile(values, [0.9, 0.1]))) or math.inf, high - low)
    places = 1 - math.floor(math.log10(spread)) if 0 < spread < math.inf else 0
    return list(dict.fromkeys(round(value, places) for value in found))


def imputed(block: Floats, n_train: int) -> Floats:
    """Replace, in place, whatever is not finite by the median of the training rows."""
    for row in np.flatnonzero(~np.isfinite(block).all(axis=1)):
        block[row, ~np.isfinite(block[row])] = finite_median(block[row, :n_train])
    return block


def finite_median(values: Floats) -> float:
    finite = values[np.isfinite(values)]
    return float(np.quantile(finite, 0.5, method="lower")) if len(finite) else 0.0


def clipped(block: Floats, n_train: int) -> Floats:
    """Hold each row within the fences of its first `n_train` values, and fill its gaps."""
    low, high = fences(block[:, :n_train])
    return imputed(np.where(np.isnan(low), block, block.clip(low, high)), n_train)


def leading_directions(residuals: Floats) -> Floats:
    """One or two columns that hold most of the residuals of all classes."""
    left, _, _ = np.linalg.svd(residuals, full_matrices=False)
    return np.asarray(left[:, : 1 + (residuals.shape[1] > 2)])


def fences(block: Floats, in_random_order: bool = True) -> tuple[Floats, Floats]:
    """Return each row's fences: the range of its middle 96%, widened by half on each side.

    They are NaN if that range is empty or too many values are undefined.
    """
    stride = -(-block.shape[-1] // _ROWS) if in_random_order else 1
    ordered = np.sort(block[..., ::stride], axis=-1)
    tail = int(TAIL * ordered.shape[-1] + 0.5)
    low, high = ordered[..., tail, None], ordered[..., -1 - tail, None]
    with np.errstate(all="ignore"):
        size = np.maximum(-low, high)
        margin = np.where((high - low > 1e-9 * size) & (size < LARGEST), (high - low) / 2, np.nan)
    return low - margin, high + margin


def standard(block: Floats) -> Floats:
    """Clip each row to its fences and standardise it. One without fences becomes all zeros."""
    low, high = fences(block)
    with np.errstate(all="ignore"):
        held = np.clip(block, low, high)
        held -= (low + high) / 2
        held[np.isnan(held)] = 0
        held -= held.mean(axis=-1, keepdims=True)
        spread = np.sqrt(np.vecdot(held, held) / held.shape[-1])[..., None]
        held *= np.where(spread > 0, 1 / spread, 0)
    return np.asarray(held)


def z_scores(block: Floats, n_known: int) -> Floats:
    """Standardise each row by the mean and spread of its first `n_known` values."""
    block = block.clip(-LARGEST, LARGEST)
    return Standard.fit(block[:, :n_known]).scores(block).clip(-30, 30)
