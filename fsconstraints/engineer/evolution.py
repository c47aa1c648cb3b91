"""Genetic programming in which the whole population feeds one network that is never restarted."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.engineer.breeding import Breeder
from fsconstraints.engineer.growth import essence, is_feature
from fsconstraints.engineer.merit import Scales, price_list
from fsconstraints.engineer.network import Networks, squared_errors
from fsconstraints.engineer.scaling import standard
from fsconstraints.engineer.trees import Tree
from fsconstraints.runtime.clock import Clock

POPULATION, GENERATIONS = 60, 6
_BLOCKS = 12
"""Shuffles are scored in so many blocks, which then fit the processor's cache."""
_BROOD = 4
"""So many children are bred for each place, which goes to the one of highest merit."""
_SAME = 0.98
"""Candidates that correlate more would only split their importance."""
_SETTLED, _TIMES, _ROUNDS = 0.9, 2, 5
_WATCHED, _SEEN = 100, 500
"""The most rows that rank the candidates, and how many are learnt between rankings."""


class Evolution:
    """The network also gets the table's own columns, so importance is value added."""

    def __init__(self, scales: Scales, rng: np.random.Generator) -> None:
        sample, n = scales.sample, scales.sample.n_train
        self._scales, self._rng = scales, rng
        self._breeder = Breeder(list(sample.values), rng)
        self._X = np.zeros((1, n, POPULATION + len(sample.context)), np.float32)
        self._X[0, :, POPULATION:] = sample.design([]).T
        self._Y = sample.Y.astype(np.float32)
        self._watched, self._taught = np.split(rng.permutation(n), [min(n // 4, _WATCHED)])
        self._shuffle = rng.permutation(self._watched)
        self._network = Networks(1, self._X.shape[2], self._Y.shape[1], rng)
        self.population: dict[int, Tree] = {}
        """By the network's input that each one feeds."""

    def run(self, seeds: Sequence[Tree], clock: Clock) -> dict[Tree, float]:
        """The last generation, with each tree's importance."""
        self._admit([*seeds, *self._breeder.founders(POPULATION)])
        for generation in range(GENERATIONS):
            importance = self.settled_importance()
            ranked = sorted(self.population, key=lambda place: -importance[place])
            if not ranked or generation == GENERATIONS - 1 or clock.expired:
                break
            parents = [self.population[place] for place in ranked]
            for place in ranked[(len(ranked) + 1) // 2 :]:
                del self.population[place]
            self._admit(self._breeder.children(parents, _BROOD * POPULATION // 2))
        return {self.population[place]: float(importance[place]) for place in ranked}

    def settled_importance(self) -> Floats:
        """Trains only until the order of the candidates stops changing."""
        last, calm = None, 0
        for _ in range(_ROUNDS):
            rows = np.resize(self._rng.permutation(self._taught), (1, _SEEN))
            self._network.epoch(self._X, self._Y, rows, self._rng)
            importance = self._importance()
            order = importance.argsort(kind="stable").argsort()
            steady = last is not None and np.corrcoef(order, last)[0, 1] >= _SETTLED
            last, calm = order, calm + 1 if steady else 0
            if calm == _TIMES:
                break
        return importance

    def _importance(self) -> Floats:
        """The rise in validation error when one input is shuffled."""
        X, Y, network = self._X[0], self._Y[self._watched], self._network
        entry = network.entry(X[self._watched])
        change = (X[self._shuffle, :POPULATION] - X[self._watched, :POPULATION]).T
        weights = network.layers[0][0][0, :POPULATION]
        errors = [
            squared_errors(network.finish(entry + some[:, :, None] * their[:, None]), Y).mean(
                axis=1
            )
            for some, their in zip(
                np.split(change, _BLOCKS), np.split(weights, _BLOCKS), strict=True
            )
        ]
        unshuffled = squared_errors(network.finish(entry), Y).mean()
        return np.asarray(np.concatenate(errors) - unshuffled, np.float64)

    def _admit(self, offered: Sequence[Tree]) -> None:
        """Fills the free places. The network forgets only what it knew of those inputs."""
        free = [place for place in range(POPULATION) if place not in self.population]
        self._network.forget(np.array(free, np.int64))
        inputs, n = self._X[0], len(self._Y)
        inputs[:, free] = 0
        trees = list(dict.fromkeys(filter(is_feature, map(essence, offered))))
        block = standard(self._scales.sample.block(trees))
        merits = self._scales.head.evidence(block) - price_list(trees, self._scales.sample)
        order: Ints = np.argsort(-merits, kind="stable")
        for at in order[(np.isfinite(merits) & block.any(axis=1))[order]]:
            values = block[at].astype(np.float32)
            if free and np.abs(values @ inputs[:, :POPULATION]).max() < _SAME * n:
                self.population[place := free.pop()], inputs[:, place] = trees[at], values
