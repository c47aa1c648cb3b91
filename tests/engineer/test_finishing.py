"""The names and limits of finished features, and a pipeline that would drop them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import fsconstraints as fs
from fsconstraints.data.dataset import Dataset
from fsconstraints.engineer.finishing import finished
from fsconstraints.engineer.notation import parse


def table(n):
    values = np.random.default_rng(0).uniform(1, 3, (n, 3))
    return pd.DataFrame(values, columns=["a", "b", "x-y"])


def test_limits_hold_a_periodic_table_and_a_name_never_misstates_its_formula():
    X = table(600)
    X["a"] *= np.tile([1, 9], 300)
    trees = [parse("a * b"), parse("`x-y` / b")]
    product, ratio = finished(trees, Dataset(X, X.a * X.b > 30), np.arange(600))
    assert product.high > (X.a * X.b).max()
    assert (product.name, ratio.name) == ("a * b", "formula_1(b & x-y)")


def test_a_pipeline_that_drops_new_columns_is_named():
    X = table(100)
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), Ridge())
    with pytest.raises(fs.Error, match="remainder"):
        fs.FeatureEngineer(estimator=pipeline).fit(X, X.a / X.b)
