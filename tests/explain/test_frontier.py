import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from brute import Brute, random_options, random_problem

import fsconstraints as fs
from fsconstraints.cli.app import run
from fsconstraints.explain.frontier import Frontier

COSTS = ["size", 'count(by(tags)) + 0.3 * count("a_*")', '1.5 * count(features) - 2 * any("a_*")']


def price(problem, text, names):
    tags = dict(zip(problem.catalog.names, problem.catalog.attributes["tags"], strict=True))
    groups = sum(any(tag in (tags[name] or "") for name in names) for tag in "xyz")
    a = sum(name.startswith("a_") for name in names)
    prices = [len(names), groups + Fraction(3, 10) * a, Fraction(3, 2) * len(names) - 2 * (a > 0)]
    return prices[COSTS.index(text)]


def case(seed):
    problem = random_problem(seed, 9, table=seed % 5 == 0)
    return problem, random_options(seed, problem), COSTS[seed % 3]


@pytest.mark.parametrize("seed", range(90))
def test_frontier_agrees_with_brute_force(seed):
    problem, options, cost = case(seed)
    values = Brute(problem, options["size"]).values
    if not values:
        with pytest.raises(fs.Infeasible):
            problem.frontier(cost, options["size"])
        return
    expected = []
    for amount, loss in sorted((price(problem, cost, s), -value) for s, value in values.items()):
        if not expected or -loss > expected[-1][1] + 1e-10:
            expected.append((amount, -loss))
    frontier = problem.frontier(cost, options["size"])
    assert frontier.exact
    assert [(p.cost, p.objective) for p in frontier] == [(c, pytest.approx(v)) for c, v in expected]


@pytest.mark.parametrize("seed", range(90))
def test_cheapest_sets_agree_with_brute_force(seed):
    problem, options, cost = case(seed)
    brute = Brute(problem, **options)
    options["solver"] = "cpsat" if seed % 4 == 0 else "auto"
    top = max(brute.values.values(), default=0)
    floor = top - 0.41 * abs(top) - 1e-10

    def candidates(earlier):
        return [s for s in brute.alternatives_to(earlier) if brute.values[s] >= floor]

    if not candidates([]):
        with pytest.raises(fs.Error):
            problem.alternatives(cheapest=cost, within=0.41, **options)
        return
    result, earlier = problem.alternatives(cheapest=cost, within=0.41, **options), []
    for each in result:
        amount, loss = min((price(problem, cost, s), -brute.values[s]) for s in candidates(earlier))
        assert (each.cost, each.objective, each.status) == (amount, pytest.approx(-loss), "optimal")
        assert frozenset(each.features) in candidates(earlier)
        earlier.append(frozenset(each.features))
    assert result.stop == ("complete" if len(result) == 3 else "exhausted")
    assert len(result) == 3 or not candidates(earlier)


def panel(rules):
    """b and c share a fee of 10."""
    attributes = {"cost": [0.1, 0.2, 0.2, 5], "fee": [0, 10, 10, 0], "lab": [None, "x", "x", None]}
    scores = pd.Series([1.0, 4, 3, 2], list("abcd"))
    return fs.Problem.from_scores(scores, None, rules, pd.DataFrame(attributes, scores.index))


def points(frontier):
    return [("".join(point.features), str(point.cost)) for point in frontier]


def test_a_budget_named_by_its_label_is_lifted_and_pays_fees_once():
    problem = panel("spend: 1 <= sum(cost) + sum(fee, by(lab)) <= 10.3")
    frontier = problem.frontier("spend")
    assert points(frontier) == [
        ("d", "5"), ("ad", "51/10"), ("b", "51/5"), ("ab", "103/10"),
        ("bc", "52/5"), ("abc", "21/2"), ("bcd", "77/5"), ("abcd", "31/2"),
    ]  # fmt: skip
    assert "lifted" in frontier.notices[-1]
    assert frontier[3].features == problem.best().features
    assert points(problem.frontier("cost")) == [("b", "1/5"), ("ab", "3/10")]
    assert problem.alternatives(1, cheapest="spend", within=0.4)[0].cost == Fraction("5.1")


