"""Compressed files, and formats that store their columns' types."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile
from importlib import import_module

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from fsconstraints import Error, read_table
from fsconstraints.data.attributes import attribute_values
from fsconstraints.io.tables import files as reader_files
from fsconstraints.io.tables import formats as reader_formats

TABLE = pd.DataFrame(
    {"age": [34, 0, 29], "dose": [1.234, np.nan, 0.1], "town": ["Ulm", None, "NA"], "y": [0, 1, 1]}
)
TEXT = TABLE.to_csv(index=False).encode()


def zipped(*names, content=TEXT):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return file.getvalue()


def tarred(content):
    file, member = io.BytesIO(), tarfile.TarInfo("t.csv")
    member.size = len(content)
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


PACKINGS = {
    "gzip": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zstd": reader_files._zstd().compress,
    "zip": lambda content: zipped("d/t.csv", "__MACOSX/d/._t.csv", "README.txt", content=content),
    "tar": tarred,
}
WRITERS = {
    "stata": lambda table, path: table.to_stata(path, write_index=False, version=118),
    "old stata": lambda table, path: table.to_stata(path, write_index=False, version=114),
    "spss": pyreadstat.write_sav,
    "packed spss": lambda table, path: pyreadstat.write_sav(table, path, compress=True),
    "sas": pyreadstat.write_xport,
    "old sas": lambda table, path: pyreadstat.write_xport(table, path, file_format_version=5),
    "feather": pd.DataFrame.to_feather,
    "orc": pd.DataFrame.to_orc,
    "parquet": pd.DataFrame.to_parquet,
    "json": lambda table, path: table.to_json(path, orient="records", lines=True),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


def same(found):
    assert found.to_csv(index=False).encode() == TEXT
    assert [dtype.kind for dtype in found.dtypes] == list("ifOi")


@pytest.mark.parametrize("kind", PACKINGS)
def test_a_packed_table_is_read_within_the_limit(path, kind, monkeypatch):
    path.write_bytes(packed := PACKINGS[kind](TEXT))
    same(read_table(path, "y"))
    path.write_bytes(packed[: len(packed) // 2])
    with pytest.raises(Error, match="damaged"):
        read_table(path)
    monkeypatch.setattr(reader_files, "MAX_UNPACKED_BYTES", 50_000)
    path.write_bytes(PACKINGS[kind](TEXT * 5000))
    with pytest.raises(Error, match="unpacks to more than"):
        read_table(path)


@pytest.mark.parametrize("kind", WRITERS)
def test_each_format_gives_the_table(path, kind, monkeypatch):
    WRITERS[kind](TABLE, path)
    same(read_table(path, "y"))
    assert read_table(path, missing=["0", "Ulm"]).isna().sum().tolist() == [1, 1, 2, 1]
    path.write_bytes(gzip.compress(content := path.read_bytes()))
    same(read_table(path, "y"))
    path.write_bytes(content[:100])
    with pytest.raises(Error, match=None if kind == "orc" else "cannot be read|not valid"):
        read_table(path)


@pytest.mark.parametrize("kind", ["stata", "spss", "feather"])
def test_the_limit_on_cells_holds(path, kind, monkeypatch):
    monkeypatch.setattr(reader_formats, "MAX_CELLS", 11)
    WRITERS[kind](TABLE, path)
    with pytest.raises(Error, match="over 11 cells"):
        read_table(path)


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_value_labels(path, write, caplog):
    table = pd.DataFrame({"sex": [1, 2, None], "age": [40, 99, 31], "job": [1, 2, 3]})
    table["seen"] = pd.to_datetime(["1955-01-31", None, "2024-02-01"])
    labels = {"sex": {1: "m", 2: "f"}, "age": {99: "refused"}, "job": {1: "a", 2: "b", 3: "b"}}
    write(table, path, variable_value_labels=labels)
    found = read_table(path)
    assert found.sex.tolist() == ["m", "f", np.nan] and found.age.tolist() == [40, 99, 31]
    assert found.job.tolist() == ["a", "b (2)", "b (3)"]
    assert found.seen.tolist() == table.seen.tolist()
    assert "99 is 'refused'" in caplog.text
    assert read_table(path, missing="refused").age.dropna().tolist() == [40, 31]


def test_arff(path):
    path.write_text(
        "% A study\n@RELATION s\n@attribute\t'my age' integer [0,99]\n@attribute note string\n"
        '@attribute day date "dd/MM/yyyy"\n@attribute y {1, 2, Señor}\n'
        "@data\n34.5,'a, b',01/02/2024,2\n% later\n?,c,?,Señor\n{0 7, 1 d, 2 03/02/2024}\n",
        "utf-8",
        newline="\r\n",
    )
    table = read_table(path, "y")
    assert table["my age"].fillna(-1).tolist() == [34.5, -1, 7]
    assert (table.note[0], table.day[0]) == ("a, b", pd.Timestamp("2024-02-01"))
    assert table.y.tolist() == ["2", "Señor", "1"]
    path.write_text("@relation s\n@attribute a numeric\n@data\nword\n")
    with pytest.raises(Error, match="ARFF file cannot be read"):
        read_table(path)


@pytest.mark.parametrize("kind", ["parquet", "feather"])
@pytest.mark.parametrize("index", ["age", ["age", "dose"], "y"])
def test_a_named_index_is_a_column(path, kind, index):
    WRITERS[kind](TABLE.set_index(index), path)
    same(read_table(path, "y")[list(TABLE)])


@pytest.mark.parametrize("kind", ["stata", "spss", "parquet", "json"])
def test_attributes_in_any_format(path, kind):
    cost = np.array([0.1, 2], np.float32 if kind == "stata" else float)
    WRITERS[kind](pd.DataFrame({"cost": cost, "feature": ["a", "b"]}), path)
    costs = attribute_values(path, ["a", "b"])[0]["cost"]
    assert (costs["a"] * 10, costs["b"]) == (1, 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped("train.csv", "test.csv"), "holds 2 files"),
        (gzip.compress(b"X\n\0\0\0\3\0\4"), "an R data file"),
        (b"SQLite format 3\0", "an SQLite database"),
    ],
)
def test_what_is_no_single_table_is_named(path, content, message):
    path.write_bytes(content)
    with pytest.raises(Error, match=message):
        read_table(path)


@pytest.mark.parametrize("format", ["parquet", "feather", "orc", "json"])
@pytest.mark.parametrize("gap", [None, -1])
def test_long_integers_keep_their_digits_beside_a_gap(format, gap, tmp_path):
    codes, file = [2**60 + 1, -(2**60) - 2], tmp_path / f"t.{format}"
    table = pa.table({"id": [*codes, gap], "mass": [1e30, None, 0.5]})
    if format == "json":
        file.write_text(json.dumps(table.to_pylist()))
    else:
        library = import_module(f"pyarrow.{format}")
        (library.write_feather if format == "feather" else library.write_table)(table, file)
    frame = read_table(file, missing="-1")
    assert frame["id"].tolist() == [*codes, pd.NA]
    assert frame["mass"].dtype == np.float64
