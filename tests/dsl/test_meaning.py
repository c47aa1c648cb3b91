"""What each construct means, against plain Python on every subset."""

from fractions import Fraction

import pytest
from dsl_support import Table, bound, subsets, valid

from fsconstraints.core.errors import Error, Source
from fsconstraints.dsl import bind_units, load
from fsconstraints.dsl.evaluate import bonus, broken, budgets
from fsconstraints.dsl.logic import Needs


def table(**options):
    return Table(
        cost=[0.1, 0.2, 0.29, 0.57],
        fee=[5, 5, 2, 0],
        group=["A", "A", "B", None],
        tags=["x;y", "x", " y ; z", None],
        delay=[1, None, 3, 3],
        **options,
    )


TRUTHS = {
    "a": lambda a, b, c, d: a,
    "not not a": lambda a, b, c, d: a,
    "not a and b": lambda a, b, c, d: (not a) and b,
    "a or b and c or d": lambda a, b, c, d: a or (b and c) or d,
    "(a or b) and c": lambda a, b, c, d: (a or b) and c,
    "a xor not b": lambda a, b, c, d: a == b,
    "(a xor b) xor c": lambda a, b, c, d: (a + b + c) % 2,
    "a or b -> c and d": lambda a, b, c, d: not (a or b) or (c and d),
    "a -> b -> c": lambda a, b, c, d: not a or not b or c,
    "(a -> b) -> c": lambda a, b, c, d: (a and not b) or c,
    "a xor b -> c": lambda a, b, c, d: a == b or c,
    "a -> b <-> c": lambda a, b, c, d: (not a or b) == c,
    "not a + b >= 2": lambda a, b, c, d: not (a and b),
    "a + 2 * b - c * 3 > -1": lambda a, b, c, d: a + 2 * b - 3 * c > -1,
    "a - b - c == -1": lambda a, b, c, d: a - b - c == -1,
    "a - (b - c) == 2": lambda a, b, c, d: a and c and not b,
    "a - a + 0 * b + 2 * 3 == 6": lambda a, b, c, d: True,
    "a <= b": lambda a, b, c, d: not a or b,
    "(a and b) + any({c, d}) != 1": lambda a, b, c, d: (a and b) == (c or d),
    "1 < count(features) <= 3": lambda *x: sum(x) in (2, 3),
    "count(a, b, a) == 1": lambda a, b, c, d: a != b,
    "any({a, b}) and none({c, d})": lambda a, b, c, d: (a or b) and not c and not d,
    "all(a, b)": lambda a, b, c, d: a and b,
    "together({a, b, c})": lambda a, b, c, d: a == b == c,
    "all({}) and none({}) and together({}) and not any({})": lambda *x: True,
    "require a, {b, c}": lambda a, b, c, d: a and b and c,
    "forbid a, {b, c}": lambda a, b, c, d: not (a or b or c),
    "{a, b} needs {c, d}": lambda a, b, c, d: not (a or b) or (c and d),
    "sum(cost, {a, b}) == 0.3": lambda a, b, c, d: a and b,
    "sum(cost, {c, d}) <= 0.85": lambda a, b, c, d: not (c and d),
    "sum(100 * cost - fee) > 50": lambda a, b, c, d: 5 * a + 15 * b + 27 * c + 57 * d > 50,
    "sum(-cost * fee) >= -1e0": lambda a, b, c, d: 50 * a + 100 * b + 58 * c <= 100,
    "sum(fee, by(group)) <= 5": lambda a, b, c, d: 5 * (a or b) + 2 * c <= 5,
    "count(by(tags)) == 2": lambda a, b, c, d: (a or b) + (a or c) + c == 2,
    "count([{a, b}, {b, c}]) == 1": lambda a, b, c, d: (a or b) != (b or c),
    "for g in by(group): any(g)": lambda a, b, c, d: (a or b) and c,
    "for a in [b, c]: any(a)\nnot a": lambda a, b, c, d: b and c and not a,
    "for g in [a, b]: for h in [c, d]: g needs h": lambda a, b, c, d: not (a or b) or (c and d),
    "for g in []: any(g)": lambda *x: True,
    "let x = {a,  # first\n b,\n}\none: count(x) == 1": lambda a, b, c, d: a != b,
    "let f = by(group)\nlet k = f\nfor g in k: all(g)": lambda a, b, c, d: a and b and c,
    "correlation({a, c, d}) <= 0.3": lambda a, b, c, d: not (c and d),
    "correlation({a, c, d}) < 0.3": lambda a, b, c, d: not (d and (a or c)),
    "0.2 >= correlation(features, spearman)": lambda a, b, c, d: not (c and d),
    "for g in [{a, b}, {c, d}]: correlation(g) <= 0.2": lambda a, b, c, d: not (c and d),
    "vif(features - d) <= 2": lambda a, b, c, d: not (a and b and c),
    "vif(features) < 2": lambda *x: sum(x) < 2,
}


