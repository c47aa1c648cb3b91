"""Each query against trying every set."""

import itertools
import random

import numpy as np
import pandas as pd
import pytest
from brute import Brute, random_problem

import fsconstraints as fs
from fsconstraints.core.errors import Source
from fsconstraints.dsl.evaluate import broken
from fsconstraints.runtime.clock import Clock

SEEDS = range(40)


def case(seed):
    problem = random_problem(seed, 7, table=seed % 4 == 3)
    size = random.Random(seed).choice([2, 3, (1, 3), (2, 4)])
    return problem, size, Brute(problem, size).values


def sets_obeying(problem, size, sources):
    """Every set that obeys these of the rules, among which the size may be."""
    question = problem._prepared.at(size, Clock())
    rules = [rule for rule in question.rules if rule.source in sources]
    assert len(rules) == len(sources)
    everything = (fs.FeatureSet(problem.catalog, m) for m in range(1, 2 ** len(problem.catalog)))
    return [features for features in everything if not broken(rules, features)]


def assert_forces(problem, size, reason, name, inside):
    def forces(rules):
        return all((name in s) == inside for s in sets_obeying(problem, size, rules))

    assert reason.minimal
    assert forces(reason.rules)
    assert not any(forces(set(reason.rules) - {rule}) for rule in reason.rules)


def top(values, keep):
    return max((value for s, value in values.items() if keep(s)), default=None)


@pytest.mark.parametrize("seed", SEEDS)
def test_forced(seed, monkeypatch):
    if seed % 3 == 0:
        monkeypatch.setattr("fsconstraints.explain.forced._WIDE", 0)
    problem, size, values = case(seed)
    if not values:
        with pytest.raises(fs.Infeasible):
            problem.forced(size)
        return
    forced = problem.forced(size)
    assert set(forced.required) == frozenset.intersection(*values)
    assert set(forced.excluded) == set(problem.catalog.names) - frozenset.union(*values)
    assert not forced.undecided
    for inside, reasons in ((True, forced.required), (False, forced.excluded)):
        for name, reason in reasons.items():
            assert_forces(problem, size, reason, name, inside)
    assert len(forced.to_frame()) == len(forced.required) + len(forced.excluded)


@pytest.mark.parametrize("seed", SEEDS)
def test_why_not_and_substitutes(seed):
    problem, size, values = case(seed)
    for name in problem.catalog.names[:3] if values else ():
        why, swaps = problem.why_not(name, size), problem.substitutes(name, size)
        having = top(values, lambda s, name=name: name in s)
        if having is None:
            assert why.verdict == swaps.verdict == "excluded"
            assert_forces(problem, size, why.reason, name, False)
            continue
        assert name in why.selection.features
        assert why.loss == pytest.approx(max(values.values()) - having, abs=1e-8)
        if all(name in s for s in values):
            assert (swaps.verdict, swaps.options) == ("required", ())
            assert_forces(problem, size, swaps.reason, name, True)
            continue
        banned = {name}
        for option in swaps.options:
            assert option.loss == pytest.approx(having - top(values, banned.isdisjoint), abs=1e-8)
            assert name in option.removed
            banned |= set(option.added)
        ended = not swaps.options[-1].added or top(values, banned.isdisjoint) is None
        assert swaps.proven
        assert len(swaps.options) == 3 or ended


@pytest.mark.parametrize("seed", SEEDS)
def test_impact(seed):
    problem, size, values = case(seed)
    if not values:
        with pytest.raises(fs.Infeasible):
            problem.impact(size)
        return
    check = problem.check
    for row in problem.impact(size):
        problem.check = lambda names, row=row: [r for r in check(names) if r != row.rule]
        looser = Brute(problem, size).values
        assert (row.pruned, row.exact) == (pytest.approx(1 - len(values) / len(looser)), True)
        if row.unfitted:
            assert (row.cost, "forbid" in row.rule.text) == (None, True)
        else:
            cost = max(looser.values()) - max(values.values())
            assert (row.cost, row.proven) == (pytest.approx(cost, abs=1e-8), True)


@pytest.mark.parametrize("seed", range(80))
def test_implied_rules_can_all_go_and_no_other_can(seed):
    problem = random_problem(seed, 6, table=seed % 4 == 3)
    review, sources = problem.review(), {rule.source for rule in problem._prepared.question.rules}
    size = (1, len(problem.catalog))
    valid = sets_obeying(problem, size, sources)
    assert review.valid == bool(valid)
    if valid:
        kept = sources - {implied.rule for implied in review.implied}
        assert sets_obeying(problem, size, kept) == valid
        for rule in {rule.source for rule in problem._prepared.bound.rules} & kept - set(
            review.unchecked
        ):
            assert sets_obeying(problem, size, kept - {rule}) != valid
        for rule, by in review.implied:
            assert sets_obeying(problem, size, by) == sets_obeying(problem, size, {rule, *by})


