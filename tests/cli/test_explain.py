import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

from fsconstraints.cli.app import app, run
from fsconstraints.core.errors import OutOfTime
from fsconstraints.problem import Problem, facts

RULES = 'require a\nfee: sum(cost) <= 6\nany("?")\nforbid d\n'


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 5)), columns=list("abcde"))
    X.assign(y=X @ [1, 3, 2, 0, 0.5]).to_csv("t.csv", index=False)
    Path("a.csv").write_text("feature,cost\na,1\nb,2\nc,3\nd,1\ne,9.5\n")

    def cli(command, options="", rules=RULES, as_json=True):
        Path("r.fsc").write_text(rules)
        args = f"{command} t.csv --target y --attributes a.csv --rules r.fsc --quality f {options}"
        code = run(args.split() + ["--format=json"] * as_json)
        out = capsys.readouterr().out
        return code, json.loads(out) if as_json else out

    return cli


def test_check_reviews_the_rules(cli):
    code, found = cli("check")
    assert (code, found["review"]["feasible"]) == (0, True)
    assert found["review"]["expansions"][0]["groups"][0]["features"] == list("abcde")
    assert [implied["rule"]["line"] for implied in found["review"]["implied"]] == [3]
    code, text = cli("check", rules=RULES + "e", as_json=False)
    assert code == 1
    assert "in r.fsc:2 from 6 to 10.5" in text


def test_check_tests_a_set(cli):
    code, found = cli("check", "--set a,b")
    assert (code, found["audit"]["rules"][1]["slack"]) == (0, 3)
    code, text = cli("check", "--set a,e", as_json=False)
    assert (code, text.splitlines()[0]) == (1, "The set (a, e) breaks 1 of 4 rules.")
    assert [cli("check", f"--set {names}")[0] for names in ("zz", ",")] == [2, 2]


@pytest.mark.parametrize(
    ("rules", "fitted"), [(RULES, "correlation"), ("forbid where(quality < 1)", "f")]
)
def test_check_fits_the_quality_only_if_a_rule_reads_it(cli, monkeypatch, rules, fitted):
    asked, fit = [], facts.fit_quality
    monkeypatch.setattr(facts, "fit_quality", lambda q, *more: asked.append(q) or fit(q, *more))
    assert cli("check", rules=rules)[0] == 0
    assert asked == [fitted]


def test_explain_answers_each_question(cli):
    options = (
        "--conflict --forced --impact --why-not e --substitutes b --count --valid-sets 2 "
        "--sample 2 --near-best 0.5 --frontier cost --stability 2 --cross-validate 2"
    )
    keys = [word[2:].replace("-", "_") for word in options.split() if word.startswith("--")]
    code, found = cli("explain", f"--size 2 {options}")
    assert (code, list(found)) == (0, [*keys, "notices"])
    assert list(found["forced"]["excluded"]) == ["d", "e"]
    assert found["why_not"]["repairs"][0]["changes"][0]["new"] == 10.5
    assert found["substitutes"]["options"][0]["added"] == ["c"]
    assert found["count"]["value"] == 2
    assert "in: c; out: b" in cli("explain", f"--size 2 {options}", as_json=False)[1]
    assert list(cli("explain")[1]) == ["forced", "impact", "notices"]


def test_conflicts_exit_with_one_and_list_repairs(cli):
    code, found = cli("explain", "--conflict --size 2 --sets 2 --tau 1 --over all")
    assert (code, found["conflict"]["repairs"][0]["text"]) == (1, "lower tau from 1 to 0.5")
    code, found = cli("select", "--size 4")
    assert (code, found["error"]) == (1, "infeasible")
    assert "lower the size from 4 to 3" in [repair["text"] for repair in found["repairs"]]


def test_a_question_that_runs_out_of_time_loses_no_other_answer(cli, monkeypatch):
    def late(*_, **__):
        raise OutOfTime("Late.")

    monkeypatch.setattr(Problem, "forced", late)
    code, found = cli("explain", "--forced --count")
    assert (code, list(found)) == (3, ["count", "notices"])
    assert "No answer to --forced. Late." in found["notices"]


@pytest.mark.parametrize("question", ["why-not", "substitutes"])
def test_a_question_is_answered_for_each_feature(cli, question):
    key = question.replace("-", "_")
    alone = {name: cli("explain", f"--{question} {name}")[1][key] for name in "bc"}
    assert cli("explain", f"--{question} b --{question} c")[1][key] == alone


def test_no_repeated_option_is_dropped(capsys):
    refused = 0
    for name, command in typer.main.get_command(app).commands.items():
        for option in command.params:
            if option.param_type_name == "option" and not (option.multiple or option.is_flag):
                assert run([name, option.opts[0], "1", f"{option.opts[0]}=2"]) == 2
                assert f"{option.opts[0]} is given 2 times" in capsys.readouterr().err
                refused += 1
                if refused % 4 == 0:
                    break
    assert refused > 20
    assert run(["select", "t.csv", "--day-first", "--month-first"]) == 2
    assert "--day-first or --month-first is given" in capsys.readouterr().err
