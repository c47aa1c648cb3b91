import datetime
import json

import numpy as np
import pandas as pd
import pytest

import fsconstraints as fs
from fsconstraints.cli.app import run

N = 80
LAST = list(range(60, N))


def table(**columns):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 3)), columns=list("abc"))
    return frame.assign(y=frame.a + frame.b * frame.c, **columns)


def problem(frame, holdout, **options):
    return fs.Problem(frame, "y", quality="correlation", holdout=holdout, **options)


DAYS = pd.date_range("2024-01-01", periods=N)
MASK = np.arange(N) >= 60


@pytest.mark.parametrize(
    ("holdout", "columns"),
    [
        (LAST[::-1], {}),
        (range(60, N), {}),
        (MASK, {}),
        (pd.Series(MASK.astype(int)), {}),
        ("m", {"m": np.where(MASK, "Yes", "no")}),
        ("m=test", {"m": ["train", "tune", None] * 20 + ["test"] * 20}),
        ("m=2", {"m": MASK + 1.0}),
        ("2024-03-01", {"t": DAYS}),
        ("2024-03-01", {"t": DAYS.tz_localize("Asia/Tokyo")}),
        (datetime.date(2024, 3, 1), {"t": DAYS.strftime("%Y-%m-%d")}),
        (pd.Timestamp("2024-03-01"), {"t": DAYS.to_period("D")}),
        ("2060..", {"t": np.arange(N) + 2000}),
        ("late..", {"t": pd.Categorical.from_codes(MASK * 1, ["soon", "late"], ordered=True)}),
    ],
)
def test_each_form_gives_back_its_positions_despite_missing_targets(holdout, columns):
    frame = table(**columns).set_axis(np.arange(N)[::-1])
    frame.iloc[[3, 70], frame.columns.get_loc("y")] = np.nan
    found = problem(frame, holdout, time="t" if "t" in columns else None)
    assert found.holdout_rows.tolist() == [row for row in LAST if row != 70]
    assert found.training_rows.tolist() == [row for row in range(60) if row != 3]
    assert found.catalog.columns == ("a", "b", "c")


def test_a_share_gives_rows_that_make_the_same_split():
    frame = table()
    frame.loc[:9, "y"] = np.nan
    shared = problem(frame, 0.3)
    assert problem(frame, shared.holdout_rows).scores == shared.scores
    assert not len(problem(frame, None).holdout_rows)


def test_a_forgotten_marker_is_never_selected():
    found = problem(table(is_test=MASK), MASK)
    assert "Left out as constant in the training rows: is_test." in found.notices
    assert "is_test" in found.forced().excluded


def test_nothing_that_belongs_to_held_out_rows_is_learnt_from():
    groups = np.arange(N) // 8
    grouped = problem(table(), LAST, groups=groups)
    assert (grouped.holdout_rows.tolist(), grouped.training_rows.max()) == (LAST, 55)
    assert any("share a group" in notice for notice in grouped.notices)
    dated = problem(table(t=DAYS), "2024-03-01", groups=groups, time="t")
    assert (dated.holdout_rows.min(), dated.training_rows.max()) == (64, 59)
    assert problem(table(), LAST, time=groups).training_rows.max() == 55
    copied = table(m=MASK)
    copied.loc[5:9, list("abcy")] = copied.loc[65:69, list("abcy")].to_numpy()
    assert set(range(60)) - set(problem(copied, MASK).training_rows) == {5, 6, 7, 8, 9}


@pytest.mark.parametrize(
    ("holdout", "options", "message"),
    [
        (25, {"time": "t"}, 'write "25.."'),
        ([], {}, "no row"),
        (np.ones(N, bool), {}, "every row"),
        (MASK[1:], {}, "mask has 79"),
        ([0, 1, 1, 0], {}, "mask has 4"),
        ([3, 80], {}, "no row 80"),
        ([-1], {}, "no row -1"),
        ([3, 3], {}, "twice"),
        ([3], {}, "same value of the target"),
        ([0.5], {}, "whole positions"),
        (pd.Index([3, 4]), {}, "index labels"),
        ("splt", {}, "Did you mean"),
        ("split", {}, '"split=test"'),
        ("split=Test", {}, "Its values are test, train"),
        ("2024-03-01", {}, "also give the time"),
        ("01/03/2024", {"time": "t"}, "written as 2024-01-31"),
        ("2024-03-01", {"time": "a"}, "not a time like"),
        ("2025-03-01", {"time": "t"}, "no row"),
        ([0, 79], {"time": "t"}, "must come last"),
        (LAST, {"groups": np.arange(N) % 4}, "Hold out whole groups"),
    ],
)
def test_bad_holdouts_name_their_cause(holdout, options, message):
    frame = table(t=DAYS, split=np.where(MASK, "test", "train")).set_axis(np.arange(N) + 1)
    with pytest.raises(fs.Error, match=message):
        problem(frame, holdout, **options)


def test_a_result_records_its_split(tmp_path):
    problem(table(), LAST).alternatives(1, 2).save(tmp_path / "result.json")
    result = fs.load_result(tmp_path / "result.json")
    assert result.origin["options"]["holdout"] == "20 given rows"
    assert problem(table(), MASK).recheck(result).changed["split"] is False
    assert problem(table(), range(20)).recheck(result).changed["split"] is True


@pytest.mark.parametrize("holdout", ["split=test", "2024-03-01", "0.25"])
def test_the_command_line_takes_each_form(holdout, tmp_path, capsys):
    table(t=DAYS, split=np.where(MASK, "test", "train")).to_csv(tmp_path / "t.csv", index=False)
    options = f"--target y --quality linear --time t --holdout {holdout} --format json --sets 1"
    assert run(["select", str(tmp_path / "t.csv"), *options.split()]) == 0
    assert json.loads(capsys.readouterr().out)["holdout"]["rows"] == 20
