"""All valid sets as paths through layers of states, where a state is the slack of each open row.

Decisions that leave the same slack are merged, so linked groups of rules are counted one after
another, and only the size and the budgets are carried from one group to the next.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.explain.counting.plan import Plan, Step
from fsconstraints.runtime.clock import Clock

Features = tuple[int, ...]

_STEPS_AHEAD = 20


class States(NamedTuple):
    rows: Ints
    """The rows that are half decided, ascending."""
    slack: NDArray[Any]
    tags: Ints
    """The one rule that each state has broken, or 0."""
    logs: Floats
    """The logarithm of the number of ways to each state."""


Thinning = Callable[[int, States], tuple[Ints, Floats]]
"""After a step, the states to keep and their new `logs`."""


class Layer(NamedTuple):
    """The edges of one step, in the order of the states that they lead to."""

    first: Ints
    """Where each state's edges begin, and the last one's end."""
    parent: Ints
    taken: Ints
    chance: Floats
    """The running total of each edge's share of the ways to its state."""


@dataclass(frozen=True, eq=False)
class Diagram:
    plan: Plan
    layers: list[Layer]
    ends: dict[int, tuple[int, float]]
    """By tag, the last state and the logarithm of the number of its sets."""

    def log_count(self, tag: int) -> float:
        return self.ends[tag][1] if tag in self.ends else -math.inf

    def counts(self) -> dict[int, int]:
        """The number of paths to each end."""
        ways = np.ones(1, object)
        for step, layer in zip(self.plan.steps, self.layers, strict=False):
            edges = ways[layer.parent] * np.array(_choices(step), object)[layer.taken]
            ways = np.add.reduceat(edges, layer.first[:-1])
        return {tag: int(ways[state]) for tag, (state, _) in self.ends.items()}

    def backwards(self) -> Iterator[tuple[list[int], Layer]]:
        """Each layer with the features that it decides."""
        for step, layer in zip(self.plan.steps[::-1], self.layers[::-1], strict=True):
            yield list(self.plan.model.features_in(step.variables)), layer

    def sets(self, tag: int) -> list[Features]:
        if tag not in self.ends:
            return []
        paths: list[tuple[int, Features]] = [(self.ends[tag][0], ())]
        for features, layer in self.backwards():
            first, parent, taken = (array.tolist() for array in layer[:3])
            paths = [
                (parent[edge], chosen + more)
                for state, chosen in paths
                for edge in range(first[state], first[state + 1])
                for more in itertools.combinations(features, taken[edge] if features else 0)
            ]
        return [tuple(sorted(chosen)) for _, chosen in paths]


def diagram_of(
    plan: Plan, clock: Clock, thin: Thinning | None = None, work: float = math.inf
) -> Diagram | None:
    """Build the diagram, or return None if it seems to need over `work` cells of slack."""
    states = States(np.empty(0, np.int64), plan.bounds[None, :0], np.zeros(1, int), np.zeros(1))
    rest, layers, names = plan.totals.copy(), [], np.zeros(1, np.int64)
    mixers = np.random.default_rng(0).integers(2**63, size=len(rest))
    for position, step in enumerate(plan.steps):
        clock.check()
        states = _opened(plan, states, step)
        options = _options(plan, states, step)
        cells = len(states.tags) * len(options) * (len(states.rows) + 8)
        work -= cells
        if work < cells * min(len(plan.steps) - position - 1, _STEPS_AHEAD):
            return None
        rest[step.rows] -= abs(step.weights) * len(step.variables)
        parent, taken, states = _decided(plan, states, step, options, rest)
        if not len(parent):
            return Diagram(plan, [], {})
        layer, states = _merged(states, names[parent], taken, mixers)
        layers.append(layer)
        names = np.arange(len(states.tags))
        if thin is not None and position + 1 < len(plan.steps):
            names, logs = thin(position, states)
            states = States(states.rows, states.slack[names], states.tags[names], logs)
    ends = zip(states.tags.tolist(), enumerate(states.logs.tolist()), strict=True)
    return Diagram(plan, layers, dict(ends))


def _choices(step: Step) -> list[int]:
    return [math.comb(len(step.variables), c) for c in range(len(step.variables) + 1)]


def _opened(plan: Plan, states: States, step: Step) -> States:
    rows = np.array(sorted({*states.rows.tolist(), *step.rows.tolist()}), np.int64)
    if len(rows) == len(states.rows):
        return states
    slack = np.tile(plan.bounds[rows], (len(states.tags), 1))
    slack[:, np.searchsorted(rows, states.rows)] = states.slack
    return states._replace(rows=rows, slack=slack)


def _options(plan: Plan, states: States, step: Step) -> Ints:
    """How many of the step's variables may be true."""
    most = len(step.variables)
    is_feature = step.variables[0] <= plan.model.n_features
    return np.arange(1 + (min(most, int(states.slack[:, 0].max())) if is_feature else most))


def _decided(
    plan: Plan, states: States, step: Step, options: Ints, rest: NDArray[Any]
) -> tuple[Ints, Ints, States]:
    """Each state that an option leads to, after its parent and that option."""
    columns, weights = np.searchsorted(states.rows, step.rows), step.weights
    loads = options[:, None] * weights - len(step.variables) * np.minimum(weights, 0)
    left = states.slack[:, None, columns] - loads
    owners, over = plan.tags[step.rows], left < 0
    tags = np.where(
        states.tags[:, None] > 0, states.tags[:, None], (over * owners).max(2, initial=0)
    )
    fatal = over & ((owners != tags[:, :, None]) | (owners == 0))
    parent, taken = np.nonzero(~fatal.any(2))
    slack, tags = states.slack[parent], tags[parent, taken]
    slack[:, columns] = np.minimum(left[parent, taken], rest[step.rows])
    if tags.any():
        lifted = (plan.tags[states.rows] == tags[:, None]) & (tags[:, None] > 0)
        slack = np.where(lifted, rest[states.rows], slack)
    is_open = rest[states.rows] > 0
    logs = states.logs[parent] + np.log(np.array(_choices(step), float))[taken]
    slack = slack if is_open.all() else slack.compress(is_open, axis=1)
    return parent, taken, States(states.rows[is_open], slack, tags, logs)


def _merged(states: States, parent: Ints, taken: Ints, mixers: Ints) -> tuple[Layer, States]:
    """A hash brings equal states together. Only a full comparison merges them."""
    words = states.slack if states.slack.dtype != object else (states.slack % 2**61).astype(int)
    order = np.argsort(words @ mixers[states.rows] + states.tags)
    slack, tags, logs = states.slack[order], states.tags[order], states.logs[order]
    new = np.concatenate([[True], (slack[1:] != slack[:-1]).any(1) | (tags[1:] != tags[:-1])])
    first, child = np.flatnonzero(new), np.cumsum(new) - 1
    peak = np.maximum.reduceat(logs, first)
    ways = np.exp(logs - peak[child])
    total = np.bincount(child, ways)
    chance = np.cumsum(ways / total[child])
    layer = Layer(np.append(first, len(order)), parent[order], taken[order], chance)
    return layer, States(states.rows, slack[first], tags[first], peak + np.log(total))
