"""The default quality: valid sets that predict, honest scores, and a formula where one is needed.

tests/quality/test_invariance.py plants signals of every form, and changes units and names.
"""

import copy
import itertools
import json
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from random_rules import random_case
from sklearn.datasets import load_breast_cancer

import fsconstraints as fs
from fsconstraints.cli.app import run
from fsconstraints.runtime.progress import listening

NAMES = list("abcdefgh")


def noise(rows=300, seed=0, names=NAMES):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(rows, len(names))), columns=names), rng.normal(size=rows)


def table(rows=300, seed=0):
    """Only `a`, `b` and `c` matter."""
    X, error = noise(rows, seed)
    return X, 2 * X.a + 1.5 * X.b + X.c + 0.5 * error


def with_twins():
    """`d` and `e` can take the places of `a` and `b`, and nothing can take that of `c`."""
    X, y = table()
    return X.assign(d=3 * X.a + 1, e=X.b * 2), y


def sets(result):
    return [set(selection.features) for selection in result]


def dice(one, other):
    return 1 - Fraction(2 * len(one & other), len(one) + len(other))


@pytest.mark.parametrize("seed", range(20))
def test_every_set_obeys_random_rules_and_keeps_its_distance(seed):
    rng = random.Random(seed)
    names, attributes, rules = random_case(rng, rng.randint(4, 9), whole_set=True)
    X, error = noise(80, seed, names)
    problem = fs.Problem(X, X.iloc[:, :4].sum(axis=1) + error, rules, attributes, n_jobs=1)
    size, tau = rng.choice([2, 3, (1, 4)]), rng.choice([0.25, 0.5, 1])
    sizes = range(1, 5) if size == (1, 4) else [size]
    every = (set(each) for k in sizes for each in itertools.combinations(names, k))
    valid = [each for each in every if not problem.check(each)]
    if not valid:
        with pytest.raises(fs.Infeasible):
            problem.alternatives(3, size, tau, over="all")
        return
    result = problem.alternatives(3, size, tau, over="all")
    found = sets(result)
    assert result.quality == "auto"
    assert all(each in valid for each in found)
    assert all(dice(*pair) >= tau for pair in itertools.combinations(found, 2))
    assert {selection.status for selection in result} == {"feasible"}
    if len(found) < 3 and len(sizes) == 1:
        assert not [each for each in valid if all(dice(each, other) >= tau for other in found)]


def test_the_sets_and_scores_do_not_depend_on_the_threads():
    X, y = table(3000)
    one, other = (fs.Problem(X, y, n_jobs=n).alternatives(2, 4) for n in (1, 2))
    assert one.sets == other.sets


def test_threads_may_share_a_problem():
    shared, alone = (fs.Problem(*table()) for _ in range(2))
    with ThreadPoolExecutor(3) as pool:
        found = set(pool.map(lambda _: shared.alternatives(2, 3).sets, range(3)))
    assert found == {alone.alternatives(2, 3).sets}


def test_alternatives_do_not_depend_on_units_names_or_places():
    X, y = table()
    names = dict(zip(NAMES, "zsxtwuvr", strict=True))
    changed = (X * np.logspace(-9, 12, 8)).rename(columns=names).iloc[:, ::-1]
    plain, other = (fs.Problem(each, y).alternatives(3, 2) for each in (X, changed))
    assert [{names[name] for name in each} for each in sets(plain)] == sets(other)


@pytest.mark.parametrize("classes", [False, True])
def test_an_interaction_is_found(classes):
    X, error = noise(800)
    y = X.c * X.f + 0.2 * error
    assert set(fs.Problem(X, y > 0 if classes else y).best(2).features) == {"c", "f"}


@pytest.mark.parametrize(("rules", "size"), [(None, (1, 7)), ("sum(cost) <= 7", None)])
def test_a_set_is_not_padded(rules, size):
    problem = fs.Problem(*table(), rules, {"cost": dict.fromkeys(NAMES, 1)})
    assert set(problem.best(size).features) == {"a", "b", "c"}


def test_an_alternative_does_not_buy_its_distance_with_noise():
    result = fs.Problem(*table()).alternatives(6, (1, 7), tau=0.4)
    assert set().union(*sets(result)) == {"a", "b", "c"}
    assert result.stop == "exhausted"
    assert "Lower tau" in result.notices[-1]
    assert "There are no more" not in str(result)


def test_an_automatic_distance_is_the_largest_that_loses_nothing():
    first, second = sets(fs.Problem(*with_twins()).alternatives(2, 3, tau="auto"))
    assert (first & second, first | second) == ({"c"}, set("abcde"))
    assert len(fs.Problem(*table()).alternatives(2, 3, tau="auto")) == 1
    with pytest.raises(fs.Error, match="default quality"):
        fs.Problem(*table(), quality="mi").alternatives(tau="auto")