@pytest.mark.parametrize("text", TRUTHS)
def test_truth_table(text):
    expected = {s for s in subsets("abcd") if TRUTHS[text](*(name in s for name in "abcd"))}
    assert valid(text, table()) == expected


def members(group, facts):
    (rule,) = bound(f"require {group}", facts).rules
    return {facts.catalog.names[j] for j in rule.conditions[0].members}


@pytest.mark.parametrize(
    ("group", "expected"),
    [
        ("features - a - {b}", "cd"),
        ("{a, b} & {b, c}", "b"),
        ("{a} & {c}", ""),
        ("a | b | (features - {a, b, c})", "abd"),
        ("where(cost < 0.29)", "ab"),
        ("where(cost <= 0.29)", "abc"),
        ("where(0.29 < cost)", "d"),
        ("where(0.1 < cost <= 0.29)", "bc"),
        ("where(cost > -1 and fee >= 5 or fee == 0)", "abd"),
        ("where(cost > fee)", "d"),
        ("where(cost + 0.2 == 0.3)", "a"),
        ('where(group == "A")', "ab"),
        ("where(group != 'A' and not blank(group))", "c"),
        ('where(not group == "A")', "cd"),
        ("where(cost > 100)", ""),
        ('where(tags == "y")', "ac"),
        ('where(tags == "x;y")', "a"),
        ("where(delay != 1 or blank(delay))", "bcd"),
        ('where(delay == "3")', "cd"),
        ("where(not blank(delay) and delay * 2 > 0)", "acd"),
        ("where(quality >= 0.2)", "cd"),
        ("where(missing > 0.2)", "a"),
        ("where(corr(y) == 0.3)", "b"),
    ],
)
def test_group(group, expected):
    assert members(group, table()) == set(expected)


def test_a_glob_matches_whole_names_and_a_regex_is_searched():
    facts = Table(["x_1", "x_22", "ax_1", "X_3", "t [C]", "a/b"])
    assert members('"x_*"', facts) == {"x_1", "x_22"}
    assert members('"?_?"', facts) == {"x_1", "X_3"}
    assert members('"t [C]"', facts) == {"t [C]"}
    assert members(r"/x_\d$/", facts) == {"x_1", "ax_1"}
    assert members(r"/\//", facts) == {"a/b"}
    (rule,) = bound(r"for g in by(/^(\w+)_/): any(g)", facts).rules
    assert rule.groups == ("X", "ax", "x")


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("count", "count"),
        ("order", "order"),
        ("Sepal.Length", "Sepal.Length"),
        ("größe", "größe"),
        ("年齢", "年齢"),
        ("आयु", "आयु"),
        ("not", "`not`"),
        ("7", "`7`"),
        ("a # b", "`a # b`"),
        ("cafe\u0301", "caf\u00e9"),
        ("Lot\u00a0Area", "`Lot Area`"),
    ],
)
def test_awkward_names(name, written):
    assert members(written, Table([name, "other"])) == {name}


def test_an_empty_computed_value_fails_every_comparison():
    facts = table()
    facts.steps[1] = float("nan")
    assert members("where(quality >= 0 or quality < 0)", facts) == set("acd")


def test_quality_is_fitted_once_without_the_plainly_forbidden():
    facts = table()
    text = "let weak = where(quality < 0.1)\nforbid weak\nlet leak = {d}\nno: forbid leak\nnot c\n"
    rules = bound(text + "for g in [b]: forbid g\nsum(quality) > 0", facts)
    assert facts.fits == [{1, 3}]
    assert rules.unfitted == {1, 3}
    assert [rule.source.line for rule in rules.rules] == [2, 4, 5, 6, 7]


