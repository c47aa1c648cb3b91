"""Random buyers under random rules, against brute force and the plain evaluator."""

import itertools
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from acquire_support import COSTS, patients
from random_rules import random_case

import fsconstraints as fs
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import Needs
from fsconstraints.rl.acquire.episodes import Cells
from fsconstraints.runtime.clock import Clock

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def training_data(X, y, rules, **options):
    model = fs.CostlyClassifier(rules, method="a2c", **options)
    return model._prepare(X, y, None, None, 0, Clock())[0]


def wander(pool, rng):
    """Buy at random until nothing is left. Yields each state's episodes, options and purchases."""
    episodes = np.arange(len(pool))
    while len(episodes):
        pool.reveal(episodes)
        view = pool.see(episodes)
        options = pool.options(episodes, view)
        yield episodes, options
        leaves = [
            (seen.owner[i], level, seen.rows[i], column)
            for level, (seen, cells) in enumerate(zip(view, options.cells, strict=True))
            for i, column in zip(*np.nonzero(cells & ~seen.known), strict=True)
        ]
        leaves = np.array(leaves, int).reshape(-1, 4)[rng.permutation(len(leaves))]
        buyers, first = np.unique(leaves[:, 0], return_index=True)
        assert options.cells[0].any(axis=1).nonzero()[0].tolist() == buyers.tolist()
        assert np.delete(options.may_stop, buyers).all(), "a dead end"
        episodes = episodes[buyers]
        pool.buy(episodes, Cells(*leaves[first, 1:].T))


def is_ordered(costs, numbers):
    needs = [c for rule in costs.rules for c in rule.conditions if isinstance(c, Needs)]
    return all(n.needed <= set(numbers) for n in needs if (n.wanting - n.needed) & set(numbers))


@pytest.mark.parametrize("seed", range(60))
def test_on_a_table_the_sets_to_stop_at_are_exactly_the_valid_ones(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    names, attributes, rules = random_case(rng, rng.randint(3, 5), whole_set=seed % 4 == 0)
    attributes["cost"] += 0.01
    X = pd.DataFrame(numbers.normal(size=(30, len(names))) + numbers.normal(size=(30, 1)))
    X, y, budget = X.set_axis(names, axis=1), np.arange(30) % 2, rng.choice([None, 5, 9.5])
    cost = rng.choice([None, "sum(cost) + sum(fee, by(group))"])
    problem = fs.Problem(X, y, rules, attributes, holdout=0.2)
    catalog = problem.catalog

    def price(features):
        rows = attributes.loc[list(features)]
        fees = rows.drop_duplicates("group").fee.tolist() if cost else []
        return sum(Fraction(f"{amount:.2f}") for amount in [*rows.cost, *fees])

    sets = [catalog.set(s) for k in range(6) for s in itertools.combinations(names, k)]
    valid = {s for s in sets if not evaluate.broken(problem._prepared.bound.rules, s)}
    valid = {s for s in valid if price(s) <= (budget or 99)}
    try:
        data = training_data(X, y, rules, attributes=attributes, budget=budget, cost=cost)
    except fs.Error as error:
        assert "wait for each other" in str(error) or not any(valid)
        return
    pool, stops = data.episodes(np.zeros(200, int)), set()
    for episodes, options in wander(pool, numbers):
        for k in np.unique(pool.account.bought[episodes], axis=0, return_index=True)[1]:
            features = catalog.numbered(np.flatnonzero(pool.account.bought[episodes[k]]))
            assert is_ordered(pool.costs, features.numbers)
            assert pool.account.spent[episodes[k]] / pool.costs.scale == price(features)
            if options.may_stop[k]:
                stops.add(features)
                bonus = evaluate.bonus(problem._prepared.bound.preferences, features)
                assert options.bonus[k] == pytest.approx(float(bonus))
    assert stops == valid


@pytest.mark.parametrize(
    ("rules", "budget"),
    [
        ("", 1.5),
        ("require visits.tests.value, notes", 3.5),
        ("require visits.tests.value, notes", 4.2),
        ("visits.level -> tags.item\nforbid age", 2.3),
        ("visits.level needs {visits.tests, visits.kind}\nrequire visits.level", 2.1),
        ("visits.kind needs visits.level\ncount(features) <= 4\nage xor home.town", None),
        ("count(features) >= 7\nsum(cost) < 2.5", None),
        ("forbid visits\nany(tags.item, notes)", 1),
    ],
)
def test_in_lists_every_item_is_paid_for_and_obligations_stay_affordable(rules, budget):
    data = training_data(patients(40), "ill", rules, attributes=COSTS, budget=budget)
    pool, costs = data.episodes(np.arange(120) % 40), data.costs
    catalog, limit = costs.schema.catalog, 2.49 if "2.5" in rules else budget or np.inf
    for episodes, options in wander(pool, np.random.default_rng(0)):
        spent, read = np.zeros(len(pool)), np.zeros_like(pool.account.bought)
        for position, level in enumerate(pool.levels):
            known, owner = pool.known[position], pool.owner[position]
            prices = np.array([COSTS["cost"][field.name] for field in level.fields])
            np.add.at(spent, owner, (known @ prices) * ~pool.blank[position])
            np.logical_or.at(read, (owner[:, None], level.numbers), known)
            assert all(is_ordered(costs, level.numbers[row]) for row in np.unique(known, axis=0))
        assert costs.amounts(pool.account.spent) == pytest.approx(spent)
        assert spent.max() <= limit + 1e-9
        assert (read == pool.account.bought).all()
        for flags, may_stop in zip(read[episodes][:25], options.may_stop, strict=False):
            features = catalog.numbered(np.flatnonzero(flags))
            assert may_stop == (not evaluate.broken(costs.rules, features))
    assert pool.account.spent.max() > 0


def test_decimal_prices_fill_a_budget_exactly():
    X, costs = pd.DataFrame({"a": [0, 1] * 5, "b": [1, 1, 0, 0, 1] * 2}), {"a": 0.1, "b": 0.2}
    pool = training_data(X, X.a ^ X.b, "", attributes={"cost": costs}, budget=0.3).draw(1)
    list(wander(pool, np.random.default_rng(0)))
    assert pool.costs.amounts(pool.account.spent).tolist() == [0.3]


def test_a_field_that_needs_one_of_an_empty_list_can_be_bought():
    data = training_data(patients(40), "ill", "notes needs visits.tests.value", attributes=COSTS)
    pool = data.episodes(np.arange(40))
    list(wander(pool, np.random.default_rng(0)))
    assert pool.blank[-1].any()
    assert pool.account.bought[:, pool.costs.schema.catalog.index["notes"]].all()
