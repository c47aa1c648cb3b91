"""A Dask DataFrame gives the statistics of the same table in memory, whatever its partitions."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from large_support import cut, mixed_table, of_pieces

import fsconstraints as fs
from fsconstraints.data import partition_types, partitioned_table, summed_association
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.partitioned import PartitionedDataset
from fsconstraints.quality import summed_information

TABLE = mixed_table()
RULES = "correlation(features) <= 0.7\nforbid where(missing > 0.5)"


def both(target, table=TABLE, seed=0, **options):
    options = {"ignore": list({"amount", "label"} - {target}), "n_jobs": 1, **options}
    parts = fs.Problem(cut(table, seed), target, sample_rows=200, **options)
    return parts, fs.Problem(table, target, **options)


def sets_of(problem):
    return [(list(s.features), s.status) for s in problem.alternatives(3, 3)]


@pytest.mark.parametrize(
    "seed, quality", list(enumerate(["mi", "f", "correlation", "mrmr", "jmi", "fcbf", "linear"]))
)
def test_sums_give_the_sets_and_scores_of_memory(seed, quality, monkeypatch):
    monkeypatch.setattr(partitioned_table, "_BLOCK_CELLS", 5000)
    monkeypatch.setattr(summed_information, "_TILE_CELLS", 12_000)
    target = "label" if seed % 2 else "amount"
    parts, memory = both(target, mixed_table(seed=seed), seed, quality=quality, rules=RULES)
    assert parts.scores == pytest.approx(memory.scores, rel=1e-6, abs=1e-9)
    if memory.quality.pairs is not None:
        every = range(len(memory.catalog))
        assert np.array_equal(parts.quality.pairs.among(every), memory.quality.pairs.among(every))
    assert sets_of(parts) == sets_of(memory)
    assert f"The quality {quality} was computed on all 1,200 training rows." in parts.notices


def test_the_facts_that_rules_read_are_those_of_memory(monkeypatch):
    monkeypatch.setattr(summed_association, "_TILE_CELLS", 400)
    table = TABLE.assign(amount=TABLE["amount"].mask(TABLE.index % 50 == 0))
    parts = PartitionedDataset(cut(table, 1), "amount", holdout=0.2, sample_rows=100)
    memory, every = Dataset(table, "amount", holdout=0.2), np.arange(table.shape[1] - 1)
    assert parts.left_out == memory.left_out and np.array_equal(parts.missing(), memory.missing())
    assert np.allclose(parts.association().among(every), memory.association().among(every))
    for column in ("amount", "shop", "gappy"):
        assert np.allclose(parts.corr(column), memory.corr(column))
    for features in np.random.default_rng(0).permuted(np.tile(every, (8, 1)), axis=1)[:, :5]:
        assert parts.vif(features) == pytest.approx(memory.vif(features), rel=1e-6)
    thin = [[(r, list(c)) for r, c in d.overlap().too_few(every, every)] for d in (parts, memory)]
    assert thin[0] == thin[1] != []


@pytest.mark.parametrize(
    "roles", [{}, {"groups": "shop"}, {"time": "day"}, {"holdout": "colour=blue"}]
)
def test_held_out_and_sampled_rows_do_not_depend_on_the_partitions(roles):
    table, roles = (
        pd.concat([TABLE, TABLE.iloc[::9]], ignore_index=True),
        {"holdout": 0.25, **roles},
    )
    one, other = (
        PartitionedDataset(cut(table, k, k), "label", sample_rows=200, **roles) for k in (1, 4)
    )
    memory = Dataset(table, "label", **roles)
    assert np.array_equal(one.test, memory.test) and np.array_equal(one.all_train, memory.train)
    assert np.array_equal(one.train, other.train) and 130 < len(one.train) < 320
    assert set(memory.notices) < set(one.notices)


def test_least_squares_has_the_model_and_held_out_scores_of_all_rows():
    table = TABLE.assign(w=np.arange(len(TABLE)) % 3)
    options = {"quality": fs.Linear(ridge=2), "holdout": 0.3, "sample_weight": "w"}
    parts, memory = both("amount", table, rules="pvalue(features) <= 0.01", **options)
    ours, theirs = parts.alternatives(2), memory.alternatives(2)
    assert [s.features for s in ours] == [s.features for s in theirs]
    assert [s.holdout for s in ours] == pytest.approx([s.holdout for s in theirs])
    assert ours.holdout.all_features == pytest.approx(theirs.holdout.all_features)
    assert np.array_equal(parts.training_rows, memory.training_rows)
    features = ["a", "far", "gappy", "few_gaps", "colour"]
    pd.testing.assert_frame_equal(
        *(p.model(features).summary() for p in (parts, memory)), rtol=1e-4
    )
    assert ours.origin["data"]["digest"] == theirs.origin["data"]["digest"]


def test_several_targets_and_forbidden_features_are_summed_too():
    options = {"rules": 'forbid "colour"', "quality": "linear", "holdout": 0.3, "ignore": "label"}
    targets = ["amount", "steps"]
    ours = fs.Problem(cut(TABLE, 2), targets, sample_rows=100, **options).best(4)
    theirs = fs.Problem(TABLE, targets, **options).best(4)
    assert ours.features == theirs.features
    assert (ours.quality, ours.holdout) == pytest.approx((theirs.quality, theirs.holdout))


def test_a_rare_class_in_one_partition_is_sampled_whole_and_weighed_back():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(6000, 3)), columns=list("abc"))
    table["y"] = np.arange(6000) >= 5960
    table.loc[table["y"], "b"] += 2
    problem = fs.Problem(dd.from_pandas(table, 4), "y", quality="linear", sample_rows=500)
    assert problem._prepared.dataset.train[-40:].tolist() == list(range(5960, 6000))
    with pytest.warns(UserWarning, match="best only on those rows"):
        best = problem.best(1)
    assert list(best.features) == ["b"]
    assert problem.model(best).predict_proba(table)[:, 1].mean() == pytest.approx(
        40 / 6000, rel=0.2
    )


def test_a_rare_class_makes_no_noise_significant():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(20_000, 8))).add_prefix("x")
    table["y"] = rng.choice(list("abc"), len(table), p=[0.499, 0.499, 0.002])
    rules = "pvalue(features) <= 0.001"
    problem = fs.Problem(dd.from_pandas(table, 2), "y", rules, quality="linear", sample_rows=500)
    assert all(problem.check([name]) for name in table.columns[:-1])


def test_decimals_that_dask_made_text_are_refused():
    table = TABLE[["a", "amount"]].assign(price=TABLE["far"].map("{:.2f}".format).astype(object))
    with pytest.raises(fs.Error, match=r"'price' holds text .* astype\(float\)"):
        fs.Problem(dd.from_pandas(table, 2), "amount")


def test_the_default_quality_scores_all_held_out_rows(tmp_path):
    parts, _ = both("label", holdout=0.5, rules=RULES)
    result = parts.alternatives(1, 2, evaluations=0)
    assert {"a", "twin"} & set(result[0].features) and result.holdout.rows == len(
        parts.holdout_rows
    )
    from sklearn.metrics import roc_auc_score

    held, model = TABLE.iloc[parts.holdout_rows], parts.model(result[0])
    expected = roc_auc_score(held["label"], model.predict_proba(held), multi_class="ovr")
    assert result[0].holdout == pytest.approx(expected)
    result.save(tmp_path / "result.json")
    assert fs.load_result(tmp_path / "result.json").notices == result.notices


def test_types_and_levels_may_differ_between_partitions():
    table = TABLE[["a", "steps", "colour", "shop", "amount"]].copy()
    table.loc[:399, "colour"], table["steps"] = None, table["steps"].mask(table.index == 1000)
    pieces = [table.iloc[at : at + 400].astype({"shop": "category"}) for at in (0, 400, 800)]
    pieces[0] = pieces[0].astype({"steps": int, "colour": object})
    parts = fs.Problem(of_pieces(pieces), "amount", quality="mi", sample_rows=100)
    assert parts.scores == fs.Problem(table, "amount", quality="mi").scores
    codes = [piece.astype({"steps": "category"}) for piece in pieces]
    gathered = PartitionedDataset(of_pieces(codes), "amount").original(table, np.arange(1200))
    assert gathered.astype(object).fillna(-1).equals(table.astype(object).fillna(-1))
    for name in ("steps", "a"):
        pieces[2] = pieces[2].astype({name: str})
        with pytest.raises(fs.Error, match="numbers in one partition and text in another"):
            fs.Problem(of_pieces(pieces), "amount", quality="mi", sample_rows=100)


def test_text_with_too_many_values_is_left_out(monkeypatch):
    monkeypatch.setattr(partition_types, "MOST_LABELS", 10)
    problem = fs.Problem(cut(TABLE, 0), "amount", quality="f")
    assert problem.scores["shop"] == 0 and any(
        "different values: shop" in n for n in problem.notices
    )


def test_rows_that_move_between_passes_are_refused():
    moving = dd.from_pandas(TABLE, 2).map_partitions(lambda part: part.sample(frac=1))
    with pytest.raises(fs.Error, match="another order"):
        fs.Problem(moving, "amount")


def test_a_target_may_be_a_dask_series_and_the_problem_pickles():
    parts = dd.from_pandas(TABLE[["a", "far", "amount"]], 3)
    problem = fs.Problem(parts[["a", "far"]], parts["amount"], quality="f", sample_rows=100)
    assert list(pickle.loads(pickle.dumps(problem)).best(1).features) == ["a"]


@pytest.mark.parametrize(
    "name", ["ConstrainedSelector", "FeatureEngineer", "AutoRegressor", "CostlyClassifier"]
)
def test_what_needs_memory_refuses_partitions(name):
    with pytest.raises(fs.Error, match="only Problem takes a Dask"):
        getattr(fs, name)().fit(dd.from_pandas(TABLE, 2), TABLE["steps"] > 1)
