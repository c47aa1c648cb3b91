"""A folder of Parquet files as the table, on the local scheduler and on a cluster."""

import datetime
import decimal
import json
import os
import shutil
import signal
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from large_support import mixed_table

import fsconstraints as fs
from fsconstraints.cli.app import run
from fsconstraints.io.tables.cells import Spelling
from fsconstraints.io.tables.folders import read_folder
from fsconstraints.io.tables.table import ReadOptions

TABLE = mixed_table(600).drop(columns=["shop", "few_gaps"])


@pytest.fixture(autouse=True)
def small_partitions(monkeypatch):
    monkeypatch.setattr("fsconstraints.io.tables.folders._PARTITION_CELLS", 1200)


@pytest.fixture
def folder(tmp_path):
    """As Spark writes it: a subfolder for each label, with marks and checksums beside the files."""
    for label, rows in TABLE.groupby("label"):
        (place := tmp_path / "sales" / f"label={label}").mkdir(parents=True)
        for number, part in (2, rows[:50]), (10, rows[50:]), (11, rows[:0]):
            part.drop(columns="label").to_parquet(place / f"part-{number}.snappy.parquet")
        (place / ".part-2.snappy.parquet.crc").write_bytes(b"crc")
    for name in "_SUCCESS", "_metadata", "_temporary/0/part-0.parquet":
        (file := tmp_path / "sales" / name).parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    return tmp_path / "sales"


def selected(table, capsys, *options):
    arguments = ["--target", "amount", "--quality", "linear", "--holdout", "0.2", "--format=json"]
    assert run(["select", str(table), *arguments, "--sets", "2", *map(str, options)]) == 0
    found = json.loads(capsys.readouterr().out)["sets"]
    return [(each["features"], pytest.approx(each["holdout"])) for each in found]


def test_a_folder_gives_the_sets_and_the_model_of_one_file(folder, tmp_path, capsys):
    TABLE.to_parquet(file := tmp_path / "one.parquet")
    options = "--sample-rows", 100, "--save-model", tmp_path / "model.json"
    assert selected(folder, capsys, *options) == selected(file, capsys)
    assert fs.load_model(tmp_path / "model.json").predict(TABLE).std() > 1


def test_small_files_are_joined_and_large_ones_cut_between_row_groups(tmp_path):
    rows = pd.DataFrame({"n": range(2300)})
    for day, (start, stop) in enumerate([(0, 100), (100, 100), (100, 300), (300, 2300)]):
        (place := tmp_path / f"day={day}").mkdir()
        rows[start:stop].to_parquet(place / "0.parquet", index=False, row_group_size=250)
    table = read_folder(tmp_path, ReadOptions())[0]
    assert table.map_partitions(len).compute().tolist() == [550, 500, 500, 500, 250]
    assert table.compute().to_dict("list") == {
        "n": list(range(2300)),
        "day": [0] * 100 + [2] * 200 + [3] * 2000,
    }


def test_types_are_widened_to_fit_every_file(tmp_path):
    first = {"n": [1, 2], "text": [None, None], "price": [decimal.Decimal("1.5"), None]}
    pd.DataFrame(first, index=[7, 5]).to_parquet(tmp_path / "0.parquet")
    second = {"n": [0.5], "text": pd.Categorical(["x"]), "price": [2.0], "late": [True]}
    pd.DataFrame(second).to_parquet(tmp_path / "1.parquet")
    (tmp_path / "README.txt").write_text("About the table")
    table, _, notices = read_folder(tmp_path, ReadOptions())
    assert table.compute().astype(object).fillna("-").to_dict("list") == {
        "n": [1, 2, 0.5], "text": ["-", "-", "x"], "price": [1.5, "-", 2], "late": ["-", "-", True],
    }  # fmt: skip
    assert "README.txt" in notices[0] and "Some files lack late" in notices[1]
    pd.DataFrame({"n": ["one"]}).to_parquet(tmp_path / "2.parquet")
    with pytest.raises(fs.Error, match=r"'n' has the type \w*string in 2.parquet"):
        read_folder(tmp_path, ReadOptions())


def test_subfolders_give_typed_columns_unless_the_files_have_them(tmp_path):
    for year, day, shop in (2023, "2024-01-31", "a%2Fb"), (2024, "__HIVE_DEFAULT_PARTITION__", "c"):
        place = tmp_path / f"year={year}" / f"day={day}" / f"shop={shop}" / f"kept={year}.0"
        place.mkdir(parents=True)
        pd.DataFrame({"kept": [f"text {year}"]}).to_parquet(place / "0.parquet")
    assert read_folder(tmp_path, ReadOptions())[0].compute().to_dict("list") == {
        "kept": ["text 2023", "text 2024"], "year": [2023, 2024],
        "day": [pd.Timestamp("2024-01-31"), pd.NaT], "shop": ["a/b", "c"],
    }  # fmt: skip


