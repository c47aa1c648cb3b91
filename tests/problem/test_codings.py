"""The codings woe and spline through `Problem`, beside statsmodels on the coded columns."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import fsconstraints as fs
from fsconstraints.cli.app import run

WOE = fs.Linear("woe")


def borrowers(seed=0, n=500):
    """Five alike features: a category, one with gaps, a skewed one and two plain ones."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 5)) + rng.normal(size=(n, 1))
    risk = x @ rng.normal(0.15, 0.3, 5) + 0.1 * x[:, 3] ** 2
    X = pd.DataFrame(x, columns=list("abcde"))
    X["a"] = pd.qcut(x[:, 0], 4, list("uvwx")).astype(str)
    X["b"], X["c"] = X["b"].mask(rng.random(n) < 0.1), np.exp(X["c"] / 2)
    return X, risk + rng.logistic(size=n)


def refit(family, coded, risk):
    """The deviance, up to a constant, with the coefficients and their covariance."""
    if family == "cox":
        fit = sm.PHReg(
            np.ceil(2 - risk.clip(max=1)), coded.to_numpy(), risk > -1, ties="efron"
        ).fit()
    else:
        design = np.column_stack([coded, np.ones(len(coded))])
        fit = sm.OLS(risk, design).fit() if family == "squares" else sm.Logit(risk > 0, design)
        fit = fit if family == "squares" else fit.fit(disp=False)
    return -2 * fit.llf, fit


@pytest.mark.parametrize(
    ("family", "seed"), [("logistic", 1), ("logistic", 2), ("squares", 1), ("cox", 1)]
)
@pytest.mark.parametrize("coding", ["woe", "spline"])
def test_the_search_finds_what_enumeration_does(coding, family, seed):
    X, risk = borrowers(seed, 300)
    y = {
        "logistic": risk > 0,
        "squares": risk,
        "cox": fs.Survival(np.ceil(2 - risk.clip(max=1)), risk > -1),
    }
    signed = "abcde" if coding == "woe" else "bcd"
    rules = f"positive({', '.join(signed)})\npvalue(features) <= 0.2\nb -> not e"
    problem = fs.Problem(X, y[family], rules, quality=fs.Linear(coding), n_jobs=1)
    model, bins = problem.model(list(X)), problem.quality.models.coding.bins
    coded = model.transform(X)
    owners = model.summary()["feature"][coded.columns].to_numpy()
    n, values = (risk > -1).sum() if family == "cox" else len(X), {}
    usable = [name for name in X if coded.loc[:, owners == name].std().min() > 0]
    for names in itertools.chain(*(itertools.combinations(usable, k) for k in (1, 2, 3))):
        own = owners[np.isin(owners, names)]
        deviance, fit = refit(family, coded.loc[:, np.isin(owners, names)], risk)
        rows = {name: np.eye(len(fit.params))[np.flatnonzero(own == name)] for name in names}
        if (
            not {"b", "e"} <= set(names)
            and all(rows[name][0] @ fit.params > 0 for name in names if name in signed)
            and all(fit.wald_test(rows[name], scalar=True).pvalue <= 0.2 for name in names)
        ):
            hidden = sum(bins[list(X).index(name)].freedom - 1 for name in names) if bins else 0
            values[names] = -deviance - 2 * hidden, math.log(n) * len(own)
    for size in (1, 2, 3, (1, 3)):
        allowed = {
            s: fit - charge * (size == (1, 3))
            for s, (fit, charge) in values.items()
            if size in (len(s), (1, 3))
        }
        best = sorted(allowed, key=allowed.get, reverse=True)[: 1 if size == (1, 3) else 3]
        if best:
            result = problem.alternatives(len(best), size, tau=0.01, over="all")
            assert [(tuple(s.features), s.status) for s in result] == [(s, "optimal") for s in best]
        if best and coding == "woe":
            gaps = [each.quality - allowed[tuple(each.features)] for each in result]
            assert np.ptp(gaps) < 1e-4


def measured(problem, names):
    return [use.used for rule in problem.audit(names).rules for use in rule.limits]


def test_vif_and_correlation_measure_the_weights_of_evidence_of_the_training_rows():
    X, risk = borrowers()
    rules = "vif(features) <= 9\ncorrelation(features) <= 0.9"
    problem = fs.Problem(X, risk > 0, rules, quality=WOE, holdout=np.arange(100))
    matrix = problem.model(list("acd")).transform(X[100:]).corr().to_numpy()
    expected = np.linalg.inv(matrix).diagonal().max(), np.abs(np.triu(matrix, 1)).max()
    assert measured(problem, list("acd")) == pytest.approx(expected)


