import math
import random

import numpy as np
import pandas as pd
import pytest
from brute import Brute, random_options, random_problem

import fsconstraints as fs
from fsconstraints.dsl.evaluate import broken
from fsconstraints.explain.counting import count as counting
from fsconstraints.runtime.clock import Clock


def problem_of(n, rules, attributes=None):
    names = [f"x{j}" for j in range(n)]
    frame = attributes and pd.DataFrame(attributes, index=names)
    return fs.Problem.from_scores(pd.Series(np.arange(n) + 1.0, names), None, rules, frame)


def linked_rules(n, how_many, seed):
    rng, forms = (
        random.Random(seed),
        ["{} -> {} or {}", "not ({} and {})", "count({{{}, {}, {}}}) <= 1"],
    )
    picks = ([f"x{j}" for j in rng.sample(range(n), 3)] for _ in range(how_many))
    return "\n".join(rng.choice(forms).format(*names) for names in picks)


def shares_of(problem, size):
    question = problem._prepared.at(size, Clock())
    return question, counting.pruned_shares(question, question.rules, Clock(), 0)


@pytest.mark.parametrize("seed", range(60))
def test_pruned_shares_agree_with_brute_force(seed):
    problem = random_problem(seed, 8, table=seed % 3 == 0)
    question, shares = shares_of(problem, random_options(seed, problem)["size"])
    every = (fs.FeatureSet(problem.catalog, mask) for mask in range(1, 2 ** len(problem.catalog)))
    faults = [broken(question.rules, features) for features in every]
    assert counting.count_sets(question, Clock()).value == faults.count([])
    for rule, share in zip(question.rules, shares, strict=True):
        total = faults.count([]) + faults.count([rule])
        assert share == ((faults.count([rule]) / total, True) if total else None)


def small_case(seed):
    problem = random_problem(seed, table=seed % 3 == 0)
    size = random_options(seed, problem)["size"]
    return problem, size, Brute(problem, size).values


@pytest.mark.parametrize("seed", range(100, 160))
def test_counts_lists_and_samples_agree_with_brute_force(seed):
    problem, size, valid = small_case(seed)
    count, listed = problem.count(size), problem.valid_sets(size)
    assert (count.value, count.exact) == (len(valid), True)
    assert listed.complete
    assert sorted(map(sorted, listed)) == sorted(map(sorted, valid))
    if not valid:
        with pytest.raises(fs.Infeasible):
            problem.sample(3, size)
        return
    assert problem.valid_sets(size, limit=2).complete == (len(valid) <= 2)
    drawn = problem.sample(5, size)
    assert len(set(drawn) & set(valid)) == min(5, len(valid))


@pytest.mark.parametrize("seed", range(60))
def test_near_best_agrees_with_brute_force(seed):
    problem, size, valid = small_case(seed)
    if not valid:
        with pytest.raises(fs.Infeasible):
            problem.near_best(0.3, size)
        return
    floor = max(valid.values()) - 0.3 * abs(max(valid.values()))
    near = problem.near_best(0.3, size)
    sets = {frozenset(each.features) for each in near}
    assert near.complete
    assert {s for s in valid if valid[s] > floor + 1e-9} <= sets
    assert sets <= {s for s in valid if valid[s] > floor - 1e-9}
    cut = problem.near_best(0.3, size, limit=2)
    assert cut.complete == (len(near) <= 2) == ("cut the list short" not in str(cut))
    best = sorted(valid.values(), reverse=True)[: len(cut)]
    assert [each.objective for each in cut] == pytest.approx(best)


def test_ten_of_sixty_with_twenty_pair_rules_is_exact():
    problem = problem_of(60, "\n".join(f"not (x{j} and x{j + 20})" for j in range(20)))
    count = problem.count(10)
    assert count.exact
    assert count.value == sum(math.comb(20, k) * 2**k * math.comb(20, 10 - k) for k in range(11))


def test_counts_stay_exact_beyond_machine_numbers():
    assert problem_of(1100, None).count((1, 1100)).value == 2**1100 - 1
    costs = [10**20 + j for j in range(8)]
    problem = problem_of(
        8, f"x0 or sum(cost) <= {3 * 10**20 + 10}", {"cost": list(map(str, costs))}
    )
    assert problem.count(3).value == len(Brute(problem, 3).values)


