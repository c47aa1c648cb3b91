"""A bound on any t alternatives from a list, by putting a price on each feature.

A feature that c of the sets use is shared by c (c - 1) / 2 pairs, and each pair shares few. That
limits what the sets can pay together. Their values add up to at most that limit plus the t best
values net of prices. Prices are whole numbers, so the bound is exact.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.runtime.jit import lean_kernel, lean_step

SmallInts = NDArray[np.int32]
_MOMENTUM = 0.85
"""The weight of earlier subgradients. Without them, steps zigzag among nearly best sets."""
_MOST_WORK = 300_000_000
"""The most work on the prices of one node, as that cannot be interrupted."""


class Relaxation(NamedTuple):
    """The listed sets, and the working arrays of their Lagrangian dual."""

    members: SmallInts
    """Each set's features and bundles, padded with some that are never priced."""
    n_features: int
    """Bundles are numbered from here on."""
    worth: Floats
    flat: bool
    """Whether every worth is 0, so that the only question is whether t alternatives exist."""
    priced: Flags
    overlap: int
    """The most priced features that two alternatives share."""
    order: Ints
    """The priced features in the current list."""
    trial: Floats
    slope: Floats
    heading: Floats
    """The recent slopes, blended."""
    top: Ints
    taken: Ints
    work: Ints


@lean_step
def improve_prices(
    dual: Relaxation, sets: SmallInts, net: Floats, price: Floats, t: int, need: float, rounds: int,
    drop: bool,
) -> tuple[int, float, float, float]:  # fmt: skip
    """Improve `price` by subgradient steps, and with `drop` remove the sets that cannot serve.

    Returns how many sets are left at the front of `sets`, the bound, and what `most_paid` does.
    """
    length, trial, slope = len(sets), dual.trial, dual.slope
    n_features, n_priced = _gather(dual, sets, price)
    order, features = dual.order[:n_priced], dual.order[:n_features]
    best, reach, misses, until = math.inf, 0.0, 0, dual.work[0] + _MOST_WORK
    for turn in range(rounds + 1):
        last = turn == rounds or misses > 8 + rounds // 4 or dual.work[0] > until
        if last or turn == 0:
            _copy(price, trial)
        paid, pair_price = most_paid(features, trial, dual.taken[:t], dual.overlap, slope)
        for bundle in order[n_features:]:
            paid, slope[bundle] = paid + trial[bundle], -1
        bound = paid + _net_values(dual, sets, net, length, t)
        dual.work[0] += 50 + 10 * len(order) + t**3 * dual.overlap
        if bound < best:
            best, misses = bound, 0
            _copy(trial, price)
        else:
            misses += 1
            reach *= 0.6 if misses % max(4, rounds // 30) == 0 else 1.0
        if bound < need:
            return 0, bound, paid, pair_price
        for i in range(t):
            for j in dual.members[sets[dual.top[i]]]:
                slope[j] += 1
        if drop:
            length = _keep_above(sets, net, length, need - bound + net[dual.top[t - 1]])
        if last:
            break
        if turn == 0:
            reach = bound + paid / 200 if dual.flat else 1.3 * (bound - need + 1)
            reach = min(reach, abs(bound) + paid) if paid else reach
        if not _step(dual, order, price, bound - best + reach, turn > 0):
            misses = rounds + 9
    return length, bound, paid, pair_price


@lean_step
def _copy(source: Floats, target: Floats) -> None:
    for j in range(len(source)):
        target[j] = source[j]


@lean_step
def _keep_above(sets: SmallInts, net: Floats, length: int, least: float) -> int:
    kept = 0
    for i in range(length):
        sets[kept], net[kept] = sets[i], net[i]
        kept += net[i] >= least
    return kept


@lean_step
def _step(dual: Relaxation, order: Ints, price: Floats, drop: float, onward: bool) -> bool:
    """Move the trial prices by as much as would lower the bound by `drop`, if they can move."""
    trial, slope, norm = dual.trial, dual.slope, 0.0
    for j in order:
        slope[j] += _MOMENTUM * dual.heading[j] if onward else 0.0
        dual.heading[j] = slope[j] = slope[j] if slope[j] > 0 or trial[j] > 0 else 0.0
        norm += slope[j] ** 2
    if norm < 1e-6:
        return False
    before, after = 0.0, 1.0
    for j in order:
        trial[j] = max(0.0, trial[j] + drop * slope[j] / norm)
        before, after = before + price[j], after + trial[j]
    for j in order:  # Among flat worths, prices of any scale say the same and would dwindle.
        trial[j] = np.floor(trial[j] * before / after if dual.flat else trial[j])
    return True


@lean_step
def _gather(dual: Relaxation, sets: SmallInts, price: Floats) -> tuple[int, int]:
    """List what is priced in these sets, and count the features and all. The rest has no price."""
    seen = dual.slope
    for j in range(len(price)):
        seen[j] = 0
    for s in sets:
        for j in dual.members[s]:
            seen[j] = 1
    count = n_features = 0
    for j in range(len(price)):
        if seen[j] and dual.priced[j]:
            dual.order[count] = j
            count += 1
            n_features += j < dual.n_features
        else:
            price[j] = 0
    dual.work[0] += 2 * len(price) + len(sets) * dual.members.shape[1]
    return n_features, count


@lean_kernel
def most_paid(
    order: Ints, price: Floats, taken: Ints, overlap: int, slope: Floats
) -> tuple[float, float]:
    """What `len(taken)` alternatives can pay at most, and what one more sharing pair would add.

    `order` lists the features and is left dearest first. `slope` is left at minus their uses.
    """
    paid, pair_price, t = 0.0, 0.0, len(taken)
    for i in range(len(order)):
        j, position = order[i], i
        while position and price[order[position - 1]] < price[j]:
            order[position] = order[position - 1]
            position -= 1
        order[position] = j
        paid += price[j]
        slope[j] = -1
    for level in range(t):
        taken[level] = 0
    pairs = t * (t - 1) // 2 * overlap
    while pairs > 0:  # A feature's use after `level` others makes that many more pairs share it.
        level, pair_price = 0, 0.0
        for other in range(1, t):
            if taken[other] < len(order) and price[order[taken[other]]] > pair_price * other:
                level, pair_price = other, price[order[taken[other]]] / other
        if not level:
            break
        j, part = order[taken[level]], min(1.0, pairs / level)
        paid += np.ceil(price[j] * part)
        slope[j] -= part
        taken[level] += 1
        pairs -= level
    return paid, np.floor(pair_price)


@lean_step
def _net_values(dual: Relaxation, sets: SmallInts, net: Floats, length: int, t: int) -> float:
    """Fill `net`, leave the positions of the t best in `top`, and return their sum."""
    members, price, top = dual.members, dual.trial, dual.top
    least = -math.inf
    for i in range(length):
        value = dual.worth[sets[i]]
        for column in range(members.shape[1]):
            value -= price[np.uint32(members[sets[i], column])]
        net[i] = value
        if value > least:
            position = min(i, t - 1)
            while position and net[top[position - 1]] < value:
                top[position] = top[position - 1]
                position -= 1
            top[position] = i
            least = net[top[t - 1]] if i >= t - 1 else least
    dual.work[0] += length * (6 + 2 * members.shape[1])
    total = 0.0
    for i in range(t):
        total += net[top[i]]
    return total
