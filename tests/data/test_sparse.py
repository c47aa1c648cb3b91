"""A sparse table stays sparse, and gives the results of its dense form."""

import numpy as np
import pandas as pd
import pytest
from large_support import mixed_table
from scipy import sparse

import fsconstraints as fs
from fsconstraints.data import sparse as sparse_data
from fsconstraints.data import summed_association
from fsconstraints.data.dataset import Dataset
from fsconstraints.quality import shortlist, summed_information


@pytest.fixture(autouse=True)
def small_tables_stay_sparse(monkeypatch):
    monkeypatch.setattr(sparse_data, "_FEWEST_CELLS", 0)


def sparse_frame(seed=0):
    """Columns that are filled with 0, 1, false or a gap, beside a few dense ones."""
    table, rng = mixed_table(500, seed), np.random.default_rng(seed)
    fills = {"a": 0, "twin": 0, "gappy": np.nan, "other_half": np.nan, "steps": 1, "few_gaps": 0}
    kept = rng.random(len(table)) < 0.3
    table[["a", "twin"]] = table[["a", "twin"]].mul(kept, axis=0)
    table.loc[3, "twin"] = np.nan
    fills |= {"flag": False, "same": 1.5, "far": 0}
    return table.astype({n: pd.SparseDtype(table[n].dtype, v) for n, v in fills.items()}), table


def planted(n, width, density, seed=0):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((n, width), density=density, random_state=rng, format="lil")
    X[:, [9]] = X[:, [5]]
    X = X.tocsr()
    return X, X[:, [5, 17, 23]] @ np.array([6, 5, 4]) + rng.normal(size=n) / 4


@pytest.mark.parametrize(
    "seed, quality", list(enumerate(["mi", "f", "correlation", "mrmr", "jmi", "fcbf", "gain"]))
)
def test_a_sparse_frame_gives_the_sets_of_the_dense_one(seed, quality, monkeypatch):
    monkeypatch.setattr(summed_information, "_TILE_CELLS", 5000)
    target, other = ["label", "amount"][:: 1 if seed % 2 else -1]
    options = {"rules": "correlation(features) <= 0.7", "quality": quality, "ignore": other}
    ours, dense = (fs.Problem(table, target, **options) for table in sparse_frame(seed))
    assert ours._prepared.dataset.table.is_sparse and ours.notices == dense.notices
    assert ours.scores == pytest.approx(dense.scores, rel=1e-6, abs=1e-9)
    if dense.quality.pairs is not None:
        every = range(len(dense.catalog))
        assert np.array_equal(ours.quality.pairs.among(every), dense.quality.pairs.among(every))
    assert [s.features for s in ours.alternatives(3, 3)] == [
        s.features for s in dense.alternatives(3, 3)
    ]


def test_the_facts_that_rules_read_are_those_of_the_dense_table(monkeypatch):
    monkeypatch.setattr(summed_association, "_TILE_CELLS", 100)
    frame, table = sparse_frame()
    for ignore in [], ["gappy", "other_half", "twin"]:
        ours = sparse_data.SparseDataset(frame, "amount", ignore=ignore, holdout=0.2)
        dense = Dataset(table, "amount", ignore=ignore, holdout=0.2)
        every = np.arange(len(dense.names))
        assert ours.left_out == dense.left_out and np.array_equal(ours.missing(), dense.missing())
        assert np.allclose(ours.corr("amount"), dense.corr("amount"))
        for method in "pearson", "spearman":
            assert np.allclose(*(d.association(method).among(every) for d in (ours, dense)))


def test_a_column_far_from_a_fill_that_no_training_row_has_keeps_its_digits():
    X, y = planted(300, 30, 0.2)
    X = np.column_stack([X.toarray(), np.append(0, 1e9 + y[1:])])
    options = {"quality": "correlation", "holdout": np.arange(30)}
    assert fs.Problem(sparse.csr_array(X), y, **options).scores["x30"] == pytest.approx(1)


@pytest.mark.parametrize("seed, density", [(0, 0.02), (1, 0.06), (2, 0.3)])
def test_copied_rows_are_those_of_the_dense_table(seed, density):
    X = (planted(400, 40, density, seed)[0] > 0)[np.r_[:400, :150]]
    y = X[:, :20].sum(axis=1) % 2
    ours, dense = sparse_data.SparseDataset(X, y).design, Dataset(X.toarray(), y).design
    assert np.array_equal(ours.copies, dense.copies) and (seed == 0 or dense.copies is not None)


def test_the_default_gives_the_dense_result_and_the_selector_keeps_it_sparse():
    X, y = planted(400, 30, 0.2)
    ours, dense = (fs.Problem(table, y, holdout=0.2) for table in (X, X.toarray()))
    result, expected = (problem.alternatives(1, 3, evaluations=0) for problem in (ours, dense))
    assert result[0] == expected[0] and result.origin["data"] == expected.origin["data"]
    assert np.allclose(ours.model(result[0]).predict(X), dense.model(result[0]).predict(X))
    assert sparse.issparse(fs.ConstrainedSelector(size=2, quality="f").fit_transform(X, y))


@pytest.mark.parametrize("quality", ["auto", "gain"])
def test_a_vast_table_is_searched_on_a_shortlist_that_serves_the_rules(quality, monkeypatch):
    monkeypatch.setattr(shortlist, "_MOST_CELLS", 0)
    monkeypatch.setattr(shortlist, "_LENGTHS", (10, 10))
    monkeypatch.setattr("fsconstraints.evaluation.quick.sample.DENSE_CELLS", 0)
    rules = "require x77\ncorrelation(features) <= 0.9"
    problem = fs.Problem(*planted(1000, 200, 0.05), rules, quality=quality, holdout=0.2)
    result = problem.alternatives(1, 4)
    assert set(result[0].features) - {"x5", "x9"} == {"x17", "x23", "x77"}
    assert result[0].holdout > 0.8 and len(problem._prepared.usable) < 20
    assert problem.model(result[0]).predict(planted(1000, 200, 0.05)[0]).std() > 1
    assert any("Models read the 10" in notice for notice in result.notices)


@pytest.mark.parametrize("rule", ["sum(cost) <= 11", "count(where(cost > 1)) <= 1"])
def test_the_shortlist_has_cheap_columns_where_the_best_are_too_dear(rule, monkeypatch):
    monkeypatch.setattr(shortlist, "_MOST_CELLS", 0)
    monkeypatch.setattr(shortlist, "_LENGTHS", (10, 10))
    X = planted(2000, 100, 0.2)[0]
    y = X @ np.r_[np.zeros(30), [3] * 12, 2, 2, np.zeros(56)]
    costs = {"cost": {f"x{j}": 9 if 30 <= j < 42 else 1 for j in range(100)}}
    assert {"x42", "x43"} < set(
        fs.Problem(X, y, rule, pd.DataFrame(costs), "gain").best(3).features
    )
