"""What the report tells the person who signs, against figures that are worked out apart."""

import html
import itertools
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fsconstraints as fs
from fsconstraints.problem.sections import detail, evidence

N = 400
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(N, 5)), columns=list("abcde"))
SIGNAL, NOISE = 2 * X.a + X.b + 0.7 * X.c, RNG.normal(size=N)
TEST = np.arange(300, N)


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Gives the result and each section's HTML. Stability is slow, and tested elsewhere."""
    monkeypatch.setattr(detail, "stability", lambda *_: ())

    def written(problem, **options):
        result = problem.report(tmp_path / "r.html", section_time_limit=None, **options)
        page = (tmp_path / "r.html").read_text(encoding="utf-8")
        return result, dict(re.findall(r'(?s)<section id="(.*?)">(.*?)</section>', page))

    return written


def words(section):
    return html.unescape(" ".join(re.sub("<.*?>", " ", section).split()))


def tables(section):
    return [
        [list(map(words, re.findall("<td.*?</td>", row))) for row in body.split("</tr>")[:-1]]
        for body in re.findall("(?s)<tbody>(.*?)</tbody>", section)
    ]


def test_the_held_out_rows_never_choose_the_recommendation(report):
    y = np.where(np.arange(N) < 200, 2 * X.a + X.b, 2 * X.a + 3.5 * X.b) + NOISE > 0
    result, page = report(fs.Problem(X, y, quality="linear", holdout=X.index >= 200), size=1)
    assert result[1].holdout > result[0].holdout + 0.1
    said = words(page["recommendation"])
    assert "Use this feature. a " in said and "The recommendation stands" in said
    gap = result[1].holdout - result[0].holdout
    assert f"shares none of the features, scores {gap:.3f} higher, which is beyond chance" in said


@pytest.mark.parametrize("options", [{}, {"quality": "f"}, {"quality": "linear", "holdout": 0.3}])
def test_nothing_is_recommended_for_noise(report, options):
    said = words(report(fs.Problem(X, NOISE, **options), size=2, n_sets=1)[1]["recommendation"])
    assert "No set can be recommended" in said and "Use these" not in said
    assert ("No rows were held out" in said) == ("holdout" not in options)
    assert ("It is proven" in said) == bool(options)


def test_candidates_get_their_rule_or_their_loss(report):
    scores, costs = (
        {"a": 9, "b": 7, "c": 6, "d": 8, "e": 1},
        {"a": 2, "b": 2, "c": 3, "d": 9, "e": 1},
    )
    rules = "budget: sum(cost) <= 5\nforbid e"
    page = report(fs.Problem.from_scores(scores, None, rules, {"cost": costs}))[1]
    assert tables(page["slack"])[0][0][:4] == ["budget: sum(cost) <= 5", "at most 5", "4", "1"]
    rows = {row[0]: row[1:] for row in tables(page["left-out"])[0]}
    assert list(rows) == ["d", "c", "e"]
    assert rows["d"][0] == "No set can have it, because of the rule “budget”."
    assert rows["e"][0] == "No set can have it, because of the rule “forbid e”."
    assert rows["c"][1:] == ["Adds c. Drops b.", "5", "-1"]


def test_a_scorecard_has_each_sets_points_and_a_true_calibration(report):
    y = (SIGNAL + 2 * NOISE > 1).map({True: "bad", False: "good"})
    gappy = X.assign(a=X.a.mask(X.index == 0))
    problem = fs.Problem(gappy, y, "forbid e", quality=fs.Linear("woe"), holdout=TEST)
    result, page = report(problem, size=2)
    cards = [table for table in tables(page["model"]) if len(table[0]) == 6]
    assert len(cards) == len(result) == 3
    for card, selection in zip(cards, result, strict=True):
        points = problem.model(selection).points()["points"][1:]
        assert [float(row[2]) for row in card] == pytest.approx(list(points), abs=0.0051)
    assert ["under 5", ""] in [row[3:5] for row in cards[0]]  # One row's outcome.
    assert tables(page["left-out"])[-1] == [["e", "forbid e"]]

    chances = problem.model(result[0]).predict_proba(gappy.iloc[TEST])[:, 0]
    order, start = np.argsort(chances, kind="stable"), 0
    for _, rows, predicted, observed in tables(page["calibration"])[0]:
        at, start = order[start : start + int(rows)], start + int(rows)
        test = stats.binomtest(int((y.iloc[TEST[at]] == "bad").sum()), len(at))
        low, high = test.proportion_ci(method="wilson")
        assert predicted.split()[0] == f"{chances[at].mean():.1%}"
        assert observed == f"{test.statistic:.1%} ({low:.1%} to {high:.1%})"
    assert start == len(TEST)


