"""Bootstrap samples and paired differences."""

from itertools import islice

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from fsconstraints.evaluation.intervals import bootstrap_rows, bootstrap_z, paired_z
from fsconstraints.evaluation.metrics import macro_aucs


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


def test_the_aucs_of_many_weightings_are_those_of_each():
    rng = np.random.default_rng(0)
    truth, guesses = rng.integers(3, size=80), rng.integers(6, size=(80, 3)) / 5
    weights = rng.random((3, 80)) * [truth < 3, truth < 2, truth < 1]
    expected = [
        np.mean([roc_auc_score(truth == k, guesses[:, k], sample_weight=w) for k in range(n)])
        for w, n in zip(weights, (3, 2), strict=False)
    ]
    assert macro_aucs(truth, guesses, weights) == pytest.approx([*expected, np.nan], nan_ok=True)
