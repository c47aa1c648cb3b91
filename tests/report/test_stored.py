"""Results as versioned records: saving, loading and checking them again."""

import copy
import gc
import json
import math
import pickle
import weakref
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fsconstraints as fs
from fsconstraints.cli.app import run
from fsconstraints.problem import origin

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "result_format_1.json"
RULES = "# Per patient.\nlet lab = {dose, level}\nfee: sum(cost) <= 0.7\nany(lab)\n"
COSTS = {"cost": {"dose": 0.4, "level": 0.3, "site": 0.1, "noise": 0.2}}


def table():
    row = np.arange(60)
    dose, site = (row * 7 % 11 + 8 * (row % 2)) / 4, np.array(["Señor", "b", "c"])[row % 3]
    level = np.where(row % 10 == 3, np.nan, row * 5 % 7 + 3 * (row % 2))
    columns = {"dose": dose, "level": level, "site": site, "noise": row * 3 % 13}
    return pd.DataFrame({**columns, "y": np.array(["no", "yes"])[row % 2]})


def problem(X=None, rules=RULES, attributes=COSTS, **options):
    return fs.Problem(table() if X is None else X, "y", rules, attributes, "correlation", **options)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_record_of_format_1_opens_whole():
    record, result = json.loads(FORMAT_1.read_text()), fs.load_result(FORMAT_1)
    assert result.to_dict() == record
    assert (result.origin["rules"], result.origin["seed"]) == (RULES.rstrip(), 7)
    assert result[0].cost == result[0].budgets[0].used == Fraction("0.5")
    assert result[0].features.support().tolist() == [True, False, True, False]
    recheck = problem().recheck(result)
    assert recheck.valid
    assert recheck.changed == {"data": False, "attributes": False, "rules": False}


def test_the_record_says_how_to_find_the_same_sets():
    result = problem(random_state=3).alternatives(2, (1, np.int64(2)), away_from=iter([["dose"]]))
    result.save("r.json")
    loaded = fs.load_result("r.json")
    assert (loaded.to_dict(), str(loaded)) == (result.to_dict(), str(result))
    then = loaded.origin
    assert (then["library_version"], then["seed"]) == (fs.__version__, 3)
    assert (then["options"]["away_from"], then["options"]["size"]) == ([["dose"]], [1, 2])
    again = problem(rules=then["rules"], random_state=then["seed"])
    assert again.alternatives(**then["options"]) == result


def test_a_black_box_keeps_its_effort_and_its_open_bound():
    box = fs.Problem.from_function(list("abcdefg"), len, lambda chosen: "a" in chosen)
    result = box.alternatives(1, 3, method="greedy", evaluations=3)
    result.save("r.json")
    loaded = fs.load_result("r.json")
    assert (loaded, loaded[0].bound, loaded.origin["data"]) == (result, math.inf, None)
    assert loaded.origin["predicates"] == ["predicate <lambda>"]
    assert loaded.origin["options"]["method"] == "greedy"


def test_digests_wait_for_their_first_use_and_then_the_table_is_let_go(monkeypatch):
    asked = problem()
    dataset = weakref.ref(asked._prepared.facts.dataset)
    with monkeypatch.context() as patch:
        patch.setattr(origin, "hashlib", None)
        result = asked.alternatives(2, 2)
        assert "feature sets" in str(result)
    pickled = pickle.dumps(result)
    assert b"pandas" not in pickled and b"Dataset" not in pickled
    assert pickle.loads(pickled).to_dict() == result.to_dict()
    del asked
    gc.collect()
    assert dataset() is None


def test_an_array_that_changes_before_saving_gets_no_false_digest():
    X = np.random.default_rng(0).normal(size=(30, 3))
    y = X[:, 0] > 0
    result = fs.Problem(X, y, quality="f").alternatives(1, 1)
    X[7, 1] += 1
    result.save("r.json")
    for each in (result, fs.load_result("r.json")):
        assert fs.Problem(X, y, quality="f").recheck(each).changed["data"] is None