@pytest.mark.parametrize("classes", [False, True])
def test_on_noise_the_score_is_at_chance_and_the_result_says_so(classes):
    X, y = noise(200, names=[f"x{j}" for j in range(40)])
    result = fs.Problem(X, y > 0 if classes else y).alternatives(1, 5)
    low, high = result[0].interval
    assert low <= (0.5 if classes else 0) <= high
    assert "Nothing was found" in str(result)


def test_an_interaction_that_only_the_agents_find_is_not_taken_for_luck():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 5)), columns=["a", "b", "left", "right", "noise"])
    X["copy"] = X.a + rng.normal(0, 0.1, 1000)
    y = 2 * X.a + X.b + 2 * X.left * X.right + rng.normal(size=1000)
    best = fs.Problem(X, y, holdout=0.25).best(4)
    assert {"left", "right"} < set(best.features)
    assert best.quality == pytest.approx(0.66, abs=0.03)  # Its cross-validated R² is 0.66.


def test_the_selector_warns_that_it_found_nothing():
    with pytest.warns(UserWarning, match="Nothing was found"):
        fs.ConstrainedSelector(size=2).fit(*noise(100))


def test_a_column_that_only_names_the_group_earns_nothing():
    X, error = noise(400)
    rng, group = np.random.default_rng(1), np.arange(400) // 10
    X["site"] = group.astype(str)
    y = 1.5 * rng.normal(size=40)[group] + X.a + 0.3 * error
    assert set(fs.Problem(X, y).best(1).features) == {"site"}
    assert set(fs.Problem(X, y, groups=group).best(1).features) == {"a"}
    selector = fs.ConstrainedSelector(size=1).fit(X, y, groups=group)
    assert list(selector.get_feature_names_out()) == ["a"]


def test_a_column_that_only_names_the_period_earns_nothing():
    X, error = noise(400)
    rng, week = np.random.default_rng(1), np.arange(400) // 10
    X["week"] = week.astype(str)
    y = 2 * rng.normal(size=40)[week] + X.a + 0.3 * error
    assert set(fs.Problem(X, y, time=np.arange(400)).best(1).features) == {"a"}


@pytest.mark.parametrize("little", [0, 0.01])
def test_weights_decide_which_rows_count(little):
    X, error = noise(400)
    few = np.arange(400) % 4 == 0
    y, weights = np.where(few, X.a, X.b) + 0.1 * error, np.where(few, 1, little)
    assert set(fs.Problem(X, y).best(1).features) == {"b"}
    assert set(fs.Problem(X, y, sample_weight=weights).best(1).features) == {"a"}


def test_weights_are_refused_where_gain_would_ignore_them():
    X, y = table()
    problem = fs.Problem(X, y, sample_weight=np.arange(300))
    for call in (problem.export, lambda: problem.alternatives(search="sum")):
        with pytest.raises(fs.Error, match="no sample weights"):
            call()
    with pytest.raises(fs.Error, match="50 rows"):
        fs.Problem(X[:30], y[:30], sample_weight=np.arange(30))


def test_survival_and_several_targets():
    X, y = table()
    survival = fs.Survival(np.exp(-y / 2), np.arange(300) % 4 > 0)
    for target, expected in [(survival, "abc"), (np.c_[X.d + X.e, X.e + X.f], "def")]:
        assert set(fs.Problem(X, target).best(3).features) == set(expected)


@pytest.mark.parametrize(
    "options",
    [*({"search": s} for s in ("sum", "min", "replace", "balance")), {"solver": "kernel"}],
    ids=str,
)
def test_what_needs_a_formula_uses_gain_and_says_so(options):
    rules = "forbid where(quality < 0.001) & {h}\nprefer 0.01: d"
    default, gain = (fs.Problem(*table(), rules, quality=name) for name in ("auto", "gain"))
    result = default.alternatives(2, 2, **options)
    assert result.sets == gain.alternatives(2, 2, **options).sets
    assert "by gain" in str(result)


def test_scores_exports_and_rules_read_gain():
    rules = "forbid where(quality > 0.4)"
    default, gain = (fs.Problem(*table(), rules, quality=name) for name in ("auto", "gain"))
    assert default.scores == gain.scores
    assert default.quality.scores.tolist() == gain.quality.scores.tolist()
    assert default.export(size=2) == gain.export(size=2)
    result = default.alternatives(1, 2)
    assert sets(result) == [{"b", "c"}]
    assert "quality is each feature's gain" in str(result)


def test_a_preference_counts():
    chosen = fs.Problem(*table(), "prefer 0.2: h").best(3)
    assert set(chosen.features) == {"a", "b", "h"}
    assert chosen.objective == pytest.approx(chosen.quality + 0.2)


@pytest.mark.parametrize("width", [1, 2])
def test_a_narrow_table_runs_out_of_sets(width):
    X, y = table()
    result = fs.Problem(X.iloc[:, :width], y).alternatives()
    assert (len(result), result.stop) == (width, "exhausted")


