"""Simple formulas worth a closer look: bends of a column, and products and ratios of two terms."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.engineer.merit import rounded
from fsconstraints.engineer.network import Singles
from fsconstraints.engineer.sample import Sample, leading_directions
from fsconstraints.engineer.scaling import standard
from fsconstraints.engineer.trees import Call, Tree, call, tidy

_SIMPLE, _COMPOUND, _STRONG = 30, 6, 16
_ROWS, _LEVELS = 1000, 7
_ALIKE = 4
"""Columns are subtracted only if their spreads are within this factor."""


def landmarks(values: Floats, shares: tuple[float, ...]) -> list[float]:
    """Quantiles, rounded to a tenth or so of the spread."""
    low, high, *found = np.quantile(values, [0, 1, *shares]).tolist()
    spread = min(float(np.subtract(*np.quantile(values, [0.9, 0.1]))) or math.inf, high - low)
    places = 1 - math.floor(math.log10(spread)) if 0 < spread < math.inf else 0
    return list(dict.fromkeys(round(value, places) for value in found))


def bends(sample: Sample) -> Iterator[Tree]:
    for name, values in sample.values.items():
        if len(levels := np.unique(values)) < 3:
            continue
        yield from (
            call("log", name),
            call("sqrt", name),
            call("/", 1.0, name),
            call("square", name),
        )
        if values.min() == 0:
            step = landmarks(values[values > 0], (0.25,))[0]
            yield from (call("log", call("+", name, shift)) for shift in (1.0, step))
        width = float(f"{np.clip(values, -1e100, 1e100).std() / 2:.1g}")
        few = len(levels) <= _LEVELS
        for mark in (
            [rounded(level, 6) for level in levels] if few else landmarks(values, (0.2, 0.5, 0.8))
        ):
            shifted = tidy(call("-", name, mark))
            yield from (call("abs", shifted), call("square", shifted))
            yield call("tanh", call("/", shifted, width))


def strong_pairs(sample: Sample) -> Iterator[Tree]:
    """The products and ratios of the columns that tell most alone."""
    names = list(sample.values)
    strength = np.abs(standard(sample.block(names)) @ sample.Y).max(axis=1)
    strongest = sorted(names[at] for at in np.argsort(-strength, kind="stable")[:_STRONG])
    for a, b in itertools.combinations(strongest, 2):
        yield from (call("*", a, b), call("/", a, b), call("/", b, a))


class Pairs:
    """Finds the products and ratios of two terms that best match the residuals."""

    def __init__(self, sample: Sample) -> None:
        names, values = list(sample.values), sample.values
        self._step = -(-sample.n_train // _ROWS)
        self._middle = {name: landmarks(values[name], (0.5,))[0] for name in names}
        spread = {name: np.ptp(np.quantile(values[name], [0.1, 0.9])) for name in names}
        pairs = list(itertools.combinations(names, 2))
        alike = [(a, b) for a, b in pairs if spread[a] / _ALIKE < spread[b] < spread[a] * _ALIKE]
        plain, gaps, products = (
            self._terms(sample, trees)
            for trees in (names, [call("-", *p) for p in alike], [call("*", *p) for p in pairs])
        )
        sides = (plain, plain), (plain, gaps), (gaps, plain), (gaps, gaps), (products, plain)
        self._grids = [
            _Grid(left, right, _SIMPLE if left is right is plain else _COMPOUND)
            for left, right in sides
            if left.trees and right.trees
        ]

    def best(self, residuals: Floats) -> list[Tree]:
        directions = leading_directions(residuals)[:: self._step].T.astype(np.float32)
        matches = (match for grid in self._grids for match in grid.best(directions))
        return list(dict.fromkeys(tidy(tree) for match in matches for tree in self._forms(*match)))

    def _terms(self, sample: Sample, trees: Sequence[Tree]) -> _Terms:
        return _Terms(trees, sample.block(trees)[:, :: self._step])

    def _forms(self, left: Tree, divides: bool, right: Tree) -> Iterator[Call]:
        """The screen centres both terms, so it cannot tell these apart."""
        yield from (call("*", left, right), call("/", left, right), call("/", right, left))
        if isinstance(left, str) and isinstance(right, str) and left != right:
            first, second = (call("-", name, self._middle[name]) for name in (left, right))
            yield call("/", first, right) if divides else call("*", first, second)


@dataclass(frozen=True, eq=False)
class _Terms:
    trees: Sequence[Tree]
    block: Floats

    @cached_property
    def scaled(self) -> Singles:
        return standard(self.block).astype(np.float32)

    @cached_property
    def with_inverses(self) -> Singles:
        with np.errstate(all="ignore"):
            return np.vstack([self.scaled, standard(1 / self.block)], dtype=np.float32)


class _Grid:
    """Each left term times, and over, each right term: one matrix product tests them all."""

    def __init__(self, left: _Terms, right: _Terms, count: int) -> None:
        self._left, self._right, self._count = left, right, count
        self._scale = 1 / (left.scaled**2 @ (right.with_inverses**2).T + 1)

    def best(self, directions: Singles) -> Iterator[tuple[Tree, bool, Tree]]:
        left, right = self._left, self._right
        fit = self._scale * sum(
            np.square((left.scaled * each) @ right.with_inverses.T) for each in directions
        )
        top = np.argpartition(-fit, min(self._count, fit.size - 1), axis=None)[: self._count]
        for at in sorted(top.tolist()):
            rest, column = divmod(at, len(right.trees))
            yield left.trees[rest // 2], bool(rest % 2), right.trees[column]
