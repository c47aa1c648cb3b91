"""Searches over a plain function, against brute force."""

import itertools
import math
import time
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import fsconstraints as fs
from fsconstraints.evaluation.scorer import continue_trial
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.blackbox.alternatives import best_combination
from fsconstraints.search.blackbox.greedy import Greedy
from fsconstraints.search.blackbox.score_cache import ScoreCache
from fsconstraints.search.blackbox.staged import _sure_count
from fsconstraints.search.distance import Distance

SEARCHES = ("sequential", "sum", "min")


class Function:
    """Values with pair terms, and a record of the calls."""

    def __init__(self, n, seed=0):
        self.names = [f"f{j:03}" for j in range(n)]
        rng = np.random.default_rng(seed)
        self.terms = np.diag(rng.random(n)) + rng.normal(0, 0.03, (n, n))
        self.costs = pd.DataFrame({"cost": rng.integers(1, 9, n)}, index=self.names)
        self.calls = []

    def value(self, features):
        at = sorted(int(name[1:]) for name in features)
        return float(self.terms[np.ix_(at, at)].sum())

    def cost(self, features):
        return int(self.costs.cost[list(features)].sum())

    def __call__(self, features):
        self.calls.append(frozenset(features))
        return self.value(features)

    def problem(self, rules=None, function=None):
        return fs.Problem.from_function(self.names, function or self, rules, self.costs)


def apart(a, b, tau=0.5):
    return 1 - 2 * len(set(a) & set(b)) / (len(a) + len(b)) >= tau


def best_values(function, sets, search, n_sets):
    ranked = sorted(sets, key=function.value, reverse=True)
    if search == "sequential":
        team = []
        for each in ranked:
            team += [each] * all(apart(each, other) for other in team)
        return [function.value(each) for each in team[:n_sets]]
    values = {each: function.value(each) for each in ranked}
    teams = (
        [values[each] for each in team]
        for team in itertools.combinations(ranked, n_sets)
        if all(itertools.starmap(apart, itertools.combinations(team, 2)))
    )
    return max(teams, key=sum if search == "sum" else lambda team: (min(team), sum(team)))


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("seed", range(3))
def test_a_small_space_is_scored_whole_and_proven(search, seed):
    function = Function(7, seed)
    problem = function.problem("f000 -> f001\nsum(cost) <= 16")
    valid = [s for s in itertools.combinations(function.names, 3) if not problem.check(s)]
    result = problem.alternatives(3, 3, search=search, over="all")
    assert sorted(map(sorted, function.calls)) == sorted(map(sorted, valid))
    assert [s.quality for s in result] == pytest.approx(best_values(function, valid, search, 3))
    assert {(s.status, s.gap) for s in result} == {("optimal", 0)}


@pytest.mark.parametrize("search", SEARCHES)
def test_each_evaluation_is_new_and_valid_and_the_best_team_among_them_wins(search):
    function = Function(25)
    rules = ["sum(cost) <= 18\nf001 xor f002\ntogether({f003, f004})", lambda s: "f007" not in s]
    problem, given = function.problem(rules), ["f001", "f005", "f006", "f008"]
    options = {"search": search, "away_from": [given], "evaluations": 50, "method": "greedy"}
    result = problem.alternatives(3, 4, **options)
    calls = function.calls
    assert len(calls) == len(set(calls)) == result.evaluations == 50
    assert all(len(s) == 4 and not problem.check(s) and apart(s, given) for s in calls)
    assert [s.quality for s in result] == pytest.approx(best_values(function, calls, search, 3))
    assert list(result.curve) == list(itertools.accumulate(map(function.value, calls), max))
    assert {(s.status, s.to_dict()["gap"]) for s in result} == {("feasible", None)}
    assert result.stop == "complete"
    assert "Gap" not in str(result)


