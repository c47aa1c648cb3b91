import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fsconstraints.core.errors import Error
from fsconstraints.data.dataset import Dataset
from fsconstraints.quality import fit_quality

X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["z z", "b", "a"])
Y = (3 * X["z z"] + X["b"]).rename("y")


def scores(estimator, frame=X, y=Y, without=()):
    dataset = Dataset(frame, y)
    return pd.Series(fit_quality(estimator, dataset, frozenset(without)).scores, dataset.names)


@pytest.mark.parametrize(
    "model", [LinearRegression(), make_pipeline(StandardScaler(), LinearRegression())]
)
def test_coefficients_do_not_depend_on_units(model):
    expected = (X.std(ddof=0) * [3, 1, 0]).to_dict()
    assert scores(model, X * [100, 0.01, 1]).to_dict() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (RandomForestRegressor(10), Y),
        (make_pipeline(PCA(), LinearRegression()), Y),
        (KNeighborsClassifier(), np.where(Y > 0, "up", "down")),
    ],
)
def test_a_clone_is_fitted_the_same_way_in_any_column_order(model, y):
    found = scores(model, y=y)
    assert found["z z"] > found["b"] > found["a"]
    assert scores(model, X.iloc[:, ::-1], y).equals(found)
    assert not hasattr(model, "n_features_in_")


def test_a_fitted_model_is_read_by_name_and_not_refitted():
    model = LGBMRegressor(n_estimators=5, verbosity=-1, n_jobs=1).fit(X, X["a"])
    expected = dict(zip(X, model.feature_importances_, strict=True))
    assert scores(model, X.iloc[:, ::-1]).to_dict() == expected
    quality = fit_quality(model, Dataset(X.assign(new=Y), Y, holdout=0.2))
    assert "without 1 of the features" in quality.notices[0]
    assert "held-out" in quality.notices[1]
    with pytest.raises(Error, match="column 'a' that the table lacks"):
        scores(model, X.drop(columns="a"))


def test_a_model_fitted_on_an_array_is_read_in_table_order():
    model = LinearRegression().fit(X.to_numpy(), Y)
    assert scores(model).idxmax() == "z z"
    with pytest.raises(Error, match="3 unnamed columns"):
        scores(model, X.drop(columns="a"))


def test_a_pipeline_sees_the_original_types_and_its_named_columns():
    frame = X.assign(colour=np.where(Y > 0, "red", "blue"), leak=Y)
    columns = make_column_transformer((OneHotEncoder(), ["colour"]), ("passthrough", ["leak", "a"]))
    found = scores(make_pipeline(columns, LinearRegression()), frame, without=[3])
    assert found["colour"] > 1
    assert found["leak"] == 0


def test_text_and_gaps_are_encoded_for_a_model_that_refuses_them():
    frame = X.assign(colour=np.where(X["a"] > 0, "red", "blue"), a=X["b"].where(Y > 0))
    dataset = Dataset(frame, (X["a"] > 0).to_numpy())
    quality = fit_quality(LogisticRegression(), dataset)
    assert dataset.names[quality.scores.argmax()] == "colour"
    assert "encoded as numbers" in quality.notices[0]


def test_a_model_for_the_wrong_task_is_explained():
    with pytest.raises(Error, match=r"LogisticRegression cannot score .* regression task"):
        scores(LogisticRegression())
