"""Bootstrap samples and paired differences."""

from itertools import islice

import numpy as np
import pytest

from fsconstraints.evaluation.intervals import bootstrap_rows, bootstrap_z, paired_z


def test_the_rows_of_a_unit_are_drawn_together():
    units = np.array([0, 1, 2, 0, 1, 2])
    for rows in islice(bootstrap_rows(units, np.random.default_rng(0)), 20):
        copies = np.bincount(rows, minlength=6)
        assert copies[:3].tolist() == copies[3:].tolist() and len(rows) == 6


def test_the_bootstrap_agrees_with_the_standard_error_of_a_mean():
    rng = np.random.default_rng(0)
    differences = rng.normal(0.2, 1, 200)
    means = [differences[rows].mean() for rows in islice(bootstrap_rows(np.arange(200), rng), 999)]
    z = bootstrap_z(np.array([differences.mean(), *means, np.nan]))
    assert z == pytest.approx(paired_z(differences), rel=0.1)
    assert np.isnan(bootstrap_z(np.array([1.0, 2.0, np.nan])))
