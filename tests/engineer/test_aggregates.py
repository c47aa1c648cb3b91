"""Means and counts by category: their values, their files, and the rules on their sources."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from engineer_support import noisy, table

import fsconstraints as fs
from fsconstraints.cli.app import run
from fsconstraints.data.dataset import Dataset
from fsconstraints.engineer import evolution, validation
from fsconstraints.engineer.finishing import finished
from fsconstraints.engineer.notation import parse, show

STORED = Path(__file__).parents[1] / "fixtures" / "engineer_formulas_2.json"
RELATIVE = "price - mean(price by city)"
CITY = np.random.default_rng(2).integers(30, size=600)
X = table(600, noise=0)[["a", "b"]].assign(city=[f"town {k}" for k in CITY])
X["price"] = X.pop("a") + 3 * CITY
Y = noisy(X.price - X.groupby("city").price.transform("mean"), 0.2)


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(evolution, "GENERATIONS", 1)
    monkeypatch.setattr(validation, "_FOLDS", 2)


def made(*texts, y=Y, rows=600):
    return finished(list(map(parse, texts)), Dataset(X, y), np.arange(rows))


@pytest.mark.parametrize("text", [RELATIVE, "count(rows by `a b`)", "mean(by by rows) / mean"])
def test_what_is_printed_parses_again(text):
    assert parse(show(parse(text))) == parse(text)
    assert fs.load_formulas(STORED)[0].to_sympy().free_symbols


def test_the_search_finds_a_price_relative_to_its_city_unless_a_rule_forbids_the_city():
    engineer = fs.FeatureEngineer(time_limit=None).fit(X, Y)
    assert RELATIVE in engineer.transform(X) and "city" in engineer.sources_
    assert "city" not in fs.FeatureEngineer("forbid city", time_limit=None).fit(X, Y).sources_


def test_the_values_come_from_the_training_rows_and_not_from_the_target():
    texts = "mean(price by city)", "count(rows by city)"
    formulas, groups = made(*texts, rows=500), X[:500].groupby("city").price
    assert formulas.aggregates == made(*texts, y=Y[::-1], rows=500).aggregates
    expected = np.c_[X.city[500:].map(groups.mean()), X.city[500:].map(groups.size())]
    for new in (
        X[500:],
        X[500:].astype({"city": "category"}),
        pl.DataFrame(X[500:].to_dict("list")),
    ):
        assert formulas.compute(new).to_numpy() == pytest.approx(expected)


def test_format_2_opens_and_new_or_missing_levels_get_the_overall_value(tmp_path):
    formulas = fs.load_formulas(STORED)
    new = pd.DataFrame({"price": [200, None, 200, 100], "city": ["Oslo", 7, "Rome", None]})
    assert formulas.compute(new).to_numpy().tolist() == [[0.5, 30], [1.5, 10], [1, 1], [0.5, 1]]
    formulas.save(tmp_path / "f.json")
    assert fs.load_formulas(tmp_path / "f.json") == formulas
    (tmp_path / "f.json").write_text(STORED.read_text().replace("400.0", '"x"'))
    with pytest.raises(fs.Error, match="damaged"):
        fs.load_formulas(tmp_path / "f.json")


def test_the_command_line_reads_codes_as_categories(tmp_path, capsys):
    (new := tmp_path / "new.csv").write_text("city,price\n007,50\n008,50\n")
    out = tmp_path / "out.csv"
    assert run(["engineer", str(new), "--formulas", str(STORED), "--output", str(out)]) == 0
    assert pd.read_csv(out).iloc[:, 2:].to_numpy().tolist() == [[0.5, 10], [0.25, 1]]


@pytest.mark.parametrize("one_hot", [False, True])
def test_later_rules_see_the_category_in_a_columns_name(one_hot):
    wider = X.join(made(RELATIVE, "count(rows by city)").compute(X))
    wider = pd.get_dummies(wider) if one_hot else wider
    problem = fs.Problem(wider, Y, 'forbid "city*"', quality="correlation")
    assert problem.check([RELATIVE]) and problem.check(["count(rows by city)"])
    assert not problem.check(["price"])


def test_a_saved_model_computes_its_aggregates_whatever_the_order_of_levels(tmp_path):
    problem = fs.Problem(X, Y, quality="linear", derived=made(RELATIVE, "count(rows by city)"))
    problem.model([RELATIVE]).save(tmp_path / "model.zip")
    predicted = fs.load_model(tmp_path / "model.zip").predict(X[::-1].drop(columns="b"))
    assert np.corrcoef(predicted, Y[::-1])[0, 1] > 0.9
