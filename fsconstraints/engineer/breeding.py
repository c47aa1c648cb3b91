"""Random trees, crossover and mutation, by DEAP."""

from __future__ import annotations

import functools
import importlib.util
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from deap import gp

from fsconstraints.engineer.trees import BINARY, OPERATORS, Call, Tree, walk

_TOURNAMENT = 3


class Breeder:
    def __init__(self, names: Sequence[str], rng: np.random.Generator) -> None:
        self._gp = _own_deap()
        self._rng, self._set = rng, gp.PrimitiveSet("formula", 0)
        for op, function in OPERATORS.items():
            self._set.addPrimitive(function, 1 + (op in BINARY), op)
        # Twice as many binary operators, and leaves that carry our own values.
        self._set.primitives[object] += [self._set.mapping[op] for op in BINARY]
        self._set.terminals[object] = [*map(_leaf, names), _leaf(1.0)]
        self._set.terms_count = len(names)

    def founders(self, count: int) -> list[Tree]:
        """By ramped half-and-half."""
        self._reseed()
        return [_decoded(iter(self._gp.genHalfAndHalf(self._set, 1, 3))) for _ in range(count)]

    def children(self, ranked: Sequence[Tree], count: int) -> list[Tree]:
        """Parents win a tournament, in which the earlier of `ranked` is the fitter."""
        couples = self._rng.integers(len(ranked), size=(count, 2, _TOURNAMENT)).min(axis=2)
        self._reseed()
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
            self._set.mapping[part.op] if isinstance(part, Call) else _leaf(part)
            for _, part in walk(tree)
        )

    def _reseed(self) -> None:
        self._gp.random.seed(int(self._rng.integers(2**62)))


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
    if isinstance(node, gp.Terminal):
        leaf: Tree = node.value
        return leaf
    return Call(node.name, tuple(_decoded(nodes) for _ in range(node.arity)))
