"""The masks against the plain evaluator, under random rules."""

import itertools
import random

import numpy as np
import pytest
from dsl_support import Table, bound
from random_rules import random_case

from fsconstraints.dsl.evaluate import broken
from fsconstraints.dsl.logic import VifLimit
from fsconstraints.rl.marlfs.moves import Moves, membership
from fsconstraints.rl.masking import Mask, exploring_turns, greedy_turns
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.screen import Screen
from fsconstraints.solvers.lowering import lower
from fsconstraints.solvers.model import shape_of
from fsconstraints.solvers.sat import Feasibility


def case(seed):
    """A model, and all its valid sets by brute force."""
    rng = random.Random(seed)
    names, attributes, text = random_case(rng, rng.randint(3, 7), whole_set=seed % 2)
    table = Table(names, **attributes.to_dict("list"))
    rules = bound(text, table)
    valid = [s for s in every_set(len(names)) if not broken(rules.rules, table.catalog.numbered(s))]
    return lower(table.catalog, rules.rules, rules.preferences), valid


def every_set(n):
    return [s for size in range(n + 1) for s in itertools.combinations(range(n), size)]


def in_turn(valid, order, wanted):
    for agent in order:
        valid = [s for s in valid if (agent in s) == wanted[agent]] or valid
    return valid[0]


def test_ten_thousand_joint_actions_break_no_rule_and_deny_no_legal_wish():
    rng, actions, denied, seeds = np.random.default_rng(0), 0, 0, itertools.count()
    while actions < 10_000:
        model, valid = case(next(seeds))
        mask = Mask(Feasibility(model), Clock())
        for _ in range(100 if valid else 0):
            order, wanted = exploring_turns(rng.normal(size=model.n_features), rng.random(), rng)
            action = mask.joint_action(order, wanted)
            assert action == in_turn(valid, order, wanted)
            actions, denied = actions + 1, denied + (action != tuple(np.flatnonzero(wanted)))
    assert denied > 3_000


@pytest.mark.parametrize("seed", range(40))
def test_no_valid_set_is_masked_away(seed):
    model, valid = case(seed)
    mask, n = Mask(Feasibility(model), Clock()), model.n_features
    order = np.random.default_rng(seed).permutation(n)

    def reached(decided):
        if len(decided) == n:
            return [tuple(j for j in range(n) if decided[j])]
        agent = int(order[len(decided)])
        legal = mask.legal(agent, decided)
        assert any(legal) or not valid
        return [s for a in (False, True) if legal[a] for s in reached({**decided, agent: a})]

    assert sorted(reached({})) == sorted(valid)
    assert [mask.joint_action(order, membership(s, n)) for s in valid] == valid


@pytest.mark.parametrize("seed", range(100))
def test_the_screen_passes_the_valid_moves_and_only_vif_escapes_it(seed):
    model, valid = case(seed)
    if valid := [s for s in valid if s]:
        screen = Screen(model)
        sets = every_set(model.n_features)
        passed = screen.passes(*Moves.to(valid[seed % len(valid)], sets).as_flags())
        passed = set(itertools.compress(sets, passed))
        assert passed >= set(valid)
        assert passed == set(valid) or any(isinstance(c, VifLimit) for c, _ in model.checks)
        assert (set().union(*valid) - set(valid[0]).intersection(*valid)).issubset(
            set(shape_of(model).possible) - shape_of(model).required
        )


def model_of(text):
    table = Table("abcd", cost=[3, 2, 2, 1])
    return lower(table.catalog, bound(text, table).rules, ())


def test_the_screen_discards_what_breaks_a_budget_or_an_implication():
    sets = every_set(4)
    passed = Screen(model_of("sum(cost) <= 4\nb -> d")).passes(*Moves.to((0,), sets).as_flags())
    assert list(itertools.compress(sets, passed)) == [(0,), (2,), (3,), (0, 3), (1, 3), (2, 3)]


def test_in_greedy_play_the_keenest_agents_share_a_budget():
    mask = Mask(Feasibility(model_of("sum(cost) <= 4")), Clock())
    turns = greedy_turns(np.array([0.5, 0.9, 0.4, -0.1]))
    assert mask.joint_action(*turns) == (1, 2)
    assert mask.joint_action(*turns, decided={0: True}) == (0,)
    assert mask.joint_action(*turns, decided={0: True, 1: True}) is None