def test_greedy_climbs_to_the_optimum_of_a_sum():
    names = [f"f{j:02}" for j in range(20)]
    problem = fs.Problem.from_function(names, lambda s: sum(int(name[1:]) for name in s))
    assert set(problem.best(4, method="greedy", evaluations=250).features) == set(names[-4:])


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("limit", [{"evaluations": 5}, {"time_limit": 0.01}])
def test_no_path_skips_a_rule(search, limit):
    problem = Function(302).problem("require f301\ncount(features) <= 2")
    result = problem.alternatives(search=search, method="greedy", **limit)
    assert len(result) >= 1
    assert all("f301" in s.features and len(s.features) <= 2 for s in result)


def test_without_a_size_ties_go_to_the_smaller_set_and_none_contains_another():
    problem = fs.Problem.from_function(["a", "b", "c", "d"], lambda s: float("a" in s))
    assert [list(s.features) for s in problem.alternatives(2, tau=0.1)] == [["a"], ["b"]]


def test_a_wish_for_an_earlier_set_is_cut_short_in_a_wide_search():
    class Stubborn:
        def __init__(self, setting):
            self.wishes = [*range(1, 11), *range(-11, -601, -1)]

        def explore(self, stage, evaluations):
            stage.cache.score([stage.unscored(self.wishes)])

    problem = fs.Problem.from_function(range(600), len)
    first, second = problem.alternatives(2, method=Stubborn)
    assert first.features.numbers == tuple(range(10))
    assert second.features.numbers == (*range(5), *range(595, 600))


def test_preferences_add_to_the_objective_alone():
    scores = {"a": 1.0, "b": 0.9}
    problem = fs.Problem.from_function(scores, lambda s: sum(map(scores.get, s)), "prefer 0.2: b")
    best = problem.best(1)
    assert (list(best.features), best.quality, best.objective) == (["b"], 0.9, 1.1)


def test_a_simultaneous_search_finds_room_that_the_sequence_used_up():
    names = ["a", "b", *(f"x{j}" for j in range(60))]
    problem = fs.Problem.from_function(names, lambda s: len({"a", "b"} & set(s)), "a or b")
    options = {"size": 2, "tau": 1, "method": "greedy", "evaluations": 100}
    assert problem.alternatives(2, **options).stop == "exhausted"
    assert [s.quality for s in problem.alternatives(2, search="sum", **options)] == [1, 1]


def test_conflicts_and_shortages_are_explained():
    function = Function(3)
    with pytest.raises(fs.Infeasible):
        function.problem("require f000\nnot f000").alternatives(method="greedy")
    result = function.problem().alternatives(4, 2)
    assert (len(result), result.stop) == (3, "exhausted")
    assert "Found 3 of the 4" in result.notices[-1]


@pytest.mark.parametrize("bad", [math.nan, math.inf, None, "0.5", ZeroDivisionError])
def test_a_failure_is_counted_and_never_wins(bad):
    def score(features):
        return -1.0 if "good" in features else 1 / 0 if bad is ZeroDivisionError else bad

    result = fs.Problem.from_function(["bad", "good"], score).alternatives(1, 1)
    assert (list(result[0].features), result.failures) == (["good"], 1)
    assert result[0].status == "feasible"
    assert "1 of 2 evaluations failed" in result.notices[-1]
    with pytest.raises(fs.Error, match="No set could be scored: 100 evaluations failed"):
        Function(30).problem(function=score).best(3, method="greedy")


def test_ctrl_c_and_the_time_limit_keep_the_best_so_far():
    function = Function(30)

    def interrupted(features):
        if len(function.calls) == 10:
            raise KeyboardInterrupt
        return function(features)

    result = function.problem(function=interrupted).alternatives(2, 4, method="greedy")
    assert (result.stop, result.evaluations) == ("interrupted", 10)
    assert result[0].quality == max(map(function.value, function.calls))
    slow = function.problem(function=lambda s: time.sleep(0.02) or function.value(s))
    result = slow.alternatives(2, 4, method="greedy", time_limit=0.2)
    assert result.stop == "time_limit"
    assert result[0].quality == result.curve[-1]


