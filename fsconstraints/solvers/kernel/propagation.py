"""Assigning variables, drawing the consequences, and taking it all back."""

from __future__ import annotations

from fsconstraints.core.arrays import Ints
from fsconstraints.runtime.jit import lean_kernel, lean_step
from fsconstraints.solvers.kernel.state import (
    CLOSED,
    COUNT,
    FREE,
    HEAD,
    HIGH,
    LENGTH,
    MISSING,
    N_CHOSEN,
    N_FREE,
    NEEDS_CLASHES,
    NEEDS_PAIRS,
    OPEN,
    VALUE,
    VIOLATED,
    WORK,
    Pairs,
    Rows,
    Trail,
)


@lean_step
def assign(trail: Trail, v: int, value: int) -> None:
    at = trail.at
    trail.value[v] = value
    trail.order[at[LENGTH]] = v
    at[LENGTH] += 1
    if v < len(trail.free):
        at[N_FREE] -= 1
        here, last = trail.place[v], trail.free[at[N_FREE]]
        trail.free[here], trail.place[last] = last, here
        trail.free[at[N_FREE]], trail.place[v] = v, at[N_FREE]


@lean_step
def _account(trail: Trail, rows: Rows, pairs: Pairs, v: int, sign: int) -> None:
    """Enter the variable's value in every running total, or with sign -1 take it out."""
    at, true = trail.at, trail.value[v] == 1
    for entry in range(rows.column_start[v], rows.column_start[v + 1]):
        row, coefficient = rows.column_row[entry], rows.column_coefficient[entry]
        if true:
            rows.room[row] -= sign * coefficient
        if (coefficient > 0) == true:
            at[VIOLATED] -= rows.slack[row] < 0
            rows.slack[row] -= sign * abs(coefficient)
            at[VIOLATED] += rows.slack[row] < 0
        else:
            rows.excess[row] -= sign * abs(coefficient)
    at[WORK] += 4 + rows.column_start[v + 1] - rows.column_start[v]
    if true:
        if sign > 0:
            trail.chosen[at[N_CHOSEN]] = v
        at[N_CHOSEN] += sign
        trail.level[VALUE] += sign * trail.gain[v]
        if v < len(trail.free):
            at[COUNT] += sign
            if len(pairs.slot):
                terms, gain = pairs.terms[pairs.slot[v]], trail.gain
                for j in range(len(terms)):
                    gain[j] += sign * terms[j]
                at[WORK] += len(terms) // 4


@lean_step
def propagate(trail: Trail, rows: Rows, pairs: Pairs) -> int:
    at, value = trail.at, trail.value
    while not at[VIOLATED] and at[COUNT] <= at[HIGH]:
        if at[HEAD] == at[LENGTH]:
            return OPEN
        v = trail.order[at[HEAD]]
        if value[v] == 1 and v < len(trail.free):
            at[MISSING] = v
            if len(pairs.slot) and pairs.slot[v] < 0:
                return NEEDS_PAIRS
            if len(pairs.clash_slot):
                if pairs.clash_slot[v] < 0:
                    return NEEDS_CLASHES
                clashes = pairs.clashes[pairs.clash_slot[v]]
                for i in range(at[N_CHOSEN]):
                    if trail.chosen[i] < len(clashes) and clashes[trail.chosen[i]]:
                        return CLOSED
                for i in range(at[N_FREE] - 1, -1, -1):
                    if clashes[trail.free[i]]:
                        assign(trail, trail.free[i], 0)
        at[HEAD] += 1
        _account(trail, rows, pairs, v, 1)
        for entry in range(rows.column_start[v], rows.column_start[v + 1]):
            row = rows.column_row[entry]
            if (rows.column_coefficient[entry] > 0) == (value[v] == 1) and rows.excess[row] > 0:
                _enforce(trail, rows, row)
    return CLOSED


@lean_step
def _enforce(trail: Trail, rows: Rows, row: int) -> None:
    """Decide every variable whose other value would break the row."""
    slack = rows.slack[row]
    for entry in range(rows.start[row], rows.start[row + 1]):
        if slack < 0 or abs(rows.coefficient[entry]) <= slack:
            break
        if trail.value[rows.variable[entry]] == FREE:
            assign(trail, rows.variable[entry], int(rows.coefficient[entry] < 0))


@lean_step
def undo(trail: Trail, rows: Rows, pairs: Pairs, length: int) -> None:
    at = trail.at
    for position in range(at[LENGTH] - 1, length - 1, -1):
        v = trail.order[position]
        if position < at[HEAD]:
            _account(trail, rows, pairs, v, -1)
        trail.value[v] = FREE
        at[N_FREE] += v < len(trail.free)
    at[LENGTH] = length
    at[HEAD] = min(at[HEAD], length)


@lean_kernel
def over_variables(start: Ints, literals: Ints, weights: Ints, bounds: Ints) -> None:
    """Turn rows of weighted literals into rows of variables and coefficients, in place."""
    for row in range(len(bounds)):
        for entry in range(start[row], start[row + 1]):
            if literals[entry] < 0:
                bounds[row] -= weights[entry]
                weights[entry] *= -1
            literals[entry] = abs(literals[entry]) - 1


@lean_kernel
def install(trail: Trail, rows: Rows, bounds: Ints, units: Ints) -> None:
    """Index the rows by column and total them as things stand, then assign the unit literals.

    Everything to be totalled comes in as zero.
    """
    for v in rows.variable:
        rows.column_start[v] += 1
    for v in range(len(trail.value)):  # Each column is filled backwards from its end.
        rows.column_start[v + 1] += rows.column_start[v]
    at = trail.at
    at[VIOLATED] = 0
    for position in range(at[HEAD], at[LENGTH]):  # Totals count only what was propagated.
        trail.value[trail.order[position]] += 2
    for row in range(len(bounds)):
        rows.room[row] = bounds[row]
        for entry in range(rows.start[row], rows.start[row + 1]):
            v, coefficient = rows.variable[entry], rows.coefficient[entry]
            rows.column_start[v] -= 1
            rows.column_row[rows.column_start[v]] = row
            rows.column_coefficient[rows.column_start[v]] = coefficient
            rows.unit[row] = max(rows.unit[row], abs(coefficient))
            if trail.value[v] == 1:
                rows.room[row] -= coefficient
            elif trail.value[v] != 0:
                rows.slack[row] -= min(coefficient, 0)
                rows.excess[row] += max(coefficient, 0)
        rows.slack[row] += rows.room[row]
        rows.excess[row] -= rows.room[row]
        rows.unit[row] = 1 / max(rows.unit[row], 1)
        at[VIOLATED] += rows.slack[row] < 0
    for position in range(at[HEAD], at[LENGTH]):
        trail.value[trail.order[position]] -= 2
    for literal in units:
        if trail.value[abs(literal) - 1] == FREE:
            assign(trail, abs(literal) - 1, int(literal > 0))
        elif trail.value[abs(literal) - 1] != (literal > 0):
            at[HIGH] = -1
    for row in range(len(bounds)):
        _enforce(trail, rows, row)
