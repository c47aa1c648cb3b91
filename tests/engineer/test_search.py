"""The evidence for formulas, their tuning, and whole searches."""

import numpy as np
import pytest
from engineer_support import noisy, sample_of, table

from fsconstraints.engineer import evolution, trees
from fsconstraints.engineer.baseline import LinearBaseline
from fsconstraints.engineer.merit import MeritScorer
from fsconstraints.engineer.notation import parse, show
from fsconstraints.engineer.refinement import improved, plainest
from fsconstraints.engineer.scaling import standard
from fsconstraints.engineer.search import FormulaSearch
from fsconstraints.engineer.sums import weighted_sums
from fsconstraints.engineer.tuning import tuned
from fsconstraints.runtime.clock import Clock


def test_tuning_finds_the_coefficients_and_adds_no_idle_ones():
    X = table()
    scorer = MeritScorer(sample_of(X, noisy(X.a / (X.b + 2 * X.c), 0.005)), [])
    found = tuned(parse("a / (b + c)"), scorer)
    assert trees.leaves(found) == ["a", "b", pytest.approx(2, abs=0.02), "c"]


@pytest.mark.parametrize(("noise", "expected"), [(1.0, "a / (b + 2)"), (0.001, "a / (b + 2.13)")])
def test_steps_and_digits_are_dropped_only_while_the_fit_is_level(noise, expected):
    X = table()
    scorer = MeritScorer(sample_of(X, noisy(X.a / (X.b + 2.13), noise / 10)), [])
    assert show(plainest(parse("(a + 0.00001) / (b + 2.13002)"), scorer, bool)) == expected


def test_a_column_that_only_stands_in_for_a_constant_is_replaced_by_one():
    X = table()
    scorer = MeritScorer(sample_of(X, noisy(np.tanh(3 * (X.a - X.b)))), [])
    assert show(plainest(parse("tanh(n0 * (a - b))"), scorer, bool)) == "tanh(3 * (a - b))"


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
    sample, found = sample_of(X, noisy(truth)), searched(X, noisy(truth)).terms
    assert abs(np.corrcoef(sample.block(found)[0], truth)[0, 1]) > 0.9999
    assert trees.columns(found[0]) == set("abcd") & set(text.replace("quadratic", "a"))


def searched(X, y):
    search = FormulaSearch(sample_of(X, y), 10, lambda trees: True, Clock(), 1)
    return search.run(np.random.default_rng(0))


def test_faint_bends_become_minor_terms_and_noise_does_not(monkeypatch):
    monkeypatch.setattr(evolution, "GENERATIONS", 1)
    X = table(1000, noise=12)
    bent = X.iloc[:, :10]
    y = (bent + 0.16 * abs(bent - 3)).sum(axis=1) + np.random.default_rng(1).normal(size=len(X))
    found = searched(X, y)
    strict, both = (
        set().union(*map(trees.columns, kind)) for kind in (found.terms, found.terms + found.minor)
    )
    assert strict < both <= set(bent)


def test_the_curves_stand_in_for_a_term_of_several_columns(monkeypatch):
    monkeypatch.setattr(evolution, "GENERATIONS", 1)
    X = table(500)
    found = searched(X, noisy(X.a / X.b, 0.3))
    assert found.terms == (parse("a / b"),)
    assert {"b"} in map(trees.columns, found.curves)
    assert all(len(trees.columns(tree)) == 1 for tree in found.curves)


def test_a_term_that_settles_the_target_gets_no_helpers(monkeypatch):
    monkeypatch.setattr(evolution, "GENERATIONS", 1)
    X = table(500)
    assert searched(X, noisy(X.a * X.b)) == ((parse("a * b"),), (), (), (), ())


def test_tuning_gives_no_formula_that_is_not_allowed():
    X = table()
    scorer, start = MeritScorer(sample_of(X, noisy(X.a / (X.b + 2))), []), parse("a / b")
    assert improved(start, scorer, bool) != start
    assert improved(start, scorer, lambda tree: False) == start