def test_no_evaluation_starts_that_would_end_well_after_the_limit(monkeypatch):
    function, now = Function(30), [0.0]
    for name in ("time", "perf_counter"):
        monkeypatch.setattr(time, name, lambda: now[0])

    def slow(features):
        now[0] += 40
        return function(features)

    result = function.problem(function=slow).alternatives(1, 4, method="greedy", time_limit=100)
    assert (result.stop, result.evaluations, now) == ("time_limit", 2, [80])


def test_a_set_is_given_up_between_folds_and_that_is_no_verdict(monkeypatch):
    X, now = np.random.default_rng(0).normal(size=(40, 30)), [0.0]

    def slow(model, X, y):
        now[0] += 40
        return model.score(X, y)

    problem = fs.Problem(X, X[:, 0], quality=fs.ModelScore("linear", scoring=slow))
    problem.best(2, method="greedy", evaluations=1)
    for name in ("time", "perf_counter"):
        monkeypatch.setattr(time, name, lambda: now[0])
    now[0] = 0
    with pytest.raises(fs.OutOfTime):
        problem.best(2, method="greedy", time_limit=100)
    assert now == [80]


def test_a_set_that_is_known_to_be_valid_is_scored_when_the_solver_runs_out_of_time(monkeypatch):
    def too_hard(*_):
        raise fs.OutOfTime("Too hard.")

    monkeypatch.setattr("fsconstraints.search.blackbox.stage.Stage.unscored", too_hard)
    result = Function(30).problem("f001 xor f002").alternatives(1, 3, method="greedy", time_limit=9)
    assert (result.stop, result.evaluations) == ("time_limit", 1)


def test_a_short_limit_measures_the_features_on_a_sample():
    X, seen = np.random.default_rng(0).normal(size=(4000, 30)), []

    def method(setting):
        seen.append((setting.dataset.n_rows, setting.white_box("f").scores.argmax()))
        return Greedy(replace(setting, dataset=None))

    problem = fs.Problem(X, X[:, 0] + X[:, 1] / 2, quality=fs.ModelScore("linear"))
    for limit in (2, 60):
        problem.best(2, method=method, evaluations=1, time_limit=limit)
    assert seen == [(3333, 0), (4000, 0)]


def test_the_frontier_and_the_cheapest_set_match_brute_force():
    function = Function(6)
    sets = [s for k in (1, 2, 3) for s in itertools.combinations(function.names, k)]
    frontier = function.problem().frontier("cost")
    best_at = {
        c: max(function.value(s) for s in sets if function.cost(s) <= c) for c in range(9, 25)
    }
    assert frontier.exact
    assert {c: max(p.quality for p in frontier if p.cost <= c) for c in best_at} == best_at
    (cheapest,) = function.problem().alternatives(1, cheapest="cost", within=0.3)
    good = [s for s in sets if function.value(s) >= 0.7 * best_at[24]]
    assert (cheapest.cost, cheapest.status) == (min(map(function.cost, good)), "optimal")


def test_a_wide_frontier_reaches_the_cheap_sets():
    function = Function(40)
    problem = function.problem("budget: sum(cost) <= 10")
    frontier = problem.frontier("budget", (1, 8), method="greedy", evaluations=200)
    assert len(function.calls) == 200
    assert frontier[0].cost <= 2 < 10 < frontier[-1].cost
    assert not frontier.exact
    for each in function.calls:
        cost, value = function.cost(each), function.value(each)
        assert any(p.cost <= cost and p.quality >= value for p in frontier)
    assert max(p.cost for p in problem.frontier("budget", evaluations=0)) <= 10
    assert len(function.calls) == 200


