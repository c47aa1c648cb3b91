"""`Problem` as a user meets it: sizes, distances, conflicts, reasons and held-out rows."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest

import fsconstraints as fs
from fsconstraints import rules as r

SCORES = pd.Series([8.0, 7, 6, 5, 4, 3, 0, -1], index=[*"abcdefgh"])
ATTRIBUTES = pd.DataFrame({"cost": range(1, 9), "sensor": [*"wwxxyyzz"]}, index=SCORES.index)


def problem(rules=None):
    return fs.Problem.from_scores(SCORES, rules=rules, attributes=ATTRIBUTES)


def spelled(result):
    return ["".join(selection.features) for selection in result]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 6)), columns=[*"abcdef"])
    X["near_a"] = X.a + 0.1 * rng.normal(size=300)
    X["b_plus_c"] = X.b + X.c + 0.1 * rng.normal(size=300)
    return X, (3 * X.a + 2 * X.b + X.c + rng.normal(size=300)).to_numpy()


@pytest.mark.parametrize(
    ("rules", "best", "notice"),
    [
        (None, "abcd", "at most 4 features."),
        ("count(features) >= 5", "abcde", "at most 5 features, the fewest that the rules allow."),
        ("count(by(sensor)) <= 4", "abcd", "at most 4 features."),
        ("count(features) <= 8", "abcdef", None),
        ("sum(cost) <= 15", "abcde", None),
    ],
)
def test_the_default_size(rules, best, notice):
    result = problem(rules).alternatives(1)
    assert spelled(result) == [best]
    assert result.notices == ([f"No size was given, so sets have {notice}"] if notice else [])


def test_the_empty_set_is_no_answer():
    assert fs.Problem.from_scores({"a": -2, "b": -1}).best().features == {"b"}
    with pytest.raises(fs.Infeasible):
        problem("count(features) == 0").best()


@pytest.mark.parametrize(
    ("options", "second"),
    [
        ({"tau": 1 / 3}, "abd"),
        ({"tau": 0.5}, "ade"),
        ({"tau": 0.5, "distance": "jaccard"}, "abd"),
        ({"tau": 1}, "def"),
        ({"tau": 1, "over": "by(sensor)"}, "efg"),
        ({"tau": 1, "over": r.by("sensor")}, "efg"),
        ({"tau": 1, "over": "{a, b}"}, "cde"),
        ({"tau": 1, "over": ["a", "b"]}, "cde"),
    ],
)
def test_distances(options, second):
    assert spelled(problem().alternatives(2, 3, **options)) == ["abc", second]


def test_away_from_takes_names_sets_and_results():
    earlier = problem().alternatives(1, 2)
    for given in (["a", "b"], [["a", "b"]], earlier, earlier[0], earlier[0].features):
        assert spelled(problem().alternatives(2, 2, 1, away_from=given)) == ["cd", "ef"]


def test_a_preference_moves_the_objective_and_not_the_quality():
    best = problem("prefer 8.5: h").best(2)
    assert (best.features, best.quality, best.objective) == ({"a", "h"}, 7, 15.5)
    assert problem("prefer 7.5: h").best(2).features == {"a", "b"}


@pytest.mark.parametrize("solver", ["auto", "cpsat", "z3"])
def test_predicates(solver):
    assert problem(lambda chosen: "b" not in chosen).best(2, solver=solver).features == {"a", "c"}
    with pytest.raises(ZeroDivisionError):
        problem(lambda chosen: 1 / 0).best(2, solver=solver)


def test_a_conflict_is_minimal_and_has_lines():
    with pytest.raises(fs.Infeasible) as caught:
        problem("require a\n\nb\nd\nlink: a -> c\n# note\nnot (c and b)").best()
    assert [rule.line for rule in caught.value.conflict] == [1, 3, 5, 7]
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_check_lists_the_broken_rules():
    checked = problem("require a\nsum(cost) <= 5\nb -> c")
    assert [rule.line for rule in checked.check(["b", "d"])] == [1, 2, 3]
    assert checked.check(checked.best()) == []


@pytest.mark.parametrize(
    "rules",
    [
        "require a, b",
        "require a\na -> b",
        "count({a, b}) >= 2",
        "a or c\na or not c\nb xor not a",
        lambda features: "a" in features and "b" in features,
    ],
)
@pytest.mark.parametrize("search", ["sequential", "sum", "replace"])
def test_required_features_do_not_count_in_the_default_distance(rules, search):
    result = problem(rules).alternatives(3, 3, 0.8, search=search)
    assert spelled(result) == ["abc", "abd", "abe"]


def test_required_features_are_named_when_they_use_up_the_overlap():
    result = problem("require a, b").alternatives(3, 3, 0.8, over="all")
    assert (spelled(result), result.stop) == (["abc"], "exhausted")
    assert "(a, b)" in result.notices[-1]
    assert 'over="optional"' in result.notices[-1]
    advised = problem("require a, b").alternatives(3, 3, 0.8, over="optional")
    assert spelled(advised) == ["abc", "abd", "abe"]


def test_the_rule_in_the_way_is_named():
    result = problem("not h\nsum(cost) <= 2").alternatives(3, 1)
    assert spelled(result) == ["a", "b"]
    assert "In the way: line 2: sum(cost) <= 2." in result.notices[-1]


def test_sets_that_run_out_of_valued_features_say_so():
    result = fs.Problem.from_scores(dict.fromkeys("abcd", 0)).alternatives()
    assert (len(result), result.stop) == (1, "exhausted")
    assert "no measured value. Give a fixed size" in result.notices[-1]


def test_sets_that_differ_only_in_worthless_features_say_so():
    result = fs.Problem.from_scores({"a": 1, "b": 0, "c": 0}).alternatives(2, 2)
    assert result.notices == ["Sets 1 and 2 differ only in features of no measured value."]


def test_vif_gives_the_brute_force_optimum(table):
    X, y = table
    limited = fs.Problem(X, y, "vif(features) <= 5", quality="correlation")
    valid = [
        names
        for names in itertools.combinations(X, 4)
        if np.linalg.inv(X[list(names)].corr()).diagonal().max() <= 5
    ]
    best = max(valid, key=lambda names: sum(map(limited.scores.get, names)))
    assert limited.best(4).features == set(best)


def test_fcbf_keeps_near_copies_apart(table):
    assert fs.Problem(*table, quality="mi").best(2).features == {"a", "near_a"}
    assert len(fs.Problem(*table, quality="fcbf").best(2).features & {"a", "near_a"}) == 1


@pytest.mark.parametrize("quality", ["gain", "mrmr"])
def test_column_order_and_threads_do_not_matter(table, quality):
    X, y = table
    one, other = (
        fs.Problem(columns, y, quality=quality, holdout=0.25, n_jobs=jobs).alternatives()
        for columns, jobs in [(X, 1), (X.iloc[:, ::-1], 2)]
    )
    for ours, theirs in zip(one, other, strict=True):
        assert (ours.features, ours.quality) == (theirs.features, theirs.quality)
        assert ours.holdout == theirs.holdout


@pytest.mark.parametrize("quality", ["gain", "mi", "f", "mrmr", "jmi", "fcbf"])
def test_held_out_targets_do_not_reach_the_selection(table, quality):
    X, y = table
    spoilt = np.r_[y[:225], 50 * X.f[225:]]
    rules = "forbid where(corr(y) > 0.95)\nsum(corr(y)) <= 1.2"
    options = {"quality": quality, "time": np.arange(300), "holdout": 0.25, "n_jobs": 1}
    one, other = (fs.Problem(X.assign(y=v), "y", rules, **options) for v in (y, spoilt))
    assert one.scores == other.scores
    best, misled = one.best(2), other.best(2)
    assert (best.features, best.budgets) == (misled.features, misled.budgets)
    assert misled.holdout < 0.1 < best.holdout


def test_problems_and_results_pickle(table):
    rules = "correlation(features) <= 0.8\nvif(features) <= 5\nprefer 0.01: d"
    original = fs.Problem(*table, rules, quality="mrmr", holdout=0.25, n_jobs=1)
    result = original.alternatives(2, 3)
    assert pickle.loads(pickle.dumps(result)) == result
    assert pickle.loads(pickle.dumps(original)).alternatives(2, 3) == result


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_sets": 0}, "number of sets"),
        ({"size": 0}, "size"),
        ({"size": (3, 2)}, "size"),
        ({"size": 2.5}, "size"),
        ({"tau": float("nan")}, "tau"),
        ({"time_limit": 0}, "time limit"),
        ({"solver": "cp-sat"}, "Did you mean 'cpsat'"),
        ({"distance": "jacard"}, "Did you mean 'jaccard'"),
        ({"over": "where(cost > 100)"}, "holds no features"),
        ({"over": ["a", "zz"]}, "no column is named 'zz'"),
        ({"away_from": ["a", "zz"]}, "No feature is named 'zz'"),
    ],
)
def test_bad_arguments(options, cause):
    with pytest.raises(fs.Error, match=cause):
        problem().alternatives(**options)


def test_trimming_and_then_padding_makes_no_alternative():
    problem = fs.Problem.from_scores({"a": 5, "b": 4, "c": 3, "d": 2, "e": 1, "f": 0})
    assert [s.features for s in problem.alternatives(2, (1, 6))] == [set("abcde")]


def test_a_predicate_that_rejects_the_best_features_still_gets_a_set():
    problem = fs.Problem.from_scores(np.arange(60.0), rules=lambda s: not s & {"x59", "x58"})
    assert problem.best(10, time_limit=2).features == {f"x{j}" for j in range(48, 58)}


def test_a_forbidden_score_does_not_coarsen_the_others():
    problem = fs.Problem.from_scores({"a": 1, "b": 2, "c": 3, "d": 1e18}, rules="forbid d")
    assert problem.best(1).features == {"c"}


def test_scores_too_large_to_add_are_refused():
    with pytest.raises(fs.Error, match="too large"):
        fs.Problem.from_scores({"a": 1.5e308, "b": 1.2e308, "c": 1}).best(2)


@pytest.mark.parametrize("away_from", [5, [None], [[]]])
def test_what_is_no_set_cannot_be_kept_away_from(away_from):
    with pytest.raises(fs.Error, match="name"):
        fs.Problem.from_scores({"a": 1, "b": 2}).alternatives(away_from=away_from)


def test_a_set_to_keep_away_from_may_name_an_ignored_column():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)), columns=[*"abcd"])
    problem = fs.Problem(X, X["a"].to_numpy(), quality="correlation", ignore="d")
    assert "a" not in problem.alternatives(1, 2, away_from=["a", "d"])[0].features


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_held_out_scores_do_not_depend_on_the_scale_of_the_target(scale):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=[*"abc"])
    y = (X["b"] + X["c"] / 2).to_numpy()
    plain, scaled = (fs.Problem(X, y * s, holdout=0.3).best(2).holdout for s in (1, scale))
    assert plain > 0.8
    assert scaled == pytest.approx(plain, abs=1e-3)
