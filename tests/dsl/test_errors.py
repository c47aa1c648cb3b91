"""Each error's place, message and suggestion, and how rules files are read."""

import pickle
import random

import pytest
from dsl_support import Table, bound, valid
from random_rules import random_case

import fsconstraints as fs
from fsconstraints.core.errors import Error
from fsconstraints.dsl import RuleError, limits, load


def table():
    return Table(
        ["age", "sex", "glucose", "Lot Area", "net-gain"],
        cost=[1, 2, 3, 4, None],
        fee=[1, 2, 3, 3, 3],
        group=["A", "A", "B", "B", "B"],
    )


def errors(rules, facts=None):
    with pytest.raises(RuleError) as caught:
        bound(rules, facts or table())
    return caught.value.diagnostics


ERRORS = [
    ("count(features) = 3", "=", "'=='"),
    ("core = {age}", "=", "let core ="),
    ("age && sex", "&&", "'and'"),
    ("age || sex", "||", "'or'"),
    ("age AND sex", "AND", "'and'"),
    ("NOT age", "NOT", "'not'"),
    ("!age", "!", "'not'"),
    ("age => sex", "=>", "'->'"),
    ("age <- sex", "<-", "'->'"),
    ("count(features) \u2264 3", "\u2264", "'<='"),
    ("age \u2013> sex", "\u2013", "'-'"),
    ("if age then sex", "if", "->"),
    ("requires age", "requires", "'require'"),
    ("Forbid age", "Forbid", "'forbid'"),
    ("require: age", ":", "colon"),
    ("age, sex", ",", "braces"),
    ("age; sex", ";", "line of its own"),
    ("age // why", "//", "'#'"),
    ("age @ sex", "@", "backticks"),
    ("require Lot Area", "Lot Area", "`Lot Area`"),
    ("require 1stFloor", "1stFloor", "`1stFloor`"),
    ("forbid net-gain", "net-gain", "`net-gain`"),
    ("forbid 7", "7", "`7`"),
    ("forbid in", "in", "`in`"),
    ("forbid not", "not", "`not`"),
    ("forbid Soil_*", "*", "quotes"),
    ('forbid "age', '"age', "never closed"),
    ("any({age, sex)", "{", "'}'"),
    ("any(age]", "]", "brackets match"),
    ("age ->", "->", "stops short"),
    ("for g by(group): any(g)", "by", "for g in family"),
    ("sum(fee) <= 1,000", ",", "thousands"),
    ("sum(fee) <= $9", "$", "currency"),
    ("sum(fee) / 2 <= 9", "/", "no division"),
    ("forbid where(missing > 30%)", "%", "0.3"),
    ("age xor sex xor glucose", "xor", "exactly one"),
    ("age <-> sex <-> glucose", "<->", "together"),
    ("age or sex xor glucose", "xor", "brackets"),
    ("any(age | sex - glucose)", "-", "brackets"),
    ("age -> glucse", "glucse", "'glucose'"),
    ("cuont(age) <= 1", "cuont(age)", "'count'"),
    ("any()", "any()", "any(group)"),
    ('forbid "Soil_*"', '"Soil_*"', "matches no column"),
    ("forbid /^x/", "/^x/", "matches no column"),
    ("forbid /(/", "/(/", "not a valid regex"),
    ("count(by(/a/)) <= 1", "/a/", "one capture"),
    ("age > 50", "age > 50", "columns, not rows"),
    ('sex == "F"', 'sex == "F"', "columns, not rows"),
    ("forbid where(age > 50)", "age", "columns, not rows"),
    ("{age, sex} -> glucose", "{age, sex}", "any({age, sex}) or all({age, sex})"),
    ("let x = {age}\nx", "x", "any(x) or all(x)"),
    ("age | sex", "age | sex", "'or'"),
    ('"Lot Area" -> age', '"Lot Area"', "`Lot Area`"),
    ("features <= 3", "features", "count(features)"),
    ("count(features)", "count(features)", "Compare"),
    ("any(by(group))", "by(group)", "family, not a group"),
    ("for g in {age}: any(g)", "{age}", "not a family"),
    ("for g in by(group): any(g | sx)", "sx", "'sex'"),
    ("for g in []: any(g | sx)", "sx", "'sex'"),
    ("cost <= 9", "cost", "sum(cost)"),
    ("sum(cots) <= 9", "cots", "'cost'"),
    ("sum(cost) <= 9", "cost", "no value for `net-gain`"),
    ("sum(group) <= 9", "group", "not a number"),
    ("sum(fee, by(group)) <= 9", "fee", "differs within the group 'A'"),
    ("forbid where(group == A)", "A", '"A"'),
    ('forbid where(fee < "3")', '"3"', "without quotes"),
    ("forbid where(fee)", "fee", "not a test"),
    ("forbid where(corr(agee) > 0.5)", "agee", "'age'"),
    ("age * sex <= 1", "age * sex", "constant"),
    ("prefer age: sex", "age", "not a constant"),
    ("let age = {sex}", "age", "is a column"),
    ("let x = {age}\nlet x = {sex}", "x", "twice"),
    ("any(x)\nlet x = {age}", "x", "before its let"),
    ("let x = 3", "3", "not a number"),
    ("for g in [age]: let x = g", "let x = g", "line of its own"),
    ("require y", "y", "the target"),
    ("let x = {row_id}\nany(x)", "x", "ignored"),
    ("age -> correlation(features) <= 0.7", "correlation(features)", "rule of its own"),
    ("vif(features) >= 2", "vif(features)", "upper limit"),
    ("correlation(features) <= 70", "70", "between 0 and 1"),
    ("correlation(features, kendall) <= 0.7", "kendall", "spearman"),
    ("vif(features) <= 0.5", "0.5", "never below 1"),
    ("count(features) <= 1e999999999", "1e999999999", "too many digits"),
    ("forbid /(a{999}){999}/", "/(a{999}){999}/", "repeat counts"),
]


