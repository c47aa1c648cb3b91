"""Whatever comes after a `FeatureEngineer`, its rules see the sources of the derived columns."""

import pickle

import numpy as np
import pandas as pd
import pytest
from engineer_support import formulas_of
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import fsconstraints as fs
from fsconstraints.engineer.finishing import _name
from fsconstraints.engineer.notation import parse

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    RNG.uniform([45, 1.4, 20], [130, 2.1, 80], (150, 3)), columns=["weight", "height", "age"]
)
Y = (X.weight / X.height**2 + 0.05 * X.age + RNG.normal(0, 1.5, 150)).rename("y")
BMI = "weight / height^2"
WIDER = X.assign(**{BMI: X.weight / X.height**2})
COSTS = {"cost": {"weight": 5, "height": 2, "age": 1}}


class Known(fs.FeatureEngineer):
    """Finds the first column over the square of the second, without a search."""

    def fit(self, X, y=None):
        super().fit(X[:20], y[:20])  # Too few rows to search.
        tree = "`{}` / `{}`^2".format(*self._names())
        self.formulas_ = formulas_of(**{_name(parse(tree), ()): tree})
        return self


def selector(rules, **options):
    return fs.ConstrainedSelector(rules, size=1, quality="correlation", **options)


def kept(*steps, X=X, output="default"):
    pipeline = make_pipeline(*steps).set_output(transform=output)
    return pipeline.fit(X, Y).get_feature_names_out().tolist()


def test_a_forbidden_source_is_not_kept_inside_a_formula():
    engineer = fs.FeatureEngineer(estimator="linear", n_features=1)
    pipeline = make_pipeline(engineer, selector("forbid weight")).fit(X, Y)
    assert set(engineer.formulas_[0].sources) == {"weight", "height"}
    assert pipeline.get_feature_names_out().tolist() == ["height"]


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize("name", ["weight", "weight (kg) & bag", "7"])
def test_sources_survive_a_scaler(output, name):
    pytest.importorskip(output)
    table, steps = X.rename(columns={"weight": name}), (Known(), StandardScaler())
    assert kept(*steps, selector(f"forbid `{name}`"), X=table, output=output) == ["height"]
    assert kept(*steps, selector("forbid age"), X=table, output=output)[0] not in table


def test_sources_survive_the_prefixes_of_a_column_transformer():
    scale = ColumnTransformer([("num", StandardScaler(), ["weight"])], remainder="passthrough")
    found = kept(Known(), scale, selector("forbid num__weight"), output="pandas")
    assert found == ["remainder__height"]


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
def test_an_array_carries_its_sources(kind):
    assert kept(Known(), selector("forbid x0"), X=kind(X.to_numpy())) == ["x1"]
    wider = pickle.loads(pickle.dumps(Known().fit_transform(kind(X.to_numpy()), Y)))
    part = wider if sparse.issparse(wider) else wider[:100]
    assert selector("forbid x0").fit(part, Y[: part.shape[0]]).get_support(True).tolist() == [1]


def test_sources_are_seen_in_a_grid_search_and_after_pickling():
    pipeline = make_pipeline(Known(), selector("forbid weight"), LinearRegression())
    grid = GridSearchCV(pickle.loads(pickle.dumps(clone(pipeline))), {}, cv=2).fit(X, Y)
    assert grid.best_estimator_[:2].get_feature_names_out().tolist() == ["height"]


@pytest.mark.parametrize(("budget", "best"), [(7, BMI), (6, "weight")])
def test_a_budget_counts_the_sources(budget, best):
    assert kept(Known(), selector(f"sum(cost) <= {budget}", attributes=COSTS)) == [best]


def test_later_learners_see_the_sources():
    assert set(fs.FeatureEngineer("forbid weight").fit(WIDER, Y).sources_) <= {"height", "age"}
    model = fs.AutoRegressor("forbid weight", evaluations=1, n_jobs=1).fit(WIDER, Y)
    assert model.features_ == {"height", "age"}


def test_a_costly_classifier_pays_for_the_sources():
    pytest.importorskip("torch")
    model = fs.CostlyClassifier("forbid weight", attributes=COSTS, updates=1)
    assert model.fit(WIDER, Y.median() < Y).full_cost_ == 3
    assert model.set_params(rules="forbid age").fit(WIDER, Y.median() < Y).full_cost_ == 7


def test_unknown_sources_are_refused():
    with pytest.raises(fs.Error, match="computed from 'height', which the table lacks"):
        selector("forbid weight").fit(WIDER.drop(columns="height"), Y)
    with pytest.raises(fs.Error, match="cannot tell its sources"):
        selector("forbid weight").fit(WIDER.rename(columns={BMI: "formula_1"}), Y)
    with pytest.raises(fs.Error, match="x0 of an earlier step"):
        kept(Known(), selector(None), selector("count(features) <= 1"), X=X.to_numpy())


