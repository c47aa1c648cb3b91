"""Trees, their text and their algebra."""

import numpy as np
import pytest
import sympy

import fsconstraints as fs
from fsconstraints.engineer import trees
from fsconstraints.engineer.algebra import to_sympy
from fsconstraints.engineer.evolution import Breeder
from fsconstraints.engineer.notation import parse, show
from fsconstraints.engineer.trees import TreeEvaluator, tidy

NAMES = ["a", "log", "Lot Area", "7", "not", "a`b\\", "x.1", "größe", "new\nline"]


def random_trees(count):
    rng = np.random.default_rng(0)
    numbers = [-2.5, 0.1, 3.0, 1e-7, -1e22]
    for tree in Breeder(NAMES, rng).random_trees(count):
        yield trees.filled(tree, {"x.1": float(rng.choice(numbers))})


def test_what_is_printed_parses_to_the_same_tree():
    for tree in random_trees(300):
        assert parse(show(tree)) == tree


def test_brackets_stand_only_where_they_are_needed():
    for text in ["(a - b) / (c - d)", "a - (b - c)", "1 / (a * (a + 0.625))", "(-2)^2 * log(a)^2"]:
        assert show(parse(text)) == text


@pytest.mark.parametrize(
    "text", ["__import__('os')", "exp(a)", "a ** 2", "a^3", "1e999", "", "a b", "a+" * 300 + "a"]
)
def test_other_text_is_refused(text):
    with pytest.raises(fs.Error, match="formula"):
        parse(text)


def test_tidying_keeps_the_values():
    values = dict(zip(NAMES, np.random.default_rng(0).uniform(1, 2, (9, 20)), strict=True))
    for tree in random_trees(150):
        expected = np.broadcast_to(TreeEvaluator(values)(tree), 20)
        if (np.abs(expected) < 1e6).all() and "e+22" not in show(tree):
            assert np.broadcast_to(TreeEvaluator(values)(tidy(tree)), 20) == pytest.approx(expected)
    assert sympy.latex(to_sympy(parse("a / b^2"))) == r"\frac{a}{b^{2}}"


def test_a_shared_subexpression_is_computed_once(monkeypatch):
    calls = []
    monkeypatch.setitem(trees.OPERATORS, "/", lambda a, b: calls.append(1) or a / b)
    evaluate = TreeEvaluator({"a": np.array([6.0]), "b": np.array([3.0])})
    assert [evaluate(parse(text))[0] for text in ("a / b + a", "(a / b)^2")] == [8, 4]
    assert len(calls) == 1
