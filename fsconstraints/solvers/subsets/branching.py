"""The depth-first search, in batches of work so that Python keeps the clock.

Each decision takes the most valuable candidate, and on the way back drops it. The trail of the main
kernel propagates the rules. What it forces in or out is taken or dropped before the next decision.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from fsconstraints.evaluation.linear.design import Regression, Workspace
from fsconstraints.runtime.jit import numeric_kernel, numeric_step
from fsconstraints.solvers.kernel import state as main
from fsconstraints.solvers.kernel.propagation import assign, propagate, undo
from fsconstraints.solvers.kernel.state import CLOSED, OPEN, PAUSED, Pairs, Rows, Solutions, Trail
from fsconstraints.solvers.objective import ValueScale
from fsconstraints.solvers.subsets import state as s
from fsconstraints.solvers.subsets.bounds import fitting_together, rank, ridge_bound
from fsconstraints.solvers.subsets.leaves import cutoff_for, free_bonus, offer, value_of
from fsconstraints.solvers.subsets.levels import (
    ROUNDING,
    drop,
    invert,
    jitter_allowance,
    materialise,
    take,
)
from fsconstraints.solvers.subsets.likelihood import (
    chosen_columns,
    may_reach,
    refit_all,
    score_candidates,
)
from fsconstraints.solvers.subsets.pairs import flagged, gain_needed, most_gain, prepare
from fsconstraints.solvers.subsets.state import Levels, NodeScratch

_LARGEST_OWN_INVERSE = 200
_WALD_FALLS_SHORT = 1.5
"""The quadratic approximation understates what dropping columns costs, by up to about this."""
_WALD_HOLDS = 0.6
"""Below this share of the null loss the approximation is rough, and holds for few drops only."""
_MOST_DROPS = 3


class SearchNode(NamedTuple):
    """All that a step of the search reads and writes."""

    design: Regression
    scale: ValueScale
    trail: Trail
    rows: Rows
    pairs: Pairs
    levels: Levels
    scratch: NodeScratch
    work: Workspace
    found: Solutions
    climb: bool
    until: int


@numeric_kernel
def advance(node: SearchNode) -> int:
    """Search on, until the tree is closed, the work passes `node.until` or `node.found` is full."""
    trail, levels, at = node.trail, node.levels, node.trail.at
    while True:
        d, status = at[main.DEPTH], propagate(trail, node.rows, node.pairs)
        if status == OPEN and _must_pause(node):
            return PAUSED
        if status == OPEN:
            status = (
                _finish(node, d) if levels.counts[d, s.PHASE] == s.FINISHING else _step(node, d)
            )
        if status == CLOSED:
            while d and levels.numbers[d - 1, s.OTHER_BOUND] < trail.level[main.NEED]:
                d -= 1
            if not d:
                return CLOSED
            at[main.DEPTH] = d = d - 1
            undo(trail, node.rows, node.pairs, levels.counts[d, s.MARK])
            assign(trail, levels.counts[d, s.FEATURE], 0)
            levels.numbers[d, s.BOUND] = levels.numbers[d, s.OTHER_BOUND]
        elif status != OPEN:
            return status


@numeric_step
def _must_pause(node: SearchNode) -> bool:
    """Whether the batch's work is done, or `found` lacks room for the sets of one more step."""
    trail, found = node.trail, node.found
    count, most = trail.at[main.N_FOUND], len(trail.free) + 1
    if trail.at[main.WORK] + node.work.counter[0] >= node.until:
        return True
    return bool(not node.climb and count and count + most > len(found.value))


