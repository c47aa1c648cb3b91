"""What propagation alone can say about many partial sets."""

from __future__ import annotations

from fsconstraints.arrays import Flags, Ints
from fsconstraints.jit import lean_kernel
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
    """For each row of `joined`: make those variables true, then the others false in turn.

    `excluded` gets the variables that the first step rules out, and `true` all values at the end.
    """
    value = trail.value
    if propagate(trail, rows, pairs) != OPEN:
        return
    root, n = trail.at[LENGTH], len(variables)
    for case in range(len(joined)):
        verdict = VALID
        for step in range(2 * n):
            k, joining = step % n, step < n
            v = variables[k]
            if step == n:
                for other in range(n):
                    excluded[case, other] = value[variables[other]] == 0
            if joined[case, k] != joining:
                continue
            sound = not joining or value[v] != 0
            if value[v] == FREE:
                assign(trail, v, int(joining))
                sound = propagate(trail, rows, pairs) == OPEN
            elif not joining and value[v] == 1:
                verdict = EXTENDABLE
            if not sound:
                verdict = IMPOSSIBLE if joining else UNSURE
                break
        verdicts[case] = verdict
        for v in range(len(value)):
            true[case, v] = value[v] == 1
        undo(trail, rows, pairs, root)