def test_the_default_size_and_the_formula_hold_along_the_frontier():
    rng, names = np.random.default_rng(0), list("abcdefgh")
    half = rng.uniform(0, 0.05, (8, 8))
    redundancy = pd.DataFrame(half + half.T, names, names)
    problem = fs.Problem.from_scores(pd.Series(rng.uniform(0.5, 1, 8), names), redundancy)
    frontier = problem.frontier("size")
    assert [point.cost for point in frontier] == [1, 2, 3, 4]
    assert frontier[-1].objective == problem.best().objective
    assert frontier[0].objective == pytest.approx(max(problem.scores.values()) / 4)


def test_a_time_limit_gives_a_marked_part():
    frontier = panel(None).frontier("cost", (1, 4), time_limit=1e-6)
    assert (frontier.stop, frontier.exact, len(frontier)) == ("time_limit", False, 1)
    assert "may be missing" in str(frontier)
    result = panel(None).alternatives(1, (1, 4), cheapest="cost", within=0.5, time_limit=1e-6)
    assert (result.stop, result[0].status) == ("time_limit", "feasible")


def test_a_frontier_is_made_from_any_pairs():
    b, c, d = panel(None).alternatives(3, 1)
    assert points(Frontier.of([(b, 0.3), (c, 0.3), (d, 0.1), (d, 2)])) == [
        ("d", "1/10"),
        ("b", "3/10"),
    ]


@pytest.mark.parametrize(
    ("cost", "message"),
    [
        ("cots", "Did you mean 'cost'"),
        ("need", "one upper limit"),
        ("1 + 2", "the same for every set"),
        ("require a", "not a number"),
        ("lab", "lab"),
        (3, "with text"),
    ],
)
def test_a_bad_cost_is_refused(cost, message):
    with pytest.raises(fs.Error, match=message):
        panel("need: a or b").frontier(cost)


@pytest.mark.parametrize(
    "options",
    [{"within": 0.1}, {"cheapest": "cost", "within": 5}, {"cheapest": "cost", "search": "sum"}],
)
def test_bad_options_for_the_cheapest_sets_are_refused(options):
    with pytest.raises(fs.Error):
        panel(None).alternatives(**options)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = zip("000000111111", "000001011111", "000000111111", strict=True)
    (tmp_path / "t.csv").write_text("good,weak,y\n" + "".join(",".join(r) + "\n" for r in rows))
    (tmp_path / "a.csv").write_text("feature,cost\ngood,9.5\nweak,0.25\n")
    return ["t.csv", "--target", "y", "--attributes", "a.csv", "--quality", "correlation"]


def test_the_commands_show_costs(files, capsys):
    assert run(["frontier", *files, "--size", "1..2", "--format", "json"]) == 0
    sets = json.loads(capsys.readouterr().out)["frontier"]["sets"]
    assert [each["cost"] for each in sets] == [0.25, 9.5, 9.75]
    assert run(["select", *files, "--cheapest", "cost", "--within", "0.5", "--format", "json"]) == 0
    sets = json.loads(capsys.readouterr().out)["sets"]
    assert [(s["features"], s["cost"]) for s in sets] == [(["weak"], 0.25), (["good"], 9.5)]


def test_a_report_never_replaces_an_input(files, tmp_path, capsys):
    (tmp_path / "r.html").write_text("require good")
    assert run(["select", *files, "--rules", "r.html", "--report", "./r.html"]) == 2
    assert "would replace the input" in capsys.readouterr().err
    assert (tmp_path / "r.html").read_text() == "require good"
    assert run(["select", *files, "--report", "missing/out.html"]) == 2
    assert not capsys.readouterr().out


def test_the_cheapest_search_does_not_give_up_after_half_of_its_time(monkeypatch):
    from fsconstraints.search import sequential
    from fsconstraints.search.request import Outcome

    real, late = sequential.sequential, [Outcome([], "time_limit")]
    monkeypatch.setattr(sequential, "sequential", lambda *a: late.pop() if late else real(*a))
    problem = fs.Problem.from_scores({"a": 100, "b": 1})
    result = problem.alternatives(1, (1, 2), cheapest="size")
    assert not late
    assert [list(each.features) for each in result] == [["a"]]
