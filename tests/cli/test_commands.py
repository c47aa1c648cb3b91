import csv
import io
import json
import os
import re
import runpy
import signal
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

import fsconstraints as fs
from fsconstraints.cli.app import run
from fsconstraints.runtime.clock import progress

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "fsconstraints"]
SELECT = ["select", "t.csv", "--target", "y", "--quality", "correlation"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = zip("000000111111", "000001011111", "010101010101", "000000111111", strict=True)
    Path("t.csv").write_text("good,weak,noise,y\n" + "".join(",".join(r) + "\n" for r in rows))


@pytest.fixture
def cli(capsys):
    def cli(*args, rules=None):
        if rules is not None:
            Path("r.fsc").write_text(rules)
            args = [*args, "--rules", "r.fsc"]
        code = run(args)
        out, err = capsys.readouterr()
        return code, out, re.sub(r"Compiling kernels.*\n", "", err)  # Only a first run says it.

    return cli


def features(out):
    return [found["features"] for found in json.loads(out)["sets"]]


def test_select_in_each_format(cli):
    Path("a.csv").write_text("feature;cost\nnoise;0,1\nweak;0,2\ngood;0,25\n")
    args = [*SELECT, "--attributes", "a.csv", "--size", "2", "--sets", "2"]
    code, out, err = cli(*args, "--format", "json", rules="fee: sum(cost) <= 0.3")
    answer = json.loads(out)
    assert (code, features(out), answer["stop"]) == (0, [["weak", "noise"]], "exhausted")
    assert answer["sets"][0]["budgets"] == [{"name": "fee", "used": 0.3, "limit": 0.3, "line": 1}]
    assert err.splitlines() == [f"note: {notice}" for notice in answer["notices"]]

    _, out, _ = cli(*args, "--format", "csv")
    rows = csv.DictReader(io.StringIO(out))
    assert [row["features"] for row in rows] == ["good;weak", "good;noise"]

    _, out, _ = cli(*args)
    assert out.startswith("2 feature sets for classification, by correlation.")
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("options", "best"),
    [
        ([], ["good"]),
        (["--ignore", "good"], ["weak"]),
        (["--ignore", "good,weak"], ["noise"]),
        (["--away-from", "good", "--away-from", "weak"], ["noise"]),
    ],
)
def test_options_reach_the_search(cli, options, best):
    assert features(cli(*SELECT, "--size", "1..1", "--format=json", *options)[1])[0] == best


def test_a_stray_word_stops_the_run_unless_its_column_is_ignored(cli):
    Path("t.csv").write_text("ticket,a,y\n11,1,0\n12,2,0\nPC 13,7,1\n14,8,1\n")
    code, _, err = cli(*SELECT)
    assert code == 2
    assert "t.csv: Line 4 has 'PC 13'" in err
    assert features(cli(*SELECT, "--ignore", "ticket", "--format=json")[1]) == [["a"]]


def test_a_conflict_names_its_rules(cli):
    code, out, err = cli(*SELECT, "--format", "json", rules="require good\nany({weak})\nnot good\n")
    assert code == 1
    assert [rule["line"] for rule in json.loads(out)["conflict"]] == [1, 3]
    assert "r.fsc:3: not good" in err


def test_syntax_errors_come_before_the_table_is_read(cli):
    code, out, err = cli("select", "absent", "--target", "y", "--format=json", rules="\na and and")
    assert code == 2
    assert err.startswith("r.fsc:2:")
    assert json.loads(out)["diagnostics"][0]["line"] == 2


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["selcet"], "selcet"),
        (["select", "t.csv"], "--target"),
        (["select", "\x1b[2J.csv", "--target", "y"], r"\x1b[2J.csv"),
        ([*SELECT, "--sets", "many"], "--sets"),
        ([*SELECT, "--size", "4-8"], "4..8"),
        ([*SELECT, "--solver", "gurobi"], "cpsat"),
        ([*SELECT, "--tau", "7"], "tau"),
        ([*SELECT, "--rules", "absent.fsc"], "absent.fsc"),
        (["demo", "t.csv"], "another folder"),
    ],
)
def test_bad_input_gives_one_line(cli, args, cause):
    code, out, err = cli(*args)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err


