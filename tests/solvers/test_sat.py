import math
import random

import numpy as np
import pytest
from solver_support import Twin, ctrl_c_after, empty_model, market_split, mask, new_rule

from fsconstraints.core.errors import OutOfTime
from fsconstraints.core.pairwise import Pairwise
from fsconstraints.dsl.logic import PairLimit
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers import cpsat, sat
from fsconstraints.solvers.linear import LinearProgram
from fsconstraints.solvers.model import Check, Clause
from fsconstraints.solvers.sat import Feasibility


def agree_with_brute_force(seed, most=8):
    rng = random.Random(seed)
    twin = Twin(rng, rng.randint(4, most))
    switchable = [new_rule(i) for i in range(rng.choice((0, 3, 6)))]
    rules = [*switchable, new_rule("fixed")]
    twin.grow(rng.choice(rules))
    engine = Feasibility(twin.model, switchable)
    for _ in range(8):
        twin.grow(rng.choice(rules))
        for _ in range(3):
            decisions = twin.literals(3)[1:] + twin.literals(2)[1:]
            off = [rule for rule in switchable if rng.random() < 0.4]
            found = engine.complete(decisions, Clock(), without=off, prefer=twin.literals(4))
            if found is None:
                core = engine.core
                assert set(core.decisions) <= set(decisions)
                assert not set(core.rules) & set(off)
                assert not twin.valid(core.decisions, set(switchable) - set(core.rules)).any()
            else:
                assert twin.valid(decisions, off)[mask(found)]
        decisions, wishes = twin.literals(2)[1:], twin.literals(twin.n) + twin.literals(2)
        best = twin.valid(decisions)
        for wish in wishes:
            best = granted if (granted := best & twin.value(wish)).any() else best
        found = engine.keep(wishes, Clock(), decisions)
        assert not best.any() if found is None else best[mask(found)]


@pytest.mark.parametrize("seed", range(100))
def test_answers_agree_with_brute_force(seed):
    agree_with_brute_force(seed)


@pytest.mark.parametrize("seed", range(15))
def test_answers_agree_with_brute_force_when_the_sat_solver_gives_up(seed, monkeypatch):
    search, rng = Feasibility._search, random.Random(seed)
    monkeypatch.setattr(sat, "PATIENCE", range(1, 2))
    monkeypatch.setattr(
        Feasibility, "_search", lambda *question: search(*question) if rng.random() < 0.6 else None
    )
    agree_with_brute_force(seed)


def priced(n, size, seed=0):
    """Exactly `size` of `n` features, and their costs by variable."""
    rng, model = random.Random(seed), empty_model(n)
    cost = {v: rng.randint(100, 10_000) for v in range(1, n + 1)}
    model.add_at_most(dict.fromkeys(cost, 1), size)
    model.add_at_most(dict.fromkeys(cost, -1), -size)
    return model, cost


def possible(model, decisions, off=()):
    model, found = model.copy(off), []
    model.clauses += [Clause((literal,)) for literal in decisions]
    assert cpsat.maximise(LinearProgram(model), Clock(), found.append) == -math.inf
    return bool(found)


def agree_with_cpsat(seed):
    rng, n = random.Random(seed), 24
    model, cost = priced(n, 7, seed)
    rules = [new_rule(i) for i in range(14)]
    model.add_at_most(cost, rng.randint(22_000, 34_000), rules[0])
    for rule in rules[1:6]:
        model.add_at_most(
            dict.fromkeys(rng.sample(list(cost), 4), -1), -rng.choice((1, 1, 2)), rule
        )
    for rule in rules[6:]:
        a, b, c = rng.sample(list(cost), 3)
        model.add_clause((-a, model.either((b, rng.choice((c, -c, b))))), rule)
    engine = Feasibility(model, rules)
    for _ in range(3):
        wishes = [v * rng.choice((1, -1)) for v in rng.sample(list(cost), n)]
        found = engine.complete(wishes[:4], Clock(), without=rules[4:7], prefer=wishes[4:])
        if found is None:
            assert not possible(model, engine.core.decisions, set(rules) - set(engine.core.rules))
        else:
            chosen = [v if v - 1 in found else -v for v in cost]
            assert possible(model, wishes[:4] + chosen, rules[4:7])
        if (found := engine.keep(wishes, Clock())) is None:
            assert not possible(model, ())
            continue
        granted = [wish if (abs(wish) - 1 in found) == (wish > 0) else -wish for wish in wishes]
        assert possible(model, granted)
        for at, wish in enumerate(wishes):
            assert granted[at] == wish or not possible(model, [*granted[:at], wish])