@numeric_step
def _step(node: SearchNode, d: int) -> int:
    """Decide on one feature, or leave the level to `_finish`."""
    design, trail, levels, at = node.design, node.trail, node.levels, node.trail.at
    counts, has_gram = levels.counts[d], len(design.gram) > 0
    at[main.WORK] += 150 + 6 * counts[s.WIDTH]
    if at[main.COUNT] + at[main.N_FREE] < at[main.LOW]:
        return CLOSED
    if at[main.COUNT] > d:
        materialise(design, levels, d)
        feature, other_bound = _forced_feature(node, d), -math.inf
    else:
        bonus, places = free_bonus(trail), min(at[main.HIGH] - d, at[main.N_FREE])
        fresh, counts[s.PHASE] = counts[s.PHASE] == s.FRESH, s.BRANCHING
        if fresh and d >= max(at[main.LOW], 1):
            _try(node, d, bonus, -1, -1)
        if not places or levels.numbers[d, s.BOUND] < trail.level[main.NEED]:
            return CLOSED
        last_places, other_bound = 2 if has_gram else 1, 0.0
        if places <= last_places and not has_gram:  # The last pass needs no inverse.
            counts[s.SOURCE], counts[s.INVERTED] = d, 0
        if places > last_places or not has_gram:
            _drop_excluded(node, d)
        cutoff = _cutoff(node, d, bonus, places)
        if places > last_places:
            if _fit_all(node, d, cutoff) == s.NEEDS_INVERSE:
                return s.NEEDS_INVERSE
            if levels.numbers[d, s.CERTAIN] > cutoff:
                return CLOSED
            if fresh and not has_gram:
                score_candidates(design, levels, d, math.inf, node.scratch, node.work)
            places, other_bound = _bound(node, d, bonus, places)
        if not places:
            return CLOSED
        if places <= last_places:
            counts[s.PHASE], counts[s.PLACES] = s.FINISHING, places
            counts[s.CURSOR] = counts[s.WIDTH]
            if not has_gram:
                cutoff = _cutoff(node, d, bonus, 1)
                score_candidates(design, levels, d, cutoff, node.scratch, node.work)
            return OPEN
        feature = node.scratch.top[0]
    _descend(node, d, feature, other_bound)
    return OPEN


@numeric_step
def _forced_feature(node: SearchNode, d: int) -> int:
    """A feature that the rules have made true, and that no level has taken yet."""
    trail = node.trail
    for i in range(trail.at[main.N_CHOSEN]):
        j, taken = trail.chosen[i], False
        for level in range(d):
            taken |= node.levels.counts[level, s.FEATURE] == j
        if j < len(trail.free) and not taken:
            return int(j)
    return -1


@numeric_step
def _descend(node: SearchNode, d: int, feature: int, other_bound: float) -> None:
    """Take the feature, and move to the next level."""
    levels, trail = node.levels, node.trail
    levels.counts[d, s.MARK], levels.counts[d, s.FEATURE] = trail.at[main.LENGTH], feature
    levels.numbers[d, s.OTHER_BOUND] = other_bound
    take(node.design, levels, d, feature)
    if not len(node.design.gram):
        size = chosen_columns(node.design, levels, d, node.work) * len(node.design.Y)
        for i in range(levels.own.shape[1]):
            levels.own[d + 1, i] = levels.own[d, i] if i < size else 0.0
    trail.at[main.DEPTH] = d + 1
    if trail.value[feature] == main.FREE:
        assign(trail, feature, 1)


@numeric_step
def _drop_excluded(node: SearchNode, d: int) -> None:
    """Remove the columns of the features that are ruled out from the level's candidates."""
    design, levels, value = node.design, node.levels, node.trail.value
    counts, excluded = levels.counts[d], 0
    area = counts[s.WIDTH] ** 2 // 10 * (len(design.gram) > 0 or counts[s.INVERTED])
    node.trail.at[main.WORK] += 2 * area * (counts[s.SOURCE] != d)
    materialise(design, levels, d)
    for i in range(counts[s.WIDTH]):
        excluded += value[design.owner[levels.column[d, i]]] == 0
    if 2 * excluded > counts[s.WIDTH] and len(design.gram):  # Inverting the rest is quicker.
        counts[s.INVERTED] = 0
    for i in range(counts[s.WIDTH] - 1, -1, -1):
        if value[design.owner[levels.column[d, i]]] == 0:
            node.trail.at[main.WORK] += area * counts[s.INVERTED]
            drop(design, levels, d, i)


@numeric_step
def _most_added(trail: Trail) -> float:
    """The most that one more feature adds to a set's value beside its fit."""
    most = -math.inf
    for position in range(trail.at[main.N_FREE]):
        most = max(most, trail.gain[trail.free[position]])
    return most


