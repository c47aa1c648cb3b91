"""The queries under measured qualities: the default, a model's score and a function."""

import itertools
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

import fsconstraints as fs

FEES = {"fee": {"day": 40, "day_fee": 41, "eve": 20, "eve_fee": 21, "calls": 9, "a": 1, "b": 2}}


def table(rows, seed=0):
    """Three causes, noisy twins of two of them, and two columns of noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 5)), columns=["day", "eve", "calls", "a", "b"])
    y = 2 * X.day + X.eve + 0.7 * X.calls + rng.normal(size=rows)
    for name in ("day", "eve"):
        X[f"{name}_fee"] = X[name] + rng.normal(0, 0.02, rows)
    return X, y


def problem_of(rules="", **options):
    return fs.Problem(*table(500), rules=rules, attributes=FEES, n_jobs=1, **options)


def causes(features):
    return sorted(name.removesuffix("_fee") for name in features)


@pytest.fixture(scope="module")
def problem():
    return problem_of()


@pytest.mark.parametrize("pair", [("day", "day_fee"), ("day_fee", "day"), ("eve_fee", "eve")])
def test_a_twin_is_the_first_substitute_and_loses_nothing_on_other_rows(problem, pair):
    answer = problem.substitutes(pair[0], 3)
    first, second = answer.options[:2]
    assert (list(first.removed), list(first.added)) == ([pair[0]], [pair[1]])
    assert first.level and first.low <= first.loss <= first.high
    assert second.low > 0.05 and not second.level
    (X, y), (X_new, y_new) = table(500), table(5000, 1)
    scores = [
        r2_score(y_new, LinearRegression().fit(X[names], y).predict(X_new[names]))
        for names in (list(first.before.features), list(first.after.features))
    ]
    assert scores[0] - scores[1] < 0.005
    assert not answer.proven and "time limit" not in str(answer) and ", tied" in str(answer)
    assert list(answer.to_frame()["level"][:2]) == [True, False]
    assert json.loads(json.dumps(answer.to_dict()))["metric"] == answer.metric


def test_why_not_tells_a_level_feature_from_one_that_loses(problem):
    best = problem.best(3)
    twin = "day_fee" if "day" in best.features else "day"
    level, worse = problem.why_not(twin, 3), problem.why_not("a", 3)
    assert (level.verdict, worse.verdict) == ("tied", "outscored")
    assert level.exchange.before == best and "is statistically tied" in str(level)
    assert 0 < worse.low < worse.loss < worse.high and list(worse.exchange.removed) == ["calls"]
    assert problem.why_not("calls", 3).verdict == "chosen"


def test_the_rules_still_explain_themselves():
    problem = problem_of("require calls\nsum(fee) <= 45")
    assert problem.why_not("day").verdict == "excluded" and problem.why_not("day").repairs
    assert problem.substitutes("calls").verdict == "required"


def test_no_frontier_point_pays_for_noise_or_for_both_twins(problem):
    frontier = problem.frontier("fee", (1, 7))
    for point in frontier[1:]:
        assert len(set(causes(point.features))) == len(point.features)
        assert not {"a", "b"} & set(point.features)
    assert causes(frontier[-1].features) == ["calls", "day", "eve"]
    assert all(a.objective < b.objective for a, b in itertools.pairwise(frontier))
    assert not frontier.exact and frontier.stop == "complete" and "unproven" not in str(frontier)
    assert list(frontier.to_frame()["level"]) == [False] * (len(frontier) - 1) + [True]


def test_cheapest_honours_within(problem):
    level = problem.alternatives(1, (1, 7), cheapest="fee", within="level")[0]
    assert causes(level.features) == ["calls", "day", "eve"]
    loose = problem.alternatives(1, (1, 7), cheapest="fee", within=0.4)[0]
    assert causes(loose.features) == ["day"] and loose.quality >= 0.6 * level.quality
    two = problem.alternatives(2, 3, tau=0.6, cheapest="fee", within="level")
    assert list(two.common) == ["calls"]
    with pytest.raises(fs.Error, match='or "level"'):
        problem.alternatives(cheapest="fee", within="even")


def test_near_best_has_the_twins_and_is_complete_only_if_all_sets_were_scored(problem):
    sets = problem.near_best(0.02, 3)
    assert [causes(each.features) for each in sets] == [["calls", "day", "eve"]] * 4
    assert sets.complete and sets.to_dict()["sets"][1]["level"]
    some = problem.near_best(0.02, (1, 7))
    assert not some.complete and "There may be others." in str(some)


def test_impact_searches_only_without_the_rules_that_bind(monkeypatch):
    problem = problem_of("require a\nsum(fee) <= 500\nnot (b and calls)")
    problem.best(3)
    auto, searches = problem._prepared.auto, []
    search = auto.best
    monkeypatch.setattr(auto, "best", lambda *given: searches.append(1) or search(*given))
    answer = problem.impact(3)
    binding, implied, idle = answer
    assert binding.low > 0 and causes(binding.without.features) == ["calls", "day", "eve"]
    assert (implied.cost, idle.cost, len(searches)) == (0, 0, 2)
    assert not binding.proven and "time limit" not in str(answer)


def test_a_time_limit_that_passes_is_named():
    answer = problem_of().substitutes("day", 3, time_limit=0.001)
    assert "The time limit cut a search short" in " ".join(answer.notices)


def test_the_report_shows_corrected_scores_and_losses(problem, tmp_path):
    problem.report(tmp_path / "r.html", size=3, section_time_limit=0.3)
    assert "Against set 1" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_model_gives_intervals_from_its_folds_and_scores_no_set_twice():
    problem = problem_of(quality=fs.ModelScore(LinearRegression(), cv=4))
    answer = problem.substitutes("day", 2)
    first, second = answer.options[:2]
    assert list(first.added) == ["day_fee"] and abs(first.loss) < 0.005 and second.low > 0.3
    known = dict(problem._prepared.trials)
    assert problem.why_not("a", 2).verdict == "outscored" and problem._prepared.trials == known
    cheap = problem.alternatives(1, 2, cheapest="fee", within="level", method="greedy")
    assert causes(cheap[0].features) == ["day", "eve"]
    assert problem.frontier("fee", 2, method="greedy").losses[0].low > 0


@pytest.mark.parametrize("seed", range(3))
def test_a_functions_answers_match_brute_force(seed):
    rng, names, calls = np.random.default_rng(seed), list("abcdef"), []
    values = {frozenset(s): rng.random() for s in itertools.combinations(names, 2)}
    valid = {s: v for s, v in values.items() if not s & {"a"} or "b" in s}
    top = max(valid.values())

    def function(features):
        calls.append(frozenset(features))
        return values[calls[-1]]

    problem = fs.Problem.from_function(names, function, rules="a -> b")
    for name in names:
        having = max(v for s, v in valid.items() if name in s)
        answer = problem.why_not(name, 2)
        assert answer.loss == pytest.approx(top - having) and answer.low is None
        lacking = max(v for s, v in valid.items() if name not in s)
        assert problem.substitutes(name, 2).options[0].loss == pytest.approx(having - lacking)
    assert problem.impact(2)[0].cost == pytest.approx(max(values.values()) - top)
    near = problem.near_best(0.5, 2)
    assert {frozenset(s.features) for s in near} == {s for s, v in valid.items() if v >= top / 2}
    assert near.complete and len(calls) == len(set(calls))


def test_a_function_that_fails_on_some_sets_still_gets_answers():
    problem = fs.Problem.from_function(list("abcd"), lambda s: len(s) / ("d" not in s))
    assert "could not be scored" in str(problem.substitutes("a", 2))
    with pytest.raises(fs.Error, match="No set could be scored"):
        problem.why_not("d", 2)


def test_queries_of_a_black_box_need_no_torch():
    script = (
        "import sys, fsconstraints as fs\n"
        "problem = fs.Problem.from_function([f'x{j}' for j in range(20)], lambda s: s.mask)\n"
        "assert problem.why_not('x0', 3).loss > 0 and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
