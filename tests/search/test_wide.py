"""Wide tables: the same answers as from all pairs, without measuring all pairs."""

import numpy as np
import pandas as pd
import pytest
from brute import Brute, random_options, random_problem

import fsconstraints as fs
from fsconstraints.core.pairwise import Pairwise
from fsconstraints.runtime.clock import Clock
from fsconstraints.search import best, scaling, sequential, swaps
from fsconstraints.search.backbone import required_features
from fsconstraints.search.request import Found
from fsconstraints.solvers import linear, narrowing, objective
from fsconstraints.solvers.kernel import tree
from tests.search.test_exact import assert_best_team, assert_each_step_is_optimal


@pytest.fixture
def as_if_wide(monkeypatch):
    """Rows of pairs come one at a time, and clashes reach the general engines as cuts."""
    for module in (best, scaling, linear, narrowing, objective):
        monkeypatch.setattr(module, "WHOLE", 2)
    monkeypatch.setattr(tree, "_ROWS_AHEAD", 1)
    monkeypatch.setattr(objective, "_STORE_BYTES", 0)
    monkeypatch.setattr(objective, "_FEWEST_ROWS", 8)


@pytest.mark.usefixtures("as_if_wide")
@pytest.mark.parametrize("seed", range(3000, 3060))
def test_rows_on_demand_change_no_optimum(seed):
    problem = random_problem(seed, table=seed % 4 > 0)
    options = random_options(seed, problem)
    assert_each_step_is_optimal(problem, options, "cpsat" if seed % 5 == 0 else "kernel")
    assert_best_team(problem, options | {"size": 2}, 2, "sum", sum)


@pytest.mark.parametrize("quality", ["mi", "mrmr"])
def test_a_wide_table_is_searched_without_all_pairs(quality, monkeypatch):
    rng, n = np.random.default_rng(0), 3000
    X = pd.DataFrame(rng.normal(size=(300, n))).add_prefix("f")
    y = X["f0"] + X["f1"] + X["f2"] > 0
    X["f3"] = X["f0"] + rng.normal(size=300) / 100
    measured, block = [], Pairwise.block

    def counting(self, rows, columns):
        measured.append(len(rows) * len(columns))
        return block(self, rows, columns)

    monkeypatch.setattr(Pairwise, "block", counting)
    found = fs.Problem(X, y, "correlation(features) <= 0.7", quality=quality).best(3)
    assert found.status == "optimal"
    assert found.features in ({"f0", "f1", "f2"}, {"f1", "f2", "f3"})
    assert sum(measured) < n * n / 10


@pytest.mark.parametrize("seed", range(4000, 4030))
def test_a_search_cut_short_has_a_true_bound_and_swaps_only_improve(seed, monkeypatch):
    monkeypatch.setattr(swaps, "THOROUGH", swaps.THOROUGH._replace(candidates=3))
    problem = random_problem(seed, table=seed % 2 == 0)
    brute = Brute(problem, 4)
    question = problem._prepared.at(4, Clock())
    search = best.Best(question.model.copy(), question.objective)
    search.repair((), Clock())
    assert (search.features is None) == (not brute.sets)
    if brute.sets:
        search.tighten_bound()
        first = question.selection(search.features, search.bound - search.value)
        assert first.bound >= brute.values[brute.sets[0]] - 1e-8
        swaps.swap(search, Clock())
        assert question.selection(search.features, 1).objective >= first.objective


@pytest.mark.parametrize("seed", range(5000, 5060))
def test_a_narrowed_search_finds_the_best_set_of_its_features(seed, monkeypatch):
    monkeypatch.setattr(narrowing, "WHOLE", 2)
    problem = random_problem(seed, table=seed % 3 == 0)
    brute, question = Brute(problem, (1, 4)), problem._prepared.at((1, 4), Clock())
    names = question.catalog.names
    kept = np.random.default_rng(seed).permutation(len(names))[2:].tolist()
    within = [brute.values[s] for s in brute.sets if s <= {names[j] for j in kept}]
    search = best.Best(question.model, question.objective)
    search.climb_among(question.model.copy(), kept, Clock(), np.inf)
    assert (search.features is None) == (not within)
    if within:
        assert question.selection(search.features, 1).objective == pytest.approx(max(within))


