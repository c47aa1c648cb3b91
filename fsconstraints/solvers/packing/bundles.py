"""Bundles: one feature more than alternatives share, so that only one of them can have it all.

Prices on bundles say what prices on features cannot: that the best sets all want the same pairs.
"""

from __future__ import annotations

import itertools
import math

import numpy as np

from fsconstraints.core.arrays import Flags, Floats
from fsconstraints.solvers.packing.prices import Places

MOST_BUNDLES = 600
_MOST_IN_A_SET = 45
_MOST_CODES = 20_000_000
_SAMPLE = 3000


def bundles_in(members: Places, priced: Flags, size: int, net: Floats) -> Places:
    """For each set, its bundles among those most common in the best sets, numbered from 1.

    Any other is 0. There are no columns where bundles would be too many, or are single features.
    """
    n, width = len(priced), members.shape[1]
    if size < 2 or not 0 < math.comb(width, size) <= _MOST_IN_A_SET or n**size > _MOST_CODES:
        return members[:, :0]
    ordered, shape = np.sort(members, axis=1), (n,) * size
    columns = [list(part) for part in itertools.combinations(range(width), size)]
    best = ordered[np.argsort(-net)[:_SAMPLE]]
    seen = np.concatenate([best[:, part] for part in columns])
    seen = seen[priced[seen].all(axis=1)]
    codes, counts = np.unique(np.ravel_multi_index(tuple(seen.T), shape), return_counts=True)
    common = codes[np.argsort(-counts, kind="stable")[:MOST_BUNDLES]]
    number = np.zeros(n**size, np.int32)
    number[common] = np.arange(1, len(common) + 1)
    number = number.reshape(shape)
    return np.stack([number[tuple(ordered[:, part].T)] for part in columns], axis=1)
