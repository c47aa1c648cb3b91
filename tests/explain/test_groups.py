import itertools
import json
import random

import numpy as np
import pandas as pd
import pytest

import fsconstraints as fs
from fsconstraints import rules as r
from fsconstraints.cli.app import run

NAMES = list("abcdefg")
FEEDS = dict(zip(NAMES, ["x", "x", "y", "y", "y", "z", "z"], strict=True))


@pytest.mark.parametrize("black_box", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_answers_match_brute_force(seed, black_box):
    rng = random.Random(seed)
    scores = dict(zip(NAMES, rng.sample([2**k for k in range(7)], 7), strict=True))
    group, size = rng.sample(NAMES, rng.randint(2, 3)), rng.randint(2, 3)
    rules = [
        rng.choice([r.forbid(*group), r.any(group), r.forbid(group[0]), r.count(group) <= 1]),
        "count(by(feed)) <= 2",
    ]

    def value(names):
        return sum(scores[name] for name in names)

    if black_box:
        problem = fs.Problem.from_function(NAMES, value, rules, {"feed": FEEDS})
    else:
        problem = fs.Problem.from_scores(scores, rules=rules, attributes={"feed": FEEDS})
    valid = [s for s in itertools.combinations(NAMES, size) if not problem.check(s)]
    having = [value(s) for s in valid if set(s) & set(group)]
    lacking = [value(s) for s in valid if not set(s) & set(group)]
    why, without = problem.why_not(group, size), problem.substitutes(r.group(group), size)
    assert why.members == without.members == tuple(sorted(group))
    if not having:
        assert why.verdict == without.verdict == "excluded"
        assert (why.reason.rules[0].text[:6], len(why.repairs)) == ("forbid", 1)
        return
    assert why.loss == max(having + lacking) - max(having)
    assert (why.verdict == "chosen") == (why.loss == 0)
    assert without.selection.quality == max(having)
    if lacking:
        assert without.options[0].loss == max(having) - max(lacking)
        assert not any(set(option.after.features) & set(group) for option in without.options)
    else:
        assert without.verdict == "required"


def calls(n=400):
    """Feed x drives the target. Feed y holds noisy copies of it, and feed z is noise."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, 7)), columns=NAMES)
    X[["c", "d"]] = X[["a", "b"]].to_numpy() + 0.7 * X[["c", "d"]]
    return X.assign(target=X.a + X.b + 0.3 * rng.normal(size=n))


@pytest.mark.parametrize("quality", ["auto", "linear", fs.ModelScore("linear")])
def test_a_feed_is_replaced_by_its_copies(quality):
    problem = fs.Problem(
        calls(), "target", 'let noise = where(feed == "z")', {"feed": FEEDS}, quality
    )
    option = problem.substitutes('where(feed == "x")', 2).options[0]
    assert (list(option.removed), list(option.added), option.level) == (
        ["a", "b"],
        ["c", "d"],
        False,
    )
    assert problem.why_not("noise", 2).verdict == "outscored"


def test_a_name_wins_and_mistakes_name_their_cause():
    problem = fs.Problem.from_scores({"a": 1, "b": 2, "{a, b}": 3, "weight (kg)": 0})
    assert problem.why_not("{a, b}", 1).verdict == "chosen"
    assert problem.why_not("{a,b}", 1).loss == 1
    for given, message in [
        ("weight (kgs)", "Did you mean"),
        ("zzz", "No feature is named"),
        (["a", "zzz"], "No feature is named"),
        ([], "holds no features"),
        ("where(price > 1)", "no attribute"),
        ("[a, b]", "family"),
    ]:
        with pytest.raises(fs.Error, match=message):
            problem.substitutes(given)


def test_the_command_line_takes_lists_and_families(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    calls().to_csv("t.csv", index=False)
    pd.Series(FEEDS, name="feed").rename_axis("feature").to_csv("a.csv")
    command = "explain t.csv --target target --attributes a.csv --quality linear --size 2"
    assert run(f"{command} --why-not f,g --substitutes by(feed) --format json".split()) == 0
    answers = json.loads(capsys.readouterr().out)
    assert answers["why_not"]["members"] == ["f", "g"]
    assert list(answers["substitutes"]) == [f"{feed} in by(feed)" for feed in "xyz"]
    assert answers["substitutes"]["x in by(feed)"]["options"][0]["added"] == ["c", "d"]
