"""Every engine against brute force, at each step of the sequence."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from brute import Brute, random_options, random_problem

import fsconstraints as fs
from fsconstraints.search import best, pooled, pricing, simultaneous
from fsconstraints.solvers import cpsat, registry
from fsconstraints.solvers.packing import designs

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


@pytest.mark.parametrize("search", ["sequential", "sum"])
def test_a_registered_engine_is_the_one_that_runs(search, monkeypatch):
    calls = []

    def maximise(*given):
        calls.append(given)
        return cpsat.maximise(*given)

    monkeypatch.setitem(sys.modules, "own_engine", SimpleNamespace(maximise=maximise))
    monkeypatch.setitem(registry.ENGINES, "z3", "own_engine")
    problem = fs.Problem.from_scores({"a": 9, "b": 4, "c": 3, "d": 1})
    assert len(problem.alternatives(2, 2, search=search, solver="z3")) == 2
    assert len(calls) == {"sequential": 2, "sum": 3}[search]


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


@pytest.mark.parametrize(("search", "combine"), [("sum", sum), ("min", min)])
@pytest.mark.parametrize(
    ("solver", "seed"),
    [
        (s, seed)
        for s, count in [("kernel", 150), ("cpsat", 50), ("z3", 12)]
        for seed in range(count)
    ],
)
def test_simultaneous_search_finds_the_best_team(search, combine, solver, seed):
    problem = random_problem(seed, most_features=6 if solver == "z3" else 8, table=seed % 5 == 0)
    assert_best_team(problem, random_options(seed, problem), 2 + seed % 3, search, combine, solver)


def assert_best_team(problem, options, n_sets, search, combine, solver="auto"):
    brute = Brute(problem, **options)
    if not brute.sets:
        with pytest.raises(fs.Infeasible):
            problem.alternatives(n_sets, search=search, solver=solver, **options)
        return
    result = problem.alternatives(n_sets, search=search, solver=solver, **options)
    sets = [frozenset(selection.features) for selection in result]
    assert all(s in brute.alternatives_to(sets[:i]) for i, s in enumerate(sets))
    expected = pytest.approx(brute.best_together(len(sets), combine), rel=1e-8, abs=1e-8)
    assert combine(selection.objective for selection in result) == expected
    assert {selection.status for selection in result} == {"optimal"}
    assert result.stop == ("complete" if len(sets) == n_sets else "exhausted")
    assert len(sets) == n_sets or brute.best_together(len(sets) + 1, combine) is None


@pytest.mark.parametrize(("search", "combine"), [("sum", sum), ("min", min)])
@pytest.mark.parametrize("seed", range(2000, 2040))
def test_simultaneous_search_stays_exact_when_lists_are_cut_short(
    search, combine, seed, monkeypatch
):
    monkeypatch.setattr(pooled, "_POOL_SIZES", (4, 8, 16, 10_000))
    monkeypatch.setattr(pooled, "_PLAIN_WORK", seed % 2 * 10**7)
    monkeypatch.setattr(pricing, "_SETS_A_TURN", 2)
    monkeypatch.setattr(simultaneous, "SUM_WORK", 10 ** (seed % 8))
    problem = random_problem(seed, most_features=9)
    assert_best_team(problem, random_options(seed, problem) | {"size": 3}, 3, search, combine)


def test_a_cut_that_lowers_the_largest_size_in_mid_search():
    names = list("abcde")
    costs = pd.DataFrame({"c": [2, 7, 13, 9, 6], "w": [8, 15, 2, 14, 1]}, names) / 3
    scores = pd.Series([1, 1, 3, 2, 2], names)
    problem = fs.Problem.from_scores(scores, None, "sum(c) <= 6\nsum(w) <= 4", costs)
    assert_best_team(problem, {"size": (1, 3)}, 2, "sum", sum)


@pytest.mark.parametrize(("search", "combine"), [("sum", sum), ("min", min)])
@pytest.mark.parametrize("seed", range(60))
def test_simultaneous_search_with_fractional_costs_and_ranges_of_sizes(search, combine, seed):
    rng = np.random.default_rng(seed)
    names, budgets = list("abcdefg")[: rng.integers(4, 8)], list("uvw")[: rng.integers(1, 4)]
    costs = pd.DataFrame(rng.integers(1, 16, (len(names), len(budgets))), names, budgets)
    costs /= rng.choice([3, 3, 7, 10], len(budgets))
    rules = [f"sum({b}) <= {round(costs[b].mean() * rng.uniform(1, 3))}" for b in budgets]
    redundancy = rng.integers(0, 3, (len(names),) * 2) / 6 if seed % 3 == 0 else None
    scores = pd.Series(rng.integers(1, 4, len(names)), names)
    problem = fs.Problem.from_scores(scores, redundancy, rules, costs)
    low = int(rng.integers(1, 3))
    options = {"size": (low, low + int(rng.integers(1, 4))), "tau": rng.choice([0.2, 0.5, 1])}
    solver = ("auto", "auto", "kernel", "cpsat")[seed % 4]
    assert_best_team(problem, options, 2 + seed % 2, search, combine, solver)


NOT_ALIKE = [
    "",
    "sum(cost) <= 7",
    "sum(cost) >= 13",
    "sum(cost) == 9",
    "x0 -> x13\nx1 -> x12",
    "x0 xor x12\nnot (x1 and x2)",
    "any({x12, x13})",
    "count({x0, x1, x2, x3, x4, x5, x6}) <= 1",
    "prefer 5: x13",
    "prefer 1: not x0\nprefer -1: any({x1, x2})",
    "count(by(site)) == 1",
    lambda features: "x0" not in features or "x13" in features,
]


@pytest.mark.parametrize("solver", ["auto", "cpsat"])
@pytest.mark.parametrize("rules", NOT_ALIKE)
def test_presolve_keeps_the_features_that_rules_set_apart(rules, solver):
    """Two sets of two need four features, so by quality alone ten of these would be dropped."""
    names = [f"x{j}" for j in range(14)]
    attributes = {
        "cost": dict(zip(names, [6, 6, 5, 6, 5, 6, 5, 6, 6, 5, 1, 2, 8, 4], strict=True)),
        "site": dict(zip(names, "abcdefghijjakb", strict=True)),
    }
    scores = dict(zip(names, [9, 8, 8, 7, 6, 6, 6, 5, 4, 3, 2, 2, 1, 0], strict=True))
    problem = fs.Problem.from_scores(scores, None, rules, attributes)
    for options in ({"size": 2, "tau": 1}, {"size": 2, "tau": 0.5, "away_from": [["x0", "x3"]]}):
        assert_each_step_is_optimal(problem, options, solver)
        assert_best_team(problem, options, 2, "sum", sum, solver)
        assert_best_team(problem, options, 2, "min", min, solver)


@pytest.mark.parametrize("search", ["sum", "min"])
def test_far_too_many_sets_are_ruled_out_at_once(search, caplog):
    problem = fs.Problem.from_scores({"a": 1, "b": 2, "c": 3})
    with caplog.at_level("INFO", "fsconstraints"):
        result = problem.alternatives(10_000, 1, search=search)
    assert (result.stop, [each.quality for each in result]) == ("exhausted", [3, 2, 1])
    assert caplog.text.count("sets at once") <= 3


@pytest.mark.parametrize(("search", "combine"), [("sum", sum), ("min", min)])
@pytest.mark.parametrize("seed", range(8))
def test_prices_on_bundles_keep_the_best_team(search, combine, seed, monkeypatch):
    monkeypatch.setattr(pooled, "_PLAIN_WORK", 0)
    rng = np.random.default_rng(seed)
    problem = fs.Problem.from_scores(rng.random(9) ** 3, rng.random((9, 9)) ** 3)
    options = {"size": 4, "tau": 0.75 if seed % 2 else 0.5}
    assert_best_team(problem, options, 3, search, combine, "kernel")


@pytest.mark.parametrize("seed", range(60))
def test_counting_finds_the_best_team_of_plain_scores(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(designs, "_STEPS_A_DEAL", 8 if seed % 4 == 0 else 10**6)
    scores = rng.integers(-1, 3, 7) if seed % 2 else rng.random(7) ** 3
    rules = ["", "require x0", "forbid x1\nrequire x2"][seed % 3]
    options = {"size": int(rng.integers(2, 5)), "tau": rng.choice([0.2, 0.5, 0.7, 1])}
    options["over"] = "all" if seed % 5 == 0 else "optional"
    problem = fs.Problem.from_scores(scores, rules=rules)
    assert_best_team(problem, options, int(rng.integers(2, 5)), "sum", sum)


def test_counting_finds_the_fano_plane_and_proves_that_it_has_no_eighth_line():
    result = fs.Problem.from_scores(np.arange(7.0)).alternatives(8, 3, 0.6, search="sum")
    assert (len(result), result.stop) == (7, "exhausted")
    assert sum(each.quality for each in result) == 3 * 21
