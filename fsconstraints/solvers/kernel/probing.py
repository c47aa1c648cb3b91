"""What propagation alone can say about many partial sets."""

from __future__ import annotations

from fsconstraints.core.arrays import Flags, Ints
from fsconstraints.runtime.jit import lean_kernel, lean_step
from fsconstraints.solvers.kernel.propagation import assign, propagate, undo
from fsconstraints.solvers.kernel.state import FREE, LENGTH, OPEN, Pairs, Rows, Trail

IMPOSSIBLE, UNSURE, EXTENDABLE, VALID = range(4)


@lean_kernel
def probe(
    trail: Trail,
    rows: Rows,
    pairs: Pairs,
    variables: Ints,
    joined: Flags,
    verdicts: Ints,
    excluded: Flags,
    true: Flags,
) -> None:
    """For each row of `joined`, make its variables true, and then the others false in turn.

    `verdicts` must come in as IMPOSSIBLE, which stays if the first step breaks a rule. It becomes
    UNSURE if the second step does, EXTENDABLE if more variables had to join, and otherwise VALID.
    `excluded` gets the variables that the first step rules out, and `true` all values at the end.
    """
    value = trail.value
    if propagate(trail, rows, pairs) != OPEN:
        return
    root = trail.at[LENGTH]
    for case in range(len(joined)):
        if _decided(trail, rows, pairs, variables, joined[case], 1):
            for k, v in enumerate(variables):
                excluded[case, k] = value[v] == 0
            closed = _all_hold(rows) or _decided(trail, rows, pairs, variables, joined[case], 0)
            verdicts[case] = VALID if closed else UNSURE
            for k, v in enumerate(variables):
                if closed and value[v] == 1 and not joined[case, k]:
                    verdicts[case] = EXTENDABLE
            for v in range(len(value)):
                true[case, v] = value[v] == 1
        undo(trail, rows, pairs, root)


@lean_step
def _decided(
    trail: Trail, rows: Rows, pairs: Pairs, variables: Ints, joined: Flags, value: int
) -> bool:
    """Whether those that joined can be true or, with 0, those that are left open can be false."""
    for k, v in enumerate(variables):
        if joined[k] == value and trail.value[v] == FREE:
            assign(trail, v, value)
            if propagate(trail, rows, pairs) != OPEN:
                return False
        elif joined[k] and trail.value[v] == 0:
            return False
    return True


@lean_step
def _all_hold(rows: Rows) -> bool:
    """Whether every row holds if all open variables are false, which spares deciding them."""
    least = 0
    for room in rows.room:
        least = min(least, room)
    return least == 0
