import random

import pytest
from solver_support import Twin, empty_model, market_split, new_rule

from fsconstraints.explain.conflict import minimal_conflict
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.sat import Feasibility


def clashing(seed):
    """Random rules that no set with the decisions obeys. The first is left out of the list."""
    rng = random.Random(seed)
    twin, rules = Twin(rng, 7), []
    decisions = twin.literals(3)[1:]
    while twin.valid(decisions).any() or len(rules) < 10:
        rules.append(new_rule(len(rules)))
        twin.grow(rules[-1])
    return twin, rules[1:], decisions


def assert_minimal(twin, rules, decisions, answer):
    conflict, proven = answer
    off = set(rules) - set(conflict)
    assert proven
    assert conflict == [rule for rule in rules if rule in conflict]
    assert not twin.valid(decisions, off).any()
    assert all(twin.valid(decisions, off | {rule}).any() for rule in conflict)


@pytest.mark.parametrize("seed", range(60))
def test_a_conflict_is_minimal_and_repeatable(seed):
    twin, rules, decisions = clashing(seed)
    answer = minimal_conflict(twin.model, rules, Clock(), decisions)
    assert_minimal(twin, rules, decisions, answer)
    assert minimal_conflict(twin.model, rules, Clock(), decisions) == answer


@pytest.mark.parametrize("seed", range(8))
def test_a_conflict_is_minimal_when_cores_name_every_rule(seed, monkeypatch):
    monkeypatch.setattr(Feasibility, "_search", lambda *_: None)
    twin, rules, decisions = clashing(seed)
    answer = minimal_conflict(twin.model, rules, Clock(), decisions)
    assert_minimal(twin, rules, decisions, answer)


def test_one_engine_explains_many_decisions():
    model, rules = empty_model(4), [new_rule(i) for i in range(3)]
    for rule, clause in zip(rules, [(-1, 2), (-2, -1), (3,)], strict=True):
        model.add_clause(clause, rule)
    engine = Feasibility(model, rules)
    assert minimal_conflict(model, rules, Clock(), [1], engine) == (rules[:2], True)
    assert minimal_conflict(model, rules, Clock(), [-3], engine) == (rules[2:], True)
    assert minimal_conflict(model, rules[1:], Clock(), [1], engine) == (rules[1:2], True)
    with pytest.raises(ValueError, match="no conflict"):
        minimal_conflict(model, rules, Clock(), [4], engine)


def test_out_of_time_gives_the_smallest_conflict_so_far():
    idle, empty, hard = rules = [new_rule(name) for name in ("idle", "empty", "hard")]
    model = market_split(hard)
    model.add_clause((1, -2), idle)
    model.add_at_most(dict.fromkeys(range(1, 51), 1), 0, empty)
    assert minimal_conflict(model, rules, Clock(1)) == ([empty, hard], False)