def test_too_few_rows_get_a_formula():
    result = fs.Problem(*table(30)).alternatives(1, 1)
    assert result.quality != "auto"
    assert f"by {result.quality}" in str(result)


def test_questions_about_the_rules_measure_nothing():
    steps = []
    with listening(steps.append, steps.append):
        problem = fs.Problem(*table(), "require a")
        assert (problem.check(["a"]), problem.review().valid) == ([], True)
        problem.count(2), problem.forced(2), problem.conflict(2, 2)
    assert not [step for step in steps if "Measuring the features" in step]


def test_repeats_keep_the_quality_on_their_fewer_rows():
    problem = fs.Problem(*table(80))
    stability = problem.stability(1, 3, evaluations=2)
    assert (len(stability.sets), stability.notices) == (3, ())
    assert not fs.Problem(*table()).cross_validate(2, 2, 2, search="sum").notices


def test_a_result_is_saved_copied_and_printed_whole(tmp_path):
    X, y = table()
    problem = fs.Problem(X, pd.qcut(y, 3, labels=False), "prefer 0.01: a", holdout=0.25)
    result = problem.alternatives(2, 3)
    result.save(tmp_path / "r.json")
    for other in (fs.load_result(tmp_path / "r.json"), copy.deepcopy(result)):
        assert (other.sets, str(other)) == (result.sets, str(result))
        assert problem.recheck(other).valid
    assert pickle.loads(pickle.dumps(problem)).alternatives(2, 3).sets == result.sets
    assert max(map(len, str(result).splitlines())) <= 80
    assert tuple(result.to_frame().loc[0, ["interval_low", "interval_high"]]) == result[0].interval


def test_a_time_limit_still_gives_a_valid_set():
    X, error = noise(3000, names=[f"x{j}" for j in range(200)])
    result = fs.Problem(X, X.x0 + error, "require x7").alternatives(30, 8, time_limit=0.2)
    assert result.stop == "time_limit"
    assert all("x7" in each and len(each) == 8 for each in sets(result))


@pytest.mark.parametrize("step", ["set 2", "Checking the score"])
def test_an_interrupt_keeps_the_sets_so_far(step):
    def interrupt(text):
        if step in text:
            raise KeyboardInterrupt

    problem = fs.Problem(*table())
    with listening(interrupt, print):
        try:
            result = problem.alternatives(2, 3)
        except KeyboardInterrupt:
            pytest.fail("The sets were lost.")
    assert (result.stop, sets(result)[0]) == ("interrupted", {"a", "b", "c"})


def test_the_command_line_takes_its_options_and_loads_no_torch(tmp_path, capsys):
    X, y = with_twins()
    X.assign(y=y, w=1 + np.arange(300) % 2).to_csv(tmp_path / "t.csv", index=False)
    given = [str(tmp_path / "t.csv"), "--target", "y", "--weights", "w"]
    options = ["--size", "3", "--sets", "2", "--tau", "auto", "--evaluations", "5"]
    command = [sys.executable, "-X", "importtime", "-m", "fsconstraints", "select"]
    done = subprocess.run(
        [*command, *given, *options, "--format", "json"], capture_output=True, text=True, check=True
    )
    record = json.loads(done.stdout)
    assert (record["quality_name"], record["common"]) == ("auto", ["c"])
    assert (record["options"]["tau"], record["options"]["evaluations"]) == ("auto", 5)
    assert " torch" not in done.stderr
    assert run(["check", *given]) == 0
    assert run(["select", *given, "--tau", "far"]) == 2
    assert "or auto" in capsys.readouterr().err


def test_alternatives_of_free_size_are_found_among_near_copies():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    result = fs.Problem(X, y).alternatives(3)
    assert len(result) == 3 and min(selection.quality for selection in result) > 0.95
    assert len(fs.Problem(X, y).alternatives(1, away_from=[result[0].features])) == 1


@pytest.mark.parametrize("seed", range(4))
def test_an_alternative_is_not_made_of_noise(seed):
    X, error = noise(500, seed, [f"x{j}" for j in range(40)])
    assert ["x0" in each for each in sets(fs.Problem(X, X.x0 + error).alternatives())] == [True]


def test_a_signal_is_found_beside_large_differences_between_groups():
    (X, error), groups = noise(600), np.arange(600) // 20
    y = 0.7 * X.a + 2 * error[groups] + error[::-1] / 2
    result = fs.Problem(X, y, groups=groups).alternatives(1)
    assert "a" in result[0].features and "Nothing was found" not in str(result)


def test_a_set_that_is_sure_of_a_few_rows_yields_to_a_level_one_that_ranks_them_all():
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.3
    sure, broad = y & (rng.random(3000) < 0.17), 0.96 * y + rng.normal(size=3000)
    X = noise(3000, 1)[0].assign(sure=sure, broad=broad)
    assert list(fs.Problem(X, y).best(1).features) == ["broad"]