@pytest.mark.parametrize(("text", "marked", "says"), ERRORS, ids=[case[0] for case in ERRORS])
def test_error(text, marked, says):
    (error,) = errors(text)
    assert error.text[error.column - 1 :][: error.length] == marked
    assert says in f"{error.message} {error.suggestion}"
    assert error.suggestion


def test_all_errors_come_at_once_and_none_twice(tmp_path):
    path = tmp_path / "clinic.fsc"
    lines = ["any({age", "require agee, sx", "let x = {age sex}", "any(x)", "age &&", "forbid z"]
    path.write_text("\n".join(lines))
    assert [error.line for error in errors(path)] == [1, 2, 2, 3, 5, 6]
    assert str(errors(path)[2]) == (
        f"{path}:2:15: error: no column is named 'sx'\n"
        "  2 | require agee, sx\n"
        "    |               ^^ Did you mean 'sex'?"
    )
    with pytest.raises(RuleError) as caught:
        load(path).check_syntax()
    assert [error.line for error in caught.value.diagnostics] == [1, 3, 5]
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_the_caret_stays_in_place_and_control_characters_stay_text():
    (error,) = errors("`年\x1b` -> zzz", Table(["年\x1b"]))
    assert str(error).splitlines()[1] == "  1 | `年\\x1b` -> zzz"
    assert str(error).splitlines()[2].startswith("    | " + " " * 12 + "^^^")


def test_a_user_attribute_may_not_hide_a_built_in_one():
    facts = Table("ab", quality=[1, 2])
    assert len(valid("a", facts)) == 2
    assert "built-in" in errors("sum(quality) > 1", facts)[0].message


@pytest.mark.parametrize(
    "text", ["sum(missing) < 1", "correlation(features) < 0.5", "vif(features) < 5"]
)
def test_a_refusal_by_the_facts_gets_a_place(text):
    def refuse(*_):
        raise Error("There is no table.")

    facts = table()
    facts.missing = facts.association = facts.vif = refuse
    (error,) = errors(f"age\n{text}", facts)
    assert (error.line, error.suggestion) == (2, "There is no table.")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_as_editors_save_them(tmp_path, encoding, newline):
    path = tmp_path / "rules.fsc"
    text = "# Größe\nrequire\u00a0größe\n\nforbid \u201cx_*\u201d\n"
    path.write_bytes(text.replace("\n", newline).encode(encoding))
    facts = Table(["größe", "x_1"])
    assert valid(path, facts) == {frozenset(["größe"])}
    assert [rule.source.line for rule in bound(path, facts).rules] == [2, 4]


def test_what_is_not_rules_is_refused(tmp_path):
    (tmp_path / "big.fsc").write_bytes(b"#" * (limits.TEXT + 1))
    for rules, message in [
        ("my rules/heart.fsc", "Path"),
        (tmp_path / "absent.fsc", "Cannot read"),
        (tmp_path, "Cannot read"),
        (tmp_path / "big.fsc", "bytes"),
        ("#" * (limits.TEXT + 1), "characters"),
        ({"a": 1}, "not dict"),
    ]:
        with pytest.raises(Error, match=message):
            load(rules)


@pytest.mark.parametrize("rules", [None, "", " \n", "# nothing", []])
def test_no_rules(rules):
    assert bound(rules).rules == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("not " * 3000 + "age", "nested"),
        ("x: " * 3000 + "age", "nested"),
        ("for g in [age, sex]: " * 30 + "any(g)", "expand"),
        ("age * " + " * ".join(["1e39"] * 9) + " < 1", "digits"),
    ],
    ids=["not", "label", "for", "product"],
)
def test_limits(text, message):
    assert message in errors(text)[0].message


def test_length_is_not_depth():
    assert len(valid(" + ".join(["a"] * 3000) + " > 1")) == 8


def test_a_slow_regex_ends_binding(monkeypatch):
    monkeypatch.setattr(limits, "PATTERN_SECONDS", 0.05)
    (error,) = errors("forbid /^(a|aa)+$/\n" * 9, Table(["a" * 70 + "!"]))
    assert "runs for more than" in error.message


def test_too_many_members_end_binding(monkeypatch):
    monkeypatch.setattr(limits, "MEMBERS", 5)
    (error,) = errors("any(features - age)\nany(features - sex)\nany(features - glucose)")
    assert error.line == 2


def test_damaged_rules_bind_or_give_located_errors():
    refused = 0
    for seed in range(600):
        rng = random.Random(seed)
        names, attributes, text = random_case(rng, 5, whole_set=True)
        start, other = rng.randrange(len(text)), rng.randrange(len(text))
        text = text[:start] + text[other : other + rng.randrange(9)] + text[start + seed % 9 :]
        try:
            bound(text, Table(names, **attributes.to_dict("list")))
        except RuleError as error:
            refused += 1
            assert all(d.text == text.split("\n")[d.line - 1] for d in error.diagnostics)
            assert "^" in str(error)
    assert refused > 300


def test_the_hint_for_a_name_with_spaces_includes_its_unit():
    with pytest.raises(fs.RuleError, match=r"write `Body Mass \(g\)`"):
        fs.Problem.from_scores({"Body Mass (g)": 1}, rules="require Body Mass (g)")
