"""The range that a formula's values are held to, and their standard form. Each row is a column."""

from __future__ import annotations

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.data.encoding import Standard

LARGEST = 1e30
"""Its square root of headroom keeps a value finite in single precision."""

_TAIL, _ROWS = 0.02, 500


def fences(block: Floats, in_random_order: bool = True) -> tuple[Floats, Floats]:
    """The middle 96% of the values, widened by half on each side. NaN if too many are undefined."""
    stride = -(-block.shape[-1] // _ROWS) if in_random_order else 1
    ordered = np.sort(block[..., ::stride], axis=-1)
    tail = int(_TAIL * ordered.shape[-1] + 0.5)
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
