"""Breeding, ranking by a network, and mining of patterns."""

import random

import numpy as np
from engineer_support import noisy, sample_of, table

from fsconstraints.engineer import evolution
from fsconstraints.engineer.evolution import Breeder
from fsconstraints.engineer.merit import MeritScorer
from fsconstraints.engineer.notation import parse, show
from fsconstraints.evaluation.network import NetworkStack
from fsconstraints.runtime.clock import Clock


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
    assert show(max(importance, key=importance.get)) == "a * b"
    assert "a * b" in map(show, evolution.mined(importance, 2))


def test_training_stops_once_the_ranking_settles(monkeypatch):
    X, epochs = table(), []
    search = evolution.Evolution(MeritScorer(sample_of(X, X.a * X.b), []), np.random.default_rng(0))
    monkeypatch.setattr(NetworkStack, "epoch", lambda *args: epochs.append(1))
    search.settled_importance()
    assert len(epochs) == evolution._TIMES + 1 < evolution._ROUNDS
