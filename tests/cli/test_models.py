"""`--save-model` and `fsconstraints predict`."""

import doctest
import io
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fitted_support import mixed

import fsconstraints as fs
from fsconstraints.cli.app import run

X, TARGETS = mixed()
SELECT = ["select", "t.csv", "--target", "late", "--quality", "linear", "--size", "4"]
FRONTIER = ["frontier", "s.csv", "--target", "days", "--event", "died", "--quality", "linear"]
FRONTIER += ["--rules", "r.fsc", "--attributes", "a.csv", "--cost", "budget", "--holdout", "0.3"]


@pytest.fixture(autouse=True)
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = X.assign(late=TARGETS["two"].map({"bad": "Yes", "good": "No"}))
    table["owner"] = table["owner"].map({True: "yes", False: "no"})
    table.to_csv("t.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    survival = TARGETS["survival"]
    X.assign(days=survival.time, died=survival.event).to_csv("s.csv", index=False)
    Path("r.fsc").write_text("require owner\nbudget: sum(cost) <= 3")
    Path("a.csv").write_text("name,cost\nincome,2.5\ntown,3\nnoise,1\nowner,0\njoined,9\n")
    return lambda *args: (run(list(args)), *capsys.readouterr())


def names():
    return sorted(file.name for file in Path().glob("m*"))


def test_a_new_file_is_read_as_the_training_file_was(cli):
    Path("no.fsc").write_text("forbid noise")
    assert cli(*SELECT, "--sets", "1", "--rules", "no.fsc", "--save-model", "m")[0] == 0
    # Alone, these codes would be one number, and the dates and the 1,250 would be ambiguous.
    Path("new.csv").write_text(
        "id;joined;owner;town;income\n001;01/02/2020;YES;007;1,250\n=2;03/04/2020;no;07;\n"
    )
    code, out, _ = cli("predict", "m", "new.csv")
    scored = pd.read_csv(io.StringIO(out), sep=";", decimal=",", dtype={"id": str, "town": str})
    assert code == 0 and scored["id"].tolist() == ["001", "'=2"]
    assert list(scored)[5:] == [
        "predicted late",
        "probability of No",
        "probability of Yes",
        "points",
    ]
    model = fs.Problem(X, TARGETS["two"], quality="linear").model(fs.load_model("m").features)
    days = pd.to_datetime(["2020-02-01", "2020-04-03"])
    meant = pd.DataFrame({"joined": days, "owner": [1, 0], "town": ["007", "07"], "income": 1.25})
    meant.loc[1, "income"] = np.nan
    np.testing.assert_allclose(scored["probability of Yes"], model.predict_proba(meant)[:, 0])
    np.testing.assert_allclose(scored["points"], model.total_points(meant))
    assert (scored["predicted late"] == "Yes").tolist() == (model.predict(meant) == "bad").tolist()


def test_a_failure_to_predict_shows_the_notices_from_reading(cli):
    assert cli(*SELECT, "--sets", "1", "--save-model", "m")[0] == 0
    Path("new.csv").write_text("Monthly export\n\ntown,income,b\n1,2,1\n3,4,1\n5,6,1\n")
    code, _, err = cli("predict", "m", "new.csv")
    assert (code, err.count("above the header were skipped")) == (2, 1)


def test_a_champion_and_its_challengers_get_their_tables_and_scale(cli):
    scale = ["--base-score", "500", "--pdo", "40", "--good", "yes", "--round-points"]
    woe = [*SELECT[:-1], "2", "--coding", "woe", "--save-model", "m.model"]
    assert cli(*woe, *scale)[0] == 0
    ends = ("model", "points.csv", "summary.csv")
    assert names() == [f"m{tag}.{end}" for tag in ("-2", "-3", "") for end in ends]
    points, model = pd.read_csv("m.points.csv"), fs.load_model("m.model")
    assert "500 points are odds of 50 to 1 for Yes, and each 40 more" in points["bin"][0]
    assert points["points"].tolist() == model.points()["points"].tolist()
    assert cli("predict", "m.model", "t.csv", "--output", "p.csv")[0] == 0
    scored = pd.read_csv("p.csv", sep=";", decimal=",")
    exact = 500 + 40 * np.log2(scored["probability of Yes"] / scored["probability of No"] / 50)
    assert (scored["points"] % 1 == 0).all() and (scored["points"] - exact).abs().max() <= 1.5
    code, _, err = cli(*woe, "--sets", "2")
    assert code == 0 and "not from this run: m-3.model, m-3.points.csv, m-3.summary.csv" in err


def test_text_in_the_tables_stays_text(cli):
    Path("town.fsc").write_text("require town")
    assert cli(*SELECT, "--sets", "1", "--rules", "town.fsc", "--save-model", "m")[0] == 0
    assert "'=east" in pd.read_csv("m.points.csv")["bin"].tolist()


def test_several_targets_get_a_column_each(cli):
    pd.concat([X, TARGETS["several"]], axis=1).to_csv("two.csv", index=False)
    targets = ["--target", "fat", "--target", "water", "--quality", "linear", "--sets", "1"]
    assert cli("select", "two.csv", *targets, "--save-model", "m")[0] == 0
    scored = pd.read_csv(io.StringIO(cli("predict", "m", "s.csv")[1]), dtype=str)
    predicted = fs.load_model("m").predict(X)
    np.testing.assert_array_equal(
        scored[["predicted fat", "predicted water"]].map(float), predicted
    )
    assert set(pd.read_csv("m.summary.csv")["target"]) == {"fat", "water"}


def test_a_frontier_gives_each_panel_with_its_ratios_and_gain(cli):
    code, out, _ = cli(*FRONTIER, "--save-model", "m.model", "--format", "json")
    found = json.loads(out)
    points, alone = found["frontier"]["sets"], found["frontier"]["held_out"]
    assert code == 0 and alone["forced"] == ["owner"] and len(points) > 2
    assert found["frontier"]["metric"] == "Fall in BIC"
    problem = fs.Problem(X, TARGETS["survival"], quality="linear", holdout=0.3)
    tested = problem.held_out([["owner"], *(point["features"] for point in points)]).sets
    for point, score in zip(points, tested[1:], strict=True):
        assert point["holdout"] == pytest.approx(score.value)
        assert point["gain"] == pytest.approx(score.value - tested[0].value)
        assert point["gain_low"] <= point["gain"] <= point["gain_high"]
        model = fs.load_model(f"m-cost-{point['cost']:g}.model")
        ratios = [row["hazard_ratio"] for row in found["coefficients"][f"{point['cost']:g}"]]
        assert list(model.features) == point["features"]
        assert ratios == model.summary()["hazard_ratio"].tolist()
    assert cli("predict", "m-cost-2.5.model", "s.csv")[1].split("\n")[0].endswith(",risk score")


def test_a_frontiers_report_recommends_the_best_set_within_the_budget(cli):
    code, out, _ = cli(*FRONTIER, "--save-model", "m.model", "--report", "page.html")
    assert code == 0 and "Hazard ratios" in out and "Search score" not in out
    assert fs.load_model("m.model").features == fs.load_model("m-cost-2.5.model").features
    page = Path("page.html").read_text(encoding="utf-8")
    assert "The set costs 2.5" in page and "Hazard ratios in the set of each cost" in page


@pytest.mark.parametrize(
    ("job", "file", "text"),
    [
        ("scorecard", "card-3.points.csv", "-1 (special)"),
        ("panel", "panel.html", "bilirubin 2 against 0.5"),
        ("sensors", "sensors.html", "nm_850, nm_898, nm_930, nm_974, nm_1038"),
        ("feeds", "feeds.html", "The set costs 45"),
    ],
)
def test_the_commands_of_each_guide_run(cli, job, file, text, monkeypatch):
    monkeypatch.setattr("fsconstraints.problem.sections.detail._RESAMPLES", 2)
    page = (Path(__file__).parents[2] / "docs" / f"guide-{job}.md").read_text(encoding="utf-8")
    (_, making), *blocks = re.findall(r"(?ms)^```(.+?)\n(.*?)^```$", page)
    exec(doctest.script_from_examples(making), {})
    for info, body in blocks:
        if name := info.partition(" file=")[2]:
            Path(name).write_text(body)
        elif info == "sh":
            assert cli(*shlex.split(body.replace("\\\n", ""))[1:])[0] == 0
    assert text in Path(file).read_text(encoding="utf-8")
    if job == "panel":
        scored = pd.read_csv("scored.csv")
        assert scored.groupby("died")["risk score"].mean().diff().iloc[1] > 0.5


def test_a_command_gives_each_warning_once(cli):
    table = pd.read_csv("s.csv")
    table.assign(noise=~table["died"] & (table.index % 2 == 0)).to_csv("s.csv", index=False)
    for _ in range(2):
        code, out, err = cli(*FRONTIER, "--save-model", "m")
        assert code == 0 and "The set (" in out and err.count("separates the outcomes") == 1
    fs.Problem(X, TARGETS["two"], quality=fs.Linear("woe")).model(["town"]).save("w")
    X.assign(town="Atlantis").to_csv("new.csv", index=False)
    assert cli("predict", "w", "new.csv")[2].count("Atlantis") == 1


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([*SELECT, "--save-model", "t.csv"], "would replace the input"),
        ([*SELECT, "--save-model", "s.csv"], "exists and is not"),
        ([*SELECT, "--save-model", "nowhere/m"], "is missing"),
        ([*SELECT, "--save-model", "mine"], "mine-2.points.csv, which it did not write"),
        ([*SELECT, "--save-model", "m", "--output", "m.points.csv"], "would replace --output"),
        ([*FRONTIER, "--save-model", "mine"], "mine-cost-7 exists and is not"),
        ([*SELECT[:4], "--quality", "model", "--model", "knn", "--save-model", "m"], "neighbours"),
        ([*SELECT, "--pdo", "40"], "--pdo needs --save-model"),
        ([*SELECT[:4], "--pdo", "40", "--save-model", "m"], "needs --quality linear"),
        ([*SELECT, "--pdo", "0", "--save-model", "m"], "above 0"),
        ([*SELECT, "--good", "fine", "--save-model", "m"], "not 'fine'"),
        ([*SELECT, "--round-points", "--save-model", "m"], "needs --coding woe"),
        ([*FRONTIER, "--pdo", "40", "--save-model", "m"], "two classes"),
        ([*FRONTIER, "--report", "page.pdf"], "must end in .html"),
        (["predict", "t.csv", "s.csv"], "is not a set's saved model"),
    ],
)
def test_what_would_fail_is_refused_before_the_search(cli, args, message, monkeypatch):
    for search in ("alternatives", "frontier"):
        monkeypatch.setattr(fs.Problem, search, lambda *_, **__: pytest.fail("It searched."))
    for name in ("mine-2.points.csv", "mine-cost-7"):
        Path(name).write_text("my own notes")
    code, _, err = cli(*args)
    assert code == 2 and message in err and names() == ["mine-2.points.csv", "mine-cost-7"]