def test_the_cheapest_good_set_is_the_cheapest_of_those_scored():
    function = Function(40)
    result = function.problem().alternatives(2, 5, cheapest="cost", within=0.2, method="greedy")
    top = max(function.calls, key=function.value)
    good = [s for s in function.calls if function.value(s) >= 0.8 * function.value(top)]
    assert result[0].cost == min(map(function.cost, good)) < function.cost(top)
    assert frozenset(result[1].features) in good
    assert apart(result[0].features, result[1].features)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda p: p.alternatives(search="balance"), "black box"),
        (lambda p: p.alternatives(solver="z3"), "white-box quality"),
        (lambda p: p.alternatives(method="gredy"), "Did you mean 'greedy'"),
        (lambda p: p.alternatives(evaluations=2), "whole number from 3"),
        (lambda p: p.alternatives(random_state=None), "random_state"),
        (lambda p: p.export(), "white-box quality"),
        (lambda p: p.stability(), "only a function"),
        (lambda p: Function(3).problem("forbid where(quality < 1)"), "only a function"),
        (lambda p: fs.Problem.from_function(["a"], 3), "Give a function"),
        (lambda p: fs.Problem.from_scores({"a": 1}).alternatives(evaluations=5), "black-box"),
    ],
)
def test_what_cannot_be_honoured_is_refused(ask, message):
    with pytest.raises(fs.Error, match=message):
        ask(Function(5).problem())


def test_questions_about_the_rules_score_nothing():
    function = Function(6)
    problem = function.problem("require f000")
    assert problem.count(3).value == len(problem.valid_sets(3)) == 10
    assert not problem.conflict(2, 3)
    assert "f000" in str(problem.forced())
    assert not function.calls


def test_without_torch_the_published_method_says_what_to_do(monkeypatch):
    monkeypatch.setattr("fsconstraints.runtime.pytorch.find_spec", lambda name: None)
    with pytest.raises(fs.Error, match=r"fsconstraints\[rl\].*auto"):
        Function(30).problem().alternatives(method="paper")


class Folds:
    """Folds that differ much, and sets that differ by their feature's number."""

    name, n_folds, fits = "folds", 5, 0

    def fold(self, j, k):
        self.fits += 1
        return 10 * k + j + np.random.default_rng([j, k]).normal(0, 0.1)

    def run(self, jobs, pace):
        for job in jobs:
            yield continue_trial(job, 5, lambda k, job=job: self.fold(job[0].features[0], k), pace)


def test_the_ledger_drops_hopeless_sets_and_takes_them_up_again():
    scorer = Folds()
    cache = ScoreCache(
        Function(10).problem("not f009")._prepared.question.sized(1, Clock()), scorer
    )
    best = max(cache.score([[5], [6], [7]]))
    low, high = cache.score([[1], [8]], to_beat=best)
    assert (cache.entries[(1,)].state, cache.entries[(8,)].state) == ("dropped", "complete")
    assert (low, high, scorer.fits) == (pytest.approx(21, abs=0.5), pytest.approx(28, abs=0.2), 21)
    cache.score([[1], [8]])
    assert (cache.entries[(1,)].state, cache.spent, scorer.fits) == ("complete", 5, 25)
    for invalid in ([9], [1, 2], []):
        with pytest.raises(RuntimeError, match="breaks a rule"):
            cache.score([[0], invalid])
    assert scorer.fits == 25


def test_no_team_is_invented():
    assert best_combination([((0, 1), 2.0), ((0, 2), 1.0)], Distance(Fraction(1)), 2, True) == (
        [],
        True,
    )


@pytest.mark.parametrize("rules", ["", "require f000, f001", "forbid f002", "f000 and not f000"])
@pytest.mark.parametrize("size", [1, 3, (2, 6), 9])
def test_the_quick_count_never_exceeds_the_true_one(rules, size):
    problem = Function(8).problem(rules)
    assert _sure_count(problem._prepared.at(size, Clock()).model) <= len(problem.valid_sets(size))
