"""A new table gets the numbers and codes of the training table."""

import numpy as np
import pandas as pd
import pytest

from fsconstraints import Error
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.encoding import fit_encoder
from fsconstraints.data.schema import conform, fit_schema, numbers_in
from fsconstraints.io.tables.cells import Spelling


@pytest.mark.parametrize("style", ["boosting", "trees", "linear"])
def test_a_reordered_table_of_text_gives_the_same_matrix(style):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=60).round(2), "colour": rng.choice(list("rgb"), 60)})
    X["when"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=60), "D")
    dataset = Dataset(X, rng.normal(size=60))
    encoder, matrix = fit_encoder(dataset.table, dataset.target, style)
    new = X.iloc[::-1, ::-1].astype(str).assign(other="?")
    table = conform(fit_schema(dataset, range(3)), new, Spelling())
    np.testing.assert_allclose(encoder(table), matrix[::-1])


def test_a_new_level_is_a_gap():
    dataset = Dataset(pd.DataFrame({"colour": list("rgrg")}), [0, 1, 1, 0])
    table = conform(fit_schema(dataset, [0]), pd.DataFrame({"colour": list("gbr")}), Spelling())
    np.testing.assert_array_equal(table.column(0).values, [1, np.nan, 0])


@pytest.mark.parametrize("spelling", [None, Spelling()])
def test_dates_are_not_taken_for_numbers(spelling):
    with pytest.raises(Error, match="'age' holds numbers, and '2024-01-31"):
        numbers_in(pd.Series(pd.to_datetime(["2024-01-31"]), name="age"), "number", spelling)