def test_predict_names_what_is_wrong_and_replaces_no_input(cli):
    fs.Problem(X, TARGETS["number"], quality="linear").model(["income", "town"]).save("m")
    Path("new.csv").write_text("income,twon\n1,west\n")
    assert "'town'" in cli("predict", "m", "new.csv")[2]
    assert "replace the input" in cli("predict", "m", "s.csv", "--output", "s.csv")[2]


def test_names_and_levels_in_another_case_are_found_and_new_levels_are_named(cli):
    fs.Problem(X, TARGETS["number"], quality="linear").model(["income", "town"]).save("m")
    Path("new.csv").write_text("Income,TOWN\n1,west\n1,WEST.\n1,Oslo\n1,007\n")
    code, out, err = cli("predict", "m", "new.csv")
    west, shouted, new, commonest = pd.read_csv(io.StringIO(out))["predicted spend"]
    assert code == 0 and west == shouted != new == commonest
    assert "reads 'WEST.' as 'west'" in err and "not seen in training: 'Oslo'." in err


def test_a_word_among_numbers_gets_only_advice_that_predict_takes(cli):
    Path("no.fsc").write_text("forbid noise")
    assert cli(*SELECT, "--sets", "1", "--rules", "no.fsc", "--save-model", "m")[0] == 0
    table = pd.read_csv("t.csv", sep=";", dtype=str)
    table.loc[3, "income"] = "pending"
    table.to_csv("t.csv", sep=";", index=False)
    assert "--categorical" in cli(*SELECT)[2]
    code, _, error = cli("predict", "m", "t.csv")
    assert code == 2 and "Line 5" in error and "--missing" in error and "--categorical" not in error
    assert cli("predict", "m", "t.csv", "--missing", "pending")[0] == 0


def test_a_word_in_the_second_table_gets_the_advice_that_select_takes(cli):
    table = pd.read_csv("t.csv", sep=";", dtype=str)
    table.loc[3, "income"] = "pending"
    table.to_csv("later.csv", sep=";", index=False)
    code, _, error = cli(*SELECT, "--psi-against", "later.csv")
    assert code == 2 and "later.csv" in error and "--categorical" in error


def test_a_word_among_numbers_gets_the_advice_that_acquire_takes_in_training(cli):
    table = pd.read_csv("t.csv", sep=";", dtype=str)
    table.loc[3, "income"] = "pending"
    table.to_csv("t.csv", sep=";", index=False)
    code, _, error = cli("acquire", "t.csv", "--target", "late")
    assert code == 2 and "Line 5" in error and "--categorical" in error
