"""Wide tables: the same answers as from all pairs, without measuring all pairs."""

import numpy as np
import pandas as pd
import pytest
from brute import Brute, random_options, random_problem

import fsconstraints as fs
from fsconstraints.core.arrays import Pairwise
from fsconstraints.runtime.clock import Clock
from fsconstraints.search import best, scaling, swaps
from fsconstraints.solvers import linear, objective
from fsconstraints.solvers.kernel import tree
from tests.search.test_exact import assert_best_team, assert_each_step_is_optimal


@pytest.fixture
def as_if_wide(monkeypatch):
    """Rows of pairs come one at a time, and clashes reach the general engines as cuts."""
    for module in (best, scaling, linear, objective):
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
    monkeypatch.setattr(swaps, "_CANDIDATES", 3)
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