@numeric_step
def _cutoff(node: SearchNode, d: int, bonus: float, places: int) -> float:
    """The largest loss at which a set with up to `places` more features is still wanted."""
    each, fewest = _most_added(node.trail), max(node.trail.at[main.LOW] - d, 1)
    need = node.trail.level[main.NEED] - bonus - max(each * places, each * fewest)
    return cutoff_for(node.design, node.scale, need)


@numeric_step
def _fit_all(node: SearchNode, d: int, cutoff: float) -> int:
    """Bring the fit of all remaining columns up to date, where it can give a bound."""
    design, levels = node.design, node.levels
    counts, numbers, width = levels.counts[d], levels.numbers[d], levels.counts[d, s.WIDTH]
    if not design.ridge and width + d >= design.X.shape[1] - 1:
        return OPEN
    if len(design.gram):
        if not counts[s.INVERTED]:
            node.trail.at[main.WORK] += width**3 // (8 if width <= _LARGEST_OWN_INVERSE else 50)
            if width > _LARGEST_OWN_INVERSE:
                return s.NEEDS_INVERSE
            invert(design, levels, d, node.scratch.shrunk[0])
        numbers[s.CERTAIN] = numbers[s.FLOOR] - jitter_allowance(design, levels, d)
    elif chosen_columns(design, levels, d, node.work) + width <= levels.inverse.shape[1]:
        rise = numbers[s.FLOOR] - numbers[s.REFITTED]
        rough = numbers[s.REFITTED] < _WALD_HOLDS * design.null
        promising = numbers[s.REFITTED] + _WALD_FALLS_SHORT * (1 + rough) * rise > cutoff
        promising |= rough and counts[s.DROPPED] >= _MOST_DROPS
        if not counts[s.INVERTED] or (promising and numbers[s.TESTED] != cutoff):
            counts[s.DROPPED] = 0
            refit_all(design, levels, d, cutoff, node.work)
    return OPEN


@numeric_step
def _bound(node: SearchNode, d: int, bonus: float, places: int) -> tuple[int, float]:
    """Bound the level. Return how many more features a wanted set can have, which may be 0, and a
    bound on the sets without the top feature.

    A set with r more features lacks one of the r + 1 that the floor would miss most.
    """
    design, trail, levels, scratch = node.design, node.trail, node.levels, node.scratch
    numbers, ranked = levels.numbers[d], rank(design, levels, d, trail, places + 1, scratch)
    known = len(design.gram) > 0 and levels.counts[d, s.INVERTED] > 0
    floor, top_loss, together = numbers[s.CERTAIN], 0.0, ranked
    if known:
        top_loss = scratch.losses[scratch.top[0]] * (1 - 1e-6)
        together = fitting_together(trail, node.rows, node.pairs, scratch, min(places, ranked))
    least = floor
    if levels.convexity > 0:
        trail.at[main.WORK] += 20 * levels.counts[d, s.WIDTH]
        least = max(least, ridge_bound(design, levels, d, trail, places, scratch))
    each, most, bound, other = _most_added(trail), 0, -math.inf, -math.inf
    for more in range(max(trail.at[main.LOW] - d, 1), places + 1):
        loss, missing = least, min(more, together)
        if known and missing < ranked:
            loss = max(loss, floor + scratch.losses[scratch.top[missing]] * (1 - 1e-6))
        value = value_of(design, node.scale, loss) + bonus + more * each
        if value >= trail.level[main.NEED]:
            without = value_of(design, node.scale, max(loss, floor + top_loss))
            most, bound, other = more, max(bound, value), max(other, without + bonus + more * each)
    numbers[s.BOUND] = min(numbers[s.BOUND], bound)
    return most, min(other, numbers[s.BOUND])


