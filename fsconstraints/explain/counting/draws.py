"""Random sets from a diagram, and the conditions that only a test of each set can settle."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from fsconstraints.core.featureset import Catalog
from fsconstraints.dsl.evaluate import holds
from fsconstraints.dsl.logic import Predicate
from fsconstraints.explain.counting.diagram import Diagram, Features
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.model import Check


class SetChecks:
    """Correlation limits, VIF limits and predicates, each tested once for a set."""

    def __init__(self, catalog: Catalog, checks: Sequence[Check], clock: Clock) -> None:
        self._catalog, self._clock = catalog, clock
        self.limits = [c for c, _ in checks if not isinstance(c, Predicate)]
        self.predicates = [c for c, _ in checks if isinstance(c, Predicate)]
        self.may_grow = functools.cache(self._may_grow)
        self.passes = functools.cache(self._passes)

    def __bool__(self) -> bool:
        return bool(self.limits or self.predicates)

    def _may_grow(self, features: Features) -> bool:
        """Whether the set keeps every limit. If it does not, no set that contains it does."""
        self._clock.check()
        chosen = self._catalog.numbered(features)
        return all(holds(limit, chosen) for limit in self.limits)

    def _passes(self, features: Features) -> bool:
        chosen = self._catalog.numbered(features)
        return self.may_grow(features) and all(holds(p, chosen) for p in self.predicates)


def draw(
    diagram: Diagram, tag: int, n: int, rng: np.random.Generator, pruning: SetChecks | None = None
) -> tuple[list[Features], float]:
    """`n` sets, each as likely as its weight in the diagram, and the logarithm of their share.

    With `pruning`, a set that breaks a limit halfway is replaced by a copy of another, so the
    sets are no longer independent. The share that survives is estimated without bias.
    """
    if tag not in diagram.ends:
        return [], -math.inf
    states, share = np.full(n, diagram.ends[tag][0]), 0.0
    sets: list[Features] = [()] * n
    for features, layer in diagram.backwards():
        edges = np.searchsorted(layer.chance, states + rng.random(n))
        edges = np.clip(edges, layer.first[states], layer.first[states + 1] - 1)
        states, taken = layer.parent[edges], layer.taken[edges]
        grown = np.flatnonzero(taken) if features else np.empty(0, int)
        shuffled = rng.permuted(np.tile(features, (len(grown), 1)), axis=1).tolist()
        for i, order in zip(grown.tolist(), shuffled, strict=True):
            sets[i] = tuple(sorted([*sets[i], *order[: taken[i]]]))
        if pruning is None or not pruning.limits:
            continue
        dead = [i for i in grown.tolist() if not pruning.may_grow(sets[i])]
        if len(dead) == n:
            return [], -math.inf
        if dead:
            share += math.log(1 - len(dead) / n)
            for i, j in zip(
                dead, rng.choice(np.delete(np.arange(n), dead), len(dead)), strict=True
            ):
                sets[i], states[i] = sets[j], states[j]
    return sets, share


def log_passing(
    diagram: Diagram, tag: int, tests: SetChecks, n: int, rng: np.random.Generator
) -> float:
    """The logarithm of an unbiased estimate, from `n` draws, of the sets that pass the tests."""
    if not tests:
        return diagram.log_count(tag)
    sets, share = draw(diagram, tag, n, rng, tests)
    passed = sum(map(tests.passes, sets))
    return diagram.log_count(tag) + share + math.log(passed / n) if passed else -math.inf
