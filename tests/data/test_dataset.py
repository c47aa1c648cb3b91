import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from fsconstraints.core.errors import Error
from fsconstraints.data.dataset import Dataset

Y = np.repeat([0, 1], 6)
WEAK = np.array([0, 0, 0, 0, 0, 1, 0, 1, 1, 1, 1, 1])


def left_out(dataset):
    return {dataset.names[j]: reason for j, reason in dataset.left_out.items()}


def noise(n, p=2):
    return np.random.default_rng(0).normal(size=(n, p))


def test_names_are_text_and_numbered_in_name_order():
    dataset = Dataset(pd.DataFrame({2: Y, 0: WEAK, "a": -Y}), Y)
    assert (dataset.columns, dataset.names) == (("2", "0", "a"), ("0", "2", "a"))
    assert dataset.table.block([0, 1, 2]).tolist() == [WEAK.tolist(), Y.tolist(), (-Y).tolist()]
    assert Dataset(noise(12), Y).columns == ("x0", "x1")


def test_named_columns_are_no_features():
    frame = pd.DataFrame({"y": Y, "a": WEAK, "g": np.arange(12) // 2, "t": range(12), "z": 1})
    dataset = Dataset(frame, "y", groups="g", time="t", ignore=["z"])
    assert dataset.columns == ("a",)
    assert dataset.other_columns == {
        "y": "the target",
        "g": "the groups column",
        "t": "the time column",
        "z": "ignored",
    }


@pytest.mark.parametrize("kind", [int, float, bool, str, "category"])
def test_a_target_left_in_the_table_is_not_its_own_predictor(kind):
    frame = pd.DataFrame({"y": Y, "a": WEAK})
    assert Dataset(frame, frame["y"].astype(kind)).columns == ("a",)


def test_a_relabelled_or_rescaled_target_is_not_predicted_by_its_source():
    frame = pd.DataFrame({"kind": np.where(Y, "M", "B"), "price": 100.0 + np.arange(12)})
    assert Dataset(frame, frame["kind"] == "M").columns == ("price",)
    assert Dataset(frame, np.log(frame["price"])).columns == ("kind",)


def test_a_target_derived_from_a_column_leaves_it_a_feature():
    frame = pd.DataFrame({"x": [0] * 9 + [5] * 3})
    assert Dataset(frame, frame["x"] > 0).columns == ("x",)


def test_rows_are_matched_by_position_and_dropped_without_a_target():
    y = pd.Series([None, *Y[1:]], dtype="Int64")
    dataset = Dataset(pd.DataFrame({"a": Y}, index=range(100, 112)), y)
    assert dataset.n_rows == 11
    assert dataset.corr("target").tolist() == [1]
    assert dataset.notices == ["1 row has no target and will not be used."]


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (np.where(Y, "yes", "no"), "classification"),
        (Y == 1, "classification"),
        (3 + 4 * Y, "classification"),
        (pd.Categorical(Y, categories=[0, 1, 2]), "classification"),
        (np.arange(12) % 3, "classification"),
        (np.arange(520) % 26 + 1, "classification"),
        (100_000 + 7_500 * np.arange(12), "regression"),
        (100_000 + 7_500 * (np.arange(12) // 2), "regression"),
        (np.random.default_rng(0).poisson(9, 2000), "regression"),
        (np.arange(12) % 3 / 2, "regression"),
    ],
)
def test_the_task_is_inferred(y, task):
    assert Dataset(noise(len(y)), y).task == task


def test_the_task_can_be_set():
    assert Dataset(noise(12), Y, task="regression").task == "regression"


def test_identifiers_and_constants_are_left_out_but_measurements_stay():
    rng = np.random.default_rng(0)
    unique = rng.permutation(10_000)[:100]
    ids = {
        "text": [f"r{min(i, 96)}" for i in range(100)],
        "counter": np.arange(1, 101),
        **dict.fromkeys(["PID", "Order", "customer_id", "PassengerId", "phone number"], unique),
        "Applicant no": unique,
    }
    constants = {"same": 4.2, "empty": np.nan, "word": "a"}
    kept = {
        **dict.fromkeys(["price", "paid", "bid", "Reynolds number", "price index"], unique),
        "year": np.arange(1900, 2000),
        "shop_id": unique % 5,
        "late": np.arange(100) == 99,
        "gap": np.where(np.arange(100) % 2, 1, np.nan),
        "note": ["a", "b"] + [None] * 98,
    }
    dataset = Dataset(pd.DataFrame(ids | constants | kept), np.arange(100) % 2)
    assert left_out(dataset) == (
        dict.fromkeys(ids, "an identifier") | dict.fromkeys(constants, "constant")
    )


def test_a_short_run_of_integers_is_a_measurement():
    assert not Dataset(pd.DataFrame({"u": range(12)}), Y).left_out


def test_every_type_becomes_numbers():
    days = pd.Series(pd.to_datetime("2024-01-01") + pd.to_timedelta(Y, "D"))
    columns = {
        "bool": pd.Series(Y == 1, dtype="boolean"),
        "int": pd.Series(Y, dtype="Int8"),
        "float": pd.Series(Y, dtype="Float32"),
        "object": pd.Series(Y, dtype=object),
        "decimal": pd.Series([Decimal(int(v)) for v in Y]),
        "date": days,
        "zoned": days.dt.tz_localize("Asia/Tokyo"),
        "period": days.dt.to_period("D"),
        "pydate": pd.Series([datetime.date(2024, 1, 1 + v) for v in Y]),
        "duration": days - days[0],
    }
    frame = pd.DataFrame({name: c.where(c.index > 0) for name, c in columns.items()})
    dataset = Dataset(frame, Y)
    assert not dataset.table.levels.any()
    assert dataset.missing() == pytest.approx([1 / 12] * len(columns))
    assert dataset.corr("target").tolist() == [1] * len(columns)


def test_a_long_table_is_not_copied():
    X = noise(30_000)
    assert np.shares_memory(Dataset(X, X[:, 0] > 0).table.values[1], X)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": pd.DataFrame(noise(12), columns=["dose", "dose"])}, "1 and 2 are both named 'dose'"),
        ({"X": WEAK}, "2-d array"),
        ({"X": pd.DataFrame({"a": [[1]] * 12})}, "lists"),
        ({"X": pd.DataFrame({"a": Y * 1j})}, "complex"),
        ({"y": "waek"}, "Did you mean 'weak'"),
        ({"y": "weak"}, "no features"),
        ({"y": None}, "one value for each row"),
        ({"y": np.zeros((12, 2, 2))}, "one value for each row"),
        ({"y": Y[1:]}, "12 rows but the target has 11"),
        ({"y": np.ones(12)}, "only one value"),
        ({"y": np.where(Y, np.inf, 0)}, "infinite"),
        ({"y": list("abcdefghijkl")}, "12 classes"),
        ({"y": list("ab") * 6, "task": "regression"}, "numeric target"),
        ({"task": "ranking"}, "Unknown task"),
        ({"ignore": "nope"}, "no column 'nope'"),
        ({"holdout": 25}, "between 0 and 1"),
        ({"holdout": 0.3, "groups": np.ones(12)}, "one group"),
        ({"holdout": 0.3, "time": np.ones(12)}, "one time"),
        ({"groups": [None, *Y[1:]]}, "group is missing"),
        ({"time": ["1/2/24"] * 12}, "dates written as"),
        ({"random_state": -1}, "seed"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_input_is_explained(change, message):
    with pytest.raises(Error, match=message):
        Dataset(**{"X": pd.DataFrame({"weak": WEAK}), "y": Y} | change)


def test_a_holdout_is_stratified():
    y = np.repeat([0, 1, 2], [80, 19, 1])
    dataset = Dataset(noise(100), y, holdout=0.25)
    assert np.bincount(y[dataset.test], minlength=3).tolist() == [20, 5, 0]
    assert sorted([*dataset.train, *dataset.test]) == list(range(100))


def test_groups_stay_whole():
    groups = np.arange(48) // 4
    dataset = Dataset(noise(48), groups % 2, groups=groups, holdout=1 / 3)
    assert len(dataset.test) == 16
    for train, test in [(dataset.train, dataset.test), *dataset.folds(4)]:
        assert not set(groups[train]) & set(groups[test])
        assert set(train) <= set(dataset.train)
        assert (groups[test] % 2).mean() == 0.5


@pytest.mark.parametrize("grouped", [False, True])
def test_test_rows_are_later(grouped):
    day = np.random.default_rng(0).permutation(np.arange(200) // 8)
    groups = np.arange(200) // 5 if grouped else None
    time = [f"2024-01-{d + 1:02}" for d in day]
    dataset = Dataset(noise(200), np.arange(200) % 2, time=time, groups=groups, holdout=0.2)
    assert grouped or len(dataset.test) == 40
    for train, test in [(dataset.train, dataset.test), *dataset.folds(3)]:
        assert day[train].max() < day[test].min()
        assert not grouped or not set(groups[train]) & set(groups[test])


def test_a_rare_class_means_fewer_folds():
    y = np.repeat([0, 1], [17, 3])
    dataset = Dataset(noise(20), y)
    folds = dataset.folds(5)
    assert [y[test].sum() for _, test in folds] == [1, 1, 1]
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(20))
    assert dataset.notices == ["Using 3 folds instead of 5: a class has only 3 rows."]


def test_a_subset_keeps_types_repeats_together_and_the_holdout_apart():
    frame = pd.DataFrame({"a": noise(40)[:, 0], "id": range(40), "c": list("abcd") * 10})
    dataset = Dataset(frame, np.arange(40) % 5, holdout=0.25)
    rows = np.random.default_rng(0).integers(0, 40, 60)
    part = pickle.loads(pickle.dumps(dataset.subset(rows)))
    assert (part.n_rows, part.task, part.left_out) == (60, dataset.task, dataset.left_out)
    assert part.original(["c"], np.arange(60))["c"].tolist() == frame["c"][rows].tolist()
    assert set(rows[part.train]) <= set(dataset.train)
    assert all(not set(rows[train]) & set(rows[test]) for train, test in part.folds(3))


@pytest.mark.parametrize("option", ["random_state", "n_jobs"])
def test_true_is_no_whole_number(option):
    with pytest.raises(Error, match="not True"):
        Dataset([[0], [1]], [0, 1], **{option: True})
