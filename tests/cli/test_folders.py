"""A folder of Parquet files as the table, on the local scheduler and on a cluster."""

import decimal
import json
import os
import signal
import sys

import dask.dataframe as dd
import pandas as pd
import pytest
from large_support import mixed_table

import fsconstraints as fs
from fsconstraints.cli.app import run
from fsconstraints.io.tables.folders import read_folder
from fsconstraints.io.tables.table import ReadOptions

TABLE = mixed_table(600).drop(columns=["shop", "few_gaps"])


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
    assert "README.txt" in notices[1] and "Some files lack late" in notices[0]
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


@pytest.mark.parametrize("codes", [["007", "8"], ["07", "7"]])
def test_codes_in_subfolders_stay_text(codes, tmp_path):
    for code in codes:
        (tmp_path / f"zip={code}").mkdir()
        pd.DataFrame({"x": [1]}).to_parquet(tmp_path / f"zip={code}" / "0.parquet")
    assert sorted(read_folder(tmp_path, ReadOptions())[0]["zip"].compute()) == codes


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
