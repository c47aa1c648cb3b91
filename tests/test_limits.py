"""Time limits and Ctrl-C leave the best sets so far, honestly labelled."""

import itertools
import signal

import numpy as np
import pytest

import fsconstraints as fs
from fsconstraints.clock import progress

SOLVERS = ["auto", "cpsat", "z3"]


def hard_problem(rules=None):
    rng = np.random.default_rng(0)
    return fs.Problem.from_scores(rng.random(150) / 100, rng.random((150, 150)), rules)


def test_a_time_limit_gives_valid_sets_with_a_gap():
    problem = hard_problem("require x0\nx1 xor x2")
    result = problem.alternatives(2, 40, time_limit=1)
    assert result.stop == "time_limit"
    assert "time limit" in result.notices[-1]
    for selection in result:
        assert (len(selection.features), problem.check(selection)) == (40, [])
        assert selection.status == "feasible"
        assert selection.objective < selection.bound < np.inf


@pytest.mark.parametrize("solver", SOLVERS)
def test_no_set_in_time_is_not_called_infeasible(solver):
    problem = fs.Problem.from_scores(np.arange(60.0), rules=lambda chosen: False)
    with pytest.raises(fs.OutOfTime):
        problem.best(10, solver=solver, time_limit=0.1)


@pytest.mark.parametrize("solver", SOLVERS)
def test_ctrl_c_keeps_the_proven_sets(solver, monkeypatch):
    def interrupt(message, *numbers):
        if numbers == (3, 5):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(progress, "info", interrupt)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        result = fs.Problem.from_scores(np.arange(12.0)).alternatives(5, 2, 1, solver=solver)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert result.stop == "interrupted"
    assert [(s.quality, s.status) for s in result] == [(21, "optimal"), (17, "optimal")]
    assert "interrupted with 2 of 5 sets" in result.notices[-1]


def test_a_search_cut_short_bounds_the_true_optimum():
    rng = np.random.default_rng(1)
    scores, pairs = rng.random(14), rng.random((14, 14))
    optimum = fs.Problem.from_scores(scores, pairs).best(5).objective
    for calls_allowed in (2, 3):
        calls = itertools.count()

        def interrupting(chosen, calls=calls, at=calls_allowed):
            if next(calls) == at:
                raise KeyboardInterrupt
            return True

        problem = fs.Problem.from_scores(scores, pairs, interrupting)
        result = problem.alternatives(3, 5, over="all")
        assert result.stop == "interrupted"
        assert result[0].objective <= optimum <= result[0].bound
