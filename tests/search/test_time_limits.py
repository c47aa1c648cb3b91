"""Time limits and Ctrl-C leave the best sets so far, honestly labelled."""

import itertools
import signal
import sys

import numpy as np
import pytest
from brute import Brute, random_problem

import fsconstraints as fs
from fsconstraints.rl.masking import BatchMask
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search import best, simultaneous
from fsconstraints.solvers import propagator, sat
from fsconstraints.solvers.packing.designs import best_design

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


def test_counting_looks_at_the_clock_within_one_hard_deal():
    class ShortClock(Clock):
        expired = property(lambda _: next(looks) > 0)

    scores, looks = np.arange(12.0, 0, -1), itertools.count()
    assert len(best_design(scores, 9, 4, 1, Clock()).sets) == 9
    assert best_design(scores, 9, 4, 1, ShortClock()) == ([], 3 * scores.sum())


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


def planted_problem(n_rules=90):
    """A hidden set of 33 obeys the rules, and it is far too hard to find."""
    rng, names = np.random.default_rng(0), [f"x{j}" for j in range(200)]
    hidden, others = np.split(rng.permutation(names), [33])
    groups = (
        [*rng.choice(hidden, 2, False), *rng.choice(others, 10, False)] for _ in range(n_rules)
    )
    rules = [f"count({{{', '.join(group)}}}) == 2" for group in groups]
    return fs.Problem.from_scores(rng.random(200), rules=rules)


@pytest.mark.parametrize(
    ("call", "options"),
    [
        *((call, {}) for call in ("alternatives", "conflict", "forced", "count", "export")),
        ("alternatives", {"search": "min", "size": 33}),
        ("valid_sets", {"size": 33}),
    ],
)
def test_hard_rules_are_not_called_infeasible(call, options):
    with pytest.raises(fs.OutOfTime):
        getattr(planted_problem(), call)(**options, time_limit=0.2)


def test_a_default_size_that_is_not_proven_says_so_and_has_a_set(monkeypatch):
    monkeypatch.setattr(best.Best, "run", lambda self, solver, clock: self)
    problem = fs.Problem.from_scores(np.arange(1.0, 31), rules="count(features) >= 20")
    result = problem.alternatives(1)
    assert problem.check(result[0]) == []
    assert "the fewest found in the time limit" in result.notices[0]


def test_a_learners_mask_gives_up_in_time_and_is_unlimited_afterwards(monkeypatch):
    monkeypatch.setattr("fsconstraints.rl.masking._OVERTIME", 0.05)
    mask = BatchMask(planted_problem()._prepared.question.model)
    with pytest.raises(fs.OutOfTime), mask.limited(Clock(0.1)):
        mask.extendable(np.zeros((1, 200), bool))
    assert mask.legal(0, dict.fromkeys(range(1, 200), True)) == (False, False)


@pytest.mark.parametrize(
    ("n_sets", "size", "options"),
    [
        (50, (50, 100), {"search": "sum"}),
        (200, 50, {"search": "min", "solver": "cpsat"}),
        (20, 50, {"search": "sum", "solver": "cpsat", "tau": 0.9}),
    ],
)
def test_many_sets_give_the_best_so_far(n_sets, size, options):
    problem = fs.Problem.from_scores(np.random.default_rng(0).random(1000))
    result = problem.alternatives(n_sets, size, time_limit=0.4, **options)
    assert len(result) >= 1
    assert result.stop == "time_limit"


def test_a_model_too_large_for_memory_is_not_built():
    problem = fs.Problem.from_scores(np.random.default_rng(0).random(1000))
    with pytest.raises(fs.Error, match="would not fit in memory"):
        problem.export("lp", 200, 50, time_limit=None)
    with pytest.raises(fs.OutOfTime, match="would not fit in memory"):
        problem.conflict(200, 50, 1, time_limit=None)


def test_a_long_list_is_cut_short_and_says_so():
    sets = fs.Problem.from_scores(np.arange(60.0)).near_best(0.9, 10, 10**8, time_limit=0.1)
    assert not sets.complete
    assert "time limit" in sets.headline


@pytest.mark.parametrize("error", [TimeoutError, SystemExit, KeyboardInterrupt])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_handler_may_raise_inside_the_sat_solver(number, error, monkeypatch):
    def handler(*_):
        raise error

    def signalling(self):
        signal.raise_signal(number)
        return 0

    problem = fs.Problem.from_scores(np.arange(9.0), rules="x0 -> x1")
    monkeypatch.setattr(propagator.RowPropagator, "decide", signalling)
    previous = signal.signal(number, handler)
    try:
        with pytest.raises(error):
            problem.forced(3)
        assert signal.getsignal(number) is handler
    finally:
        signal.signal(number, previous)


@pytest.fixture
def no_cpsat(monkeypatch):
    """As after importing highspy 1.15.1, with engines that would hand over at once."""
    monkeypatch.setitem(sys.modules, "fsconstraints.solvers.cpsat", None)
    monkeypatch.setitem(sys.modules, "highspy", sys)
    monkeypatch.setattr(best, "FIRST_WORK", 1)
    monkeypatch.setattr(simultaneous, "SUM_WORK", 1)
    monkeypatch.setattr(sat.Feasibility, "_search", lambda *_: None)


@pytest.mark.parametrize("seed", range(0, 20, 2))
def test_auto_goes_on_without_cpsat(seed, no_cpsat):
    problem = random_problem(seed, most_features=7)
    expected = Brute(problem, 3).best_together(4, sum)
    assert bool(problem.conflict(4, 3)) == (expected is None)
    if expected is not None:
        result = problem.alternatives(4, 3, search="sum")
        assert sum(each.objective for each in result) == pytest.approx(expected)


def test_cpsat_says_why_it_cannot_be_loaded(no_cpsat):
    with pytest.raises(fs.Error, match="highspy was imported first"):
        fs.Problem.from_scores([1, 2]).best(solver="cpsat")
