"""Bounds on the sets below a level, and the feature to branch on."""

from __future__ import annotations

import math

from fsconstraints.evaluation.linear.design import Regression
from fsconstraints.runtime.jit import numeric_step
from fsconstraints.solvers.kernel import state as main
from fsconstraints.solvers.kernel.propagation import assign, propagate, undo
from fsconstraints.solvers.kernel.state import Pairs, Rows, Trail
from fsconstraints.solvers.subsets.levels import gather, quadratic_form
from fsconstraints.solvers.subsets.state import (
    CROSS,
    FLOOR,
    INVERTED,
    LOSS,
    VARIANCE,
    WIDTH,
    Levels,
    NodeScratch,
)


@numeric_step
def rank(
    design: Regression, levels: Levels, d: int, trail: Trail, most: int, scratch: NodeScratch
) -> int:
    """List the `most` most valuable free features in `scratch.top`, and count them.

    With the inverse, a feature's worth is what dropping it adds to the floor. Without, it is what
    it adds to the chosen features. Beyond least squares, the product of the two ranks best.
    """
    plain = levels.counts[d, INVERTED] and len(design.gram) > 0 and len(design.Y) == 1
    place, coefficients, inverse = levels.place[d], levels.vectors[d, CROSS + 1], levels.inverse[d]
    worth, top, count, least = scratch.losses, scratch.top, 0, -1.0
    for position in range(trail.at[main.N_FREE]):
        j = trail.free[position]
        first, size = design.start[j], design.start[j + 1] - design.start[j]
        if plain and size == 1:
            i = place[first]
            own = coefficients[i] ** 2 / inverse[i, i]
        else:
            own = _worth(design, levels, d, first, size, scratch)
        worth[j] = own = own if own > 0 else 0.0
        if own > least:
            count = min(count + 1, most)
            at = count - 1
            while at and worth[top[at - 1]] < own:
                top[at], at = top[at - 1], at - 1
            top[at] = j
            least = worth[top[most - 1]] if count == most else -1.0
    return count


@numeric_step
def _worth(
    design: Regression, levels: Levels, d: int, first: int, size: int, scratch: NodeScratch
) -> float:
    vectors, outputs, inverted = levels.vectors[d], len(design.Y), levels.counts[d, INVERTED]
    dropped = added = 0.0
    for column in range(first, first + size):
        i = scratch.positions[column - first] = levels.place[d, column]
        for k in range(CROSS, CROSS + outputs):
            if inverted:
                dropped += vectors[k + outputs, i] ** 2 / levels.inverse[d, i, i]
            if not (inverted and len(design.gram)):
                added += vectors[k, i] ** 2 / vectors[VARIANCE, i]
    if inverted and size > 1:
        positions = scratch.positions[:size]
        gather(levels.inverse[d], vectors, CROSS + outputs, outputs, positions, scratch.block)
        dropped = quadratic_form(scratch.block, size, outputs)
    return added if not inverted else dropped if len(design.gram) else dropped * added


@numeric_step
def fitting_together(
    trail: Trail, rows: Rows, pairs: Pairs, scratch: NodeScratch, most: int
) -> int:
    """How many of the top features, up to `most`, the rules allow in one set."""
    if not len(rows.room) and not len(pairs.clash_slot):
        return most
    mark, count = trail.at[main.LENGTH], 0
    while count < most and trail.value[scratch.top[count]] != 0:
        if trail.value[scratch.top[count]] == main.FREE:
            assign(trail, scratch.top[count], 1)
        if propagate(trail, rows, pairs) != main.OPEN:
            break
        count += 1
    undo(trail, rows, pairs, mark)
    return count


@numeric_step
def ridge_bound(
    design: Regression, levels: Levels, d: int, trail: Trail, places: int, scratch: NodeScratch
) -> float:
    """A lower bound on the loss with `places` more features, from the loss's strong convexity.

    At any coefficients, the dual of the sparse ridge problem gives each feature a score, and no set
    gains more than its features' scores. The coefficients tried lie between 0 and the fit of all
    candidates, where the bound is that of OKRidge.
    """
    vectors, outputs, width = levels.vectors[d], len(design.Y), levels.counts[d, WIDTH]
    convexity, numbers, best = levels.convexity, levels.numbers[d], 0.0
    along = levels.counts[d, INVERTED] and len(design.gram) > 0
    flat = 0.0
    if along:
        flat = numbers[LOSS] - numbers[FLOOR]
        for k in range(CROSS + outputs, CROSS + 2 * outputs):
            for i in range(width):
                flat -= convexity * vectors[k, i] ** 2
    for attempt in range(6 if along else 1):
        share, sums, count = attempt / 5, scratch.sums, 0
        for position in range(trail.at[main.N_FREE]):
            j, score = trail.free[position], 0.0
            for column in range(design.start[j], design.start[j + 1]):
                i = levels.place[d, column]
                for k in range(CROSS, CROSS + outputs):
                    pull = share * convexity * vectors[k + outputs, i] if along else 0.0
                    score += ((1 - share) * vectors[k, i] + pull) ** 2
            if count < places or score > sums[places - 1]:
                count = min(count + 1, places)
                at = count - 1
                while at and sums[at - 1] < score:
                    sums[at], at = sums[at - 1], at - 1
                sums[at] = score
        gain = share * share * flat
        for at in range(count):
            gain += sums[at] / convexity
        best = max(best, numbers[LOSS] - gain * (1 + 1e-9))
    return best if math.isfinite(best) else 0.0
