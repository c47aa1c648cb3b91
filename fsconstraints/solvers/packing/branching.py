"""The depth-first choice of sets from a list.

It runs in batches of work, because compiled code can see neither the clock nor Ctrl-C.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.runtime.jit import lean_kernel, lean_step
from fsconstraints.solvers.packing.prices import Relaxation, SmallInts, improve_prices

CLOSED, PAUSED, FOUND, SETTLED = range(4)
UNBOUNDED = -1
DEPTH, FIRST_ROUNDS = range(2)
_ROUNDS = 12
_FEW_SETS = 20


class BitSets(NamedTuple):
    """Each set as bits in one or three planes: its units, its valued units and features."""

    bits: NDArray[np.uint64]
    """By plane, set and word."""
    counts: Ints
    """By plane and set."""
    most_shared: Ints
    """The most that two alternatives may share, indexed by the sum of their counts."""


class Stack(NamedTuple):
    """By depth: the sets that go with those chosen above, and how far they have been tried."""

    at: Ints
    sets: SmallInts
    net: Floats
    """The values net of prices, in falling order once the node is bounded. Tried sets have -inf."""
    prices: Floats
    length: Ints
    cursor: Ints
    pivot: Ints
    """Only the sets with this feature are tried before the node is bounded again, or -1 for all."""
    paid: Floats
    pair_price: Floats
    chosen: Ints
    total: Floats
    """The worth of the sets chosen above. One more entry holds the first node's bound."""


@lean_kernel
def advance(
    dual: Relaxation, bitsets: BitSets, stack: Stack, need: float, until: int, drop: bool
) -> int:
    """Search on, until `chosen` holds sets worth `need` together. Without `drop`, only price."""
    at, n_sets = stack.at, len(stack.chosen)
    while dual.work[0] < until:
        depth = at[DEPTH]
        if depth < 0:
            return CLOSED
        sets, net, length = stack.sets[depth], stack.net[depth], stack.length[depth]
        t, missing = n_sets - depth, need - stack.total[depth]
        if length < t:
            at[DEPTH] -= 1
        elif t == 1:
            best = sets[0]
            for i in range(length):
                best = sets[i] if dual.worth[sets[i]] > dual.worth[best] else best
            at[DEPTH] -= 1
            if dual.worth[best] >= missing:
                stack.chosen[depth] = best
                return FOUND
        elif stack.cursor[depth] == UNBOUNDED:
            rounds = _ROUNDS * (t - 1) * (length > _FEW_SETS) if depth else at[FIRST_ROUNDS]
            price = stack.prices[depth]
            length, bound, stack.paid[depth], stack.pair_price[depth] = improve_prices(
                dual, sets[:length], net, price, t, missing, rounds, drop
            )
            if depth == 0:
                stack.total[n_sets] = min(stack.total[n_sets], max(bound, need - 1))
            if not drop:
                return SETTLED
            _sort(sets, net, length)
            dual.work[0] += 60 * length
            stack.length[depth], stack.cursor[depth] = length, 0
            fair = (missing - stack.paid[depth]) / t
            stack.pivot[depth] = _pivot(dual, sets, net, length, price, fair)
        else:
            _try_next(dual, bitsets, stack, depth, missing - stack.paid[depth])
    return PAUSED


@lean_step
def _sort(sets: SmallInts, net: Floats, length: int) -> None:
    """Heapsort, by falling net value."""
    for step in range(length // 2 + length - 1):
        position, end = length // 2 - 1 - step, length
        if position < 0:
            end, position = length + position, 0
            sets[0], sets[end], net[0], net[end] = sets[end], sets[0], net[end], net[0]
        item, value = sets[position], net[position]
        while 2 * position + 1 < end:
            child = 2 * position + 1
            child += child + 1 < end and net[child + 1] < net[child]
            if net[child] >= value:
                break
            sets[position], net[position], position = sets[child], net[child], child
        sets[position], net[position] = item, value


@lean_step
def _pivot(
    dual: Relaxation, sets: SmallInts, net: Floats, length: int, price: Floats, fair: float
) -> int:
    """Some set must have a `fair` net value, and probably some set has the dearest feature.

    Return that feature if it leaves fewer sets to try.
    """
    dearest = 0
    for j in range(len(price)):
        dearest = j if price[j] > price[dearest] else dearest
    n_fair = n_dear = 0
    for i in range(length):
        n_fair += net[i] >= fair
        n_dear += _has(dual, sets[i], dearest)
    return dearest if price[dearest] > 0 and 0 < 2 * n_dear < n_fair else -1


@lean_step
def _has(dual: Relaxation, s: int, feature: int) -> bool:
    has = False
    for column in range(dual.members.shape[1]):
        has |= dual.members[s, column] == feature
    return has


@lean_step
def _try_next(dual: Relaxation, bitsets: BitSets, stack: Stack, depth: int, missing: float) -> None:
    """Choose the node's next set. The net values of it and the rest must add up to `missing`."""
    sets, net, length = stack.sets[depth], stack.net[depth], stack.length[depth]
    t, i, pivot = len(stack.chosen) - depth, stack.cursor[depth], stack.pivot[depth]
    while pivot >= 0 and i < length and not _has(dual, sets[i], pivot):
        i += 1
    first = 0 if pivot >= 0 else i + 1
    rest, last, n_rest = 0.0, 0.0, 0
    for other in range(first, length):
        if other != i and net[other] > -math.inf:
            rest, last, n_rest = rest + net[other], net[other], n_rest + 1
            if n_rest == t - 1:
                break
    if i >= length or n_rest < t - 1 or net[i] + rest < missing:
        count = 0
        for other in range(length if pivot >= 0 else 0):
            sets[count] = sets[other]
            count += not _has(dual, sets[other], pivot)
        stack.length[depth], stack.cursor[depth] = count, UNBOUNDED
        return
    chosen, least, count = sets[i], missing - net[i] - rest + last, 0
    net[i], kept = -math.inf, stack.sets[depth + 1]
    for other in range(first, length):
        if net[other] >= least:
            kept[count] = sets[other]
            count += _apart(bitsets, chosen, sets[other])
            dual.work[0] += 3 + len(bitsets.bits) * bitsets.bits.shape[2]
        elif net[other] > -math.inf:
            break
    stack.chosen[depth], stack.cursor[depth] = chosen, i + 1
    dual.work[0] += 50
    if count >= t - 1:
        stack.length[depth + 1], stack.cursor[depth + 1] = count, UNBOUNDED
        stack.total[depth + 1] = stack.total[depth] + dual.worth[chosen]
        price = stack.prices[depth + 1]
        for j in range(len(price)):
            price[j] = stack.prices[depth, j]
        for j in dual.members[chosen]:  # Each further use of these features costs one pair more.
            price[j] = max(0.0, price[j] - stack.pair_price[depth])
        stack.at[DEPTH] += 1


@lean_step
def _apart(bitsets: BitSets, a: int, b: int) -> bool:
    bits, counts, apart = bitsets.bits, bitsets.counts, True
    for plane in range(len(bits)):
        shared = 0
        for word in range(bits.shape[2]):
            shared += _count_ones(bits[plane, a, word] & bits[plane, b, word])
        if plane < 2:
            apart &= shared <= bitsets.most_shared[counts[plane, a] + counts[plane, b]]
        else:
            apart &= shared < min(counts[plane, a], counts[plane, b])
    return apart


@lean_step
def _count_ones(word: np.uint64) -> int:
    count = 0
    while word:  # LLVM turns this loop into one instruction.
        word &= word - np.uint64(1)
        count += 1
    return count
