"""Copied rows, counters and copies of the target must not flatter a score."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

import fsconstraints as fs
from fsconstraints.cli.app import run
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.splits import resampling_units, subsample
from fsconstraints.evaluation.folds import folds_for, full_folds

COPIES = "Copies stay on one side of every split."
ALONE = "alone predicts the target almost perfectly"


def random_labels(n=200, p=6, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("f")
    return frame.assign(y=rng.integers(2, size=n))


def told(notices, words):
    return sum(words in notice for notice in notices)


def left_out(frame, **options):
    dataset = Dataset(frame, "y", **options)
    return [dataset.names[j] for j in dataset.left_out]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "flaws", ["copy", "sort count", "copy sort count", "sort count copy", "sort count shuffle"]
)
def test_random_labels_score_at_chance(flaws, seed):
    frame, rng = random_labels(400, seed=seed), np.random.default_rng(seed)
    steps = {
        "copy": lambda: pd.concat([frame] * 3),
        "sort": lambda: frame.sort_values("y"),
        "count": lambda: frame.assign(
            ref=rng.integers(5000) + rng.integers(1, 9) * np.arange(len(frame))
        ),
        "shuffle": lambda: frame.sample(frac=0.8, random_state=seed),
    }
    for flaw in flaws.split():
        frame = steps[flaw]()
    result = fs.Problem(frame, "y", quality="mi", holdout=0.4, random_state=seed).best(size=4)
    assert [result.holdout, 0.5] == pytest.approx([0.5, 0.5], abs=0.15)


ROWS = {
    "all": np.tile(np.arange(200), 3),
    "a few": np.r_[np.arange(200), 3, 50, 120],
    "oversampled": np.r_[np.arange(200), np.tile(np.flatnonzero(random_labels().y)[:8], 20)],
}


@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.parametrize("roles", [[], ["groups"], ["time"], ["groups", "time"]])
def test_copies_stay_on_one_side_of_every_split(rows, roles):
    rows = ROWS[rows]
    frame, order = random_labels().iloc[rows], np.arange(len(rows))
    frame = frame.assign(
        id=order, note=order % 7, gap=np.where(rows % 3, np.nan, 1), kind=(rows % 4).astype(str)
    )
    given = {"groups": order // 5, "time": order}
    dataset = Dataset(frame, "y", ignore="note", holdout=0.25, **{r: given[r] for r in roles})
    splits = [(dataset.train, dataset.test), *folds_for(dataset, 4), *full_folds(dataset, 5)]
    splits += [(dataset.train[a], dataset.train[b]) for a, b in dataset.training().folds(3)]
    if not roles:
        splits += folds_for(dataset, KFold(3, shuffle=True))
        half = subsample(dataset.design, 0.5, np.random.default_rng(0))
        splits.append((half, np.delete(order, half)))
        assert resampling_units(dataset.design, np.random.default_rng(0)).max() == 199
    for train, test in splits:
        assert min(len(train), len(test)) > 0
        assert not set(rows[train]) & set(rows[test])
    assert told(dataset.notices, f"{len(rows) - 200} rows are copies") == 1


def test_copies_are_looked_for_only_when_rows_are_split():
    problem = fs.Problem(pd.concat([random_labels()] * 3), "y", quality="mi")
    assert not problem.notices
    performance = problem.cross_validate(size=3, folds=3)
    assert told(performance.notices, COPIES) == 1
    assert told(problem.stability(2, 2).notices, COPIES) == 1


def test_the_acquire_command_holds_out_whole_copies(tmp_path, capsys):
    pd.concat([random_labels(50)] * 3).to_csv(file := tmp_path / "t.csv", index=False)
    options = ["--target", "y", "--cost-weight", "0.01", "--updates", "1", "--holdout", "0.2"]
    assert run(["acquire", str(file), *options]) == 0
    assert "80 rows are copies" in capsys.readouterr().err  # Of 40 whole triples.


@pytest.mark.parametrize("n", [200, 5000])
@pytest.mark.parametrize("change", ["batch", "time", "noise", "single", "rounded"])
def test_copies_may_differ_in_some_columns_or_by_rounding(change, n):
    frame = random_labels(n)
    copies = pd.concat([frame] * 3, ignore_index=True)
    copies = {
        "batch": copies.assign(batch=np.repeat(list("ABC"), n)),
        "time": copies.assign(at=pd.date_range("2020", periods=3 * n, freq="min")),
        "noise": copies.join(random_labels(3 * n, 2, seed=1).drop(columns="y").add_prefix("a")),
        "single": pd.concat([frame, frame.astype("float32"), frame.round(6)]),
        "rounded": pd.concat([frame, frame.round(4), frame]),
    }[change]
    found = Dataset(copies, "y").design.copies
    assert np.mean(found == np.tile(np.arange(n), 3)) > 0.99


@pytest.mark.parametrize("rate", [0.5, 0.03])
def test_rows_that_share_the_attributes_of_a_shop_are_no_copies(rate):
    shops = random_labels(100).iloc[np.arange(600) % 100]
    rng = np.random.default_rng(0)
    frame = shops.assign(own=rng.normal(size=600), y=rng.random(600) < rate)
    assert Dataset(frame, "y").design.copies is None


def test_copies_of_coarse_rows_are_found():
    frame = (random_labels(p=11) > 0).astype(int)
    assert told(Dataset(pd.concat([frame] * 3), "y", holdout=0.3).notices, COPIES)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["3 flags", "12 flags", "votes", "one-hot", "shops", "grid"])
def test_rows_that_repeat_by_chance_are_split_as_usual(kind, seed):
    rng = np.random.default_rng(seed)
    y, shop = rng.integers(2, size=600), rng.integers(50, size=600)
    X = {
        "3 flags": rng.integers(2, size=(600, 3)),
        "12 flags": rng.integers(2, size=(600, 12)),
        "votes": y[:, None] ^ (rng.random((600, 16)) < 0.1),
        "one-hot": np.eye(50)[shop],
        "shops": rng.normal(size=(50, 4))[shop],
        "grid": rng.normal(size=(600, 3)).round(1),
    }[kind]
    dataset = Dataset(X, y, holdout=0.25)
    assert not told(dataset.notices, COPIES)
    assert dataset.test.tolist() == Dataset(rng.random((600, 2)), y, holdout=0.25).test.tolist()


def counters(n):
    gaps = np.cumsum(np.random.default_rng(0).integers(1, 5, n))
    return {
        "patientid": 1001 + np.arange(n),
        "ref": 501.0 + np.arange(n),
        "tens": 100 + 10 * np.arange(n),
        "down": 9000 - np.arange(n),
        "text": [f"P-{i}" for i in range(n)],
        "NO": 101 + np.arange(n),
        "blank": pd.array([None, *range(301, 300 + n)], "Int64"),
    } | ({"gaps": 70_000 + gaps, "twice": np.r_[1, 1:n]} if n > 50 else {})


@pytest.mark.parametrize("n", [12, 30, 200, 5000])
def test_a_counter_is_left_out(n):
    frame = random_labels(n).sort_values("y").assign(**counters(n))
    assert left_out(frame) == sorted(counters(n))


def test_a_counter_is_left_out_of_a_table_sorted_by_a_quantity():
    frame = random_labels().assign(y=lambda t: t.pop("f0")).sort_values("y")
    assert left_out(frame.assign(**counters(200))) == sorted(counters(200))


def test_identifiers_that_were_copied_with_their_rows_are_left_out():
    frame = random_labels().sort_values("y").assign(**counters(200)).drop(columns="twice")
    assert left_out(pd.concat([frame] * 3)) == sorted(set(counters(200)) - {"twice"})


def test_a_category_does_not_predict_by_the_order_of_its_rows():
    frame = random_labels().sort_values("y").assign(name=(np.arange(200) * 0.8).astype(int))
    assert not len(Dataset(frame.astype({"name": str}), "y").sole_predictors)


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("blocks", [2, 6])
def test_identifiers_with_repeats_or_gaps_are_left_out_of_a_blocked_table(blocks, noise):
    rng, rows = np.random.default_rng(0), np.arange(300)
    ids = {
        "MRN": np.sort(100_000 + rng.choice(800_000, 300, replace=False)),
        "patientid": 1001 + rows // 2,
        "position": 1001 + rows,
        "ref": 1 + rows // 3,
    }
    frame = random_labels(300).assign(
        **ids, y=(rows * blocks // 300 + (rng.random(300) < noise)) % 2
    )
    assert left_out(frame) == sorted(ids)
    assert told(Dataset(frame, "y").notices, "Rows share values of patientid, ref") == 1
    assert not Dataset(frame, "y", groups="patientid").notices


@pytest.mark.parametrize("sweep", [range(1000, 6000, 50), range(1000, 1100), range(20, 96)])
def test_a_sweep_that_drives_the_target_is_no_counter(sweep):
    x = (np.array(sweep) - np.mean(sweep)) / np.std(sweep)
    noise = np.random.default_rng(0).normal(size=len(x))
    for y in x + noise / 2, x + noise / 500, x**2 + noise / 2, x + noise / 2 > 0:
        assert not left_out(pd.DataFrame({"x": sweep, "y": y}))


def test_measurements_are_no_counters():
    rng, steps = np.random.default_rng(0), np.arange(100)
    frame = pd.DataFrame(
        {
            "NO": rng.permutation(400)[:100],
            "no": rng.permutation(100),
            "dose_mg": steps,
            "Year": 1500 + steps,
            "season": 1921 + steps,
            "sorted": np.sort(rng.permutation(90_000)[:100]),
            "tied": np.sort(rng.integers(300, size=100)),
            "grid": steps / 4,
            "visit": pd.date_range("2024-01-01", periods=100),
            "y": steps > 40,
        }
    )
    assert not left_out(frame)
    assert not left_out(pd.DataFrame({"x": 5 * steps, "y": steps**2}))


@pytest.mark.parametrize("rising", [False, True])
@pytest.mark.parametrize("times", [1, 3])
def test_a_feature_may_share_the_name_of_the_target(rising, times):
    t = random_labels().rename(columns={"y": "sales"})
    t["sales"] = (t.pop("f0").abs() if rising else t.pop("f0")).cumsum()
    X, y = pd.concat([t[:-1]] * times), pd.concat([t.sales.shift(-1)[:-1]] * times)
    assert list(fs.Problem(X, y, quality="mi").best(size=1).features) == ["sales"]


@pytest.mark.parametrize(
    "change", [np.log, lambda y: -y, lambda y: y.astype("float32"), lambda y: y.where(y > 1)]
)
def test_a_true_copy_of_the_target_is_left_out_with_a_notice(change):
    frame = np.exp(random_labels())
    dataset = Dataset(frame, change(frame["f0"]))
    assert "f0" not in dataset.columns
    assert dataset.notices[0] == "Left out as a copy of the target: f0."


def disguises(y, rng):
    if y.dtype.kind == "i":
        yield from (7 - 3 * y, np.array(list("xyz"))[y], y * 5 + rng.integers(5, size=len(y)))
        yield y + rng.normal(0, 0.05, len(y))
        if y.max() == 1:
            yield np.where(y, rng.normal(size=len(y)), np.nan)
    else:
        yield from (1e-9 * y, -np.exp(y), y.round(1), y + rng.normal(0, 0.02, len(y)))
        yield from (pd.qcut(y, 4, labels=list("dbca")), pd.cut(y, 5, labels=False))


@pytest.mark.parametrize("n", [150, 3000])
@pytest.mark.parametrize("kind", ["two", "three", "rare", "quantity"])
def test_the_target_under_another_name_gets_a_notice(kind, n):
    X, rng = random_labels(n).drop(columns="y"), np.random.default_rng(1)
    y = {
        "two": rng.integers(2, size=n),
        "three": rng.integers(3, size=n),
        "rare": (rng.permutation(n) < 15).astype(int),
        "quantity": rng.normal(size=n),
    }[kind]
    X["strong"] = y + rng.normal(0, 0.4, n)
    for column in disguises(y, rng):
        dataset = Dataset(X.assign(code=column), y)
        assert [dataset.names[j] for j in dataset.sole_predictors] == ["code"]


@pytest.mark.parametrize("quality", ["gain", "mi", "model"])
def test_the_notice_comes_with_every_quality_unless_the_column_is_forbidden(quality):
    frame = random_labels().assign(code=lambda t: t["y"] + 1)
    assert told(fs.Problem(frame, "y", quality=quality).notices, f"code {ALONE}") == 1
    assert not told(fs.Problem(frame, "y", "forbid code", quality=quality).notices, ALONE)


@pytest.mark.parametrize(
    "make",
    [
        lambda: fs.ConstrainedSelector(size=2),
        lambda: fs.FeatureEngineer(time_limit=1),
        lambda: fs.AutoClassifier(evaluations=1, n_jobs=1),
        lambda: fs.AutoRegressor(evaluations=1, n_jobs=1),
        lambda: fs.CostlyClassifier(cost_weight=0.01, updates=1),
    ],
)
def test_every_estimator_warns(make):
    X = pd.concat([random_labels(60, 4)] * 2).sort_values("y")
    y = X.pop("y")
    X = X.assign(ref=np.arange(1001, 1121), code=np.where(y, X["f0"], np.nan))
    with pytest.warns(UserWarning) as caught:
        make().fit(X, y)
    said = [str(warning.message) for warning in caught]
    assert [told(said, words) for words in (COPIES, "identifier: ref", f"code {ALONE}")] == [1] * 3


@pytest.mark.parametrize(
    ("counts", "step", "first", "task", "doubtful"),
    [
        ([90, 80, 50, 30, 20, 9, 5, 4, 2, 1], 1, 0, "regression", True),
        ([30] * 9 + [1], 1, 0, "regression", True),
        ([300, 150, 40, 5], 1, 0, "regression", True),
        ([20] * 15, 100, 100, "classification", True),
        ([20] * 15, 1, 40, "regression", True),
        ([10, 30, 90, 120, 50], 1, 1, "classification", True),
        ([30] * 10, 1, 0, "classification", False),
        ([70, 76, 17, 13, 9, 29], 1, 1, "classification", False),
        ([300, 40, 5], 1, 0, "classification", False),
    ],
)
def test_a_doubtful_task_gets_a_notice(counts, step, first, task, doubtful):
    y = first + step * np.repeat(np.arange(len(counts)), counts)
    X = random_labels(len(y))
    dataset = Dataset(X, y)
    assert (dataset.task, told(dataset.notices, f"taken to be {task}")) == (task, doubtful)
    assert not Dataset(X, y, task=task).notices


def test_a_result_shows_and_stores_the_classes(tmp_path):
    y = np.resize([100.0, 5.0, 20.0], 200)
    result = fs.Problem(random_labels(), y, quality="mi").alternatives(1)
    assert "The 3 classes are 5, 20, 100." in str(result)
    result.save(file := tmp_path / "result.json")
    assert json.loads(file.read_text())["classes"] == ["5", "20", "100"]
    assert fs.load_result(file).classes == result.classes
