"""Alternatives among the sets that have been scored."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence

from fsconstraints.evaluation.scorer import Features
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.distance import Distance

_MOST_WORK = 2_000_000
"""In steps and comparisons of sets. Unlike a time limit, it is the same on every machine."""


def greedy_combination(
    ranked: Iterable[Features], distance: Distance, n_sets: int
) -> list[Features]:
    """The first set, then each next one that is far from all before it."""
    chosen: list[Features] = []
    for features in ranked:
        if len(chosen) < n_sets and all(distance.apart(features, other) for other in chosen):
            chosen.append(features)
    return chosen


def best_combination(
    ranked: Sequence[tuple[Features, float]],
    distance: Distance,
    n_sets: int,
    summed: bool,
    clock: Clock | None = None,
) -> tuple[list[Features], bool]:
    """The alternatives with the best sum or minimum, or none, and whether that is proven.

    `ranked` is best first. Of two combinations with the same minimum, the better sum wins.
    """
    sets, values = [features for features, _ in ranked], [value for _, value in ranked]
    best, record, work = list[int](), (-math.inf, -math.inf), 0

    @functools.cache
    def later_and_far(i: int) -> int:
        nonlocal work
        work += len(sets) - i
        return sum(1 << j for j in range(i + 1, len(sets)) if distance.apart(sets[i], sets[j]))

    stack = [(list[int](), 0.0, (1 << len(sets)) - 1)]
    while stack and work < _MOST_WORK and not (clock and clock.expired):
        chosen, total, open_to = stack.pop()
        work, places = work + 1, n_sets - len(chosen)
        if open_to.bit_count() < places:
            continue
        i = (open_to & -open_to).bit_length() - 1
        hope = 0.0 if summed else values[i], total + places * values[i]
        if hope <= record:
            continue
        if places == 1:
            best, record = [*chosen, i], hope
            continue
        stack.append((chosen, total, open_to ^ 1 << i))
        stack.append(([*chosen, i], total + values[i], open_to & later_and_far(i)))
    return [sets[i] for i in best], not stack
