"""Every engine against brute force, at each step of the sequence."""

import numpy as np
import pytest
from brute import Brute, random_options, random_problem

import fsconstraints as fs
from fsconstraints.search import best

N_SETS = 4


def assert_each_step_is_optimal(problem, options, solver):
    brute = Brute(problem, **options)
    if not brute.sets:
        with pytest.raises(fs.Infeasible):
            problem.alternatives(N_SETS, solver=solver, **options)
        return
    result, earlier = problem.alternatives(N_SETS, solver=solver, **options), []
    for selection in result:
        candidates = brute.alternatives_to(earlier)
        top = brute.values[candidates[0]]
        assert selection.features in candidates
        assert selection.status == "optimal"
        assert selection.objective == pytest.approx(top, rel=1e-8, abs=1e-8)
        tied = [s for s in candidates if brute.values[s] >= top - 1e-13]
        assert len(selection.features) <= min(map(len, tied))
        earlier.append(frozenset(selection.features))
    assert result.stop == ("complete" if len(result) == N_SETS else "exhausted")
    assert len(result) == N_SETS or not brute.alternatives_to(earlier)


CASES = [
    (solver, table, seed)
    for solver, count in [("kernel", 300), ("cpsat", 80), ("z3", 40)]
    for table in (False, True)
    for seed in range(count // 2 if table else count)
]


@pytest.mark.parametrize(("solver", "table", "seed"), CASES)
def test_each_engine_finds_the_optimum_at_each_step(solver, table, seed):
    problem = random_problem(seed, table=table)
    assert_each_step_is_optimal(problem, random_options(seed, problem), solver)


@pytest.mark.parametrize("seed", range(1000, 1080))
def test_auto_stays_exact_when_engines_take_turns(seed, monkeypatch):
    """With next to no first turn, small problems take the paths of hard ones."""
    monkeypatch.setattr(best, "FIRST_WORK", 1 + 200 * (seed % 3))
    problem = random_problem(seed, table=seed % 4 == 0)
    assert_each_step_is_optimal(problem, random_options(seed, problem), "auto")


@pytest.mark.parametrize("seed", range(12))
def test_tangent_bounds_keep_the_optimum(seed, monkeypatch):
    monkeypatch.setattr(best, "FIRST_WORK", 1)
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(15, 2))
    closeness = 2 - np.linalg.norm(points[:, None] - points, axis=2) / 4
    attributes = {"cost": {f"x{j}": int(rng.integers(1, 9)) for j in range(15)}}
    problem = fs.Problem.from_scores(rng.random(15) / 9, closeness, "sum(cost) <= 30", attributes)
    assert_each_step_is_optimal(problem, {"size": 7, "tau": 0.4}, "kernel")


@pytest.mark.parametrize("search", ["replace", "balance"])
@pytest.mark.parametrize("seed", range(80))
def test_heuristics_obey_the_rules_and_give_true_bounds(search, seed):
    problem = random_problem(seed, table=seed % 3 == 0)
    options = random_options(seed, problem)
    brute = Brute(problem, **options)
    if not brute.sets:
        with pytest.raises(fs.Infeasible):
            problem.alternatives(N_SETS, search=search, **options)
        return
    result, earlier = problem.alternatives(N_SETS, search=search, **options), []
    for selection in result:
        candidates = brute.alternatives_to(earlier)
        assert selection.features in candidates
        assert selection.status == "feasible"
        assert selection.bound >= brute.values[candidates[0]] - 1e-8
        earlier.append(frozenset(selection.features))
    assert len(result) == N_SETS or not brute.alternatives_to(earlier)