def test_a_panel_stands_beside_the_required_features_at_each_cost(report):
    ends, follow_up = RNG.exponential(np.exp(-SIGNAL / 2)), RNG.uniform(0, 4, N)
    time, event = np.minimum(ends, follow_up), ends < follow_up
    rules, costs = (
        "require c\nbudget: sum(cost) <= 5",
        {"cost": {"a": 4, "b": 3, "c": 0, "d": 1, "e": 1}},
    )
    problem = fs.Problem(X, fs.Survival(time, event), rules, costs, "linear", holdout=TEST)
    result, page = report(problem, n_sets=1)
    model, (alone,) = problem.model(result[0]), problem.held_out([["c"]]).sets
    assert f"Required features alone {alone.value:.3f}" in words(page["recommendation"])
    shown = [float(row[2]) for row in tables(page["model"])[0]]
    assert shown == pytest.approx(list(model.summary()["hazard_ratio"]), abs=0.0051)
    rows = tables(page["frontier"])[0]
    assert [row[1] for row in rows] == ["0", "3", "4", "7"]
    gain = problem.held_out([list("abc")]).sets[0].value - alone.value
    assert rows[-1][-1].startswith(f"{gain:+.3f} (")

    horizon = float(re.search(r"by time ([\d.]+)", page["calibration"])[1])
    groups = tables(page["calibration"])[0]
    order = TEST[np.argsort(model.predict(X.iloc[TEST]))]
    for row, at in zip(groups, np.split(order, 5), strict=True):
        curve = stats.ecdf(stats.CensoredData.right_censored(time[at], ~event[at])).cdf
        assert row[3].split()[0] == f"{curve.evaluate(horizon):.1%}"
    predicted = np.mean([float(row[2].split("%")[0]) for row in groups]) / 100
    assert predicted == pytest.approx(np.mean(ends[TEST] <= horizon), abs=0.06)


def test_each_of_several_targets_has_its_own_error(report):
    Y = pd.DataFrame({"fat": SIGNAL + NOISE, "water": 100 * (X.b - NOISE[::-1])})
    problem = fs.Problem(X, Y, quality="linear", holdout=TEST)
    result, page = report(problem, size=2, n_sets=1)
    errors = ((problem.model(result[0]).predict(X.iloc[TEST]) - Y.iloc[TEST]) ** 2).mean() ** 0.5
    cells = tables(page["recommendation"])[1][0][1:]
    assert [cell.split()[0] for cell in cells] == [f"{error:.4g}" for error in errors]
    assert len(tables(page["model"])) == len(tables(page["calibration"])) == 2


@pytest.mark.parametrize("large", [False, True])
def test_feeds_show_their_loss_their_replacement_and_a_cheaper_set(report, monkeypatch, large):
    monkeypatch.setattr(evidence, "_MOST_CELLS_FOR_FULL_SEARCHES", 0 if large else np.inf)
    feeds = pd.DataFrame(
        {"feed": ["dear", "only", "cheap", "idle"], "fee": [40, 20, 5, 9]}, list("abde")
    )
    table = X[list("abde")].assign(d=X.a + 0.02 * X.d)
    rules = "fees: sum(fee, by(feed)) <= 70\nprefer 0.0005: a"
    result, page = report(fs.Problem(table, SIGNAL + NOISE, rules, feeds), size=2, n_sets=1)
    assert list(result[0].features) == ["a", "b"]
    dear, only = tables(page["fees"])[0]
    assert dear[1].endswith("pays for cheap instead, and is statistically tied with set 1.")
    assert only[0] == "only (fee 20)" and only[1].endswith("scores lower.")
    assert "is b, d. It costs 25 in place of 60." in words(page["fees"])
    strongest, weaker = tables(page["model"])[0]
    chances = [float(each) for each in re.findall(r"→ (\S+?)(?:;|$)", strongest[2])]
    assert (strongest[0], weaker[0]) == ("a", "b") and len(chances) == 3
    assert all(low < high for low, high in itertools.pairwise(chances))


def test_the_proof_names_a_size_that_no_rule_gave(report):
    y = X.sum(axis=1) + NOISE
    for rules, size in (None, " with at most 2 features"), ("count(features) <= 3", ", by"):
        said = words(
            report(fs.Problem(X, y, rules, quality="linear"), n_sets=1)[1]["recommendation"]
        )
        assert f"best of all sets that the rules allow{size}" in said


def test_held_out_rows_of_one_class_are_called_no_test(report):
    y = (SIGNAL + NOISE > 0) & (X.index < 300)
    problem = fs.Problem(X, y, quality="linear", time=np.arange(N), holdout=0.25)
    assert "all have the same outcome" in words(report(problem, size=2)[1]["recommendation"])


def test_a_weighted_scorecard_that_separates_the_outcomes_says_both_in_the_page(report, caplog):
    weights, quality = np.arange(N) % 3 + 1, fs.Linear("woe", bins={"a": [0]})
    problem = fs.Problem(X, X.a >= 0, quality=quality, sample_weight=weights, holdout=TEST)
    _, page = report(problem, size=1, n_sets=1)
    assert "Weighted rows" in page["model"] and "separates the outcomes" in page["recommendation"]
    assert "separates" not in caplog.text
    problem.model(["a"]).summary()
    assert caplog.text.count("separates") == 1


def test_a_forbidden_feature_is_not_said_to_be_kept(report):
    _, page = report(fs.Problem(X, SIGNAL, "forbid b", quality="linear"), size=1, n_sets=1)
    (rules,) = (section for section in page.values() if "Slack is the room" in section)
    assert tables(rules)[0][0] == ["forbid b", "", "", "obeyed"]
