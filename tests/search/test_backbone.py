"""The features that no valid set has, and those that every one has, against brute force."""

import random

import pytest
from brute import random_problem

from fsconstraints.runtime.clock import Clock
from fsconstraints.search import backbone


@pytest.mark.parametrize("seed", range(60))
def test_the_backbone_equals_brute_force(seed, monkeypatch):
    problem = random_problem(seed, 8, table=seed % 6 == 0)
    size = random.Random(seed).choice([1, 2, 3, (2, 6)])
    question = problem._prepared.question.sized(size, Clock())
    low, names = question.size or 2, problem.catalog.names
    sets = ([n for j, n in enumerate(names) if mask >> j & 1] for mask in range(2 ** len(names)))
    valid = [s for s in sets if low <= len(s) <= question.k and not problem.check(s)]
    never = {j for j, name in enumerate(names) if not any(name in s for s in valid)}
    always = {j for j, name in enumerate(names) if all(name in s for s in valid)}
    assert not valid or backbone.unreachable(question.model) == never
    assert not valid or backbone.required_features(question.model, Clock()) == (always, True)
    monkeypatch.setattr(backbone, "_WORK_A_SET", 0)  # The SAT solver gets every question.
    assert not valid or backbone.required_features(question.model, Clock()) == (always, True)