def read_as_lists(folder, files, options=None):
    for name, columns in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        pd.DataFrame(columns).to_parquet(folder / name)
    table, _, notices = read_folder(folder, options or ReadOptions())
    return table.compute().astype(object).fillna("-").to_dict("list"), notices


@pytest.mark.parametrize("year", [2020, 2020.0, "2020"])
def test_a_file_that_stores_a_subfolders_column_does_not_hide_it_in_the_others(year, tmp_path):
    files = {"year=2020/p.parquet": {"year": [year], "x": [1]}, "year=2021/p.parquet": {"x": [2]}}
    files["no rows.parquet"] = {"year": [], "x": []}
    expected = {"year": [year, type(year)(2021)], "x": [1, 2]}
    assert read_as_lists(tmp_path, files) == (expected, [])


def test_a_word_for_a_missing_value_leaves_a_subfolders_column_numeric(tmp_path):
    files = {f"dose={text}/p.parquet": {"x": [1]} for text in ("5", "NA")}
    options = ReadOptions(spelling=Spelling(missing=frozenset({"NA"})))
    assert read_as_lists(tmp_path, files, options)[0]["dose"] == [5, "-"]


@pytest.mark.parametrize("value", ["u", True, pd.Timestamp("2024-01-31")])
def test_a_file_without_values_in_a_column_has_no_say_in_its_type(value, tmp_path):
    files = {f"{k}.parquet": {"c": c} for k, c in enumerate([[], [np.nan], [value], [np.nan] * 2])}
    assert read_as_lists(tmp_path, files) == ({"c": ["-", value, "-", "-"]}, [])


def test_long_whole_numbers_are_widened_to_floats_too(tmp_path):
    files = {"0.parquet": {"id": [2**60 + 1]}, "1.parquet": {"id": [0.5]}}
    assert read_as_lists(tmp_path, files)[0] == {"id": [2.0**60, 0.5]}


def test_an_error_gives_the_subfolders_of_the_files(tmp_path):
    files = {"k=1/p.parquet": {"c": [1]}, "k=2/p.parquet": {"c": ["one"]}}
    with pytest.raises(fs.Error, match=r"string in k=2.p.parquet, and int64 in k=1.p.parquet"):
        read_as_lists(tmp_path, files)
    (tmp_path / "k=2" / "p.parquet").write_text("PAR1 and cut short")
    with pytest.raises(fs.Error, match=r"k=2.p.parquet is damaged"):
        read_folder(tmp_path, ReadOptions())


@pytest.mark.parametrize("codes", [["007", "8"], ["07", "7"]])
def test_codes_in_subfolders_stay_text(codes, tmp_path):
    for code in codes:
        (tmp_path / f"zip={code}").mkdir()
        pd.DataFrame({"x": [1]}).to_parquet(tmp_path / f"zip={code}" / "0.parquet")
    assert sorted(read_folder(tmp_path, ReadOptions())[0]["zip"].compute()) == codes


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["2024", "NULL"], [2024, None]),
        (["", "true"], [None, True]),
        (["2024-01-31 10%3A30%3A00"], [pd.Timestamp("2024-01-31 10:30")]),
        (["2024-01-31T10%3A30%3A00.500000"], [pd.Timestamp("2024-01-31 10:30:00.5")]),
    ],
)
def test_subfolders_as_spark_duckdb_and_pandas_name_them(texts, values, tmp_path):
    for text in texts:
        (tmp_path / f"_key={text}").mkdir()
        pd.DataFrame({"x": [1]}).to_parquet(tmp_path / f"_key={text}" / "0.parquet")
    column = read_folder(tmp_path, ReadOptions())[0]["_key"].compute()
    assert [None if pd.isna(value) else value for value in column] == values


def test_sparks_times_may_lie_in_the_year_9999(tmp_path):
    times = [datetime.datetime(2020, 1, 1), datetime.datetime(9999, 12, 31)]
    file = tmp_path / "0.parquet"
    pq.write_table(pa.table({"until": times}), file, flavor="spark", store_schema=False)
    assert read_folder(tmp_path, ReadOptions())[0]["until"].compute().tolist() == times
    assert fs.read_table(file)["until"].tolist() == times


def test_links_are_followed_once_and_must_lead_somewhere(folder, tmp_path):
    (folder / "label=lo").rename(tmp_path / "elsewhere")
    (folder / "label=lo").symlink_to(tmp_path / "elsewhere")
    (folder / "label=lo" / "back").symlink_to(folder)
    table = read_folder(folder, ReadOptions())[0]
    assert table["label"].compute().value_counts().equals(TABLE["label"].value_counts())
    shutil.rmtree(tmp_path / "elsewhere")
    with pytest.raises(fs.Error, match="label=lo is a link that leads nowhere"):
        read_folder(folder, ReadOptions())


