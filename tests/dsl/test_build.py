"""The Python builder and the printer."""

import functools
import operator
import pickle
import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from dsl_support import Table, bound, valid
from random_rules import random_case

from fsconstraints.core.errors import Error, Source
from fsconstraints.dsl import RuleError, load
from fsconstraints.dsl import build as r
from fsconstraints.dsl.printer import show

a, b, c = map(r.feature, "abc")
cost = r.attribute("cost")


def trees(rules):
    program = load(rules)
    program.check_syntax()
    return [entry.node for entry in program.entries]


BUILT = {
    "a or b and not c": a | b & ~c,
    "(a or b) and c": (a | b) & "c",
    "(a and b) xor c": (a & b) ^ c,
    "(a xor b) xor c": a ^ b ^ c,
    "(a -> b) -> c": a >> b >> c,
    "(a <-> b) <-> c": a.iff(b).iff(c),
    "a - (b + c) * 2 >= -0.1": a - (b + c) * 2 >= -0.1,
    "0.3 * a < 0.0000001": np.float32(0.3) * a < 1e-7,
    "a + b != 1.25": a + b != Fraction(5, 4),
    "(count(a) <= 1) == b": (r.count("a") <= Decimal(1)) == b,
    'require a, {b, `7`}, "x_*"': r.require("a", ["b", 7], r.glob("x_*")),
    r"forbid /a\/\d/ | (features - {a, b})": (r.forbid(r.regex(r"a/\d") | r.features - {"b", "a"})),
    'any(where(cost < 2 and group == "A"))': r.any(
        r.where((cost < 2) & (r.attribute("group") == "A"))
    ),
    "all({a, b}) or none(c) or together({})": r.all("a", "b") | r.none(c) | r.together([]),
    "cap: sum(cost) + sum(-cost, by(group)) <= 9": r.label(
        "cap", r.sum("cost") + r.sum(-cost, r.by("group")) <= 9
    ),
    "a needs {b, c} & where(corr(y) > 0.5)": r.needs(a, r.group(b, c) & r.where(r.corr("y") > 0.5)),
    "prefer -1: a": r.prefer(-1, "a"),
    "correlation(features, spearman) <= 0.7": r.correlation(method="spearman") <= 0.7,
    "vif({a, b}) < 5": r.vif(["a", "b"]) < 5,
    "for g1 in [a, {b, c}]: g1 needs g": r.for_each(
        r.family("a", ["b", "c"]), lambda g: r.needs(g, "g")
    ),
    "for g in by(x): for g1 in by(z): any(g & g1)": r.for_each(
        r.by("x"), lambda g: r.for_each(r.by("z"), lambda h: r.any(g & h))
    ),
}


@pytest.mark.parametrize("text", BUILT)
def test_built_rules_are_the_trees_of_their_text(text):
    assert str(BUILT[text]) == text
    assert trees(text) == [BUILT[text].node]


def test_any_name_can_be_built():
    rng = random.Random(0)
    pieces = [*"`\\nr\n\r\"'#/ \t*{,.7é\u00b2\u0301\u2028\u201c\x00", "not", "features", "a"]
    for _ in range(500):
        name = "".join(rng.choices(pieces, k=rng.randrange(5)))
        rule = r.label(name, r.require(name))
        assert valid(rule, Table([name, "other"])) == {
            frozenset([name]),
            frozenset([name, "other"]),
        }
        for built in (rule, r.forbid(r.glob(name), r.regex(name + "."))):
            assert trees(built) == [built.node]


def test_random_rules_print_back_to_the_same_tree_and_mostly_can_be_met():
    met = 0
    for seed in range(200):
        names, attributes, text = random_case(random.Random(seed), 6, whole_set=seed % 2)
        assert trees("\n".join(map(show, trees(text)))) == trees(text)
        met += any(valid(text, Table(names, **attributes.to_dict("list"))))
    assert met > 140


def test_built_rules_mix_with_text_and_survive_pickling():
    rules = ["let core = {a, b}", pickle.loads(pickle.dumps(r.label("one", r.count("core") == 1)))]
    assert bound(rules).rules[0].source == Source("one: count(core) == 1", label="one")
    assert len(valid([*rules, r.predicate(lambda features: "c" in features, "has c")])) == 4


def test_a_long_reduction_stays_flat():
    assert len(valid(functools.reduce(operator.or_, [a, b] * 600))) == 12
    assert len(valid(sum([a, b] * 600) > 600)) == 4


def test_errors_in_built_rules_have_a_caret_but_no_line():
    with pytest.raises(RuleError) as caught:
        bound(r.require("zzz"))
    assert str(caught.value).startswith("error: no column is named 'zzz'\n   | require zzz\n")


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: a and b, "& | ~"),
        (lambda: 1 <= r.count(a) <= 2, "low <= x"),
        (lambda: a * float("nan"), "finite"),
        (lambda: a * Fraction(1, 3), "decimal"),
        (lambda: a & None, "NoneType"),
        (lambda: r.require(None), "NoneType"),
        (lambda: r.regex("a\\"), "not a regex"),
        (lambda: r.label("x", "a -> b"), "built rule"),
        (lambda: load(functools.reduce(operator.xor, [a] * 3000)), "nested"),
    ],
)
def test_misuse(misuse, message):
    with pytest.raises(Error) as caught:
        misuse()
    assert message in str(caught.value)
