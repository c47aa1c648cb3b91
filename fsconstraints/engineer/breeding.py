"""Random trees, crossover and mutation, by DEAP."""

from __future__ import annotations

import functools
import random
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from deap import gp

from fsconstraints.engineer.trees import BINARY, OPERATORS, Call, Tree, walk

_TOURNAMENT = 3
_ONE_AT_A_TIME = threading.Lock()


class Breeder:
    def __init__(self, names: Sequence[str], rng: np.random.Generator) -> None:
        self._rng, self._set = rng, gp.PrimitiveSet("formula", 0)
        for op, function in OPERATORS.items():
            self._set.addPrimitive(function, 1 + (op in BINARY), op)
        # Twice as many binary operators, and leaves that carry our own values.
        self._set.primitives[object] += [self._set.mapping[op] for op in BINARY]
        self._set.terminals[object] = [*map(_leaf, names), _leaf(1.0)]
        self._set.terms_count = len(names)

    def founders(self, count: int) -> list[Tree]:
        """By ramped half-and-half."""
        with self._seeded():
            return [_decoded(iter(gp.genHalfAndHalf(self._set, 1, 3))) for _ in range(count)]

    def children(self, ranked: Sequence[Tree], count: int) -> list[Tree]:
        """Parents win a tournament, in which the earlier of `ranked` is the fitter."""
        couples = self._rng.integers(len(ranked), size=(count, 2, _TOURNAMENT)).min(axis=2)
        with self._seeded():
            return [self._child(ranked[first], ranked[second]) for first, second in couples]

    def _child(self, first: Tree, second: Tree) -> Tree:
        child, chance = self._encoded(first), random.random()
        if chance < 0.5:
            gp.cxOnePoint(child, self._encoded(second))
        elif chance < 0.75:
            gp.mutUniform(child, functools.partial(gp.genGrow, min_=0, max_=2), self._set)
        else:
            gp.mutNodeReplacement(child, self._set)
        return _decoded(iter(child))

    def _encoded(self, tree: Tree) -> Any:
        return gp.PrimitiveTree(
            self._set.mapping[part.op] if isinstance(part, Call) else _leaf(part)
            for _, part in walk(tree)
        )

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        """DEAP draws from Python's one generator, which is left as it was found."""
        with _ONE_AT_A_TIME:
            state = random.getstate()
            random.seed(int(self._rng.integers(2**62)))
            try:
                yield
            finally:
                random.setstate(state)


def _leaf(value: str | float) -> Any:
    return gp.Terminal(value, False, object)


def _decoded(nodes: Iterator[Any]) -> Tree:
    node = next(nodes)
    if isinstance(node, gp.Terminal):
        leaf: Tree = node.value
        return leaf
    return Call(node.name, tuple(_decoded(nodes) for _ in range(node.arity)))