def test_lost_and_repeated_rows_are_pointed_out(folder):
    part = folder / "label=lo" / "part-2.snappy.parquet"
    (unfinished,) = read_folder(folder, ReadOptions())[2]
    assert "a job that has not finished" in unfinished
    shutil.rmtree(folder / "_temporary")
    shutil.copytree(part.parent, folder / "$RECYCLE.BIN")
    shutil.copy(part.with_name("part-11.snappy.parquet"), part.with_name("also-no-rows.parquet"))
    table, _, notices = read_folder(folder, ReadOptions())
    assert len(table) == len(TABLE) and not notices
    shutil.copy(part, part.with_name("part-2.snappy - Copy.parquet"))
    (copied,) = read_folder(folder, ReadOptions())[2]
    assert "rows count twice: part-2.snappy - Copy.parquet and part-2.snappy.parquet" in copied
    for name, cause in (".part-3.parquet.icloud", "is in iCloud"), ("PART-3.PARQUET", "cut short"):
        (file := part.with_name(name)).touch()
        with pytest.raises(fs.Error, match=cause):
            read_folder(folder, ReadOptions())
        file.unlink()


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json"])
def test_a_table_with_transactions_is_refused_from_above_and_below(log, folder, tmp_path):
    (folder / "metadata").mkdir()
    (folder / "metadata" / "columns.json").write_text("{}")
    assert len(read_folder(folder, ReadOptions())[0]) == len(TABLE)
    (folder / log).parent.mkdir(exist_ok=True)
    (folder / log).touch()
    for place in tmp_path, folder, folder / "label=lo":
        with pytest.raises(fs.Error, match="may hold deleted rows"):
            read_folder(place, ReadOptions())


def test_what_cannot_be_read_is_named(folder, tmp_path, capsys, monkeypatch):
    def error(*arguments):
        assert run([*map(str, arguments), "--target", "amount"]) == 2
        return capsys.readouterr().err

    assert "needs a table that fits in memory" in error("engineer", folder)
    assert "would load every row" in error("select", folder, "--write-table", tmp_path / "t.csv")
    (tmp_path / "none").mkdir()
    assert "holds no Parquet files" in error("select", tmp_path / "none")
    (folder / "label=lo" / "part-12.parquet").write_bytes(b"PAR1 and cut short")
    assert "part-12.parquet" in error("select", folder)
    (folder / "_delta_log").mkdir()
    assert "Delta Lake" in error("select", folder)
    monkeypatch.setitem(sys.modules, "dask.dataframe", None)
    assert "fsconstraints[dask]" in error("select", folder)


def test_a_cluster_gives_the_same_sets_although_a_worker_is_killed(folder, tmp_path, capsys):
    from distributed import Client, LocalCluster

    armed = tmp_path / "armed"

    def fragile(part):
        """The first worker to read a partition, once the mark is there, dies in that task."""
        try:
            armed.unlink()
        except FileNotFoundError:
            return part
        os.kill(os.getpid(), signal.SIGKILL)

    options = {"quality": "linear", "holdout": 0.2}
    expected = fs.Problem(TABLE, "amount", **options).alternatives(2)
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with LocalCluster(n_workers=1, threads_per_worker=2, silence_logs=50, **local) as cluster:
        with Client(cluster) as client:
            table = dd.from_pandas(TABLE, 3).map_partitions(fragile, meta=TABLE.iloc[:0])
            problem = fs.Problem(table, "amount", sample_rows=100, **options)
            before = set(client.run(os.getpid).values())
            armed.touch()
            result = problem.alternatives(2)
            assert not armed.exists() and before != set(client.run(os.getpid).values())
        wanted = [(list(s.features), s.holdout) for s in expected]
        assert [(list(s.features), pytest.approx(s.holdout)) for s in result] == wanted
        remote = "--scheduler", cluster.scheduler_address, "--sample-rows", 100
        assert selected(folder, capsys, *remote) == selected(folder, capsys)


@pytest.mark.parametrize(
    ("blank", "values"), [("str", [1.5, 2.5]), ("float64", ["north", "south"])]
)
def test_a_file_without_values_leaves_the_type_to_the_subfolders(blank, values, tmp_path):
    files = {f"v={value}/p.parquet": {"x": [1]} for value in values}
    files["old.parquet"] = {"v": pd.Series([None], dtype=blank), "x": [1]}
    assert read_as_lists(tmp_path, files)[0]["v"] == ["-", *values]


def test_a_column_without_values_is_seen_in_a_file_without_statistics(tmp_path):
    for k, value in enumerate([np.nan, "north"]):
        pd.DataFrame({"v": [value]}).to_parquet(tmp_path / f"{k}.parquet", write_statistics=False)
    assert read_as_lists(tmp_path, {})[0] == {"v": ["-", "north"]}


@pytest.mark.parametrize("gap", [None, -1])
def test_long_codes_stay_apart_beside_a_gap(gap, tmp_path):
    codes = [2**60 + 1, 2**60 + 2]
    pq.write_table(pa.table({"id": [*codes, gap]}), tmp_path / "0.parquet")
    options = ReadOptions(spelling=Spelling(missing=frozenset({"-1"})), categorical=["id"])
    assert read_as_lists(tmp_path, {}, options)[0] == {"id": [*codes, "-"]}