@pytest.mark.parametrize("coding", ["plain", "woe", "spline"])
def test_nothing_is_learnt_from_held_out_rows(coding):
    X, risk = borrowers()
    y, weights, names = risk > 0, np.arange(500) % 3 + 1, list("acd")
    rules = "positive(c, d)\npvalue(features) <= 0.5\nsum(iv) <= 99\nsum(psi) <= 99"
    quality = fs.Linear(coding, bins={"d": [0, 1]} if coding == "woe" else None)
    whole = fs.Problem(
        X, y, rules, None, quality, time=range(500), sample_weight=weights, holdout=0.2
    )
    part = fs.Problem(
        X[:400], y[:400], rules, None, quality, time=range(400), sample_weight=weights[:400]
    )
    assert measured(whole, names) == pytest.approx(measured(part, names))
    (best,) = whole.alternatives(1, 2)
    assert best.quality == pytest.approx(part.best(2).quality)
    risks = part.model(best).predict_proba(X[400:])[:, 1]
    assert best.holdout == pytest.approx(roc_auc_score(y[400:], risks, sample_weight=weights[400:]))


def test_cross_validation_finds_nothing_in_noise_that_the_bins_fit():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(400, 12))).add_prefix("x"), rng.random(400) < 0.5
    quality = fs.Linear("woe", bins={"*": np.linspace(-1.5, 1.5, 13)})
    problem = fs.Problem(X, y, quality=quality, n_jobs=1)
    assert roc_auc_score(y, problem.model(problem.best(4)).predict_proba(X)[:, 1]) > 0.65
    assert problem.cross_validate(size=4, n_sets=1).sets[0].value < 0.57


def test_the_sign_of_a_spline_is_that_of_its_overall_trend():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(-1, 2, 300)})
    y = X["x"] ** 2 + rng.normal(0, 0.1, 300)
    problem = fs.Problem(X, y, "positive(x)", quality=fs.Linear("spline"))
    assert measured(problem, ["x"]) == pytest.approx([np.polyfit(X["x"], y, 1)[0]])
    assert problem.best(1).quality > 0.98


def labels(model, name):
    points = model.points()
    return points.loc[points["feature"] == name, "bin"].tolist()


def test_given_bins_are_used_by_the_model_and_the_selector():
    X, risk = borrowers()
    X.loc[:30, "d"], X["day"] = -9, pd.date_range("2024-01-01", periods=500)
    bins = {"*": {"special": -9}, "a": [["u", "x"]], "day": ["2024-06-01"]}
    bins["d"] = [-np.inf, 0.5, np.inf]
    quality = fs.Linear("woe", bins=bins)
    model = fs.Problem(X, risk > 0, "require day", quality=quality).model(["a", "d", "day"])
    assert labels(model, "a") == ["u, x", "v, w", "(any other)", "(missing)"]
    assert labels(model, "d") == ["under 0.5", "0.5 or more", "-9 (special)", "(missing)"]
    assert model.points()["rows"].tolist()[-4:] == [152, 348, 0, 0]
    assert clone(fs.ConstrainedSelector(quality=quality)).get_params()["quality__bins"] == bins


@pytest.mark.parametrize(
    ("bins", "message"),
    [
        ({"dd": [1]}, "'dd', which matches no feature"),
        ({"d": [2, 1]}, "rising order"),
        ({"d": ["low"]}, "'low' is not a finite"),
        ({"d": [["u"]]}, "no groups"),
        ({"a": [1, 2]}, "A category has no cuts"),
        ({"a": [["u"], ["y"]]}, "no level 'y'"),
        ({"a": [["u"], ["u", "v"]]}, "given twice"),
        ({"d": {"cut": [1]}}, "cuts"),
        ({"d": "up"}, "rising"),
        ({"d": {"cuts": [1], "trend": "rising"}}, "cannot go with a trend"),
        ({"*": {"least_share": 5}}, "least share"),
        ([1, 2], "by feature"),
        ("nowhere.toml", "Cannot read the bins file"),
    ],
)
def test_bins_that_cannot_be_meant_are_refused(bins, message):
    X, risk = borrowers(n=100)
    with pytest.raises(fs.Error, match=message) as caught:
        fs.Problem(X, risk > 0, "forbid where(iv < 0.02)", quality=fs.Linear("woe", bins=bins))
    assert "iv is not available" not in str(caught.value)


