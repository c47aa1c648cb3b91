"""The ridge solver against scikit-learn's."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, Ridge

from fsconstraints.evaluation.ridge import least_squares, solve_ridge


@pytest.mark.parametrize("ridge", [0.0, 3.0])
@pytest.mark.parametrize("outputs", [(), (3,)])
@pytest.mark.parametrize("shape", [(40, 5), (5, 40)])
def test_least_squares_matches_scikit_learn(shape, outputs, ridge):
    rng = np.random.default_rng(0)
    X, y, weights = (
        rng.normal(size=shape),
        rng.normal(size=(shape[0], *outputs)),
        rng.random(shape[0]),
    )
    coefficients, intercept = least_squares(X, y, weights, ridge)
    theirs = (Ridge(ridge) if ridge else LinearRegression()).fit(X, y, weights)
    assert (X + 1) @ coefficients + intercept == pytest.approx(theirs.predict(X + 1))


def test_a_singular_system_gets_the_shortest_solution():
    assert solve_ridge(np.ones((2, 2)), np.array([2.0, 2.0]), 0.0) == pytest.approx([1, 1])
