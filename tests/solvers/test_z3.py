import math
import subprocess
import sys

import pytest
from solver_support import ctrl_c_after, empty_model, market_split, mask, random_program, value_of

from fsconstraints.core.errors import Error
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers import z3
from fsconstraints.solvers.linear import LinearProgram


@pytest.mark.parametrize("seed", range(50))
def test_z3_proves_the_brute_force_optimum(seed):
    program, values = random_program(seed)
    found = []
    assert z3.maximise(program, Clock(20), found.append) == -math.inf
    for true in found:
        assert values[mask(program.model.features_in(true))] == value_of(program, true)
    best = max((value_of(program, true) for true in found), default=None)
    assert best == max(values.values(), default=None)


@pytest.fixture
def child(monkeypatch):
    """The child that the next solve uses, already started."""
    z3.maximise(LinearProgram(empty_model(1)), Clock(), lambda _: None)
    taken = z3._take_child()
    monkeypatch.setattr(z3, "_take_child", lambda: taken)
    yield taken.process
    taken.kill()


def endless_knapsack():
    model = market_split()
    model.rows = model.rows[::2]
    goal = {v: sum(row.weights[v - 1] for row in model.rows) for v in range(1, 51)}
    return LinearProgram(model, [goal])


def test_the_deadline_kills_the_child_and_keeps_its_solutions(child):
    program, found = endless_knapsack(), []
    assert z3.maximise(program, Clock(1.5), found.append) == math.inf
    assert child.poll() is not None
    assert found
    assert all(row.holds(true) for row in program.model.rows for true in found)


def test_ctrl_c_kills_the_child_and_is_raised(child):
    with pytest.raises(KeyboardInterrupt), ctrl_c_after(0.3):
        z3.maximise(endless_knapsack(), Clock(60), lambda _: None)
    assert child.poll() is not None


def test_a_dead_child_is_an_error_and_no_proof(child):
    child.kill()
    with pytest.raises(Error, match="Z3 stopped"):
        z3.maximise(endless_knapsack(), Clock(60), lambda _: None)


def test_an_idle_child_is_reused_and_a_dead_one_is_replaced():
    def solve():
        assert z3.maximise(LinearProgram(empty_model(1)), Clock(), lambda _: None) == -math.inf
        return z3._idle[z3.os.getpid()][-1].process

    first = solve()
    assert solve() is first
    first.kill()
    first.wait()
    assert solve() is not first


def test_a_busy_child_ends_with_its_input(child):
    z3._take_child().send(z3.smtlib(endless_knapsack()))
    child.stdin.close()
    assert child.wait(30) == 1


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from fsconstraints.runtime.clock import Clock\n"
        "from fsconstraints.core.featureset import Catalog\n"
        "from fsconstraints.solvers import model, linear, z3\n"
        "goal, found = linear.LinearProgram(model.Model(Catalog('ab')), [{1: -1, 2: 1}]), []\n"
        "print(z3.maximise(goal, Clock(), found.append), sorted(found[-1]))\n"
    )
    run = subprocess.run([sys.executable, "-X", "dev", script], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("-inf [2, 3]\n", "")
