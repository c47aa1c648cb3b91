"""Complete sets: their values, and the last test against the rules."""

from __future__ import annotations

import math

from fsconstraints.evaluation.linear.algebra import forward
from fsconstraints.evaluation.linear.design import ALIASED, LEAST_LOSS, Regression, Workspace
from fsconstraints.evaluation.linear.newton import fit
from fsconstraints.runtime.jit import numeric_step
from fsconstraints.solvers.kernel import state as main
from fsconstraints.solvers.kernel.propagation import assign, propagate, undo
from fsconstraints.solvers.kernel.state import Pairs, Rows, Solutions, Trail
from fsconstraints.solvers.objective import ValueScale
from fsconstraints.solvers.subsets.state import NodeScratch

_ACCURATE = 1e-5
"""With smaller pivots or losses the Gram matrix has too few digits, and the rows are used."""
_ROUNDING_PER_COLUMN = 1e-14


@numeric_step
def value_of(design: Regression, scale: ValueScale, loss: float) -> float:
    """Convert a loss into the value that the search maximises, rounded to the scale's steps."""
    gain = design.null - max(loss, 0.0)
    if scale.rows:
        gain = -scale.rows * math.log(max(loss, LEAST_LOSS))
    return math.floor(gain * scale.units + 0.5) * scale.step


@numeric_step
def cutoff_for(design: Regression, scale: ValueScale, value: float) -> float:
    """Invert `value_of`: return the largest loss with this value, or a negative one if none."""
    gain = (math.ceil(value / scale.step) - 0.5) / scale.units
    if not scale.rows:
        return design.null - gain
    loss = math.exp(min(-gain / scale.rows, 1.0))
    return loss if loss >= LEAST_LOSS else -1.0


@numeric_step
def free_bonus(trail: Trail) -> float:
    """The most that charges and preferences can add to the value of the chosen features' fit."""
    total = trail.level[main.VALUE]
    for v in range(len(trail.free), len(trail.value)):
        if trail.value[v] == main.FREE:
            total += max(trail.gain[v], 0.0)
    return float(total)


@numeric_step
def offer(
    design: Regression,
    scale: ValueScale,
    trail: Trail,
    rows: Rows,
    pairs: Pairs,
    scratch: NodeScratch,
    work: Workspace,
    found: Solutions,
    climb: bool,
    count: int,
    a: int,
    b: int,
) -> None:
    """Check the chosen features plus `a` and `b` against the rules, and record a good set.

    Either of `a` and `b` may be -1, for none, and the set has `count` features. It is fitted
    afresh, so that its value does not depend on the path that led to it.
    """
    at, mark, valid = trail.at, trail.at[main.LENGTH], True
    for j in (a, b):
        if valid and j >= 0:
            if trail.value[j] == main.FREE:
                assign(trail, j, 1)
            valid = trail.value[j] == 1 and propagate(trail, rows, pairs) == main.OPEN
    if valid and at[main.COUNT] == count:
        while at[main.N_FREE]:
            assign(trail, trail.free[at[main.N_FREE] - 1], 0)
        if propagate(trail, rows, pairs) == main.OPEN and at[main.COUNT] == count:
            size = 0
            for j in range(len(trail.free)):
                for column in range(design.start[j], design.start[j + 1] * (trail.value[j] == 1)):
                    scratch.members[size], size = column, size + 1
            loss = _from_gram(design, scratch, size) if len(design.gram) else math.nan
            if len(design.gram) and not loss > _ACCURATE:
                need = trail.level[main.NEED] - trail.level[main.VALUE]
                if value_of(design, scale, _least_from_gram(design, scratch, size)) < need:
                    undo(trail, rows, pairs, mark)
                    return
            if not loss > _ACCURATE:
                lower, loss, _ = fit(design, scratch.members[:size], work)
                if loss - lower > 1e-8 * design.null:
                    possible = value_of(design, scale, lower) + trail.level[main.VALUE]
                    scratch.doubt[0] = max(scratch.doubt[0], possible)
            value = value_of(design, scale, loss) + trail.level[main.VALUE]
            if value >= trail.level[main.NEED]:
                _record(trail, found, value, climb)
    undo(trail, rows, pairs, mark)


@numeric_step
def _from_gram(design: Regression, scratch: NodeScratch, size: int) -> float:
    """The loss of least squares on the listed columns, or NaN if they are nearly dependent."""
    block, members, kept = scratch.block, scratch.members, scratch.positions
    count = 0
    for i in range(size):
        row, kept[count] = block[count], members[i]
        for j in range(count + 1):
            row[j] = design.gram[members[i], kept[j]]
        pivot = row[count] - forward(block, row, count)
        if pivot >= _ACCURATE:
            row[count], count = math.sqrt(pivot), count + 1
        elif pivot >= ALIASED / 100:
            return math.nan
    loss, row = design.null, block[count]
    for k in range(len(design.cross)):
        for j in range(count):
            row[j] = design.cross[k, kept[j]]
        loss -= forward(block, row, count)
    return loss


@numeric_step
def _least_from_gram(design: Regression, scratch: NodeScratch, size: int) -> float:
    """A lower bound on the loss of nearly dependent columns, which spares most fits on the rows.

    Taking more than the rounding errors off the diagonal can only lower the loss.
    """
    block, members, shift = scratch.block, scratch.members, _ROUNDING_PER_COLUMN * (size + 10)
    for i in range(size):
        for j in range(i + 1):
            block[i, j] = design.gram[members[i], members[j]]
        pivot = block[i, i] - shift - forward(block, block[i], i)
        if not pivot > shift:
            return 0.0
        block[i, i] = math.sqrt(pivot)
    loss = design.null - shift
    for k in range(len(design.cross)):
        for j in range(size):
            block[size, j] = design.cross[k, members[j]]
        loss -= forward(block, block[size], size)
    return loss


@numeric_step
def _record(trail: Trail, found: Solutions, value: float, climb: bool) -> None:
    """Append the set to `found`. When climbing, it replaces the last one and raises the need."""
    at = trail.at
    place = 0 if climb else at[main.N_FOUND]
    for i in range(at[main.N_CHOSEN]):
        found.variables[found.end[place] + i] = trail.chosen[i]
    found.value[place], found.end[place + 1] = value, found.end[place] + at[main.N_CHOSEN]
    at[main.N_FOUND] = place + 1
    if climb:
        trail.level[main.NEED] = value + 1
