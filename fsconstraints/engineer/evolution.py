"""Genetic programming in which the whole population feeds one network that is never restarted."""

from __future__ import annotations

import functools
import importlib.util
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from deap import gp

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.engineer.merit import MeritScorer, penalties
from fsconstraints.engineer.sample import standard
from fsconstraints.engineer.trees import (
    BINARY,
    OPERATORS,
    Operation,
    Tree,
    columns,
    is_feature,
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
        """By the network's input that each one feeds."""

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
        """Fills the free places. The network forgets only what it knew of those inputs."""
        free = [place for place in range(POPULATION) if place not in self.population]
        self._network.forget(np.array(free, np.int64))
        inputs, n = self._X[0], len(self._Y)
        inputs[:, free] = 0
        trees = list(dict.fromkeys(filter(is_feature, map(stripped, offered))))
        block = standard(self._scorer.sample.block(trees))
        merits = self._scorer.baseline.evidence(block) - penalties(trees, self._scorer.sample)
        order: Ints = np.argsort(-merits, kind="stable")
        for at in order[(np.isfinite(merits) & block.any(axis=1))[order]]:
            values = block[at].astype(np.float32)
            if free and np.abs(values @ inputs[:, :POPULATION]).max() < _SAME * n:
                self.population[place := free.pop()], inputs[:, place] = trees[at], values


class Breeder:
    """Makes random trees, and children of trees by crossover and mutation, with DEAP."""

    def __init__(self, names: Sequence[str], rng: np.random.Generator) -> None:
        self._gp = _own_deap()
        self._gp.random.seed(int(rng.integers(2**62)))
        self._rng, self._set = rng, gp.PrimitiveSet("formula", 0)
        for op, function in OPERATORS.items():
            self._set.addPrimitive(function, 1 + (op in BINARY), op)
        # Twice as many binary operators, and leaves that carry our own values.
        self._set.primitives[object] += [self._set.mapping[op] for op in BINARY]
        self._set.terminals[object] = [*map(_leaf, names), _leaf(1.0)]
        self._set.terms_count = len(names)

    def random_trees(self, count: int) -> list[Tree]:
        """Return random trees, by the ramped half-and-half method."""
        return [_decoded(iter(self._gp.genHalfAndHalf(self._set, 1, 3))) for _ in range(count)]

    def children(self, ranked: Sequence[Tree], count: int) -> list[Tree]:
        """Parents win a tournament, in which the earlier of `ranked` is the fitter."""
        couples = self._rng.integers(len(ranked), size=(count, 2, _TOURNAMENT)).min(axis=2)
        return [self._child(ranked[first], ranked[second]) for first, second in couples]

    def _child(self, first: Tree, second: Tree) -> Tree:
        own = self._gp
        child, chance = self._encoded(first), own.random.random()
        if chance < 0.5:
            own.cxOnePoint(child, self._encoded(second))
        elif chance < 0.75:
            own.mutUniform(child, functools.partial(own.genGrow, min_=0, max_=2), self._set)
        else:
            own.mutNodeReplacement(child, self._set)
        return _decoded(iter(child))

    def _encoded(self, tree: Tree) -> Any:
        return gp.PrimitiveTree(
            self._set.mapping[part.op] if isinstance(part, Operation) else _leaf(part)
            for _, part in walk(tree)
        )


def _own_deap() -> Any:
    """A private copy of DEAP's module. The shared one draws from Python's global generator."""
    assert gp.__spec__ is not None and gp.__spec__.loader is not None
    module: Any = importlib.util.module_from_spec(gp.__spec__)
    gp.__spec__.loader.exec_module(module)
    module.random = random.Random()
    return module


def _leaf(value: str | float) -> Any:
    return gp.Terminal(value, False, object)


def _decoded(nodes: Iterator[Any]) -> Tree:
    node = next(nodes)
    operands = tuple(_decoded(nodes) for _ in range(node.arity))
    return Operation(node.name, operands) if operands else node.value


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