def test_a_column_named_quality_is_not_the_attribute():
    facts = Table(["quality", "x"])
    assert bound("forbid quality", facts).unfitted == {0}
    assert facts.fits == []


def test_left_out_columns_are_skipped_unless_spelled_out():
    facts = table(left_out="a")
    for group in ["features", '"?"', "/./", "where(not cost < 0)"]:
        assert members(group, facts) == set("bcd")
    assert members('"a*"', facts) == set()
    assert members("a", facts) == {"a"}
    assert bind_units("by(group)", load(None), facts) == ({1}, {2})
    assert valid("require a\ncount(features) <= 1", facts) == {frozenset("a")}


def test_named_follows_let_but_not_forbid():
    text = "let x = {a}\nlet z = x | b\nlet w = {c}\nforbid w, d\nany(z)"
    assert bound(text).named == {0, 1}


def test_a_feature_that_cannot_be_selected_needs_no_number():
    assert frozenset("ac") in valid("sum(delay) <= 4\nforbid b", table())
    assert frozenset("cd") not in valid("sum(delay) <= 4", table(left_out="b"))


def test_forbidding_what_is_no_feature_is_harmless():
    assert valid('let leaks = {y, a}\nforbid leaks, row_id, "row_*"') == set(subsets("bcd"))


def test_needs_keeps_its_order_of_purchase():
    assert bound("a needs {b, c}").rules[0].conditions == (Needs({0}, {1, 2}),)


def test_a_source_is_the_statement_as_written():
    (rule,) = bound("# note\n\n  cap:  count({a,\n b}) <= 1  # why").rules
    assert rule.source == Source("cap:  count({a,\n b}) <= 1", 3, None, "cap")


def test_preferences_add_up_and_break_nothing():
    facts = table()
    rules = bound("prefer -0.02: a\nfor g in by(group): prefer 0.1: any(g)", facts)
    assert rules.rules == ()
    assert [preference.group for preference in rules.preferences] == ["", "A", "B"]
    assert bonus(rules.preferences, facts.catalog.set(["a", "c"])) == Fraction("0.18")


def test_predicates_are_checked_with_the_other_rules():
    def short(features):
        return len(features) < 2

    facts = table()
    rules = bound(["require d", short], facts).rules
    found = broken(rules, facts.catalog.set(["a", "b"]))
    assert [rule.source.text for rule in found] == ["require d", "predicate short"]


def test_budgets_are_the_upper_limits_on_attributes():
    facts = table()
    text = """
        lab: sum(cost) + sum(fee, by(group)) <= 20
        9 > sum(fee) >= 1
        for g in by(group): sum(cost, g) <= 1
        count(features) <= 3
        a -> sum(cost) <= 2
    """
    rules = bound(text, facts).rules
    assert [(b.name, b.used, b.limit) for b in budgets(rules, facts.catalog.set(["a", "b"]))] == [
        ("lab", Fraction("5.3"), 20),
        ("sum(fee)", 10, 9),
        ("sum(cost, g) (A)", Fraction("0.3"), 1),
        ("sum(cost, g) (B)", 0, 1),
    ]
    assert [(t.label, t.weight) for t in rules[0].conditions[0].left.terms] == [("A", 5), ("B", 2)]


def test_expansions_show_what_patterns_and_families_stood_for():
    rules = bound('let x = "[ab]"\nfor g in by(group): any(g - where(fee < 3))', table())
    assert [(e.source.line, e.text, e.groups) for e in rules.expansions] == [
        (1, '"[ab]"', (("", {0, 1}),)),
        (2, "by(group)", (("A", {0, 1}), ("B", {2}))),
        (2, "where(fee < 3)", (("", {2, 3}),)),
    ]


def test_units_are_features_of_a_group_or_groups_of_a_family():
    program = load("let core = {a, b}")
    assert bind_units("features - core", program, table()) == ({2}, {3})
    assert bind_units("[core, d, {}]", program, table()) == ({0, 1}, {3})
    for text, message in [("cor", "'core'"), ("{}", "no features"), ("require a", "not a group")]:
        with pytest.raises(Error, match=message):
            bind_units(text, program, table())
