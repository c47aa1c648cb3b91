"""The depth-first search for one set.

It runs in batches of work, because compiled code can see neither the clock nor Ctrl-C.
"""

from __future__ import annotations

import math

from fsconstraints.runtime.jit import lean_kernel, lean_step
from fsconstraints.solvers.kernel.bounds import examine
from fsconstraints.solvers.kernel.propagation import assign, propagate, undo
from fsconstraints.solvers.kernel.state import (
    BOUND,
    BOUND_WITHOUT,
    BRANCH,
    CLOSED,
    COUNT,
    DEPTH,
    FREE,
    HEAD,
    HIGH,
    LENGTH,
    LOW,
    N_CHOSEN,
    N_FOUND,
    N_FREE,
    NEED,
    NODES,
    OPEN,
    PAUSED,
    SAVED_DEPTHS,
    VALUE,
    WORK,
    Branches,
    Pairs,
    Rows,
    Scratch,
    Solutions,
    Trail,
)


@lean_kernel
def advance(
    trail: Trail,
    rows: Rows,
    pairs: Pairs,
    scratch: Scratch,
    branches: Branches,
    found: Solutions,
    climb: bool,
    until: int,
) -> int:
    """Search on, until the tree is closed, the work count passes `until` or `found` is full.

    With `climb`, each solution raises what is needed of the next.
    """
    at, level = trail.at, trail.level
    examined = False
    while True:
        status = propagate(trail, rows, pairs)
        if status == OPEN and examined and trail.value[at[BRANCH]] == FREE:
            _descend(trail, rows, branches, at[BRANCH], level[BOUND_WITHOUT])
            examined = False
            continue
        examined = False
        if status == OPEN:
            if at[WORK] >= until or not _has_room(trail, found):
                return PAUSED
            if at[COUNT] + at[N_FREE] < at[LOW]:
                status = CLOSED
            elif not climb and at[COUNT] + 1 == at[LOW] == at[HIGH] and _is_settled(trail, rows):
                if _record_last_features(trail, rows, found):
                    status = CLOSED
            elif at[N_FREE] and at[COUNT] < at[HIGH]:
                at[NODES] += 1
                status = examine(trail, rows, pairs, scratch)
                examined = status == OPEN
                branches.inherited[at[DEPTH]] = min(branches.inherited[at[DEPTH]], level[BOUND])
            elif at[N_FREE]:
                while at[N_FREE]:
                    assign(trail, trail.free[at[N_FREE] - 1], 0)
            elif at[HEAD] < len(trail.value):  # Only a rounded row leaves a definition open.
                v = len(trail.free)
                while trail.value[v] != FREE:
                    v += 1
                _descend(trail, rows, branches, v, math.inf)
            else:
                if level[VALUE] >= level[NEED]:
                    _record(trail, found, level[VALUE], at[N_CHOSEN])
                    level[NEED] = level[VALUE] + 1 if climb else level[NEED]
                status = CLOSED
        if status == CLOSED:
            while at[DEPTH] and branches.bound[at[DEPTH] - 1] < level[NEED] - 0.5:
                at[DEPTH] -= 1
            if not at[DEPTH]:
                return CLOSED
            at[DEPTH] -= 1
            v = trail.order[branches.mark[at[DEPTH]]]
            undo(trail, rows, pairs, branches.mark[at[DEPTH]])
            assign(trail, v, 0)
            branches.inherited[at[DEPTH]] = branches.bound[at[DEPTH]]
        elif status != OPEN:
            return status


@lean_step
def _descend(trail: Trail, rows: Rows, branches: Branches, v: int, without: float) -> None:
    depth = trail.at[DEPTH]
    branches.mark[depth] = trail.at[LENGTH]
    branches.bound[depth] = min(without, branches.inherited[depth])
    branches.inherited[depth + 1] = branches.inherited[depth]
    trail.at[DEPTH] += 1
    if depth + 1 < SAVED_DEPTHS:
        for row in range(len(rows.room)):
            rows.prices[depth + 1, row] = rows.prices[depth, row]
    assign(trail, v, 1)


@lean_step
def _has_room(trail: Trail, found: Solutions) -> bool:
    count = trail.at[N_FOUND]
    return bool(
        count < len(found.value) and found.end[count] + len(trail.value) <= len(found.variables)
    )


@lean_step
def _record(trail: Trail, found: Solutions, value: float, n_chosen: int) -> None:
    at = trail.at
    start = found.end[at[N_FOUND]]
    for i in range(n_chosen):
        found.variables[start + i] = trail.chosen[i]
    found.value[at[N_FOUND]] = value
    at[N_FOUND] += 1
    found.end[at[N_FOUND]] = start + n_chosen


@lean_step
def _is_settled(trail: Trail, rows: Rows) -> bool:
    """Whether only features are open, and no row asks for any of them."""
    settled = trail.at[HEAD] + trail.at[N_FREE] == len(trail.value)
    for row in range(len(rows.room)):
        settled &= rows.room[row] >= 0
    return bool(settled)


@lean_step
def _record_last_features(trail: Trail, rows: Rows, found: Solutions) -> bool:
    """List a settled node's sets without a branch for each. Say whether all had room."""
    at = trail.at
    at[WORK] += 20 + 8 * at[N_FREE]
    for i in range(at[N_FREE] - 1, -1, -1):
        if not _has_room(trail, found):
            while at[N_FREE] > i + 1:
                assign(trail, trail.free[at[N_FREE] - 1], 0)
            return False
        j = trail.free[i]
        fits = trail.level[VALUE] + trail.gain[j] >= trail.level[NEED]
        for entry in range(rows.column_start[j], rows.column_start[j + 1]):
            fits &= rows.column_coefficient[entry] <= rows.room[rows.column_row[entry]]
        if fits:
            trail.chosen[at[N_CHOSEN]] = j
            _record(trail, found, trail.level[VALUE] + trail.gain[j], at[N_CHOSEN] + 1)
    return True
