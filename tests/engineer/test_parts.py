"""Trees, their text, and each part of the search."""

import random

import numpy as np
import pytest
import sympy
from engineer_support import noisy, sample_of, table

import fsconstraints as fs
from fsconstraints.engineer import evolution, trees
from fsconstraints.engineer.algebra import simplified, to_sympy
from fsconstraints.engineer.evolution import Breeder
from fsconstraints.engineer.gate import network_errors
from fsconstraints.engineer.merit import LinearBaseline, MeritScorer
from fsconstraints.engineer.notation import parse, show
from fsconstraints.engineer.refinement import tuned
from fsconstraints.engineer.scaling import standard
from fsconstraints.engineer.search import FormulaSearch, weighted_sums
from fsconstraints.engineer.trees import TreeEvaluator, tidy
from fsconstraints.evaluation.network import NetworkStack
from fsconstraints.runtime.clock import Clock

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


def test_tidying_and_algebra_keep_the_values():
    values = dict(zip(NAMES, np.random.default_rng(0).uniform(1, 2, (9, 20)), strict=True))
    for tree in random_trees(150):
        expected = np.broadcast_to(TreeEvaluator(values)(tree), 20)
        if (np.abs(expected) < 1e6).all() and "e+22" not in show(tree):
            for other in (tidy(tree), simplified(tree)):
                assert np.broadcast_to(TreeEvaluator(values)(other), 20) == pytest.approx(expected)
    assert show(simplified(parse("a * b / a * c"))) == "b * c"
    assert sympy.latex(to_sympy(parse("a / b^2"))) == r"\frac{a}{b^{2}}"


def test_a_shared_subexpression_is_computed_once(monkeypatch):
    calls = []
    monkeypatch.setitem(trees.OPERATORS, "/", lambda a, b: calls.append(1) or a / b)
    evaluate = TreeEvaluator({"a": np.array([6.0]), "b": np.array([3.0])})
    assert [evaluate(parse(text))[0] for text in ("a / b + a", "(a / b)^2")] == [8, 4]
    assert len(calls) == 1


def test_breeding_is_seeded_and_leaves_the_global_generator_alone():
    state = random.getstate()
    first, second = (Breeder("ab", np.random.default_rng(1)) for _ in range(2))
    assert first.children(first.random_trees(9), 20) == second.children(second.random_trees(9), 20)
    assert random.getstate() == state


def test_patterns_ignore_constants_and_count_once_a_tree():
    population = {"2 * a / (b + 3)": 1.0, "log(a / b)": 2.0, "c * d + d * c": 9.0, "a * c": 1.0}
    population |= {"sqrt(c * a)": 0.5}
    mined = evolution.mined({parse(text): weight for text, weight in population.items()}, 5)
    assert list(map(show, mined)) == ["a / b", "a * c"]


def test_tuning_finds_the_coefficients_and_adds_no_idle_ones():
    X = table()
    scorer = MeritScorer(sample_of(X, noisy(X.a / (X.b + 2 * X.c), 0.005)), [])
    found = tuned(parse("a / (b + c)"), scorer)
    assert trees.leaves(found) == ["a", "b", pytest.approx(2, abs=0.02), "c"]


def test_the_useful_candidate_ranks_first_and_survives():
    X = table(low=-1, high=1)
    scorer = MeritScorer(sample_of(X, noisy(X.a * X.b)), [])
    importance = evolution.Evolution(scorer, np.random.default_rng(0)).run(
        [parse("a * b"), parse("c * d")], Clock()
    )
    assert show(max(importance, key=importance.get)) == "a * b"
    assert len(importance) == evolution.POPULATION


def test_evolution_finds_a_product_without_seeds():
    X = table(noise=0, low=-1, high=1)
    scorer = MeritScorer(sample_of(X, noisy(X.a * X.b)), [])
    importance = evolution.Evolution(scorer, np.random.default_rng(0)).run([], Clock())
    assert show(evolution.mined(importance, 1)[0]) == "a * b"


def test_training_stops_once_the_ranking_settles(monkeypatch):
    X, epochs = table(), []
    search = evolution.Evolution(MeritScorer(sample_of(X, X.a * X.b), []), np.random.default_rng(0))
    monkeypatch.setattr(NetworkStack, "epoch", lambda *args: epochs.append(1))
    search.settled_importance()
    assert len(epochs) == evolution._TIMES + 1 < evolution._ROUNDS


def test_equal_tables_get_equal_errors_and_a_better_one_less():
    X = table(200, low=-1, high=1).to_numpy(np.float32)
    Y = X[:, :1] * X[:, 1:2] * 3
    tables = np.array([np.c_[X, column] for column in (0 * Y, 0 * Y, Y)])
    errors = network_errors(tables, Y, 150, 2, np.random.default_rng(0), Clock()).mean(axis=1)
    assert errors[0] == pytest.approx(errors[1], rel=1e-3) and errors[2] < errors[0] / 2


@pytest.mark.parametrize("kind", ["even", "uneven", "classes"])
def test_evidence_is_calibrated_on_noise(kind):
    rng = np.random.default_rng(0)
    design, block = rng.normal(size=(5, 300)), standard(rng.normal(size=(4000, 300)) ** 3)
    noise = rng.normal(size=(300, 1)) * (np.exp(design[:1].T) if kind == "uneven" else 1)
    Y = np.eye(3)[rng.integers(3, size=300)] if kind == "classes" else noise / noise.std()
    assert (LinearBaseline(design, Y).evidence(block) > 4).mean() <= np.exp(-4)


def test_a_weighted_sum_has_the_true_weights():
    X = table()
    found = weighted_sums(sample_of(X, 4 * X.a - 2 * X.b + X.c), [], lambda trees: True)
    assert list(map(show, found)) == ["a - 0.5 * b + 0.25 * c"]


@pytest.mark.parametrize(
    ("low", "text"),
    [(1, "a / b"), (0, "(a - b) / (c - d)"), (-1, "a * b"), (-1, "a * b * c"), (0, "quadratic")],
)
def test_known_formulas_are_recovered_among_ten_noise_columns(low, text, monkeypatch):
    monkeypatch.setattr(evolution, "GENERATIONS", 1)
    X = table(500, noise=10, low=low, high=low + 2)
    truth = 1 / (5 * X.a + 8 * X.a**2) if text == "quadratic" else X.eval(text)
    sample = sample_of(X, noisy(truth))
    found = FormulaSearch(sample, 10, lambda trees: True, Clock(), 1).run(
        np.random.default_rng(0), False
    )[1]
    assert abs(np.corrcoef(sample.block(found)[0], truth)[0, 1]) > 0.9999
    assert trees.columns(found[0]) == set("abcd") & set(text.replace("quadratic", "a"))