@pytest.mark.parametrize("seed", SEEDS)
def test_an_audit_agrees_with_check_and_its_items_add_up(seed):
    problem = random_problem(seed, 6, table=seed % 4 == 3)
    for names in itertools.combinations(problem.catalog.names, 3):
        audit = problem.audit(names)
        clashes, numbers = problem.quality.clashes, problem.catalog.set(names).numbers
        clash = clashes is not None and clashes.among(numbers).any()
        added = [Source("the quality fcbf keeps redundant features apart")] * int(clash)
        assert audit.broken == [*problem.check(names), *added]
        for row in audit.rules:
            assert row.slack is None or row.slack >= -1e-12 or not row.kept
            assert all(sum(i.amount for i in u.items) == u.used for u in row.limits if u.items)


def test_rules_that_are_lifted_together_keep_their_own_costs():
    rules = [f"not (x{j} and x{j + 1})" for j in range(11)]
    scores = np.arange(12.0) ** 2

    def best(kept):
        return fs.Problem.from_scores(scores, rules=kept).best(4).quality

    costs = [best(rules[:j] + rules[j + 1 :]) - best(rules) for j in range(11)]
    assert 0 < np.count_nonzero(costs) < 11
    impact = fs.Problem.from_scores(scores, rules=rules).impact(4)
    assert [row.cost for row in impact] == pytest.approx(costs)


def test_a_shared_fee_is_its_own_item():
    attributes = pd.DataFrame({"cost": [1.1, 2, 4], "kit": ["A", "A", "B"], "fee": [5, 5, 7]})
    rules = "sum(cost) + sum(fee, by(kit)) <= 8\nfor g in by(kit): any(g)"
    scores = pd.Series([1, 2, 3], list("abc"))
    problem = fs.Problem.from_scores(scores, None, rules, attributes.set_index(scores.index))
    budget, kits, size = problem.audit(["a", "b"], size=(1, 3)).rules
    items = [(item.name, float(item.amount), item.shared) for item in budget.limits[0].items]
    assert items == [("a", 1.1, False), ("b", 2, False), ("A", 5, True)]
    assert (budget.kept, float(budget.slack)) == (False, -0.1)
    assert (kits.broken_groups, size.kept, size.slack) == (("B",), True, 1)


def test_a_review_shows_expansions_and_correlated_pairs():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(50, 3)) @ rng.normal(size=(3, 300))).add_prefix("x")
    rules = 'any("x29?")\ncorrelation(features) <= 0.9'
    review = fs.Problem(X, X.x0.to_numpy(), rules, quality="correlation").review()
    assert review.expansions[0].groups == [("", [f"x29{i}" for i in range(10)])]
    strengths = X.corr().abs().to_numpy()[np.triu_indices(300, 1)]
    (found,) = review.correlations
    assert (found.n_pairs, found.complete) == ((strengths > 0.9).sum(), True)
    assert [pair[2] for pair in found.pairs] == pytest.approx(-np.sort(-strengths)[:1000], abs=1e-6)


def test_forbidden_columns_are_reported_as_unfitted_and_nothing_is_refitted(monkeypatch):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)), columns=list("abcd"))
    problem = fs.Problem(X, X.a + X.b, "forbid a\nnot b", quality="correlation")
    monkeypatch.setattr("fsconstraints.problem.facts.fit_quality", None)
    assert [why.unfitted for why in problem.forced().excluded.values()] == [True, False]
    assert "excluded before fitting" in str(problem.why_not("a"))
    forbid, soft = problem.impact(1)
    assert (forbid.unfitted, forbid.cost, soft.unfitted) == (True, None, False)
    assert soft.cost > 0.3


def test_what_the_time_limit_cuts_short_is_not_called_proven():
    rng = np.random.default_rng(0)
    pairs = rng.uniform(size=(300, 300))
    problem = fs.Problem.from_scores(rng.uniform(size=300) / 100, pairs, "not x0")
    answer = problem.why_not("x1", 40, time_limit=1)
    assert not answer.exchange.proven
    assert "time limit" in str(answer)
    assert not problem.impact(40, time_limit=1)[0].proven
