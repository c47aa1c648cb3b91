"""Keys for dense pair terms: numbers whose sum over any completion is at least what it adds."""

from __future__ import annotations

import math

from fsconstraints.core.arrays import Floats
from fsconstraints.runtime.jit import lean_step
from fsconstraints.solvers.kernel.state import N_FREE, WORK, Pairs, Scratch, Trail


@lean_step
def keys_with_ceilings(trail: Trail, pairs: Pairs, scratch: Scratch, places: int) -> None:
    """Credit each feature with half its largest term for each partner."""
    for i in range(trail.at[N_FREE]):
        j = trail.free[i]
        scratch.key[j] = trail.gain[j]
        if len(pairs.slot):
            scratch.key[j] += (places - 1) * pairs.ceiling[j] / 2


@lean_step
def keys_with_partners(trail: Trail, pairs: Pairs, scratch: Scratch, places: int) -> None:
    """Credit each feature with half the terms of its best possible partners.

    Half of each feature's own worth is shifted onto its pairs. A set's value stays the same, but
    a worthless feature no longer passes as an ideal partner.
    """
    n_free, values, shift, partners = trail.at[N_FREE], scratch.values, scratch.shift, places - 1
    for i in range(n_free):
        j = trail.free[i]
        shift[i] = math.floor((trail.gain[j] + scratch.net[j] - scratch.key[j]) / partners)
        values[i] = shift[i]
    best_shifts = _sum_of_best(values, n_free, partners)
    for i in range(n_free):
        j = trail.free[i]
        if pairs.slot[j] < 0:
            best = best_shifts + partners * pairs.ceiling[j]
        else:
            terms = pairs.terms[pairs.slot[j]]
            for other in range(n_free):
                values[other] = terms[trail.free[other]] + shift[other]
            if len(pairs.clash_slot) and pairs.clash_slot[j] >= 0:
                clashes = pairs.clashes[pairs.clash_slot[j]]
                for other in range(n_free):
                    values[other] = -math.inf if clashes[trail.free[other]] else values[other]
            values[i] = -math.inf
            best = _sum_of_best(values, n_free, partners)
            trail.at[WORK] += n_free * (1 + partners // 3)
        scratch.key[j] = trail.gain[j] + (best - partners * shift[i]) / 2


@lean_step
def _sum_of_best(values: Floats, length: int, count: int) -> float:
    """The sum of the `count` largest of the first `length` values, which are overwritten.

    Each pass draws out the best four, in registers and without branches.
    """
    total = 0.0
    for left in range(count, 0, -4):
        first = second = third = fourth = -math.inf
        for position in range(length):
            first, value = _ordered(first, values[position])
            second, value = _ordered(second, value)
            third, value = _ordered(third, value)
            fourth, values[position] = _ordered(fourth, value)
        total += first + (second if left > 1 else 0) + (third if left > 2 else 0)
        total += fourth if left > 3 else 0
    return total


@lean_step
def _ordered(a: float, b: float) -> tuple[float, float]:
    return (a if a > b else b), (a if a < b else b)


@lean_step
def keys_from_tangent(trail: Trail, pairs: Pairs, scratch: Scratch, places: int) -> None:
    """The slopes of a tangent to the objective, near its maximum over fractional choices.

    With the diagonal of `concave.py` the objective is concave, so every tangent lies above it.
    """
    free, share, pull, own = trail.free, scratch.share, scratch.values, scratch.shift
    n_free, diagonal = trail.at[N_FREE], pairs.diagonal
    _spread(trail, share, places)
    for j in range(len(free)):
        pull[j] = 0.0
    for i in range(n_free):
        j = free[i]
        own[j] = trail.gain[j] + diagonal[j] / 2 + scratch.net[j] - scratch.key[j]
        if share[j] > 0:
            _pull_by(pairs, pull, j, share[j])
    for _ in range(2 * places):  # Move a share from the flattest to the steepest feature.
        steep, flat, most, least = -1, -1, -math.inf, math.inf
        for i in range(n_free):
            j = free[i]
            slope = own[j] + pull[j]
            if slope > most and share[j] < 1:
                steep, most = j, slope
            if slope < least and share[j] > 0:
                flat, least = j, slope
        if most - least < 1:
            break
        curvature = diagonal[steep] + diagonal[flat] + 2 * pairs.terms[pairs.slot[steep], flat]
        step = min((most - least) / max(curvature, 1.0), share[flat], 1 - share[steep])
        share[steep] += step
        share[flat] -= step
        _pull_by(pairs, pull, steep, step)
        _pull_by(pairs, pull, flat, -step)
    height, size = 0.0, 0.0
    for i in range(n_free):
        height -= share[free[i]] * pull[free[i]] / 2
        size = max(size, abs(pull[free[i]]) + abs(diagonal[free[i]]))
    for i in range(n_free):
        j = free[i]
        scratch.key[j] = trail.gain[j] + diagonal[j] / 2 + pull[j] + height / places + size * 1e-11
    trail.at[WORK] += 3 * places * (n_free + len(free) // 2)


@lean_step
def _spread(trail: Trail, share: Floats, places: int) -> None:
    """Make the undecided features' shares, left from earlier nodes, add up to the places."""
    n_free, total = trail.at[N_FREE], 1e-9
    for i in range(n_free):
        total += share[trail.free[i]]
    left = float(places)
    for i in range(n_free):
        j = trail.free[i]
        share[j] = min(1.0, share[j] * places / total)
        left -= share[j]
    for i in range(n_free):
        j = trail.free[i]
        if share[j] > 0 or left > 1e-3:
            more = min(left, 1 - share[j])
            share[j] += more
            left -= more


@lean_step
def _pull_by(pairs: Pairs, pull: Floats, j: int, amount: float) -> None:
    terms = pairs.terms[pairs.slot[j]]
    for other in range(len(terms)):
        pull[other] += amount * terms[other]
    pull[j] -= amount * pairs.diagonal[j]