def test_the_digest_sees_values_and_not_column_order_or_dtypes():
    result, X = problem().alternatives(1, 2), table()

    def changed(X, **options):
        return problem(X, **options).recheck(result).changed["data"]

    assert not changed(X.iloc[:, ::-1].astype({"noise": float, "site": "category"}))
    assert not changed(X.set_axis(X.index + 100), ignore="noise", holdout=0.2)
    apart = fs.Problem(X.drop(columns="y"), X.y.tolist(), RULES, COSTS, "correlation")
    assert not apart.recheck(result).changed["data"]
    for name, cell in {"dose": 1e-9, "level": np.nan, "site": "b", "y": "yes"}.items():
        assert changed(X.assign(**{name: [cell, *X[name][1:]]}))
    assert changed(X.replace({"site": {"b": "B"}}))
    assert changed(X.rename(columns={"dose": "level", "level": "dose"}))
    assert changed(X.assign(lists=[[1]] * len(X)), ignore="lists")


def test_sets_are_checked_against_new_rules_costs_and_columns():
    result = fs.load_result(FORMAT_1)
    dearer = problem(attributes={"cost": COSTS["cost"] | {"site": 0.35}}).recheck(result)
    assert [rule.label for rule in dearer.sets[0].broken] == ["fee"]
    assert dearer.changed == {"data": False, "attributes": True, "rules": False}
    assert problem(rules="forbid site").recheck(result).changed["rules"]
    assert problem(table().drop(columns="site")).recheck(result).sets[0].unusable == {
        "site": "missing"
    }
    constant = problem(table().assign(site="b")).recheck(result)
    assert not constant.valid
    assert "site is now constant" in str(constant)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[1, 2]", "not a saved result"),
        (b'{"sets": [], "error": "infeasible"}', "not a saved result"),
        (b"[" * 100_000, "not a saved result"),
        (pickle.dumps({"sets": []}), "not a saved result"),
        (b'{"format": "fsconstraints result", "format_version": 2}', "format version 2.*Upgrade"),
        (b'{"format": "fsconstraints result", "format_version": 1}', "damaged"),
    ],
    ids=range(6),
)
def test_other_files_are_refused(content, message):
    Path("r.json").write_bytes(content)
    with pytest.raises(fs.Error, match=message):
        fs.load_result("r.json")


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 1)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def test_a_damaged_record_is_refused_or_usable():
    record, asked, refused = json.loads(FORMAT_1.read_text()), problem(), 0
    for *path, last in places(record):
        for junk in (None, "x", [], {}, 10**400):
            part = damaged = copy.deepcopy(record)
            for key in path:
                part = part[key]
            part[last] = junk
            Path("r.json").write_text(json.dumps(damaged))
            try:
                result = fs.load_result("r.json")
            except fs.Error:
                refused += 1
            else:
                assert result.records() and len(asked.recheck(result).sets) == len(result)
    assert refused > 100


def test_saving_never_replaces_the_table_or_the_rules():
    Path("rules.json").write_text(RULES)
    result = problem(rules=Path("rules.json")).alternatives(1, 2)
    for name, cause in {"rules.json": "replace the input", "table.csv": "end in .json"}.items():
        with pytest.raises(fs.Error, match=cause):
            result.save(name)


def test_select_saves_and_check_rechecks(capsys):
    table().to_csv("t.csv", index=False)
    pd.DataFrame(COSTS).to_csv("a.csv")
    Path("r.fsc").write_text(RULES)
    inputs = ["t.csv", "--target", "y", "--attributes", "a.csv", "--quality", "correlation"]
    cheap = ["--cheapest", "cost", "--sets", "1", "--size", "2", "--within", "0.5"]
    assert run(["select", *inputs, "--rules", "r.fsc", *cheap, "--output", "r.json"]) == 0
    heading, first = (line.split() for line in capsys.readouterr().out.splitlines()[2:4])
    assert (heading[-2], float(first[-2])) == ("Cost", float(fs.load_result("r.json")[0].cost))

    check = ["check", *inputs, "--result", "r.json"]
    assert run(check) == 0
    assert "Data: the same. Attributes: the same. Rules: the same." in capsys.readouterr().out
    table()[1:].to_csv("t.csv", index=False)
    Path("r.fsc").write_text("require dose, level")
    assert run([*check, "--rules", "r.fsc", "--format=json"]) == 1
    answer = json.loads(capsys.readouterr().out)["recheck"]
    assert answer["changed"] == {"data": True, "attributes": False, "rules": True}
    assert not answer["sets"][0]["rules"][0]["kept"]


def test_the_record_has_the_share_held_out():
    assert problem(holdout=0.25).alternatives(1, 1).origin["options"]["holdout"] == 0.25
