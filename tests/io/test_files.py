"""Files are written whole and never over an input, and failures take one line."""

import csv
import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import fsconstraints as fs
from fsconstraints.cli.app import run
from fsconstraints.io.files import write_whole

TABLE = """\
Study 7
zip;dose;note;noise;y
007;1,50;=1+1;1;no
008;$2,25;-;0;no
009; ? ;"a;b";1;
010;-7,5;None;0;YES
011;8,125;@x;1;yes
Total;;;;
"""
SELECT = ["select", "t.csv", "--target", "y", "--quality", "correlation", "--rules", "r.fsc"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs links and devices")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(TABLE)
    Path("r.fsc").write_text("require zip, dose, note\ncount(features) <= 4\n")


@pytest.fixture
def cli(capsys):
    return lambda *args: (run(args), *capsys.readouterr())


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def errors(printed):
    return [line for line in printed.splitlines() if not line.startswith("note: t.csv")]


def test_the_reduced_table_keeps_every_row_and_cell(cli):
    code, _, err = cli(*SELECT, "--size", "3", "--write-table", "out.csv")
    assert code == 0
    assert Path("out.csv").read_text().splitlines() == [
        "zip;dose;note;y",
        "007;1,50;'=1+1;no",
        "008;$2,25;-;no",
        '009;? ;"a;b";',
        "010;-7,5;None;YES",
        "011;8,125;'@x;yes",
    ]
    assert "2 cell(s), first in 'note'" in err


def test_parquet_holds_the_values_and_reads_back(cli):
    assert cli(*SELECT, "--size", "3", "--write-table", "out.parquet")[0] == 0
    expected = fs.read_table("t.csv", "y").drop(columns="noise")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)

    expected.assign(note=["a\r=1", "=2", None, "-3", "b"]).to_parquet("in.parquet")
    assert cli("select", "in.parquet", *SELECT[2:], "--write-table", "out.csv")[0] == 0
    with Path("out.csv").open(newline="") as file:
        assert [row["note"] for row in csv.DictReader(file)] == ["a\r=1", "'=2", "", "-3", "b"]


def test_use_picks_the_set_and_output_saves_what_is_printed(cli):
    Path("r.fsc").write_text("forbid note")
    options = ["--size", "1", "--format=json", "--output", "r.json", "--write-table", "out.csv"]
    code, out, _ = cli(*SELECT, *options, "--use", "2")
    assert (code, Path("r.json").read_text()) == (0, out)
    assert list(fs.read_table("out.csv")) == [*json.loads(out)["sets"][1]["features"], "y"]

    code, out, err = cli(*SELECT, *options, "--sets", "9", "--use", "9")
    assert (code, json.loads(out)["stop"]) == (2, "exhausted")
    assert err.endswith("error: Set 9 was not found, so out.csv was not written.\n")


@posix
@pytest.mark.parametrize("option", ["--output", "--write-table", "--report"])
@pytest.mark.parametrize("name", ["t.csv", "in/../t.csv", "soft.csv", "hard.html", "here/r.fsc"])
def test_no_spelling_of_an_input_is_replaced(cli, option, name):
    Path("in").mkdir()
    Path("here").symlink_to(".")
    Path("soft.csv").symlink_to("t.csv")
    Path("hard.html").hardlink_to("r.fsc")
    before = contents()
    code, out, err = cli(*SELECT, option, name)
    assert (code, out, contents()) == (2, "", before)
    assert "would replace the input" in err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--output", "a.csv", "--write-table", "./a.csv"], "would replace --output"),
        (["--output", "a.json", "--checkpoint", "a.json"], "would replace the checkpoint"),
        (["--output", "."], "folder"),
        (["--output", "absent/r.json"], "missing or read-only"),
        (["--output", "t.csv/r.json"], "Name another place"),
        (["--output", "x" * 5000], "Name another place"),
        (["--write-table", "out.xlsx"], ".csv or .parquet"),
        (["--write-table", "out.csv", "--use", "4"], "--sets 4"),
        (["--write-table", "out.csv", "--use", "0"], "--use"),
        (["--use", "1"], "--write-table"),
        (["--attributes", "~$locked.xlsx"], "cannot be read"),
    ],
)
def test_a_bad_path_takes_one_line_before_the_search(cli, options, cause):
    code, out, err = cli(*SELECT, *options)
    assert (code, out, len(errors(err)), set(contents())) == (2, "", 1, {"t.csv", "r.fsc"})
    assert cause in err


@posix
def test_a_link_is_followed_a_mode_is_kept_and_a_pipe_is_left_alone():
    Path("t.csv").chmod(0o600)
    Path("link").symlink_to("t.csv")
    write_whole("link", b"new")
    assert Path("link").is_symlink()
    assert (Path("t.csv").read_bytes(), Path("t.csv").stat().st_mode & 0o777) == (b"new", 0o600)
    os.mkfifo("pipe")
    with pytest.raises(fs.Error, match="device"):
        write_whole("pipe", b"new")


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("option", ["--output", "--write-table"])
def test_a_full_disk_leaves_the_old_file(cli, monkeypatch, option):
    Path("old.csv").write_text("old")
    before = contents()
    monkeypatch.setattr(os, "fsync", no_space)
    code, out, err = cli(*SELECT, option, "old.csv")
    assert (code, contents()) == (2, before)
    assert "feature set" in out
    assert err.endswith("Cannot write old.csv: No space left on device. Name another place.\n")


def test_a_full_disk_under_a_library_takes_one_line(cli, monkeypatch):
    monkeypatch.setattr(fs.Problem, "alternatives", no_space)
    code, out, err = cli(*SELECT)
    assert (code, out) == (2, "")
    assert errors(err) == ["error: A file could not be used: No space left on device."]


def test_a_read_only_folder_takes_one_line(cli, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    message = "error: The folder . is missing or read-only. Name another place.\n"
    assert cli("demo", ".") == (2, "", message)


def test_kernels_compile_where_no_cache_can_be_written(monkeypatch):
    from numba.core import caching

    from fsconstraints.runtime.jit import kernel

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", no_space)
    assert kernel(lambda number: number + 1)(1) == 2


def test_a_missing_extra_takes_one_line(cli, monkeypatch):
    pd.DataFrame({"a": [1], "y": [0]}).to_parquet("t.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    for args in ([*SELECT, "--write-table", "o.parquet"], ["select", "t.parquet", *SELECT[2:]]):
        code, _, err = cli(*args)
        assert (code, err.count("\n")) == (2, 1)
        assert "pip install 'fsconstraints[parquet]'" in err


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--version >/dev/full", "No space left"),
        ("--help >/dev/full", "No space left"),
        ("--version >&-", "closed"),
        ("select - --target y <&-", "closed"),
        ("select - --target y --output t.csv <t.csv", "would replace the input"),
    ],
)
def test_a_bad_stream_takes_one_line(line, cause):
    command = ["sh", "-c", f'"$0" -m fsconstraints {line}', sys.executable]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert cause in done.stderr


def test_a_rules_file_is_found_in_the_home_folder(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "a.fsc").write_text("require b")
    problem = fs.Problem.from_function(["a", "b"], len, Path("~/a.fsc"))
    assert problem.check(["a"]) and not problem.check(["b"])