def test_a_written_table_needs_no_formulas():
    problem = fs.Problem(WIDER, Y, "forbid weight", quality="correlation")
    assert problem.check([BMI]) and "named as formulas" in problem.notices[0]


@pytest.mark.parametrize("name", ["weight / kg", "weight - 2020", "weight (kg)", "weight/height"])
def test_other_names_are_plain_columns(name):
    table = WIDER.rename(columns={BMI: name})
    assert kept(selector("forbid weight"), X=table) == [name]


def test_a_column_that_a_rule_names_or_a_polynomial_term_is_plain():
    assert kept(selector(f"forbid weight\nrequire `{BMI}`"), X=WIDER) == [BMI]
    powers = PolynomialFeatures(include_bias=False).set_output(transform="pandas").fit_transform(X)
    assert not fs.Problem(powers, Y, "forbid age", quality="correlation").catalog.sources


def test_attributes_of_a_derived_feature_are_read():
    own = {"cost": COSTS["cost"] | {"bmi": 3}, "kind": {"bmi": "ratio", "age": "plain"}}

    def broken(rules, chosen):
        derived = formulas_of(bmi=BMI)
        return bool(fs.Problem(X, Y, rules, own, "correlation", derived=derived).check(chosen))

    assert broken("sum(cost) <= 9", ["bmi"]) and not broken("sum(cost) <= 10", ["bmi"])
    for rules in 'forbid where(kind == "ratio")', "forbid bmi", "count(by(kind)) <= 0":
        assert broken(rules, ["bmi"]) and not broken(rules, ["weight", "height"])
    assert not broken("count(features) <= 2", ["bmi"])


def test_a_derived_proxy_is_forbidden_though_its_sources_are_none():
    table = WIDER.assign(obese=Y)
    rules = "forbid obese, where(corr(obese) > 0.9)"
    assert kept(selector(rules), X=table) == ["weight"]


def test_a_holdout_that_the_search_saw_is_refused(tmp_path):
    engineer = fs.FeatureEngineer(estimator="linear", n_features=1, holdout=0.3).fit(X, Y)
    engineer.formulas_.save(tmp_path / "f.json")
    options = {"quality": "correlation", "derived": fs.load_formulas(tmp_path / "f.json")}
    assert engineer.validation_.kind == "held-out"
    assert not fs.Problem(X, Y, holdout=0.3, **options).notices
    assert not fs.Problem(X * 1.01, Y, holdout=0.5, **options).notices
    for table, other in (X, {"holdout": 0.5}), (X[:90], {"holdout": 0.3, "random_state": 1}):
        with pytest.raises(fs.Error, match="saw the rows to test on"):
            fs.Problem(table, Y[: len(table)], **options, **other)
    with pytest.raises(fs.Error, match="saw the rows to test on"):
        fs.Problem(X, Y, **options).cross_validate(1)


def test_the_validated_model_keeps_to_the_budget():
    engineer = fs.FeatureEngineer("sum(cost) <= 7", attributes=COSTS, estimator="linear")
    assert set(engineer.fit(X, Y + 0.3 * X.age).sources_) == {"weight", "height"}
    assert 0.5 < engineer.validation_.engineered < 0.9  # With age too, it would be 0.98.


def test_the_curve_of_a_dear_column_does_not_spoil_that_of_a_cheap_one():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 5)), columns=["dear", "dose", "a", "b", "c"])
    y = 2 * table.dose + table.a + table.b + table.c + 0.5 * table.dear**2 + rng.normal(size=600)
    table["dose"] = np.exp(table.dose)
    costs = {"cost": {"dear": 3, "dose": 1, "a": 1, "b": 1, "c": 1}}
    engineer = fs.FeatureEngineer("sum(cost) <= 4", attributes=costs, time_limit=None)
    assert set(engineer.fit(table, y).sources_) == {"dose"}


@pytest.mark.parametrize("name", ["weight - height", "log(weight)", "formula_1"])
@pytest.mark.parametrize("likeness", [0, 0.03])
def test_a_name_that_the_values_do_not_bear_out_is_plain(name, likeness):
    values = likeness * X.weight + np.random.default_rng(1).normal(size=len(X))
    problem = fs.Problem(X.assign(**{name: values}), Y, "forbid weight", quality="correlation")
    assert not problem.check([name]) and not problem.notices


@pytest.mark.parametrize("rows", [12, 40, 150])
@pytest.mark.parametrize(
    "name", ["abs(a)", "a * b", "a / b", "(a - b)^2", "a * b / c", "a * b - c * d", "a / (b + c)"]
)
def test_a_true_formula_is_trusted_after_any_scaler(name, rows):
    table = pd.DataFrame(np.random.default_rng(rows).normal(size=(rows, 4)), columns=list("abcd"))
    table[name] = table.eval(name.replace("^", "**"))
    for scaled in (table - table.mean()) / table.std(), table.rank():
        assert fs.Problem(scaled, Y[:rows].to_numpy(), "forbid a", quality="f").check([name])