@numeric_step
def _finish(node: SearchNode, d: int) -> int:
    """Try each candidate as the last feature and, with two places left, each pair of them."""
    design, trail, levels, scaled = node.design, node.trail, node.levels, node.scratch.shrunk
    counts, column, bonus = levels.counts[d], levels.column[d], free_bonus(trail)
    alone, paired, n_wide = d + 1 >= trail.at[main.LOW], counts[s.PLACES] == 2, 0
    covariance, pending = levels.covariance[counts[s.SOURCE]], levels.vectors[d, s.PENDING]
    need, value, start, owner = math.nan, trail.value, design.start, design.owner
    wide, lone_cutoff = node.scratch.top, math.inf
    for a in range(counts[s.CURSOR] - 1, -1, -1):
        if need != trail.level[main.NEED]:
            need, each = trail.level[main.NEED], _most_added(trail)
            lone_cutoff = cutoff_for(design, node.scale, need - bonus - each)
            if paired:
                cutoff = cutoff_for(design, node.scale, need - bonus - 2 * each)
                n_wide = _prepare_pairs(node, d, a + 1, gain_needed(levels, d, cutoff))
        j, before = owner[column[a]], trail.at[main.WORK] + node.work.counter[0]
        if value[j] == 0 or column[a] != start[j]:
            continue
        narrow, partners = start[j + 1] == start[j] + 1, node.scratch.partners
        count = int(alone and not (narrow and _falls_short(node, d, a, lone_cutoff)))
        partners[0] = -1
        if paired and (not narrow or flagged(covariance[a], pending, scaled, a)):
            for b in range(a):
                k = owner[column[b]]
                if (
                    value[k] != 0
                    and start[k + 1] == start[k] + 1
                    and (not narrow or scaled[2, b] > 0)
                ):
                    partners[count], count = k, count + 1
        for i in range(n_wide):
            if wide[i] < a:
                partners[count], count = owner[column[wide[i]]], count + 1
        for i in range(count):
            _try(node, d, bonus, j, partners[i])
        if trail.at[main.WORK] + node.work.counter[0] > before and _must_pause(node):
            counts[s.CURSOR] = a
            return PAUSED
    trail.at[main.WORK] += paired * counts[s.WIDTH] * (counts[s.WIDTH] + 100) // 12
    return CLOSED


@numeric_step
def _falls_short(node: SearchNode, d: int, position: int, cutoff: float) -> bool:
    """Whether this one column, added to the chosen ones, surely leaves a loss above `cutoff`."""
    vectors = node.levels.vectors[d]
    if not len(node.design.gram):
        return bool(vectors[s.PENDING, position] > cutoff)
    explained = 0.0
    for k in range(len(node.design.Y)):
        explained += vectors[s.CROSS + k, position] ** 2
    variance = vectors[s.VARIANCE, position] - ROUNDING * vectors[s.ERROR, position] ** 2
    return bool(variance > 0 and explained < variance * gain_needed(node.levels, d, cutoff))


@numeric_step
def _prepare_pairs(node: SearchNode, d: int, width: int, gain: float) -> int:
    """Keep all but free features of one column out of the vectorised pass.

    The positions of the free features of several columns go to `scratch.top`, and are counted.
    """
    design, scratch, count = node.design, node.scratch, 0
    prepare(design, node.levels, d, width, gain, scratch.shrunk)
    for i in range(width):
        column = node.levels.column[d, i]
        j = design.owner[column]
        if node.trail.value[j] == 0 or design.start[j + 1] > design.start[j] + 1:
            scratch.shrunk[0, i] = 1e100
            if node.trail.value[j] != 0 and column == design.start[j]:
                scratch.top[count], count = i, count + 1
    return count


@numeric_step
def _try(node: SearchNode, d: int, bonus: float, a: int, b: int) -> None:
    """Offer the chosen features with `a` and `b`, which may be -1, unless a bound rules it out."""
    design, scale, trail, levels = node.design, node.scale, node.trail, node.levels
    scratch, work = node.scratch, node.work
    trail.at[main.WORK] += 150
    need = trail.level[main.NEED] - bonus - (a >= 0) * trail.gain[a] - (b >= 0) * trail.gain[b]
    cutoff = cutoff_for(design, scale, need)
    if cutoff < 0:
        return
    if len(design.gram):
        if most_gain(design, levels, d, a, b, scratch) < gain_needed(levels, d, cutoff):
            return
    elif not may_reach(design, levels, d, a, cutoff, work):
        return
    trail.at[main.WORK] += 500
    count = d + (a >= 0) + (b >= 0)
    rows, pairs, found, climb = node.rows, node.pairs, node.found, node.climb
    offer(design, scale, trail, rows, pairs, scratch, work, found, climb, count, a, b)
