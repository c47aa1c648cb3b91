"""Genetic programming in which the whole population feeds one network that is never restarted."""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.engineer.merit import MeritScorer, penalties
from fsconstraints.engineer.scaling import standard
from fsconstraints.engineer.trees import (
    BINARY,
    OPERATORS,
    UNARY,
    Operation,
    Tree,
    call,
    columns,
    is_feature,
    replaced_at,
    stripped,
    tidy,
    walk,
)
from fsconstraints.evaluation.network import NetworkStack
from fsconstraints.runtime.clock import Clock

POPULATION, GENERATIONS, HIDDEN = 60, 6, (64, 32)
_BLOCKS = 12
"""Shuffles are scored in so many blocks, which then fit the processor's cache."""
_OFFSPRING = 4
"""So many children are bred for each place, which goes to the one of highest merit."""
_SAME = 0.98
"""Candidates that correlate more would only split their importance."""
_SETTLED, _TIMES, _ROUNDS = 0.9, 2, 5
_VALIDATION_ROWS, _EPOCH_ROWS = 100, 500
"""The most rows that rank the candidates, and how many are learnt between rankings."""
_TOURNAMENT = 3


class Evolution:
    """Evolves formulas. The network also has the table's columns, so importance is value added."""

    def __init__(self, scorer: MeritScorer, rng: np.random.Generator) -> None:
        sample, n = scorer.sample, scorer.sample.n_train
        self._scorer, self._rng = scorer, rng
        self._breeder = Breeder(list(sample.values), rng)
        self._X = np.zeros((1, n, POPULATION + len(sample.context)), np.float32)
        self._X[0, :, POPULATION:] = sample.design([]).T
        self._Y = sample.Y.astype(np.float32)
        self._validation, self._training = np.split(
            rng.permutation(n), [min(n // 4, _VALIDATION_ROWS)]
        )
        self._shuffle = rng.permutation(self._validation)
        self._network = NetworkStack(1, (self._X.shape[2], *HIDDEN, self._Y.shape[1]), rng)
        self.population: dict[int, Tree] = {}
        """The living trees, by the position of the network's input that each one feeds."""

    def run(self, seeds: Sequence[Tree], clock: Clock) -> dict[Tree, float]:
        """The last generation, with each tree's importance."""
        self._admit([*seeds, *self._breeder.random_trees(POPULATION)])
        for generation in range(GENERATIONS):
            importance = self.settled_importance()
            ranked = sorted(self.population, key=lambda place: -importance[place])
            if not ranked or generation == GENERATIONS - 1 or clock.expired:
                break
            parents = [self.population[place] for place in ranked]
            for place in ranked[(len(ranked) + 1) // 2 :]:
                del self.population[place]
            self._admit(self._breeder.children(parents, _OFFSPRING * POPULATION // 2))
        return {self.population[place]: float(importance[place]) for place in ranked}

    def settled_importance(self) -> Floats:
        """Trains only until the order of the candidates stops changing."""
        last, calm = None, 0
        for _ in range(_ROUNDS):
            rows = np.resize(self._rng.permutation(self._training), (1, _EPOCH_ROWS))
            self._network.epoch(self._X, self._Y, rows)
            importance = self._importance()
            order = importance.argsort(kind="stable").argsort()
            steady = last is not None and np.corrcoef(order, last)[0, 1] >= _SETTLED
            last, calm = order, calm + 1 if steady else 0
            if calm == _TIMES:
                break
        return importance

    def _importance(self) -> Floats:
        """The rise in validation error when one input is shuffled."""
        X, Y, network = self._X[0], self._Y[self._validation], self._network
        first = network.first_layer(X[self._validation])
        changes = (X[self._shuffle, :POPULATION] - X[self._validation, :POPULATION]).T[:, :, None]
        weights = network.layers[0][0][0, :POPULATION, None]
        blocks = zip(np.split(changes, _BLOCKS), np.split(weights, _BLOCKS), strict=True)
        errors = [network.errors(first + change * w, Y).mean(axis=1) for change, w in blocks]
        return np.asarray(np.concatenate(errors) - network.errors(first, Y).mean(), np.float64)

    def _admit(self, offered: Sequence[Tree]) -> None:
        """Give the free inputs to the best new trees, and reset the weights of those inputs."""
        free = [place for place in range(POPULATION) if place not in self.population]
        self._network.forget(np.array(free, np.int64))
        inputs, n = self._X[0], len(self._Y)
        inputs[:, free] = 0
        distinct = dict.fromkeys(filter(is_feature, map(stripped, offered)))
        trees = list(filter(self._scorer.sample.guard.is_smooth, distinct))
        block = standard(self._scorer.sample.block(trees))
        merits = self._scorer.baseline.evidence(block) - penalties(trees, self._scorer.sample)
        order: Ints = np.argsort(-merits, kind="stable")
        for at in order[(np.isfinite(merits) & block.any(axis=1))[order]]:
            values = block[at].astype(np.float32)
            if free and np.abs(values @ inputs[:, :POPULATION]).max() < _SAME * n:
                self.population[place := free.pop()], inputs[:, place] = trees[at], values


class Breeder:
    """Makes random trees, and children of trees by crossover and mutation."""

    def __init__(self, names: Sequence[str], rng: np.random.Generator) -> None:
        self._rng, self._random = rng, random.Random(int(rng.integers(2**62)))
        self._leaves: list[Tree] = [*names, 1.0]
        self._leaf_chance = len(names) / (len(names) + len(OPERATORS))

    def random_trees(self, count: int) -> list[Tree]:
        """Return random trees by the ramped half-and-half method: full, or with short branches."""
        heights = (self._random.randint(1, 3) for _ in range(count))
        return [self._grown(self._random.choice((1, height)), height) for height in heights]

    def children(self, ranked: Sequence[Tree], count: int) -> list[Tree]:
        """Parents win a tournament, in which the earlier of `ranked` is the fitter."""
        couples = self._rng.integers(len(ranked), size=(count, 2, _TOURNAMENT)).min(axis=2)
        return [self._child(ranked[first], ranked[second]) for first, second in couples]

    def _grown(self, least: int, most: int) -> Tree:
        """Return a random tree whose leaves lie from `least` to `most` steps below its root."""
        if most == 0 or (least <= 0 and self._random.random() < self._leaf_chance):
            return self._random.choice(self._leaves)
        op = self._random.choice([*OPERATORS, *BINARY])  # Binary operators are twice as likely.
        return call(op, *(self._grown(least - 1, most - 1) for _ in range(1 + (op in BINARY))))

    def _child(self, first: Tree, second: Tree) -> Tree:
        """Replace a part of `first` by a part of `second`, by a new branch, or in one node only."""
        choice, chance = self._random.choice, self._random.random()
        parts, donors = list(walk(first)), list(walk(second))
        if chance < 0.25:
            return replaced_at(first, choice(parts)[0], self._grown(0, choice((0, 1, 2))))
        path, part = choice(parts[1:] or parts)
        if chance < 0.75:
            return replaced_at(first, path, choice(donors[1:] or donors)[1])
        if not isinstance(part, Operation):
            return replaced_at(first, path, choice(self._leaves))
        op = choice(list(BINARY if part.op in BINARY else UNARY))
        return replaced_at(first, path, call(op, *part.args))


def skeleton(tree: Tree) -> Tree:
    """The tree without its constants, so that `2 * a / (b + 3)` and `a / b` are one pattern."""
    if not isinstance(tree, Operation):
        return tree
    operands = tuple(map(skeleton, tree.args))
    varying = [operand for operand in operands if not isinstance(operand, float)]
    if tree.op in BINARY and len(varying) == 1:
        inverted = tree.op == "/" and varying[0] is operands[1]
        return Operation("/", (1.0, varying[0])) if inverted else varying[0]
    return tidy(Operation(tree.op, operands))


def mined(importance: Mapping[Tree, float], count: int) -> list[Tree]:
    """The leading patterns of two or more columns. Each tree that has one adds its importance."""
    weight: defaultdict[Tree, float] = defaultdict(float)
    uses: Counter[Tree] = Counter()
    for tree, amount in importance.items():
        parts = (part for _, part in walk(skeleton(tree)) if len(columns(part)) > 1)
        for pattern in dict.fromkeys(parts):
            weight[pattern] += max(amount, 0)
            uses[pattern] += 1
    recurring = (pattern for pattern in weight if uses[pattern] > 1)
    return sorted(recurring, key=lambda pattern: -weight[pattern])[:count]