def rare_problem():
    """Fewer than one set of ten in a billion is valid."""
    costs = np.random.default_rng(0).integers(1, 60, 100).tolist()
    rules = linked_rules(100, 12, 1) + "\nsum(cost) <= 62\nx1 xor x2\ntogether({x3, x4, x5})"
    return problem_of(100, rules, {"cost": costs})


def test_intervals_cover_the_count_of_very_rare_sets(monkeypatch):
    problem = rare_problem()
    truth = problem.count(10)
    assert truth.exact
    assert 0 < truth.value < math.comb(100, 10) / 1e9
    monkeypatch.setattr(counting, "EXACT_WORK", 0)
    monkeypatch.setattr(counting, "_RUN_WORK", 0)
    counts = [problem.count(10, random_state=seed) for seed in range(12)]
    assert not any(count.exact for count in counts)
    assert sum(count.low <= truth.value <= count.high for count in counts) >= 11
    assert all(count.high < 3 * count.low for count in counts)
    assert "estimate" in str(counts[0])


def test_only_a_proof_gives_zero(monkeypatch):
    monkeypatch.setattr(counting, "EXACT_WORK", 0)
    none = problem_of(30, "x0 xor x1\nx1 xor x2\nx2 xor x0").count(5)
    assert (none.value, none.exact) == (0, True)
    one = problem_of(30, lambda s: s == {"x0", "x1", "x2", "x3", "x4"}).count(5)
    assert one.low <= 1 <= one.value <= one.high


@pytest.mark.parametrize("rule", ["vif(features) <= 2", lambda s: len(s & {"x0", "x1"}) == 1])
def test_estimates_cover_rules_that_need_a_test_of_each_set(rule, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 13)) + rng.normal(size=(200, 13))
    frame = pd.DataFrame(X).add_prefix("x")
    problem = fs.Problem(frame, X[:, 0], [rule, "x2 -> x3"], quality="f")
    truth, (_, exact) = len(Brute(problem, 4).values), shares_of(problem, 4)
    monkeypatch.setattr(counting, "_MOST_TESTED", 0)
    counts = [problem.count(4, random_state=seed) for seed in range(10)]
    assert sum(not c.exact and c.low <= truth <= c.high for c in counts) >= 9
    for share, right in zip(shares_of(problem, 4)[1][:2], exact, strict=False):
        assert share == (pytest.approx(right.value, abs=0.07), False)


def test_estimated_shares_are_near_the_exact_ones(monkeypatch):
    problem = problem_of(40, linked_rules(40, 15, 2) + "\nrequire x7")
    _, exact = shares_of(problem, 8)
    monkeypatch.setattr(counting, "EXACT_WORK", 0)
    _, estimated = shares_of(problem, 8)
    assert all(share.exact for share in exact)
    assert estimated == [(pytest.approx(share.value, abs=0.03), False) for share in exact]


def test_samples_are_uniform_and_seeded():
    problem = problem_of(30, "x0 -> x1\nx2 xor x3\ncount({x4, x5, x6}) >= 1")
    drawn, total = problem.sample(3000, (3, 7)), problem.count((3, 7)).value
    assert drawn.uniform
    assert len(set(drawn)) == 3000
    for name in ("x0", "x1", "x4", "x9"):
        rules = f"x0 -> x1\nx2 xor x3\ncount({{x4, x5, x6}}) >= 1\nrequire {name}"
        share = problem_of(30, rules).count((3, 7)).value / total
        assert np.mean([name in s for s in drawn]) == pytest.approx(share, abs=0.03)
    assert problem.sample(5, 6) == problem.sample(5, 6) != problem.sample(5, 6, random_state=1)


def test_a_sample_says_when_it_is_not_uniform():
    drawn = problem_of(120, linked_rules(120, 100, 0)).sample(20, 10)
    assert (len(set(drawn)), drawn.uniform) == (20, False)
    assert "not uniformly" in str(drawn)
