"""A planted signal is found in any form, and a selection ignores what should not matter."""

import numpy as np
import pandas as pd
import pytest

import fsconstraints as fs

MODELS = ["lightgbm", "linear", "knn", "tree", "forest"]
WHITE_BOXES = ["gain", "importance", "mi", "correlation", "f", "fcbf", "mrmr", "jmi"]


def quality_named(name):
    return fs.ModelScore(name, cv=3) if name in MODELS else name


def best(X, y, quality, size, *rules, **options):
    problem = fs.Problem(X, y, *rules, quality=quality_named(quality), n_jobs=1, **options)
    return problem.best(size, **({"method": "greedy"} if quality in MODELS else {}))


def planted(form, rng, n):
    """A column, and its effect on the target."""
    if form == "number":
        return (x := rng.normal(size=n)), x
    if form in ("shops", "many shops"):
        shops = rng.integers(n // (10 if form == "shops" else 5), size=n)
        return [f"shop {k}" for k in shops], rng.normal(size=n)[shops]
    if form == "gaps":
        gaps = rng.random(n) < 0.3
        return np.where(gaps, np.nan, rng.normal(size=n)), 2.0 * gaps
    rare = rng.permutation(n) < n // 40
    if form == "rare level":
        return np.where(rare, "rare", rng.choice(list("abc"), n)), 8.0 * rare
    return rare * (1 if form == "rare flag" else rng.uniform(1, 2, n)), 8.0 * rare


FORMS = ["number", "shops", "many shops", "gaps", "rare flag", "rare amount", "rare level"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("quality", ["auto", *WHITE_BOXES, *MODELS[:-1]])
def test_a_planted_signal_is_found_in_any_form(quality, form):
    rng, n = np.random.default_rng(FORMS.index(form)), 500
    column, effect = planted(form, rng, n)
    X = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"])
    X = X.assign(signal=column, town=rng.integers(50, size=n).astype(str))
    chosen = best(X, effect + 0.3 * rng.normal(size=n), quality, 1)
    assert list(chosen.features) == ["signal"]
    assert quality in WHITE_BOXES or chosen.quality > 0.6


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_gain_credits_a_category_of_small_levels_and_not_one_of_noise(seed, classes):
    rng = np.random.default_rng(seed)
    shop, w = rng.integers(50, size=500), rng.normal(size=500)
    y = 3 * rng.normal(size=50)[shop] + 0.5 * w + 0.3 * rng.normal(size=500)
    X = pd.DataFrame({"shop": shop.astype(str), "w": w, "town": rng.permutation(shop).astype(str)})
    scores = fs.Problem(X, pd.qcut(y, classes, labels=False) if classes else y).scores
    assert scores["shop"] > 0.8
    assert scores["town"] < 0.03


@pytest.mark.parametrize("ones", [25, 12])
@pytest.mark.parametrize("seed", range(4))
def test_gain_and_the_held_out_model_see_a_rare_flag(seed, ones):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(1000, 4)), columns=list("abcd"))
    X["flag"] = rng.permutation(1000) < ones
    y = 50 * X.flag + X.a + 0.5 * rng.normal(size=1000)
    assert set(best(X, y, "gain", 2).features) == {"flag", "a"}
    chosen = best(X, y, "gain", 2, holdout=0.25)
    assert chosen.holdout > 0.9


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("n", "ones"), [(20_000, 40), (5000, 12)])
def test_gain_sees_a_rare_signal_in_the_tail_of_a_column(n, ones, sign):
    rng = np.random.default_rng(0)
    X, flag = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd")), rng.permutation(n) < ones
    X["d"] += 10 * sign * flag
    assert list(best(X, 50 * flag + X.a + 0.5 * rng.normal(size=n), "gain", 1).features) == ["d"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 4)), columns=list("abcd"))
    X["e"] = rng.choice(list("xyz"), 200)
    return X, X.a + 0.6 * X.b * (X.e == "x") + 0.5 * rng.normal(size=200)


@pytest.mark.parametrize("quality", ["auto", *WHITE_BOXES, *MODELS])
def test_a_selection_ignores_units_offsets_names_and_places(table, quality):
    X, y = table
    size = 1 if quality == "forest" else 2
    changed = X.assign(a=X.a * 1e-9, b=X.b * 1e40, c=X.c + 1e6, d=X.d * 1e-40 + 3e-40)
    names = dict(zip(X.columns, "vzxwy", strict=True))
    changed = changed.rename(columns=names).iloc[:, ::-1]
    plain, other = best(X, y, quality, size), best(changed, (y + 100) * 1e-9, quality, size)
    assert {names[name] for name in plain.features} == set(other.features)
    assert other.quality == pytest.approx(plain.quality, rel=1e-3)


def test_values_across_many_orders_of_magnitude_stay_apart():
    rng = np.random.default_rng(0)
    digits = rng.uniform(0, 200, 400)
    X = pd.DataFrame({"p": 10.0**-digits, "noise": rng.normal(size=400)})
    for model in ("lightgbm", "tree"):
        assert best(X, digits > 160, model, 1).quality > 0.97


@pytest.fixture(scope="module")
def with_leader():
    """`leader` explains nearly everything, and makes `a` and `b` useless beside it."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 7)), columns=list("abcdefg"))
    X["leader"] = X.a + X.b + rng.normal(size=400)
    X["near_g"] = X.leader + 3 * X.g
    costs = dict.fromkeys(X.columns, 1)
    attributes = {"cost": costs | {"leader": 100}, "fee": costs | {"leader": 9}}
    return X, X.leader + 0.1 * rng.normal(size=400), attributes


@pytest.mark.parametrize(
    "rules",
    [
        "sum(cost) <= 10",
        "sum(fee) <= 10",
        "not leader",
        "leader -> a\nleader -> not a",
        "leader needs {a, b, c}",
        "sum(cost) <= 10\nforbid where(quality < 0.05)",
    ],
)
def test_rules_that_allow_the_same_sets_give_the_same_answer(with_leader, rules):
    X, y, attributes = with_leader
    extra = rules.partition("<= 10")[2]
    expected = fs.Problem(X.drop(columns="leader"), y, extra, quality="gain").best(3)
    for text in (rules, "forbid leader" + extra):
        found = fs.Problem(X, y, text, attributes, "gain").best(3)
        assert (list(found.features), found.quality) == (list(expected.features), expected.quality)


@pytest.mark.parametrize("quality", ["gain", "mi"])
def test_the_default_size_ignores_columns_that_no_set_can_hold(with_leader, quality):
    X, y, _ = with_leader
    expected = fs.Problem(X.drop(columns=["leader", "g"]), y, quality=quality).alternatives(1)
    found = fs.Problem(X, y, "forbid g\nleader -> g", quality=quality).alternatives(1)
    assert list(found[0].features) == list(expected[0].features)
    assert found.notices[-1] == expected.notices[-1]


def test_queries_that_lift_a_rule_see_what_it_kept_out(with_leader):
    problem = fs.Problem(*with_leader[:2], "budget: sum(cost) <= 10", with_leader[2], "gain")
    within, (budget,) = problem.best(3), problem.impact(3)
    assert "leader" in budget.without.features
    assert budget.cost > within.quality
    cheap, dear = problem.frontier("budget", 3)
    assert (cheap.features, cheap.quality) == (within.features, pytest.approx(within.quality))
    assert "leader" in dear.features
    assert problem.why_not("leader", 3).verdict == "excluded"