@pytest.mark.parametrize("seed", range(5))
def test_answers_on_tight_budgets_agree_with_cpsat(seed):
    agree_with_cpsat(seed)


@pytest.mark.parametrize("n", [200, 10_000])
def test_a_budget_at_the_ten_cheapest_needs_no_search(n, monkeypatch):
    monkeypatch.delattr(Feasibility, "_hand_over")
    model, cost = priced(n, 10)
    least, tighter = sum(sorted(cost.values())[:10]), new_rule("tighter")
    model.add_at_most(cost, least)
    model.add_at_most(cost, least - 1, tighter)
    engine = Feasibility(model, [tighter])
    assert engine.complete((), Clock()) is None
    assert engine.core.rules == (tighter,)
    found = engine.complete((), Clock(), without=[tighter])
    assert (len(found), sum(cost[j + 1] for j in found)) == (10, least)


def test_twelve_groups_do_not_fit_in_ten_features(monkeypatch):
    monkeypatch.delattr(Feasibility, "_hand_over")
    model = empty_model(120)
    model.add_at_most(dict.fromkeys(range(1, 121), 1), 10)
    for start in range(1, 121, 10):
        model.add_clause(range(start, start + 10))
    assert Feasibility(model).complete((), Clock()) is None


def test_six_disjoint_sets_of_five_do_not_fit_in_29():
    model = empty_model(6 * 29)
    for start in range(1, 6 * 29, 29):
        model.add_at_most(dict.fromkeys(range(start, start + 29), -1), -5)
    for start in range(1, 30):
        model.add_at_most(dict.fromkeys(range(start, 6 * 29 + 1, 29), 1), 1)
    assert Feasibility(model).complete((), Clock(60)) is None


def test_a_correlation_limit_reads_few_rows_of_a_wide_table():
    n, read = 3000, []

    def same_hundred(rows, columns):
        read.append(len(rows) * len(columns))
        return (rows[:, None] // 100 == columns // 100).astype(float)

    model, _ = priced(n, 4)
    limit = PairLimit(frozenset(range(n)), 0.5, Pairwise(n, same_hundred))
    model.checks.append(Check(limit, new_rule("correlation")))
    assert Feasibility(model).keep(np.arange(1, n + 1), Clock()) == (0, 100, 200, 300)
    assert sum(read) < 20 * n


@pytest.mark.parametrize("patience", [sat.PATIENCE, range(10**8, 10**8 + 1)])
def test_a_deadline_or_ctrl_c_is_no_answer_and_leaves_the_engine_sound(patience, monkeypatch):
    monkeypatch.setattr(sat, "PATIENCE", patience)
    hard = new_rule("hard")
    model = market_split(hard)
    model.add_at_most(dict.fromkeys(range(1, 51), 1), 30)
    engine = Feasibility(model, [hard])
    with pytest.raises(OutOfTime):
        engine.complete((), Clock(0.3))
    with pytest.raises(KeyboardInterrupt), ctrl_c_after(0.4):
        engine.complete((), Clock(60))
    found = engine.complete((), Clock(), without=[hard], prefer=range(1, 51))
    assert found == tuple(range(30))


def test_questions_that_make_no_sense_are_refused():
    engine = Feasibility(empty_model(3))
    with pytest.raises(ValueError, match="switchable"):
        engine.complete((), Clock(), without=[new_rule("other")])
    for literal in (0, 5):
        with pytest.raises(ValueError, match="literal"):
            engine.keep([literal], Clock())


def test_cpsat_does_not_refute_a_model_whose_weights_pass_32_bits():
    model = empty_model(7)
    weights = {1: 223239423112, 2: 62501473062, 3: 180054780197, 5: 142901074598}
    model.at_most(weights | {6: 80457897794, 7: 87328045588}, 427065481894)
    model.at_most(dict.fromkeys((-4, -5, -6, -7), 1), 2)
    model.add_at_most(dict.fromkeys((1, 2, 3, 5, 6), -1), -3)
    for clause in [(-2, -7), (-5, -6), (-6, -1), (4,)]:
        model.add_clause(clause)
    assert possible(model, (2, 3, 6))
    assert possible(model, ())
