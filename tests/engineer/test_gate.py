"""The comparison of tables by networks."""

import numpy as np
import pytest
from engineer_support import table

from fsconstraints.engineer.gate import network_errors
from fsconstraints.runtime.clock import Clock


def test_equal_tables_get_equal_errors_and_a_better_one_less():
    X = table(200, low=-1, high=1).to_numpy(np.float32)
    Y = X[:, :1] * X[:, 1:2] * 3
    tables = np.array([np.c_[X, column] for column in (0 * Y, 0 * Y, Y)])
    errors = network_errors(tables, Y, 150, 2, np.random.default_rng(0), Clock()).mean(axis=1)
    assert errors[0] == pytest.approx(errors[1], rel=1e-3) and errors[2] < errors[0] / 2
