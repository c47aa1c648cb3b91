import math
import random

import pytest

from fsconstraints.clock import Clock
from fsconstraints.solvers import cpsat, z3
from fsconstraints.solvers.model import is_true
from fsconstraints.solvers.program import Program
from test_sat import Twin, mask, new_rule


def random_program(seed, top=10**13):
    """A program, and the value of each valid set by its mask."""
    rng = random.Random(seed)
    twin = Twin(rng, rng.randint(4, 8))
    twin.check = lambda: (None, [True] * len(twin.sets))
    for number in range(rng.randint(0, 6)):
        twin.grow(new_rule(number))
    goals = [
        {v: rng.choice((top, -top, 0)) + rng.randint(-9, 9) for v in twin.literals(twin.n)}
        for _ in range(rng.choice((0, 1, 1, 1, 2, 3)))
    ]
    totals = [sum(twin.value(v).astype(object) * w for v, w in goal.items()) for goal in goals]
    valid = twin.valid(()).nonzero()[0].tolist()
    values = {m: min((total[m] for total in totals), default=0) for m in valid}
    return Program(twin.model, goals), values


def value_of(program, true):
    totals = [sum(w for v, w in goal.items() if is_true(v, true)) for goal in program.goals]
    return min(totals, default=0)


@pytest.mark.parametrize("seed", range(80))
def test_z3_proves_the_brute_force_optimum(seed):
    program, values = random_program(seed)
    found = []
    assert z3.maximise(program, Clock(20), found.append) == -math.inf
    for true in found:
        assert values[mask(program.model.features_in(true))] == value_of(program, true)
    best = max((value_of(program, true) for true in found), default=None)
    assert best == max(values.values(), default=None)
