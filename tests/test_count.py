import itertools
import math
import random

import numpy as np
import pandas as pd
import pytest
from brute import Brute, random_options, random_problem

import fsconstraints as fs
from fsconstraints.clock import Clock
from fsconstraints.dsl.evaluate import broken
from fsconstraints.explain import count as counting


def problem_of(n, rules, attributes=None):
    names = [f"x{j}" for j in range(n)]
    frame = attributes and pd.DataFrame(attributes, index=names)
    return fs.Problem.from_scores(pd.Series(np.arange(n) + 1.0, names), None, rules, frame)


def linked_rules(n, how_many, seed):
    rng, forms = random.Random(seed), ["{} -> {} or {}", "not ({} and {})", "count({{{}, {}, {}}}) <= 1"]
    picks = ([f"x{j}" for j in rng.sample(range(n), 3)] for _ in range(how_many))
    return "\n".join(rng.choice(forms).format(*names) for names in picks)


def shares_of(problem, size):
    question = problem._at(size, Clock())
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