def test_a_trend_that_the_rows_contradict_is_pointed_out():
    X, _ = borrowers()
    y = np.where(X["d"] > 0.5, "bad", "good")
    told = {
        trend: fs.Problem(X, y, quality=fs.Linear("woe", bins={"d": trend})).notices
        for trend in ("rising", "falling")
    }
    (notice,) = set(told["rising"]) - set(told["falling"])
    assert "one bin for d" in notice and "class good to rise" in notice


def test_targets_without_one_outcome_take_splines_and_no_bins():
    X, risk = borrowers()
    for y in (np.digitize(risk, [-1, 1]), pd.DataFrame({"y": risk, "z": risk**2})):
        with pytest.raises(fs.Error, match="no single outcome"):
            fs.Problem(X, y, quality=WOE)
        assert fs.Problem(X, y, quality=fs.Linear("spline")).best(2).status == "optimal"
    with pytest.raises(fs.Error, match="Bins need the coding woe"):
        fs.Linear(bins={"d": [1]})


def divergence(first, second):
    a, b = (pd.Series(np.asarray(each)).value_counts(normalize=True) for each in (first, second))
    return ((a - b) * np.log(a / b)).sum()


@pytest.mark.parametrize("quality", ["auto", "mi", "linear", WOE])
def test_iv_and_psi_are_the_textbook_sums(quality):
    (X, risk), (recent, _) = borrowers(), borrowers(1, 300)
    recent["d"] += 1
    y, rules = risk > 0, "sum(iv) <= 99\nsum(psi) <= 99"
    problem = fs.Problem(X, y, rules, quality=quality, psi_against=recent.iloc[:, ::-1])
    if quality == WOE:
        now, later = (problem.model(["d"]).transform(table)["d"] for table in (X, recent))
    else:
        now, later = (np.digitize(t["d"], np.sort(X["d"])[50::50]) for t in (X, recent))
    expected = divergence(now[y], now[~y]), divergence(now, later)
    assert measured(problem, ["d"]) == pytest.approx(expected)


def test_psi_over_time_finds_late_drift_and_a_users_own_attribute_wins():
    X, risk = borrowers(n=1200)
    X["month"] = np.arange(1200) // 100
    X.loc[900:, "d"] += 1.5
    X.loc[900:, "a"] = "new"
    options = {"rules": "forbid where(psi > 0.25)", "quality": "mi", "time": "month"}
    assert list(fs.Problem(X, risk, **options).best(3).features) == list("bce")
    own = {"psi": {"a": 0, "b": 1, "c": 1, "d": 0, "e": 0}}
    assert list(fs.Problem(X, risk, attributes=own, **options).best(3).features) == list("ade")


@pytest.mark.parametrize(
    ("rule", "options", "message"),
    [
        ("iv < 0.02", {}, "compares two classes"),
        ("psi > 0.25", {}, "--psi-against"),
        ("psi > 0.25", {"time": [1] * 100}, "the same time"),
        ("psi < 0", {"time": range(100)}, "never below 0"),
        ("psi > 0.25", {"psi_against": pd.DataFrame({"a": ["u"]})}, "lacks b, c, d, e"),
        ("psi > 0.25", {"psi_against": "recent.csv"}, "must be a table"),
    ],
)
def test_an_undefined_attribute_is_an_error(rule, options, message):
    with pytest.raises(fs.Error, match=message):
        fs.Problem(*borrowers(n=100), f"forbid where({rule})", quality="mi", **options)


def test_the_command_line_takes_bins_and_a_second_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, risk = borrowers()
    X.assign(bad=risk > 0).to_csv("t.csv", index=False)
    X.assign(c=X["c"] * 9, a="new").to_csv("recent.csv", index=False, sep=";", decimal=",")
    (tmp_path / "bins.toml").write_text("d = [0.5]\nc = [1]\na = [['u']]", encoding="utf-8-sig")
    (tmp_path / "r.fsc").write_text("forbid where(psi > 0.25)")
    command = "select t.csv --target bad --rules r.fsc --quality linear --coding woe --size 3"
    more = "--sets 1 --bins bins.toml --psi-against recent.csv --save-model m.json"
    assert run(f"{command} {more}".split()) == 0
    model = fs.load_model("m.json")
    assert model.features == ("b", "d", "e")
    assert labels(model, "d") == ["under 0.5", "0.5 or more", "(missing)"]


def test_a_bins_file_may_be_named_from_the_home_folder(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "bins.toml").write_text("age = [25, 40]")
    assert fs.Linear("woe", bins="~/bins.toml").bins == {"age": [25, 40]}