@pytest.mark.parametrize("command", ["select", "explain", "frontier", "automl", "acquire"])
def test_a_failure_shows_the_notices_from_reading(cli, command):
    Path("t.csv").write_text(Path("t.csv").read_text() + "Total,6,6,6\n")
    Path("a.csv").write_text("feature,cost\ngood,1\nweak,2\n")
    args = command, "t.csv", "--target", "y", "--attributes", "a.csv", "--format", "json"
    code, out, err = cli(*args, rules="sum(cost) <= 2")
    (notice,) = json.loads(out)["notices"]
    assert "sums up the table" in notice
    assert (code, err.count(notice)) == (2, 1)
    assert json.loads(cli("select", "none.csv", *args[2:])[1])["notices"] == []


def test_out_of_time_and_progress(cli, monkeypatch):
    def slow(*_, **__):
        progress.info("Searching")
        progress.warning("This takes long.")
        raise fs.OutOfTime("No set yet.")

    monkeypatch.setattr(fs.Problem, "alternatives", slow)
    assert cli(*SELECT) == (3, "", "This takes long.\nerror: No set yet.\n")


def test_an_interrupted_search_still_prints_its_sets(cli, monkeypatch):
    search = fs.Problem.alternatives
    monkeypatch.setattr(
        fs.Problem, "alternatives", lambda *a, **k: replace(search(*a, **k), stop="interrupted")
    )
    code, out, _ = cli(*SELECT, "--size", "1", "--format=json")
    assert (code, features(out)[0]) == (130, ["good"])


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe and SIGINT")
def test_ctrl_c_while_reading():
    os.mkfifo("pipe")
    child = subprocess.Popen([*COMMAND, "select", "pipe", "--target", "y"], stderr=subprocess.PIPE)
    with Path("pipe").open("w"):  # This returns once the child has opened its end.
        child.send_signal(signal.SIGINT)
    assert (child.communicate(timeout=60)[1], child.returncode) == (b"", 130)


@pytest.mark.skipif(os.name != "posix", reason="needs a broken pipe")
def test_a_closed_pipe_gives_one_line():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, "--version"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert done.returncode == 141
    assert done.stderr == b"error: The output could not be written: Broken pipe.\n"


def test_a_crash_does_not_exit_as_if_the_rules_could_not_be_met():
    code = "from fsconstraints.cli import app, main; app.run = lambda _: 1 / 0; main()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.returncode == 4
    assert "ZeroDivisionError" in done.stderr


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "fsconstraints", "select", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--away-from" in done.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "rich.console", "lark", "pydantic"}


def test_the_demo_obeys_its_rules_and_keeps_edits(cli):
    code, out, err = cli("demo", "my demo", "--format", "json")
    sets = json.loads(out)["sets"]
    assert code == 0 and len(sets) > 1
    assert all(s["budgets"][0]["used"] <= 12 and s["holdout"] > 0.9 for s in sets)
    assert "fsconstraints select 'my demo/breast_cancer.csv' --target diagnosis" in err
    measured, proven = cli("demo", "my demo")[1].split("by gain")
    assert "by auto" in measured and "optimal" not in measured and "optimal" in proven

    rules = Path("my demo/rules.fsc")
    edited = rules.read_text().replace("# require", "require").replace("# prefer", "prefer")
    rules.write_text(edited)
    code, _, err = cli("demo", "my demo")
    assert (code, rules.read_text()) == (1, edited)
    assert "require radius_mean, area_mean" in err


def test_the_first_example(capsys):
    result = runpy.run_path(str(ROOT / "examples" / "first_selection.py"))["result"]
    assert len(result) == 3
    assert all("alcohol" in s.features and s.budgets[0].used <= 16 for s in result)
    assert "(178, 4)" in capsys.readouterr().out


def test_every_export_exists():
    assert all(getattr(fs, name) for name in fs.__all__)
    assert not hasattr(fs, "absent")


def test_the_wheel_lists_every_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = {
        ".".join(path.parent.relative_to(ROOT).parts).removeprefix("fsconstraints.")
        for top in ("fsconstraints", "dsl", "rl")
        for path in (ROOT / top).rglob("*.py")
    }
    listed = project["tool"]["setuptools"]["packages"]
    assert {name.removeprefix("fsconstraints.") for name in listed} == packages
    assert project["project"]["version"] == fs.__version__