def redundant_problem(seed, n):
    rng = np.random.default_rng(seed)
    costs = {"cost": {f"x{j}": int(rng.integers(1, 9)) for j in range(n)}}
    return fs.Problem.from_scores(rng.random(n) / 4, rng.random((n, n)), "sum(cost) <= 22", costs)


@pytest.mark.usefixtures("as_if_wide")
@pytest.mark.parametrize("seed", range(6))
def test_thousands_of_dense_features_are_proven_or_given_up_honestly(seed, monkeypatch):
    monkeypatch.setattr(best, "_MOST_FOR_TANGENTS", 2)
    monkeypatch.setattr(best, "FIRST_WORK", 10)
    problem = redundant_problem(seed, 13)
    assert_each_step_is_optimal(problem, {"size": 5, "tau": 0.4}, "auto")

    monkeypatch.setattr(best, "_TRIAL_WORK_A_SECOND", 1e-9)
    monkeypatch.setattr(best, "_PATIENCE", 0)
    result, brute = problem.alternatives(3, 5, 0.4), Brute(problem, 5, 0.4)
    assert result.stop == "time_limit"
    assert result.notices[-1].startswith("A proof would take far longer")
    for place, selection in enumerate(result):
        top = brute.alternatives_to([frozenset(each.features) for each in result[:place]])[0]
        assert selection.bound >= brute.values[top] - 1e-8


@pytest.mark.usefixtures("as_if_wide")
def test_a_proof_is_not_called_out_of_reach_right_after_another(monkeypatch):
    def mark_as_hard(self, top, clock, work):
        """The trial passes for the first set, and fails within the gap that its proof leaves."""
        return work if len(self.model.rows) == n_rows else 0

    monkeypatch.setattr(best, "_MOST_FOR_TANGENTS", 2)
    monkeypatch.setattr(best, "FIRST_WORK", 10)
    monkeypatch.setattr(best.Best, "bound_by", mark_as_hard)
    problem = redundant_problem(0, 30)
    n_rows = len(problem._prepared.at(5, Clock()).model.rows)
    result = problem.alternatives(3, 5, 0.4)
    assert (result.stop, [each.status for each in result]) == ("complete", ["optimal"] * 3)


def test_the_first_pass_over_the_pairs_does_not_put_a_proof_out_of_reach(monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 3, (60, 1200))).add_prefix("f")
    monkeypatch.setattr(best, "_TRIAL_WORK_A_SECOND", 8e4)
    problem = fs.Problem(X, X["f0"] + X["f1"] + X["f2"] > 3, quality="jmi")
    assert problem.best(5, time_limit=600).status == "optimal"


def test_an_unproven_set_gives_way_to_a_better_one_found_later():
    found = [Found((0,), 9), Found((1,), 5, 3), Found((2,), 6, 1), Found((3,), 4, 1)]
    expected = [Found((0,), 9), Found((2,), 6, 2), Found((1,), 5, 3), Found((3,), 4, 4)]
    assert sequential._best_first(found) == expected


def test_a_set_under_a_wide_correlation_limit_is_shown_to_exist_without_clauses(monkeypatch):
    monkeypatch.setattr("fsconstraints.explain.joint.Feasibility", None)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 450))).add_prefix("f")
    problem = fs.Problem(X, X["f0"] > 0, "correlation(features) <= 0.2", quality="correlation")
    assert problem.review(8).valid
    assert not problem.conflict(size=8)


def test_a_wide_table_under_a_budget_needs_no_sat_solver_to_settle_what_is_required(monkeypatch):
    monkeypatch.setattr("fsconstraints.solvers.sat.Feasibility", None)
    costs = {f"x{j}": cost for j, cost in enumerate(np.random.default_rng(0).integers(1, 21, 4000))}
    rules = "sum(cost) <= 60\nrequire x7"
    problem = fs.Problem.from_scores(np.zeros(4000), None, rules, {"cost": costs})
    question = problem._prepared.at(10, Clock())
    assert required_features(question.model, Clock()) == ({question.catalog.number("x7")}, True)
